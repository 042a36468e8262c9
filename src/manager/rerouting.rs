//! What becomes of a post that its chat will not take.

use std::time::Duration;

use super::{
    Manager, Result,
    work::{Effect, Work},
};
use crate::{
    domain::*,
    store::{Address, OutboxRow},
    text::{notices, results},
};

const BETWEEN_LOST_ANSWERS: Duration = Duration::from_secs(60);

/// What it is that Discord will not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Objection {
    Content,
    Chat,
}

impl Manager {
    /// A post whose file may be the cause is tried without it. A result goes to its requester's DM, and to no other chat.
    pub async fn reroute(&self, refused: &OutboxRow, objection: Objection) -> Result<()> {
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
            (Some(result_of), _, Some(post))
                if post.file.is_some() && objection == Objection::Content =>
            {
                work.drop_file(&row, post, result_of).await?
            }
            (Some(result_of), Destination::Chat(chat), Some(_)) if to_dm => {
                work.move_to_dm(chat, result_of).await?
            }
            _ => work.db.mark_failed(row.id, work.now).await?,
        }
        work.commit().await
    }

    pub async fn note_lost_answer(&self, scope: Scope, chat: ChatId, to: UserId) -> Result<()> {
        let mut work = self.begin(scope).await?;
        if work
            .db
            .is_news(scope, to, "lost answer", work.now, work.now + BETWEEN_LOST_ANSWERS)
            .await?
        {
            work.notify(chat, notices::answer_lost(to)).await?;
        }
        work.commit().await
    }
}

impl Work<'_> {
    async fn drop_file(
        &mut self,
        row: &OutboxRow,
        post: &Post,
        result_of: (RunId, UserId),
    ) -> Result<()> {
        let posts = results::without_file(post);
        if row.message.is_none() {
            self.db.mark_unsent(row.id).await?;
        }
        self.db.revise_post(row, posts.first(), None).await?;
        let address =
            Address { scope: self.scope, destination: row.destination, result_of: Some(result_of) };
        for post in posts.iter().skip(1) {
            self.db.add_post(address, post, None).await?;
        }
        self.effects.push(Effect::Deliver(row.destination));
        Ok(())
    }

    async fn move_to_dm(&mut self, chat: ChatId, (run, requester): (RunId, UserId)) -> Result<()> {
        let dm = Destination::Dm(requester);
        self.post(dm, notices::rerouted(chat)).await?;
        let address =
            Address { scope: self.scope, destination: dm, result_of: Some((run, requester)) };
        for part in self.db.unsent_result(run, Destination::Chat(chat)).await? {
            // Its buttons belong to the server.
            self.db
                .add_post(
                    address,
                    &Post { buttons: Vec::new(), ..part.post.unwrap_or_default() },
                    None,
                )
                .await?;
            self.db.delete_post(part.id).await?;
        }
        Ok(())
    }
}
