//! Waiting for events, so that nobody has to sleep.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// Shared state whose changes can be awaited. Access is by closure, so no lock spans an `await`.
pub struct Watched<T> {
    value: Arc<Mutex<T>>,
    changes: watch::Sender<()>,
}

impl<T> Clone for Watched<T> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), changes: self.changes.clone() }
    }
}

impl<T> Watched<T> {
    pub fn new(value: T) -> Self {
        Self { value: Arc::new(Mutex::new(value)), changes: watch::Sender::new(()) }
    }

    pub fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&self.value.lock())
    }

    pub fn with<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.value.lock());
        self.changes.send_replace(());
        result
    }

    /// Signals each change from now on.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Waits, with no deadline, until `find` gives something.
    pub async fn until<R>(&self, mut find: impl FnMut(&T) -> Option<R>) -> R {
        let mut changes = self.changes();
        loop {
            if let Some(found) = self.read(&mut find) {
                return found;
            }
            changes.changed().await.expect("the sender is our own");
        }
    }
}

/// Holds up a fake's answer until it is released. Once open, it stays open.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    reached: CancellationToken,
    released: CancellationToken,
}

impl Gate {
    pub fn release(&self) {
        self.released.cancel();
    }

    /// Waits until something has arrived at the gate.
    pub async fn reached(&self) {
        self.reached.cancelled().await;
    }

    pub(super) async fn pass(&self) {
        self.reached.cancel();
        self.released.cancelled().await;
    }
}
