//! The SQLite file: opening, locking, migrating, syncing and copying it.

use std::{
    fs::{File, OpenOptions, TryLockError},
    io,
    path::{Path, PathBuf},
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use sqlx::{
    ConnectOptions, SqlitePool,
    migrate::Migrator,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};
use tokio::sync::Mutex;

use super::{Db, Link, Result, Store};

static MIGRATOR: Migrator = sqlx::migrate!();

const READERS: u32 = 2;
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
const QUEUE_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(
        "{0} is in use by another copy of subthread.\nStop that one, or give this one its own `data_dir`."
    )]
    InUse(PathBuf),
    #[error(
        "{0} was written by a newer version of subthread, and has been left untouched.\nUpgrade, or restore a backup."
    )]
    Newer(PathBuf),
    #[error("There is no database at {0}.\nGive the bot's own config with `--config`.")]
    Missing(PathBuf),
    #[error("Cannot use {0}: {1}.\nCheck the path, its permissions and the free space there.")]
    Unusable(PathBuf, String),
}

fn unusable<E: ToString>(path: &Path) -> impl FnOnce(E) -> OpenError {
    move |cause| OpenError::Unusable(path.to_owned(), cause.to_string())
}

pub(super) struct DatabaseFile {
    log: Arc<Path>,
    /// How many commits are on the disk.
    synced: Mutex<u64>,
    _lock: File,
}

impl Store {
    /// Opens the database for this process alone, and brings it up to date.
    pub async fn open(path: &Path) -> std::result::Result<Self, OpenError> {
        let lock = lock_beside(path)?;
        if path.exists() {
            Snapshot::open(path).await?.0.close().await;
        } else {
            create_private(path).map_err(unusable(path))?;
        }
        let writing = options(path)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Normal)
            .pragma("secure_delete", "ON");
        let writer = pool(1).connect_with(writing).await.map_err(unusable(path))?;
        MIGRATOR.run(&writer).await.map_err(unusable(path))?;
        let log = beside(&path.canonicalize().map_err(unusable(path))?, "-wal").into();
        Ok(Self {
            writer,
            readers: pool(READERS).connect_lazy_with(options(path).read_only(true)),
            health: Arc::default(),
            commits: Arc::default(),
            erased: Default::default(),
            file: DatabaseFile { log, synced: Mutex::new(0), _lock: lock },
        })
    }

    /// Puts every commit so far on the disk. Call it before anything that people can see.
    ///
    /// This is the sync that `synchronous = FULL` would make at each commit. Made here, it does not
    /// hold the writer, and callers who arrive together share one.
    pub async fn sync(&self) -> Result<()> {
        let wanted = self.commits.load(Ordering::Acquire);
        let mut synced = self.file.synced.lock().await;
        if *synced < wanted {
            let covered = self.commits.load(Ordering::Acquire);
            let log = self.file.log.clone();
            let sync = move || OpenOptions::new().write(true).open(log)?.sync_data();
            let done = tokio::task::spawn_blocking(sync).await.map_err(io::Error::other).flatten();
            self.health.check(done.map_err(sqlx::Error::Io))?;
            *synced = covered;
        }
        Ok(())
    }

    /// Empties the write-ahead log, which still holds the old form of erased rows.
    pub(super) async fn flush_log(&self) -> Result<()> {
        let connection = self.health.check(self.writer.acquire().await)?;
        let mut db = Db::new(Link::Read(connection), self.health.clone());
        let (blocked, _, _): (bool, i64, i64) =
            query!(db, fetch_one, "PRAGMA wal_checkpoint(TRUNCATE)")?;
        if blocked {
            tracing::warn!(
                "another program is reading the database, so erased text stays in its log for now"
            );
        }
        Ok(())
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

/// The database, read-only, whether or not a bot is running on it.
pub struct Snapshot(SqlitePool);

impl Snapshot {
    pub async fn open(path: &Path) -> std::result::Result<Self, OpenError> {
        if !path.exists() {
            return Err(OpenError::Missing(path.to_owned()));
        }
        let pool =
            pool(1).connect_with(options(path).read_only(true)).await.map_err(unusable(path))?;
        let migrated = "SELECT COUNT(*) > 0 FROM sqlite_master WHERE name = '_sqlx_migrations'";
        if sqlx::query_scalar(migrated).fetch_one(&pool).await.map_err(unusable(path))? {
            let newest = sqlx::query_scalar("SELECT MAX(version) FROM _sqlx_migrations");
            let newest: Option<i64> = newest.fetch_one(&pool).await.map_err(unusable(path))?;
            if newest > MIGRATOR.iter().map(|migration| migration.version).max() {
                return Err(OpenError::Newer(path.to_owned()));
            }
        }
        Ok(Self(pool))
    }

    pub async fn read(&self) -> Result<Db> {
        Ok(Db::new(Link::Read(self.0.acquire().await?), Arc::default()))
    }

    /// Reads every page, and tells whether SQLite finds them all in order.
    pub async fn is_sound(&self) -> bool {
        let verdict = sqlx::query_scalar("PRAGMA quick_check(1)").fetch_one(&self.0).await;
        verdict.is_ok_and(|verdict: String| verdict == "ok")
    }

    /// Writes a consistent copy to a file that does not exist yet.
    pub async fn copy_to(&self, target: &Path) -> std::result::Result<(), OpenError> {
        let file = create_private(target).map_err(unusable(target))?;
        // An absolute path, as SQLite would read a name that starts with `file:` as a URI.
        let name = std::path::absolute(target).map_err(unusable(target))?;
        let copy = sqlx::query("VACUUM INTO $1").bind(name.to_string_lossy().into_owned());
        if let Err(error) = copy.execute(&self.0).await {
            std::fs::remove_file(target).map_err(unusable(target))?;
            return Err(unusable(target)(error));
        }
        file.sync_all().map_err(unusable(target))
    }
}

fn options(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new()
        .filename(path)
        .busy_timeout(BUSY_TIMEOUT)
        .statement_cache_capacity(200)
        .disable_statement_logging()
}

fn pool(connections: u32) -> SqlitePoolOptions {
    SqlitePoolOptions::new()
        .max_connections(connections)
        .test_before_acquire(false)
        .acquire_timeout(QUEUE_TIMEOUT)
        .idle_timeout(None)
        .max_lifetime(None)
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn lock_beside(path: &Path) -> std::result::Result<File, OpenError> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder).map_err(unusable(folder))?;
    let lock = File::create(beside(path, ".lock")).map_err(unusable(folder))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(OpenError::InUse(folder.to_owned())),
        Err(TryLockError::Error(error)) => Err(unusable(folder)(error)),
    }
}

/// Transcripts are for the operator's account alone. SQLite gives its log the same permissions.
fn create_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)
}
