//! All SQL. Each file adds one table's queries to [`Db`].
//!
//! **Invariant:** no transaction is open during a network call. There is one writer, so one that
//! waited on Discord or a model would hold up every chat.

/// Runs a statement, and gives the number of rows that it changed.
macro_rules! execute {
    ($db:expr, $sql:expr $(, $argument:expr)* $(,)?) => {{
        let done = sqlx::query($sql)$(.bind($argument))*.execute($db.connection()).await;
        $db.health.check(done).map(|done| done.rows_affected())
    }};
}

/// Runs a query by `fetch_one`, `fetch_optional` or `fetch_all`. With `scalar`, it has one column.
macro_rules! query {
    ($db:expr, scalar $fetch:ident, $($rest:tt)*) => { query!(@ query_scalar $db, $fetch, $($rest)*) };
    ($db:expr, $fetch:ident, $($rest:tt)*) => { query!(@ query_as $db, $fetch, $($rest)*) };
    (@ $build:ident $db:expr, $fetch:ident, $sql:expr $(, $argument:expr)* $(,)?) => {{
        let rows = sqlx::$build($sql)$(.bind($argument))*.$fetch($db.connection()).await;
        $db.health.check(rows)
    }};
}

mod approvals;
mod bindings;
mod codec;
mod entries;
mod erasure;
mod file;
mod files;
mod harnesses;
mod health;
mod inbox;
mod outbox;
mod runs;
mod schedules;
mod scopes;
mod scrub;
mod sessions;
mod spending;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

pub use file::{OpenError, Snapshot};
use health::Health;
pub use inbox::{Held, NewItem};
pub use outbox::{Address, OutboxRow};
pub use scopes::Admission;
pub use sessions::Provenance;
pub use spending::{Account, Spent};
use sqlx::{Sqlite, SqliteConnection, SqlitePool, Transaction, pool::PoolConnection};

use crate::domain::Scope;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the database failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("the database has failed, and takes no more changes")]
    Broken,
}

pub type Result<T> = std::result::Result<T, Error>;

pub struct Store {
    writer: SqlitePool,
    readers: SqlitePool,
    health: Arc<Health>,
    commits: Arc<AtomicU64>,
    erased: tokio::sync::Notify,
    file: file::DatabaseFile,
}

impl Store {
    /// Every write transaction starts here, and names the server or DM that it changes.
    pub async fn begin(&self, _scope: Scope) -> Result<Db> {
        self.begin_everywhere().await
    }

    /// For the few changes that are the whole installation's.
    pub async fn begin_everywhere(&self) -> Result<Db> {
        let transaction = self.health.check(self.writer.begin_with("BEGIN IMMEDIATE").await)?;
        // Were later changes taken, a chat's cursor could move past a message that was not stored.
        self.health.require()?;
        Ok(Db::new(Link::Write(transaction, self.commits.clone()), self.health.clone()))
    }

    pub async fn read(&self) -> Result<Db> {
        let connection = self.health.check(self.readers.acquire().await)?;
        Ok(Db::new(Link::Read(connection), self.health.clone()))
    }

    /// Resolves, with the cause, once the disk or the database has failed.
    pub async fn failure(&self) -> String {
        self.health.failure().await
    }
}

/// A write transaction, which is rolled back unless it is committed, or a connection for reading.
pub struct Db {
    link: Link,
    health: Arc<Health>,
    /// The sub-agents whose runs this transaction has changed, for their status cards.
    pub changed: Vec<crate::domain::SessionId>,
}

enum Link {
    Read(PoolConnection<Sqlite>),
    Write(Transaction<'static, Sqlite>, Arc<AtomicU64>),
}

impl Db {
    fn new(link: Link, health: Arc<Health>) -> Self {
        Self { link, health, changed: Vec::new() }
    }

    fn connection(&mut self) -> &mut SqliteConnection {
        match &mut self.link {
            Link::Read(connection) => connection,
            Link::Write(transaction, _) => transaction,
        }
    }

    /// The change survives `kill -9`. [`Store::sync`] makes it survive a power cut too.
    pub async fn commit(self) -> Result<()> {
        if let Link::Write(transaction, commits) = self.link {
            self.health.check(transaction.commit().await)?;
            commits.fetch_add(1, Ordering::Release);
        }
        Ok(())
    }
}
