//! Turns a transcript into rig's messages. rig then fits them to the provider: it makes call ids
//! valid and unique, joins user turns, and writes calls as text when no tools are offered.

use rig_core::{
    completion::ReplayTarget,
    message::{
        AssistantContent, AssistantMessage, CallId, ImageMediaType, Message, MimeType, Origin,
        ToolName, UserContent,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Image, Request, Turn};
use crate::domain::{Reply, ToolCall};

/// What `Reply::native` holds. One that cannot be read costs only the replay of its reasoning.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Native {
    V1 { origin: Origin, content: Vec<AssistantContent> },
}

/// Recent models refuse a conversation that ends with their own words.
const CONTINUE: &str = "Continue.";

pub fn messages(request: &Request<'_>, wire: &dyn ReplayTarget) -> Vec<Message> {
    let mut messages = Vec::with_capacity(request.turns.len() + 1);
    if !request.system.trim().is_empty() {
        messages.push(Message::system(request.system));
    }
    let mut unanswered: Vec<(&str, CallId, ToolName)> = Vec::new();
    for turn in request.turns {
        match turn {
            Turn::User { text, images } => messages.extend(user(text, images)),
            Turn::Assistant(reply) => {
                let own = (reply.model == request.choice.model).then(|| native(reply, wire));
                let message = own.flatten().unwrap_or_else(|| plain(reply));
                let calls = reply.calls.iter().zip(message.tool_calls());
                unanswered = calls
                    .map(|(ours, sent)| (&*ours.id, sent.id.clone(), sent.function.name.clone()))
                    .collect();
                if !message.content.is_empty() {
                    messages.push(message.into());
                }
            }
            Turn::ToolResult(result) => {
                messages.push(match unanswered.iter().position(|(id, ..)| *id == result.call) {
                    Some(index) => {
                        let (_, id, name) = unanswered.remove(index);
                        Message::tool_result(id, name, &result.output)
                    }
                    // Its call has been summarised away, and providers refuse a result without one.
                    None => Message::user(format!("Result of {}:\n{}", result.tool, result.output)),
                });
            }
        }
    }
    if !matches!(messages.last(), Some(Message::User { .. })) {
        messages.push(Message::user(CONTINUE));
    }
    messages
}

fn user(text: &str, images: &[Image]) -> Option<Message> {
    let text = (!text.trim().is_empty()).then(|| UserContent::text(text));
    let images = images.iter().map(|Image { media_type, bytes }| {
        UserContent::image_raw(bytes.to_vec(), ImageMediaType::from_mime_type(media_type), None)
    });
    let content: Vec<_> = text.into_iter().chain(images).collect();
    (!content.is_empty()).then(|| content.into())
}

/// The reply as its provider wrote it, unless it has been shortened or changed since.
fn native(reply: &Reply, wire: &dyn ReplayTarget) -> Option<AssistantMessage> {
    let Native::V1 { origin, content } = Native::deserialize(reply.native.as_ref()?).ok()?;
    let is_own = origin.same_model(&wire.api(), wire.provider(), wire.model());
    let is_intact = text_of(&content) == reply.text && calls_of(&content) == reply.calls;
    (is_own && is_intact).then(|| AssistantMessage::new(content).with_origin(origin))
}

fn plain(reply: &Reply) -> AssistantMessage {
    let text = (!reply.text.trim().is_empty()).then(|| AssistantContent::text(&reply.text));
    let calls = reply.calls.iter().filter_map(|call| {
        // Providers take only an object, even where the model wrote something else.
        let arguments: Map<_, _> = serde_json::from_str(&call.arguments).unwrap_or_default();
        let name = ToolName::new(valid_name(&call.name)).ok()?;
        Some(AssistantContent::tool_call(&call.id, name, Value::Object(arguments)))
    });
    AssistantMessage::new(text.into_iter().chain(calls).collect())
}

/// A model can invent a tool name that no provider would take back.
pub fn valid_name(name: &str) -> String {
    const LONGEST: usize = 64;
    let valid = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let lead = (!name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')).then_some('_');
    lead.into_iter().chain(name.chars().map(valid)).take(LONGEST).collect()
}

pub fn text_of(content: &[AssistantContent]) -> String {
    let texts = content.iter().filter_map(|block| match block {
        AssistantContent::Text(text) => Some(text.text.as_str()),
        _ => None,
    });
    texts.collect()
}

/// The calls, each with an id of its own, which not every server gives them.
pub fn calls_of(content: &[AssistantContent]) -> Vec<ToolCall> {
    let mut ids = std::collections::HashSet::new();
    let calls = content.iter().enumerate().filter_map(|(index, block)| {
        let AssistantContent::ToolCall(call) = block else { return None };
        let mut id = call.id.wire().into_owned();
        while !ids.insert(id.clone()) {
            id = format!("{id}_{index}");
        }
        let broken = call.function.invalid_arguments.clone();
        let arguments = broken.unwrap_or_else(|| call.function.arguments_value().to_string());
        Some(ToolCall { id, name: call.function.name.to_string(), arguments })
    });
    calls.collect()
}
