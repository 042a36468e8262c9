//! Harnesses between their turns. One is kept running until it has been idle for too long, its
//! session's work has ended, or the bot stops.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::connection::Connection;
use crate::domain::{SessionId, Span};

#[derive(Default)]
struct Place {
    harness: Arc<tokio::sync::Mutex<Option<Connection>>>,
    /// Tells whoever has the place that a later step is waiting for it.
    wanted: CancellationToken,
}

#[derive(Clone)]
pub struct Pool {
    places: Arc<Mutex<HashMap<SessionId, Place>>>,
    resting: TaskTracker,
    stopping: CancellationToken,
}

/// The right to a session's harness. Dropping it starts the idle clock.
pub struct Seat {
    pool: Pool,
    session: SessionId,
    harness: Option<OwnedMutexGuard<Option<Connection>>>,
    idle: Span,
    wanted: CancellationToken,
    ended: CancellationToken,
}

impl Pool {
    pub fn new(stopping: CancellationToken) -> Self {
        Self { places: Arc::default(), resting: TaskTracker::new(), stopping }
    }

    /// Waits for an earlier run that is still cancelling its turn, and for a harness on its way
    /// out, so that a session never has two.
    pub(super) async fn seat(
        &self,
        session: SessionId,
        idle: Span,
        ended: CancellationToken,
    ) -> Seat {
        let wanted = CancellationToken::new();
        let harness = {
            let mut places = self.places.lock();
            let place = places.entry(session).or_default();
            std::mem::replace(&mut place.wanted, wanted.clone()).cancel();
            place.harness.clone()
        };
        let harness = Some(harness.lock_owned().await);
        Seat { pool: self.clone(), session, harness, idle, wanted, ended }
    }

    /// Once the bot is stopping and every run has let go.
    pub async fn emptied(&self) {
        self.resting.close();
        self.resting.wait().await;
    }
}

impl Seat {
    /// The running harness, if it holds the conversation `name`. Unless it is put back, it is killed.
    pub(super) async fn take(&mut self, name: Option<&str>) -> Option<Connection> {
        let connection = self.harness.as_mut()?.take()?;
        if connection.is_alive() && Some(connection.name()) == name {
            return Some(connection);
        }
        connection.shut_down().await;
        None
    }

    pub(super) fn put(&mut self, connection: Connection) {
        if let Some(harness) = &mut self.harness {
            **harness = Some(connection);
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let Some(mut harness) = self.harness.take() else { return };
        let (pool, session) = (self.pool.clone(), self.session);
        let (wanted, ended) = (self.wanted.clone(), self.ended.clone());
        let idle = self.idle.duration().unwrap_or(Duration::MAX);
        self.pool.resting.spawn(async move {
            if let Some(connection) = harness.as_mut() {
                tokio::select! {
                    biased;
                    () = ended.cancelled() => {}
                    () = wanted.cancelled() => return,
                    () = pool.stopping.cancelled() => {}
                    _ = tokio::time::timeout(idle, connection.died()) => {}
                }
            }
            if let Some(connection) = harness.take() {
                connection.shut_down().await;
            }
            let mut places = pool.places.lock();
            if !wanted.is_cancelled() {
                places.remove(&session);
            }
        });
    }
}
