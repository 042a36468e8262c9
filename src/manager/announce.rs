//! Who hears that a run has ended, and how.

use super::{Result, work::Work};
use crate::{
    domain::*,
    store::{Held, NewItem},
    text::results::Form,
};

impl Work<'_> {
    /// `held` are the results that the run's session has been given to tell.
    pub(super) async fn announce(
        &mut self,
        session: &Session,
        run: &Run,
        held: &[Held],
    ) -> Result<()> {
        match run.errand.audience {
            Audience::Chat => {
                // The results are about to be posted directly, which says more than the failure would.
                let only_relayed = held.iter().any(|held| held.id == run.item)
                    && !run.is_answered()
                    && !self.db.was_asked_more(run).await?;
                let form = if only_relayed && run.status != Status::Killed {
                    Form::Nothing
                } else {
                    Form::Plain
                };
                self.post_result(session, run, form).await
            }
            Audience::Thread | Audience::Direct => {
                let form = if run.errand.audience == Audience::Thread {
                    Form::InThread
                } else {
                    Form::Direct
                };
                self.post_result(session, run, form).await?;
                self.note_to_parent(session, run).await
            }
            Audience::Parent => self.report_upward(session, run).await,
            Audience::Call => self.wake_parent(run, &[Audience::Call]).await,
            Audience::Comparison => {
                self.post_result(session, run, Form::Direct).await?;
                self.finish_comparison(run).await
            }
            Audience::Nobody => Ok(()),
        }
    }

    async fn note_to_parent(&mut self, child: &Session, run: &Run) -> Result<()> {
        let Some(parent) = self.parent_of(child).await?.filter(|parent| !parent.is_archived())
        else {
            return Ok(());
        };
        let report = Report::new(child, run, Purpose::Note, child.privacy, self.now);
        self.hand_over(&parent, run, ItemKind::Context, run.errand, report).await
    }

    /// Gives a result to the nearest ancestor that is there to take it.
    async fn report_upward(&mut self, child: &Session, run: &Run) -> Result<()> {
        let mut privacy = child.privacy;
        let mut ancestor = self.parent_of(child).await?;
        while let Some(parent) = ancestor {
            let active = self.db.active_run(parent.id).await?;
            let is_waiting = active
                .as_ref()
                .is_some_and(|own| own.status == Status::Waiting && !parent.is_main());
            let asked = active.filter(|own| {
                let is_grandparent = child.parent != Some(parent.id);
                run.errand.parent_run == Some(own.id)
                    || (is_grandparent && own.errand.task == run.errand.task)
            });
            let converses = self.converses(&parent).await?;
            match asked {
                Some(own) if is_waiting || !converses => {
                    return self.give_finding(child, run, privacy, &parent, own).await;
                }
                _ if converses => return self.give_to_tell(child, run, privacy, &parent).await,
                _ => {}
            }
            if parent.privacy == Privacy::Sealed {
                privacy = Privacy::Sealed;
            }
            ancestor = self.parent_of(&parent).await?;
        }
        self.post_result(child, run, Form::Direct).await
    }

    async fn give_finding(
        &mut self,
        child: &Session,
        run: &Run,
        privacy: Privacy,
        parent: &Session,
        own: Run,
    ) -> Result<()> {
        if privacy == Privacy::Sealed || run.status == Status::Killed {
            self.post_result(child, run, Form::Direct).await?;
        }
        let report = Report::new(child, run, Purpose::BuildOn, privacy, self.now);
        self.hand_over(parent, run, ItemKind::Finding, own.errand, report).await?;
        self.wake_if_ready(own, &[Audience::Parent, Audience::Call]).await
    }

    async fn give_to_tell(
        &mut self,
        child: &Session,
        run: &Run,
        privacy: Privacy,
        parent: &Session,
    ) -> Result<()> {
        if run.outcome == Some(Outcome::Silence) {
            return Ok(());
        }
        // These need no model to tell them, or carry a button that a model cannot pass on.
        let speaks_for_itself = matches!(
            run.outcome,
            Some(Outcome::Killed | Outcome::Abandoned(_) | Outcome::Failed(Failure::Limit(_)))
        );
        if speaks_for_itself || privacy == Privacy::Sealed {
            self.post_result(child, run, Form::Direct).await?;
            let report = Report::new(child, run, Purpose::Note, privacy, self.now);
            return self.hand_over(parent, run, ItemKind::Context, run.errand, report).await;
        }
        let thread = self.db.binding_of(parent.id).await?.map(|binding| binding.thread);
        let chat = thread.filter(|&thread| thread == run.errand.chat).unwrap_or(parent.home.id);
        let errand = Errand { chat, audience: Audience::Chat, parent_run: None, ..run.errand };
        let report = Report::new(child, run, Purpose::Tell, privacy, self.now);
        self.hand_over(parent, run, ItemKind::Prompt, errand, report).await
    }

    async fn hand_over(
        &mut self,
        to: &Session,
        run: &Run,
        kind: ItemKind,
        errand: Errand,
        report: Report,
    ) -> Result<()> {
        let is_untold = report.purpose != Purpose::Note
            && report.outcome.is_some()
            && run.status != Status::Killed;
        let holds = is_untold.then_some(run.id);
        let input = Input::Report(Box::new(report));
        self.give(to, NewItem { source: Source::Report(run.id, to.id), kind, errand, input, holds })
            .await
            .map(drop)
    }

    /// Findings that an orchestrator's run ended without reading go on to its own parent.
    pub(super) async fn pass_on_findings(&mut self, orchestrator: &Session) -> Result<()> {
        let waiting = self.db.waiting_items(orchestrator.id).await?;
        for finding in waiting.iter().filter(|item| item.kind == ItemKind::Finding) {
            self.db.rewrite_item(finding.id, None).await?;
            if let Some((child, run)) = self.take_held(finding.id, finding.holds).await? {
                self.report_upward(&child, &run).await?;
            }
        }
        Ok(())
    }

    /// Wakes the run that asked for `child`, if it waits for nothing else of these kinds.
    pub(super) async fn wake_parent(&mut self, child: &Run, awaited: &[Audience]) -> Result<()> {
        let Some(parent_run) = child.errand.parent_run else { return Ok(()) };
        match self.db.run(parent_run).await? {
            Some(parent) => self.wake_if_ready(parent, awaited).await,
            None => Ok(()),
        }
    }

    async fn wake_if_ready(&mut self, run: Run, awaited: &[Audience]) -> Result<()> {
        if run.status == Status::Waiting && !self.awaits(&run, awaited).await? {
            self.enqueue(run).await?;
        }
        Ok(())
    }

    pub(super) async fn awaits(&mut self, run: &Run, kinds: &[Audience]) -> Result<bool> {
        let children = self.db.active_children(run.id).await?;
        Ok(children.iter().any(|child| kinds.contains(&child.errand.audience)))
    }

    /// After a run: the results that it told are done with, and those that nothing will tell are
    /// posted directly. So no result hinges on a model.
    pub(super) async fn review_held(
        &mut self,
        session: &Session,
        run: &Run,
        held: Vec<Held>,
    ) -> Result<()> {
        for held in
            held.iter().filter(|held| held.kind != ItemKind::Finding && held.read_by.is_some())
        {
            if run.is_answered() {
                self.db.release_hold(held.id).await?;
            } else if held.read_by == Some(run.id) && run.outcome != Some(Outcome::Silence) {
                self.post_held(held).await?;
            }
        }
        if !held.is_empty() {
            self.release_held(session.id).await?;
        }
        if session.is_main() { Ok(()) } else { self.release_task(run.errand.task).await }
    }

    /// For when a task has one child fewer that may yet report.
    pub(super) async fn release_task(&mut self, task: TaskId) -> Result<()> {
        for holder in self.db.holders(task).await? {
            self.release_held(holder).await?;
        }
        Ok(())
    }

    /// Posts the results that a session has kept silent about, once their task has nothing more coming.
    pub(super) async fn release_held(&mut self, holder: SessionId) -> Result<()> {
        let all = self.db.held_results(holder).await?;
        let reader = self.db.active_run(holder).await?.map(|run| run.id);
        let is_pending = |held: &Held| held.unread || (reader.is_some() && held.read_by == reader);
        for held in all.iter().filter(|held| !is_pending(held)) {
            // The run that it was for has ended, and its own announce speaks for it.
            if held.kind == ItemKind::Finding {
                self.db.release_hold(held.id).await?;
                continue;
            }
            let runs = self.db.active_runs_of(held.task).await?;
            let more_coming = all.iter().any(|other| other.task == held.task && is_pending(other))
                || runs
                    .iter()
                    .any(|run| run.session != holder && run.errand.audience == Audience::Parent);
            if !more_coming {
                self.post_held(held).await?;
            }
        }
        Ok(())
    }

    async fn post_held(&mut self, held: &Held) -> Result<()> {
        match self.take_held(held.id, Some(held.holds)).await? {
            Some((child, run)) => self.post_result(&child, &run, Form::Direct).await,
            None => Ok(()),
        }
    }

    async fn take_held(
        &mut self,
        item: ItemId,
        run: Option<RunId>,
    ) -> Result<Option<(Session, Run)>> {
        let Some(run) = run else { return Ok(None) };
        self.db.release_hold(item).await?;
        let Some(run) = self.db.run(run).await? else { return Ok(None) };
        Ok(self.db.session(run.session).await?.map(|child| (child, run)))
    }

    async fn parent_of(&mut self, session: &Session) -> Result<Option<Session>> {
        match session.parent {
            Some(parent) => Ok(self.db.session(parent).await?),
            None => Ok(None),
        }
    }
}
