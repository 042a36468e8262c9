//! Several models at once: `/compare`, and `model_spawn`'s waiting form.

use super::{Actor, Manager, Pass, Result, Spawn, Try, work::Work};
use crate::{
    domain::*,
    text::{notices, results},
};

pub const MAX_COMPARED: usize = 10;

pub type Contestant = (Session, Run);

impl Manager {
    /// Gives the thread in which the answers will stand.
    pub async fn compare(&self, pass: &Pass, task: &str, models: &str) -> Result<Chat> {
        let typed: Vec<&str> =
            models.split([',', ';', ' ']).filter(|name| !name.is_empty()).collect();
        if !(2..=MAX_COMPARED).contains(&typed.len()) {
            return Err(Refusal::ModelCount.into());
        }
        let (actor, caller) = (Actor::Member(pass), pass.caller.clone());
        self.platform.check_thread(&caller).map_err(Refusal::Thread)?;
        let mut work = self.begin(caller.scope()).await?;
        let parent = work.parent_for(actor).await?;
        let mut sessions = Vec::new();
        for typed in typed {
            let model = self.model_named(pass, typed)?;
            let request = Spawn {
                task: task.to_owned(),
                label: Some(model.id().to_owned()),
                model: Some(model.0),
                audience: Some(Audience::Comparison),
                ..Spawn::default()
            };
            sessions.push(work.add_child(actor, &parent, &request).await?.0);
        }
        let opening = Opening {
            name: notices::comparison_name(&sessions, task),
            greeting: notices::comparison_greeting(caller.id(), sessions.len(), task),
            sessions: sessions.iter().map(|session| session.id).collect(),
            purpose: OpeningFor::Comparison,
            asked_at: work.now,
            after: None,
            on: None,
            caller,
        };
        let id = work.db.add_opening(&opening).await?;
        work.commit().await?;
        self.open(id, &opening, Try::First).await
    }

    /// Starts all of a call's children or none. Repeating the call gives them as they are now.
    pub async fn spawn_for_call(
        &self,
        actor: Actor<'_>,
        requests: Vec<Spawn>,
    ) -> Result<Vec<Contestant>> {
        let mut work = self.begin(actor.caller().scope()).await?;
        let mut children = work.spawned_before(actor).await?;
        if children.is_empty() {
            let parent = work.parent_for(actor).await?;
            for request in requests {
                let request = Spawn { audience: Some(Audience::Call), ..request };
                children.push(work.add_child(actor, &parent, &request).await?);
            }
        }
        work.commit().await.map(|()| children)
    }
}

impl Work<'_> {
    /// Posts the table once the last answer is in.
    pub(super) async fn finish_comparison(&mut self, ended: &Run) -> Result<()> {
        let mut runs = self.db.compared_runs(ended.errand.task).await?;
        runs.retain(|run| run.errand.audience == Audience::Comparison);
        if runs.is_empty() || runs.iter().any(|run| run.status.is_active()) {
            return Ok(());
        }
        self.notify(ended.errand.chat, results::comparison_table(&runs, self.now)).await?;
        self.ping_if_slow(ended).await
    }
}
