//! The built-in providers, the file's own, and their models.

use std::collections::BTreeMap;

use url::Url;

use super::{Api, ConfigError, Environment, Model, Provider, file, values::Name};
use crate::domain::{ModelRef, Price};

pub struct BuiltIn {
    pub id: &'static str,
    api: Api,
    base_url: &'static str,
    pub variable: &'static str,
    /// Id, window, and dollars for a million tokens in and out. The first is the default.
    models: &'static [(&'static str, u32, f64, f64)],
}

pub const BUILT_IN: [BuiltIn; 4] = [
    BuiltIn {
        id: "anthropic",
        api: Api::AnthropicMessages,
        base_url: "https://api.anthropic.com",
        variable: "ANTHROPIC_API_KEY",
        models: &[
            ("claude-sonnet-5-5", 1_000_000, 2.0, 10.0),
            ("claude-haiku-4-5", 200_000, 1.0, 5.0),
            ("claude-opus-5-5", 1_000_000, 4.0, 20.0),
        ],
    },
    BuiltIn {
        id: "openai",
        api: Api::OpenAiResponses,
        base_url: "https://api.openai.com/v1",
        variable: "OPENAI_API_KEY",
        models: &[
            ("gpt-6-sol", 922_000, 2.0, 10.0),
            ("gpt-6-luna", 922_000, 0.1, 0.5),
            ("gpt-5.4-mini", 272_000, 0.75, 4.5),
        ],
    },
    BuiltIn {
        id: "google",
        api: Api::GoogleGenerativeAi,
        base_url: "https://generativelanguage.googleapis.com",
        variable: "GEMINI_API_KEY",
        models: &[
            ("gemini-3.8-flash", 1_048_576, 0.75, 3.75),
            ("gemini-3.5-flash-lite", 1_048_576, 0.3, 2.5),
            ("gemini-3.1-pro-preview", 1_048_576, 2.0, 12.0),
        ],
    },
    BuiltIn {
        id: "openrouter",
        api: Api::OpenAiCompletions,
        base_url: "https://openrouter.ai/api/v1",
        variable: "OPENROUTER_API_KEY",
        models: &[
            ("anthropic/claude-sonnet-5.5", 1_000_000, 2.0, 10.0),
            ("openai/gpt-6-luna", 922_000, 0.1, 0.5),
            ("google/gemini-3.8-flash", 1_048_576, 0.75, 3.75),
        ],
    },
];

/// For a model whose entry gives none. Too low a guess only makes summaries come early.
const ASSUMED_WINDOW: u32 = 32_000;

#[derive(Default)]
pub struct Catalog {
    pub providers: BTreeMap<String, Provider>,
    pub models: Vec<Model>,
    /// By provider, the variable that holds its key, if it needs one.
    pub variables: BTreeMap<String, String>,
}

impl Catalog {
    /// The file's providers, then the built-in ones that someone has a key for.
    pub fn new(
        entries: BTreeMap<Name, file::Provider>,
        agents: &[file::Agent],
        environment: &Environment,
    ) -> Result<Self, ConfigError> {
        let an_agent_has_key =
            |id: &str| agents.iter().any(|agent| agent.api_key_env.contains_key(&Name(id.into())));
        let mut catalog = Self::default();
        for (Name(id), entry) in entries {
            catalog.add(&id, entry)?;
            if let Some(variable) = catalog.variables.get(&id)
                && !environment.has(variable)
                && !an_agent_has_key(&id)
            {
                return Err(unset(format!("models.providers.{id}.api_key_env"), variable));
            }
        }
        for BuiltIn { id, variable, .. } in BUILT_IN {
            let has_key = environment.has(variable) || an_agent_has_key(id);
            if has_key && !catalog.providers.contains_key(id) {
                catalog.add(id, file::Provider::default())?;
            }
        }
        if catalog.models.is_empty() { Err(ConfigError::NoModel) } else { Ok(catalog) }
    }

