//! What the bot itself says in a chat.

use super::{
    approvals,
    plain::{self, chat, clip, name_of, quoted, raw_name, user},
    refusals,
};
use crate::domain::*;

const THREAD_NAME_LIMIT: usize = 100;
/// Leaves room in one message for the line above the task.
const QUOTED_TASK: usize = 1600;

pub const MENTION_NEEDED: &str = "-# I can read only messages that mention me or reply to me, as my Message Content intent is off. \
    Whoever hosts me can turn it on in the Developer Portal, under Bot.";

/// Why a binding has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unbound {
    Expired(Expiry, Span),
    Released(UserId),
    /// With the new thread, if this one's readers may know of it.
    Moved(Option<ChatId>),
    Killed,
}

pub fn unbound(session: &Session, why: Unbound) -> Post {
    let name = name_of(session);
    let text = match why {
        Unbound::Expired(Expiry::Idle, limit) => {
            format!("{name} has left this thread, which was idle for {}.", plain::span(limit))
        }
        Unbound::Expired(Expiry::MaxAge, limit) => {
            format!(
                "{name} has left this thread, as the binding reached its maximum age of {}.",
                plain::span(limit)
            )
        }
        Unbound::Released(by) => {
            format!("-# {} released {name} from this thread. `/focus` binds it again.", user(by))
        }
        Unbound::Moved(Some(to)) => format!("-# {name} has moved to {}.", chat(to)),
        Unbound::Moved(None) => format!("-# {name} has moved to another thread."),
        Unbound::Killed => format!("-# {name} was killed, and has left this thread."),
    };
    Post::new(text).with(matches!(why, Unbound::Expired(..)).then_some(Button::Resume(session.id)))
}

pub fn thread_name(session: &Session) -> String {
    clip(&raw_name(session.number, &session.label), THREAD_NAME_LIMIT)
}

pub fn task_greeting(session: &Session, requester: UserId, task: &str) -> String {
    format!(
        "**{}** · task from {}\n{}",
        name_of(session),
        user(requester),
        quoted(task, QUOTED_TASK)
    )
}

pub fn message_greeting(session: &Session, requester: UserId, about: &Quote) -> String {
    format!(
        "**{}** · {} asks about a message from {}.",
        name_of(session),
        user(requester),
        user(about.author)
    )
}

pub fn focus_greeting(session: &Session, by: UserId) -> String {
    format!(
        "{} bound **{}** to this thread. Write here to go on with it.",
        user(by),
        name_of(session)
    )
}

/// It starts with the first sub-agent's number, by which the thread can be found again.
pub fn comparison_name(sessions: &[Session], task: &str) -> String {
    let first = sessions.first().and_then(|session| session.number);
    clip(&raw_name(first, &format!("compare: {}", label_for(None, task))), THREAD_NAME_LIMIT)
}

pub fn comparison_greeting(requester: UserId, models: usize, task: &str) -> String {
    format!(
        "**Comparing {models} models** · task from {}\n{}",
        user(requester),
        quoted(task, QUOTED_TASK)
    )
}

pub fn refused_message(to: UserId, refusal: &Refusal) -> Post {
    Post::new(format!("{} {}", user(to), refusals::refusal(refusal)))
}

/// Nothing if every file can be used.
pub fn unusable_files(from: UserId, files: &[Attached], model_sees: bool) -> Option<Post> {
    let lines = files.iter().filter_map(|file| match file {
        Attached::Unusable { name, cause } => {
            Some(format!("I cannot use {}: {}.", plain::literal(name), refusals::unusable(cause)))
        }
        Attached::Image { .. } if !model_sees => {
            Some("This chat's model cannot see images. `/model` switches it.".to_owned())
        }
        _ => None,
    });
    let mut lines: Vec<String> = lines.collect();
    lines.dedup();
    (!lines.is_empty()).then(|| {
        Post::new(clip(
            &format!("{} {}", user(from), lines.join("\n")),
            super::split::MESSAGE_LIMIT,
        ))
    })
}

