//! Tool schemas in the part of JSON Schema that every provider takes.

use schemars::{
    Schema,
    transform::{RecursiveTransform, Transform},
};
use serde_json::{Map, Value, json};

/// Loosening a schema is safe, as each tool checks its own arguments.
pub fn portable(parameters: &Value) -> Value {
    let mut root = parameters.as_object().cloned().unwrap_or_default();
    // Anthropic and OpenAI want a plain object at the top, so alternatives lend it their properties.
    let mut properties = Map::new();
    for keyword in ["oneOf", "anyOf", "allOf"] {
        let Some(Value::Array(branches)) = root.remove(keyword) else { continue };
        for branch in &branches {
            let target = branch["$ref"].as_str().and_then(|to| parameters.pointer(to.get(1..)?));
            let lent = target.unwrap_or(branch)["properties"].as_object();
            for (name, schema) in lent.into_iter().flatten() {
                let known = properties.entry(name).or_insert_with(|| schema.clone());
                if known != schema {
                    *known = json!({ "anyOf": [known.take(), schema] });
                }
            }
        }
    }
    if let Some(Value::Object(own)) = root.remove("properties") {
        properties.extend(own);
    }
    root.retain(|keyword, _| !["$schema", "title", "enum", "not"].contains(&keyword.as_str()));
    root.extend([("type".into(), "object".into()), ("properties".into(), properties.into())]);

    let mut schema = Schema::from(root);
    RecursiveTransform(give_arrays_items).transform(&mut schema);
    schema.to_value()
}

/// OpenAI refuses an array that does not say what it holds.
fn give_arrays_items(schema: &mut Schema) {
    let is_array = match schema.get("type") {
        Some(Value::Array(types)) => types.iter().any(|name| name == "array"),
        name => name.is_some_and(|name| name == "array"),
    };
    if is_array && !schema.get("items").is_some_and(Value::is_object) {
        schema.insert("items".into(), json!({}));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_schema_becomes_a_plain_object() {
        assert_eq!(portable(&Value::Null), json!({ "type": "object", "properties": {} }));
        let alternatives = json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "oneOf": [
                { "properties": { "kind": { "const": "a" }, "title": { "type": "array" } } },
                { "properties": { "kind": { "const": "b" } } },
            ],
        });
        let properties = json!({
            "kind": { "anyOf": [{ "const": "a" }, { "const": "b" }] },
            "title": { "type": "array", "items": {} },
        });
        assert_eq!(portable(&alternatives), json!({ "type": "object", "properties": properties }));
    }
}
