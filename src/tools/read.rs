use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Files, Nature, Result, Tool, mend, output::MOST_SHOWN};
use crate::workspace;

/// Leaves room for the line that says how to go on.
const PAGE: usize = MOST_SHOWN - 200;

/// Read a text file or PDF in your workspace.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    path: String,
    /// First line, from 1.
    offset: Option<usize>,
    /// Lines.
    limit: Option<usize>,
    /// Bytes to skip in the first line.
    skip: Option<usize>,
}

impl Tool for Read {
    const NAME: &str = "read";
    const NATURE: Nature = Nature::Reads;
    const FILES: Files = Files::Used;

    async fn run(self, call: Call<'_>) -> Result {
        let text = workspace::text_of(call.workspace().await?.read(&self.path).await?).await?;
        if text.is_empty() {
            return Ok("(empty file)".to_owned().into());
        }
        let (first, total) = (self.offset.unwrap_or(1).max(1), text.lines().count());
        if first > total {
            return mend(&format!("`offset` is past the end: the file has {total} lines."));
        }
        let limit = self.limit.filter(|&limit| limit > 0).unwrap_or(usize::MAX);
        let (mut page, mut skip) = (String::new(), self.skip.unwrap_or(0));
        for (number, line) in (1..).zip(text.split_inclusive('\n')).skip(first - 1) {
            let start = line.floor_char_boundary(std::mem::take(&mut skip));
            if number - first < limit && page.len() + line.len() - start <= PAGE {
                page += &line[start..];
                continue;
            }
            let mut go_on = format!("offset={number}");
            if number == first {
                let end = line.floor_char_boundary(start + PAGE);
                page = format!("{}\n", &line[start..end]);
                go_on += &format!(", skip={end}");
            }
            page += &format!("[… The file has {total} lines. Go on with {go_on} …]");
            break;
        }
        Ok(page.into())
    }
}
