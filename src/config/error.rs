//! Why the settings cannot work, and what to do.
//!
//! **Invariant:** no message quotes a value, as any value may be a secret in the wrong place.
//! Tested by `errors_never_quote_a_pasted_secret`.

use std::path::{Path, PathBuf};

use toml::de::{DeTable, DeValue};

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(
        "DISCORD_TOKEN is not set. Copy your bot's token from \
         https://discord.com/developers/applications (Bot, Reset Token), and set it in the \
         environment or a .env file."
    )]
    NoToken,
    #[error("{0} has a space or an unusual character inside it. Copy it again, in one piece.")]
    Garbled(String),
    #[error(
        "There is no model to use. Set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or \
         OPENROUTER_API_KEY, or add a provider under [models.providers] in the config file."
    )]
    NoModel,
    #[error("There is no config file at {}. Check the path given to --config.", .0.display())]
    NoFile(PathBuf),
    #[error("{} is not UTF-8 text. Save it again with the encoding UTF-8.", .0.display())]
    NotUtf8(PathBuf),
    #[error("Cannot read {}: {cause}.", path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error(
        "{}: expected NAME=value, with quotes round a value that has spaces in it.",
        place(path, *line)
    )]
    DotEnv { path: PathBuf, line: Option<usize> },
    #[error("{}: not valid TOML: {problem}. Text goes in quotes.", place(path, *line))]
    Syntax { path: PathBuf, line: Option<usize>, problem: String },
    #[error("{}: `{}`: {problem}.", place(path, *line), shown(key))]
    Setting { path: PathBuf, line: Option<usize>, key: String, problem: String },
}

const UNNAMED_FILE: &str = "config";

impl ConfigError {
    /// `key` is dotted, with places in lists in brackets: `agents.list[0].id`.
    pub(super) fn setting(key: impl Into<String>, problem: impl Into<String>) -> Self {
        let path = UNNAMED_FILE.into();
        Self::Setting { path, line: None, key: key.into(), problem: problem.into() }
    }

    pub(super) fn in_file(mut self, file: &Path) -> Self {
        if let Self::Syntax { path, .. } | Self::Setting { path, .. } = &mut self {
            *path = file.into();
        }
        self
    }

    /// Adds the line of the key, or of the nearest table that should hold it.
    pub(super) fn located(mut self, text: &str) -> Self {
        if let Self::Setting { line, key, .. } = &mut self {
            *line = offset_of(text, key).map(|offset| line_at(text, offset));
        }
        self
    }
}

fn place(path: &Path, line: Option<usize>) -> String {
    let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
    format!("{}{line}", path.display())
}

/// A dotted key without any part that is so long that it may be a secret.
fn shown(key: &str) -> String {
    const LONGEST_NAME: usize = 32;
    let parts = key.split('.').map(|part| if part.len() > LONGEST_NAME { "…" } else { part });
    parts.collect::<Vec<_>>().join(".")
}

pub(super) fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

fn offset_of(text: &str, key: &str) -> Option<usize> {
    let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
    let (mut value, mut offset) = (&root, None);
    for part in key.split(['.', '[', ']']).filter(|part| !part.is_empty()) {
        let Some(inner) = value.get(part).or_else(|| value.get(part.parse::<usize>().ok()?)) else {
            break;
        };
        (value, offset) = (inner.get_ref(), Some(inner.span().start));
    }
    offset
}

pub(super) fn bad_syntax(text: &str, error: &toml::de::Error) -> ConfigError {
    let line = error.span().map(|span| line_at(text, span.start));
    // These come with text copied from a web page, and look just like what the parser asks for.
    let problem = match line.and_then(|line| text.lines().nth(line - 1)).unwrap_or_default() {
        written if written.contains('\u{a0}') => "it has a no-break space; type a plain one".into(),
        written if written.contains(['“', '”', '‘', '’']) => {
            "it has curly quotes; type straight ones".into()
        }
        _ => error.message().replace('\n', "; "),
    };
    ConfigError::Syntax { path: UNNAMED_FILE.into(), line, problem }
}

pub(super) fn bad_key(
    text: &str,
    error: &serde_path_to_error::Error<toml::de::Error>,
) -> ConfigError {
    let key = error.path().to_string();
    let message = error.inner().message();
    // What serde says before "expected" quotes the value.
    let expected = message.rsplit_once(", expected ").map(|(_, expected)| expected);
    let problem = match expected {
        _ if message.starts_with("unknown field") => unknown_key(&key, expected.unwrap_or("none")),
        Some(expected) => format!("expected {}", expected.replace("a sequence", "a list in [ ]")),
        None if message.starts_with("invalid type") => "the number is too large".into(),
        None => message.replace("missing field", "needs the key"),
    };
    let line = error.inner().span().map(|span| line_at(text, span.start));
    ConfigError::Setting { path: UNNAMED_FILE.into(), line, key, problem }
}

/// OpenClaw's keys that differ from ours by more than their case, in snake case.
const OPENCLAW_KEYS: &[(&str, &str)] = &[
    ("allow_from", "dm_users"),
    ("archive_after_minutes", "archive_after = \"60m\""),
    ("channels", "[discord]"),
    ("entries", "[[agents.list]]"),
    ("guilds", "servers"),
    ("idle_hours", "idle = \"24h\""),
    ("max_age_hours", "max_age = \"48h\""),
    ("run_timeout_seconds", "run_timeout = \"15m\""),
    ("spawn_sessions", "spawn_subagent_sessions"),
    ("stream_mode", "streaming"),
    ("thinking_default", "thinking"),
    ("ttl_hours", "idle = \"24h\""),
];

fn unknown_key(key: &str, expected: &str) -> String {
    let name = snake_case(key.rsplit('.').next().unwrap_or(key));
    let last_word = name.rsplit('_').next().unwrap_or(&name);
    if ["token", "key", "apikey", "secret", "password"].contains(&last_word) {
        "secrets come from the environment or a .env file, never from this one. Set DISCORD_TOKEN \
         there, and name the variable of a provider's key with `api_key_env`"
            .into()
    } else if expected.contains(&format!("`{name}`")) {
        format!("unknown key; here it is spelled `{name}`")
    } else if let Some((_, ours)) = OPENCLAW_KEYS.iter().find(|(theirs, _)| *theirs == name) {
        format!("unknown key; for this key of OpenClaw's, write `{ours}`")
    } else {
        format!("unknown key; expected {expected}")
    }
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    let mut after_lower = false;
    for letter in name.chars() {
        if after_lower && letter.is_ascii_uppercase() {
            snake.push('_');
        }
        after_lower = letter.is_ascii_lowercase();
        snake.push(if letter == '-' { '_' } else { letter.to_ascii_lowercase() });
    }
    snake
}
