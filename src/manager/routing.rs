//! Members' messages: which session each goes to, if any.

use super::{
    Entrance, Error, Manager, Result,
    work::{Effect, Work},
};
use crate::{domain::*, store::NewItem, text::notices};

/// A message's attachments, and the session in whose workspace they are.
type Files = (SessionId, Vec<Attached>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Routed {
    To(SessionId),
    Ignored,
    /// Its author has been told all that they will be.
    Refused,
}

impl Manager {
    /// Takes messages of one chat, in order. Live and caught-up ones come the same way, and a
    /// message that comes twice is admitted once.
    pub async fn receive(&self, messages: Vec<Incoming>) -> Result<()> {
        let mut batch = Vec::new();
        for message in messages {
            let is_blank = message.text.is_empty() && message.attachments.is_empty();
            if message.addressee != Addressee::Bot && (is_blank || !message.from.chat.is_thread()) {
                continue;
            }
            match self.check_served(&message.from, Entrance::Use).await {
                Ok(())
                    if message.attachments.is_empty() || message.addressee == Addressee::Member =>
                {
                    batch.push((message, None))
                }
                Ok(()) => {
                    self.route_all(std::mem::take(&mut batch)).await?;
                    let files = Box::pin(self.fetch_if_wanted(&message)).await?;
                    batch.push((message, files));
                }
                Err(refusal @ Refusal::DmNotServed) => {
                    let mut work = self.begin(message.from.scope()).await?;
                    work.tell_refusal(&message.from, &refusal).await?;
                    work.commit().await?;
                }
                Err(_) => {}
            }
        }
        self.route_all(batch).await
    }

    async fn route_all(&self, messages: Vec<(Incoming, Option<Files>)>) -> Result<()> {
        let Some((first, _)) = messages.first() else { return Ok(()) };
        let mut work = self.begin(first.from.scope()).await?;
        // Live messages of one batch share their time, so one refusal holds for the rest of a flood.
        let (mut refused, mut last_shed) = (Vec::new(), None);
        for (message, files) in messages {
            let author = message.from.id();
            if message.arrival == Arrival::Live && refused.contains(&author) {
                last_shed = Some((message.from.chat.id, message.id));
            } else if work.route(message, files).await? == Routed::Refused {
                refused.push(author);
            }
        }
        if let Some((chat, message)) = last_shed {
            work.db.advance_cursor(chat, message).await?;
        }
        work.commit().await
    }

    /// Rehearses the admission and rolls it back, so that nothing is fetched for a message that is refused.
    async fn fetch_if_wanted(&self, message: &Incoming) -> Result<Option<Files>> {
        let Caller { chat, .. } = &message.from;
        let reader = self.begin(chat.scope).await?.route(message.clone(), None).await?;
        let Routed::To(reader) = reader else { return Ok(None) };
        let mut work = self.begin(chat.scope).await?;
        let session = match work.db.session(reader).await? {
            Some(session) => session,
            None => work.main_session(chat).await?,
        };
        work.commit().await?;
        Ok(Some((session.id, self.keep_attachments(message, &session).await?)))
    }

    /// An edit changes a message only if it has not been read yet.
    pub async fn revise_message(
        &self,
        scope: Scope,
        message: MessageId,
        text: String,
    ) -> Result<()> {
        let mut work = self.begin(scope).await?;
        if let Some(Item { id, input: Some(Input::Message(said)), .. }) =
            work.db.item_from(Source::Message(message)).await?
        {
            work.db.rewrite_item(id, Some(&Input::Message(Said { text, ..said }))).await?;
        }
        work.commit().await
    }
}

impl Work<'_> {
    async fn route(&mut self, message: Incoming, files: Option<Files>) -> Result<Routed> {
        let binding = self.binding_for(&message).await?;
        let is_for_us = binding.is_some() || message.addressee == Addressee::Bot;
        if !is_for_us || self.db.was_admitted(Source::Message(message.id)).await? {
            return Ok(Routed::Ignored);
        }
        let (from, aside) = (message.from.clone(), message.addressee == Addressee::Member);
        self.db.advance_cursor(from.chat.id, message.id).await?;
        match self.admit_message(message, binding, files).await {
            Err(Error::Refused(_)) if aside => Ok(Routed::Ignored),
            Err(Error::Refused(refusal)) => {
                self.tell_refusal(&from, &refusal).await.map(|()| Routed::Refused)
            }
            admitted => admitted.map(Routed::To),
        }
    }

    async fn binding_for(&mut self, message: &Incoming) -> Result<Option<Binding>> {
        let chat = message.from.chat;
        if !chat.is_thread() || !self.manager.config.thread_bindings(self.scope).enabled {
            return Ok(None);
        }
        // History also holds what was said in the thread before it was bound.
        let was_bound = |binding: &Binding| {
            message.arrival == Arrival::Live || message.id.sent_at() >= binding.bound_at
        };
        Ok(self.db.binding_in(chat.id).await?.filter(was_bound))
    }

    async fn admit_message(
        &mut self,
        message: Incoming,
        binding: Option<Binding>,
        files: Option<Files>,
    ) -> Result<SessionId> {
        let Incoming { id, from, text, replying_to, attachments, addressee, arrival } = message;
        let stored = self.db.admission(self.scope, from.id()).await?;
        let pass = self.manager.issue_pass(from, Entrance::Use, stored)?;
        if let Some(binding) = &binding {
            self.check_may_write(&pass, binding).await?;
        }
        let sent_at = match arrival {
            Arrival::Live => self.now,
            Arrival::CaughtUp => id.sent_at(),
        };
        let task = self.start_task(&pass, sent_at).await?;
        let (share, Caller { member, chat }) = (pass.limits().slots, pass.caller);
        let session = match binding {
            Some(mut binding) => {
                binding.idle_since = binding.idle_since.and(Some(self.now));
                self.save_binding(&binding).await?;
                self.session(binding.session).await?
            }
            None => self.main_session(&chat).await?,
        };
        let aside = addressee == Addressee::Member;
        let files = match files {
            Some((holder, files)) if holder == session.id => files,
            _ if aside => Vec::new(),
            // The chat was bound or released while they were being fetched.
            _ => attachments.iter().map(|file| file.unusable(Unusable::NotDownloaded)).collect(),
        };
        if let Some(notice) =
            notices::unusable_files(member.id, &files, self.manager.sees_images(&session))
        {
            self.notify(chat.id, notice).await?;
        }
        let said = Said { replying_to, aside, files, ..Said::new(&member, text) };
        let errand = Errand {
            requester: member.id,
            task,
            chat: chat.id,
            audience: Audience::Chat,
            parent_run: None,
        };
        let kind = if aside { ItemKind::Context } else { ItemKind::Prompt };
        let item = NewItem {
            source: Source::Message(id),
            kind,
            errand,
            input: Input::Message(said),
            holds: None,
        };
        let is_crowded = self.manager.lanes.is_crowded(
            Lane::of(session.is_main(), Audience::Chat),
            member.id,
            share,
        );
        let started = self.give(&session, item).await?;
        if !aside && (started.is_none() || is_crowded) {
            self.effects.push(Effect::Acknowledge(chat, id));
        }
        Ok(session.id)
    }

    /// Each cause is told once, so that refusals cannot be used to flood a chat.
    async fn tell_refusal(&mut self, to: &Caller, refusal: &Refusal) -> Result<()> {
        let is_news = match refusal {
            Refusal::Limit(limit) => self.limit_is_news(to.id(), limit).await?,
            Refusal::DmNotServed | Refusal::Paused => {
                self.db
                    .is_news(self.scope, to.id(), "not served", self.now, Timestamp(i64::MAX))
                    .await?
            }
            Refusal::AgentNotGranted => {
                let topic = format!("not granted in {}", to.chat.id);
                self.db.is_news(self.scope, to.id(), &topic, self.now, self.now.day().end()).await?
            }
            _ => false,
        };
        if is_news {
            self.notify(to.chat.id, notices::refused_message(to.id(), refusal)).await?;
        }
        Ok(())
    }

    /// The chat's own session, made when it is first needed.
    pub(super) async fn main_session(&mut self, chat: &Chat) -> Result<Session> {
        let agent = self.manager.agent_for(chat).id.clone();
        let person = match chat.scope {
            Scope::Dm(user) => Some(user),
            Scope::Server(_) => None,
        };
        let key = match person {
            Some(user) if self.manager.is_owner(user) => owner_key(&agent),
            _ => chat_key(&agent, chat.id),
        };
        if let Some(mut session) = self.db.main_session(chat.id).await? {
            // The config may since have given the chat another agent.
            if session.key != key {
                (session.key, session.agent) = (key, agent);
                self.db.save_session(&session).await?;
            }
            return Ok(session);
        }
        let session = Session::main(key, agent, *chat, person, self.now);
        self.db.add_session(&session, Default::default()).await?;
        Ok(session)
    }
}
