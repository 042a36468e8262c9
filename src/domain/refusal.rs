//! Every way in which the spawn manager says no.

use super::{AgentId, BadSpan, Expiry, Limit, ModelRef, Number, SessionId, Span, ThreadFault};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    ServerNotServed,
    DmNotServed,
    ChannelNotServed,
    /// The bot cannot see the chat that a command came from.
    ChatUnknown,
    MemberNotServed,
    Blocked,
    TimedOut,
    Paused,
    Limit(Limit),
    TooFast,
    /// Also for a session that the caller may not see.
    UnknownTarget,
    Ambiguous(Vec<(Option<Number>, String)>),
    NotYours,
    ModeratorsOnly,
    Archived,
    EmptyText,
    TextTooLong,
    UnknownAgent(Vec<AgentId>),
    UnknownModel(Vec<ModelRef>),
    ModelCount,
    TooDeep,
    TooManyChildren(u32),
    TooManyBindings(u32),
    BindingsOff,
    ThreadSpawnsOff,
    Thread(ThreadFault),
    NotYourThread,
    ThreadTaken,
    NotBound,
    /// More people could read the session there. Asks for confirmation.
    WouldExpose(SessionId, super::Placement),
    /// The session was bound where fewer people can read.
    Sealed,
    BadSpan(BadSpan),
    PastServerLimit(Expiry, Span),
    BadBudget,
    NotLower,
    Unpriced,
    CannotBlock,
    NoDeadline,
    Attachment(super::Unusable),
    NoHistory,
    TooManyPosts(u32),
    DiscordDown,
    BadWhen(super::BadWhen),
    TooManySchedules,
    UnknownSchedule,
    AlreadyDone,
    /// With the cause.
    File(String),
    NotSandboxed,
    AgentNotGranted,
    WrongRuntime,
    /// With the name of the option.
    NotForHarness(&'static str),
    NotApprover(super::Concern),
    TooLongToShow,
}
