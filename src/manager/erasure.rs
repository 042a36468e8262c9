//! `/forget`, deleted messages and `retention`.

use super::{Manager, Pass, Result, stopping::Farewell, work::Work};
use crate::domain::*;

impl Manager {
    /// Erases the caller's sub-agents and messages in this server or DM. Gives how many sub-agents.
    pub async fn forget(&self, pass: &Pass) -> Result<usize> {
        let caller = &pass.caller;
        let mut work = self.begin(caller.scope()).await?;
        let own = work.db.subagents_created_by(caller.scope(), caller.id()).await?;
        // First, as the notices of their end would carry their labels back into the database.
        work.db.erase_labels(caller.scope(), caller.id()).await?;
        for session in own.iter().filter(|session| !session.is_archived()) {
            let session = work.session(session.id).await?;
            work.kill(&session, Farewell::Posted).await?;
        }
        work.stop_member(caller.id()).await?;
        for session in &own {
            work.db.erase_session(session.id).await?;
        }
        // Anyone may ask, served or not, so asking with nothing stored must cost nothing.
        if !work.db.erase_member(caller.scope(), caller.id()).await? && own.is_empty() {
            return Ok(0);
        }
        work.audit(caller, Action::Forgot).await?;
        work.commit_erasure().await.map(|()| own.len())
    }

    /// Messages that were deleted in Discord leave every transcript. One not read yet never is.
    pub async fn erase_messages(&self, scope: Scope, messages: &[MessageId]) -> Result<()> {
        let mut work = self.begin(scope).await?;
        let mut erased = false;
        for &message in messages {
            if work.db.may_hold(scope, message).await? {
                work.withdraw_message(message).await?;
                work.db.erase_message(scope, message).await?;
                erased = true;
            }
        }
        if erased { work.commit_erasure().await } else { work.commit().await }
    }

    pub(super) async fn erase_archived(&self, sessions: Vec<Session>) -> Result<()> {
        for session in sessions {
            let mut work = self.begin(session.scope).await?;
            // `/focus` may just have restored it.
            if work.db.session(session.id).await?.is_some_and(|session| session.is_archived()) {
                work.db.erase_session(session.id).await?;
                work.db.owe_rewrite().await?;
            }
            work.commit().await?;
        }
        self.store.scrub().await?;
        self.sweep_files().await
    }
}

impl Work<'_> {
    async fn commit_erasure(mut self) -> Result<()> {
        let manager = self.manager;
        self.db.owe_rewrite().await?;
        self.commit().await?;
        manager.store.scrub().await?;
        manager.sweep_files().await
    }

    async fn withdraw_message(&mut self, message: MessageId) -> Result<()> {
        let waiting = self.db.waiting_items_in(self.scope).await?;
        let Some(item) = waiting.iter().find(|item| item.message == Some(message)) else {
            return Ok(());
        };
        self.db.rewrite_item(item.id, None).await?;
        match self.db.active_run(item.session).await?.filter(|run| run.item == item.id) {
            Some(mut run) => {
                run.errand.audience = Audience::Nobody;
                self.end_run(run, Outcome::Killed).await
            }
            None => Ok(()),
        }
    }

    /// Ends everything that works, or is about to, for a member.
    pub(super) async fn stop_member(&mut self, member: UserId) -> Result<()> {
        let (runs, items) = (
            self.db.active_runs_in(self.scope).await?,
            self.db.waiting_items_in(self.scope).await?,
        );
        let errands = runs
            .iter()
            .map(|run| (run.session, run.errand))
            .chain(items.iter().map(|item| (item.session, item.errand)));
        for (session, _) in errands.filter(|(_, errand)| errand.requester == member) {
            let session = self.session(session).await?;
            self.stop_runs(&session, Some(member)).await?;
        }
        Ok(())
    }
}
