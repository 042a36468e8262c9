use schemars::JsonSchema;
use serde::Deserialize;

use std::time::Duration;

use serde_json::json;

use super::{Call, Nature, Result, Tool, exec, mend};
use crate::text::plain::clip;

const LONGEST_WAIT_SECONDS: u32 = 300;
const SHOWN_OF_COMMAND: usize = 200;

/// List your background commands, poll one for new output, or kill one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Process {
    action: Action,
    id: Option<String>,
    /// Seconds that `poll` waits for it to end.
    wait: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Poll,
    Kill,
}

impl Tool for Process {
    const NAME: &str = "process";
    /// Its effects are on jobs, which no restart leaves.
    const NATURE: Nature = Nature::Reads;

    async fn run(self, call: Call<'_>) -> Result {
        let (workspaces, session) = (&call.manager.workspaces, call.step.session.id);
        let jobs = workspaces.jobs(session);
        let named = jobs.iter().find(|job| Some(&job.id) == self.id.as_ref());
        let (job, ending) = match (self.action, named) {
            (Action::List, _) => {
                let listed = jobs.iter().map(|job| {
                    let command = clip(&job.script, SHOWN_OF_COMMAND);
                    json!({ "id": job.id, "command": command, "state": exec::state(job.ending()) })
                });
                return Ok(json!({ "commands": listed.collect::<Vec<_>>() }).into());
            }
            (_, None) => {
                return mend(
                    "No background command has that `id`. They end when the bot restarts.",
                );
            }
            (Action::Kill, Some(job)) => {
                job.stop();
                (job, Some(job.ended().await))
            }
            (Action::Poll, Some(job)) => {
                let wait =
                    Duration::from_secs(self.wait.unwrap_or(0).min(LONGEST_WAIT_SECONDS).into());
                (job, tokio::time::timeout(wait, job.ended()).await.ok())
            }
        };
        if ending.is_some() {
            workspaces.drop_job(session, job);
        }
        Ok(exec::report(job, ending).into())
    }
}
