//! Discord's limits on the shape of messages and commands.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use serde_json::Value;

use super::message::embed_texts;
use super::refusal::{EMPTY_MESSAGE, Refusal, TOO_LARGE, invalid, require};
use super::{Lenient, Post};

pub const MAX_FILE_BYTES: usize = 10 << 20;
const MAX_REQUEST_BYTES: usize = 25 << 20;

/// Discord does not document its unit; UTF-16 is the strictest candidate.
fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

pub fn count(what: &str, count: usize, allowed: RangeInclusive<usize>) -> Result<(), Refusal> {
    match allowed.contains(&count) {
        true => Ok(()),
        false => Err(invalid(format!("{what}: {count} is outside {allowed:?}"))),
    }
}

pub fn length(what: &str, text: &str, allowed: RangeInclusive<usize>) -> Result<(), Refusal> {
    count(&format!("length of {what}"), units(text), allowed)
}

fn distinct<'a>(what: &str, mut names: impl Iterator<Item = &'a str>) -> Result<(), Refusal> {
    let mut seen = HashSet::new();
    names
        .find(|name| !seen.insert(*name))
        .map_or(Ok(()), |name| Err(invalid(format!("{what} {name:?} is used twice"))))
}

pub fn message(post: &Post) -> Result<(), Refusal> {
    length("content", &post.content, 0..=2000)?;
    embeds(&post.embeds)?;
    components(&post.components)?;
    count("files", post.files.len(), 0..=10)?;
    let sizes = post.files.iter().map(|file| file.data.len());
    require(sizes.clone().all(|size| size <= MAX_FILE_BYTES), TOO_LARGE)?;
    require(sizes.sum::<usize>() <= MAX_REQUEST_BYTES, TOO_LARGE)?;
    let parts = post.content.len() + post.embeds.len() + post.components.len() + post.files.len();
    require(parts > 0, EMPTY_MESSAGE)
}

fn embeds(embeds: &[Value]) -> Result<(), Refusal> {
    count("embeds", embeds.len(), 0..=10)?;
    let mut total = 0;
    for embed in embeds {
        count("embed fields", embed["fields"].items().len(), 0..=25)?;
        for (text, limit) in embed_texts(embed) {
            length("an embed's text", text, 0..=limit)?;
            total += units(text);
        }
    }
    count("characters in all embeds", total, 0..=6000)
}

fn components(rows: &[Value]) -> Result<(), Refusal> {
    count("rows", rows.len(), 0..=5)?;
    for row in rows {
        require(row["type"] == 1, invalid("components must be inside action rows"))?;
        let in_row = row["components"].items();
        let only_buttons = in_row.iter().all(|component| component["type"] == 2);
        count("components in a row", in_row.len(), 1..=if only_buttons { 5 } else { 1 })?;
    }
    let all = rows.iter().flat_map(|row| row["components"].items());
    for component in all.clone() {
        if component["type"] == 2 {
            let shortest = usize::from(component["emoji"].is_null());
            length("a button's label", component["label"].text(), shortest..=80)?;
        }
        if component["style"] == 5 {
            length("a link button's url", component["url"].text(), 1..=512)?;
            require(component["custom_id"].is_null(), invalid("a link button has a custom_id"))?;
        } else {
            length("custom_id", component["custom_id"].text(), 1..=100)?;
        }
    }
    distinct("custom_id", all.filter_map(|component| component["custom_id"].as_str()))
}

pub fn choices(choices: &[Value]) -> Result<(), Refusal> {
    count("choices", choices.len(), 0..=25)?;
    choices.iter().try_for_each(|choice| {
        length("a choice's name", choice["name"].text(), 1..=100)?;
        length("a choice's value", choice["value"].text(), 0..=100)
    })
}

pub fn is_slash_command(command: &Value) -> bool {
    command["type"].as_u64().unwrap_or(1) == 1
}

pub fn is_subcommand(option: &Value) -> bool {
    option["type"] == 1 || option["type"] == 2
}

pub fn commands(commands: &[Value]) -> Result<(), Refusal> {
    let (slash, menus): (Vec<_>, Vec<_>) =
        commands.iter().partition(|command| is_slash_command(command));
    count("slash commands", slash.len(), 0..=100)?;
    distinct("command", slash.iter().map(|command| command["name"].text()))?;
    for command in slash {
        count("characters in a command", definition(command, 0)?, 0..=8000)?;
    }
    menus.into_iter().try_for_each(|menu| {
        length("a context menu's name", menu["name"].text(), 1..=32)?;
        length("a context menu's description", menu["description"].text(), 0..=0)
    })
}

/// Checks a command or an option, and returns the characters that count toward the command's total.
fn definition(node: &Value, depth: usize) -> Result<usize, Refusal> {
    let (name, description) = (node["name"].text(), node["description"].text());
    let bad = |why: &str| invalid(format!("{name:?} {why}"));
    length(&format!("the name {name:?}"), name, 1..=32)?;
    let allowed = |c: char| (c.is_alphanumeric() && !c.is_uppercase()) || "-_'".contains(c);
    require(name.chars().all(allowed), bad("is not a lowercase name"))?;
    length(&format!("the description of {name:?}"), description, 1..=100)?;

    let fixed = node["choices"].items();
    choices(fixed)?;
    require(
        fixed.is_empty() || node["autocomplete"] != true,
        bad("has both choices and autocomplete"),
    )?;
    require(node["max_length"].as_u64().unwrap_or(0) <= 6000, bad("has a max_length over 6000"))?;

    let options = node["options"].items();
    count(&format!("options of {name:?}"), options.len(), 0..=25)?;
    distinct("option", options.iter().map(|option| option["name"].text()))?;
    require(
        options.is_sorted_by_key(|option| option["required"] != true),
        bad("has a required option after an optional one"),
    )?;
    let nested = options.iter().filter(|option| is_subcommand(option)).count();
    let well_nested = match (depth, node["type"].as_u64()) {
        (0, _) => nested == 0 || nested == options.len(),
        (1, Some(2)) => options.iter().all(|option| option["type"] == 1),
        _ => nested == 0,
    };
    require(well_nested, bad("nests its subcommands wrongly"))?;

    let in_choices =
        fixed.iter().map(|choice| units(choice["name"].text()) + units(choice["value"].text()));
    let own = units(name) + units(description) + in_choices.sum::<usize>();
    options.iter().try_fold(own, |total, option| Ok(total + definition(option, depth + 1)?))
}
