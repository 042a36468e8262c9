//! One running harness, with the one conversation that we hold with it.
//!
//! The protocol's dispatch loop only puts what it hears on a queue, and so never waits for us.

use std::{future::ready, io, path::Path, time::Duration};

use agent_client_protocol::{
    Agent, Client, Error, ErrorCode, JsonRpcRequest, Lines, is_incoming_transport_closed,
    on_receive_notification, on_receive_request,
    schema::ProtocolVersion,
    v1::{ConnectionTo, Responder, schema::*},
};
use futures::{FutureExt, SinkExt, TryStreamExt, future::BoxFuture};
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};
use tokio_util::{
    codec::{FramedRead, FramedWrite, LinesCodec},
    sync::CancellationToken,
    task::AbortOnDropHandle,
};
use tracing::Instrument;

use super::Attempt;
use crate::{config::Harness, domain::HarnessFault, workspace::Child};

const LONGEST_MESSAGE: usize = 32 << 20;
/// For saving its conversation and ending, once its input has closed.
const EXIT_TIME: Duration = Duration::from_secs(1);
/// For reading what it wrote just before it ended.
const LAST_WORDS_TIME: Duration = Duration::from_millis(200);
/// A loaded conversation is replayed to us, by some harnesses after they have answered the request.
const REPLAY_GAP: Duration = Duration::from_millis(250);

pub enum Event {
    Update(Box<SessionUpdate>),
    Permission(Box<RequestPermissionRequest>, Box<Responder<RequestPermissionResponse>>),
    End(Attempt<StopReason>),
}

/// Dropping it kills the harness and all that it has started.
pub struct Connection {
    link: ConnectionTo<Agent>,
    conversation: SessionId,
    /// Whether the conversation has had a prompt, in this process or an earlier one.
    pub is_continued: bool,
    events: mpsc::UnboundedReceiver<Event>,
    answer: Option<BoxFuture<'static, Result<PromptResponse, Error>>>,
    closing: CancellationToken,
    driver: AbortOnDropHandle<()>,
}

impl Connection {
    /// Takes up the conversation `known` if the harness can, and otherwise begins a new one.
    pub async fn open(
        child: Child,
        folder: &Path,
        harness: &Harness,
        known: Option<&str>,
    ) -> Attempt<Self> {
        let ((heard, events), (linked, link)) = (mpsc::unbounded_channel(), oneshot::channel());
        let closing = CancellationToken::new();
        let driver = tokio::spawn(drive(child, heard, linked, closing.clone()).in_current_span());
        let driver = AbortOnDropHandle::new(driver);
        let mut this = Self {
            link: link.await.map_err(|_| HarnessFault::Died)?,
            conversation: SessionId::new(""),
            is_continued: false,
            events,
            answer: None,
            closing,
            driver,
        };
        let us = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        let hello = this.ask(InitializeRequest::new(ProtocolVersion::V1).client_info(us)).await?;
        if hello.protocol_version != ProtocolVersion::V1 {
            return Err(HarnessFault::Incompatible);
        }
        if let Some(method) = &harness.auth_method {
            this.ask(AuthenticateRequest::new(method.clone())).await?;
        }
        if let Some(known) = known.filter(|_| hello.agent_capabilities.load_session) {
            this.conversation = SessionId::new(known);
            match this.ask(LoadSessionRequest::new(this.conversation.clone(), folder)).await {
                Ok(_) => this.is_continued = true,
                Err(HarnessFault::Died) => return Err(HarnessFault::Died),
                Err(_) => {}
            }
            while let Ok(Some(event)) = timeout(REPLAY_GAP, this.events.recv()).await {
                event.dismiss();
            }
        }
        if !this.is_continued {
            this.conversation = this.ask(NewSessionRequest::new(folder)).await?.session_id;
        }
        Ok(this)
    }

    async fn ask<R: JsonRpcRequest>(&mut self, request: R) -> Attempt<R::Response> {
        let answer = self.link.send_request(request).block_task();
        let answer = tokio::select! {
            biased;
            answer = answer => answer.map_err(|error| self.fault(&error)),
            () = dismiss_all(&mut self.events) => Err(HarnessFault::Died),
        };
        if matches!(answer, Err(HarnessFault::Died)) {
            // By then the driver has logged why.
            self.died().await;
        }
        answer
    }

    pub fn name(&self) -> &str {
        &self.conversation.0
    }

    pub fn is_alive(&self) -> bool {
        !self.events.is_closed() && !self.link.is_incoming_closed()
    }

