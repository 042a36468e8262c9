//! Anthropic's Messages.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::wire::{
    Encoder, Format, Stream, check_fields, check_identifier, check_tool, content_text, event,
    halves, signature,
};
use super::{Api, Lenient, Prompt, Role, ToolCall, Turn};

pub struct Anthropic;

const FIELDS: &str = "model messages system max_tokens stream tools tool_choice thinking output_config \
    temperature top_p top_k stop_sequences metadata service_tier cache_control";

impl Format for Anthropic {
    fn parse(&self, body: &Value, prompt: &mut Prompt) -> Result<()> {
        check_fields(body, FIELDS)?;
        for tool in body["tools"].items() {
            check_tool(tool["name"].text(), &tool["input_schema"])?;
            prompt.tools.push(tool["name"].text().to_owned());
        }
        prompt.system = content_text(&body["system"], &["text"])?;
        body["system"].items().iter().try_for_each(|block| block_text(block).map(drop))?;
        for message in body["messages"].items() {
            let plain =
                message["content"].as_str().map(|text| [json!({"type": "text", "text": text})]);
            let blocks = plain.as_ref().map_or(message["content"].items(), |blocks| blocks);
            ensure!(!blocks.is_empty(), "all messages must have non-empty content");
            for block in blocks {
                parse_block(message["role"].text(), block, prompt)?;
            }
        }
        let last = prompt.messages.last().map(|turn| turn.role);
        ensure!(last != Some(Role::Assistant), "the conversation must end with a user message");
        let mut ids = HashSet::new();
        let mut calls = prompt.messages.iter().flat_map(|turn| &turn.calls);
        ensure!(calls.all(|call| ids.insert(&call.id)), "tool_use ids must be unique");

        let blocks = body["messages"].items().iter().flat_map(|message| message["content"].items());
        let marked =
            blocks.chain(body["system"].items()).chain(body["tools"].items()).chain([body]);
        let breakpoints = marked.filter(|block| !block["cache_control"].is_null()).count();
        ensure!(breakpoints <= 4, "at most 4 blocks may have cache_control");
        check_thinking(body)
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let kind = match status {
            401 => "authentication_error",
            403 => "permission_error",
            404 => "not_found_error",
            429 => "rate_limit_error",
            529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        json!({"type": "error", "error": {"type": kind, "message": message}})
    }

    fn overflow(&self, tokens: u64, window: u64) -> Value {
        self.error(400, &format!("prompt is too long: {tokens} tokens > {window} maximum"))
    }

    fn encoder(&self, stream: Stream) -> Box<dyn Encoder> {
        Box::new(Events { stream, index: 0, in_text: false, called: false })
    }
}

fn block_text(block: &Value) -> Result<&str> {
    let text = block["text"].text();
    ensure!(!text.trim().is_empty(), "text content blocks must contain non-whitespace text");
    Ok(text)
}

fn parse_block(role: &str, block: &Value, prompt: &mut Prompt) -> Result<()> {
    match (role, block["type"].text()) {
        ("user", "text") => prompt.messages.push(Turn::new(Role::User, block_text(block)?)),
        ("user", "image" | "document") => prompt.messages.push(Turn::new(Role::User, "")),
        ("user", "tool_result") => {
            let text = content_text(&block["content"], &["text", "image", "document"])?;
            prompt.messages.push(Turn::result(block["tool_use_id"].text(), text));
        }
        ("assistant", "text") => prompt.assistant_turn().text += block_text(block)?,
        ("assistant", "thinking") => {
            let text = block["thinking"].text();
            ensure!(
                block["signature"] == signature(Api::Anthropic, text),
                "invalid signature in thinking block"
            );
            prompt.assistant_turn().reasoning.push(text.to_owned());
        }
        ("assistant", "tool_use") => {
            let (id, name) = (block["id"].text().to_owned(), block["name"].text().to_owned());
            check_identifier("a tool_use id", &id, 256)?;
            ensure!(block["input"].is_object(), "the input of a tool_use must be an object");
            prompt.assistant_turn().calls.push(ToolCall {
                id,
                name,
                arguments: block["input"].clone(),
            });
        }
        (role, kind) => {
            bail!("a message of the role {role:?} cannot have a block of type {kind:?}")
        }
    }
    Ok(())
}

fn check_thinking(body: &Value) -> Result<()> {
    let most =
        body["max_tokens"].as_u64().filter(|most| *most > 0).context("max_tokens is required")?;
    match body["thinking"]["type"].as_str() {
        None | Some("disabled") => return Ok(()),
        Some("adaptive" | "between_tools") => {}
        Some("enabled") => {
            let budget = body["thinking"]["budget_tokens"].as_u64().unwrap_or(0);
            ensure!(
                (1024..most).contains(&budget),
                "budget_tokens must be at least 1024, and below max_tokens"
            );
            ensure!(
                !matches!(body["tool_choice"]["type"].text(), "any" | "tool"),
                "thinking cannot force a tool"
            );
        }
        Some(other) => bail!("unknown thinking type {other:?}"),
    }
    ensure!(
        body["temperature"].as_f64().is_none_or(|value| value == 1.0),
        "with thinking, temperature must be 1"
    );
    Ok(())
}

struct Events {
    stream: Stream,
    /// Of the block that is open, or else of the next.
    index: usize,
    in_text: bool,
    called: bool,
}

impl Events {
    fn open(&mut self, block: Value) -> String {
        self.close_text()
            + &event(
                &json!({"type": "content_block_start", "index": self.index, "content_block": block}),
            )
    }

