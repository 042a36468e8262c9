use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Call, Result, Tool, given, mend, sessions};
use crate::manager::Urgency;

/// List your sub-agents, steer one with a message that it reads at once, or kill one (or `all`).
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Subagents {
    action: Action,
    /// A number, label or session key.
    target: Option<String>,
    message: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Steer,
    Kill,
}

impl Tool for Subagents {
    const NAME: &str = "subagents";

    async fn run(self, call: Call<'_>) -> Result {
        match (self.action, given(self.target), given(self.message)) {
            (Action::List, ..) => sessions::list(call).await,
            (Action::Steer, Some(target), Some(message)) => {
                sessions::send(call, &target, &message, Urgency::Now).await
            }
            (Action::Steer, ..) => {
                mend("`steer` needs `target` and `message`. Call again with both.")
            }
            (Action::Kill, Some(target), _) => Ok(
                json!({ "status": "ok", "killed": call.manager.kill(call.actor, &target).await? })
                    .into(),
            ),
            (Action::Kill, None, _) => {
                mend("`kill` needs `target`. Call again with one, or with \"all\".")
            }
        }
    }
}
