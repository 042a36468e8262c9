//! What a harness says and does in answer to one prompt.
//!
//! As with a model of our own, the answer is what it writes after its last tool call. Reasoning and
//! tool output are never shown.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use agent_client_protocol::v1::schema::{
    self, ContentBlock, SessionUpdate, StopReason, ToolCallId, ToolCallStatus, ToolCallUpdate,
};
use secrecy::SecretString;
use tokio::sync::watch;

use super::{
    Attempt,
    connection::{Connection, Event},
    permission::{self, Request},
};
use crate::{
    domain::*,
    runner::call::Streamed,
    text::{
        plain::clip,
        secrets::{redact, without_start_of},
    },
};

/// In bytes. What comes after is dropped.
const LONGEST_ANSWER: usize = 1 << 20;
/// More than any preview shows.
const PREVIEWED_BYTES: usize = 32_000;
const MOST_OPEN_CALLS: usize = 256;
/// Of a call's arguments and of its output. The harness keeps them whole.
const LOGGED_UNITS: usize = 4000;

pub struct Turn {
    /// The answer so far, as it may be previewed.
    pub streamed: watch::Sender<Streamed>,
    pub requests: VecDeque<Request>,
    pub end: Option<Attempt<StopReason>>,
    model: ModelRef,
    secrets: Vec<SecretString>,
    text: String,
    /// Whether a call has begun since the last words, so that the next ones replace them.
    is_superseded: bool,
    calls: HashMap<ToolCallId, schema::ToolCall>,
    progress: Vec<Entry>,
}

impl Turn {
    pub fn new(model: ModelRef, secrets: Vec<SecretString>) -> Self {
        Self {
            streamed: <_>::default(),
            requests: VecDeque::new(),
            end: None,
            model,
            secrets,
            text: String::new(),
            is_superseded: false,
            calls: HashMap::new(),
            progress: Vec::new(),
        }
    }

    /// Listens until there is something to store or to ask, or the turn has ended.
    pub async fn follow(&mut self, connection: &mut Connection, stall: Span) {
        let stall = stall.duration().unwrap_or(Duration::MAX);
        while self.end.is_none() && self.requests.is_empty() && self.progress.is_empty() {
            let event = tokio::time::timeout(stall, connection.next()).await;
            self.hear(event.unwrap_or(Event::End(Err(HarnessFault::Silent))));
        }
    }

    /// While a member decides, silence is no stall.
    pub async fn follow_to_end(&mut self, connection: &mut Connection) {
        while self.end.is_none() {
            self.hear(connection.next().await);
        }
    }

    /// Listens to the rest of a turn that has been cancelled.
    pub async fn wind_up(&mut self, connection: &mut Connection) {
        while self.end.is_none() {
            self.requests.drain(..).for_each(|request| request.answer(Decision::Withdrawn));
            self.hear(connection.next().await);
        }
    }

    pub fn take_progress(&mut self) -> Option<Vec<Entry>> {
        Some(std::mem::take(&mut self.progress)).filter(|entries| !entries.is_empty())
    }

    pub fn into_reply(mut self) -> Reply {
        self.requests.drain(..).for_each(|request| request.answer(Decision::Withdrawn));
        self.reply(self.text.clone(), Vec::new())
    }

    fn reply(&self, text: String, calls: Vec<ToolCall>) -> Reply {
        Reply { model: self.model.clone(), text: redact(text, &self.secrets), calls, native: None }
    }

    fn hear(&mut self, event: Event) {
        match event {
            Event::End(end) => self.end = Some(end),
            Event::Permission(request, responder) => {
                let call = self.update_call(request.tool_call);
                let text = redact(permission::describe(&call), &self.secrets);
                self.requests.push_back(Request::new(&call, text, request.options, *responder));
            }
            Event::Update(update) => match *update {
                SessionUpdate::AgentMessageChunk(chunk) => {
                    if let ContentBlock::Text(words) = chunk.content {
                        self.write(&words.text);
                    }
                }
                SessionUpdate::ToolCall(call) => drop(self.update_call(call.into())),
                SessionUpdate::ToolCallUpdate(update) => drop(self.update_call(update)),
                _ => {}
            },
        }
    }

    fn write(&mut self, words: &str) {
        if self.is_superseded && !words.trim().is_empty() {
            self.is_superseded = false;
            self.text.clear();
            self.streamed.send_modify(|streamed| streamed.text.clear());
        }
        let words = &words[..words.floor_char_boundary(LONGEST_ANSWER - self.text.len())];
        self.text += words;
        if self.text.len() - words.len() < PREVIEWED_BYTES {
            let visible = without_start_of(redact(self.text.clone(), &self.secrets), &self.secrets);
            self.streamed.send_modify(|streamed| streamed.text = visible);
        }
    }

    /// Gives all that is known of the call, as an update names only what has changed.
    fn update_call(&mut self, update: ToolCallUpdate) -> schema::ToolCall {
        let id = update.tool_call_id;
        let known = self.calls.remove(&id);
        if known.is_none() && !self.is_superseded && !self.text.trim().is_empty() {
            self.is_superseded = true;
            self.progress.push(Entry::Reply(self.reply(self.text.clone(), Vec::new())));
        }
        let mut call = known.unwrap_or_else(|| schema::ToolCall::new(id.clone(), ""));
        call.update(update.fields);
        if matches!(call.status, ToolCallStatus::Completed | ToolCallStatus::Failed) {
            self.log(&call);
        } else if self.calls.len() < MOST_OPEN_CALLS {
            self.calls.insert(id, call.clone());
        }
        call
    }

    fn log(&mut self, call: &schema::ToolCall) {
        let logged = |text: String| clip(&redact(text, &self.secrets), LOGGED_UNITS);
        let (id, name) = (logged(call.tool_call_id.to_string()), permission::kind(call));
        let arguments = serde_json::json!({ "title": call.title, "input": call.raw_input });
        let (arguments, output) =
            (logged(arguments.to_string()), logged(permission::content(call)));
        let result = ToolResult { call: id.clone(), tool: name.clone(), output };
        let reply = self.reply(String::new(), vec![ToolCall { id, name, arguments }]);
        self.progress.extend([Entry::Reply(reply), Entry::ToolResult(result)]);
    }
}
