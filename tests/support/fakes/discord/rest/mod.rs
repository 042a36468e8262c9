//! The REST routes. `Value::Null` stands for a 204.

mod account;
mod interactions;
mod messages;
mod threads;

use std::str::FromStr;

use serde_json::{Value, json};
use serenity::all::{ChannelId, ChannelType, Permissions};

use super::cast::BOT;
use super::refusal::{
    MISSING_ACCESS, MISSING_PERMISSIONS, Refusal, UNKNOWN_CHANNEL, UNKNOWN_ROUTE, invalid, require,
};
use super::{Call, World};

type Outcome<T = Value> = Result<T, Refusal>;

impl World {
    pub(super) fn route(&mut self, call: &Call) -> Outcome {
        let path: Vec<_> = call.path.split('/').skip(1).collect();
        match (call.method.as_str(), &path[..]) {
            ("GET", ["gateway"]) => Ok(json!({"url": self.gateway_url()})),
            ("GET", ["gateway", "bot"]) => Ok(self.gateway_for_bot()),
            ("GET", ["oauth2", "applications", "@me"] | ["applications", "@me"]) => {
                Ok(self.application())
            }
            ("GET", ["applications", _, "commands"]) => Ok(json!(self.commands)),
            ("PUT", ["applications", _, "commands"]) => self.register_commands(&call.body),
            ("GET", ["users", "@me", "guilds"]) => Ok(self.own_guilds()),
            ("GET", ["users", user]) => Ok(self.user_json(self.known_user(user)?)),
            ("POST", ["users", "@me", "channels"]) => self.open_dm(&call.body),
            ("GET", ["guilds", guild, rest @ ..]) => self.guild_route(id(guild)?, rest),
            ("POST", ["interactions", _, token, "callback"]) => self.callback(token, call),
            (_, ["webhooks", _, token, rest @ ..]) => self.webhook_route(token, rest, call),
            (_, ["channels", chat, rest @ ..]) => self.channel_route(id(chat)?, rest, call),
            _ => Err(UNKNOWN_ROUTE),
        }
    }

    fn channel_route(&mut self, chat: ChannelId, path: &[&str], call: &Call) -> Outcome {
        require(self.chats.get(&chat).is_some_and(|chat| !chat.deleted), UNKNOWN_CHANNEL)?;
        require(self.can_view(BOT, chat), MISSING_ACCESS)?;
        match (call.method.as_str(), path) {
            ("GET", []) => Ok(self.chat_json(&self.chats[&chat])),
            ("PATCH", []) => self.edit_thread(chat, &call.body),
            ("DELETE", []) => self.delete_thread(chat),
            ("POST", ["typing"]) => self.start_typing(chat),
            ("GET", ["messages"]) => self.history_page(chat, call),
            ("POST", ["messages"]) => self.send(chat, call),
            ("POST", ["threads"]) => self.start_thread(chat, None, call),
            ("POST", ["messages", message, "threads"]) => {
                self.start_thread(chat, Some(self.message_in(chat, message)?), call)
            }
            (_, ["messages", message, rest @ ..]) => {
                self.message_route(self.message_in(chat, message)?, rest, call)
            }
            (_, ["thread-members", rest @ ..]) => self.thread_member_route(chat, rest, call),
            ("GET", ["threads", "archived", "public"]) => {
                self.archived_threads(chat, self.public_thread_kind(chat), call)
            }
            ("GET", ["threads", "archived", "private"]) => {
                self.needs(chat, Permissions::MANAGE_THREADS)?;
                self.archived_threads(chat, ChannelType::PrivateThread, call)
            }
            ("GET", ["users", "@me", "threads", "archived", "private"]) => {
                self.archived_threads(chat, ChannelType::PrivateThread, call)
            }
            _ => Err(UNKNOWN_ROUTE),
        }
    }

    fn needs(&self, chat: ChannelId, needed: Permissions) -> Outcome<()> {
        require(self.permissions(BOT, chat).contains(needed), MISSING_PERMISSIONS)
    }
}

fn id<Id: FromStr>(text: &str) -> Outcome<Id> {
    text.parse().map_err(|_| invalid(format!("{text:?} is not a snowflake")))
}

fn parameter<T: FromStr>(call: &Call, name: &str) -> Outcome<Option<T>> {
    let parsed = call.query.get(name).map(|text| text.parse()).transpose();
    parsed.map_err(|_| invalid(format!("bad query parameter {name}")))
}

fn page_size(call: &Call) -> Outcome<usize> {
    let limit = parameter(call, "limit")?.unwrap_or(50);
    super::limits::count("limit", limit, 1..=100).map(|()| limit)
}
