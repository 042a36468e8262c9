//! Writing to the outbox.

use std::time::Duration;

use super::{
    Result,
    work::{Effect, Work},
};
use crate::{
    domain::*,
    store::{Address, OutboxRow},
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

impl super::Manager {
    /// Deals with a row that its chat will never take. A result goes to its requester's DM, and to
    /// no other chat.
    pub async fn reroute(&self, refused: &OutboxRow) -> Result<()> {
        let mut work = self.begin(refused.scope).await?;
        let Some(row) = work.db.outbox_row(refused.id).await? else { return Ok(()) };
        let was_sent = refused
            .attempted
            .as_ref()
            .filter(|_| refused.message.is_none())
            .or(refused.post.as_ref());
        let to_dm = matches!(row.scope, Scope::Server(_)) && row.draft_part.is_none();
        match (row.run.zip(row.requester), row.destination, &row.post) {
            (None, ..) | (.., None) => work.db.delete_post(row.id).await?,
            // What was refused is an earlier form of it.
            (.., Some(post)) if Some(post) != was_sent && row.message.is_none() => {
                work.db.mark_unsent(row.id).await?
            }
            (.., Some(_)) if row.revision != refused.revision => {}
            (Some((run, requester)), Destination::Chat(chat), Some(_)) if to_dm => {
                let dm = Destination::Dm(requester);
                work.post(dm, notices::rerouted(chat)).await?;
                let address = Address {
                    scope: row.scope,
                    destination: dm,
                    result_of: Some((run, requester)),
                };
                for part in work.db.unsent_result(run, row.destination).await? {
                    // Its buttons belong to the server.
                    let text = part.post.map(|post| post.text).unwrap_or_default();
                    work.db.add_post(address, &Post::new(text), None).await?;
                    work.db.delete_post(part.id).await?;
                }
            }
            _ => work.db.mark_failed(row.id, work.now).await?,
        }
        work.commit().await
    }

    pub async fn note_lost_answer(&self, scope: Scope, chat: ChatId, to: UserId) -> Result<()> {
        let mut work = self.begin(scope).await?;
        if work.db.is_news(scope, to, "lost answer", work.now, work.now + PING_AFTER).await? {
            work.notify(chat, notices::answer_lost(to)).await?;
        }
        work.commit().await
    }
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
