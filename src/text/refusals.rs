//! Why something was refused or failed: what happened, then what to do.

use super::plain::{self, amount, relative, some_of};
use crate::domain::*;

pub fn refusal(refusal: &Refusal) -> String {
    use Refusal::*;
    match refusal {
        ServerNotServed => "I do not work in this server. Whoever hosts me can add it under `discord.servers`.".into(),
        DmNotServed => "I do not take DMs from you. Write to me in a server, or ask whoever hosts me to add you to `discord.dm_users`.".into(),
        ChannelNotServed => "I do not work in this channel. Ask a moderator which ones I work in.".into(),
        ChatUnknown => "I cannot see this chat. Ask an admin to let me view it; in a private thread, mention me to add me.".into(),
        MemberNotServed => "In this server I work only for some roles and members. Ask a moderator for access.".into(),
        Blocked => "A moderator has blocked you from using me here. Ask them to lift it.".into(),
        TimedOut => "You are timed out in this server. Try again when that ends.".into(),
        Paused => "A moderator has paused me in this server. Try again once they run `/moderate resume`.".into(),
        Limit(met) => limit(met),
        TooFast => "You are sending commands too fast. Try again in a minute.".into(),
        UnknownTarget => "I know no such sub-agent. `/subagents list` and `/agents` show what there is.".into(),
        Ambiguous(candidates) => format!(
            "That fits more than one: {}. Give its number.",
            some_of(candidates.iter().map(|(number, label)| plain::name(*number, label)))
        ),
        NotYours => "Only whoever started it, or a moderator, can do that. Ask one of them.".into(),
        ModeratorsOnly => "Only a moderator (with Manage Threads) can do that. Ask one of them.".into(),
        Archived => "That sub-agent is archived and takes no messages. `/focus` restores it, and `/subagents log` shows what it said.".into(),
        EmptyText => "The task or message is empty. Say what should be done.".into(),
        TextTooLong => format!("The task or message is over {MAX_TASK_CHARS} characters. Shorten it."),
        File(cause) => format!("The file cannot be saved: {cause}."),
        NotApprover(Concern::Unsandboxed) => "Only the bot's owner can decide on a command outside the sandbox. Ask them.".into(),
        NotApprover(_) => "Only a member who may use that tool can decide on it. Ask one of them.".into(),
        TooLongToShow => "That needs an approval, and is too long to be shown for one. Do it in smaller steps.".into(),
        NotSandboxed => "That agent is not sandboxed, and this spawn needs one that is. Choose another agent.".into(),
        AgentNotGranted => "A coding agent takes work only from the bot's owner and those it is granted to. Ask whoever hosts me.".into(),
        WrongRuntime => "`runtime` is `acp` for a coding agent, and for no other. Leave it out.".into(),
        NotForHarness(option) => format!("`{option}` does not apply to a coding agent, which has its own settings. Leave it out."),
        UnknownAgent(allowed) => format!("That agent is not available here. Choose from {}.", codes(allowed)),
        UnknownModel(offered) => format!("That model is not available. Choose from {}.", codes(offered)),
        ModelCount => "Name 2 to 10 models, with commas between them.".into(),
        TooDeep => "This session is at the depth limit and cannot spawn. Do the work here.".into(),
        TooManyChildren(most) => format!(
            "You already have {} at work here, which is the limit. Wait for one to finish, or kill one.",
            plain::plural(*most as usize, "sub-agent")
        ),
        TooManyBindings(most) => format!(
            "You already hold {}, which is the limit. Run `/unfocus` in one of them; `/agents` lists them.",
            plain::plural(*most as usize, "bound thread")
        ),
        BindingsOff => "Thread bindings are turned off here. Spawn without `thread`, and use `/subagents send` to go on.".into(),
        ThreadSpawnsOff => "Spawning into a thread is turned off here. Spawn without `thread`, and then `/focus` it.".into(),
        Thread(fault) => thread_fault(fault),
        NotYourThread => "Only whoever opened this thread, or a moderator, can bind it. Run `/focus` in the channel to get a thread of your own.".into(),
        ThreadTaken => "This thread is bound to another session. Run `/unfocus` first, or `/focus` in the channel.".into(),
        NotBound => "That is not a bound thread. `/agents` lists those that are, and `/focus` binds one.".into(),
        WouldExpose(..) => "This session and this chat do not have the same readers. Once it is bound here, people can get it to tell what it knows from the other chat. Bind it anyway?".into(),
        Sealed => "That session has been bound where fewer people can read, so only its status is available.".into(),
        BadSpan(cause) => format!("I cannot read that duration: {cause}."),
        PastServerLimit(which, most) => format!(
            "This server's {which} limit is {}, and only a moderator can go past it. Choose that or less.",
            plain::span(*most)
        ),
        BadBudget => "I cannot read that amount. Write tokens as `250k` or `250000`, and dollars as `0.50`, or `default`.".into(),
        NotLower => "That is above the bot's own limit for members. A server can only lower it, so choose less.".into(),
        Unpriced => "Some of my models have no price, so a limit in dollars would not hold. Set one in tokens.".into(),
        CannotBlock => "You cannot block yourself or the bot's owner.".into(),
        Attachment(cause) => format!("I cannot use that file: {}. Attach text, code, a PDF or an image.", unusable(cause)),
        TooManyPosts(most) => format!("A task may post {most} messages at most. Put the rest in your answer."),
        NoHistory => "This chat's history cannot be read: both you and I need Read Message History here. Paste what matters instead.".into(),
        DiscordDown => "Discord did not answer. Try again in a moment.".into(),
        BadWhen(cause) => super::schedules::bad_when(*cause).into(),
        TooManySchedules => format!("There are {MOST_SCHEDULES} schedules here, which is the limit. Remove one first."),
        UnknownSchedule => "That names no single schedule. `/schedule list` shows their numbers.".into(),
        NoDeadline => "That run has ended, or has no deadline. `/subagents send` gives it more to do.".into(),
        AlreadyDone => "That has been done already, so nothing changed.".into(),
    }
}

