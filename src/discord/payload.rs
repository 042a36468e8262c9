//! A post as Discord's JSON.
//!
//! **Invariant:** every message and every edit is built here, so each says whom it may notify.
//! Discord's default is everyone, and an edit goes back to that default.

use serde_json::{Value, json};
use serenity::all::{ButtonStyle, CreateActionRow, CreateAttachment, CreateButton, MessageFlags};

use crate::{
    domain::{Button, Decision, Post, Status},
    text::notices::button_label,
};

const BUTTONS_A_ROW: usize = 5;

pub fn message(post: &Post) -> Value {
    let rows = post
        .buttons
        .chunks(BUTTONS_A_ROW)
        .map(|row| CreateActionRow::Buttons(row.iter().map(button).collect()));
    let pinged: Vec<String> = post.ping.iter().map(ToString::to_string).collect();
    let mut message = json!({
        "content": post.text,
        "components": rows.collect::<Vec<_>>(),
        "allowed_mentions": { "parse": [], "users": pinged },
    });
    match &post.card {
        Some(card) => {
            message["embeds"] = json!([{ "description": card.text, "color": colour(card.status) }])
        }
        // An unfurled link would have Discord fetch an address that a model composed.
        None => message["flags"] = json!(MessageFlags::SUPPRESS_EMBEDS),
    }
    if let Some(file) = &post.file {
        message["attachments"] = json!([{ "id": "0", "filename": file.name() }]);
    }
    message
}

pub fn files(post: &Post) -> Vec<CreateAttachment> {
    post.file.iter().map(|file| CreateAttachment::bytes(file.bytes(), file.name())).collect()
}

fn colour(status: Status) -> u32 {
    match status {
        Status::Running | Status::Waiting => 0x58_65_f2,
        Status::Success => 0x23_a5_5a,
        Status::Error | Status::Timeout | Status::Unknown => 0xda_37_3c,
        Status::Opening | Status::Queued | Status::Killed => 0x80_84_8e,
    }
}

/// For the caller's eyes only.
pub fn ephemeral(post: &Post) -> Value {
    let mut message = message(post);
    message["flags"] = json!(MessageFlags::SUPPRESS_EMBEDS | MessageFlags::EPHEMERAL);
    message
}

fn button(button: &Button) -> CreateButton {
    let style = match button {
        Button::Forget | Button::Expose(..) | Button::Stop(_) => ButtonStyle::Danger,
        Button::Resume(_) | Button::Retry(_) | Button::Continue(_) => ButtonStyle::Primary,
        Button::Decide(_, Decision::Allow) => ButtonStyle::Success,
        _ => ButtonStyle::Secondary,
    };
    CreateButton::new(json!(button).to_string()).label(button_label(button)).style(style)
}

pub fn pressed(custom_id: &str) -> Option<Button> {
    serde_json::from_str(custom_id).ok()
}
