//! Making, changing and listing threads.

use std::cmp::Reverse;

use serde_json::{Value, json};
use serenity::all::{ChannelId, ChannelType, MessageId, MessageType, Permissions, Timestamp};

use super::super::cast::{BOT, FORUM_TAG};
use super::super::chat::thread_member_json;
use super::super::refusal::{
    ARCHIVED, MISSING_ACCESS, TAG_REQUIRED, THREAD_EXISTS, UNKNOWN_MEMBER, UNKNOWN_ROUTE,
    WRONG_CHANNEL_TYPE, invalid, require,
};
use super::super::{Call, Lenient, Post, Thread, World, limits, with_fields};
use super::{Outcome, page_size, parameter};

fn check_settings(body: &Value) -> Outcome<()> {
    if let Some(name) = body["name"].as_str() {
        limits::length("a thread's name", name.trim(), 1..=100)?;
    }
    let minutes = body["auto_archive_duration"].as_u64();
    require(
        matches!(minutes, None | Some(60 | 1440 | 4320 | 10080)),
        invalid("auto_archive_duration"),
    )
}

impl World {
    pub(super) fn start_thread(
        &mut self,
        parent: ChannelId,
        anchor: Option<MessageId>,
        call: &Call,
    ) -> Outcome {
        check_settings(&call.body)?;
        let name = call.body["name"].as_str().ok_or(invalid("a thread needs a name"))?.trim();
        let kind = match (self.chats[&parent].kind, anchor, call.body["type"].as_u64()) {
            (ChannelType::Forum, None, _) => return self.start_forum_post(parent, name, call),
            (ChannelType::Text, Some(_), _) | (ChannelType::Text, None, Some(11)) => {
                ChannelType::PublicThread
            }
            (ChannelType::Text, None, None | Some(12)) => ChannelType::PrivateThread,
            (ChannelType::News, Some(_), _) | (ChannelType::News, None, Some(10 | 11)) => {
                ChannelType::NewsThread
            }
            _ => return Err(WRONG_CHANNEL_TYPE),
        };
        let public = kind != ChannelType::PrivateThread;
        self.needs(
            parent,
            if public {
                Permissions::CREATE_PUBLIC_THREADS
            } else {
                Permissions::CREATE_PRIVATE_THREADS
            },
        )?;
        let id = anchor.map_or_else(|| self.new_id(), |message| ChannelId::new(message.get()));
        require(!self.chats.contains_key(&id), THREAD_EXISTS)?;
        self.insert_thread(id, BOT, parent, name, kind);
        if public && anchor.is_none() {
            // Discord's own "started a thread" line, which it writes in the bot's name.
            let line = Post {
                kind: MessageType::ThreadCreated,
                content: name.to_owned(),
                ..self.blank_post(parent)
            };
            self.publish(line, &Value::Null);
        }
        Ok(self.chat_json(&self.chats[&id]))
    }

    fn start_forum_post(&mut self, forum: ChannelId, name: &str, call: &Call) -> Outcome {
        self.needs(forum, Permissions::SEND_MESSAGES)?;
        let tags = call.body["applied_tags"].items();
        require(!tags.is_empty(), TAG_REQUIRED)?;
        require(tags == [json!(FORUM_TAG)], invalid("applied_tags: unknown tag"))?;
        let blank = self.blank_post(forum);
        let first = self.written(blank, &call.body["message"], call)?;
        let chat = self.insert_thread(
            ChannelId::new(first.id.get()),
            BOT,
            forum,
            name,
            ChannelType::PublicThread,
        );
        let first = self.publish(Post { chat, ..first }, &Value::Null);
        let extra = json!({"applied_tags": tags, "message": self.rest_message(first)});
        Ok(with_fields(self.chat_json(&self.chats[&chat]), extra))
    }

    fn thread(&self, id: ChannelId) -> Outcome<&Thread> {
        self.chats[&id].thread.as_ref().ok_or(WRONG_CHANNEL_TYPE)
    }

    pub(super) fn edit_thread(&mut self, id: ChannelId, body: &Value) -> Outcome {
        check_settings(body)?;
        let thread = self.thread(id)?;
        let (name, archived, locked) =
            (body["name"].as_str(), body["archived"].as_bool(), body["locked"].as_bool());
        require(!thread.archived || archived == Some(false), ARCHIVED)?;
        self.check_unlocked(id)?;
        if locked.is_some() || (thread.owner != BOT && (name.is_some() || archived == Some(true))) {
            self.needs(id, Permissions::MANAGE_THREADS)?;
        }
        if let Some(name) = name {
            self.chat_mut(id).name = name.to_owned();
        }
        self.update_thread(id, |thread| {
            thread.archived = archived.unwrap_or(thread.archived);
            thread.locked = locked.unwrap_or(thread.locked);
        });
        Ok(self.chat_json(&self.chats[&id]))
    }

    pub(super) fn delete_thread(&mut self, id: ChannelId) -> Outcome {
        self.thread(id)?;
        self.needs(id, Permissions::MANAGE_THREADS)?;
        self.delete_chat(id);
        Ok(self.chat_json(&self.chats[&id]))
    }

    pub(super) fn thread_member_route(
        &mut self,
        id: ChannelId,
        path: &[&str],
        call: &Call,
    ) -> Outcome {
        let thread = self.thread(id)?;
        // Listing them all needs the Guild Members intent.
        let [user] = path else { return Err(MISSING_ACCESS) };
        let user = self.known_user(user)?;
        if call.method == "GET" {
            return require(thread.members.contains(&user), UNKNOWN_MEMBER)
                .map(|()| thread_member_json(id, user));
        }
        require(!thread.archived, ARCHIVED)?;
        match call.method.as_str() {
            "PUT" => {
                self.needs(id, Permissions::SEND_MESSAGES_IN_THREADS)?;
                require(self.can_view(user, thread.parent), MISSING_ACCESS)?;
                self.join_thread(id, user);
            }
            "DELETE" => self.leave_thread(id, user),
            _ => return Err(UNKNOWN_ROUTE),
        }
        Ok(Value::Null)
    }

    /// Pages by the time of archiving; the list of joined threads pages by id.
    pub(super) fn archived_threads(
        &self,
        parent: ChannelId,
        kind: ChannelType,
        call: &Call,
    ) -> Outcome {
        self.needs(parent, Permissions::READ_MESSAGE_HISTORY)?;
        let (limit, joined) = (page_size(call)?, call.path.contains("@me"));
        let before = match joined {
            true => parameter::<ChannelId>(call, "before")?.map(|id| (None, id)),
            false => {
                parameter::<Timestamp>(call, "before")?.map(|time| (Some(time), ChannelId::new(1)))
            }
        };
        let mut found: Vec<_> = self
            .threads()
            .filter(|chat| chat.kind == kind)
            .filter_map(|chat| Some((chat.id, chat.thread.as_ref()?)))
            .filter(|(_, thread)| thread.parent == parent && thread.archived)
            .filter(|(_, thread)| !joined || thread.members.contains(&BOT))
            .map(|(id, thread)| ((!joined).then_some(thread.archive_changed_at), id))
            .filter(|position| before.is_none_or(|before| *position < before))
            .collect();
        found.sort_by_key(|position| Reverse(*position));
        let threads: Vec<_> =
            found.iter().take(limit).map(|(_, id)| self.chat_json(&self.chats[id])).collect();
        Ok(json!({"threads": threads, "members": [], "has_more": found.len() > limit}))
    }
}