    fn add(&mut self, id: &str, entry: file::Provider) -> Result<(), ConfigError> {
        let key = format!("models.providers.{id}");
        let needs = |what: &str| ConfigError::setting(&key, format!("needs {what}"));
        let built_in = built_in(id);
        let api = entry.api.or(built_in.map(|known| known.api));
        let api = api.ok_or_else(|| needs("`api`, such as \"openai-completions\""))?;
        let base_url = entry.base_url.map(|address| address.0);
        let base_url = base_url.or_else(|| Url::parse(built_in?.base_url).ok());
        let base_url =
            base_url.ok_or_else(|| needs("`base_url`, such as \"http://localhost:11434/v1\""))?;
        let known = built_in.map(BuiltIn::models).unwrap_or_default();
        let models = match entry.models {
            Some(listed) => listed_models(id, listed, &known)?,
            None => known,
        };
        if models.is_empty() {
            return Err(needs("a model, as in `models = [{ id = \"qwen3\" }]`"));
        }
        self.models.extend(models);
        self.providers.insert(id.into(), Provider { api, base_url });
        let variable = entry.api_key_env.map(|variable| variable.0);
        if let Some(variable) = variable.or(built_in.map(|known| known.variable.into())) {
            self.variables.insert(id.into(), variable);
        }
        Ok(())
    }

    /// Refuses a name, found at `key`, that is not one of the models.
    pub fn check(&self, key: &str, name: &ModelRef) -> Result<(), ConfigError> {
        if self.models.iter().any(|model| model.name == *name) {
            return Ok(());
        }
        if let Some(known) = built_in(name.provider())
            && !self.providers.contains_key(known.id)
        {
            return Err(unset(key, known.variable));
        }
        let names: Vec<_> = self.models.iter().map(|model| model.name.0.as_str()).collect();
        let problem = format!(
            "expected one of {}. To use another, list it in its provider's `models`",
            names.join(", ")
        );
        Err(ConfigError::setting(key, problem))
    }
}

impl BuiltIn {
    /// The first is the default.
    pub fn model_ids(&self) -> Vec<&'static str> {
        self.models.iter().map(|&(id, ..)| id).collect()
    }

    fn models(&self) -> Vec<Model> {
        let model = |&(id, context_window, input, output)| Model {
            name: ModelRef(format!("{}/{id}", self.id)),
            context_window,
            price: Some(Price { input, output }),
            sees_images: true,
        };
        self.models.iter().map(model).collect()
    }
}

pub fn built_in(id: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().find(|known| known.id == id)
}

/// What an entry leaves out comes from the `known` model of that name.
fn listed_models(
    provider: &str,
    listed: Vec<file::Model>,
    known: &[Model],
) -> Result<Vec<Model>, ConfigError> {
    let mut models: Vec<Model> = Vec::new();
    for (index, entry) in listed.into_iter().enumerate() {
        let name = ModelRef(format!("{provider}/{}", entry.id));
        if entry.id.trim().is_empty() || models.iter().any(|model| model.name == name) {
            let key = format!("models.providers.{provider}.models[{index}].id");
            return Err(ConfigError::setting(key, "expected an id that is not blank or repeated"));
        }
        let known = known.iter().find(|model| model.name == name);
        let window = entry.context_window.map(|window| window.0);
        let price = entry.cost.map(|cost| Price { input: cost.input.0, output: cost.output.0 });
        models.push(Model {
            name,
            context_window: window.or(known.map(|k| k.context_window)).unwrap_or(ASSUMED_WINDOW),
            price: price.or(known.and_then(|known| known.price)),
            sees_images: entry.images.unwrap_or(true),
        });
    }
    Ok(models)
}

pub fn unset(key: impl Into<String>, variable: &str) -> ConfigError {
    let problem = format!("needs {variable}, which is not set. Set it in the environment or .env");
    ConfigError::setting(key, problem)
}
