//! A request, in one form for all providers.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::Api;

#[derive(Clone, Debug)]
pub struct Prompt {
    pub api: Api,
    pub model: String,
    /// Empty if the request had none.
    pub key: String,
    pub system: String,
    pub messages: Vec<Turn>,
    /// The text of the messages since the model's own last one.
    pub fresh: String,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    pub raw: Value,
    /// Of the body, in bytes.
    pub size: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    User,
    Assistant,
    Tool,
}

#[derive(Clone, Debug, Default)]
pub struct Turn {
    pub role: Role,
    pub text: String,
    pub reasoning: Vec<String>,
    pub calls: Vec<ToolCall>,
    /// The id of the call whose result this is.
    pub answers: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// `Null` if they were not JSON.
    pub arguments: Value,
}

impl Turn {
    pub(super) fn new(role: Role, text: impl Into<String>) -> Self {
        Self { role, text: text.into(), ..Self::default() }
    }

    pub(super) fn result(call_id: &str, text: impl Into<String>) -> Self {
        Self { answers: Some(call_id.to_owned()), ..Self::new(Role::Tool, text) }
    }
}

impl Prompt {
    /// The system prompt and all messages.
    pub fn text(&self) -> String {
        let messages = self.messages.iter().map(|turn| turn.text.as_str());
        [self.system.as_str()].into_iter().chain(messages).collect::<Vec<_>>().join("\n")
    }

    /// Whether `text` is anywhere in it, new or not.
    pub fn contains(&self, text: &str) -> bool {
        self.system.contains(text) || self.messages.iter().any(|turn| turn.text.contains(text))
    }

    pub fn offers(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == tool)
    }

    pub fn fresh_turns(&self) -> &[Turn] {
        self.messages.rsplit(|turn| turn.role == Role::Assistant).next().unwrap_or_default()
    }

    /// The results of the model's last calls.
    pub fn tool_results(&self) -> Vec<&str> {
        let results = self.fresh_turns().iter().filter(|turn| turn.role == Role::Tool);
        results.map(|turn| turn.text.as_str()).collect()
    }

    pub fn after_tool(&self) -> bool {
        !self.tool_results().is_empty()
    }

    /// The fake's count: four bytes of the body to a token.
    pub fn tokens(&self) -> u64 {
        self.size.div_ceil(4) as u64
    }

    /// The assistant turn that a further part of the model's message belongs to.
    pub(super) fn assistant_turn(&mut self) -> &mut Turn {
        if self.messages.last().is_none_or(|turn| turn.role != Role::Assistant) {
            self.messages.push(Turn::new(Role::Assistant, ""));
        }
        self.messages.last_mut().expect("there is one now")
    }

    /// Every provider wants each call answered once, before anything else is said.
    pub(super) fn check_pairing(&self) -> Result<()> {
        let mut open = HashSet::new();
        for turn in &self.messages {
            match &turn.answers {
                Some(id) => ensure!(open.remove(id), "the tool result {id:?} answers no open call"),
                None => ensure!(open.is_empty(), "the tool calls {open:?} have no result"),
            }
            for call in &turn.calls {
                ensure!(open.insert(&call.id), "two tool calls have the id {:?}", call.id);
            }
        }
        ensure!(open.is_empty(), "the tool calls {open:?} have no result");
        Ok(())
    }
}
