//! A harness's permission requests, as approvals.

use agent_client_protocol::v1::{Responder, schema::*};
use serde_json::Value;

use crate::{
    domain::{Ask, Concern, Decision, Refusal, harness_tool},
    manager::{self, Manager, Step},
    text::harnesses,
};

const MOST_PLACES: usize = 100;

pub struct Request {
    kind: String,
    text: String,
    options: Vec<PermissionOption>,
    responder: parking_lot::Mutex<Responder<RequestPermissionResponse>>,
}

impl Request {
    pub fn new(
        call: &ToolCall,
        text: String,
        options: Vec<PermissionOption>,
        responder: Responder<RequestPermissionResponse>,
    ) -> Self {
        Self { kind: kind(call), text, options, responder: responder.into() }
    }

    pub async fn put(&self, manager: &Manager, step: &Step) -> manager::Result<Decision> {
        let ask = Ask {
            // A harness may use an id twice, and an answer must never serve twice.
            call: uuid::Uuid::new_v4().to_string(),
            tool: harness_tool(&step.session.agent, &self.kind),
            concern: Concern::Harness,
            text: self.text.clone(),
            note: None,
        };
        match manager.ask_and_wait(step, &ask).await {
            Err(manager::Error::Refused(Refusal::TooLongToShow)) => {
                let notice = harnesses::too_long_to_approve(&step.session);
                manager.tell_chat(step, notice).await.map(|()| Decision::Deny)
            }
            Err(manager::Error::Refused(Refusal::AlreadyDone)) => Ok(Decision::Withdrawn),
            decided => decided,
        }
    }

    /// A harness may write "always" into its settings, where it would outlast the session. So that
    /// is never chosen, and we repeat a member's "for this session" ourselves.
    pub fn answer(self, decision: Decision) {
        let wanted = match decision {
            Decision::Allow | Decision::AllowSession => Some(PermissionOptionKind::AllowOnce),
            Decision::Deny | Decision::Lapsed => Some(PermissionOptionKind::RejectOnce),
            Decision::Withdrawn => None,
        };
        let chosen = self.options.into_iter().find(|option| Some(option.kind) == wanted);
        let outcome = chosen.map_or(RequestPermissionOutcome::Cancelled, |option| {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id))
        });
        self.responder.into_inner().respond(RequestPermissionResponse::new(outcome)).ok();
    }
}

/// The protocol's word for what a call does, such as `edit` or `execute`.
pub fn kind(call: &ToolCall) -> String {
    match serde_json::to_value(call.kind) {
        Ok(Value::String(kind)) => kind,
        _ => "other".to_owned(),
    }
}

/// What the harness has said that the call would do, with nothing said twice.
pub fn describe(call: &ToolCall) -> String {
    let has_diff = call.content.iter().any(|part| matches!(part, ToolCallContent::Diff(_)));
    let input = call.raw_input.as_ref().filter(|input| {
        let is_empty = input.is_null() || input.as_object().is_some_and(|map| map.is_empty());
        !(is_empty || has_diff && call.kind == ToolKind::Edit)
    });
    let details = [input.map(|input| format!("{input:#}")).unwrap_or_default(), content(call)];
    let places = call.locations.iter().map(|place| place.path.display().to_string());
    let mut text = call.title.clone();
    for part in details.into_iter().chain(places.take(MOST_PLACES)) {
        if !text.contains(&part) {
            text.extend(["\n", &part]);
        }
    }
    text
}

pub fn content(call: &ToolCall) -> String {
    let parts = call.content.iter().filter_map(|part| match part {
        ToolCallContent::Content(Content { content: ContentBlock::Text(words), .. }) => {
            Some(words.text.clone())
        }
        ToolCallContent::Diff(diff) => Some(change(diff)),
        _ => None,
    });
    parts.collect::<Vec<_>>().join("\n")
}

/// The lines from the first that differs to the last, as a diff may hold the whole file twice.
fn change(diff: &Diff) -> String {
    let [old, new] = [diff.old_text.as_deref().unwrap_or_default(), &diff.new_text]
        .map(|text| text.split_terminator('\n').collect::<Vec<_>>());
    let start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let (old, new) = (&old[start..], &new[start..]);
    let end = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
    let marked = |mark: char, lines: &[&str]| -> String {
        lines[..lines.len() - end].iter().map(|line| format!("\n{mark}{line}")).collect()
    };
    let (path, line) = (diff.path.display(), start + 1);
    format!("{path}, from line {line}:{}{}", marked('-', old), marked('+', new))
}
