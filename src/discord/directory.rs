//! The little that we keep of each server: enough to work out permissions. serenity's cache is off.

use std::collections::HashMap;

use parking_lot::RwLock;
use serenity::all::{
    ChannelFlags, ChannelType, ForumTagId, Guild, GuildChannel, Permissions, Role,
};
use tokio::sync::watch;

use super::{
    permissions::{Overwrite, Roles},
    raw,
};
use crate::domain::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    NotNeeded,
    Required(ForumTagId),
    /// One is required, and only moderators may apply those that there are.
    Unavailable,
}

#[derive(Clone, Debug)]
pub struct Channel {
    pub kind: ChannelType,
    pub tag: Tag,
    overwrites: Vec<Overwrite>,
}

impl Channel {
    /// Reading its text takes Connect as well as View Channel.
    fn is_voice(&self) -> bool {
        matches!(self.kind, ChannelType::Voice | ChannelType::Stage)
    }
}

pub struct Server {
    pub roles: Roles,
    pub bot: Member,
    /// The role that Discord made for the bot. Members often mention it by mistake for the bot.
    pub bot_role: Option<RoleId>,
    channels: HashMap<ChatId, Channel>,
    /// The active ones.
    threads: HashMap<ChatId, Chat>,
}

pub fn chat_of(server: ServerId, channel: &GuildChannel) -> Chat {
    let kind = match (channel.thread_metadata, channel.parent_id) {
        (Some(_), Some(parent)) => ChatKind::Thread {
            parent: ChatId(raw(parent)),
            private: channel.kind == ChannelType::PrivateThread,
            opener: channel.owner_id.map(|user| UserId(raw(user))),
        },
        _ => ChatKind::Channel,
    };
    Chat { id: ChatId(raw(channel.id)), scope: Scope::Server(server), kind }
}

pub fn roles_of(roles: &[serenity::all::RoleId]) -> Vec<RoleId> {
    roles.iter().map(|&role| RoleId(raw(role))).collect()
}

impl Server {
    pub fn new(guild: &Guild, bot: UserId) -> Self {
        let own = guild.members.get(&bot.0.into());
        let roles = own.map(|member| roles_of(&member.roles)).unwrap_or_default();
        let bot = Member { id: bot, name: String::new(), roles, timed_out_until: None };
        let mut server = Self::bare(ServerId(raw(guild.id)), UserId(raw(guild.owner_id)), bot);
        guild.roles.values().for_each(|role| server.put_role(role));
        guild
            .channels
            .values()
            .chain(&guild.threads)
            .for_each(|channel| server.put_channel(channel));
        server
    }

    /// With no roles and no channels yet.
    pub fn bare(id: ServerId, owner: UserId, bot: Member) -> Self {
        let roles = Roles { everyone: RoleId(id.0), owner, granted: HashMap::new() };
        Self { roles, bot, bot_role: None, channels: HashMap::new(), threads: HashMap::new() }
    }

    pub fn put_role(&mut self, role: &Role) {
        let id = RoleId(raw(role.id));
        self.roles.granted.insert(id, role.permissions);
        if role.tags.bot_id.map(raw) == Some(self.bot.id.0) {
            self.bot_role = Some(id);
        }
    }

    pub fn put_channel(&mut self, channel: &GuildChannel) {
        let chat = chat_of(ServerId(self.roles.everyone.0), channel);
        match channel.thread_metadata {
            Some(thread) if thread.archived => drop(self.threads.remove(&chat.id)),
            Some(_) => drop(self.threads.insert(chat.id, chat)),
            None => {
                let usable = channel.available_tags.iter().find(|tag| !tag.moderated);
                let tag = match usable {
                    _ if !channel.flags.contains(ChannelFlags::REQUIRE_TAG) => Tag::NotNeeded,
                    Some(tag) => Tag::Required(tag.id),
                    None => Tag::Unavailable,
                };
                let overwrites =
                    channel.permission_overwrites.iter().filter_map(Overwrite::new).collect();
                self.channels.insert(chat.id, Channel { kind: channel.kind, tag, overwrites });
            }
        }
    }

    /// Gives the chats that went: a channel takes its threads with it.
    pub fn remove_chat(&mut self, id: ChatId) -> Vec<ChatId> {
        self.threads.remove(&id);
        let mut gone = vec![id];
        if self.channels.remove(&id).is_some() {
            gone.extend(
                self.threads.extract_if(|_, thread| thread.channel() == id).map(|(id, _)| id),
            );
        }
        gone
    }

    pub fn chat(&self, id: ChatId) -> Option<Chat> {
        let scope = Scope::Server(ServerId(self.roles.everyone.0));
        let channel = || {
            self.channels.contains_key(&id).then_some(Chat { id, scope, kind: ChatKind::Channel })
        };
        self.threads.get(&id).copied().or_else(channel)
    }

    /// A thread's is its parent.
    pub fn channel(&self, chat: &Chat) -> Option<&Channel> {
        self.channels.get(&chat.channel())
    }

    /// None at all in a chat that the member cannot view.
    pub fn permissions(&self, member: &Member, chat: &Chat) -> Permissions {
        let now = Clock::default().now();
        let Some(channel) = self.channel(chat) else { return Permissions::empty() };
        let found = self.roles.permissions(member, &channel.overwrites, now);
        let may_read = found.view_channel() && (!channel.is_voice() || found.connect());
        if may_read { found } else { Permissions::empty() }
    }

    pub fn is_public(&self, chat: &Chat) -> bool {
        !chat.is_private_thread()
            && self.channel(chat).is_some_and(|channel| self.roles.is_public(&channel.overwrites))
    }

    pub fn reaches(&self, from: &Chat, to: &Chat) -> bool {
        match (self.channel(from), self.channel(to)) {
            _ if from.is_private_thread() => false,
            (Some(from), _) if from.is_voice() => false,
            (Some(from), Some(to)) => self.roles.reaches(&from.overwrites, &to.overwrites),
            _ => false,
        }
    }
}

#[derive(Default)]
pub struct Directory {
    servers: RwLock<HashMap<ServerId, Server>>,
    /// Wakes whatever waits for a permission.
    pub changed: watch::Sender<()>,
}

impl Directory {
    pub fn put(&self, id: ServerId, server: Server) {
        self.servers.write().insert(id, server);
        self.changed.send_replace(());
    }

    pub fn remove(&self, id: ServerId) {
        self.servers.write().remove(&id);
    }

    pub fn read<T>(&self, scope: Scope, read: impl FnOnce(&Server) -> T) -> Option<T> {
        let Scope::Server(id) = scope else { return None };
        self.servers.read().get(&id).map(read)
    }

    pub fn change<T>(
        &self,
        id: serenity::all::GuildId,
        change: impl FnOnce(&mut Server) -> T,
    ) -> Option<T> {
        let outcome = self.servers.write().get_mut(&ServerId(raw(id))).map(change);
        self.changed.send_replace(());
        outcome
    }
}
