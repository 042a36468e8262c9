//! Who may use a coding agent, and what is stored of its turns.
//!
//! **Invariant:** a prompt is marked as sent, on disk, before it is sent. A run that finds its own
//! mark ends as unknown. Tested by `a_prompt_that_a_crash_interrupted_is_not_sent_again`.

use super::{
    Actor, Context, Flow, Manager, Pass, Result, Sandboxing, Spawn, Step, Verdict,
    work::{Effect, Work},
};
use crate::{domain::*, text::harnesses};

/// Whether a harness that is about to be prompted knows what its session has said so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recall {
    Whole,
    /// There is nothing to know yet.
    New,
    Lost,
}

/// What a harness's run does next.
pub enum Clearance {
    Prompt(Option<HarnessSession>),
    /// It has ended, or is paused.
    Leave,
}

impl Manager {
    /// A harness is the owner's unless it is granted.
    pub(super) fn may_instruct(&self, pass: &Pass, agent: &AgentId) -> bool {
        self.config.harness(agent).is_none() || pass.rights.was_granted_agent(agent)
    }

    pub(super) fn check_may_instruct(&self, pass: &Pass, session: &Session) -> Result<()> {
        Ok(self.may_instruct(pass, &session.agent).then_some(()).ok_or(Refusal::AgentNotGranted)?)
    }

    /// The agent of a spawn that asks for a harness and names none, if there is only one.
    pub(super) fn only_harness(&self, actor: Actor<'_>) -> Result<AgentId> {
        let mut allowed = self.agents_for(actor);
        allowed.retain(|id| self.config.harness(id).is_some());
        match &allowed[..] {
            [] => Err(Refusal::AgentNotGranted.into()),
            [only] => Ok(only.clone()),
            _ => Err(Refusal::UnknownAgent(allowed).into()),
        }
    }

    /// Refuses what a spawn asks for and its agent's runtime could not keep to.
    pub(super) fn runtime_for(&self, agent: &AgentId, request: &Spawn) -> Result<Runtime> {
        let runtime = self.config.harness(agent).map_or(Runtime::Subagent, |_| Runtime::Acp);
        let unfit = [
            (request.runtime.is_some_and(|asked| asked != runtime), Refusal::WrongRuntime),
            (request.sandbox == Sandboxing::Require, Refusal::NotSandboxed),
            (request.model.is_some(), Refusal::NotForHarness("model")),
            (request.thinking.is_some(), Refusal::NotForHarness("thinking")),
            (request.tools.is_some(), Refusal::NotForHarness("tools")),
            // The conversation holds the words of members who were granted nothing.
            (request.context == Context::Fork, Refusal::NotForHarness("context: fork")),
        ];
        let checked = if runtime == Runtime::Acp { unfit.len() } else { 1 };
        match unfit.into_iter().take(checked).find(|(is_asked, _)| *is_asked) {
            Some((_, refusal)) => Err(refusal.into()),
            None => Ok(runtime),
        }
    }

    /// Comes before a harness is started or prompted.
    pub async fn clear_prompt(&self, step: &Step) -> Result<Clearance> {
        let Some((mut work, run)) = self.resume_step(step).await? else {
            return Ok(Clearance::Leave);
        };
        let kept = work.db.harness_session(run.session).await?;
        if kept.as_ref().is_some_and(|kept| kept.answering == Some(run.id)) {
            work.end_run(run, Outcome::Abandoned(Abandoned::Interrupted)).await?;
        } else if !self.may_instruct(&step.pass, &step.session.agent) {
            work.end_run(run, Outcome::Failed(Failure::Harness(HarnessFault::NotGranted))).await?;
        } else if work.db.settings(run.scope).await?.paused_at.is_some() {
            work.db.save_run(&Run { status: Status::Queued, ..run }).await?;
        } else {
            return work.commit().await.map(|()| Clearance::Prompt(kept));
        }
        work.commit().await.map(|()| Clearance::Leave)
    }

    /// Marks all of the step's input as sent to the conversation `name`. Gives whether to send it.
    pub async fn start_prompt(&self, step: &Step, name: &str, recall: Recall) -> Result<bool> {
        let Some((mut work, run)) = self.resume_step(step).await? else { return Ok(false) };
        let kept = HarnessSession {
            name: name.to_owned(),
            revision: step.session.revision,
            sent: step.lines.last().map_or(EntryId(0), |line| line.id),
            answering: Some(run.id),
        };
        work.db.save_harness_session(run.session, &kept).await?;
        work.db.renew_task(run.errand.task, work.now).await?;
        if recall == Recall::Lost && run.errand.audience != Audience::Nobody {
            work.notify(run.errand.chat, harnesses::started_afresh(&step.session)).await?;
        }
        work.commit().await?;
        self.store.sync().await?;
        Ok(true)
    }

    pub async fn tell_chat(&self, step: &Step, notice: Post) -> Result<()> {
        let Some((mut work, run)) = self.resume_step(step).await? else { return Ok(()) };
        work.notify(run.errand.chat, notice).await?;
        work.commit().await
    }

    /// Adds what a harness has said and done so far to the transcript.
    pub async fn store_progress(&self, step: &Step, entries: Vec<Entry>) -> Result<()> {
        let Some((mut work, run)) = self.resume_step(step).await? else { return Ok(()) };
        for entry in entries {
            work.db.add_entry(&run, entry, work.now).await?;
        }
        work.commit().await
    }

    /// Stores the last words of a turn. One that was broken off has no verdict, and its run goes on.
    pub async fn finish_prompt(
        &self,
        step: &Step,
        reply: Reply,
        verdict: Option<Verdict>,
    ) -> Result<Flow> {
        let Some((mut work, mut run)) = self.resume_step(step).await? else {
            return Ok(Flow::Leave);
        };
        (run.steps, run.crashes) = (run.steps + 1, 0);
        work.db.mark_harness_answered(run.session).await?;
        work.withdraw_approvals(run.session).await?;
        work.db.add_entry(&run, Entry::Reply(reply), work.now).await?;
        let flow = match verdict {
            Some(Verdict::Answers(outcome)) => work.conclude(step, run, outcome).await?,
            _ => work.db.save_run(&run).await.map(|()| Flow::Continue)?,
        };
        work.commit().await.map(|()| flow)
    }
}

impl Work<'_> {
    /// Before anything of a message is counted or kept.
    pub(super) async fn check_may_write(&mut self, pass: &Pass, to: &Binding) -> Result<()> {
        if !self.manager.config.has_harnesses() {
            return Ok(());
        }
        let session = self.session(to.session).await?;
        self.manager.check_may_instruct(pass, &session)
    }

    /// For a pause. We see none of a harness's model calls, so its whole turn is broken off.
    pub(super) async fn interrupt_harnesses(&mut self) -> Result<()> {
        for run in self.db.active_runs_in(self.scope).await? {
            let session = self.session(run.session).await?;
            if self.manager.config.harness(&session.agent).is_some() {
                self.effects.push(Effect::Interrupt(run.id));
            }
        }
        Ok(())
    }
}
