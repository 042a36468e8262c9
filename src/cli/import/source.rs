//! Reads an `openclaw.json` and its includes, and keeps track of which keys have been used.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::{Map, Value};

use crate::config::read_text;

/// For a file and all that it includes.
const MOST_BYTES: u64 = 2 << 20;
/// What each file counts as at least, so that many tiny ones meet the limit too.
const LEAST_BYTES: u64 = 4 << 10;
/// OpenClaw's own limit.
const DEEPEST_INCLUDE: usize = 10;
/// A longer key may be a secret in the wrong place.
const LONGEST_KEY_SHOWN: usize = 32;

/// Places in it are JSON pointers, such as `/agents/defaults`.
pub struct Source {
    whole: Value,
    /// With null in the place of what has been used.
    unused: Value,
}

impl Source {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let folder = real(path)?.parent().map(Path::to_owned).unwrap_or_default();
        let given = real(std::path::absolute(path)?.parent().unwrap_or(&folder))?;
        let whole = Reader { folders: [folder, given], bytes: 0 }.file(path, 0)?;
        ensure!(whole.is_object(), "{}: expected settings in {{ }}.", path.display());
        Ok(Self { unused: whole.clone(), whole })
    }

    pub fn peek(&self, place: &str) -> Option<&Value> {
        self.whole.pointer(place).filter(|value| !value.is_null())
    }

    /// A value that `read` makes nothing of stays unused.
    pub fn take<T>(&mut self, place: &str, read: impl FnOnce(&Value) -> Option<T>) -> Option<T> {
        let found = read(self.peek(place)?)?;
        self.unused.pointer_mut(place).map(Value::take);
        Some(found)
    }

    /// Uses up all the places, and gives the first that has a value.
    pub fn first<T>(&mut self, places: &[String], read: impl Fn(&Value) -> Option<T>) -> Option<T> {
        places.iter().fold(None, |found, place| found.or(self.take(place, &read)))
    }

    /// Marks a place that a note explains. Tells whether it had a value.
    pub fn skip(&mut self, place: &str) -> bool {
        self.take(place, |_| Some(())).is_some()
    }

    /// The keys or indices under a place, each with its own place.
    pub fn children(&self, place: &str) -> Vec<(String, String)> {
        let keys = self.peek(place).map(keys).unwrap_or_default();
        keys.into_iter().map(|key| (key.clone(), child(place, &key))).collect()
    }

    /// The largest parts that nothing was taken from.
    pub fn unused(&self) -> Vec<String> {
        let mut found = Vec::new();
        let mut places: Vec<_> = self.children("").into_iter().rev().collect();
        while let Some((_, place)) = places.pop() {
            match self.unused.pointer(&place) {
                // NaN and Infinity are read as null too, and must not vanish unlisted.
                Some(Value::Null) if self.peek(&place).is_none() => found.push(dotted(&place)),
                None | Some(Value::Null) => {}
                Some(Value::Object(entries)) if entries.is_empty() => {}
                rest if rest == self.peek(&place) => found.push(dotted(&place)),
                _ => places.extend(self.children(&place).into_iter().rev()),
            }
        }
        found
    }
}

fn keys(value: &Value) -> Vec<String> {
    match value {
        Value::Object(entries) => entries.keys().cloned().collect(),
        Value::Array(items) => (0..items.len()).map(|index| index.to_string()).collect(),
        _ => Vec::new(),
    }
}

pub fn child(place: &str, key: &str) -> String {
    format!("{place}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// A place as OpenClaw's manual writes it.
pub fn dotted(place: &str) -> String {
    let shown = |key: &str| match key.replace("~1", "/").replace("~0", "~") {
        key if key.len() > LONGEST_KEY_SHOWN || key.contains(char::is_control) => "…".into(),
        key => key,
    };
    place.split('/').skip(1).map(shown).collect::<Vec<_>>().join(".")
}

/// Text with a `${VARIABLE}` in it is not read, as the variable may hold a secret.
pub fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.contains("${")).map(|text| text.trim().to_owned())
}

/// JSON does not tell 4 from 4.0.
pub fn whole(value: &Value) -> Option<i64> {
    value.as_f64().filter(|number| number.fract() == 0.0).map(|number| number as i64)
}

/// The items of a list, or else the one value.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

pub fn texts(value: &Value) -> Option<Vec<String>> {
    items(value).iter().map(text).collect()
}

/// Reads a number of units, each of `seconds`, as one of our durations. Zero is none.
pub fn duration(seconds: f64) -> impl Fn(&Value) -> Option<String> {
    move |value| match value.as_f64()? * seconds {
        0.0 => Some("off".into()),
        total if total > 0.0 => {
            let whole = total.round().max(1.0) as u64;
            let units = [(3600, "h"), (60, "m"), (1, "s")];
            let (size, unit) = units.into_iter().find(|(size, _)| whole.is_multiple_of(*size))?;
            Some(format!("{}{unit}", whole / size))
        }
        _ => None,
    }
}

fn real(path: &Path) -> anyhow::Result<PathBuf> {
    path.canonicalize().map_err(|cause| anyhow!("Cannot read {}: {cause}.", path.display()))
}

struct Reader {
    /// Where the file is, and where the link to it is. Includes stay inside them, as in OpenClaw.
    folders: [PathBuf; 2],
    bytes: u64,
}

impl Reader {
    fn file(&mut self, path: &Path, depth: usize) -> anyhow::Result<Value> {
        let (shown, real) = (path.display(), real(path)?);
        ensure!(real.is_file(), "{shown} is not a file. Give the path of openclaw.json.");
        ensure!(
            self.folders.iter().any(|folder| real.starts_with(folder)),
            "{shown} is included from outside the config's folder. Copy it there first."
        );
        ensure!(
            depth <= DEEPEST_INCLUDE,
            "{shown}: includes go in a circle, or over {DEEPEST_INCLUDE} deep."
        );
        self.bytes += real.metadata()?.len().max(LEAST_BYTES);
        ensure!(
            self.bytes <= MOST_BYTES,
            "{shown}: the config and its includes are over {} MB.",
            MOST_BYTES >> 20
        );
        let text = read_text(path)?.unwrap_or_default();
        let mut value = super::nesting::check(&text)
            .and_then(|()| json5::from_str(&text))
            .map_err(|error| anyhow!("{shown}: not valid JSON5: {error}."))?;
        self.include(&mut value, path, depth)?;
        Ok(value)
    }

    /// Later files win over earlier ones, and the keys beside `$include` over all.
    fn include(&mut self, value: &mut Value, from: &Path, depth: usize) -> anyhow::Result<()> {
        let entries = match value {
            Value::Array(items) => {
                return items.iter_mut().try_for_each(|item| self.include(item, from, depth));
            }
            Value::Object(entries) => entries,
            _ => return Ok(()),
        };
        let names = entries.remove("$include");
        entries.values_mut().try_for_each(|inner| self.include(inner, from, depth))?;
        let Some(names) = names else { return Ok(()) };
        let mut merged = Value::Object(Map::new());
        for name in items(&names) {
            let Some(name) = name.as_str() else {
                bail!("{}: `$include` takes paths in quotes.", from.display());
            };
            let folder = from.parent().context("a file has a folder")?;
            merge(&mut merged, self.file(&folder.join(name), depth + 1)?);
        }
        if !entries.is_empty() {
            merge(&mut merged, Value::Object(std::mem::take(entries)));
        }
        *value = merged;
        Ok(())
    }
}

fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}
