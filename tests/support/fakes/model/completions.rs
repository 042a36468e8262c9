//! OpenAI's Chat Completions, with the `reasoning_content` of compatible servers.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::wire::{
    Encoder, Format, Stream, check_fields, check_tool, content_text, data, halves, subschemas,
};
use super::{Lenient, Prompt, Role, ToolCall, Turn, with_fields};

pub struct Completions;

const FIELDS: &str = "model messages stream stream_options tools tool_choice parallel_tool_calls \
    max_tokens max_completion_tokens temperature top_p stop seed n reasoning_effort store user \
    metadata response_format prompt_cache_key safety_identifier service_tier verbosity";

impl Format for Completions {
    fn parse(&self, body: &Value, prompt: &mut Prompt) -> Result<()> {
        check_fields(body, FIELDS)?;
        check_effort(&body["reasoning_effort"])?;
        ensure!(body["tools"] != json!([]), "tools must not be an empty array");
        ensure!(
            body["tool_choice"].is_null() || !body["tools"].is_null(),
            "tool_choice needs tools"
        );
        for tool in body["tools"].items() {
            prompt.tools.push(function_tool(&tool["function"])?);
        }
        for message in body["messages"].items() {
            let content = &message["content"];
            ensure!(
                !content.is_null() || !message["tool_calls"].is_null(),
                "a message has no content"
            );
            match message["role"].text() {
                "system" | "developer" => prompt.system += &content_text(content, &["text"])?,
                "user" => prompt.messages.push(Turn::new(
                    Role::User,
                    content_text(content, &["text", "image_url", "file"])?,
                )),
                "tool" => prompt.messages.push(Turn::result(
                    message["tool_call_id"].text(),
                    content_text(content, &["text"])?,
                )),
                "assistant" => prompt.messages.push(assistant(message)?),
                other => bail!("unknown role {other:?}"),
            }
        }
        Ok(())
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let (kind, code) = match status {
            401 => ("invalid_request_error", Some("invalid_api_key")),
            429 => ("requests", Some("rate_limit_exceeded")),
            500.. => ("server_error", None),
            _ => ("invalid_request_error", None),
        };
        json!({"error": {"message": message, "type": kind, "param": null, "code": code}})
    }

    fn overflow(&self, tokens: u64, window: u64) -> Value {
        let message = format!(
            "This model's maximum context length is {window} tokens. However, your messages resulted in {tokens} tokens."
        );
        let mut error = self.error(400, &message);
        error["error"]["code"] = json!("context_length_exceeded");
        error
    }

    fn encoder(&self, stream: Stream) -> Box<dyn Encoder> {
        Box::new(Chunks { stream, calls: 0 })
    }
}

fn assistant(message: &Value) -> Result<Turn> {
    check_fields(message, "role content name refusal tool_calls reasoning_content")?;
    ensure!(message["tool_calls"] != json!([]), "tool_calls must not be an empty array");
    let mut turn =
        Turn::new(Role::Assistant, content_text(&message["content"], &["text", "refusal"])?);
    turn.reasoning.extend(
        message["reasoning_content"].as_str().filter(|text| !text.is_empty()).map(str::to_owned),
    );
    for call in message["tool_calls"].items() {
        turn.calls.push(function_call(&call["id"], 40, &call["function"])?);
    }
    Ok(turn)
}

pub fn function_call(id: &Value, longest_id: usize, function: &Value) -> Result<ToolCall> {
    ensure!(
        (1..=longest_id).contains(&id.text().len()),
        "the call id {id} must have 1 to {longest_id} characters"
    );
    ensure!(function["arguments"].is_string(), "a call's arguments must be a string");
    let arguments = function["arguments"].text().parse().unwrap_or_default();
    Ok(ToolCall { id: id.text().to_owned(), name: function["name"].text().to_owned(), arguments })
}

/// Checks a function's declaration, and gives its name.
pub fn function_tool(function: &Value) -> Result<String> {
    let name = function["name"].text();
    check_tool(name, &function["parameters"])?;
    let strict = function["strict"] == true;
    for schema in subschemas(&function["parameters"]) {
        ensure!(
            schema["type"] != "array" || !schema["items"].is_null(),
            "{name}: an array schema has no items"
        );
        if let Some(properties) = schema["properties"].as_object().filter(|_| strict) {
            ensure!(
                schema["additionalProperties"] == false,
                "{name} is strict, so additionalProperties must be false"
            );
            ensure!(
                schema["required"].items().len() == properties.len(),
                "{name} is strict, so every property must be required"
            );
        }
    }
    Ok(name.to_owned())
}

pub fn check_effort(effort: &Value) -> Result<()> {
    let known = ["none", "minimal", "low", "medium", "high", "xhigh"];
    ensure!(
        effort.is_null() || known.contains(&effort.text()),
        "unknown reasoning effort {effort}"
    );
    Ok(())
}

struct Chunks {
    stream: Stream,
    calls: usize,
}

impl Chunks {
    fn chunk(&self, fields: Value) -> String {
        let id = format!("chatcmpl-{}", self.stream.serial);
        let base = json!({"id": id, "object": "chat.completion.chunk", "created": 1, "model": self.stream.prompt.model});
        data(&with_fields(base, fields))
    }

    fn delta(&self, delta: Value) -> String {
        self.chunk(json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]}))
    }
}

impl Encoder for Chunks {
    fn start(&mut self) -> String {
        self.delta(json!({"role": "assistant", "content": ""}))
    }

    fn reasoning(&mut self, text: &str) -> String {
        self.delta(json!({"reasoning_content": text}))
    }

    fn text(&mut self, text: &str) -> String {
        self.delta(json!({"content": text}))
    }

    fn call(&mut self, name: &str, arguments: &str) -> String {
        let (index, [first, second]) = (self.calls, halves(arguments));
        self.calls += 1;
        let id = format!("call_{}_{index}", self.stream.serial);
        let opening = json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": first}});
        let closing = json!({"index": index, "function": {"arguments": second}});
        [opening, closing].map(|call| self.delta(json!({"tool_calls": [call]}))).concat()
    }

    fn overloaded(&mut self) -> String {
        data(&Completions.error(503, "The server is overloaded."))
    }

    fn finish(&mut self) -> String {
        let reason = if self.calls > 0 { "tool_calls" } else { "stop" };
        let mut events =
            self.chunk(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}));
        let asked = self.stream.prompt.raw["stream_options"]["include_usage"] == true;
        if let Some(usage) = self.stream.usage.filter(|_| asked) {
            events += &self.chunk(json!({"choices": [], "usage": {
                "prompt_tokens": usage.input, "completion_tokens": usage.output,
                "total_tokens": usage.input + usage.output,
                "prompt_tokens_details": {"cached_tokens": usage.cached},
            }}));
        }
        events + "data: [DONE]\n\n"
    }
}
