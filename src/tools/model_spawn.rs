use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Call, Progress, Result, Tool, given, mend};
use crate::{
    domain::*,
    manager::{MAX_COMPARED, Spawn},
    text::{plain, prompt},
};

const DEFAULT_TIMEOUT_SECONDS: u32 = 120;

/// Use other models. `live` switches this session to `model` from its next run on. `spawn` runs
/// `task` on `model`, or each of `spawns` at once, and waits for the answers.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelSpawn {
    mode: Form,
    model: Option<String>,
    task: Option<String>,
    /// Put before the task.
    context: Option<String>,
    /// 1 to 10. Each takes the `task` and `context` above unless it has its own.
    spawns: Option<Vec<One>>,
    timeout_seconds: Option<u32>,
    cleanup: Option<Cleanup>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Form {
    Live,
    Spawn,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct One {
    model: String,
    task: Option<String>,
    label: Option<String>,
    context: Option<String>,
}

impl Tool for ModelSpawn {
    const NAME: &str = "model_spawn";

    async fn run(self, call: Call<'_>) -> Result {
        let spawns = match (self.mode, given(self.model), self.spawns) {
            (Form::Live, Some(model), None) => {
                let choice = call.manager.choose_model(call.actor, Some(&model), None).await?;
                return Ok(json!({ "status": "ok", "model": choice.model, "note": "It applies from the next run on." }).into());
            }
            (Form::Live, ..) => return mend("`mode: \"live\"` takes `model`, and no `spawns`."),
            (Form::Spawn, Some(model), None) => {
                vec![One { model, task: None, label: None, context: None }]
            }
            (Form::Spawn, None, Some(spawns)) if (1..=MAX_COMPARED).contains(&spawns.len()) => {
                spawns
            }
            (Form::Spawn, None, Some(_)) => {
                return mend("`spawns` takes 1 to 10 entries. Split more over several calls.");
            }
            (Form::Spawn, ..) => {
                return mend(
                    "`mode: \"spawn\"` takes either `model` or `spawns`. Give exactly one of them.",
                );
            }
        };
        let timeout =
            Duration::from_secs(self.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS).into());
        let mut requests = Vec::new();
        for one in spawns {
            let Some(task) = given(one.task).or_else(|| given(self.task.clone())) else {
                return mend(
                    "`task` is missing. Give it at the top level, or in every entry of `spawns`.",
                );
            };
            let context = given(one.context).or_else(|| given(self.context.clone()));
            requests.push(Spawn {
                label: Some(label_for(one.label.as_deref(), &task)),
                task: context
                    .map_or_else(|| task.clone(), |context| format!("{context}\n\n{task}")),
                model: Some(one.model),
                timeout: Some(Span::new(timeout)),
                cleanup: self.cleanup.unwrap_or(Cleanup::Delete),
                ..Spawn::default()
            });
        }
        let children = call.manager.spawn_for_call(call.actor, requests).await?;
        if children
            .iter()
            .any(|(_, run)| run.status.is_active() && run.errand.audience == Audience::Call)
        {
            return Ok(Progress::Waiting(Awaited::Children));
        }
        let results = children.iter().enumerate().map(|(index, (session, run))| {
            let output = match session.privacy {
                Privacy::Open if run.status.is_active() => "(it was moved to a thread, and answers there)".to_owned(),
                Privacy::Open => prompt::result_for_parent(run.outcome.as_ref()),
                Privacy::Sealed => prompt::result_for_parent(None),
            };
            let status = plain::status(run.status);
            json!({ "index": index, "label": session.label, "model": run.choice.model, "status": status, "output": output })
        });
        Ok(json!({ "results": results.collect::<Vec<_>>() }).into())
    }
}
