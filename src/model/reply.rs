//! Reads a stream to its end, and keeps what a transcript needs of it.

use futures::StreamExt;
use rig_core::{
    ProviderError, ProviderResponseError,
    completion::{CompletionResponse, FinishReason, Usage},
    message::{AssistantContent, Origin, StopReason},
    streaming::{CompletionStream, Item, StreamEvent},
};

use super::{
    Completion, Delta, Request,
    history::{Native, calls_of, text_of, valid_name},
};
use crate::domain::{ModelRef, Reply, Tokens};

/// About three times what prose takes, so that only a server that ignores the limit gets there.
const MOST_BYTES_PER_TOKEN: usize = 12;

pub async fn read(
    mut stream: CompletionStream,
    request: &Request<'_>,
    on_delta: &mut (dyn FnMut(Delta<'_>) + Send),
) -> Result<Completion, Box<ProviderError>> {
    let model = request.choice.model.clone();
    let mut room = MOST_BYTES_PER_TOKEN * request.max_output as usize;
    let mut text = String::new();
    while let Some(item) = stream.next().await {
        let length = match item? {
            Item::Event(StreamEvent::Text { text: more, .. }) => {
                let taken = &more[..more.floor_char_boundary(room)];
                text.push_str(taken);
                on_delta(Delta::Text(taken));
                more.len()
            }
            Item::Event(
                StreamEvent::Reasoning { text: more, .. }
                | StreamEvent::Arguments { json: more, .. },
            ) => {
                on_delta(Delta::Hidden(more.len()));
                more.len()
            }
            _ => 0,
        };
        let Some(left) = room.checked_sub(length) else {
            let reply = Reply { model, text, calls: Vec::new(), native: None };
            return Ok(Completion { reply, tokens: None, truncated: true });
        };
        room = left;
    }
    completion(stream.finish().await?, model)
}

fn completion(
    response: CompletionResponse,
    model: ModelRef,
) -> Result<Completion, Box<ProviderError>> {
    let stop = response.stop();
    if let StopReason::Error(cause) | StopReason::Aborted(cause) = stop {
        let filtered = response.finish_reason() == Some(FinishReason::ContentFilter);
        let error = ProviderResponseError::without_status(cause).with_refusal(filtered);
        return Err(ProviderError::ProviderResponse(error).into());
    }
    let truncated = stop == StopReason::Length;
    let mut content = response.choice;
    if truncated {
        // The call that was being written can look whole, for one with no arguments yet.
        content.pop_if(|block| matches!(block, AssistantContent::ToolCall(_)));
        content.retain(|block| !has_broken_arguments(block));
    }
    let (text, calls) = (text_of(&content), calls_of(&content));
    let replayable = !(text.trim().is_empty() && calls.is_empty())
        && calls.iter().all(|call| valid_name(&call.name) == call.name);
    let native = if replayable { native(response.origin, content) } else { None };
    let reply = Reply { model, text, calls, native };
    Ok(Completion { reply, tokens: tokens(response.usage), truncated })
}

fn has_broken_arguments(block: &AssistantContent) -> bool {
    matches!(block, AssistantContent::ToolCall(call) if call.function.invalid_arguments.is_some())
}

fn native(origin: Origin, mut content: Vec<AssistantContent>) -> Option<serde_json::Value> {
    let is_reasoning = |block: &AssistantContent| {
        matches!(block, AssistantContent::Reasoning(_) | AssistantContent::Opaque(_))
            // Gemini signs its text and calls instead.
            || block.native_item().is_some_and(|item| item.get("thoughtSignature").is_some())
    };
    if !content.iter().any(is_reasoning) {
        return None;
    }
    for block in content.iter_mut().filter(|block| has_broken_arguments(block)) {
        if let AssistantContent::ToolCall(call) = block {
            call.native = None;
            call.function.arguments.clear();
        }
    }
    serde_json::to_value(Native::V1 { origin, content }).ok()
}

fn tokens(usage: Usage) -> Option<Tokens> {
    let count = |tokens: u64| u32::try_from(tokens).unwrap_or(u32::MAX);
    // Servers that do not count report zero, and no request is that short.
    let read = count(usage.input_tokens.filter(|&read| read > 0)?);
    let cached = count(usage.cached_input_tokens.unwrap_or(0)).min(read);
    Some(Tokens { input: read - cached, cached, output: count(usage.output_tokens?) })
}
