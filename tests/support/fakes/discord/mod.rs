//! A stateful Discord, REST and gateway, that refuses what the real one refuses.
//!
//! All state is one [`World`]: `discord.with(|world| …)` acts in it, `read` looks at it and
//! `until` waits for it.

mod calls;
pub mod cast;
mod chat;
mod command_line;
mod faults;
mod gateway;
mod guild;
mod interaction;
mod limits;
mod members;
mod message;
mod proxy;
mod refusal;
mod rest;
mod world;

use std::ops::Deref;
use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use tokio_util::task::AbortOnDropHandle;

use super::{Gate, Lenient, Watched, with_fields};
pub use calls::Call;
pub use chat::{Chat, Thread};
pub use faults::Fault;
pub use gateway::NO_CODE;
pub use guild::{Overwrite, Target};
pub use interaction::Interaction;
pub use members::Draft;
pub use message::{Button, File, Notified, Post};
pub use world::{Settings, World};

#[derive(Clone)]
pub struct Discord {
    world: Watched<World>,
    /// Plain HTTP, for `discord.api_proxy`.
    pub url: String,
    /// For `HTTPS_PROXY`. Every tunnel ends at this fake, whatever host it names.
    pub proxy_url: String,
    /// The certificate authority to trust behind the proxy, as PEM.
    pub authority: String,
    _servers: Arc<[AbortOnDropHandle<()>; 2]>,
}

impl Discord {
    pub async fn start() -> Self {
        let (plain, address) = super::listen().await;
        let (tunnels, proxy_address) = super::listen().await;
        let world = Watched::new(World::new(address.clone()));
        let router = Router::new()
            .route("/", get(gateway::accept))
            .route("/attachments/{id}/{name}", get(calls::download))
            .fallback(calls::answer)
            .with_state(world.clone());
        let (authority, proxy) = proxy::serve(tunnels, address.clone());
        Self {
            world,
            url: format!("http://{address}"),
            proxy_url: format!("http://{proxy_address}"),
            authority,
            _servers: Arc::new([super::serve(plain, router), proxy]),
        }
    }
}

impl Deref for Discord {
    type Target = Watched<World>;

    fn deref(&self) -> &Self::Target {
        &self.world
    }
}
