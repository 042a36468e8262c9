//! What a model may do in its own chat, besides answering.

use super::{Actor, Manager, Result, Step, work::Effect};
use crate::{domain::*, store::Address, text::results};

/// For all the runs of one task, so that models in a loop cannot flood their chat.
const MOST_POSTS: u32 = 20;

impl Manager {
    /// The post and the mark that the call was made commit together, so a repeat posts nothing.
    pub async fn post_message(
        &self,
        step: &Step,
        (entry, place): (EntryId, usize),
        text: String,
        file: Option<Upload>,
    ) -> Result<()> {
        let (mut work, run) = self.resume_step(step).await?.ok_or(Refusal::AlreadyDone)?;
        if work.db.mark_started(run.session, entry, place as u32).await? {
            if work.db.count_post(run.errand.task).await? > MOST_POSTS {
                return Err(Refusal::TooManyPosts(MOST_POSTS).into());
            }
            let session = work.session(run.session).await?;
            let destination = Destination::Chat(if session.is_main() {
                run.errand.chat
            } else {
                session.home.id
            });
            let is_known = work.converses(&session).await?;
            let address = Address {
                scope: work.scope,
                destination,
                result_of: Some((run.id, run.errand.requester)),
            };
            for post in results::message((!is_known).then_some(&session), text, file) {
                work.db.add_post(address, &post, None).await?;
            }
            work.effects.push(Effect::Deliver(destination));
        }
        work.commit().await
    }

    /// Oldest first, and only if the requester could read them too.
    pub async fn read_chat(&self, actor: Actor<'_>, count: u8) -> Result<Vec<Quote>> {
        let reader = Caller { chat: actor.chat(), ..actor.caller().clone() };
        if self.viewer(&reader).standing(&reader.chat).await == Standing::Outside {
            return Err(Refusal::NoHistory.into());
        }
        Ok(self.platform.recent_messages(&reader, count).await?)
    }
}
