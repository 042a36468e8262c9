//! Getting erased text out of the file itself.
//!
//! `secure_delete` zeroes a row where it stands. But when SQLite rearranges a page it leaves copies
//! of the rows that it moved in the page's free space, and only rewriting the file removes those.

use std::time::{Duration, Instant};

use super::{Db, Result, Store};

/// A rewrite holds up all writing, so each is followed by a rest this many times as long.
const REST_AFTER_REWRITE: u32 = 200;
const AS_IF_AFTER_FAILURE: Duration = Duration::from_secs(10);

impl Db {
    /// Notes in the file's header, and so across a crash, that a rewrite is owed.
    pub async fn owe_rewrite(&mut self) -> Result<()> {
        execute!(self, "PRAGMA user_version = 1").map(drop)
    }
}

impl Store {
    /// Call it after a commit that owes a rewrite.
    pub async fn scrub(&self) -> Result<()> {
        self.flush_log().await?;
        self.erased.notify_one();
        Ok(())
    }

    /// Makes the rewrites that are owed, and never returns.
    pub async fn keep_scrubbed(&self) {
        loop {
            // A disk with no room for the copy is no reason to stop the bot.
            let took = self.rewrite().await.unwrap_or_else(|error| {
                tracing::error!(%error, "could not rewrite the database, which may hold traces of erased text");
                AS_IF_AFTER_FAILURE
            });
            let rest = tokio::time::sleep(took * REST_AFTER_REWRITE);
            self.erased.notified().await;
            rest.await;
        }
    }

    /// Gives how long it held the writer.
    async fn rewrite(&self) -> Result<Duration> {
        let mut writer = self.writer.acquire().await?;
        let is_owed: bool =
            sqlx::query_scalar("PRAGMA user_version").fetch_one(&mut *writer).await?;
        if !is_owed {
            return Ok(Duration::ZERO);
        }
        let began = Instant::now();
        for sql in ["VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)", "PRAGMA user_version = 0"] {
            sqlx::query(sql).execute(&mut *writer).await?;
        }
        Ok(began.elapsed())
    }
}
