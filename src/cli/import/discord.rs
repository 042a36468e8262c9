//! Who is served, and thread bindings.

use std::num::NonZeroU64;

use serde_json::Value as Json;
use toml::Table;

use super::{
    Import, Note, Put,
    agents::tool_names,
    name,
    source::{child, duration, items, text},
    within,
};

const ROOT: &str = "/channels/discord";
const ANYONE: &str = "*";

/// An id, also as `user:ID`, `discord:ID` or a mention.
fn id(value: &Json) -> Option<String> {
    let written = value.as_u64().map(|id| id.to_string()).or_else(|| text(value))?;
    let prefixes = ["discord:", "user:", "role:", "channel:", "<@&", "<@!", "<@", "<#"];
    let bare = prefixes.iter().fold(&*written, |rest, prefix| rest.trim_start_matches(prefix));
    bare.trim_end_matches('>').parse::<NonZeroU64>().ok().map(|id| id.to_string())
}

/// The places of some keys, under each of `roots` in turn.
fn under(roots: &[String], keys: &[&str]) -> Vec<String> {
    roots.iter().flat_map(|root| keys.iter().map(move |key| format!("{root}/{key}"))).collect()
}

impl Import {
    pub(super) fn discord(&mut self) -> Table {
        let roots = self.roots();
        self.source.first(&under(&roots, &["token"]), |_| Some(()));
        self.source.first(&under(&roots, &["enabled"]), |on| on.as_bool().filter(|&on| on));
        let mut discord = Table::new();
        discord.put("dm_users", self.dm_users(&roots).filter(|users| !users.is_empty()));
        let modes = under(&roots, &["streaming/mode", "streaming", "streamMode"]);
        let is_on = |mode: &Json| mode.as_bool().or(mode.as_str().map(|mode| mode != "off"));
        discord.put("streaming", self.source.first(&modes, is_on));
        discord.put_table("thread_bindings", self.thread_bindings(&roots));
        discord.put_table("servers", self.servers(&roots));
        discord
    }

    /// One account's place, if there are any, and then that of what they all inherit.
    fn roots(&mut self) -> Vec<String> {
        let accounts = self.source.children(&format!("{ROOT}/accounts"));
        let wanted = self.source.take(&format!("{ROOT}/defaultAccount"), text);
        let named = accounts.iter().find(|(id, _)| id == wanted.as_deref().unwrap_or("default"));
        // With a token of its own, the root is the default account.
        let is_root_one = self.source.peek(&format!("{ROOT}/token")).is_some();
        let account = named.or(accounts.first().filter(|_| !is_root_one));
        for (_, place) in accounts.iter().filter(|&other| Some(other) != account) {
            self.note(Note::LeftOut, place, "one config runs one bot");
        }
        account.map(|(_, place)| place.clone()).into_iter().chain([ROOT.into()]).collect()
    }

    /// The place that wins among `places`. The others are overridden, and so used up.
    fn winner(&mut self, places: Vec<String>) -> Option<String> {
        let mut set =
            Vec::from_iter(places.into_iter().filter(|it| self.source.peek(it).is_some()));
        set.iter().skip(1).for_each(|place| _ = self.source.skip(place));
        set.truncate(1);
        set.pop()
    }

    fn ids(&mut self, place: &str) -> Vec<String> {
        let written = self.source.take(place, |all| Some(items(all).to_vec())).unwrap_or_default();
        let ids: Vec<_> = written.iter().filter_map(id).collect();
        if ids.len() < written.iter().filter(|entry| *entry != ANYONE).count() {
            self.note(Note::LeftOut, place, "the entries that are not Discord ids");
        }
        ids
    }

    fn dm_users(&mut self, roots: &[String]) -> Option<Vec<String>> {
        let policy = self.source.first(&under(roots, &["dmPolicy", "dm/policy"]), text);
        let enabled = self.source.first(&under(roots, &["dm/enabled"]), Json::as_bool);
        let place = format!("{ROOT}/dmPolicy");
        match policy.as_deref() {
            _ if enabled == Some(false) => return None,
            Some("disabled") => return None,
            Some("allowlist") => {}
            _ => self.note(Note::Safer, &place, "DMs are only for the owner and `dm_users`; there is no pairing, and no opening them to all"),
        }
        let place = self.winner(under(roots, &["allowFrom", "dm/allowFrom"]))?;
        Some(self.ids(&place))
    }

    fn thread_bindings(&mut self, roots: &[String]) -> Table {
        let mut roots = under(roots, &["threadBindings"]);
        roots.push("/session/threadBindings".into());
        let (mut table, source) = (Table::new(), &mut self.source);
        table.put("enabled", source.first(&under(&roots, &["enabled"]), Json::as_bool));
        table.put(
            "idle",
            source.first(&under(&roots, &["idleHours", "ttlHours"]), duration(3600.0)),
        );
        table.put("max_age", source.first(&under(&roots, &["maxAgeHours"]), duration(3600.0)));
        let spawns = roots.iter().fold(None, |found: Option<bool>, root| {
            let [new, subagents, acp] =
                ["spawnSessions", "spawnSubagentSessions", "spawnAcpSessions"]
                    .map(|key| source.take(&child(root, key), Json::as_bool));
            found.or(new).or(subagents.into_iter().chain(acp).reduce(|a, b| a && b))
        });
        table.put("spawn_subagent_sessions", spawns);
        table
    }

