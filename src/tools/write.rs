use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Files, Nature, Result, Tool};

/// Create or replace a file in your workspace.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    path: String,
    content: String,
}

impl Tool for Write {
    const NAME: &str = "write";
    const NATURE: Nature = Nature::Acts;
    const FILES: Files = Files::Changed;

    async fn run(self, call: Call<'_>) -> Result {
        let bytes = self.content.len();
        call.save(&self.path, self.content).await?;
        Ok(serde_json::json!({ "status": "ok", "bytes": bytes }).into())
    }
}
