//! What the benchmarks share.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use crate::support::*;

/// Of values that are sorted.
pub fn percentile(sorted: &[Duration], percent: usize) -> Duration {
    sorted[(sorted.len() - 1) * percent / 100]
}

/// The bot's resident memory, where Linux's `/proc` tells it.
pub fn memory(s: &Scene) -> String {
    let status = std::fs::read_to_string(format!("/proc/{}/status", s.bot.pid().unwrap()));
    let kilobytes = status.ok().and_then(|status| {
        status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse::<f64>().ok()
    });
    kilobytes.map_or("unknown".to_owned(), |kilobytes| format!("{:.1} MiB", kilobytes / 1024.0))
}

/// Follows the bot's posts from now on. It looks at each once, so its own work stays linear.
pub struct Watch(usize);

impl Watch {
    pub fn new(s: &Scene) -> Self {
        Self(s.discord.read(|world| world.journal.len()))
    }

    /// Gives the moment by which `count` posts had shown `text`.
    pub async fn posted(mut self, s: &Scene, text: &str, count: usize) -> Instant {
        let mut found = HashSet::new();
        let enough = s.discord.until(|world| {
            let new = &world.journal[std::mem::replace(&mut self.0, world.journal.len())..];
            new.iter().map(|id| &world.messages[id]).find_map(|post| {
                let is_it = post.author == BOT && !post.is_card() && post.shows(text);
                (is_it && found.insert(post.id) && found.len() == count)
                    .then(|| post.versions.last().unwrap().0)
            })
        });
        tokio::time::timeout(Duration::from_secs(600), enough).await.expect("the posts come")
    }
}
