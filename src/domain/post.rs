//! Messages as they should look in Discord.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};

use super::{ChatId, ItemId, SessionId, UserId};

/// One Discord message.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Post {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buttons: Vec<Button>,
    /// The only member whom it may notify.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ping: Option<UserId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub card: Option<Card>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<Upload>,
}

/// Shown as an embed, in its status's colour.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Card {
    pub text: String,
    pub status: super::Status,
}

/// Under Discord's smallest limit for a file.
pub const LARGEST_UPLOAD: usize = 8 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Upload {
    /// An answer that is too long for a chat, with its status line. If no file is taken, it is posted after all.
    Answer {
        text: String,
        last_line: Option<String>,
    },
    File {
        name: String,
        base64: String,
    },
}

impl Upload {
    pub fn file(name: impl Into<String>, bytes: &[u8]) -> Self {
        Self::File { name: name.into(), base64: STANDARD.encode(bytes) }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Answer { .. } => "answer.md",
            Self::File { name, .. } => name,
        }
    }

    pub fn bytes(&self) -> Vec<u8> {
        match self {
            Self::Answer { text, .. } => text.clone().into_bytes(),
            Self::File { base64, .. } => STANDARD.decode(base64).unwrap_or_default(),
        }
    }
}

impl Post {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn card(card: Card) -> Self {
        Self { card: Some(card), ..Self::default() }
    }

    #[must_use]
    pub fn with(mut self, buttons: impl IntoIterator<Item = Button>) -> Self {
        self.buttons.extend(buttons);
        self
    }
}

/// Where a post goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Destination {
    Chat(ChatId),
    Dm(UserId),
}

/// How far a run's result has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// Nothing is left to post.
    Done,
    Pending,
    /// With the parent, which has yet to tell it.
    Held,
    Failed,
}

/// A button says all that it does, so it works after a restart. It grants nothing: the presser's
/// rights are checked at the press. Its JSON is Discord's `custom_id`, and a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Button {
    /// Binds the session to this thread again.
    Resume(SessionId),
    /// Opens a thread for the session.
    OpenThread(SessionId),
    /// Binds the session although more people will be able to read it.
    Expose(SessionId, Placement),
    /// Takes up failed or stale work again.
    Retry(ItemId),
    /// Goes on past a task's limit.
    Continue(ItemId),
    /// The same as `OpenThread`, on a card.
    Thread(SessionId),
    /// Stops the session's run and its descendants. Its binding stays.
    Stop(SessionId),
    /// Gives the active run its timeout once more.
    Extend(SessionId),
    Log(SessionId),
    Transcript(SessionId),
    Release(ChatId, Option<super::Number>),
    Forget,
    Page(Listing, u32),
    Decide(super::ApprovalId, super::Decision),
}

/// Where `/focus` puts a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    /// This thread; outside a thread, a new one.
    Here,
    NewThread,
}

/// Whether a member has agreed that more people will be able to read a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exposure {
    Unconfirmed,
    Confirmed,
}

/// Something long enough to be shown in pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Listing {
    Subagents,
    Agents,
    Log(SessionId, u32, ToolCalls),
    Bindings,
    Schedules,
    Audit(Option<UserId>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolCalls {
    Shown,
    Hidden,
}

impl From<bool> for ToolCalls {
    fn from(shown: bool) -> Self {
        if shown { Self::Shown } else { Self::Hidden }
    }
}
