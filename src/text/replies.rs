//! Short answers to commands and buttons.

use super::{
    notices,
    plain::{self, chat, name_of, plural, relative, user},
    refusals,
};
use crate::domain::*;

pub fn refused(refusal: &Refusal) -> Post {
    let confirm = match *refusal {
        Refusal::WouldExpose(session, placement) => Some(Button::Expose(session, placement)),
        _ => None,
    };
    Post::new(plain::clip(&refusals::refusal(refusal), super::split::MESSAGE_LIMIT)).with(confirm)
}

pub fn spawned(session: &Session, run: &Run, about_files: Option<Post>) -> Post {
    let about_files = about_files
        .map(|notice| format!("\n{}", plain::clip(&notice.text, 1200)))
        .unwrap_or_default();
    let next = match run.errand.audience {
        Audience::Thread => format!("Talk to it in {}.", chat(run.errand.chat)),
        Audience::Nobody => "It will post nothing; `/subagents log` shows its answer.".to_owned(),
        _ => "Its result will be posted here.".to_owned(),
    };
    Post::new(format!(
        "Started **{}** on `{}`. {next}{about_files}\n-# run {}",
        name_of(session),
        run.choice.model,
        run.id
    ))
}

pub fn sent(session: &Session, answer_in: ChatId) -> Post {
    Post::new(format!(
        "Sent to **{}**. Its answer will come in {}.",
        name_of(session),
        chat(answer_in)
    ))
}

pub fn killed(count: usize) -> Post {
    Post::new(match count {
        0 => "There was nothing of yours to kill. `/subagents list` shows what is at work."
            .to_owned(),
        _ => format!("Killed {}.", plural(count, "sub-agent")),
    })
}

pub fn stopped(count: usize) -> Post {
    Post::new(match count {
        0 => "Nothing of yours is running here. `/agents` shows what is.",
        _ => "Stopped. Write here to go on.",
    })
}

pub fn extended(deadline: Timestamp) -> Post {
    Post::new(format!("It now times out {}.", relative(deadline)))
}

pub fn reset() -> Post {
    Post::new("This chat's session starts afresh.")
}

pub fn focused(session: &Session, thread: ChatId) -> Post {
    Post::new(format!("**{}** is bound to {}.", name_of(session), chat(thread)))
}

pub fn unfocused(session: &Session) -> Post {
    Post::new(format!(
        "This thread is no longer bound. **{}** lives on, and `/focus` binds it again.",
        name_of(session)
    ))
}

pub fn binding_limit(binding: &Binding, which: Expiry) -> Post {
    let limit = binding.limits.get(which);
    let due = match (limit, binding.due(which)) {
        (Span::Off, _) => String::new(),
        (_, Some(due)) => format!(" It falls due {}.", relative(due)),
        (_, None) => " It counts from the end of the present run.".to_owned(),
    };
    Post::new(format!("This thread's {which} limit is {}.{due}", plain::span(limit)))
}

pub fn model(choice: &Choice) -> Post {
    Post::new(format!(
        "This session's next run uses `{}`, with thinking {}.",
        choice.model, choice.thinking
    ))
}

pub fn comparing(thread: ChatId) -> Post {
    Post::new(format!("The answers will come in {}.", chat(thread)))
}

pub fn retrying() -> Post {
    Post::new("Taking it up again.")
}

pub fn transcript(session: &Session, text: &str, is_whole: bool) -> Post {
    let start = text.ceil_char_boundary(text.len().saturating_sub(LARGEST_UPLOAD));
    let (is_whole, file) =
        (is_whole && start == 0, Upload::file("transcript.txt", &text.as_bytes()[start..]));
    let rest = if is_whole {
        ""
    } else {
        " It is too long for one file, so this is its end. Whoever hosts me can export all of it."
    };
    Post {
        file: Some(file),
        ..Post::new(format!("The transcript of **{}**.{rest}", name_of(session)))
    }
}

pub fn confirm_forget() -> Post {
    let text = "This erases, in this server or DM, your sub-agents with their transcripts and files, your messages to me, \
        my answers to them, and the summaries made of them. It cannot be undone.\n\
        -# What is posted in Discord stays, and so do your spending and the audit log.";
    Post::new(text).with([Button::Forget])
}

pub fn forgotten(subagents: usize) -> Post {
    Post::new(format!("Erased your messages and {}.", plural(subagents, "sub-agent")))
}

pub fn released(count: usize) -> Post {
    Post::new(format!("Released {}.", plural(count, "thread")))
}

pub fn defaults(limits: BindingLimits, member: Budget) -> Post {
    Post::new(format!(
        "This server's defaults: {}.\n-# Threads that are bound already keep their limits.",
        notices::defaults(limits, member)
    ))
}

pub fn blocked(member: UserId) -> Post {
    Post::new(format!(
        "{} is blocked, and their runs are stopped. `/moderate release` frees their threads.",
        user(member)
    ))
}

pub fn unblocked(member: UserId) -> Post {
    Post::new(format!("{} can use me again.", user(member)))
}

pub fn paused() -> Post {
    Post::new(
        "Paused. I take no new work here, and runs wait before their next step, until `/moderate resume`.",
    )
}

pub fn resumed() -> Post {
    Post::new("Resumed.")
}

pub fn mirrored(to: Option<ChatId>) -> Post {
    Post::new(format!("The audit log's mirror is now {}.", notices::mirror(to)))
}

pub fn outdated() -> Post {
    Post::new("I no longer have that command or button. Reload Discord, and try again.")
}
