//! What the runner asks for: a run's next step, and that its outcome be stored.

use super::{
    Manager, Pass, Reservation, Result, Slot,
    posting::Stage,
    work::{Effect, Work},
};
use crate::{
    config::AnnounceStep,
    domain::*,
    text::{prompt, results},
};

/// A running run, with all that its next model call or its open tool calls need.
pub struct Step {
    pub run: Run,
    pub session: Session,
    /// The requester's.
    pub pass: Pass,
    /// The transcript after the summary.
    pub lines: Vec<Line>,
    /// Entries that the summary covers, and that the model still gets word for word.
    pub pinned: Vec<Line>,
}

impl Step {
    pub fn rights(&self) -> &Rights {
        &self.pass.rights
    }

    /// The run's own entries, newest first.
    pub fn own_entries(&self) -> impl Iterator<Item = &Entry> {
        self.lines
            .iter()
            .rev()
            .take_while(|line| line.run == Some(self.run.id))
            .map(|line| &line.entry)
    }

    pub fn is_announce_step(&self) -> bool {
        let last =
            self.own_entries().find(|entry| !matches!(entry, Entry::Input(Input::Report(_))));
        last == Some(&Entry::Input(Input::Cue(Cue::Report)))
    }
}

/// What a reply means for its run.
pub enum Verdict {
    CallsTools,
    Answers(Outcome),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Continue,
    /// The run has ended or is waiting, and its slot is free.
    Leave,
}

impl Manager {
    /// Claims the run if this is its slot's first step, and has it read what is waiting. Starting
    /// and resuming are the same: the transcript says what comes next.
    pub async fn next_step(&self, slot: &mut Slot) -> Result<Option<Step>> {
        let mut work = self.begin(slot.ticket.scope).await?;
        let expected = if slot.has_claimed() { Status::Running } else { Status::Queued };
        let Some(mut run) = work.db.run(slot.run()).await?.filter(|run| run.status == expected)
        else {
            return Ok(None);
        };
        let session = work.session(run.session).await?;
        let mut task = work.db.task(run.errand.task).await?;
        if let Some((doomed, outcome)) = work.reason_to_end(&run, &task).await? {
            work.end_run(doomed, outcome).await?;
            return work.commit().await.map(|()| None);
        }
        if run.crashes < CRASHES_BEFORE_ALONE {
            slot.allow_company();
        }
        run.status = Status::Running;
        if run.started_at.is_none() {
            run.started_at = Some(work.now);
            run.deadline = session.run_timeout.after(work.now);
            work.effects.extend(run.deadline.map(Effect::Alarm));
        }
        let mut lines = work.db.recent_lines(&session).await?;
        work.read_inbox(&mut run, &mut lines).await?;
        work.db.save_run(&run).await?;
        if run.errand.task != task.id {
            work.release_task(task.id).await?;
            task = work.db.task(run.errand.task).await?;
        }
        let mut pinned = Vec::new();
        if session.summarised > session.reset_after {
            pinned = work.db.pinned_lines(&session, &run).await?;
            pinned.retain(|line| line.id <= session.summarised);
        }
        work.commit().await?;
        slot.begin_step();
        let pass = Pass {
            rights: self.rights(&task.caller),
            caller: task.caller,
            settings: ServerSettings::default(),
        };
        Ok(Some(Step { run, session, pass, lines, pinned }))
    }

    /// Opens a transaction for a step's outcome, unless its run has been ended meanwhile.
    pub(super) async fn resume_step(&self, step: &Step) -> Result<Option<(Work<'_>, Run)>> {
        let mut work = self.begin(step.run.scope).await?;
        Ok(work.still_running(step).await?.map(|run| (work, run)))
    }

    pub async fn store_reply(
        &self,
        step: &Step,
        (reservation, used): (Reservation, Tokens),
        reply: Reply,
        verdict: Verdict,
    ) -> Result<Flow> {
        let mut work = self.begin(step.run.scope).await?;
        work.settle(reservation, used).await?;
        let mut flow = Flow::Leave;
        if let Some(mut run) = work.still_running(step).await? {
            run.choice.model = reply.model.clone();
            (run.steps, run.crashes) = (run.steps + 1, 0);
            work.db.add_entry(&run, Entry::Reply(reply), work.now).await?;
            flow = match verdict {
                Verdict::CallsTools => work.db.save_run(&run).await.map(|()| Flow::Continue)?,
                Verdict::Answers(outcome) => work.conclude(step, run, outcome).await?,
            };
        }
        work.commit().await.map(|()| flow)
    }

    pub async fn store_tool_result(&self, step: &Step, result: ToolResult) -> Result<()> {
        let Some((mut work, run)) = self.resume_step(step).await? else { return Ok(()) };
        work.db.add_entry(&run, Entry::ToolResult(result), work.now).await?;
        work.db.save_run(&Run { crashes: 0, ..run }).await?;
        work.commit().await
    }

    pub async fn store_summary(
        &self,
        step: &Step,
        (reservation, used): (Reservation, Tokens),
        summary: &str,
        up_to: EntryId,
    ) -> Result<()> {
        let mut work = self.begin(step.run.scope).await?;
        work.settle(reservation, used).await?;
        work.db.save_summary(&step.session, summary, up_to).await?;
        work.commit().await
    }

