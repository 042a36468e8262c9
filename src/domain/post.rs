//! Messages as they should look in Discord.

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
}

impl Post {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Listing {
    Subagents,
    Agents,
    Log(SessionId, u32, ToolCalls),
    Bindings,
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
