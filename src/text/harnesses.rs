//! What coding agents read, and what people are told of them.

use std::borrow::Cow;

use super::{
    plain::{clip, name_of},
    prompt,
};
use crate::domain::*;

const RECAP_BYTES: usize = 60_000;
const RECAP_ENTRY_UNITS: usize = 8000;

pub fn failure(fault: HarnessFault) -> String {
    let cause = match fault {
        HarnessFault::Missing => {
            "its program cannot be run. Tell whoever hosts me to check `acp.command`"
        }
        HarnessFault::Incompatible => {
            "it speaks another version of the Agent Client Protocol. Tell whoever hosts me"
        }
        HarnessFault::SignIn => "it is not signed in. Tell whoever hosts me to give it a key",
        HarnessFault::Rejected => {
            "it reported an error. Try again, or tell whoever hosts me to look at the log"
        }
        HarnessFault::Declined => "its model declined the request. Put it another way",
        HarnessFault::Died => {
            "its program ended. Try again, or tell whoever hosts me to look at the log"
        }
        HarnessFault::Silent => "it fell silent, so I shut it down. Try again",
        HarnessFault::NotGranted => "it is no longer granted to you. Ask whoever hosts me",
    };
    format!("The coding agent could not answer: {cause}.")
}

pub fn started_afresh(session: &Session) -> Post {
    Post::new(format!(
        "-# {} could not take up its earlier conversation, and starts afresh. It has its files and the latest messages.",
        name_of(session)
    ))
}

pub fn too_long_to_approve(session: &Session) -> Post {
    Post::new(format!(
        "-# {} asked for something that is too long to show for approval, so I denied it.",
        name_of(session)
    ))
}

/// The new input, after an introduction if the harness has yet to hear of the session.
pub fn prompt(unknown: Option<&[Line]>, new: &[Line]) -> String {
    let [message, runtime] = prompt::TAGS;
    let mut blocks = Vec::new();
    if let Some(earlier) = unknown {
        blocks.push(prompt::from_runtime(
            "setting",
            &format!(
                "You work for members of a Discord chat, in the current folder. Their words come in \
                 {message} blocks, and {runtime} blocks come from the program that connects you. \
                 They see only your last message of each turn, so make that complete."
            ),
        ));
        blocks.extend(recap(earlier));
    }
    blocks.extend(new.iter().filter_map(|line| match &line.entry {
        Entry::Input(input) => Some(prompt::input(input, line.at, |text| Cow::Borrowed(text))),
        Entry::Reply(_) | Entry::ToolResult(_) => None,
    }));
    blocks.join("\n\n")
}

/// The first message, which is the task, and as many of the latest as fit.
fn recap(earlier: &[Line]) -> Vec<String> {
    let told = |line: &Line| match &line.entry {
        Entry::Input(input) => {
            Some(prompt::input(input, line.at, |text| clip(text, RECAP_ENTRY_UNITS).into()))
        }
        Entry::Reply(reply) if reply.calls.is_empty() && !reply.text.is_empty() => {
            Some(prompt::from_runtime("your-answer", &clip(&reply.text, RECAP_ENTRY_UNITS)))
        }
        Entry::Reply(_) | Entry::ToolResult(_) => None,
    };
    let Some((first, rest)) = earlier.split_first() else { return Vec::new() };
    let mut bytes = 0;
    let latest = rest.iter().rev().filter_map(told).take_while(|block| {
        bytes += block.len();
        bytes <= RECAP_BYTES
    });
    let latest: Vec<String> = latest.collect();
    let opening = "You have been restarted. What follows was said before, and has been acted on in \
                   whole or in part: look at the files before you repeat anything.";
    let mut blocks = vec![prompt::from_runtime("recap", opening)];
    blocks.extend(told(first).into_iter().chain(latest.into_iter().rev()));
    blocks.push(prompt::from_runtime("recap", "That was all. What follows is new."));
    blocks
}