    pub fn prompt(&mut self, text: String) {
        while let Ok(stale) = self.events.try_recv() {
            stale.dismiss();
        }
        let text = ContentBlock::Text(TextContent::new(text));
        let request = PromptRequest::new(self.conversation.clone(), vec![text]);
        self.answer = Some(self.link.send_request(request).block_task().boxed());
        self.is_continued = true;
    }

    pub fn cancel(&self) {
        self.link.send_notification(CancelNotification::new(self.conversation.clone())).ok();
    }

    /// The next thing that happens in the turn. Its end comes after all that was sent before.
    pub async fn next(&mut self) -> Event {
        let Some(answer) = &mut self.answer else { return Event::End(Err(HarnessFault::Died)) };
        let answer = tokio::select! {
            biased;
            event = self.events.recv() => match event {
                Some(event) => return event,
                None => answer.now_or_never(),
            },
            answer = &mut *answer => Some(answer),
        };
        self.answer = None;
        let end = match answer {
            Some(Ok(answer)) => Ok(answer.stop_reason),
            Some(Err(error)) => Err(self.fault(&error)),
            None => Err(HarnessFault::Died),
        };
        if end == Err(HarnessFault::Died) {
            self.died().await;
        }
        Event::End(end)
    }

    /// Resolves when the process has ended. Until then it is granted nothing.
    pub async fn died(&mut self) {
        dismiss_all(&mut self.events).await;
    }

    pub async fn shut_down(self) {
        self.closing.cancel();
        self.driver.await.ok();
    }

    fn fault(&self, error: &Error) -> HarnessFault {
        if is_incoming_transport_closed(error) || self.link.termination().is_some() {
            return HarnessFault::Died;
        }
        let error_text = error.to_string();
        let said = crate::text::plain::clip(&error_text, 500);
        tracing::warn!(?said, "a coding agent answered with an error");
        match error.code {
            ErrorCode::AUTH_REQUIRED => HarnessFault::SignIn,
            _ => HarnessFault::Rejected,
        }
    }
}

impl Event {
    /// For one that no turn is waiting for.
    pub fn dismiss(self) {
        if let Self::Permission(_, responder) = self {
            let outcome = RequestPermissionOutcome::Cancelled;
            responder.respond(RequestPermissionResponse::new(outcome)).ok();
        }
    }
}

async fn dismiss_all(events: &mut mpsc::UnboundedReceiver<Event>) {
    while let Some(event) = events.recv().await {
        event.dismiss();
    }
}

/// Owns the process. The queue closes when this returns.
async fn drive(
    mut child: Child,
    heard: mpsc::UnboundedSender<Event>,
    linked: oneshot::Sender<ConnectionTo<Agent>>,
    closing: CancellationToken,
) {
    let complaints = child.complaints();
    let (Some(input), Some(output)) = (child.stdin.take(), child.stdout.take()) else { return };
    let input = FramedWrite::new(input, LinesCodec::new());
    let output = FramedRead::new(output, LinesCodec::new_with_max_length(LONGEST_MESSAGE));
    let transport = Lines::new(
        SinkExt::<String>::sink_map_err(input, io::Error::other),
        // Some harnesses print a banner or log lines there too.
        output.map_err(io::Error::other).try_filter(|line| ready(line.starts_with('{'))),
    );
    let (updates, requests) = (heard.clone(), heard.clone());
    let talk = Client
        .v1()
        .on_receive_notification(
            async move |notice: SessionNotification, _| {
                updates.send(Event::Update(notice.update.into())).ok();
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async move |request: RequestPermissionRequest, responder, _| {
                requests.send(Event::Permission(request.into(), Box::new(responder))).ok();
                Ok(())
            },
            on_receive_request!(),
        )
        .connect_with(transport, async |link: ConnectionTo<Agent>| {
            linked.send(link.clone()).ok();
            link.incoming_closed().await;
            Ok(())
        });
    tokio::select! {
        _ = talk => {}
        () = closing.cancelled() => {}
        // What it has started may hold its output open.
        () = child.wait().then(|_| tokio::time::sleep(LAST_WORDS_TIME)) => {}
    }
    let status = timeout(EXIT_TIME, child.wait()).await.ok().and_then(Result::ok);
    drop(child);
    if !closing.is_cancelled() {
        let said = timeout(LAST_WORDS_TIME, complaints).await.ok().and_then(Result::ok);
        let (code, said) = (status.and_then(|status| status.code()), said.unwrap_or_default());
        tracing::warn!(code, ?said, "a coding agent ended by itself");
    }
}
