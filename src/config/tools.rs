//! The settings of the working tools.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use secrecy::SecretString;
use url::Url;

use super::{
    ConfigError, Environment, file,
    providers::unset,
    resolve::{relative_to, span},
    values::{Name, Variable},
};
use crate::domain::{MCP_SEPARATOR, Patterns, Span};

const BRAVE_URL: &str = "https://api.search.brave.com/res/v1/web/search";
/// A variable with one of these in its name is kept out of what tools return.
const SECRET_WORDS: [&str; 4] = ["KEY", "TOKEN", "SECRET", "PASS"];

#[derive(Clone, Debug)]
pub struct Tools {
    /// Tools that always wait for an approval.
    pub ask: Patterns,
    pub approval_timeout: Span,
    /// In bytes.
    pub workspace_quota: u64,
    pub exec: Exec,
    /// Hosts, or hosts with a port, that may be fetched although they are not public.
    pub allow_hosts: Patterns,
    pub web_search: Option<Search>,
    pub mcp: BTreeMap<String, Mcp>,
    /// The bot's token, and the secrets that these settings name.
    pub(super) secrets: Vec<SecretString>,
}

#[derive(Clone, Copy, Debug)]
pub struct Exec {
    pub enabled: bool,
    pub network: Network,
    pub timeout: Span,
    pub background_timeout: Span,
    /// In bytes.
    pub memory: u64,
    pub processes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Network {
    None,
    Shared,
}

#[derive(Clone, Debug)]
pub enum Search {
    Brave { url: Url, key: SecretString },
    Searxng { url: Url },
}

#[derive(Clone, Debug)]
pub struct Mcp {
    pub transport: McpTransport,
    /// For one call.
    pub timeout: Span,
}

#[derive(Clone, Debug)]
pub enum McpTransport {
    Stdio(Program),
    Http { url: Url, token: Option<SecretString> },
}

/// An outside program, with all of its environment.
#[derive(Clone, Debug)]
pub struct Program {
    pub command: PathBuf,
    pub args: Vec<String>,
    pub env: BTreeMap<String, SecretString>,
    pub folder: PathBuf,
}

const fn minutes(count: u64) -> Span {
    Span::Of(Duration::from_mins(count))
}

/// Reads variables for the settings, and remembers the secrets among them.
pub(super) struct Reader<'a> {
    environment: &'a Environment,
    folder: &'a Path,
    pub secrets: Vec<SecretString>,
}

impl<'a> Reader<'a> {
    pub fn new(environment: &'a Environment, folder: &'a Path) -> Self {
        Self { environment, folder, secrets: environment.discord_token().into_iter().collect() }
    }

    fn key(&mut self, key: String, Variable(name): &Variable) -> Result<SecretString, ConfigError> {
        let secret = self.environment.key(name)?.ok_or_else(|| unset(key, name))?;
        self.secrets.push(secret.clone());
        Ok(secret)
    }

    /// A value of `env` that is `$NAME` or `${NAME}` stands for that variable of ours.
    pub fn program(
        &mut self,
        key: &str,
        command: &Path,
        args: Vec<String>,
        written: BTreeMap<String, String>,
    ) -> Result<Program, ConfigError> {
        let mut env = BTreeMap::new();
        for (name, value) in written {
            let value = match value.strip_prefix('$').map(|rest| rest.trim_matches(['{', '}'])) {
                Some(ours) => self.environment.value(ours).ok_or_else(|| {
                    let problem = "the variable that it names is not set";
                    ConfigError::setting(format!("{key}.env.{name}"), problem)
                })?,
                None => value.into(),
            };
            if SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word)) {
                self.secrets.push(value.clone());
            }
            env.insert(name, value);
        }
        let is_path = command.components().count() > 1;
        let command = if is_path { relative_to(self.folder, command) } else { command.into() };
        Ok(Program { command, args, env, folder: self.folder.into() })
    }

    fn mcp(&mut self, name: &str, entry: file::Mcp) -> Result<Mcp, ConfigError> {
        let key = format!("tools.mcp.{name}");
        if !name.starts_with(|c: char| c.is_ascii_lowercase())
            || format!("{name}_").contains(MCP_SEPARATOR)
        {
            let problem = "the name must start with a letter, have no `__`, and not end in `_`";
            return Err(ConfigError::setting(key, problem));
        }
        let transport = match (entry.command, entry.url) {
            (Some(command), None) if entry.token_env.is_none() => {
                McpTransport::Stdio(self.program(&key, &command, entry.args, entry.env)?)
            }
            (None, Some(url)) if entry.args.is_empty() && entry.env.is_empty() => {
                let token = entry.token_env.map(|name| self.key(key + ".token_env", &name));
                McpTransport::Http { url: url.0, token: token.transpose()? }
            }
            _ => {
                let problem = "expected either `command` (with `args` and `env`) or `url` (with \
                               `token_env`)";
                return Err(ConfigError::setting(key, problem));
            }
        };
        Ok(Mcp { transport, timeout: span(entry.timeout, minutes(2)) })
    }

    fn search(&mut self, entry: file::WebSearch) -> Result<Search, ConfigError> {
        const KEY: &str = "tools.web_search";
        let url = entry.url.map(|address| address.0);
        Ok(match entry.provider {
            file::SearchProvider::Brave => {
                let variable = entry.api_key_env.unwrap_or(Variable("BRAVE_API_KEY".into()));
                let url = url.or_else(|| BRAVE_URL.parse().ok());
                let url = url.ok_or_else(|| ConfigError::setting(KEY, "needs `url`"))?;
                Search::Brave { url, key: self.key(KEY.into(), &variable)? }
            }
            file::SearchProvider::Searxng => Search::Searxng {
                url: url.filter(|_| entry.api_key_env.is_none()).ok_or_else(|| {
                    ConfigError::setting(KEY, "SearXNG needs `url`, and takes no `api_key_env`")
                })?,
            },
        })
    }
}

impl file::Tools {
    pub(super) fn resolve(
        self,
        folder: &Path,
        environment: &Environment,
    ) -> Result<Tools, ConfigError> {
        let mut reader = Reader::new(environment, folder);
        let mut mcp = BTreeMap::new();
        for (Name(name), entry) in self.mcp {
            mcp.insert(name.clone(), reader.mcp(&name, entry)?);
        }
        let web_search = self.web_search.map(|entry| reader.search(entry)).transpose()?;
        let exec = self.exec;
        Ok(Tools {
            ask: self.ask,
            approval_timeout: span(self.approval_timeout, minutes(30)),
            workspace_quota: u64::from(self.workspace.quota_mb.map_or(200, |size| size.0)) << 20,
            exec: Exec {
                enabled: exec.enabled,
                network: if exec.network { Network::Shared } else { Network::None },
                timeout: span(exec.timeout, minutes(5)),
                background_timeout: span(exec.background_timeout, minutes(60)),
                memory: u64::from(exec.memory_mb.map_or(2048, |size| size.0)) << 20,
                processes: exec.processes.map_or(256, |count| count.0),
            },
            allow_hosts: self.web_fetch.allow_hosts,
            web_search,
            mcp,
            secrets: reader.secrets,
        })
    }
}
