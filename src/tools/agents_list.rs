use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Call, Result, Tool};

/// List the agent ids and the models that you may spawn.
#[derive(Deserialize, JsonSchema)]
pub struct AgentsList {}

impl Tool for AgentsList {
    const NAME: &str = "agents_list";

    async fn run(self, Call { manager, actor, .. }: Call<'_>) -> Result {
        Ok(json!({ "agents": manager.agents_for(actor), "models": manager.models_for(actor.pass()) }).into())
    }
}
