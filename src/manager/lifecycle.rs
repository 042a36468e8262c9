//! How runs start and end.

use super::{
    Result,
    work::{Effect, Work},
};
use crate::{domain::*, store::NewItem};

/// How many notes of its children's results wait for a session. Older ones are dropped unread.
const WAITING_NOTES: u32 = 20;
/// The same for one member's asides, as whoever asks next pays for reading them.
const WAITING_ASIDES: u32 = 50;

impl Work<'_> {
    /// Puts an item in a session's inbox, and starts or interrupts a run as its kind asks. Gives a
    /// run that it started.
    pub(super) async fn give(&mut self, session: &Session, item: NewItem) -> Result<Option<Run>> {
        if self.db.add_item(session, &item, self.now).await?.is_none() {
            return Ok(None);
        }
        if item.kind == ItemKind::Context && matches!(item.source, Source::Message(_)) {
            let member = item.errand.requester;
            self.db.trim_asides(session.id, member, WAITING_ASIDES).await?;
            return Ok(None);
        }
        if !item.kind.starts_run() {
            self.db.trim_notes(session.id, WAITING_NOTES).await?;
            return Ok(None);
        }
        match self.db.active_run(session.id).await? {
            None => return self.start_next(session, Status::Queued).await,
            Some(run) if item.kind == ItemKind::Steer && run.status == Status::Waiting => {
                self.enqueue(run).await?
            }
            Some(run) if item.kind == ItemKind::Steer => {
                self.effects.push(Effect::Interrupt(run.id))
            }
            Some(_) => {}
        }
        Ok(None)
    }

    /// Starts a run for the first waiting prompt, in a session that has no active run.
    pub(super) async fn start_next(
        &mut self,
        session: &Session,
        status: Status,
    ) -> Result<Option<Run>> {
        let Some(item) = self.db.next_prompt(session.id).await? else { return Ok(None) };
        let choice = self.choice_for(session, item.errand.task).await?;
        let run = Run::new(session, &item, choice, status, self.now);
        self.db
            .add_run(&run, session.parent.filter(|_| run.errand.audience.is_delegated()))
            .await?;
        if status == Status::Queued {
            let ticket = self.manager.ticket(&mut self.db, &run).await?;
            self.effects.push(Effect::Enqueue(ticket));
        }
        if let Some(binding) = self.db.binding_of(session.id).await? {
            self.save_binding(&Binding { idle_since: None, ..binding }).await?;
        } else if !session.is_main() {
            self.db.set_rest(session.id, None, None).await?;
        }
        Ok(Some(run))
    }

    /// A reserved model that one member chose is not lent to the next who talks to the session.
    async fn choice_for(&mut self, session: &Session, task: TaskId) -> Result<Choice> {
        let mut session = session.clone();
        if let Some(model) = &session.preference.model
            && !self.manager.rights(&self.db.task(task).await?.caller).has_model(model)
        {
            session.preference.model = None;
        }
        Ok(self.manager.choice_of(&session))
    }

    pub(super) async fn enqueue(&mut self, mut run: Run) -> Result<()> {
        run.status = Status::Queued;
        self.db.save_run(&run).await?;
        let ticket = self.manager.ticket(&mut self.db, &run).await?;
        self.effects.push(Effect::Enqueue(ticket));
        Ok(())
    }

    /// Ends an active run with all that follows: its children, its announce, the session's next run.
    pub(super) async fn end_run(&mut self, mut run: Run, outcome: Outcome) -> Result<()> {
        let session = self.session(run.session).await?;
        if outcome == Outcome::Timeout {
            self.halt_descendants(&session).await?;
        } else if outcome.status() != Status::Success {
            let is_doomed = |audience: Audience| {
                audience == Audience::Call || (outcome.cascades() && audience.is_awaited())
            };
            self.halt_children(&run, is_doomed).await?;
        }
        self.close_run(&mut run, outcome).await?;
        let held = self.db.held_results(session.id).await?;
        self.announce(&session, &run, &held).await?;
        if !session.is_main() {
            self.pass_on_findings(&session).await?;
        }
        if session.mode == Mode::Run
            && let Some(binding) = self.db.binding_of(session.id).await?
        {
            self.db.delete_binding(binding.thread).await?;
        }
        if self.start_next(&session, Status::Queued).await?.is_none() {
            self.settle_down(&session).await?;
        }
        self.review_held(&session, &run, held).await
    }

    /// Writes the final state and nothing that follows from it.
    pub(super) async fn close_run(&mut self, run: &mut Run, outcome: Outcome) -> Result<()> {
        if outcome.cascades() {
            self.effects.push(Effect::EndJobs(run.session));
        }
        if outcome.status() != Status::Success {
            self.effects.push(Effect::Interrupt(run.id));
            self.withdraw_approvals(run.session).await?;
            self.drop_input(run).await?;
        }
        (run.status, run.outcome, run.ended_at) = (outcome.status(), Some(outcome), Some(self.now));
        self.effects.push(Effect::Record(run.clone().into()));
        Ok(self.db.save_run(run).await?)
    }

    /// What the run was asked goes into the transcript, marked as dropped. Left in the inbox it
    /// would start the same run again; unmarked, the next run would carry it out.
    async fn drop_input(&mut self, run: &Run) -> Result<()> {
        let waiting = self.db.waiting_items(run.session).await?;
        let is_unstarted = waiting.iter().any(|item| item.id == run.item);
        for item in readable(&run.errand, &waiting).into_iter().filter(|_| is_unstarted) {
            let is_own = item.id <= run.item || {
                let task = self.db.task(item.errand.task).await?;
                self.is_stale(&task)
            };
            if is_own && item.kind != ItemKind::Finding {
                self.db.read_item(item, run, self.now).await?;
            }
        }
        self.db.add_entry(run, Entry::Input(Input::Cue(Cue::Dropped)), self.now).await?;
        Ok(())
    }

    /// Whether the task is too old to be started, or taken up again, unasked.
    pub(super) fn is_stale(&self, task: &Task) -> bool {
        self.manager
            .config
            .recovery_max_age
            .after(task.touched_at)
            .is_some_and(|due| due <= self.now)
    }

    /// Starts the idle or the archive clock of a session that has nothing active.
    pub(super) async fn settle_down(&mut self, session: &Session) -> Result<()> {
        if let Some(binding) = self.db.binding_of(session.id).await? {
            return self.save_binding(&Binding { idle_since: Some(self.now), ..binding }).await;
        }
        if session.is_main() {
            return Ok(());
        }
        self.effects.push(Effect::EndJobs(session.id));
        let config = &self.manager.config;
        let (resting_since, archived_at, next) = match session.cleanup {
            Cleanup::Keep => (Some(self.now), None, config.subagents.archive_after),
            Cleanup::Delete => (None, Some(self.now), config.retention),
        };
        self.effects.extend(next.after(self.now).map(Effect::Alarm));
        Ok(self.db.set_rest(session.id, resting_since, archived_at).await?)
    }

    /// Whether people talk with the session, as against waiting for its one result.
    pub(super) async fn converses(&mut self, session: &Session) -> Result<bool> {
        Ok(session.is_main()
            || (session.mode == Mode::Session && self.db.binding_of(session.id).await?.is_some()))
    }
}

impl super::Manager {
    /// What the session's next run will use. A model that has left the config gives way to the agent's.
    pub(super) fn choice_of(&self, session: &Session) -> Choice {
        let agent = self.config.agent(&session.agent).unwrap_or(self.config.default_agent());
        let mut preference = session.preference.clone();
        preference.model.take_if(|model| self.config.model(model).is_none());
        preference.or_choice(&agent.choice)
    }
}
