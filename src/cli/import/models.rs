//! Providers, and the models that agents name.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value as Json;
use toml::{Table, Value};

use super::{
    Import, Note, Put, name,
    source::{items, text, whole},
};
use crate::config::built_in;

/// OpenClaw takes any model of a provider, and we only those listed. So each is listed when named.
#[derive(Default)]
pub(super) struct Catalog {
    providers: BTreeMap<String, Provider>,
    aliases: HashMap<String, String>,
    /// Those that cannot be imported, and for which no built-in one may stand in.
    refused: HashSet<String>,
}

#[derive(Default)]
struct Provider {
    entry: Table,
    models: BTreeMap<String, Table>,
}

impl Catalog {
    fn admit(&mut self, written: &str) -> Option<String> {
        let written = self.aliases.get(&written.to_lowercase()).map_or(written, String::as_str);
        let (provider, id) = written.split_once('/').filter(|(_, id)| !id.is_empty())?;
        let provider = name(provider);
        let is_known = self.providers.contains_key(&provider) || built_in(&provider).is_some();
        if !is_known || self.refused.contains(&provider) {
            return None;
        }
        let model = format!("{provider}/{id}");
        self.providers.entry(provider).or_default().models.entry(id.into()).or_default();
        Some(model)
    }
}

/// The variable that a `${NAME}` or a secret reference names.
fn variable(secret: &Json) -> Option<String> {
    let name = match secret {
        Json::String(text) => text.strip_prefix("${")?.strip_suffix('}')?,
        _ => secret["id"].as_str().filter(|_| secret["source"] == "env")?,
    };
    let is_fit = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_';
    name.bytes().all(is_fit).then(|| name.into())
}

impl Import {
    pub(super) fn catalog(&mut self) -> Catalog {
        let mut catalog = Catalog::default();
        for (id, place) in self.source.children("/models/providers") {
            if let Some(provider) = self.provider(&name(&id), &place) {
                catalog.providers.insert(name(&id), provider);
            } else {
                let why = "its `api` is not one of our four, or its `baseUrl` is missing or may hold a secret";
                self.note(Note::LeftOut, &place, why);
                catalog.refused.insert(name(&id));
            }
        }
        for (model, place) in self.source.children("/agents/defaults/models") {
            catalog.admit(&model);
            if let Some(alias) = self.source.peek(&format!("{place}/alias")).and_then(text) {
                catalog.aliases.insert(alias.to_lowercase(), model);
            }
        }
        catalog
    }

    fn provider(&mut self, id: &str, place: &str) -> Option<Provider> {
        let (at, known) = (|key: &str| format!("{place}/{key}"), built_in(id));
        let api = self.source.take(&at("api"), text);
        let url = self
            .source
            .take(&at("baseUrl"), |url| text(url).filter(|url| !url.contains(['@', '?', '#'])));
        if url.is_none() && (known.is_none() || self.source.peek(&at("baseUrl")).is_some()) {
            return None;
        }
        // We add the version to the address for two of the kinds, and expect it for the others.
        let without = |version| {
            Some(url.as_ref()?.trim_end_matches('/').trim_end_matches(version).to_owned())
        };
        let (api, url) = match (api.as_deref(), id) {
            (Some("ollama"), _) => {
                (Some("openai-completions"), without("/v1").map(|url| url + "/v1"))
            }
            (api @ Some("anthropic-messages"), _) | (api @ None, "anthropic") => {
                (api, without("/v1"))
            }
            (api @ Some("google-generative-ai"), _) | (api @ None, "google") => {
                (api, without("/v1beta"))
            }
            (api @ Some("openai-completions" | "openai-responses"), _) => (api, url),
            (None, _) => (known.is_none().then_some("openai-completions"), url),
            (Some(_), _) => return None,
        };
        let mut provider = Provider::default();
        provider.entry.put("api", api);
        provider.entry.put("base_url", url);
        let ours = || format!("{}_API_KEY", id.to_uppercase().replace('-', "_"));
        let key = self.source.take(&at("apiKey"), |key| Some(variable(key)));
        provider
            .entry
            .put("api_key_env", key.and_then(|key| key.or_else(|| known.is_none().then(ours))));
        for (_, place) in self.source.children(&at("models")) {
            let at = |key: &str| format!("{place}/{key}");
            let Some(id) = self.source.take(&at("id"), text) else { continue };
            let mut model = Table::new();
            model.put("context_window", self.source.take(&at("contextWindow"), whole));
            let cost = self.source.take(&at("cost"), |cost| {
                let (input, output) = (cost["input"].as_f64()?, cost["output"].as_f64()?);
                Some(BTreeMap::from([("input", input), ("output", output)]))
            });
            model.put("cost", cost);
            self.source.skip(&at("name"));
            provider.models.insert(id, model);
        }
        Some(provider)
    }

    /// Reads `model`, a name or `{primary, fallbacks}`, into the table.
    pub(super) fn model(&mut self, place: &str, catalog: &mut Catalog, table: &mut Table) {
        let is_object = self.source.peek(place).is_some_and(Json::is_object);
        let primary = if is_object { format!("{place}/primary") } else { place.into() };
        table.put("model", self.models_at(&primary, catalog).and_then(|mut models| models.pop()));
    }

    pub(super) fn models_at(&mut self, place: &str, catalog: &mut Catalog) -> Option<Vec<String>> {
        let written = self.source.take(place, |value| Some(items(value).to_vec()))?;
        let models: Vec<_> = written.iter().filter_map(|it| catalog.admit(&text(it)?)).collect();
        if models.len() < written.len() {
            let why = "a model that is not `provider/id` of a provider in the new config";
            self.note(Note::LeftOut, place, why);
        }
        Some(models)
    }

    pub(super) fn providers(&mut self, catalog: Catalog) -> Table {
        let mut providers = Table::new();
        for (id, Provider { mut entry, models }) in catalog.providers {
            let known = built_in(&id);
            let own = entry.get("api_key_env").and_then(Value::as_str);
            self.variables.extend(own.or(known.map(|known| known.variable)).map(str::to_owned));
            let ids = known.map(|known| known.model_ids()).unwrap_or_default();
            let is_new = |model: &String| !ids.contains(&model.as_str());
            if models
                .iter()
                .any(|(model, facts)| is_new(model) && !facts.contains_key("context_window"))
            {
                let todo = "give each model its `context_window` (32,000 is assumed) and `cost`";
                self.note(Note::ToDo, &format!("/models/providers/{id}/models"), todo);
            }
            if models.iter().any(|(model, facts)| is_new(model) || !facts.is_empty()) {
                let listed = models.into_iter().map(|(model, mut facts)| {
                    facts.put("id", Some(model));
                    facts
                });
                entry.put("models", Some(Vec::from_iter(listed)));
            }
            providers.put_table(&id, entry);
        }
        providers
    }
}
