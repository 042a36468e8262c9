//! Agents, sub-agents and tool policy.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value as Json;
use toml::Table;

use super::{
    Import, Note, Put,
    models::Catalog,
    name,
    source::{duration, items, text, texts, whole},
    within,
};
use crate::domain::Patterns;

const DEFAULTS: &str = "/agents/defaults";
const SESSION_TOOLS: &str = "sessions_* subagents model_spawn";

/// OpenClaw's names that stand for other or more tools here.
const TOOL_NAMES: &[(&str, &str)] = &[
    ("automations", "cron"),
    ("bash", "exec"),
    ("group:agents", "agents_list"),
    ("group:automation", "cron"),
    ("group:fs", "read write edit ls grep"),
    ("group:messaging", "message read_chat"),
    ("group:openclaw", "web_* sessions_* subagents model_spawn agents_list cron message read_chat"),
    ("group:plugins", "*__*"),
    ("group:runtime", "exec process"),
    ("group:sessions", SESSION_TOOLS),
    ("group:web", "web_search web_fetch"),
    ("message", "message read_chat"),
    ("read", "read ls grep"),
    ("sessions_spawn", "sessions_spawn model_spawn"),
];

fn ours(theirs: &str) -> impl Iterator<Item = String> {
    let renamed = TOOL_NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(theirs));
    renamed.map_or(theirs, |(_, ours)| ours).split_whitespace().map(str::to_owned)
}

pub(super) fn tool_names(value: &Json) -> Option<BTreeSet<String>> {
    Some(items(value).iter().filter_map(Json::as_str).flat_map(ours).collect())
}

#[derive(Clone, Default)]
struct Policy {
    allow: Option<BTreeSet<String>>,
    deny: BTreeSet<String>,
}

impl Policy {
    /// Keeps what both lists allow.
    fn narrow(&mut self, allow: Option<BTreeSet<String>>) {
        let covered = |names: &BTreeSet<String>, by: &BTreeSet<String>| {
            let by = Patterns(Vec::from_iter(by.clone()));
            names.iter().filter(|name| by.matches(name)).cloned().collect::<BTreeSet<_>>()
        };
        self.allow = match (self.allow.take(), allow) {
            (Some(old), Some(new)) => Some(&covered(&old, &new) | &covered(&new, &old)),
            (old, new) => old.or(new),
        };
    }

    fn table(self) -> Table {
        let mut table = Table::new();
        table.put("allow", self.allow.map(Vec::from_iter));
        table.put("deny", Some(Vec::from_iter(self.deny)).filter(|deny| !deny.is_empty()));
        table
    }
}

impl Import {
    pub(super) fn agents(&mut self, catalog: &mut Catalog) -> Table {
        let mut defaults = self.choice(DEFAULTS, catalog);
        for (theirs, ours) in
            [("maxConcurrent", "max_concurrent"), ("contextTokens", "context_tokens")]
        {
            defaults.put(ours, self.source.take(&format!("{DEFAULTS}/{theirs}"), whole));
        }
        defaults.put_table("subagents", self.subagent_defaults(catalog));
        let mut agents = within("defaults", defaults);

        let policy = self.policy("/tools", Policy::default());
        let entries = self.entries();
        let ids: HashSet<_> = entries.iter().map(|(id, _)| id.clone()).collect();
        let mut list = Vec::new();
        for (id, place) in entries {
            let own_then_default =
                |key: &str| [format!("{place}/{key}"), format!("{DEFAULTS}/{key}")];
            let mut agent = self.choice(&place, catalog);
            let workspaces = own_then_default("workspace");
            agent.put(
                "dir",
                self.source.first(&workspaces[..if list.is_empty() { 2 } else { 1 }], text),
            );
            agent
                .put_table("tools", self.policy(&format!("{place}/tools"), policy.clone()).table());
            let mut subagents = self.subagent_choice(&place, catalog);
            let allowed = self.source.first(&own_then_default("subagents/allowAgents"), texts);
            let known =
                |id: String| if id == "*" { Some(id) } else { ids.get(&name(&id)).cloned() };
            subagents.put(
                "allow_agents",
                allowed.map(|all| Vec::from_iter(all.into_iter().filter_map(known))),
            );
            agent.put_table("subagents", subagents);
            agent.put("id", Some(id));
            list.push(agent);
        }
        agents.put("list", Some(list));
        agents
    }