    /// Gives up the slot until one of the run's open calls can go on.
    pub async fn wait_for_calls(&self, step: &Step, awaited: &[Awaited]) -> Result<Flow> {
        let Some((mut work, run)) = self.resume_step(step).await? else { return Ok(Flow::Leave) };
        let waiting = work.db.waiting_items(run.session).await?;
        let mut must_wait = !waiting.iter().any(|item| item.kind == ItemKind::Steer);
        for awaited in awaited {
            must_wait &= match awaited {
                Awaited::Children => work.awaits(&run, &[Audience::Call]).await?,
                Awaited::Approval(id) => work.is_open(*id).await?,
            };
        }
        if !must_wait {
            return Ok(Flow::Continue);
        }
        work.db.save_run(&Run { status: Status::Waiting, crashes: 0, ..run }).await?;
        work.commit().await.map(|()| Flow::Leave)
    }

    /// Shows the answer so far, which has passed the output filter.
    pub async fn preview(&self, step: &Step, text: &str) -> Result<()> {
        let Some((mut work, run)) = self.resume_step(step).await? else { return Ok(()) };
        work.show(&run, &results::preview(text), Stage::Draft).await?;
        work.commit().await
    }

    pub async fn fail(&self, slot: &Slot, failure: Failure) -> Result<()> {
        let mut work = self.begin(slot.ticket.scope).await?;
        if let Some(run) = work.db.run(slot.run()).await?.filter(|run| run.status.is_active()) {
            work.end_run(run, Outcome::Failed(failure)).await?;
        }
        work.commit().await
    }
}

impl Work<'_> {
    pub(super) async fn still_running(&mut self, step: &Step) -> Result<Option<Run>> {
        Ok(self.db.run(step.run.id).await?.filter(|run| run.status == Status::Running))
    }

    /// Why the run must not take another step, with the run to end: itself, or one that waits for it.
    async fn reason_to_end(&mut self, run: &Run, task: &Task) -> Result<Option<(Run, Outcome)>> {
        if run.deadline.is_some_and(|deadline| deadline <= self.now) {
            return Ok(Some((run.clone(), Outcome::Timeout)));
        }
        if run.crashes >= CRASHES_BEFORE_ABANDONED {
            return Ok(Some((run.clone(), Outcome::Abandoned(Abandoned::Crashes))));
        }
        if run.status != Status::Queued || !self.is_stale(task) {
            return Ok(None);
        }
        // The whole tree gets one notice, from its top.
        let mut top = run.clone();
        while let Some(parent) = top.errand.parent_run.filter(|_| top.errand.audience.is_awaited())
            && let Some(parent) =
                self.db.run(parent).await?.filter(|parent| parent.status.is_active())
        {
            top = parent;
        }
        Ok(Some((top, Outcome::Abandoned(Abandoned::TooOld))))
    }

    async fn read_inbox(&mut self, run: &mut Run, lines: &mut Vec<Line>) -> Result<()> {
        let waiting = self.db.waiting_items(run.session).await?;
        let open: Vec<ToolCall> =
            unanswered(lines, run.id).into_iter().map(|(.., call)| call.clone()).collect();
        if !open.is_empty() {
            if !waiting.iter().any(|item| item.kind == ItemKind::Steer) {
                return Ok(());
            }
            self.halt_children(run, |audience| audience == Audience::Call).await?;
            self.withdraw_approvals(run.session).await?;
            for call in open {
                lines.push(
                    self.db
                        .add_entry(run, Entry::ToolResult(prompt::broken_off(&call)), self.now)
                        .await?,
                );
            }
        }
        for item in readable(&run.errand, &waiting) {
            // From here on the run does what the steerer wants, so it is on their rights and budget.
            if item.kind == ItemKind::Steer && item.errand.requester != run.errand.requester {
                (run.errand.requester, run.errand.task) = (item.errand.requester, item.errand.task);
            }
            lines.extend(self.db.read_item(item, run, self.now).await?);
        }
        if lines.last().is_none_or(|line| matches!(line.entry, Entry::Reply(_))) {
            lines.push(
                self.db.add_entry(run, Entry::Input(Input::Cue(Cue::Resume)), self.now).await?,
            );
        }
        Ok(())
    }

    /// The model has answered. That ends the run, unless there is more for it to hear or to say.
    pub(super) async fn conclude(
        &mut self,
        step: &Step,
        mut run: Run,
        outcome: Outcome,
    ) -> Result<Flow> {
        if !step.session.is_main() {
            let session = self.session(run.session).await?;
            let waiting = self.db.waiting_items(run.session).await?;
            let has = |kind| waiting.iter().any(|item| item.kind == kind);
            if !has(ItemKind::Steer)
                && self.awaits(&run, &[Audience::Parent]).await?
                && !self.converses(&session).await?
            {
                run.status = Status::Waiting;
                self.show(&run, &[], Stage::Final).await?;
                return Ok(self.db.save_run(&run).await.map(|()| Flow::Leave)?);
            }
            let must_read = has(ItemKind::Steer) || has(ItemKind::Finding);
            let must_report =
                !must_read && !step.is_announce_step() && self.wants_report(&run, &outcome);
            if must_report {
                self.db.add_entry(&run, Entry::Input(Input::Cue(Cue::Report)), self.now).await?;
            }
            if must_read || must_report {
                return Ok(self.db.save_run(&run).await.map(|()| Flow::Continue)?);
            }
        }
        self.end_run(run, outcome).await.map(|()| Flow::Leave)
    }

    fn wants_report(&self, run: &Run, outcome: &Outcome) -> bool {
        let is_empty = matches!(outcome, Outcome::NoOutput { .. });
        match run.errand.audience {
            Audience::Thread | Audience::Direct | Audience::Parent => {
                is_empty || self.manager.config.subagents.announce_step == AnnounceStep::Always
            }
            Audience::Call | Audience::Comparison => is_empty,
            Audience::Chat | Audience::Nobody => false,
        }
    }
}