    fn servers(&mut self, roots: &[String]) -> Table {
        let policy = self.source.first(&under(roots, &["groupPolicy"]), text);
        if policy.as_deref() == Some("open") {
            self.note(
                Note::Safer,
                &format!("{ROOT}/groupPolicy"),
                "the bot does not serve every server that adds it",
            );
        }
        let mut servers = Table::new();
        let guilds = self.winner(under(roots, &["guilds"]));
        let guilds = guilds.filter(|_| policy.as_deref() != Some("disabled"));
        for (key, place) in guilds.map(|place| self.source.children(&place)).unwrap_or_default() {
            let id = id(&key.into()).ok_or("a server is named by its id here");
            match id.and_then(|id| Ok((self.server(&id, &place)?, id))) {
                Ok((server, id)) => servers.put(&id, Some(server)),
                Err(why) => self.note(Note::LeftOut, &place, why),
            }
        }
        if servers.is_empty() {
            let todo = "no server was imported, so the bot will serve everyone in each server where its owner has Manage Server. To narrow that, list servers under [discord.servers]";
            self.note(Note::ToDo, &format!("{ROOT}/guilds"), todo);
        }
        servers
    }

    fn narrows_members(&self, place: &str) -> bool {
        let [users, roles] = ["users", "roles"]
            .map(|key| self.source.peek(&child(place, key)).map_or(&[][..], items));
        !(users.is_empty() && roles.is_empty())
            && users.iter().chain(roles).all(|entry| entry != ANYONE)
    }

    fn server(&mut self, server_id: &str, place: &str) -> Result<Table, &'static str> {
        let mut server = Table::new();
        let is_narrowed = self.narrows_members(place);
        for key in ["users", "roles"] {
            let ids = self.ids(&child(place, key));
            server.put(key, Some(ids).filter(|ids| is_narrowed && !ids.is_empty()));
        }
        if is_narrowed && server.is_empty() {
            return Err(
                "none of its users and roles is an id, and without them it would be open to all",
            );
        }
        server.put("channels", self.channels(&child(place, "channels"))?);
        let denied = self.source.take(&format!("{place}/tools/deny"), tool_names);
        let mut reserved = Table::new();
        reserved.put("tools", denied.map(Vec::from_iter));
        server.put_table("reserved", reserved);
        for key in ["tools/allow", "toolsBySender"] {
            let todo = "not imported; keep tools from members with `reserved` and `grants`";
            self.note_if_set(Note::ToDo, &format!("{place}/{key}"), todo);
        }
        self.mentions(place);
        server.extend(within("agents", self.channel_agents(server_id)));
        Ok(server)
    }

    fn mentions(&mut self, place: &str) {
        let place = child(place, "requireMention");
        if self.source.take(&place, Json::as_bool) == Some(false) {
            self.note(
                Note::Safer,
                &place,
                "outside bound threads, the bot answers only mentions and replies",
            );
        }
    }

    /// Nothing, if all are served.
    fn channels(&mut self, place: &str) -> Result<Option<Vec<String>>, &'static str> {
        let entries = self.source.children(place);
        let (mut served, mut has_rest, mut has_exception) = (Vec::new(), false, false);
        for (key, place) in &entries {
            let is_on = self
                .source
                .first(&under(std::slice::from_ref(place), &["enabled", "allow"]), Json::as_bool);
            let has_tools = ["tools", "toolsBySender"]
                .iter()
                .any(|key| self.source.peek(&child(place, key)).is_some());
            if is_on == Some(false) {
                has_exception = self.source.skip(place);
            } else if has_tools || self.narrows_members(place) {
                has_exception = true;
                self.note(
                    Note::Safer,
                    place,
                    "not served, as users, roles and tools are set for a whole server here",
                );
            } else if key == ANYONE {
                has_rest = true;
            } else if let Some(id) = id(&key.as_str().into()) {
                served.push(id);
            } else {
                self.note(Note::LeftOut, place, "a channel is named by its id here");
            }
            self.mentions(place);
        }
        if entries.is_empty() || (has_rest && !has_exception) {
            return Ok(None);
        }
        if has_rest {
            self.note(
                Note::Safer,
                &child(place, ANYONE),
                "we cannot serve all channels but some, so list those that you want",
            );
        }
        if served.is_empty() {
            return Err(
                "none of its channels could be listed, and without a list all would be served",
            );
        }
        Ok(Some(served))
    }

    fn channel_agents(&mut self, server: &str) -> Table {
        let route = |binding: &Json| {
            let rule = &binding["match"];
            let is_here =
                rule["channel"] == "discord" && id(&rule["guildId"]).is_none_or(|id| id == server);
            let is_plain = rule["peer"]["kind"] != "direct" && rule["roles"].is_null();
            let route = (id(&rule["peer"]["id"])?, name(&text(&binding["agentId"])?).into());
            (is_here && is_plain).then_some(route)
        };
        let bindings = self.source.children("/bindings");
        bindings.iter().filter_map(|(_, place)| self.source.take(place, route)).collect()
    }
}
