use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Files, Nature, Result, Tool, mend};
use crate::workspace::{self, LARGEST_FILE};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Replace exact text in a file. It must occur once, unless `all` is set.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    path: String,
    #[serde(alias = "oldText", alias = "old_string")]
    old_text: String,
    #[serde(alias = "newText", alias = "new_string")]
    new_text: String,
    #[serde(alias = "replace_all")]
    all: Option<bool>,
}

impl Tool for Edit {
    const NAME: &str = "edit";
    const NATURE: Nature = Nature::Acts;
    const FILES: Files = Files::Changed;

    async fn run(self, call: Call<'_>) -> Result {
        let (mut old, mut new) = (self.old_text, self.new_text);
        if old.is_empty() {
            return mend("`old_text` is empty. Use `write` to make a file.");
        }
        let bytes = call.workspace().await?.read(&self.path).await?;
        let (text, encoding) = workspace::decode(&bytes, None)?;
        // The model read the file with plain line ends.
        let [old_crlf, new_crlf] =
            [&old, &new].map(|text| text.replace("\r\n", "\n").replace('\n', "\r\n"));
        if text.contains("\r\n") && text.contains(&old_crlf) {
            (old, new) = (old_crlf, new_crlf);
        }
        let count = text.matches(&old).count();
        if count == 0 {
            return mend("`old_text` is not in the file. Read it, and copy the text exactly.");
        }
        if count > 1 && self.all != Some(true) {
            return mend(&format!(
                "`old_text` occurs {count} times. Give more of it, or set `all`."
            ));
        }
        if count.saturating_mul(new.len()) as u64 > LARGEST_FILE {
            return Err(workspace::Error::TooLarge.into());
        }
        let mark = if bytes.starts_with(BYTE_ORDER_MARK.as_bytes()) { BYTE_ORDER_MARK } else { "" };
        call.save(&self.path, mark.to_owned() + &text.replace(&old, &new)).await?;
        let mut result = serde_json::json!({ "status": "ok", "replaced": count });
        if encoding != encoding_rs::UTF_8 {
            result["note"] = format!("It was {}, and is now UTF-8.", encoding.name()).into();
        }
        Ok(result.into())
    }
}