    fn delta(&self, delta: Value) -> String {
        event(&json!({"type": "content_block_delta", "index": self.index, "delta": delta}))
    }

    fn close(&mut self) -> String {
        self.index += 1;
        event(&json!({"type": "content_block_stop", "index": self.index - 1}))
    }

    fn close_text(&mut self) -> String {
        if std::mem::take(&mut self.in_text) { self.close() } else { String::new() }
    }
}

impl Encoder for Events {
    fn start(&mut self) -> String {
        // Anthropic counts cached tokens apart from the other input.
        let usage = self.stream.usage.map(|usage| {
            json!({
                "input_tokens": usage.input.saturating_sub(usage.cached), "output_tokens": 1,
                "cache_read_input_tokens": usage.cached, "cache_creation_input_tokens": 0,
            })
        });
        let message = json!({
            "id": format!("msg_{}", self.stream.serial), "type": "message", "role": "assistant",
            "model": self.stream.prompt.model, "content": [], "stop_reason": null, "usage": usage,
        });
        event(&json!({"type": "message_start", "message": message}))
            + &event(&json!({"type": "ping"}))
    }

    fn reasoning(&mut self, text: &str) -> String {
        self.open(json!({"type": "thinking", "thinking": "", "signature": ""}))
            + &self.delta(json!({"type": "thinking_delta", "thinking": text}))
            + &self.delta(
                json!({"type": "signature_delta", "signature": signature(Api::Anthropic, text)}),
            )
            + &self.close()
    }

    fn text(&mut self, text: &str) -> String {
        let opened = if self.in_text {
            String::new()
        } else {
            self.open(json!({"type": "text", "text": ""}))
        };
        self.in_text = true;
        opened + &self.delta(json!({"type": "text_delta", "text": text}))
    }

    fn call(&mut self, name: &str, arguments: &str) -> String {
        self.called = true;
        let closed = self.close_text();
        let id = format!("toolu_{}_{}", self.stream.serial, self.index);
        let opened = self.open(json!({"type": "tool_use", "id": id, "name": name, "input": {}}));
        let deltas = halves(arguments)
            .map(|half| self.delta(json!({"type": "input_json_delta", "partial_json": half})));
        closed + &opened + &deltas.concat() + &self.close()
    }

    fn overloaded(&mut self) -> String {
        event(&Anthropic.error(529, "Overloaded"))
    }

    fn finish(&mut self) -> String {
        let delta = json!({"stop_reason": if self.called { "tool_use" } else { "end_turn" }, "stop_sequence": null});
        let usage = self.stream.usage.map(|usage| json!({"output_tokens": usage.output}));
        self.close_text()
            + &event(&json!({"type": "message_delta", "delta": delta, "usage": usage}))
            + &event(&json!({"type": "message_stop"}))
    }
}