fn codes<T: ToString>(names: &[T]) -> String {
    some_of(names.iter().map(|name| format!("`{}`", name.to_string())))
}

pub fn unusable(cause: &Unusable) -> String {
    match cause {
        Unusable::TooLarge => format!("it is over {} MB", LARGEST_ATTACHMENT >> 20),
        Unusable::ImageTooLarge => {
            format!("an image can be {} MB at most", LARGEST_IMAGE as f64 / 1e6)
        }
        Unusable::DailyLimit => format!("a member can attach {} MB a day", ATTACHED_A_DAY >> 20),
        Unusable::NotDownloaded => "Discord would not give it to me".into(),
        Unusable::Other(cause) => cause.clone(),
    }
}

fn thread_fault(fault: &ThreadFault) -> String {
    let cause = match fault {
        ThreadFault::InDm => "a DM has none. Go on without `thread`, or do this in a server".into(),
        ThreadFault::ChannelKind => {
            "this kind of channel has none. Do this in a text channel or a forum".into()
        }
        ThreadFault::BotLacks(permission) => {
            format!("I lack {permission} in this channel. Ask an admin to give it to me")
        }
        ThreadFault::MemberLacks(permission) => {
            format!(
                "you lack {permission} in this channel, so you could not write in it. Try another channel"
            )
        }
        ThreadFault::NoUsableTag => {
            "this forum requires a tag and has none that I may use. Ask an admin to add one".into()
        }
        ThreadFault::TooManyThreads => {
            "this server has as many active threads as Discord allows. Close some, and try again"
                .into()
        }
        ThreadFault::Blocked => {
            "the server's rules blocked its name or first message. Try other words".into()
        }
        ThreadFault::Unavailable => "Discord did not answer. Try again in a moment".into(),
    };
    format!("I cannot open a thread here: {cause}.")
}

pub fn limit(limit: &Limit) -> String {
    match *limit {
        Limit::Messages { per_minute, lifts } => {
            format!(
                "You have reached the limit of {per_minute} messages a minute. It lifts {}; send yours again then.",
                relative(lifts)
            )
        }
        Limit::Daily { payer, amount: most, lifts } => {
            let whose = match payer {
                Payer::Member => "Your",
                Payer::Server => "This server's",
                Payer::Total => "The bot's overall",
            };
            format!(
                "{whose} daily limit of {} is used up. It lifts {}.",
                amount(most),
                relative(lifts)
            )
        }
        Limit::TaskSteps(steps) => {
            format!("I stopped at the limit of {steps} steps for one run. Press Continue to go on.")
        }
        Limit::TaskTokens(tokens) => {
            format!(
                "I stopped at the limit of {} for one task. Press Continue to go on.",
                amount(Amount::Tokens(tokens))
            )
        }
    }
}

pub fn failure(failure: &Failure) -> String {
    let fault = match failure {
        Failure::Limit(met) => return limit(met),
        Failure::AgentGone => {
            return "This session's agent is no longer configured. Spawn a new sub-agent.".into();
        }
        Failure::Internal => return INTERNAL.into(),
        Failure::Harness(fault) => return super::harnesses::failure(*fault),
        Failure::Model(fault) => fault,
    };
    let cause = match fault {
        ModelFault::Unavailable => {
            "the model's provider is down or overloaded. Try again in a while"
        }
        ModelFault::RateLimited => {
            "the model's provider is limiting our requests. Try again in a while"
        }
        ModelFault::Cut => "the model's answer kept breaking off. Try again in a while",
        ModelFault::Overflow => {
            "the request is too long for this model. Shorten it, or choose a larger model with `/model`"
        }
        ModelFault::Key => {
            "the model's provider did not accept the bot's key, or its credit is spent. Tell whoever hosts me"
        }
        ModelFault::Filtered => "the provider's content filter stopped it. Put it another way",
        ModelFault::Rejected => {
            "the model's provider rejected the request. Try another model with `/model`, or tell whoever hosts me"
        }
    };
    format!("I could not answer: {cause}.")
}

pub const INTERNAL: &str = "Something went wrong on my side. Try again; if it keeps happening, tell whoever hosts me to look at the log.";

/// Why a run that did not succeed ended, or nothing for one that did.
pub fn cause(outcome: &Outcome) -> Option<String> {
    Some(match outcome {
        Outcome::Answer(_) | Outcome::Silence | Outcome::NoOutput { .. } => return None,
        Outcome::Failed(cause) => failure(cause),
        Outcome::Timeout => "It ran out of time and was stopped. Press Retry to give it as long again.".into(),
        Outcome::Killed => "Stopped.".into(),
        Outcome::Abandoned(Abandoned::Crashes) => {
            "I crashed five times in a row at the same step of this, and have given it up. Press Retry to try once more.".into()
        }
        Outcome::Abandoned(Abandoned::Interrupted) => {
            "I crashed while the coding agent was at work, so some of it may be done. Press Retry to have it go on.".into()
        }
        Outcome::Abandoned(Abandoned::TooOld) => {
            "I was away for too long to take this up unasked. Press Retry if you still want it.".into()
        }
    })
}
