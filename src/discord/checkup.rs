//! Looks the bot's servers over. It only reads, and opens no gateway session, so a running bot is
//! not disturbed.

use futures::{StreamExt, stream};
use serde::Deserialize;
use serenity::{
    all::{ChannelType, GuildChannel, GuildId, Permissions, Role},
    http::{LightMethod, Request, Route},
};

use super::{
    Discord, StartError,
    directory::{Server, chat_of},
    login::NEEDED_PERMISSIONS,
    raw,
    rest::{self, Fault, Made},
    threads::name_of,
};
use crate::{config, domain::*, manager::Platform};

const SERVERS_A_PAGE: usize = 200;
const SERVERS_AT_ONCE: usize = 4;

pub enum ServerHealth {
    /// It is in the config, and the bot is not in it.
    NotJoined,
    NotServed,
    Unreadable,
    /// With the channels that its entry lists, or else the text channels that the bot can view.
    Served(Vec<ChannelHealth>),
}

pub enum ChannelHealth {
    /// It is in the config, and Discord does not show it in this server.
    Unknown(ChatId),
    /// With the names of the permissions that the bot lacks there.
    Known { name: String, lacks: Vec<String> },
}

#[derive(Deserialize)]
struct Joined {
    id: GuildId,
    name: String,
}

#[derive(Deserialize)]
struct Described {
    owner_id: serenity::all::UserId,
    roles: Vec<Role>,
}

impl Discord {
    /// Every server that the bot is in or that the config lists, with its name if it has joined.
    pub async fn check_servers(
        &self,
        config: &config::Discord,
    ) -> Result<Vec<(ServerId, String, ServerHealth)>, StartError> {
        let (me, joined) =
            tokio::try_join!(self.ask::<Made<serenity::all::UserId>>(Route::UserMe), self.joined())
                .map_err(|_| StartError::Unreachable)?;
        let checks = stream::iter(joined).map(async |Joined { id, name }| {
            let id = ServerId(raw(id));
            let health = self.check_server(id, UserId(raw(me.id)), config).await;
            (id, name, health.unwrap_or(ServerHealth::Unreadable))
        });
        let mut servers: Vec<_> = checks.buffered(SERVERS_AT_ONCE).collect().await;
        for &id in config.servers.keys() {
            if servers.iter().all(|(joined, ..)| *joined != id) {
                servers.push((id, String::new(), ServerHealth::NotJoined));
            }
        }
        Ok(servers)
    }

    async fn ask<T: serde::de::DeserializeOwned>(&self, route: Route<'_>) -> Result<T, Fault> {
        rest::persist(rest::BRIEFLY, || self.rest.get(route)).await
    }

    async fn joined(&self) -> Result<Vec<Joined>, Fault> {
        let mut all: Vec<Joined> = Vec::new();
        loop {
            let after = all.iter().map(|server| server.id).max();
            let query = Vec::from_iter(after.map(|id| ("after", id.to_string())));
            let request = Request::new(Route::UserMeGuilds, LightMethod::Get);
            let request = request.params(Some(query).filter(|query| !query.is_empty()));
            let ask = || self.rest.guard(self.rest.http.fire(request.clone()));
            let page: Vec<Joined> = rest::persist(rest::BRIEFLY, ask).await?;
            let is_last = page.len() < SERVERS_A_PAGE;
            all.extend(page);
            if is_last {
                return Ok(all);
            }
        }
    }

    async fn check_server(
        &self,
        id: ServerId,
        bot: UserId,
        config: &config::Discord,
    ) -> Result<ServerHealth, Fault> {
        let entry = config.servers.get(&id);
        if entry.is_none() && !config.servers.is_empty() {
            return Ok(ServerHealth::NotServed);
        }
        let guild_id = id.0.into();
        let described: Described = self.ask(Route::Guild { guild_id }).await?;
        let mut channels: Vec<GuildChannel> = self.ask(Route::GuildChannels { guild_id }).await?;
        let bot = self.member(id, bot, rest::BRIEFLY).await?.ok_or(Fault::TargetGone)?;
        let listed = entry.map_or(&[][..], |entry| &entry.channels);
        for &chat in listed {
            // A thread is not in the server's list.
            if channels.iter().all(|channel| raw(channel.id) != chat.0) {
                let thread = self.ask::<GuildChannel>(Route::Channel { channel_id: chat.0.into() });
                channels.extend(thread.await.ok().filter(|thread| thread.guild_id == guild_id));
            }
        }
        let mut server = Server::bare(id, UserId(raw(described.owner_id)), bot);
        described.roles.iter().for_each(|role| server.put_role(role));
        channels.iter().for_each(|channel| server.put_channel(channel));
        let health = check_channels(id, &server, &channels, listed);
        self.directory.put(id, server);
        let is_served = entry.is_some() || self.owner_manages(id).await;
        Ok(if is_served { ServerHealth::Served(health) } else { ServerHealth::NotServed })
    }
}

fn check_channels(
    id: ServerId,
    server: &Server,
    channels: &[GuildChannel],
    listed: &[ChatId],
) -> Vec<ChannelHealth> {
    let granted = |channel: &GuildChannel| server.permissions(&server.bot, &chat_of(id, channel));
    let check = |channel: &GuildChannel| {
        let granted = granted(channel);
        let needed =
            if granted.is_empty() { Permissions::VIEW_CHANNEL } else { NEEDED_PERMISSIONS };
        let lacks = (needed - granted).iter().map(|one| name_of(one).to_string()).collect();
        ChannelHealth::Known { name: channel.name.clone(), lacks }
    };
    if listed.is_empty() {
        let kinds = [ChannelType::Text, ChannelType::News, ChannelType::Forum];
        let is_open = |it: &&GuildChannel| kinds.contains(&it.kind) && !granted(it).is_empty();
        return channels.iter().filter(is_open).map(check).collect();
    }
    let find = |chat: ChatId| {
        channels.iter().find(|it| raw(it.id) == chat.0 && it.kind != ChannelType::Category)
    };
    listed.iter().map(|&chat| find(chat).map_or(ChannelHealth::Unknown(chat), check)).collect()
}
