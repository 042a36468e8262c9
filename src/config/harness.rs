//! Agents that are outside programs.

use std::{path::Path, time::Duration};

use secrecy::SecretString;

use super::{Agent, Config, ConfigError, Environment, Program, file, resolve::span, tools::Reader};
use crate::domain::{AgentId, Span};

#[derive(Clone, Debug)]
pub struct Harness {
    pub program: Program,
    /// The way of signing in to ask for, by the harness's name for it.
    pub auth_method: Option<String>,
    /// How long it is kept running with nothing to do.
    pub idle: Span,
    pub stall_timeout: Span,
    pub(super) secrets: Vec<SecretString>,
}

impl Config {
    pub fn harness(&self, agent: &AgentId) -> Option<&Harness> {
        self.agent(agent)?.acp.as_ref()
    }

    pub fn has_harnesses(&self) -> bool {
        self.agents.iter().any(|agent| agent.acp.is_some())
    }
}

impl file::Agent {
    pub(super) fn harness(
        &self,
        key: &str,
        folder: &Path,
        environment: &Environment,
    ) -> Result<Option<Harness>, ConfigError> {
        let Some(acp) = &self.acp else { return Ok(None) };
        let file::AgentSubagents { model, thinking, allow_agents } = &self.subagents;
        let idle_keys = [
            ("dir", self.dir.is_some()),
            ("model", self.model.is_some()),
            ("fallbacks", self.fallbacks.is_some()),
            ("thinking", self.thinking.is_some()),
            ("tools", self.tools.resolve() != <_>::default()),
            ("sandbox", self.sandbox.is_some()),
            ("api_key_env", !self.api_key_env.is_empty()),
            ("inherit_auth", self.inherit_auth.is_some()),
            ("subagents", model.is_some() || thinking.is_some() || allow_agents.is_some()),
        ];
        if let Some((name, _)) = idle_keys.iter().find(|(_, is_set)| *is_set) {
            let problem = "has no effect beside `acp`. Set it in the coding agent's own settings";
            return Err(ConfigError::setting(format!("{key}.{name}"), problem));
        }
        let (key, mut reader) = (format!("{key}.acp"), Reader::new(environment, folder));
        Ok(Some(Harness {
            program: reader.program(&key, &acp.command, acp.args.clone(), acp.env.clone())?,
            auth_method: acp.auth_method.clone(),
            idle: span(acp.idle, Span::Of(Duration::from_mins(15))),
            stall_timeout: span(acp.stall_timeout, Span::Of(Duration::from_mins(30))),
            secrets: reader.secrets,
        }))
    }
}

/// Refuses a harness at `key`, where a chat's own agent is named.
pub fn check_can_chat(key: &str, agent: Option<&Agent>) -> Result<(), ConfigError> {
    if agent.is_none_or(|agent| agent.acp.is_none()) {
        return Ok(());
    }
    let problem = "an agent with `acp` can only be spawned, so it cannot be a channel's agent or \
                   the first in the list";
    Err(ConfigError::setting(key, problem))
}
