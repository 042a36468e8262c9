//! Keeps a gateway connection, within Discord's limit on logins.
//!
//! serenity's client runs on a thread of its own, for two reasons. It spawns a task an event, and
//! only a single-threaded runtime keeps those in order. And after some close codes it spins without
//! yielding, which there starves nothing else and can be noticed from here.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use secrecy::ExposeSecret;
use serenity::{
    all::{
        ClientBuilder, ConnectionStage, Context, Event, EventHandler, GatewayError,
        RawEventHandler, ShardManager, ShardStageUpdateEvent,
    },
    http::HttpBuilder,
    model::gateway::BotGateway,
};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::{Discord, StartError, rest};

/// Discord resets the token at 1,000 logins a day. These few are left for the operator.
const SPARE_LOGINS: u64 = 50;
/// Beyond a first burst, logins are spaced so that a day holds fewer than 500.
const LOGIN_BURST: u32 = 10;
const LOGIN_EVERY: Duration = Duration::from_secs(180);
/// Discord takes one login in five seconds.
const BETWEEN_CLIENTS: Duration = Duration::from_secs(5);
const PULSE: Duration = Duration::from_secs(2);
/// A thread that misses this many pulses is spinning.
const MISSED_PULSES: u32 = 5;
/// serenity retries a failed login for ever, and tells no one. So a client that stays unconnected
/// for this many pulses is replaced, which first asks Discord how many logins are left.
const UNCONNECTED_PULSES: u32 = 15;

pub enum Signal {
    Event(Box<(Context, Arc<ShardManager>, Event)>),
    /// Events may be missed from now on, until a `Ready` or a `Resumed`.
    Lost,
}

/// Returns only when logging in again is of no use.
pub async fn supervise(discord: &Discord, signals: mpsc::UnboundedSender<Signal>) -> StartError {
    let mut allowance = Allowance { clear_at: Instant::now() };
    loop {
        let ask = || discord.rest.get::<BotGateway>(serenity::http::Route::GatewayBot);
        let Ok(gateway) = rest::persist(rest::ENDLESSLY, ask).await else {
            return StartError::Unreachable;
        };
        let limit = gateway.session_start_limit;
        if limit.remaining <= SPARE_LOGINS {
            let wait = Duration::from_millis(limit.reset_after).max(BETWEEN_CLIENTS);
            let until = crate::text::plain::elapsed(wait);
            tracing::error!(
                "only {} of today's logins are left, and Discord resets the token at none; waiting {until}",
                limit.remaining
            );
            tokio::time::sleep(wait).await;
            continue;
        }
        let ended = watch_client(discord, gateway.url, &signals, &mut allowance).await;
        signals.send(Signal::Lost).ok();
        match ended {
            Some(GatewayError::InvalidAuthentication) => return StartError::BadToken,
            Some(GatewayError::DisallowedGatewayIntents | GatewayError::InvalidGatewayIntents) => {
                return StartError::IntentRefused;
            }
            _ => tokio::time::sleep(allowance.wait().max(BETWEEN_CLIENTS)).await,
        }
    }
}

struct Allowance {
    /// When the logins so far will have been paid off.
    clear_at: Instant,
}

impl Allowance {
    fn count_login(&mut self) {
        self.clear_at = self.clear_at.max(Instant::now()) + LOGIN_EVERY;
    }

    fn wait(&self) -> Duration {
        self.clear_at
            .saturating_duration_since(Instant::now())
            .saturating_sub(LOGIN_EVERY * LOGIN_BURST)
    }
}

enum Report {
    LoggedIn,
    Ended(Option<GatewayError>),
}

