//! Counts of what happened.

use std::{collections::BTreeMap, fmt, iter::Sum};

#[derive(Clone, Default)]
pub struct Figures(BTreeMap<&'static str, u64>);

impl Figures {
    pub fn add(&mut self, what: &'static str, count: usize) {
        *self.0.entry(what).or_default() += count as u64;
    }

    pub fn of(&self, what: &str) -> u64 {
        self.0.get(what).copied().unwrap_or(0)
    }
}

impl Sum for Figures {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.flat_map(|part| part.0).for_each(|(what, count)| total.add(what, count as usize));
        total
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(what, count)| writeln!(out, "{count:>7}  {what}"))
    }
}
