//! Where things happen, and who is acting.

use serde::{Deserialize, Serialize};

use super::{ChatId, MessageId, Quote, RoleId, ServerId, UserId};

/// A server or one person's DM. Nothing crosses from one scope to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Server(ServerId),
    Dm(UserId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChatKind {
    Channel,
    Thread { parent: ChatId, private: bool, opener: Option<UserId> },
    Dm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chat {
    pub id: ChatId,
    pub scope: Scope,
    pub kind: ChatKind,
}

impl Chat {
    /// The channel whose permissions and settings apply here.
    pub fn channel(&self) -> ChatId {
        match self.kind {
            ChatKind::Thread { parent, .. } => parent,
            ChatKind::Channel | ChatKind::Dm => self.id,
        }
    }

    pub fn is_thread(&self) -> bool {
        matches!(self.kind, ChatKind::Thread { .. })
    }

    pub fn is_private_thread(&self) -> bool {
        matches!(self.kind, ChatKind::Thread { private: true, .. })
    }
}

/// A member as Discord described them when they acted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub id: UserId,
    pub name: String,
    pub roles: Vec<RoleId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timed_out_until: Option<super::Timestamp>,
}

/// A member acting in a chat, by a message, a command or a button.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    pub member: Member,
    pub chat: Chat,
}

impl Caller {
    pub fn id(&self) -> UserId {
        self.member.id
    }

    pub fn scope(&self) -> Scope {
        self.chat.scope
    }
}

/// Whom a message speaks to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressee {
    /// A mention of the bot or its role, a reply to it, or a DM.
    Bot,
    /// It opens with another member's mention, or replies to them.
    Member,
    Nobody,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    Live,
    CaughtUp,
}

/// A member's message.
#[derive(Clone, Debug)]
pub struct Incoming {
    pub id: MessageId,
    pub from: Caller,
    pub text: String,
    pub replying_to: Option<Quote>,
    pub attachments: Vec<super::Attachment>,
    pub addressee: Addressee,
    pub arrival: Arrival,
}
