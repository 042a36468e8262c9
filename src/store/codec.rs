//! How the domain's types are kept in columns.

use std::{num::NonZeroU64, time::Duration};

use sqlx::{Database, Decode, Encode, Type, encode::IsNull, error::BoxDynError};

use crate::domain::*;

/// Keeps each listed type in a column of another type, given the conversion each way.
macro_rules! stored_as {
    ($column:ty, |$value:ident| $encode:expr, |$stored:ident| $decode:expr; $($name:ty),+) => {$(
        impl<D: Database> Type<D> for $name where $column: Type<D> {
            fn type_info() -> D::TypeInfo {
                <$column>::type_info()
            }

            fn compatible(other: &D::TypeInfo) -> bool {
                <$column>::compatible(other)
            }
        }

        impl<'q, D: Database> Encode<'q, D> for $name where $column: Encode<'q, D> {
            fn encode_by_ref(&self, buffer: &mut D::ArgumentBuffer) -> Result<IsNull, BoxDynError> {
                let $value = self;
                <$column as Encode<'q, D>>::encode($encode, buffer)
            }
        }

        impl<'r, D: Database> Decode<'r, D> for $name where $column: Decode<'r, D> {
            fn decode(raw: D::ValueRef<'r>) -> Result<Self, BoxDynError> {
                let $stored = <$column>::decode(raw)?;
                Ok($decode)
            }
        }
    )+};
}

stored_as!(i64, |value| value.0, |stored| Self(stored);
    ApprovalId, ScheduleId, TaskId, ItemId, PostId, OpeningId, EntryId, Number, Timestamp, Day, Money);

stored_as!(i64, |id| signed(id.0)?, |stored| Self(snowflake(stored)?);
    ServerId, ChatId, UserId, MessageId);

stored_as!(String, |value| value.0.clone(), |stored| Self(stored); AgentId, ModelRef);

stored_as!(String, |value| value.to_string(), |stored| stored.parse()?;
    SessionId, RunId, Trigger, Role, Mode, Cleanup, Privacy, Thinking, Status, Audience, Lane, ItemKind,
    Concern, Decision);

stored_as!(String, |value| serde_json::to_string(value)?, |stored| serde_json::from_str(&stored)?;
    Chat, Caller, Narrowing, Outcome, Input, Entry, Post, Opening, Plan, Action);

stored_as!(i64,
    |span| span.duration().map_or(Ok(0), |duration| duration.as_millis().try_into())?,
    |stored| Self::new(Duration::from_millis(stored.try_into()?));
    Span);

stored_as!(i64,
    |scope| match scope {
        Self::Server(server) => signed(server.0)?,
        Self::Dm(user) => -signed(user.0)?,
    },
    |stored| match stored {
        ..0 => Self::Dm(UserId(snowflake(stored)?)),
        _ => Self::Server(ServerId(snowflake(stored)?)),
    };
    Scope);

stored_as!(i64,
    |destination| match destination {
        Self::Chat(chat) => signed(chat.0)?,
        Self::Dm(user) => -signed(user.0)?,
    },
    |stored| match stored {
        ..0 => Self::Dm(UserId(snowflake(stored)?)),
        _ => Self::Chat(ChatId(snowflake(stored)?)),
    };
    Destination);

fn signed(id: NonZeroU64) -> Result<i64, BoxDynError> {
    Ok(id.get().try_into()?)
}

fn snowflake(stored: i64) -> Result<NonZeroU64, BoxDynError> {
    Ok(stored.unsigned_abs().try_into()?)
}
