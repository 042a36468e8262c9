//! Channels, threads and DMs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use serenity::all::{ChannelId, ChannelType, GuildId, MessageId, Timestamp, UserId};

use super::cast::{BOT, FORUM_TAG};
use super::{Overwrite, Target, World, with_fields};

const REQUIRE_TAG: u64 = 1 << 4;

#[derive(Clone, Debug)]
pub struct Chat {
    pub id: ChannelId,
    pub guild: Option<GuildId>,
    pub kind: ChannelType,
    pub name: String,
    pub thread: Option<Thread>,
    pub deleted: bool,
    /// How often the bot has said that it is typing here.
    pub typing: usize,
    pub(super) recipient: Option<UserId>,
    pub(super) overwrites: BTreeMap<Target, Overwrite>,
    pub(super) history: BTreeSet<MessageId>,
    /// Stays when that message is deleted.
    pub(super) last_message: Option<MessageId>,
}

#[derive(Clone, Debug)]
pub struct Thread {
    pub parent: ChannelId,
    pub owner: UserId,
    pub members: BTreeSet<UserId>,
    pub archived: bool,
    pub locked: bool,
    pub(super) archive_changed_at: Timestamp,
}

impl Chat {
    pub(super) fn new(
        id: ChannelId,
        guild: Option<GuildId>,
        kind: ChannelType,
        name: &str,
    ) -> Self {
        Self {
            id,
            guild,
            kind,
            name: name.to_owned(),
            thread: None,
            deleted: false,
            typing: 0,
            recipient: None,
            overwrites: BTreeMap::new(),
            history: BTreeSet::new(),
            last_message: None,
        }
    }

    pub fn is_archived(&self) -> bool {
        self.thread.as_ref().is_some_and(|thread| thread.archived)
    }

    pub fn is_locked(&self) -> bool {
        self.thread.as_ref().is_some_and(|thread| thread.locked)
    }
}

impl World {
    /// The DM between the bot and a user.
    pub fn dm(&mut self, user: UserId) -> ChannelId {
        if let Some(id) = self.dms.get(&user) {
            return *id;
        }
        let id = self.new_id();
        let chat = Chat::new(id, None, ChannelType::Private, &self.users[&user]);
        self.chats.insert(id, Chat { recipient: Some(user), ..chat });
        self.dms.insert(user, id);
        id
    }

    pub fn add_channel(&mut self, guild: GuildId, name: &str, kind: ChannelType) -> ChannelId {
        let id = self.new_id();
        self.chats.insert(id, Chat::new(id, Some(guild), kind, name));
        self.gateway.dispatch("CHANNEL_CREATE", self.chat_json(&self.chats[&id]));
        id
    }

    pub fn open_thread(&mut self, by: UserId, parent: ChannelId, name: &str) -> ChannelId {
        let id = self.new_id();
        self.insert_thread(id, by, parent, name, self.public_thread_kind(parent))
    }

    pub fn open_private_thread(&mut self, by: UserId, parent: ChannelId, name: &str) -> ChannelId {
        let id = self.new_id();
        self.insert_thread(id, by, parent, name, ChannelType::PrivateThread)
    }

    pub(super) fn public_thread_kind(&self, parent: ChannelId) -> ChannelType {
        match self.chats[&parent].kind {
            ChannelType::News => ChannelType::NewsThread,
            _ => ChannelType::PublicThread,
        }
    }

    pub(super) fn insert_thread(
        &mut self,
        id: ChannelId,
        owner: UserId,
        parent: ChannelId,
        name: &str,
        kind: ChannelType,
    ) -> ChannelId {
        let thread = Thread {
            parent,
            owner,
            members: [owner].into(),
            archived: false,
            locked: false,
            archive_changed_at: Timestamp::now(),
        };
        let chat = Chat::new(id, self.chats[&parent].guild, kind, name);
        self.chats.insert(id, Chat { thread: Some(thread), ..chat });
        let created = with_fields(self.chat_json(&self.chats[&id]), json!({"newly_created": true}));
        self.tell_bot(id, "THREAD_CREATE", created);
        id
    }

    pub fn join_thread(&mut self, thread: ChannelId, user: UserId) {
        if self.thread_mut(thread).members.insert(user) && user == BOT {
            self.tell_bot(thread, "THREAD_CREATE", self.chat_json(&self.chats[&thread]));
        }
    }

