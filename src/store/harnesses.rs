//! The conversations that harnesses keep.

use super::{Db, Result};
use crate::domain::*;

impl Db {
    pub async fn harness_session(&mut self, session: SessionId) -> Result<Option<HarnessSession>> {
        query!(self, fetch_optional, "SELECT * FROM harness_sessions WHERE session = $1", session)
    }

    pub async fn save_harness_session(
        &mut self,
        session: SessionId,
        kept: &HarnessSession,
    ) -> Result<()> {
        execute!(self,
            "INSERT INTO harness_sessions (session, name, revision, sent, answering) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (session) DO UPDATE SET name = $2, revision = $3, sent = $4, answering = $5",
            session, &kept.name, kept.revision, kept.sent, kept.answering)?;
        Ok(())
    }

    pub async fn mark_harness_answered(&mut self, session: SessionId) -> Result<()> {
        let sql = "UPDATE harness_sessions SET answering = NULL WHERE session = $1";
        execute!(self, sql, session).map(drop)
    }
}
