//! The messages that ask for an approval.
//!
//! **Invariant:** they show all of what would run, with nothing that can hide or reorder a part of
//! it. What is too long to show is not asked. Tested by `a_request_shows_all_and_hides_nothing`.

use std::sync::LazyLock;

use regex::Regex;

use super::plain::{self, name_of, user};
use crate::domain::*;

/// Leaves room in one message for the lines round the block.
const PART_UNITS: usize = 1400;
const MOST_PARTS: usize = 8;

/// The messages before the last, and the last, which has the buttons and the ping.
pub fn request(session: &Session, approval: &Approval, ask: &Ask) -> Option<(Vec<Post>, Post)> {
    let escaped = escaped(&ask.text);
    let parts = parts(escaped.as_deref().unwrap_or(&ask.text))?;
    let why = match ask.concern {
        Concern::Listed => "",
        Concern::Unsandboxed => {
            " It would run **outside the sandbox**, so only the owner can decide."
        }
        Concern::Harness => " It works **outside the sandbox**.",
        Concern::MayChange => " That tool may change things.",
        Concern::ComposedUrl => {
            " It has read the web, and wrote this address itself: check that it gives away nothing from this chat."
        }
    };
    let mut head = format!("**{}** wants to use {}.{why}", name_of(session), tool(&ask.tool));
    head.extend(ask.note.iter().map(|note| format!(" {note}")));
    if escaped.is_some() {
        head +=
            " Backticks and invisible characters are shown as `\\u{…}`, and backslashes doubled.";
    }
    let mut posts: Vec<Post> = (parts.iter().enumerate())
        .map(|(index, part)| {
            let goes_on =
                format!("-# Part {} of {}, with no break before it:", index + 1, parts.len());
            Post::new(format!("{}\n```\n{part}\n```", if index == 0 { &head } else { &goes_on }))
        })
        .collect();
    let last = posts.pop()?;
    let lapses = approval.lapses_at.map(|time| format!(" It lapses {}.", plain::relative(time)));
    let to = approval.requester;
    let text = format!(
        "{}\n-# {} this needs approval.{}",
        last.text,
        user(to),
        lapses.unwrap_or_default()
    );
    let buttons = Decision::OFFERED.map(|decision| Button::Decide(approval.id, decision));
    Some((posts, Post { ping: Some(to), ..Post::new(text).with(buttons) }))
}

/// The request without its buttons, and with the outcome as its last line.
pub fn closed(request: &Post, decision: Decision, by: Option<UserId>) -> Post {
    let shown = request.text.rsplit_once('\n').map_or("", |(shown, _)| shown);
    let by = by.map(|by| format!(" by {}", user(by))).unwrap_or_default();
    Post::new(format!("{shown}\n-# {}{by}.", outcome(decision)))
}

pub fn receipt(decision: Decision) -> Post {
    Post::new(format!("{}.", outcome(decision)))
}

pub fn outcome(decision: Decision) -> &'static str {
    match decision {
        Decision::Allow => "Allowed",
        Decision::AllowSession => "Allowed for this session",
        Decision::Deny => "Denied",
        Decision::Lapsed => "Denied, as no one answered in time",
        Decision::Withdrawn => "Withdrawn, as the run was stopped or steered",
    }
}

pub fn label(decision: Decision) -> &'static str {
    match decision {
        Decision::Allow => "Allow",
        Decision::AllowSession => "Allow for this session",
        Decision::Deny | Decision::Lapsed | Decision::Withdrawn => "Deny",
    }
}

pub fn tool(name: &str) -> String {
    format!("`{}`", plain::clip(name, 64).replace(|c| c == '`' || is_hidden(c), " "))
}

/// None if a code block shows the text truly as it is.
fn escaped(text: &str) -> Option<String> {
    static UNSEEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}--[ \n\t]]").expect("it is valid")
    });
    (text.contains("```") || UNSEEN.is_match(text)).then(|| {
        let text = text.replace('\\', r"\\").replace('`', r"\u{60}");
        let escape = |found: &regex::Captures| found[0].escape_unicode().to_string();
        UNSEEN.replace_all(&text, escape).into_owned()
    })
}

fn parts(text: &str) -> Option<Vec<String>> {
    let (mut parts, mut units) = (vec![String::new()], 0);
    for c in text.chars() {
        units += c.len_utf16();
        if units > PART_UNITS {
            units = c.len_utf16();
            parts.push(String::new());
        }
        parts.last_mut()?.push(c);
        if parts.len() > MOST_PARTS {
            return None;
        }
    }
    Some(parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_shows_all_and_hides_nothing() {
        assert_eq!(escaped("echo `date` größe\n\tls \\n"), None);
        let shown = escaped("a\u{202e}b\r\u{200b}\u{a0}\\u{60}```").unwrap();
        assert_eq!(shown, r"a\u{202e}b\u{d}\u{200b}\u{a0}\\u{60}\u{60}\u{60}\u{60}");

        let long = "😀x".repeat(1000);
        let split = parts(&long).unwrap();
        assert_eq!(split.concat(), long);
        assert!(split.iter().all(|part| part.encode_utf16().count() <= PART_UNITS));
        assert_eq!(parts(&"x".repeat(PART_UNITS * MOST_PARTS + 1)), None);
    }
}
