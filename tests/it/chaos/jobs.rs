//! The words that members, the model and the checker share.
//!
//! `do:j7:nest` orders a job, and `done:j7` is its result. Its children are `j7a`, `j7b` and so on.
//! To add a kind of work, add a [`Kind`], and in `worker` the calls that it makes.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Answer,
    /// Slow enough for previews, and long enough for two messages.
    Stream,
    /// Spawns children, and tells their results as they come.
    Delegate,
    /// Spawns a child whose result is posted directly.
    Direct,
    /// Spawns a child in a thread of its own.
    Thread,
    /// Spawns an orchestrator.
    Nest,
    /// A one-shot sub-agent that waits for its children.
    Orchestrate,
    /// Waits for a `model_spawn`.
    Compare,
    /// Runs a command, which needs an approval and adds a line to the [`LEDGER`].
    Act,
}

/// A file beside the bot's config.
pub const LEDGER: &str = "ledger";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    pub id: String,
    pub kind: Kind,
}

impl Job {
    pub fn children(&self) -> Vec<Job> {
        let kinds: &[Kind] = match self.kind {
            Kind::Answer | Kind::Stream | Kind::Act => &[],
            Kind::Delegate | Kind::Compare => &[Kind::Answer, Kind::Answer],
            Kind::Direct | Kind::Thread => &[Kind::Stream],
            Kind::Nest => &[Kind::Orchestrate],
            Kind::Orchestrate => &[Kind::Answer, Kind::Compare],
        };
        let child = |(&kind, letter)| Job { id: format!("{}{letter}", self.id), kind };
        kinds.iter().zip('a'..).map(child).collect()
    }

    pub fn ordered_in(text: &str) -> Option<Job> {
        let (id, kind) = marks(text, "do:").next()?.split_once(':')?;
        Some(Job { id: id.to_owned(), kind: kind.parse().ok()? })
    }
}

impl fmt::Display for Job {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "do:{}:{}", self.id, self.kind)
    }
}

pub const DONE: &str = "done:";
/// Opens a streamed answer, so that a preview which is left behind shows.
pub const BEGUN: &str = "begun:";
/// How a parent passes on that its child failed.
pub const FAILED: &str = "failed:";

/// What follows `prefix` in each word that starts with it.
pub fn marks<'a>(text: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    words(text).filter_map(move |word| word.strip_prefix(prefix))
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != ':').filter(|word| !word.is_empty())
}
