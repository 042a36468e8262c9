//! Runs whose agent is an outside harness, driven over the Agent Client Protocol.
//!
//! A step is one prompt turn. A steer, a pause and a clean stop all cancel the turn, and the next
//! step sends what the transcript has gained since.

mod connection;
mod permission;
mod pool;
mod process;
mod turn;

use std::{path::PathBuf, time::Duration};

use agent_client_protocol::v1::schema::StopReason;
use tokio::time::timeout;

pub(super) use self::pool::Pool;
use self::{connection::Connection, turn::Turn};
use super::{Runner, call::Watching, think::judge};
use crate::{
    config::{Harness, Program},
    domain::*,
    manager::{Clearance, Flow, Recall, Result, Slot, Step},
    text::harnesses,
};

/// For starting a harness and opening its conversation.
const START_TIME: Duration = Duration::from_mins(2);
/// A harness that has not ended a cancelled turn by then is killed.
const CANCEL_TIME: Duration = Duration::from_secs(3);

type Attempt<T> = std::result::Result<T, HarnessFault>;

impl Runner {
    pub(super) async fn prompt_harness(
        &self,
        slot: &Slot,
        step: &Step,
        harness: &Harness,
    ) -> Result<Flow> {
        let (manager, session) = (&self.manager, &step.session);
        let ended = manager.workspaces.jobs_end(session.id);
        let mut seat = self.harnesses.seat(session.id, harness.idle, ended).await;
        let Clearance::Prompt(kept) = manager.clear_prompt(step).await? else {
            return Ok(Flow::Leave);
        };
        let sent = kept.as_ref().map_or(EntryId(0), |kept| kept.sent);
        let is_unsent = |line: &Line| line.id > sent && matches!(line.entry, Entry::Input(_));
        let (earlier, new) =
            step.lines.split_at(step.lines.iter().position(is_unsent).unwrap_or(step.lines.len()));
        let known = kept.filter(|kept| kept.revision == session.revision).map(|kept| kept.name);

        let mut turn = Turn::new(step.run.choice.model.clone(), manager.config.secrets());
        let mut watching = Watching::new(self, slot, step, &turn.streamed);
        let mut connection = match seat.take(known.as_deref()).await {
            Some(running) => running,
            None => {
                let folder = manager.workspaces.open(session).await?.path().to_owned();
                match watching.during(connect(harness, folder, known.as_deref())).await? {
                    Some(Ok(connection)) => connection,
                    Some(Err(fault)) => return self.harness_failed(slot, fault).await,
                    None => return Ok(Flow::Continue),
                }
            }
        };

        let recall = match earlier {
            _ if known.as_deref() == Some(connection.name()) && connection.is_continued => {
                Recall::Whole
            }
            [] => Recall::New,
            _ => Recall::Lost,
        };
        if !manager.start_prompt(step, connection.name(), recall).await? {
            return Ok(Flow::Leave);
        }
        connection.prompt(harnesses::prompt((recall != Recall::Whole).then_some(earlier), new));
        let stall = harness.stall_timeout;
        let end = self.see_through(slot, step, &mut watching, &mut turn, &mut connection, stall);
        let Some(end) = end.await? else {
            connection.cancel();
            if timeout(CANCEL_TIME, turn.wind_up(&mut connection)).await.is_ok() {
                seat.put(connection);
            }
            return manager.finish_prompt(step, turn.into_reply(), None).await;
        };
        if end != Err(HarnessFault::Silent) {
            seat.put(connection);
        }
        let reply = turn.into_reply();
        let truncated = match end {
            Err(fault) => return self.harness_failed(slot, fault).await,
            Ok(StopReason::Refusal) => {
                return self.harness_failed(slot, HarnessFault::Declined).await;
            }
            Ok(reason) => matches!(reason, StopReason::MaxTokens | StopReason::MaxTurnRequests),
        };
        let verdict = judge(step, &reply, truncated);
        manager.finish_prompt(step, reply, Some(verdict)).await
    }

    /// Gives how the turn ended, or nothing if the run was called off first.
    async fn see_through(
        &self,
        slot: &Slot,
        step: &Step,
        watching: &mut Watching<'_>,
        turn: &mut Turn,
        connection: &mut Connection,
        stall: Span,
    ) -> Result<Option<Attempt<StopReason>>> {
        loop {
            if let Some(entries) = turn.take_progress() {
                self.manager.store_progress(step, entries).await?;
            } else if turn.end.is_some() {
                return Ok(turn.end);
            } else if let Some(request) = turn.requests.pop_front() {
                let decision = tokio::select! {
                    biased;
                    () = self.called_off(slot) => None,
                    decision = request.put(&self.manager, step) => Some(decision?),
                    () = turn.follow_to_end(connection) => Some(Decision::Withdrawn),
                };
                match decision {
                    Some(decision) => request.answer(decision),
                    None => {
                        // It is answered after the cancel, or the harness would go on without it.
                        turn.requests.push_front(request);
                        return Ok(None);
                    }
                }
            } else if watching.during(turn.follow(connection, stall)).await?.is_none() {
                return Ok(None);
            }
        }
    }

    async fn harness_failed(&self, slot: &Slot, fault: HarnessFault) -> Result<Flow> {
        tracing::warn!(?fault, "a coding agent failed");
        self.manager.fail(slot, Failure::Harness(fault)).await.map(|()| Flow::Leave)
    }
}

async fn connect(harness: &Harness, folder: PathBuf, known: Option<&str>) -> Attempt<Connection> {
    let program = Program { folder, ..harness.program.clone() };
    let opening =
        Connection::open(process::launch(&program).await?, &program.folder, harness, known);
    let patience = harness.stall_timeout.duration().unwrap_or(START_TIME).min(START_TIME);
    timeout(patience, opening).await.unwrap_or(Err(HarnessFault::Silent))
}
