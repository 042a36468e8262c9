use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Call, Nature, Result, Tool};
use crate::text::plain;

const USUAL: u8 = 30;
/// One page of Discord's.
const MOST: u8 = 100;

/// Read the last messages of your chat, also those that were not sent to you.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadChat {
    limit: Option<u32>,
}

impl Tool for ReadChat {
    const NAME: &str = "read_chat";
    const NATURE: Nature = Nature::Reads;

    async fn run(self, Call { manager, actor, .. }: Call<'_>) -> Result {
        let count = self.limit.map_or(USUAL, |limit| limit.clamp(1, MOST.into()) as u8);
        let messages = manager.read_chat(actor, count).await?;
        let lines = messages.iter().map(|said| {
            json!({ "from": said.name, "id": said.author.to_string(), "at": plain::iso(said.message.sent_at()), "text": said.text })
                .to_string()
        });
        Ok(if messages.is_empty() {
            "(no messages)".to_owned()
        } else {
            lines.collect::<Vec<_>>().join("\n")
        }
        .into())
    }
}
