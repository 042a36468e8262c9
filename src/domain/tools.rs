//! Which tools a session may use.

use wildmatch::WildMatch;

use super::{Narrowing, Role};

/// Tool names, in which `*` stands for any text.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(transparent)]
pub struct Patterns(pub Vec<String>);

impl Patterns {
    pub fn matches(&self, name: &str) -> bool {
        any_matches(&self.0, name)
    }
}

fn any_matches(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new_case_insensitive(pattern).matches(name))
}

/// Whether some name that starts with `prefix` could match.
pub(super) fn may_match(patterns: &[String], prefix: &str) -> bool {
    patterns.iter().map(|pattern| pattern.to_lowercase()).any(|pattern| {
        let start = pattern.split_once(['*', '?']).map(|(start, _)| start);
        pattern.starts_with(prefix) || start.is_some_and(|start| prefix.starts_with(start))
    })
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolFilter {
    /// If set, only what it names is kept.
    pub allow: Option<Patterns>,
    /// Wins over `allow`.
    pub deny: Patterns,
}

impl ToolFilter {
    pub fn keeps(&self, tool: &str) -> bool {
        !self.deny.matches(tool) && self.allow.as_ref().is_none_or(|allow| allow.matches(tool))
    }

    fn may_keep_some(&self, prefix: &str) -> bool {
        !self.deny.matches(&format!("{prefix}*"))
            && self.allow.as_ref().is_none_or(|allow| may_match(&allow.0, prefix))
    }
}

/// Whether an agent's commands run under bubblewrap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sandbox {
    #[default]
    On,
    Off,
}

/// Stands between an MCP server's name and its tool's.
pub const MCP_SEPARATOR: &str = "__";

/// The tool whose holders may also use the schedule command.
pub const CRON_TOOL: &str = "cron";

/// Whether a tool is the owner's unless it is granted. Moderators are granted `cron`.
pub fn needs_grant(tool: &str) -> bool {
    matches!(tool, "exec" | "process" | CRON_TOOL) || tool.contains(MCP_SEPARATOR)
}

const ORCHESTRATOR_TOOLS: [&str; 5] =
    ["sessions_spawn", "model_spawn", "subagents", "sessions_list", "sessions_history"];
const MAIN_TOOLS: [&str; 3] = ["agents_list", "sessions_send", CRON_TOOL];

/// Everything that has a say in one run's tools.
#[derive(Clone, Copy, Debug)]
pub struct ToolPolicy<'a> {
    pub role: Role,
    pub agent: &'a ToolFilter,
    pub subagents: &'a ToolFilter,
    pub narrowing: &'a Narrowing,
    pub requester: &'a super::Rights,
}

impl ToolPolicy<'_> {
    /// Whether an MCP server is worth starting, while only the prefix of its tools is known.
    pub fn may_allow_some(&self, prefix: &str) -> bool {
        (self.role == Role::Main || self.subagents.may_keep_some(prefix))
            && self.agent.may_keep_some(prefix)
            && self.narrowing.0.iter().all(|list| may_match(list, prefix))
            && self.requester.may_have_granted(prefix)
    }

    pub fn allows(&self, tool: &str) -> bool {
        let by_role = match self.role {
            Role::Main => true,
            Role::Orchestrator => !MAIN_TOOLS.contains(&tool),
            Role::Leaf => !MAIN_TOOLS.contains(&tool) && !ORCHESTRATOR_TOOLS.contains(&tool),
        };
        by_role
            && (self.role == Role::Main || self.subagents.keeps(tool))
            && self.agent.keeps(tool)
            && self.narrowing.0.iter().all(|list| any_matches(list, tool))
            && self.requester.has_tool(tool)
    }
}
