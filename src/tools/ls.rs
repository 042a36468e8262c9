use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Files, Nature, Result, Tool};

/// List a folder of your workspace.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ls {
    path: Option<String>,
}

impl Tool for Ls {
    const NAME: &str = "ls";
    const NATURE: Nature = Nature::Reads;
    const FILES: Files = Files::Used;

    async fn run(self, call: Call<'_>) -> Result {
        let listed = call.workspace().await?.list(&self.path.unwrap_or_default()).await?;
        if listed.is_empty() {
            return Ok("(empty folder)".to_owned().into());
        }
        let lines = listed.iter().map(|entry| match entry.bytes {
            Some(bytes) => format!("{} ({bytes} bytes)\n", entry.name),
            None => format!("{}/\n", entry.name),
        });
        Ok(lines.collect::<String>().into())
    }
}
