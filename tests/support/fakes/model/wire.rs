//! What each wire format provides, and the pieces that they share.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{Api, Lenient, Prompt, Usage};

pub trait Format: Sync {
    /// Fills in `prompt` from the body, or says which of the provider's rules it breaks.
    fn parse(&self, body: &Value, prompt: &mut Prompt) -> Result<()>;
    fn error(&self, status: u16, message: &str) -> Value;
    /// The body of the 400 for a request that outgrows the context window.
    fn overflow(&self, tokens: u64, window: u64) -> Value;
    fn encoder(&self, stream: Stream) -> Box<dyn Encoder>;
}

/// Turns a reply's steps into server-sent events.
pub trait Encoder: Send {
    fn start(&mut self) -> String;
    fn reasoning(&mut self, text: &str) -> String;
    fn text(&mut self, text: &str) -> String;
    fn call(&mut self, name: &str, arguments: &str) -> String;
    fn overloaded(&mut self) -> String;
    fn finish(&mut self) -> String;
}

/// What an encoder knows of its response.
pub struct Stream {
    /// Sets this response's ids apart from those of others.
    pub serial: usize,
    pub prompt: std::sync::Arc<Prompt>,
    pub usage: Option<Usage>,
}

pub fn data(payload: &Value) -> String {
    format!("data: {payload}\n\n")
}

/// An event that is named after its `type`.
pub fn event(payload: &Value) -> String {
    format!("event: {}\n{}", payload["type"].text(), data(payload))
}

/// Arguments come in two pieces, so that a client has to join them.
pub fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

/// A provider's seal on `text`. It also reads as base64.
pub fn signature(api: Api, text: &str) -> String {
    format!("{:016x}", BuildHasherDefault::<DefaultHasher>::default().hash_one((api, text)))
}

/// The text of a content that is a string or a list of parts, of the `allowed` types only.
pub fn content_text(content: &Value, allowed: &[&str]) -> Result<String> {
    let mut texts = Vec::from_iter(content.as_str());
    for part in content.items() {
        ensure!(
            allowed.contains(&part["type"].text()),
            "a content part of type {} is not allowed here",
            part["type"]
        );
        texts.extend(part["text"].as_str());
    }
    Ok(texts.join("\n"))
}

pub fn check_identifier(what: &str, name: &str, longest: usize) -> Result<()> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    ensure!(
        plain && (1..=longest).contains(&name.len()),
        "{what} {name:?} must match ^[a-zA-Z0-9_-]{{1,{longest}}}$"
    );
    Ok(())
}

/// Refuses fields, other than null ones, that are not in the space-separated list `known`.
pub fn check_fields(object: &Value, known: &str) -> Result<()> {
    for (key, value) in object.as_object().into_iter().flatten() {
        ensure!(
            value.is_null() || known.split_whitespace().any(|name| name == key),
            "unknown field {key:?}"
        );
    }
    Ok(())
}

/// A schema and all those nested in it.
pub fn subschemas(schema: &Value) -> Vec<&Value> {
    let named = ["properties", "$defs"]
        .into_iter()
        .filter_map(|key| schema[key].as_object())
        .flat_map(|map| map.values());
    let listed = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(|key| schema[key].items());
    let nested = named.chain(listed).chain(schema.get("items")).flat_map(subschemas);
    [schema].into_iter().chain(nested).collect()
}

/// OpenAI and Anthropic both want a plain object at the top of a tool's schema.
pub fn check_tool(name: &str, schema: &Value) -> Result<()> {
    check_identifier("a tool's name", name, 64)?;
    ensure!(schema["type"] == "object", "the schema of {name} must have the type \"object\"");
    for keyword in ["oneOf", "anyOf", "allOf"] {
        ensure!(schema[keyword].is_null(), "the schema of {name} has {keyword} at the top level");
    }
    Ok(())
}
