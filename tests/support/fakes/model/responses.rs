//! OpenAI's Responses. The fake stores nothing, so reasoning must come back encrypted.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::completions::{Completions, check_effort, function_call, function_tool};
use super::wire::{Encoder, Format, Stream, check_fields, content_text, event, halves, signature};
use super::{Api, Lenient, Prompt, Role, Turn, with_fields};

pub struct Responses;

const FIELDS: &str = "model input instructions stream stream_options tools tool_choice store include \
    parallel_tool_calls max_output_tokens temperature top_p reasoning text truncation user metadata \
    prompt_cache_key prompt_cache_retention safety_identifier service_tier";
const INPUT_PARTS: &[&str] = &["input_text", "input_image", "input_file"];

impl Format for Responses {
    fn parse(&self, body: &Value, prompt: &mut Prompt) -> Result<()> {
        check_fields(body, FIELDS)?;
        check_effort(&body["reasoning"]["effort"])?;
        ensure!(
            body["max_output_tokens"].as_u64().is_none_or(|most| most >= 16),
            "max_output_tokens is below 16"
        );
        for tool in body["tools"].items() {
            prompt.tools.push(function_tool(tool)?);
        }
        prompt.system = body["instructions"].text().to_owned();
        prompt.messages.extend(body["input"].as_str().map(|text| Turn::new(Role::User, text)));
        let items = body["input"].items();
        for (index, item) in items.iter().enumerate() {
            parse_item(item, prompt)?;
            let followed = items.get(index + 1).is_some_and(|next| {
                next["role"] == "assistant"
                    || next["type"] == "function_call"
                    || next["type"] == "reasoning"
            });
            ensure!(
                item["type"] != "reasoning" || followed,
                "a reasoning item lacks its required following item"
            );
        }
        Ok(())
    }

    fn error(&self, status: u16, message: &str) -> Value {
        Completions.error(status, message)
    }

    fn overflow(&self, tokens: u64, window: u64) -> Value {
        let mut error = Completions.overflow(tokens, window);
        error["error"]["message"] = json!("Your input exceeds the context window of this model.");
        error
    }

    fn encoder(&self, stream: Stream) -> Box<dyn Encoder> {
        Box::new(Events { stream, sequence: 0, output: Vec::new(), open_text: None })
    }
}

fn parse_item(item: &Value, prompt: &mut Prompt) -> Result<()> {
    let id_starts = |prefix| {
        ensure!(
            item["id"].as_str().is_none_or(|id| id.starts_with(prefix)),
            "the id {} must begin with {prefix}",
            item["id"]
        );
        Ok(())
    };
    match (item["type"].as_str().unwrap_or("message"), item["role"].text()) {
        ("message", "system" | "developer") => {
            prompt.system += &content_text(&item["content"], INPUT_PARTS)?
        }
        ("message", "user") => prompt
            .messages
            .push(Turn::new(Role::User, content_text(&item["content"], INPUT_PARTS)?)),
        ("message", "assistant") => {
            id_starts("msg")?;
            prompt.assistant_turn().text +=
                &content_text(&item["content"], &["output_text", "refusal"])?;
        }
        ("function_call", _) => {
            id_starts("fc")?;
            prompt.assistant_turn().calls.push(function_call(&item["call_id"], 64, item)?);
        }
        ("function_call_output", _) => {
            prompt.messages.push(Turn::result(
                item["call_id"].text(),
                content_text(&item["output"], INPUT_PARTS)?,
            ));
        }
        ("reasoning", _) => {
            let sealed = item["encrypted_content"] == signature(Api::Responses, item["id"].text());
            ensure!(
                sealed,
                "the encrypted content of the item {} could not be verified",
                item["id"]
            );
            let summaries =
                item["summary"].items().iter().map(|part| part["text"].text().to_owned());
            prompt.assistant_turn().reasoning.extend(summaries);
        }
        (kind, role) => bail!("unknown item {kind:?} with the role {role:?}"),
    }
    Ok(())
}

struct Events {
    stream: Stream,
    sequence: usize,
    /// The finished items.
    output: Vec<Value>,
    open_text: Option<String>,
}

impl Events {
    fn event(&mut self, kind: &str, fields: Value) -> String {
        self.sequence += 1;
        event(&with_fields(
            json!({"type": format!("response.{kind}"), "sequence_number": self.sequence}),
            fields,
        ))
    }

