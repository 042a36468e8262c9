//! Writing to the outbox.

use std::time::Duration;

use super::{
    Result,
    work::{Effect, Work},
};
use crate::{
    domain::*,
    store::Address,
    text::{
        notices,
        results::{self, Form},
    },
};

/// A result that took longer than this notifies its requester.
const PING_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Draft,
    Final,
}

impl Work<'_> {
    pub(super) async fn notify(&mut self, chat: ChatId, post: Post) -> Result<()> {
        self.post(Destination::Chat(chat), post).await
    }

    pub(super) async fn post(&mut self, destination: Destination, post: Post) -> Result<()> {
        self.effects.push(Effect::Deliver(destination));
        let address = Address { scope: self.scope, destination, result_of: None };
        Ok(self.db.add_post(address, &post, None).await.map(drop)?)
    }

    pub(super) async fn post_result(
        &mut self,
        session: &Session,
        run: &Run,
        mut form: Form,
    ) -> Result<()> {
        if let Some(Outcome::Failed(Failure::Limit(limit))) = &run.outcome
            && form != Form::Nothing
            && !self.limit_is_news(run.errand.requester, limit).await?
            && form == Form::Plain
        {
            form = Form::Nothing;
        }
        let posts = results::posts(session, run, form, self.now);
        self.show(run, &posts, Stage::Final).await?;
        if posts.is_empty()
            || run.status == Status::Killed
            || run.errand.audience == Audience::Comparison
        {
            return Ok(());
        }
        self.ping_if_slow(run).await
    }

    /// In a message of its own, as an edit notifies no one.
    pub(super) async fn ping_if_slow(&mut self, run: &Run) -> Result<()> {
        let task = self.db.task(run.errand.task).await?;
        if self.now.since(task.created_at) > PING_AFTER && matches!(self.scope, Scope::Server(_)) {
            self.notify(run.errand.chat, notices::ping(run.errand.requester)).await?;
        }
        Ok(())
    }

    /// Makes the run's messages look like `posts`: its drafts are revised, and the surplus deleted.
    pub(super) async fn show(&mut self, run: &Run, posts: &[Post], stage: Stage) -> Result<()> {
        let destination = Destination::Chat(run.errand.chat);
        let draft = |part: usize| (stage == Stage::Draft).then_some(part as u32);
        let mut revised = 0;
        for row in self.db.drafts(run.id).await? {
            // A draft in another chat is from before the session was moved.
            let post = posts.get(revised).filter(|_| row.destination == destination);
            self.db.revise_post(&row, post, post.and(draft(revised))).await?;
            self.effects.push(Effect::Deliver(row.destination));
            revised += usize::from(post.is_some());
        }
        let address = Address {
            scope: self.scope,
            destination,
            result_of: Some((run.id, run.errand.requester)),
        };
        for (part, post) in posts.iter().enumerate().skip(revised) {
            self.db.add_post(address, post, draft(part)).await?;
            self.effects.push(Effect::Deliver(destination));
        }
        Ok(())
    }
}