/// Runs one serenity client until it fails, hangs, or logs in too often.
async fn watch_client(
    discord: &Discord,
    url: String,
    signals: &mpsc::UnboundedSender<Signal>,
    allowance: &mut Allowance,
) -> Option<GatewayError> {
    let (reports, mut reported) = mpsc::unbounded_channel();
    let abandoned = CancellationToken::new();
    let _abandon = abandoned.clone().drop_guard();
    let relay = Relay { signals: signals.clone(), reports, abandoned, shards: Arc::default() };
    let (pulse, mut pulses) = watch::channel(());
    // We have the gateway's address already, so this client's own request for it is made to fail at once.
    let application = &discord.application;
    let http =
        HttpBuilder::new(application.token.expose_secret()).client(application.client.clone());
    let builder = ClientBuilder::new_with_http(
        http.proxy("").ratelimiter_disabled(true).build(),
        application.intents(),
    );
    let thread = std::thread::Builder::new()
        .name("gateway".into())
        .spawn(move || relay.run(builder, url, &pulse));
    if let Err(error) = thread {
        tracing::error!(%error, "cannot start the gateway's thread");
        return None;
    }
    let (mut missed, mut has_logged_in) = (0, false);
    while missed < MISSED_PULSES {
        match tokio::time::timeout(PULSE, reported.recv()).await {
            Ok(Some(Report::LoggedIn)) => {
                allowance.count_login();
                crate::metrics::logged_in();
                if std::mem::replace(&mut has_logged_in, true) && !allowance.wait().is_zero() {
                    tracing::error!(
                        "the gateway keeps ending our sessions; waiting before the next login"
                    );
                    return None;
                }
            }
            Ok(Some(Report::Ended(error))) => return error,
            Ok(None) => return None,
            Err(_) if pulses.has_changed().unwrap_or(false) => {
                pulses.mark_unchanged();
                missed = 0;
            }
            Err(_) => missed += 1,
        }
    }
    tracing::warn!("the gateway's connection hangs; starting a new one");
    None
}

#[derive(Clone)]
struct Relay {
    signals: mpsc::UnboundedSender<Signal>,
    reports: mpsc::UnboundedSender<Report>,
    abandoned: CancellationToken,
    shards: Arc<std::sync::OnceLock<Arc<ShardManager>>>,
}

impl Relay {
    fn run(self, builder: ClientBuilder, url: String, pulse: &watch::Sender<()>) {
        let client = async {
            let mut client =
                builder.raw_event_handler(self.clone()).event_handler(self.clone()).await?;
            *client.ws_url.lock().await = url;
            self.shards.get_or_init(|| client.shard_manager.clone());
            client.start().await
        };
        let beat = async {
            let mut unconnected = 0;
            while unconnected < UNCONNECTED_PULSES
                && tokio::time::timeout(PULSE, self.abandoned.cancelled()).await.is_err()
            {
                pulse.send_replace(());
                if self.is_connected().await {
                    unconnected = 0;
                } else {
                    unconnected += 1;
                    self.signal(Signal::Lost);
                }
            }
        };
        let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() else {
            return;
        };
        let ended = runtime.block_on(async {
            tokio::select! {
                biased;
                () = beat => Ok(()),
                ended = client => ended,
            }
        });
        let error = match ended {
            Err(serenity::Error::Gateway(error)) => Some(error),
            _ => None,
        };
        self.reports.send(Report::Ended(error)).ok();
    }

    /// serenity has an event for gaining a connection, and none for losing one.
    async fn is_connected(&self) -> bool {
        let Some(shards) = self.shards.get() else { return false };
        shards.runners.lock().await.values().any(|shard| shard.stage == ConnectionStage::Connected)
    }

    fn signal(&self, signal: Signal) {
        if !self.abandoned.is_cancelled() {
            self.signals.send(signal).ok();
        }
    }
}

#[async_trait::async_trait]
impl RawEventHandler for Relay {
    async fn raw_event(&self, context: Context, event: Event) {
        if let Some(shards) = self.shards.get() {
            self.signal(Signal::Event(Box::new((context, shards.clone(), event))));
        }
    }
}

#[async_trait::async_trait]
impl EventHandler for Relay {
    async fn shard_stage_update(&self, _: Context, stage: ShardStageUpdateEvent) {
        // serenity reports leaving this stage, but never entering it.
        if stage.old == ConnectionStage::Identifying {
            self.reports.send(Report::LoggedIn).ok();
        }
    }
}
