//! Discord's error responses.

use std::borrow::Cow;

#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    pub code: u32,
    pub message: Cow<'static, str>,
}

pub const UNAUTHORIZED: Refusal = refusal(401, 0, "401: Unauthorized");
pub const UNKNOWN_ROUTE: Refusal = refusal(404, 0, "404: Not Found");
pub const UNKNOWN_CHANNEL: Refusal = refusal(404, 10003, "Unknown Channel");
pub const UNKNOWN_GUILD: Refusal = refusal(404, 10004, "Unknown Guild");
pub const UNKNOWN_MEMBER: Refusal = refusal(404, 10007, "Unknown Member");
pub const UNKNOWN_MESSAGE: Refusal = refusal(404, 10008, "Unknown Message");
pub const UNKNOWN_USER: Refusal = refusal(404, 10013, "Unknown User");
pub const UNKNOWN_WEBHOOK: Refusal = refusal(404, 10015, "Unknown Webhook");
pub const UNKNOWN_INTERACTION: Refusal = refusal(404, 10062, "Unknown interaction");
pub const TOO_LARGE: Refusal = refusal(413, 40005, "Request entity too large");
pub const ACKNOWLEDGED: Refusal = refusal(400, 40060, "Interaction has already been acknowledged.");
pub const TAG_REQUIRED: Refusal =
    refusal(400, 40067, "A tag is required to create a forum post in this channel");
pub const MISSING_ACCESS: Refusal = refusal(403, 50001, "Missing Access");
pub const NOT_AUTHOR: Refusal =
    refusal(403, 50005, "Cannot edit a message authored by another user");
pub const EMPTY_MESSAGE: Refusal = refusal(400, 50006, "Cannot send an empty message");
pub const CANNOT_DM: Refusal = refusal(403, 50007, "Cannot send messages to this user");
pub const NOT_TEXT: Refusal = refusal(400, 50008, "Cannot send messages in a non-text channel");
pub const MISSING_PERMISSIONS: Refusal = refusal(403, 50013, "Missing Permissions");
pub const WRONG_CHANNEL_TYPE: Refusal =
    refusal(400, 50024, "Cannot execute action on this channel type");
pub const ARCHIVED: Refusal = refusal(400, 50083, "Thread is archived");
pub const NO_REPLY_WITHOUT_HISTORY: Refusal =
    refusal(400, 160002, "Cannot reply without permission to read message history");
pub const THREAD_EXISTS: Refusal =
    refusal(400, 160004, "A thread has already been created for this message");
pub const LOCKED: Refusal = refusal(403, 160005, "Thread is locked");

const fn refusal(status: u16, code: u32, message: &'static str) -> Refusal {
    Refusal { status, code, message: Cow::Borrowed(message) }
}

pub fn invalid(why: impl std::fmt::Display) -> Refusal {
    Refusal { status: 400, code: 50035, message: format!("Invalid Form Body: {why}").into() }
}

pub fn require(holds: bool, otherwise: Refusal) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(otherwise) }
}

impl Refusal {
    /// Whether the request was wrong in itself, and not merely overtaken by events.
    pub fn is_violation(&self) -> bool {
        matches!(self.code, 10062 | 40005 | 40060 | 40067 | 50005 | 50006 | 50008 | 50024 | 50035)
            || (self.status, self.code) == (UNKNOWN_ROUTE.status, UNKNOWN_ROUTE.code)
    }
}
