//! Sessions: one agent's conversation each.

use serde::{Deserialize, Serialize};

use super::{
    AgentId, Chat, ChatId, EntryId, Number, Preference, Scope, SessionId, Span, Timestamp, UserId,
};

/// Stored at spawn, so that raising the depth limit later gives an old leaf nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Main,
    Orchestrator,
    Leaf,
}

impl Role {
    pub fn at_spawn(depth: u8, max_spawn_depth: u8) -> Self {
        if depth < max_spawn_depth { Self::Orchestrator } else { Self::Leaf }
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Deserialize,
    strum::Display,
    strum::EnumString,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[schemars(inline)]
pub enum Mode {
    Run,
    Session,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Deserialize,
    strum::Display,
    strum::EnumString,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[schemars(inline)]
pub enum Cleanup {
    #[default]
    Keep,
    Delete,
}

/// Whether a session's ancestors may learn more of it than its status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Privacy {
    Open,
    /// It has been bound where fewer people can read.
    Sealed,
}

/// Each list of patterns keeps only the tools that it names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Narrowing(pub Vec<Vec<String>>);

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Session {
    pub id: SessionId,
    pub key: String,
    pub scope: Scope,
    pub agent: AgentId,
    pub role: Role,
    pub depth: u8,
    pub parent: Option<SessionId>,
    /// Main sessions have none.
    pub number: Option<Number>,
    pub label: String,
    /// A chat that several members share has none.
    pub creator: Option<UserId>,
    /// The chat whose lists show it.
    pub origin: ChatId,
    /// The chat where it lives: whoever can view that can see the session.
    pub home: Chat,
    pub privacy: Privacy,
    #[sqlx(flatten)]
    pub preference: Preference,
    pub mode: Mode,
    pub cleanup: Cleanup,
    pub tools: Narrowing,
    pub run_timeout: Span,
    /// What stands in, for the model, for the entries up to `summarised`.
    pub summary: Option<String>,
    pub summarised: EntryId,
    pub created_at: Timestamp,
    pub archived_at: Option<Timestamp>,
}

impl Session {
    pub fn is_main(&self) -> bool {
        self.role == Role::Main
    }

    pub fn is_archived(&self) -> bool {
        self.archived_at.is_some()
    }

    /// The role that counts now: lowering the depth limit applies at once.
    pub fn role_under(&self, max_spawn_depth: u8) -> Role {
        match self.role {
            Role::Orchestrator => Role::at_spawn(self.depth, max_spawn_depth),
            role => role,
        }
    }

    pub fn child_key(&self, agent: &AgentId, child: SessionId) -> String {
        let levels = self.key.find(":subagent:").map_or("", |start| &self.key[start..]);
        format!("agent:{agent}{levels}:subagent:{child}")
    }
}

pub fn owner_key(agent: &AgentId) -> String {
    format!("agent:{agent}:main")
}

pub fn chat_key(agent: &AgentId, chat: ChatId) -> String {
    format!("agent:{agent}:discord:channel:{chat}")
}

pub const MAX_LABEL_CHARS: usize = 60;
/// The most that a task, or a message to a sub-agent, may hold.
pub const MAX_TASK_CHARS: usize = 100_000;
const DEFAULT_LABEL_WORDS: usize = 5;

/// One line of visible text: the given label, or else the task's first words.
pub fn label_for(given: Option<&str>, task: &str) -> String {
    let line = |text: &str, words: usize| -> String {
        let spaced = text.split_whitespace().take(words).flat_map(|word| word.chars().chain([' ']));
        let kept: String = spaced.filter(|&c| !is_hidden(c)).take(MAX_LABEL_CHARS).collect();
        kept.trim().to_owned()
    };
    [line(given.unwrap_or_default(), usize::MAX), line(task, DEFAULT_LABEL_WORDS)]
        .into_iter()
        .find(|label| !label.is_empty())
        .unwrap_or_else(|| "task".to_owned())
}

/// Control characters, and those that reorder the text around them.
pub fn is_hidden(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
