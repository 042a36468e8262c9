//! The bot's answers to interactions: the callback, then the webhook.

use std::time::{Duration, Instant};

use serde_json::Value;
use serenity::all::{InteractionId, InteractionType, MessageFlags, MessageId, MessageType};

use super::super::interaction::TOKEN_PREFIX;
use super::super::refusal::{
    ACKNOWLEDGED, UNKNOWN_CHANNEL, UNKNOWN_INTERACTION, UNKNOWN_MESSAGE, UNKNOWN_ROUTE,
    UNKNOWN_WEBHOOK, invalid, require,
};
use super::super::{Call, Interaction, Lenient, Post, World, limits};
use super::Outcome;

const TIME_TO_ACKNOWLEDGE: Duration = Duration::from_secs(3);
const TOKEN_LIFETIME: Duration = Duration::from_secs(15 * 60);

impl World {
    fn by_token(&self, token: &str) -> Option<(InteractionId, Interaction)> {
        let id = token.strip_prefix(TOKEN_PREFIX)?.parse().ok()?;
        Some((id, self.interactions.get(&id)?.clone()))
    }

    pub(super) fn callback(&mut self, token: &str, call: &Call) -> Outcome {
        use InteractionType::{Autocomplete, Command, Component};
        let (id, mut interaction) = self.by_token(token).ok_or(UNKNOWN_INTERACTION)?;
        require(interaction.acknowledged_at.is_none(), ACKNOWLEDGED)?;
        require(interaction.sent_at.elapsed() <= TIME_TO_ACKNOWLEDGE, UNKNOWN_INTERACTION)?;
        let data = &call.body["data"];
        match (call.body["type"].as_u64(), interaction.kind, interaction.source) {
            (Some(4), Command | Component, _) => {
                let answer = self.post_answer(&interaction, data, call)?;
                interaction.original = Some(answer);
                interaction.answers.push(answer);
            }
            (Some(5), Command | Component, _) => {
                let mut placeholder = self.blank_answer(&interaction, data);
                placeholder.flags.insert(MessageFlags::LOADING);
                interaction.original = Some(self.publish(placeholder, &Value::Null));
            }
            (Some(6), Component, source) => interaction.original = source,
            (Some(7), Component, Some(source)) => {
                self.edit(source, data, call)?;
                interaction.original = Some(source);
                interaction.answers.push(source);
            }
            (Some(8), Autocomplete, _) => {
                let choices = data["choices"].items();
                limits::choices(choices)?;
                let pairs = choices
                    .iter()
                    .map(|choice| (choice["name"].text().to_owned(), choice["value"].clone()));
                interaction.choices = Some(pairs.collect());
            }
            (response, kind, _) => {
                return Err(invalid(format!(
                    "the fake takes no response {response:?} to {kind:?}"
                )));
            }
        }
        interaction.acknowledged_at = Some(Instant::now());
        self.interactions.insert(id, interaction);
        Ok(Value::Null)
    }

    pub(super) fn webhook_route(&mut self, token: &str, path: &[&str], call: &Call) -> Outcome {
        let (id, mut interaction) = self.by_token(token).ok_or(UNKNOWN_WEBHOOK)?;
        let original = interaction.original.ok_or(UNKNOWN_WEBHOOK)?;
        require(interaction.sent_at.elapsed() <= TOKEN_LIFETIME, UNKNOWN_WEBHOOK)?;
        require(!self.chats[&interaction.chat].deleted, UNKNOWN_CHANNEL)?;
        let target = match path {
            [] => original,
            ["messages", "@original"] => original,
            ["messages", message] => {
                let own = interaction
                    .answers
                    .iter()
                    .chain([&original])
                    .find(|id| id.to_string() == *message);
                *own.ok_or(UNKNOWN_MESSAGE)?
            }
            _ => return Err(UNKNOWN_ROUTE),
        };
        let (deleted, loading) =
            (self.messages[&target].deleted, self.messages[&target].is_loading());
        let answer = match call.method.as_str() {
            // The first follow-up after a defer fills the placeholder, and keeps its visibility.
            "POST" if deleted || !loading => self.post_answer(&interaction, &call.body, call)?,
            _ if deleted => return Err(UNKNOWN_MESSAGE),
            "POST" | "PATCH" => self.edit(target, &call.body, call).map(|_| target)?,
            "GET" => return Ok(self.rest_message(target)),
            "DELETE" => {
                self.delete_message(target);
                return Ok(Value::Null);
            }
            _ => return Err(UNKNOWN_ROUTE),
        };
        if !interaction.answers.contains(&answer) {
            interaction.answers.push(answer);
        }
        self.interactions.insert(id, interaction);
        Ok(self.rest_message(answer))
    }

    fn blank_answer(&mut self, interaction: &Interaction, body: &Value) -> Post {
        let flags = MessageFlags::from_bits_truncate(body["flags"].as_u64().unwrap_or(0));
        Post {
            kind: MessageType::ChatInputCommand,
            flags: flags & MessageFlags::EPHEMERAL,
            from_interaction: true,
            ..self.blank_post(interaction.chat)
        }
    }

    fn post_answer(
        &mut self,
        interaction: &Interaction,
        body: &Value,
        call: &Call,
    ) -> Outcome<MessageId> {
        let blank = self.blank_answer(interaction, body);
        let post = self.written(blank, body, call)?;
        Ok(self.publish(post, &Value::Null))
    }
}
