//! Settings, checked and with every default and override resolved.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
};

use secrecy::SecretString;
use url::Url;

use crate::domain::{
    AgentId, Audience, BindingLimits, Budget, ChatId, Choice, Grant, MemberLimits, ModelRef,
    Patterns, Preference, Price, Reserved, RoleId, Scope, ServerId, Span, ToolFilter, UserId,
};

#[derive(Clone, Debug)]
pub struct Config {
    pub data_dir: PathBuf,
    /// The SQLite file.
    pub database: PathBuf,
    pub retention: Span,
    pub discord: Discord,
    pub providers: BTreeMap<String, Provider>,
    /// In the order in which they are offered.
    pub models: Vec<Model>,
    /// Never empty. The first is the default.
    pub agents: Vec<Agent>,
    pub runs: Runs,
    pub subagents: Subagents,
    pub limits: Limits,
    pub recovery_max_age: Span,
}

#[derive(Clone, Debug)]
pub struct Discord {
    /// Owners besides the application's own.
    pub owners: Vec<UserId>,
    pub dm_users: Vec<UserId>,
    pub servers: HashMap<ServerId, Server>,
    pub streaming: bool,
    pub api_proxy: Option<Url>,
    pub thread_bindings: ThreadBindings,
}

/// A server's entry.
#[derive(Clone, Debug)]
pub struct Server {
    /// If any are listed, only they and their threads are served.
    pub channels: Vec<ChatId>,
    /// If any roles or users are listed, only those are served.
    pub roles: Vec<RoleId>,
    pub users: Vec<UserId>,
    pub channel_agents: HashMap<ChatId, AgentId>,
    pub reserved: Reserved,
    /// The server's own id stands for everyone, as in Discord.
    pub grants: HashMap<RoleId, Grant>,
    pub thread_bindings: ThreadBindings,
}

#[derive(Clone, Copy, Debug)]
pub struct ThreadBindings {
    pub enabled: bool,
    pub spawn_subagent_sessions: bool,
    pub limits: BindingLimits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    OpenAiCompletions,
    OpenAiResponses,
    AnthropicMessages,
    GoogleGenerativeAi,
}

#[derive(Clone, Debug)]
pub struct Provider {
    pub api: Api,
    pub base_url: Url,
}

#[derive(Clone, Debug)]
pub struct Model {
    pub name: ModelRef,
    pub context_window: u32,
    pub price: Option<Price>,
}

#[derive(Clone, Debug)]
pub struct Agent {
    pub id: AgentId,
    /// Holds its prompt files.
    pub dir: PathBuf,
    pub choice: Choice,
    pub fallbacks: Vec<ModelRef>,
    pub tools: ToolFilter,
    /// By provider, after inheritance. A provider that needs no key has `None`, and one that this
    /// agent has no key for is missing.
    pub keys: HashMap<String, Option<SecretString>>,
    /// For the sub-agents that it spawns, before `Subagents::preference`.
    pub subagents: Preference,
    /// The agents that it may spawn: by default, only itself.
    pub allow_agents: Patterns,
}

/// What holds for main sessions, or for every run.
#[derive(Clone, Debug)]
pub struct Runs {
    pub max_concurrent: Option<u32>,
    pub context_tokens: Option<u32>,
    pub stall_timeout: Span,
}

#[derive(Clone, Debug)]
pub struct Subagents {
    pub preference: Preference,
    pub run_timeout: Span,
    pub archive_after: Span,
    pub max_spawn_depth: u8,
    pub max_children_per_agent: u32,
    pub max_concurrent: Option<u32>,
    pub context_tokens: Option<u32>,
    pub announce_step: AnnounceStep,
    /// `Direct`, `Parent` or `Nobody`.
    pub manual_announce: Audience,
    pub tools: ToolFilter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnnounceStep {
    WhenEmpty,
    Always,
}

#[derive(Clone, Debug)]
pub struct Limits {
    pub member: MemberLimits,
    pub server: Budget,
    pub total: Budget,
    pub task_steps: Option<u32>,
    pub task_tokens: Option<i64>,
}

impl Config {
    pub fn agent(&self, id: &AgentId) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.id == *id)
    }

    pub fn default_agent(&self) -> &Agent {
        &self.agents[0]
    }

    pub fn model(&self, name: &ModelRef) -> Option<&Model> {
        self.models.iter().find(|model| model.name == *name)
    }

    pub fn server(&self, scope: Scope) -> Option<&Server> {
        match scope {
            Scope::Server(id) => self.discord.servers.get(&id),
            Scope::Dm(_) => None,
        }
    }

    pub fn thread_bindings(&self, scope: Scope) -> ThreadBindings {
        self.server(scope).map_or(self.discord.thread_bindings, |server| server.thread_bindings)
    }
}
