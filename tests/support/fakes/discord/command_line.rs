//! Reads `/command subcommand name:value …` against the registered commands, as Discord's client does.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use serenity::all::{AttachmentId, ChannelId, CommandOptionType, InteractionType, RoleId, UserId};

use super::limits::{is_slash_command, is_subcommand};
use super::{Lenient, World};

impl World {
    /// The `data` of a command's interaction.
    pub(super) fn command_data(
        &self,
        user: UserId,
        chat: ChannelId,
        line: &str,
        kind: InteractionType,
    ) -> Result<Value> {
        let (name, mut rest) = first_word(line.trim_start().trim_start_matches('/'));
        let command =
            named(self.commands.iter().filter(|command| is_slash_command(command)), name)?;
        let contexts = command["contexts"].items();
        let here = json!(u8::from(self.chats[&chat].guild.is_none()));
        ensure!(
            contexts.is_empty() || contexts.contains(&here),
            "/{name} is not offered in this kind of chat"
        );

        let (mut leaf, mut path) = (command, Vec::new());
        while leaf["options"].items().iter().any(is_subcommand) {
            let (name, after) = first_word(rest);
            (leaf, rest) = (named(leaf["options"].items().iter(), name)?, after);
            path.push(leaf);
        }
        let declared = leaf["options"].items();
        let mut given = split_options(declared, rest)?;
        let (mut options, mut resolved) = (Vec::new(), json!({}));
        if kind == InteractionType::Autocomplete {
            let (option, typed) = given.pop().context("name the option to complete")?;
            ensure!(option["autocomplete"] == true, "{} has no autocomplete", option["name"]);
            options.push(json!({"name": option["name"], "type": option["type"], "value": typed.trim(), "focused": true}));
        } else {
            for option in declared.iter().filter(|option| option["required"] == true) {
                ensure!(
                    given.iter().any(|(given, _)| *given == option),
                    "{}: is required",
                    option["name"].text()
                );
            }
        }
        for (option, text) in given {
            let value = self.option_value(user, chat, option, text.trim(), &mut resolved);
            let value = value.with_context(|| format!("bad value for {}", option["name"]))?;
            options.push(json!({"name": option["name"], "type": option["type"], "value": value}));
        }
        for level in path.into_iter().rev() {
            options =
                vec![json!({"name": level["name"], "type": level["type"], "options": options})];
        }
        Ok(
            json!({"id": command["id"], "name": name, "type": 1, "options": options, "resolved": resolved}),
        )
    }

    /// A user, channel or role may be given by id, mention or name; a file by its id.
    fn option_value(
        &self,
        user: UserId,
        chat: ChannelId,
        option: &Value,
        text: &str,
        resolved: &mut Value,
    ) -> Result<Value> {
        if let choices @ [_, ..] = option["choices"].items() {
            return Ok(named(choices.iter(), text)?["value"].clone());
        }
        let bare = text.trim_matches(['<', '>', '@', '#', '&']);
        let is = |id: u64, name: &str| bare == name || bare == id.to_string();
        let guild = self.chats[&chat].guild.map(|id| &self.guilds[&id]);
        let (group, id, described) = match serde_json::from_value(option["type"].clone())? {
            CommandOptionType::Boolean => return Ok(json!(text.to_lowercase().parse::<bool>()?)),
            CommandOptionType::Integer => {
                return within(option, "value", text.parse()?, json!(text.parse::<i64>()?));
            }
            CommandOptionType::Number => {
                return within(option, "value", text.parse()?, json!(text.parse::<f64>()?));
            }
            CommandOptionType::String => {
                let length = text.chars().count();
                ensure!((1..=6000).contains(&length), "a text has 1 to 6000 characters");
                return within(option, "length", length as f64, json!(text));
            }
            CommandOptionType::User => {
                let (&id, _) = self
                    .users
                    .iter()
                    .find(|(id, name)| is(id.get(), name))
                    .context("no such user")?;
                if let Some(mut member) = guild.and_then(|guild| guild.partial_member_json(id)) {
                    member["permissions"] = json!(self.permissions(id, chat));
                    resolved["members"][id.to_string()] = member;
                }
                ("users", id.to_string(), self.user_json(id))
            }
            CommandOptionType::Channel => {
                let found = self.chats.values().find(|chat| is(chat.id.get(), &chat.name));
                let id = found.context("no such channel")?.id;
                ("channels", id.to_string(), self.resolved_chat(user, id))
            }
            CommandOptionType::Role => {
                let guild = guild.context("a DM has no roles")?;
                let found = guild.roles.iter().find(|(id, (name, _))| is(id.get(), name));
                let id: RoleId = *found.context("no such role")?.0;
                ("roles", id.to_string(), guild.role_json(id))
            }
            CommandOptionType::Attachment => {
                let file =
                    self.files.get(&text.parse::<AttachmentId>()?).context("no such upload")?;
                ("attachments", file.id.to_string(), self.file_json(file))
            }
            other => bail!("the fake has no options of type {other:?}"),
        };
        resolved[group][&id] = described;
        Ok(json!(id))
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_once(char::is_whitespace).unwrap_or((text, ""))
}

fn named<'a>(items: impl Iterator<Item = &'a Value> + Clone, name: &str) -> Result<&'a Value> {
    items.clone().find(|item| item["name"] == name).with_context(|| {
        let names: Vec<_> = items.map(|item| item["name"].text()).collect();
        format!("{name:?} is not one of: {}", names.join(", "))
    })
}

/// A value runs up to the next word that names a declared option which has not been given yet.
fn split_options<'a>(declared: &'a [Value], text: &str) -> Result<Vec<(&'a Value, String)>> {
    let mut given: Vec<(&Value, String)> = Vec::new();
    for word in text.trim_start().split_inclusive(char::is_whitespace) {
        let (name, start) = word.split_once(':').unwrap_or_default();
        let option = named(declared.iter(), name);
        let fresh =
            option.as_ref().is_ok_and(|option| given.iter().all(|(seen, _)| seen != option));
        match given.last_mut() {
            Some((_, value)) if !fresh => value.push_str(word),
            _ => given.push((option.context("options are written name:value")?, start.to_owned())),
        }
    }
    Ok(given)
}

/// Gives `value` if `measure` lies between the option's `min_<what>` and `max_<what>`.
fn within(option: &Value, what: &str, measure: f64, value: Value) -> Result<Value> {
    let min = option[format!("min_{what}")].as_f64().unwrap_or(f64::NEG_INFINITY);
    let max = option[format!("max_{what}")].as_f64().unwrap_or(f64::INFINITY);
    ensure!((min..=max).contains(&measure), "its {what} must be from {min} to {max}");
    Ok(value)
}
