//! Typed ids.

use std::{fmt, num::NonZeroU64, str::FromStr};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Timestamp;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub $inner);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = <$inner as FromStr>::Err;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    };
}

id!(ServerId(NonZeroU64));
id!(
    /// A channel, thread or DM.
    ChatId(NonZeroU64)
);
id!(UserId(NonZeroU64));
id!(RoleId(NonZeroU64));
id!(MessageId(NonZeroU64));
id!(SessionId(Uuid));
id!(ScheduleId(i64));
id!(RunId(Uuid));
id!(
    /// All the runs that one message or command sets off.
    TaskId(i64)
);
id!(
    /// A row of the inbox.
    ItemId(i64)
);
id!(
    /// A row of the outbox.
    PostId(i64)
);
id!(
    /// A thread that is being opened.
    OpeningId(i64)
);
id!(ApprovalId(i64));
id!(
    /// A place in a transcript. Later entries have higher ones.
    EntryId(i64)
);
id!(
    /// A sub-agent's number, unique in its server or DM and never reused.
    Number(i64)
);

impl SessionId {
    pub fn random() -> Self {
        Self(Uuid::new_v4())
    }
}

impl RunId {
    pub fn random() -> Self {
        Self(Uuid::new_v4())
    }
}

const DISCORD_EPOCH_MS: i64 = 1_420_070_400_000;
const SNOWFLAKE_TIME_SHIFT: u32 = 22;

impl MessageId {
    pub fn sent_at(self) -> Timestamp {
        Timestamp((self.0.get() >> SNOWFLAKE_TIME_SHIFT) as i64 + DISCORD_EPOCH_MS)
    }

    /// An id below that of every message sent from `time` on.
    pub fn before(time: Timestamp) -> Self {
        let first = u64::try_from(time.0 - DISCORD_EPOCH_MS).unwrap_or(0) << SNOWFLAKE_TIME_SHIFT;
        Self(NonZeroU64::new(first.saturating_sub(1)).unwrap_or(NonZeroU64::MIN))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct AgentId(pub String);

impl fmt::Display for AgentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A model as `provider/id`. The id may hold further slashes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ModelRef(pub String);

impl ModelRef {
    pub fn provider(&self) -> &str {
        self.0.split_once('/').map_or("", |(provider, _)| provider)
    }

    pub fn id(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(_, id)| id)
    }
}

impl fmt::Display for ModelRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A shorter prefix of a session's or a run's id would match by accident.
pub const SHORTEST_ID_PREFIX: usize = 4;