    pub fn leave_thread(&mut self, thread: ChannelId, user: UserId) {
        self.thread_mut(thread).members.remove(&user);
    }

    /// Archives, locks or reopens a thread: `|thread| thread.locked = true`.
    pub fn update_thread(&mut self, id: ChannelId, change: impl FnOnce(&mut Thread)) {
        let thread = self.thread_mut(id);
        let was_archived = thread.archived;
        change(thread);
        if thread.archived != was_archived {
            thread.archive_changed_at = Timestamp::now();
        }
        self.tell_bot(id, "THREAD_UPDATE", self.chat_json(&self.chats[&id]));
    }

    /// A channel takes its threads with it, and they get no event of their own.
    pub fn delete_chat(&mut self, id: ChannelId) {
        let chat = &self.chats[&id];
        if let Some(thread) = &chat.thread {
            let gone = json!({"id": id, "guild_id": chat.guild, "parent_id": thread.parent, "type": chat.kind});
            self.tell_bot(id, "THREAD_DELETE", gone);
        } else {
            self.gateway.dispatch("CHANNEL_DELETE", self.chat_json(chat));
            for chat in self.chats.values_mut() {
                chat.deleted |= chat.thread.as_ref().is_some_and(|thread| thread.parent == id);
            }
        }
        self.chat_mut(id).deleted = true;
    }

    fn thread_mut(&mut self, id: ChannelId) -> &mut Thread {
        self.chat_mut(id).thread.as_mut().expect("a thread")
    }

    /// Dispatches an event of a chat, if the bot can see that chat.
    pub(super) fn tell_bot(&mut self, chat: ChannelId, event: &str, mut data: Value) {
        if let Some(guild) = self.chats[&chat].guild {
            data["guild_id"] = json!(guild);
        }
        if self.can_view(BOT, chat) {
            self.gateway.dispatch(event, data);
        }
    }

    pub(super) fn active_threads(&self, guild: GuildId) -> Vec<Value> {
        self.threads()
            .filter(|chat| chat.guild == Some(guild) && !chat.is_archived())
            .filter(|chat| self.can_view(BOT, chat.id))
            .map(|chat| self.chat_json(chat))
            .collect()
    }

    pub(super) fn chat_json(&self, chat: &Chat) -> Value {
        let base = json!({"id": chat.id, "type": chat.kind, "last_message_id": chat.last_message, "flags": 0});
        if let Some(user) = chat.recipient {
            return with_fields(base, json!({"recipients": [self.user_json(user)]}));
        }
        let base = with_fields(base, json!({"guild_id": chat.guild, "name": chat.name}));
        with_fields(
            base,
            chat.thread
                .as_ref()
                .map_or_else(|| channel_fields(chat), |thread| thread_fields(chat, thread)),
        )
    }
}

fn channel_fields(chat: &Chat) -> Value {
    let overwrites = chat.overwrites.iter().map(|(target, overwrite)| {
        let (id, kind) = match target {
            Target::Role(id) => (id.to_string(), 0),
            Target::Member(id) => (id.to_string(), 1),
        };
        json!({"id": id, "type": kind, "allow": overwrite.allow, "deny": overwrite.deny})
    });
    let overwrites: Vec<_> = overwrites.collect();
    let mut fields = json!({"position": 0, "parent_id": null, "permission_overwrites": overwrites});
    if chat.kind == ChannelType::Forum {
        fields["flags"] = json!(REQUIRE_TAG);
        fields["available_tags"] = json!([
            {"id": FORUM_TAG, "name": "help", "moderated": false, "emoji_id": null, "emoji_name": null}
        ]);
    }
    fields
}

fn thread_fields(chat: &Chat, thread: &Thread) -> Value {
    let mut fields = json!({
        "parent_id": thread.parent, "owner_id": thread.owner,
        "message_count": chat.history.len(), "member_count": thread.members.len().min(50),
        "thread_metadata": {
            "archived": thread.archived, "locked": thread.locked, "auto_archive_duration": 1440,
            "archive_timestamp": thread.archive_changed_at, "create_timestamp": chat.id.created_at(),
        },
    });
    if thread.members.contains(&BOT) {
        fields["member"] = thread_member_json(chat.id, BOT);
    }
    fields
}

pub(super) fn thread_member_json(thread: ChannelId, user: UserId) -> Value {
    json!({"id": thread, "user_id": user, "join_timestamp": thread.created_at(), "flags": 0})
}
