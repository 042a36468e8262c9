//! The tools of MCP servers. A server is started when a run could first use it, shared by all
//! sessions, and started again when it is next needed after it has died.

mod connection;

use std::{sync::Arc, time::Duration};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use self::connection::{Connection, Known, Listed};
use super::{Call, Nature, Result, mend};
use crate::{
    config::{Config, Mcp},
    domain::{Concern, MCP_SEPARATOR},
};

/// How long after a server's first start model calls wait for its tools, before they go without.
const PATIENCE: Duration = Duration::from_secs(5);
/// After a failed start.
const REST: Duration = Duration::from_secs(30);

/// A start, which gives the time at which it failed if it did.
type Start = Shared<BoxFuture<'static, std::result::Result<Arc<Connection>, Instant>>>;

pub(super) struct Server {
    /// Of its tools' names.
    pub prefix: String,
    name: String,
    settings: Mcp,
    known: Known,
    /// The latest, and when the first began.
    start: Mutex<Option<(Start, Instant)>>,
}

pub(super) fn servers(config: &Config) -> Vec<Arc<Server>> {
    let server = |(name, settings): (&String, &Mcp)| Server {
        prefix: format!("{name}{MCP_SEPARATOR}"),
        name: name.clone(),
        settings: settings.clone(),
        known: Known::default(),
        start: Mutex::default(),
    };
    config.tools.mcp.iter().map(server).map(Arc::new).collect()
}

/// Connects once, lists the server's tools, and lets go of it.
pub async fn count_mcp_tools(settings: &Mcp) -> anyhow::Result<usize> {
    let known = Known::default();
    Connection::open(settings, "", &known).await.map(|_| known.lock().len())
}

impl Server {
    fn start(self: &Arc<Self>) -> (Start, Instant) {
        let mut latest = self.start.lock();
        let stands = |(start, _): &(Start, Instant)| match start.peek() {
            Some(Ok(connection)) => connection.is_alive(),
            Some(Err(failed_at)) => failed_at.elapsed() < REST,
            None => true,
        };
        if let Some(standing) = latest.clone().filter(stands) {
            return standing;
        }
        let start = self.clone().connect().boxed().shared();
        tokio::spawn(start.clone());
        let first = latest.as_ref().map_or_else(Instant::now, |(_, first)| *first);
        latest.insert((start, first)).clone()
    }

    async fn connect(self: Arc<Self>) -> std::result::Result<Arc<Connection>, Instant> {
        let opened = Connection::open(&self.settings, &self.prefix, &self.known).await;
        opened.map(Arc::new).map_err(|error| {
            let error = format!("{error:#}");
            tracing::warn!(server = self.name, error, "an MCP server did not start");
            *self.known.lock() = Arc::default();
            Instant::now()
        })
    }

    /// While it is being started again, these are the tools that it had.
    pub async fn tools(self: &Arc<Self>) -> Arc<[Listed]> {
        let (start, first) = self.start();
        timeout_at(first + PATIENCE, start).await.ok();
        self.known.lock().clone()
    }

    pub async fn call(self: &Arc<Self>, call: Call<'_>, name: &str, arguments: Value) -> Result {
        let Ok(connection) = self.start().0.await else {
            return mend(&format!("The MCP server {} is not available.", self.name));
        };
        let tools = self.known.lock().clone();
        let Some(tool) = tools.iter().find(|tool| tool.spec.name == name) else {
            return mend(&format!("The MCP server {} has no such tool.", self.name));
        };
        let concern = (tool.nature == Nature::Acts).then_some(Concern::MayChange);
        call.clear(name, tool.nature, concern, || (format!("{arguments:#}"), None)).await?;
        connection.call(tool, arguments, self.settings.timeout).await
    }
}