    /// Each agent's id and place, the default one first.
    fn entries(&mut self) -> Vec<(String, String)> {
        let mut entries = self.source.children("/agents/entries");
        for (_, place) in self.source.children("/agents/list") {
            entries.extend(self.source.take(&format!("{place}/id"), text).map(|id| (id, place)));
        }
        let mut seen = HashSet::new();
        let named = entries.into_iter().map(|(id, place)| (name(&id), place));
        let mut entries: Vec<_> = named.filter(|(id, _)| seen.insert(id.clone())).collect();
        entries.sort_by_cached_key(|(id, place)| {
            let is_marked =
                self.source.take(&format!("{place}/default"), Json::as_bool) == Some(true);
            (!is_marked, id != "main")
        });
        if entries.is_empty() {
            entries.push(("main".into(), "/agents/entries/main".into()));
        }
        entries
    }

    fn choice(&mut self, place: &str, catalog: &mut Catalog) -> Table {
        let mut table = Table::new();
        self.model(&format!("{place}/model"), catalog, &mut table);
        table.put("fallbacks", self.models_at(&format!("{place}/model/fallbacks"), catalog));
        table.put("thinking", self.source.take(&format!("{place}/thinkingDefault"), text));
        let sandbox = "commands always run in the sandbox, unless you set `sandbox = \"off\"`";
        self.note_if_set(Note::Safer, &format!("{place}/sandbox"), sandbox);
        table
    }

    fn subagent_choice(&mut self, place: &str, catalog: &mut Catalog) -> Table {
        let mut table = Table::new();
        self.model(&format!("{place}/subagents/model"), catalog, &mut table);
        table.put("thinking", self.source.take(&format!("{place}/subagents/thinking"), text));
        table
    }

    fn subagent_defaults(&mut self, catalog: &mut Catalog) -> Table {
        let at = |key: &str| format!("{DEFAULTS}/subagents/{key}");
        let mut table = self.subagent_choice(DEFAULTS, catalog);
        for (theirs, ours) in [
            ("maxConcurrent", "max_concurrent"),
            ("maxSpawnDepth", "max_spawn_depth"),
            ("maxChildrenPerAgent", "max_children_per_agent"),
        ] {
            table.put(ours, self.source.take(&at(theirs), whole));
        }
        table.put("run_timeout", self.source.take(&at("runTimeoutSeconds"), duration(1.0)));
        table.put("archive_after", self.source.take(&at("archiveAfterMinutes"), duration(60.0)));
        if !table.contains_key("max_spawn_depth") {
            let why = "unset, which means 5 in newer versions of OpenClaw and 1 in older ones; it is 1 here";
            self.note(Note::Safer, &at("maxSpawnDepth"), why);
        }
        table
    }

    fn policy(&mut self, place: &str, mut policy: Policy) -> Policy {
        let at = |key: &str| format!("{place}/{key}");
        let profile = self.source.take(&at("profile"), |profile| match profile.as_str()? {
            "minimal" => Some(Some(BTreeSet::new())),
            "messaging" => Some(Some(ours("message").chain(ours(SESSION_TOOLS)).collect())),
            "coding" | "full" => Some(None),
            _ => None,
        });
        policy.narrow(profile.flatten());
        // In OpenClaw, an empty list restricts nothing.
        policy.narrow(self.source.take(&at("allow"), tool_names).filter(|all| !all.is_empty()));
        policy.deny.extend(self.source.take(&at("deny"), tool_names).unwrap_or_default());
        policy
    }

    pub(super) fn tools(&mut self) -> Table {
        let reach = "session tools reach only a session's own descendants, never other people's transcripts";
        self.note(Note::Safer, "/tools/sessions/visibility", reach);
        self.note_if_set(Note::Safer, "/tools/agentToAgent", reach);
        self.note(
            Note::Safer,
            "/tools/exec",
            "the shell is off until you set `tools.exec.enabled`, and then it is the owner's",
        );
        self.note_if_set(
            Note::LeftOut,
            "/mcp",
            "its arguments and addresses can hold secrets; add each server under [tools.mcp]",
        );
        self.note_if_set(Note::LeftOut, "/tools/web/search", "set it up under [tools.web_search]");
        let policy = self.policy("/tools/subagents/tools", Policy::default());
        within("subagents", within("tools", policy.table()))
    }
}
