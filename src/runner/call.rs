//! One model call: paid for in advance, shown while it streams, and broken off when asked.

use std::time::Duration;

use tokio::{
    sync::watch,
    time::{Instant, interval_at, sleep_until},
};

use super::Runner;
use crate::{
    domain::*,
    manager::{Reservation, Result, Slot, Spending, Step},
    model::{CallError, Completion, Delta, Request},
    text::filter,
};

/// An answer that is whole within this time of its first words is a single post.
const FIRST_PREVIEW_AFTER: Duration = Duration::from_millis(150);
const PREVIEW_EVERY: Duration = Duration::from_millis(1200);
/// A quick answer needs no "typing", which would cost a request.
const TYPING_AFTER: Duration = Duration::from_secs(1);
/// Discord shows "typing" for ten seconds.
const TYPING_EVERY: Duration = Duration::from_secs(8);

pub(super) enum Called {
    /// The manager allowed no call.
    Denied,
    Interrupted,
    Failed(CallError),
    /// The caller settles the reservation along with what it stores.
    Answered(Box<Completion>, (Reservation, Tokens)),
}

#[derive(Default)]
struct Streamed {
    text: String,
    hidden_bytes: usize,
}

impl Runner {
    pub(super) async fn call(
        &self,
        slot: &Slot,
        step: &Step,
        request: Request<'_>,
        bytes: usize,
        purpose: Spending,
    ) -> Result<Called> {
        let most = Tokens { input: estimate_tokens(bytes), cached: 0, output: request.max_output };
        let Some(reservation) =
            self.manager.reserve(step, &request.choice.model, most, purpose).await?
        else {
            return Ok(Called::Denied);
        };
        let streamed = watch::Sender::new(Streamed::default());
        let began = Instant::now();
        let outcome = self.stream(slot, step, request, &streamed, purpose).await?;
        let fault = outcome.as_ref().map(|outcome| outcome.as_ref().map(drop).map_err(|e| e.fault));
        crate::metrics::model_called(&request.choice.model, fault, began.elapsed());
        let written = streamed.borrow().hidden_bytes + streamed.borrow().text.len();
        let estimate = Tokens { output: estimate_tokens(written), ..most };
        let (used, called) = match outcome {
            Some(Ok(completion)) => {
                let used = completion.tokens.unwrap_or(estimate);
                return Ok(Called::Answered(completion.into(), (reservation, used)));
            }
            Some(Err(error)) => {
                (if error.free { Tokens::default() } else { estimate }, Called::Failed(error))
            }
            None => (estimate, Called::Interrupted),
        };
        self.manager.settle(reservation, used).await.map(|()| called)
    }

    async fn stream(
        &self,
        slot: &Slot,
        step: &Step,
        request: Request<'_>,
        streamed: &watch::Sender<Streamed>,
        purpose: Spending,
    ) -> Result<Option<std::result::Result<Completion, CallError>>> {
        let mut on_delta = |delta: Delta<'_>| {
            streamed.send_if_modified(|streamed| {
                match delta {
                    Delta::Text(text) => streamed.text.push_str(text),
                    Delta::Hidden(bytes) => streamed.hidden_bytes += bytes,
                }
                matches!(delta, Delta::Text(_))
            });
        };
        let is_watched = step.run.errand.audience.watches();
        let previews =
            is_watched && purpose != Spending::Summary && self.manager.config.discord.streaming;
        let (mut grown, mut shown, mut due) = (streamed.subscribe(), None, None);
        let mut earliest = Instant::now();
        let mut typing = interval_at(Instant::now() + TYPING_AFTER, TYPING_EVERY);
        let mut call = Box::pin(self.models.complete(request, &mut on_delta));
        loop {
            tokio::select! {
                biased;
                () = self.called_off(slot) => return Ok(None),
                outcome = &mut call => return Ok(Some(outcome)),
                _ = grown.changed(), if previews && due.is_none() => {
                    due = Some(earliest.max(Instant::now() + FIRST_PREVIEW_AFTER));
                }
                () = sleep_until(due.unwrap_or(earliest)), if due.is_some() => {
                    due = None;
                    let visible = filter::preview(&grown.borrow_and_update().text);
                    if let Some(text) = visible.as_ref().filter(|_| visible != shown) {
                        self.manager.preview(step, text).await?;
                        (shown, earliest) = (visible, Instant::now() + PREVIEW_EVERY);
                    }
                }
                _ = typing.tick(), if is_watched && shown.is_none() => {
                    let (platform, chat) = (self.manager.platform.clone(), step.run.errand.chat);
                    tokio::spawn(async move { platform.show_typing(chat).await });
                }
            }
        }
    }
}
