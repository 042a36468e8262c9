//! A post as Discord's JSON.
//!
//! **Invariant:** every message and every edit is built here, so each says whom it may notify.
//! Discord's default is everyone, and an edit goes back to that default.

use serde_json::{Value, json};
use serenity::all::{ButtonStyle, CreateActionRow, CreateButton, MessageFlags};

use crate::{
    domain::{Button, Decision, Post},
    text::notices::button_label,
};

const BUTTONS_A_ROW: usize = 5;

pub fn message(post: &Post) -> Value {
    let rows = post
        .buttons
        .chunks(BUTTONS_A_ROW)
        .map(|row| CreateActionRow::Buttons(row.iter().map(button).collect()));
    let pinged: Vec<String> = post.ping.iter().map(ToString::to_string).collect();
    json!({
        "content": post.text,
        "components": rows.collect::<Vec<_>>(),
        "allowed_mentions": { "parse": [], "users": pinged },
        // An unfurled link would have Discord fetch an address that a model composed.
        "flags": MessageFlags::SUPPRESS_EMBEDS,
    })
}

/// For the caller's eyes only.
pub fn ephemeral(post: &Post) -> Value {
    let mut message = message(post);
    message["flags"] = json!(MessageFlags::SUPPRESS_EMBEDS | MessageFlags::EPHEMERAL);
    message
}

fn button(button: &Button) -> CreateButton {
    let style = match button {
        Button::Forget | Button::Expose(..) => ButtonStyle::Danger,
        Button::Resume(_) | Button::Retry(_) | Button::Continue(_) => ButtonStyle::Primary,
        Button::Decide(_, Decision::Allow) => ButtonStyle::Success,
        _ => ButtonStyle::Secondary,
    };
    CreateButton::new(json!(button).to_string()).label(button_label(button)).style(style)
}

pub fn pressed(custom_id: &str) -> Option<Button> {
    serde_json::from_str(custom_id).ok()
}
