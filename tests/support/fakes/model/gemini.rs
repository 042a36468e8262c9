//! Google's `streamGenerateContent`.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::wire::{
    Encoder, Format, Stream, check_fields, check_identifier, data, signature, subschemas,
};
use super::{Api, Lenient, Prompt, Role, ToolCall, Turn};

pub struct Gemini;

const FIELDS: &str =
    "contents systemInstruction tools toolConfig generationConfig safetySettings cachedContent";
/// The subset of OpenAPI that `parameters` takes; `parametersJsonSchema` takes JSON Schema.
const SCHEMA_KEYWORDS: &str = "type format title description nullable enum items minItems maxItems \
    properties required minProperties maxProperties minLength maxLength pattern example anyOf \
    propertyOrdering default minimum maximum";
/// Google's documented stand-ins, for calls that another model made.
const SIGNATURE_WAIVERS: [&str; 2] =
    ["skip_thought_signature_validator", "context_engineering_is_the_way_to_go"];

fn thought_signature() -> String {
    signature(Api::Gemini, "")
}

impl Format for Gemini {
    fn parse(&self, body: &Value, prompt: &mut Prompt) -> Result<()> {
        check_fields(body, FIELDS)?;
        let third_generation = prompt.model.starts_with("gemini-3");
        let thinking = &body["generationConfig"]["thinkingConfig"];
        if !thinking["thinkingLevel"].is_null() {
            ensure!(
                thinking["thinkingBudget"].is_null(),
                "thinkingLevel and thinkingBudget exclude each other"
            );
            ensure!(!prompt.model.starts_with("gemini-2"), "this model has no thinking levels");
        }
        for function in
            body["tools"].items().iter().flat_map(|tool| tool["functionDeclarations"].items())
        {
            check_identifier("a function's name", function["name"].text(), 64)?;
            for schema in subschemas(&function["parameters"]) {
                check_fields(schema, SCHEMA_KEYWORDS)?;
                ensure!(!schema["type"].is_array(), "a schema's type cannot be a list");
            }
            prompt.tools.push(function["name"].text().to_owned());
        }
        prompt.system = body["systemInstruction"]["parts"]
            .items()
            .iter()
            .map(|part| part["text"].text())
            .collect();

        let contents = body["contents"].items();
        let user_spoke = |content: &Value| {
            content["role"] != "model" && parts_with(content, "text").next().is_some()
        };
        let current_turn = contents.iter().rposition(user_spoke).unwrap_or(0);
        let mut previous = &Value::Null;
        for (index, content) in contents.iter().enumerate() {
            if let Some(call) = parts_with(content, "functionCall").next() {
                ensure!(
                    index > 0 && previous["role"] != "model",
                    "a function call must follow a user turn or a function response"
                );
                let needs_signature = third_generation && index > current_turn;
                ensure!(
                    !needs_signature || call["thoughtSignature"].is_string(),
                    "a function call is missing its thought_signature"
                );
            }
            let (calls, responses) =
                (parts_with(previous, "functionCall"), parts_with(content, "functionResponse"));
            ensure!(
                calls.count() == responses.count(),
                "a turn must have as many function responses as the last had calls"
            );
            parse_content(content, prompt)?;
            previous = content;
        }
        ensure!(previous["role"] != "model", "the conversation must end with a user turn");
        Ok(())
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let name = match status {
            401 => "UNAUTHENTICATED",
            403 => "PERMISSION_DENIED",
            404 => "NOT_FOUND",
            429 => "RESOURCE_EXHAUSTED",
            503 => "UNAVAILABLE",
            500.. => "INTERNAL",
            _ => "INVALID_ARGUMENT",
        };
        json!({"error": {"code": status, "message": message, "status": name}})
    }

    fn overflow(&self, tokens: u64, window: u64) -> Value {
        self.error(400, &format!("The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window})."))
    }

    fn encoder(&self, stream: Stream) -> Box<dyn Encoder> {
        Box::new(Chunks { stream, signed: false, malformed: false })
    }
}

fn parts_with<'a>(content: &'a Value, field: &'a str) -> impl Iterator<Item = &'a Value> {
    content["parts"].items().iter().filter(move |part| !part[field].is_null())
}

