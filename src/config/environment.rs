//! The variables that secrets come from.

use std::{collections::HashMap, path::Path};

use secrecy::{ExposeSecret, SecretString};

use super::{ConfigError, error::line_at, read_text};

/// The process's variables over those of a `.env` file. The file's are never put into the process,
/// where every child would inherit them.
#[derive(Clone, Debug, Default)]
pub struct Environment(HashMap<String, SecretString>);

impl Environment {
    /// Reads the `.env` beside `config_file`, or else the one in the current folder.
    pub fn load(config_file: Option<&Path>) -> Result<Self, ConfigError> {
        let beside = config_file.map(|file| file.with_file_name(".env"));
        let path = beside.filter(|path| path.is_file()).unwrap_or_else(|| ".env".into());
        // A folder of that name is a common home for a Python environment.
        let text = if path.is_file() { read_text(&path)? } else { None }.unwrap_or_default();
        let from_file = dotenvy::from_read_iter(text.as_bytes())
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| ConfigError::DotEnv { line: broken_line(&text, &error), path })?;
        let from_process = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Ok(from_file.into_iter().chain(from_process).collect())
    }

    pub fn discord_token(&self) -> Result<SecretString, ConfigError> {
        const NAME: &str = "DISCORD_TOKEN";
        let value = self.0.get(NAME).ok_or(ConfigError::NoToken)?.expose_secret();
        let token = match value.split_once(char::is_whitespace) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bot") => unwrapped(token),
            _ => value,
        };
        fit_for_header(NAME, token)
    }

    pub fn set(&mut self, name: &str, value: String) {
        self.0.extend(Self::from_iter([(name.to_owned(), value)]).0);
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(super) fn value(&self, name: &str) -> Option<SecretString> {
        self.0.get(name).cloned()
    }

    pub fn key(&self, name: &str) -> Result<Option<SecretString>, ConfigError> {
        self.0.get(name).map(|value| fit_for_header(name, value.expose_secret())).transpose()
    }
}

/// Later values win, and a blank one counts as unset.
impl FromIterator<(String, String)> for Environment {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(variables: I) -> Self {
        let set = variables.into_iter().filter_map(|(name, value)| {
            let value = unwrapped(&value);
            (!value.is_empty()).then(|| (name, value.into()))
        });
        Self(set.collect())
    }
}

/// Docker's `--env-file` and Windows' `set` keep the quotes round a value.
fn unwrapped(value: &str) -> &str {
    value.trim_matches(|c: char| c.is_whitespace() || c == '"' || c == '\'')
}

fn fit_for_header(name: &str, secret: &str) -> Result<SecretString, ConfigError> {
    if secret.bytes().all(|byte| byte.is_ascii_graphic()) {
        Ok(secret.into())
    } else {
        Err(ConfigError::Garbled(name.into()))
    }
}

fn broken_line(text: &str, error: &dotenvy::Error) -> Option<usize> {
    let dotenvy::Error::LineParse(content, _) = error else { return None };
    Some(line_at(text, text.find(content.trim())?))
}
