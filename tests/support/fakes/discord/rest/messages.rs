//! Sending, editing and reading messages.

use std::time::Instant;

use serde_json::{Value, json};
use serenity::all::{ChannelId, ChannelType, MessageFlags, MessageId, MessageType, Permissions};

use super::super::cast::BOT;
use super::super::message::mentions_in;
use super::super::refusal::{
    ARCHIVED, CANNOT_DM, LOCKED, NO_REPLY_WITHOUT_HISTORY, NOT_AUTHOR, NOT_TEXT, UNKNOWN_MESSAGE,
    UNKNOWN_ROUTE, invalid, require,
};
use super::super::{Call, Lenient, Notified, Post, World, limits, with_fields};
use super::{Outcome, id, page_size, parameter};

impl World {
    pub(super) fn blank_post(&mut self, chat: ChannelId) -> Post {
        Post { id: self.new_id(), chat, author: BOT, ..Post::default() }
    }

    /// `post` with the fields that `body` sets, if Discord would take the result.
    pub(super) fn written(&mut self, mut post: Post, body: &Value, call: &Call) -> Outcome<Post> {
        if let Some(content) = body.get("content") {
            post.content = content.text().trim().to_owned();
        }
        for (key, field) in [("embeds", &mut post.embeds), ("components", &mut post.components)] {
            if let Some(items) = body.get(key) {
                *field = items.items().to_vec();
            }
        }
        if let Some(bits) = body["flags"].as_u64() {
            let suppress =
                MessageFlags::from_bits_truncate(bits).contains(MessageFlags::SUPPRESS_EMBEDS);
            post.flags.set(MessageFlags::SUPPRESS_EMBEDS, suppress);
        }
        if let Some(kept) = body["attachments"].as_array() {
            post.files.retain(|file| kept.iter().any(|kept| kept["id"] == json!(file.id)));
        }
        for (name, data) in &call.uploads {
            post.files.push(self.upload(name, "application/octet-stream", data.clone()));
        }
        post.flags.remove(MessageFlags::LOADING);
        limits::message(&post)?;
        if post.flags.contains(MessageFlags::SUPPRESS_EMBEDS) && !post.embeds.is_empty() {
            self.violations
                .push(format!("{}: SUPPRESS_EMBEDS hides the message's own embed", call.path));
        }
        post.mentions = self.allowed_mentions(&post, &body["allowed_mentions"])?;
        Ok(post)
    }

    fn allowed_mentions(&self, post: &Post, allowed: &Value) -> Outcome<Vec<Notified>> {
        let default = match post.from_interaction {
            true => json!({"parse": ["users"]}),
            false => json!({"parse": ["users", "roles", "everyone"], "replied_user": true}),
        };
        let allowed = if allowed.is_null() { &default } else { allowed };
        let parses = |kind: &str| allowed["parse"].items().contains(&json!(kind));
        for kind in ["users", "roles"] {
            require(
                !parses(kind) || allowed[kind].items().is_empty(),
                invalid(format!("{kind} are both parsed and listed")),
            )?;
        }
        let mut mentions = mentions_in(&post.content);
        mentions.retain(|mention| match mention {
            Notified::Everyone => parses("everyone"),
            Notified::Role(id) => parses("roles") || allowed["roles"].items().contains(&json!(id)),
            Notified::User(id) => parses("users") || allowed["users"].items().contains(&json!(id)),
        });
        let replied = post.reply_to.filter(|_| allowed["replied_user"] == true);
        mentions.extend(replied.map(|id| Notified::User(self.messages[&id].author)));
        Ok(mentions)
    }

    pub(super) fn check_unlocked(&self, chat: ChannelId) -> Outcome<()> {
        require(
            !self.chats[&chat].is_locked() || self.permissions(BOT, chat).manage_threads(),
            LOCKED,
        )
    }

    fn check_can_send(&self, id: ChannelId) -> Outcome<()> {
        let chat = &self.chats[&id];
        require(chat.kind != ChannelType::Forum, NOT_TEXT)?;
        require(
            !chat.recipient.is_some_and(|user| self.settings.closed_dms.contains(&user)),
            CANNOT_DM,
        )?;
        self.check_unlocked(id)?;
        match chat.thread {
            Some(_) => self.needs(id, Permissions::SEND_MESSAGES_IN_THREADS),
            None => self.needs(id, Permissions::SEND_MESSAGES),
        }
    }

    pub(super) fn start_typing(&mut self, chat: ChannelId) -> Outcome {
        self.check_can_send(chat)?;
        self.chat_mut(chat).typing += 1;
        Ok(Value::Null)
    }

