use schemars::JsonSchema;
use serde::Deserialize;

use std::time::Duration;

use super::{Call, Files, Nature, Result, Tool, mend};
use crate::{
    domain::*,
    workspace::{Ending, Job},
};

/// Linux takes 128 KiB in one argument.
const LONGEST_COMMAND: usize = 100_000;

/// Run a shell command in your workspace. Only files there last from one command to the next.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exec {
    command: String,
    /// Seconds.
    timeout: Option<u32>,
    /// Return at once, and follow it with `process`.
    background: Option<bool>,
}

impl Tool for Exec {
    const NAME: &str = "exec";
    const NATURE: Nature = Nature::Acts;
    const FILES: Files = Files::Used;

    async fn concern(&self, call: Call<'_>) -> Result<Option<Concern>> {
        let sandbox = call.manager.config.sandbox(&call.step.session.agent);
        Ok((sandbox == Sandbox::Off).then_some(Concern::Unsandboxed))
    }

    fn shown(&self) -> Option<(String, Option<String>)> {
        let note =
            (self.background == Some(true)).then(|| "It would go on in the background.".into());
        Some((self.command.clone(), note))
    }

    async fn run(self, call: Call<'_>) -> Result {
        if self.command.trim().is_empty() || self.command.len() > LONGEST_COMMAND {
            return mend(&format!("`command` takes 1 to {LONGEST_COMMAND} bytes."));
        }
        let (workspaces, session) = (&call.manager.workspaces, &call.step.session);
        let (caps, in_background) = (call.manager.config.tools.exec, self.background == Some(true));
        let cap = if in_background { caps.background_timeout } else { caps.timeout };
        let wanted = self.timeout.filter(|&seconds| seconds > 0);
        let wanted = wanted.map(|seconds| Duration::from_secs(seconds.into()));
        let time = cap.duration().into_iter().chain(wanted).min();
        if in_background {
            workspaces.check_room(session.id)?;
        }
        let job = workspaces.start(session, &self.command, time).await?;
        if in_background {
            let result = serde_json::json!({ "status": "running", "id": job.id });
            workspaces.keep(session.id, job)?;
            return Ok(result.into());
        }
        let ending = job.ended().await;
        Ok(report(&job, Some(ending)).into())
    }
}

/// Its new output, and then how it stands.
pub(super) fn report(job: &Job, ending: Option<Ending>) -> String {
    match job.take_output().trim_end() {
        "" => format!("[{}]", state(ending)),
        output => format!("{output}\n[{}]", state(ending)),
    }
}

pub(super) fn state(ending: Option<Ending>) -> String {
    ending.map_or_else(|| "running".to_owned(), |ending| ending.to_string())
}