    /// An event about the item that is being written.
    fn item_event(&mut self, kind: &str, prefix: &str, fields: Value) -> String {
        let place = json!({"output_index": self.output.len(), "item_id": self.item_id(prefix)});
        self.event(kind, with_fields(place, fields))
    }

    fn item_id(&self, prefix: &str) -> String {
        format!("{prefix}_{}_{}", self.stream.serial, self.output.len())
    }

    fn add(&mut self, item: &Value) -> String {
        self.event("output_item.added", json!({"output_index": self.output.len(), "item": item}))
    }

    fn complete(&mut self, item: Value) -> String {
        let done = self
            .event("output_item.done", json!({"output_index": self.output.len(), "item": item}));
        self.output.push(item);
        done
    }

    fn message(&self, status: &str, content: Value) -> Value {
        json!({"type": "message", "id": self.item_id("msg"), "role": "assistant", "status": status, "content": content})
    }

    fn close_text(&mut self) -> String {
        let Some(text) = self.open_text.take() else { return String::new() };
        let part = json!({"type": "output_text", "text": text, "annotations": []});
        self.item_event("output_text.done", "msg", json!({"content_index": 0, "text": text}))
            + &self.item_event(
                "content_part.done",
                "msg",
                json!({"content_index": 0, "part": part}),
            )
            + &self.complete(self.message("completed", json!([part])))
    }

    fn response(&mut self, kind: &str, fields: Value) -> String {
        let response = json!({
            "id": format!("resp_{}", self.stream.serial), "object": "response", "created_at": 1,
            "model": self.stream.prompt.model, "output": self.output,
        });
        self.event(kind, json!({"response": with_fields(response, fields)}))
    }
}

impl Encoder for Events {
    fn start(&mut self) -> String {
        self.response("created", json!({"status": "in_progress"}))
    }

    fn reasoning(&mut self, text: &str) -> String {
        let closed = self.close_text();
        let id = self.item_id("rs");
        let item = json!({"type": "reasoning", "id": id, "summary": []});
        let whole = json!({
            "summary": [{"type": "summary_text", "text": text}],
            "encrypted_content": signature(Api::Responses, &id),
        });
        closed
            + &self.add(&item)
            + &self.item_event(
                "reasoning_summary_text.delta",
                "rs",
                json!({"summary_index": 0, "delta": text}),
            )
            + &self.complete(with_fields(item, whole))
    }

    fn text(&mut self, text: &str) -> String {
        let mut events = String::new();
        if self.open_text.is_none() {
            let part = json!({"type": "output_text", "text": "", "annotations": []});
            events += &self.add(&self.message("in_progress", json!([])));
            events += &self.item_event(
                "content_part.added",
                "msg",
                json!({"content_index": 0, "part": part}),
            );
        }
        self.open_text.get_or_insert_default().push_str(text);
        events
            + &self.item_event(
                "output_text.delta",
                "msg",
                json!({"content_index": 0, "delta": text}),
            )
    }

    fn call(&mut self, name: &str, arguments: &str) -> String {
        let mut events = self.close_text();
        let item = json!({
            "type": "function_call", "id": self.item_id("fc"), "call_id": self.item_id("call"),
            "name": name, "arguments": "", "status": "in_progress",
        });
        events += &self.add(&item);
        for half in halves(arguments) {
            events +=
                &self.item_event("function_call_arguments.delta", "fc", json!({"delta": half}));
        }
        events +=
            &self.item_event("function_call_arguments.done", "fc", json!({"arguments": arguments}));
        events
            + &self
                .complete(with_fields(item, json!({"arguments": arguments, "status": "completed"})))
    }

    fn overloaded(&mut self) -> String {
        let error = json!({"code": "server_error", "message": "The server is overloaded."});
        self.response("failed", json!({"status": "failed", "error": error}))
    }

    fn finish(&mut self) -> String {
        let usage = self.stream.usage.map(|usage| {
            json!({
                "input_tokens": usage.input, "input_tokens_details": {"cached_tokens": usage.cached},
                "output_tokens": usage.output, "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": usage.input + usage.output,
            })
        });
        self.close_text()
            + &self.response("completed", json!({"status": "completed", "usage": usage}))
    }
}
