//! Each agent's models and keys, after inheritance.

use std::{collections::HashMap, path::Path};

use secrecy::SecretString;

use super::{
    Agent, ConfigError, Environment, file,
    harness::check_can_chat,
    providers::{Catalog, unset},
    resolve::relative_to,
    values::{Name, Variable},
};
use crate::domain::{AgentId, Choice, ModelRef, Patterns, Preference};

type Keys = HashMap<String, Option<SecretString>>;

/// What every agent is resolved against.
pub struct Roster<'a> {
    pub entries: &'a file::Agents,
    pub catalog: &'a Catalog,
    pub environment: &'a Environment,
    pub folder: &'a Path,
    pub data_dir: &'a Path,
}

impl Roster<'_> {
    pub fn agents(&self) -> Result<Vec<Agent>, ConfigError> {
        let defaults = &self.entries.defaults;
        self.check_models("agents.defaults", &defaults.model, &defaults.fallbacks)?;
        self.check_models("agents.defaults.subagents", &defaults.subagents.model, &[])?;

        let main = [file::Agent { id: Some(Name("main".into())), ..file::Agent::default() }];
        let entries = if self.entries.list.is_empty() { &main[..] } else { &self.entries.list };
        let mut agents: Vec<Agent> = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            let key = format!("agents.list[{index}]");
            let agent = self.agent(&key, entry)?;
            if agents.iter().any(|other| other.id == agent.id) {
                return Err(ConfigError::setting(key + ".id", "another agent has this id"));
            }
            agents.push(agent);
        }
        for (index, agent) in agents.iter().enumerate() {
            let key = format!("agents.list[{index}].subagents.allow_agents");
            check_agents(&key, &agent.allow_agents.0, &agents)?;
        }
        check_can_chat("agents.list[0].acp", agents.first())?;
        Ok(agents)
    }

    fn agent(&self, key: &str, entry: &file::Agent) -> Result<Agent, ConfigError> {
        let Name(id) =
            entry.id.clone().ok_or_else(|| ConfigError::setting(key, "needs an `id`"))?;
        self.check_models(key, &entry.model, entry.fallbacks.as_deref().unwrap_or_default())?;
        self.check_models(&format!("{key}.subagents"), &entry.subagents.model, &[])?;

        let defaults = &self.entries.defaults;
        let keys = self.keys(key, entry)?;
        let usable = |model: &&ModelRef| keys.contains_key(model.provider());
        let mut offered = self.catalog.models.iter().map(|model| &model.name);
        let named = entry.model.as_ref().or(defaults.model.as_ref());
        let model = named.or_else(|| offered.find(usable)).filter(usable);
        let acp = entry.harness(key, self.folder, self.environment)?;
        // A harness chooses its own model, so it is shown in the model's place.
        let shown = acp.as_ref().map(|_| ModelRef(format!("acp/{id}")));
        let Some(model) = shown.or(model.cloned()) else {
            let provider = named.map_or("<provider>", ModelRef::provider);
            let problem = format!("has no key for its model. Give it `api_key_env.{provider}`");
            return Err(ConfigError::setting(key, problem));
        };
        let fallbacks = entry.fallbacks.as_ref().unwrap_or(&defaults.fallbacks);
        let thinking = entry.thinking.or(defaults.thinking).unwrap_or_default();
        let file::AgentSubagents { model: child_model, thinking: child_thinking, allow_agents } =
            &entry.subagents;
        Ok(Agent {
            dir: match &entry.dir {
                Some(dir) => relative_to(self.folder, dir),
                None => self.data_dir.join("agents").join(&id),
            },
            choice: Choice { model, thinking },
            own: Preference { model: entry.model.clone(), thinking: entry.thinking },
            fallbacks: fallbacks.iter().filter(usable).cloned().collect(),
            tools: entry.tools.resolve(),
            sandbox: entry.sandbox.or(defaults.sandbox).unwrap_or_default(),
            project: entry.project.as_ref().map(|project| relative_to(self.folder, project)),
            subagents: Preference { model: child_model.clone(), thinking: *child_thinking },
            allow_agents: allow_agents.clone().unwrap_or_else(|| Patterns(vec![id.clone()])),
            id: AgentId(id),
            keys,
            acp,
        })
    }

    fn check_models(
        &self,
        table: &str,
        model: &Option<ModelRef>,
        fallbacks: &[ModelRef],
    ) -> Result<(), ConfigError> {
        let check = |key: &str, name| self.catalog.check(&format!("{table}.{key}"), name);
        model.iter().try_for_each(|name| check("model", name))?;
        fallbacks.iter().try_for_each(|name| check("fallbacks", name))
    }

    fn keys(&self, key: &str, entry: &file::Agent) -> Result<Keys, ConfigError> {
        for (Name(provider), Variable(variable)) in &entry.api_key_env {
            let key = format!("{key}.api_key_env.{provider}");
            if !self.catalog.providers.contains_key(provider) {
                return Err(ConfigError::setting(key, "there is no provider of this name"));
            }
            // Falling back in silence would bill another account.
            if !self.environment.has(variable) {
                return Err(unset(key, variable));
            }
        }
        let inherits = entry.inherit_auth.unwrap_or(true);
        let mut keys = Keys::new();
        for provider in self.catalog.providers.keys() {
            let name = Name(provider.clone());
            let own = entry.api_key_env.get(&name);
            let defaults = self.entries.list.first().and_then(|first| first.api_key_env.get(&name));
            let providers = self.catalog.variables.get(provider);
            let inherited = defaults.map(|variable| &variable.0).or(providers).filter(|_| inherits);
            let variable = own.map(|variable| &variable.0).or(inherited);
            let secret = variable.map(|name| self.environment.key(name)).transpose()?.flatten();
            if secret.is_some() || providers.is_none() {
                keys.insert(name.0, secret);
            }
        }
        Ok(keys)
    }
}

/// Refuses a name or pattern, found at `key`, that fits no agent.
pub fn check_agents(key: &str, names: &[String], agents: &[Agent]) -> Result<(), ConfigError> {
    let ids: Vec<_> = agents.iter().map(|agent| agent.id.0.as_str()).collect();
    let fits = |name: &String| ids.iter().any(|id| Patterns(vec![name.clone()]).matches(id));
    if names.iter().all(fits) {
        return Ok(());
    }
    Err(ConfigError::setting(key, format!("expected an agent's id: {}", ids.join(", "))))
}
