//! `subthread import openclaw`.
//!
//! **Invariant:** only known keys are copied, and none that can hold a secret. Notes name keys and
//! never values. Tested by `an_import_never_copies_a_secret`.
//!
//! **Invariant:** a rule on who is served is never widened in silence. Where we cannot express it,
//! what it guards is left out. Tested by `an_import_serves_no_more_than_openclaw_did`.

mod agents;
mod discord;
mod models;
mod nesting;
mod source;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::bail;
use toml::{Table, Value};

use self::source::{Source, dotted};
use super::files;
use crate::config::{BUILT_IN, Config, ConfigError, Environment};

/// A file with more bad values than this is hardly one that OpenClaw ran on.
const MOST_BAD_VALUES: usize = 50;

#[derive(clap::Subcommand)]
pub enum Origin {
    /// Print a config made from an openclaw.json, and list what was left out or made safer
    Openclaw {
        file: PathBuf,
        /// Write the config to this new file instead
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
enum Note {
    #[strum(to_string = "Left out")]
    LeftOut,
    #[strum(to_string = "Made safer")]
    Safer,
    #[strum(to_string = "Before you start")]
    ToDo,
}

struct Import {
    source: Source,
    notes: BTreeMap<Note, Vec<String>>,
    /// Those that the config needs in order to load.
    variables: BTreeSet<String>,
}

/// Setting nothing, or an empty table, leaves the key out.
trait Put {
    fn put(&mut self, key: &str, value: Option<impl Into<Value>>);

    fn put_table(&mut self, key: &str, table: Table) {
        self.put(key, Some(table).filter(|table| !table.is_empty()));
    }
}

impl Put for Table {
    fn put(&mut self, key: &str, value: Option<impl Into<Value>>) {
        self.extend(value.map(|value| (key.to_owned(), value.into())));
    }
}

fn within(key: &str, table: Table) -> Table {
    let mut outer = Table::new();
    outer.put_table(key, table);
    outer
}

/// One of OpenClaw's ids, as one that we take.
fn name(id: &str) -> String {
    id.trim().to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-")
}

pub fn run(Origin::Openclaw { file, output }: Origin) -> anyhow::Result<()> {
    let source = Source::read(&file)?;
    let mut import = Import { source, notes: BTreeMap::new(), variables: BTreeSet::new() };
    let text = format!(
        "# Made from OpenClaw's config. Secrets go in .env, never here.\n\n{}",
        import.convert()?
    );
    match output {
        Some(path) => files::write_new(&path, &text)?,
        None => files::print(text.as_bytes())?,
    }
    for (heading, notes) in &import.notes {
        eprintln!("\n{heading}:");
        notes.iter().for_each(|note| eprintln!("- {note}"));
    }
    Ok(())
}

impl Import {
    fn note(&mut self, kind: Note, place: &str, text: &str) {
        self.source.skip(place);
        self.notes.entry(kind).or_default().push(format!("{}: {text}", dotted(place)));
    }

    fn note_if_set(&mut self, kind: Note, place: &str, text: &str) {
        if self.source.peek(place).is_some() {
            self.note(kind, place, text);
        }
    }

    fn convert(&mut self) -> anyhow::Result<Table> {
        let mut config = Table::new();
        let mut catalog = self.catalog();
        config.put_table("agents", self.agents(&mut catalog));
        config.put_table("models", within("providers", self.providers(catalog)));
        config.put_table("tools", self.tools());
        config.put_table("discord", self.discord());
        self.make_it_load(&mut config)?;

        let unused = self.source.unused();
        if !unused.is_empty() {
            self.notes.entry(Note::LeftOut).or_default().extend(unused);
        }
        let keys = match Vec::from_iter(self.variables.iter().cloned()).join(", ") {
            keys if !keys.is_empty() => format!(" and {keys}"),
            _ if config.contains_key("models") => String::new(),
            _ => " and a provider's key".into(),
        };
        let secrets = format!("Set DISCORD_TOKEN{keys} in .env. No secret has been copied.");
        self.notes
            .entry(Note::ToDo)
            .or_default()
            .extend([secrets, "Run `subthread doctor`.".into()]);
        Ok(config)
    }

    /// Our own loader is the judge of every value. What it refuses is left out, for its reason.
    fn make_it_load(&mut self, config: &mut Table) -> anyhow::Result<()> {
        let variables = self.variables.iter().map(String::as_str).chain([BUILT_IN[0].variable]);
        let environment: Environment = variables.map(|name| (name.into(), "-".into())).collect();
        let mut root = Value::Table(std::mem::take(config));
        for _ in 0..=MOST_BAD_VALUES {
            let (key, problem) =
                match Config::parse(&toml::to_string(&root)?, Path::new(""), &environment) {
                    Ok(_) => {
                        *config = root.try_into()?;
                        return Ok(());
                    }
                    Err(ConfigError::Setting { key, problem, .. }) => (key, problem),
                    Err(error) => return Err(error.into()),
                };
            let mut path: Vec<_> = key.split(['.', '[', ']']).filter(|it| !it.is_empty()).collect();
            let place = format!("/{}", path.join("/"));
            // Without its own address, a provider would send its key to another.
            if let ["models", "providers", _, "base_url" | "api" | "api_key_env"] = path[..] {
                path.pop();
            }
            if remove(&mut root, &path).is_none() {
                bail!("Cannot import {}: {problem}.", dotted(&place));
            }
            let removed = dotted(&format!("/{}", path.join("/")));
            self.notes.entry(Note::LeftOut).or_default().push(format!("our {removed}: {problem}"));
        }
        bail!(
            "Over {MOST_BAD_VALUES} values are of no use here. Check that this is an openclaw.json."
        )
    }
}

fn remove(value: &mut Value, path: &[&str]) -> Option<Value> {
    match (value, path) {
        (Value::Table(table), [key]) => table.remove(*key),
        (Value::Table(table), [key, rest @ ..]) => remove(table.get_mut(*key)?, rest),
        (Value::Array(items), [index, rest @ ..]) => {
            let index = index.parse().ok().filter(|&index| index < items.len())?;
            if rest.is_empty() {
                Some(items.remove(index))
            } else {
                remove(&mut items[index], rest)
            }
        }
        _ => None,
    }
}
