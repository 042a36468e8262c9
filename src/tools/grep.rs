use schemars::JsonSchema;
use serde::Deserialize;

use std::time::{Duration, Instant};

use regex::{Regex, RegexBuilder};

use super::{Call, Files, Nature, Result, Tool, mend};
use crate::workspace::decode;

const MOST_MATCHES: usize = 200;
const TIME: Duration = Duration::from_secs(10);
const LARGEST_PROGRAM: usize = 2 << 20;
/// A longer line is searched in overlapping pieces, so that the time is looked at between them.
const PIECE: usize = 4096;
const SHOWN_AROUND: usize = 150;

/// Search your workspace's text files for a regular expression. `(?i)` ignores case.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Grep {
    pattern: String,
    /// A file or folder.
    path: Option<String>,
}

impl Tool for Grep {
    const NAME: &str = "grep";
    const NATURE: Nature = Nature::Reads;
    const FILES: Files = Files::Used;

    async fn run(self, call: Call<'_>) -> Result {
        let regex = match RegexBuilder::new(&self.pattern).size_limit(LARGEST_PROGRAM).build() {
            Ok(regex) => regex,
            Err(error) => return mend(&format!("Bad `pattern`: {error}")),
        };
        let workspace = call.workspace().await?;
        let paths = workspace.files_under(&self.path.unwrap_or_default()).await?;
        let (deadline, mut found) = (Instant::now() + TIME, Vec::new());
        for path in paths.into_iter().filter(|path| !path.split('/').any(|part| part == ".git")) {
            let Ok(bytes) = workspace.read(&path).await else { continue };
            let regex = regex.clone();
            let search = move || search(&regex, &path, &bytes, deadline);
            found.extend(tokio::task::spawn_blocking(search).await.unwrap_or_default());
            if found.len() > MOST_MATCHES || Instant::now() > deadline {
                found.truncate(MOST_MATCHES);
                found.push("[… Stopped here. Narrow `pattern` or `path` …]".to_owned());
                break;
            }
        }
        Ok(if found.is_empty() { "(no match)".to_owned() } else { found.join("\n") }.into())
    }
}

fn search(regex: &Regex, path: &str, bytes: &[u8], deadline: Instant) -> Vec<String> {
    let Ok((text, _)) = decode(bytes, None) else { return Vec::new() };
    let matches = (1..).zip(text.lines()).filter_map(|(number, line)| {
        let starts = (0..=line.len()).step_by(PIECE).take_while(|_| Instant::now() <= deadline);
        let found = starts.map(|start| line.floor_char_boundary(start)).find_map(|start| {
            let end = line.floor_char_boundary(start + 2 * PIECE);
            // `$` would match where a piece ends. The next piece sees that place whole.
            let found = regex.find_at(&line[..end], start)?;
            (end == line.len() || found.end() < end || found.len() >= PIECE)
                .then_some(found.start())
        })?;
        let from = line.floor_char_boundary(found.saturating_sub(SHOWN_AROUND));
        let to = line.floor_char_boundary(from + 3 * SHOWN_AROUND);
        Some(format!("{path}:{number}: {}", &line[from..to]))
    });
    matches.take(MOST_MATCHES + 1).collect()
}