pub fn ping(requester: UserId) -> Post {
    Post {
        ping: Some(requester),
        ..Post::new(format!("-# {} that is done; see above.", user(requester)))
    }
}

pub fn reset(by: UserId) -> Post {
    Post::new(format!("-# {} reset this session. It starts afresh from here.", user(by)))
}

pub fn budget_warning(limit: Amount, lifts: Timestamp) -> Post {
    Post::new(format!(
        "Four fifths of today's overall limit of {} are gone. The day ends {}. `/usage` shows who spent it, and `limits.total` sets it.",
        plain::amount(limit),
        plain::relative(lifts)
    ))
}

pub fn rerouted(from: ChatId) -> Post {
    Post::new(format!("-# I could not post this in {}, so here it is.", chat(from)))
}

/// The answer itself was for the caller's eyes only.
pub fn answer_lost(to: UserId) -> Post {
    Post::new(format!(
        "-# {} I dealt with your command, but Discord no longer took my answer. Check with `/agents` before you repeat it.",
        user(to)
    ))
}

pub fn defaults(limits: BindingLimits, member: Budget) -> String {
    let (idle, max_age) = (plain::span(limits.idle), plain::span(limits.max_age));
    format!("idle {idle}, max age {max_age}, a member's daily budget {}", plain::budget(member))
}

pub fn mirror(to: Option<ChatId>) -> String {
    to.map_or_else(|| "off".to_owned(), chat)
}

pub fn audit_line(entry: &AuditEntry) -> String {
    let session = |number: &Option<Number>| {
        number.map_or_else(|| "a main session".to_owned(), |n| format!("#{n}"))
    };
    let deed = match &entry.action {
        Action::Spawned(number) => format!("spawned {}", session(number)),
        Action::Bound(number) => format!("bound {}", session(number)),
        Action::Released(number) => format!("released {}", session(number)),
        Action::Killed(number) => format!("killed {}", session(number)),
        Action::Steered(number) => format!("steered {}", session(number)),
        Action::Decided { number, tool, decision } => {
            let (label, tool) = (approvals::label(*decision), approvals::tool(tool));
            format!("pressed {label} on {tool} for {}", session(number))
        }
        Action::Extended(number) => format!("gave {} more time", session(number)),
        Action::Scheduled(id) => format!("added schedule {id}"),
        Action::Unscheduled(id) => format!("removed schedule {id}"),
        Action::Stopped => "stopped the run".to_owned(),
        Action::Reset => "reset the session".to_owned(),
        Action::Changed { setting, to } => format!("changed {setting} to {to}"),
        Action::Blocked(member) => format!("blocked {}", user(*member)),
        Action::Unblocked(member) => format!("unblocked {}", user(*member)),
        Action::Paused => "paused the bot".to_owned(),
        Action::Resumed => "resumed the bot".to_owned(),
        Action::Forgot => "erased their data".to_owned(),
    };
    format!("<t:{}:f> {} {deed} in {}", entry.at.seconds(), user(entry.actor), chat(entry.chat))
}

pub fn button_label(button: &Button) -> String {
    match button {
        Button::Resume(_) => "Resume".into(),
        Button::OpenThread(_) => "Continue in thread".into(),
        Button::Expose(..) => "Bind it anyway".into(),
        Button::Retry(_) => "Retry".into(),
        Button::Continue(_) => "Continue".into(),
        Button::Thread(_) => "Open thread".into(),
        Button::Stop(_) => "Stop".into(),
        Button::Extend(_) => "Extend".into(),
        Button::Log(_) => "Log".into(),
        Button::Transcript(_) => "Transcript".into(),
        Button::Release(_, Some(number)) => format!("Release #{number}"),
        Button::Release(_, None) => "Release main session".into(),
        Button::Decide(_, decision) => approvals::label(*decision).into(),
        Button::Forget => "Erase for good".into(),
        Button::Page(_, page) => format!("Page {}", page + 1),
    }
}
