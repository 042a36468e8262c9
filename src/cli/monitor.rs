//! Shows the running bot to the metrics server.

use std::{
    net::SocketAddr,
    sync::{Arc, OnceLock},
};

use anyhow::anyhow;
use async_trait::async_trait;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{
    discord::Discord,
    metrics::{self, Levels, Probe},
    store::Store,
};

pub struct Monitor {
    /// Unset until Discord has taken the token. Health checks are answered before that.
    pub discord: OnceLock<Arc<Discord>>,
    store: Arc<Store>,
    stopping: CancellationToken,
}

impl Monitor {
    pub async fn start(
        address: Option<SocketAddr>,
        store: Arc<Store>,
        stopping: CancellationToken,
    ) -> anyhow::Result<Arc<Self>> {
        let monitor = Arc::new(Self { discord: OnceLock::new(), store, stopping });
        if let Some(address) = address {
            let listener = TcpListener::bind(address).await.map_err(|error| {
                anyhow!("Cannot listen on {address}: {error}.\nGive `metrics.listen` a free port on an address of this machine.")
            })?;
            tracing::info!("serving metrics on http://{}/metrics", listener.local_addr()?);
            metrics::serve(listener, monitor.clone());
        }
        Ok(monitor)
    }
}

#[async_trait]
impl Probe for Monitor {
    fn is_ready(&self) -> bool {
        !self.stopping.is_cancelled() && self.discord.get().is_some_and(|it| it.is_listening())
    }

    async fn levels(&self) -> anyhow::Result<Levels> {
        let mut db = self.store.read().await?;
        let active_runs =
            db.active_runs().await?.iter().map(|run| (run.lane, run.status)).collect();
        Ok(Levels { active_runs, outbox_backlog: db.outbox_backlog().await? })
    }
}
