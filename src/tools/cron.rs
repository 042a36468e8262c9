use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Result, Tool, given, mend};
use crate::{
    domain::{CRON_TOOL, Schedule},
    manager::NewSchedule,
    text::{plain, schedules},
};

/// Schedule a task that a sub-agent does in this chat, list the schedules, or remove one by `label` or id.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cron {
    action: Action,
    task: Option<String>,
    /// `in 90m`, `2027-03-01 09:00`, `every 2h` or a 5-field cron expression.
    when: Option<String>,
    /// IANA name; default UTC.
    zone: Option<String>,
    label: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Add,
    List,
    Remove,
}

impl Tool for Cron {
    const NAME: &str = CRON_TOOL;

    async fn run(self, Call { manager, actor, .. }: Call<'_>) -> Result {
        let result = match (self.action, given(self.task).zip(given(self.when)), given(self.label))
        {
            (Action::Add, Some((task, when)), label) => {
                let new = NewSchedule {
                    task,
                    when,
                    label,
                    zone: given(self.zone),
                    ..NewSchedule::default()
                };
                json!({ "status": "ok", "schedule": describe(&manager.add_schedule(actor, new).await?) })
            }
            (Action::Add, ..) => {
                return mend("`add` needs `task` and `when`. Call again with both.");
            }
            (Action::List, ..) => {
                json!({ "schedules": Vec::from_iter(manager.schedules(actor).await?.iter().map(describe)) })
            }
            (Action::Remove, _, Some(label)) => {
                json!({ "status": "ok", "removed": manager.remove_schedule(actor, &label).await?.id })
            }
            (Action::Remove, ..) => return mend("`remove` needs `label`, which also takes an id."),
        };
        Ok(result.into())
    }
}

fn describe(schedule: &Schedule) -> Value {
    let Schedule { id, plan, next_at, .. } = schedule;
    json!({ "id": id, "label": plan.label, "when": schedules::when(&plan.when), "next": plain::iso(*next_at) })
}
