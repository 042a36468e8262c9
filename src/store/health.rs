//! Tells a failing disk or database from a fault in one query.

use tokio::sync::watch;

use super::{Error, Result};

/// SQLite's primary result codes for BUSY, NOMEM, READONLY, IOERR, CORRUPT, FULL, CANTOPEN and NOTADB.
const FAILING: [i32; 8] = [5, 7, 8, 10, 11, 13, 14, 26];

#[derive(Default)]
pub struct Health {
    failure: watch::Sender<Option<String>>,
}

impl Health {
    pub fn check<T>(&self, result: sqlx::Result<T>) -> Result<T> {
        result.map_err(|error| {
            if is_failure(&error) && self.failure.borrow().is_none() {
                self.failure.send_replace(Some(error.to_string()));
            }
            error.into()
        })
    }

    pub fn require(&self) -> Result<()> {
        if self.failure.borrow().is_some() { Err(Error::Broken) } else { Ok(()) }
    }

    pub async fn failure(&self) -> String {
        let mut failure = self.failure.subscribe();
        let found = failure.wait_for(Option::is_some).await;
        found.ok().and_then(|cause| cause.clone()).unwrap_or_default()
    }
}

fn is_failure(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Database(error) => error
            .code()
            .and_then(|code| code.parse::<i32>().ok())
            .is_some_and(|code| FAILING.contains(&(code & 0xff))),
        sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut | sqlx::Error::WorkerCrashed => true,
        _ => false,
    }
}
