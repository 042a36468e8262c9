use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Call, Files, Result, Tool, given, mend};
use crate::{
    domain::*,
    text::filter::{self, Filtered},
    workspace::tidy_path,
};

/// Post text or a workspace file in your chat now. Your answer is posted anyway, so do not send it here.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    text: Option<String>,
    /// A file to attach.
    path: Option<String>,
}

impl Tool for Message {
    const NAME: &str = "message";
    const FILES: Files = Files::Used;

    async fn run(self, call: Call<'_>) -> Result {
        let file = match given(self.path) {
            None => None,
            Some(path) => {
                let (path, bytes) = (tidy_path(&path)?, call.workspace().await?.read(&path).await?);
                if bytes.is_empty() || bytes.len() > LARGEST_UPLOAD {
                    return mend(&format!(
                        "A file must hold something, and at most {} MB.",
                        LARGEST_UPLOAD >> 20
                    ));
                }
                Some(Upload::file(label_for(path.rsplit('/').next(), "file"), &bytes))
            }
        };
        let text = match filter::answer(&self.text.unwrap_or_default()) {
            Filtered::Text(text) => text,
            _ if file.is_some() => String::new(),
            _ => return mend("Give `text`, `path` or both."),
        };
        call.manager.post_message(call.step, (call.entry, call.place), text, file).await?;
        Ok(json!({ "status": "ok" }).into())
    }
}
