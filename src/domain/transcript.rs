//! Transcript entries. Their JSON is a stored format: change it only with a migration.

use serde::{Deserialize, Serialize};

use super::{ModelRef, Number, Outcome, SessionId, Usage, UserId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Input(Input),
    Reply(Reply),
    ToolResult(ToolResult),
}

/// What a session reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    Message(Said),
    /// What a sub-agent was spawned to do.
    Task(String),
    /// A later message from an ancestor's model.
    FromParent(String),
    Report(Box<Report>),
    Cue(Cue),
    /// What stands where a message was deleted or forgotten.
    Erased,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Said {
    pub author: UserId,
    pub name: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replying_to: Option<Quote>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub aside: Option<Aside>,
}

/// The message that another replies to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quote {
    pub message: super::MessageId,
    pub author: UserId,
    pub name: String,
    pub text: String,
}

/// Why a message is context and no request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aside {
    ToAnotherMember,
    TooOld,
}

/// What the runtime itself asks of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cue {
    /// The announce step.
    Report,
    /// A member pressed Retry or Continue.
    Resume,
}

/// A child's ended run, as its parent learns of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub session: SessionId,
    pub key: String,
    pub number: Option<Number>,
    pub label: String,
    pub status: super::Status,
    /// Withheld when the child is sealed.
    pub outcome: Option<Outcome>,
    pub purpose: Purpose,
    pub runtime_ms: u64,
    pub usage: Usage,
}

/// What a parent is to do with a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Tell,
    BuildOn,
    /// People have seen it already.
    Note,
}

/// One message of a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub model: ModelRef,
    /// As the model wrote it: filter it before anyone reads it.
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// What only the provider that wrote it can read back, such as signed reasoning.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native: Option<serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which need not be JSON.
    pub arguments: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call: String,
    pub tool: String,
    pub output: String,
}