fn parse_content(content: &Value, prompt: &mut Prompt) -> Result<()> {
    let role = content["role"].as_str().unwrap_or("user");
    ensure!(!content["parts"].items().is_empty(), "contents.parts must not be empty");
    // Calls need no ids: they pair with their responses by name and order.
    let (mut calls, mut responses) = (0, 0);
    for part in content["parts"].items() {
        if let Some(given) = part["thoughtSignature"].as_str() {
            ensure!(
                given == thought_signature() || SIGNATURE_WAIVERS.contains(&given),
                "corrupted thought signature"
            );
        }
        let (call, response) = (&part["functionCall"], &part["functionResponse"]);
        match (role, part["text"].as_str()) {
            ("user", Some("")) => bail!("a text part is empty"),
            ("user", Some(text)) => prompt.messages.push(Turn::new(Role::User, text)),
            ("user", None) if response.is_object() => {
                let result = &response["response"];
                ensure!(result.is_object(), "a function's response must be an object");
                let only_value = result
                    .as_object()
                    .filter(|map| map.len() == 1)
                    .and_then(|map| map.values().next());
                let value = only_value.unwrap_or(result);
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                prompt
                    .messages
                    .push(Turn::result(&format!("{}#{responses}", response["name"].text()), text));
                responses += 1;
            }
            ("user", None) if part["inlineData"].is_object() || part["fileData"].is_object() => {}
            ("model", Some(text)) if part["thought"] == true => {
                prompt.assistant_turn().reasoning.push(text.to_owned())
            }
            ("model", Some(text)) => prompt.assistant_turn().text += text,
            ("model", None) if call.is_object() => {
                let (name, arguments) = (call["name"].text().to_owned(), call["args"].clone());
                ensure!(
                    arguments.is_object() || arguments.is_null(),
                    "a call's args must be an object"
                );
                prompt.assistant_turn().calls.push(ToolCall {
                    id: format!("{name}#{calls}"),
                    name,
                    arguments,
                });
                calls += 1;
            }
            _ => bail!("a turn of the role {role:?} cannot have the part {part}"),
        }
    }
    Ok(())
}

struct Chunks {
    stream: Stream,
    /// Of several calls in one reply, only the first has a signature.
    signed: bool,
    malformed: bool,
}

impl Chunks {
    fn response(&self, part: Value) -> Value {
        json!({
            "candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}}],
            "modelVersion": self.stream.prompt.model, "responseId": self.stream.serial.to_string(),
        })
    }
}

impl Encoder for Chunks {
    fn start(&mut self) -> String {
        String::new()
    }

    fn reasoning(&mut self, text: &str) -> String {
        data(&self.response(json!({"text": text, "thought": true})))
    }

    fn text(&mut self, text: &str) -> String {
        data(&self.response(json!({"text": text})))
    }

    /// Gemini parses arguments itself, and reports broken ones as its reason to finish.
    fn call(&mut self, name: &str, arguments: &str) -> String {
        let Ok(arguments @ Value::Object(_)) = arguments.parse() else {
            self.malformed = true;
            return String::new();
        };
        let mut part = json!({"functionCall": {"name": name, "args": arguments}});
        if !std::mem::replace(&mut self.signed, true) {
            part["thoughtSignature"] = json!(thought_signature());
        }
        data(&self.response(part))
    }

    fn overloaded(&mut self) -> String {
        data(&Gemini.error(503, "The model is overloaded. Please try again later."))
    }

    fn finish(&mut self) -> String {
        let mut last = self.response(json!({"text": ""}));
        let candidate = &mut last["candidates"][0];
        candidate["finishReason"] =
            json!(if self.malformed { "MALFORMED_FUNCTION_CALL" } else { "STOP" });
        if !self.signed {
            candidate["content"]["parts"][0]["thoughtSignature"] = json!(thought_signature());
        }
        if let Some(usage) = self.stream.usage {
            last["usageMetadata"] = json!({
                "promptTokenCount": usage.input, "cachedContentTokenCount": usage.cached,
                "candidatesTokenCount": usage.output, "totalTokenCount": usage.input + usage.output,
            });
        }
        data(&last)
    }
}