    pub(super) fn send(&mut self, chat: ChannelId, call: &Call) -> Outcome {
        self.check_can_send(chat)?;
        let nonce = &call.body["nonce"];
        limits::length("nonce", nonce.text(), 0..=25)?;
        let earlier = self.nonces.get(&nonce.to_string()).filter(|(sent_at, _)| {
            call.body["enforce_nonce"] == true && sent_at.elapsed() < self.settings.nonce_window
        });
        let id = match earlier {
            Some((_, id)) => *id,
            None => self.send_new(chat, call)?,
        };
        Ok(with_fields(self.rest_message(id), json!({"nonce": nonce})))
    }

    fn send_new(&mut self, chat: ChannelId, call: &Call) -> Outcome<MessageId> {
        let mut post = self.blank_post(chat);
        let reference = &call.body["message_reference"];
        if !reference.is_null() {
            require(self.permissions(BOT, chat).read_message_history(), NO_REPLY_WITHOUT_HISTORY)?;
            post.reply_to = self.message_in(chat, reference["message_id"].text()).ok();
            match post.reply_to {
                Some(_) => post.kind = MessageType::InlineReply,
                None => require(
                    reference["fail_if_not_exists"] == false,
                    invalid("message_reference: unknown message"),
                )?,
            }
        }
        let post = self.written(post, &call.body, call)?;
        if !post.files.is_empty() {
            self.needs(chat, Permissions::ATTACH_FILES)?;
        }
        if !post.embeds.is_empty() {
            self.needs(chat, Permissions::EMBED_LINKS)?;
        }
        let nonce = &call.body["nonce"];
        if !nonce.is_null() {
            self.nonces.insert(nonce.to_string(), (Instant::now(), post.id));
        }
        Ok(self.publish(post, nonce))
    }

    pub(super) fn message_in(&self, chat: ChannelId, text: &str) -> Outcome<MessageId> {
        self.chats[&chat].history.get(&id::<MessageId>(text)?).copied().ok_or(UNKNOWN_MESSAGE)
    }

    pub(super) fn edit(&mut self, id: MessageId, body: &Value, call: &Call) -> Outcome {
        let post = self.written(self.messages[&id].clone(), body, call)?;
        self.revise(post);
        Ok(self.rest_message(id))
    }

    pub(super) fn message_route(&mut self, id: MessageId, path: &[&str], call: &Call) -> Outcome {
        let Post { chat, author, .. } = self.messages[&id];
        let unarchived = require(!self.chats[&chat].is_archived(), ARCHIVED);
        match (call.method.as_str(), path) {
            ("GET", []) => {
                self.needs(chat, Permissions::READ_MESSAGE_HISTORY).map(|()| self.rest_message(id))
            }
            ("PATCH", []) => {
                require(author == BOT, NOT_AUTHOR)
                    .and(unarchived)
                    .and(self.check_unlocked(chat))?;
                self.edit(id, &call.body, call)
            }
            ("DELETE", []) => {
                if author != BOT {
                    self.needs(chat, Permissions::MANAGE_MESSAGES)?;
                }
                self.delete_message(id);
                Ok(Value::Null)
            }
            (method @ ("PUT" | "DELETE"), ["reactions", emoji, "@me"]) => {
                unarchived?;
                let emoji =
                    url::form_urlencoded::parse(emoji.as_bytes()).map(|(text, _)| text).collect();
                if method == "PUT" {
                    self.needs(
                        chat,
                        Permissions::ADD_REACTIONS | Permissions::READ_MESSAGE_HISTORY,
                    )?;
                }
                let reactions = &mut self.messages.get_mut(&id).ok_or(UNKNOWN_MESSAGE)?.reactions;
                if method == "PUT" {
                    reactions.insert(emoji)
                } else {
                    reactions.remove(&emoji)
                };
                self.journal.push(id);
                Ok(Value::Null)
            }
            _ => Err(UNKNOWN_ROUTE),
        }
    }

    pub(super) fn history_page(&self, chat: ChannelId, call: &Call) -> Outcome {
        let limit = page_size(call)?;
        if !self.permissions(BOT, chat).read_message_history() {
            return Ok(json!([]));
        }
        let history = &self.chats[&chat].history;
        let from = |first: u64, count| history.range(MessageId::new(first.max(1))..).take(count);
        let below = |end: u64, count| history.range(..MessageId::new(end.max(1))).rev().take(count);
        let cursors = (
            parameter(call, "before")?,
            parameter::<u64>(call, "after")?,
            parameter(call, "around")?,
        );
        let mut page: Vec<_> = match cursors {
            (before, None, None) => below(before.unwrap_or(u64::MAX), limit).collect(),
            (None, Some(after), None) => from(after.saturating_add(1), limit).collect(),
            (None, None, Some(around)) => {
                below(around, limit / 2).chain(from(around, limit.div_ceil(2))).collect()
            }
            _ => return Err(invalid("only one of before, after and around")),
        };
        page.sort();
        Ok(page.into_iter().rev().map(|id| self.rest_message(*id)).collect())
    }
}
