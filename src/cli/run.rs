//! `subthread run`.

use std::{sync::Arc, time::Duration};

use anyhow::anyhow;
use secrecy::SecretString;
use tokio_util::sync::CancellationToken;

use super::{logging, monitor::Monitor};
use crate::{
    config::Config, discord::Discord, domain::Clock, manager::Manager, model::Models,
    runner::Runner, store::Store,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// What has not stopped by then is resumed at the next start, as after a crash.
const LONGEST_STOP: Duration = Duration::from_secs(8);
pub const NO_INTENT: &str = "The Message Content intent is off, so the bot reads only mentions, replies, DMs and commands.\n\
     To turn it on: Developer Portal, your application, Bot, Message Content Intent. Then start again.";

pub async fn run(
    config: Config,
    token: SecretString,
    format: logging::Format,
) -> anyhow::Result<()> {
    logging::start(config.secrets().into_iter().chain([token.clone()]).collect(), format);
    let stopping = CancellationToken::new();
    stop_on_signal(stopping.clone())?;
    let store = Arc::new(Store::open(&config.database).await?);
    let monitor = Monitor::start(config.metrics_listen, store.clone(), stopping.clone()).await?;
    let Some(discord) =
        stopping.run_until_cancelled(Discord::log_in(token, &config.discord)).await.transpose()?
    else {
        return Ok(());
    };
    monitor.discord.get_or_init(|| discord.clone());
    greeting(&config).into_iter().chain(about(&discord)).for_each(|line| format.tell(&line));

    let config = Arc::new(config);
    let (manager, outbox) =
        Manager::new(config.clone(), store.clone(), discord.clone(), Clock::default());
    manager.wake().await?;
    let listening = async {
        let outcome = discord.clone().listen(manager.clone(), stopping.clone()).await;
        stopping.cancel();
        outcome
    };
    let working = async {
        let _stop_all = stopping.clone().drop_guard();
        if stopping.run_until_cancelled(discord.servers_known()).await.is_none() {
            return Ok(());
        }
        let runner = Runner::new(manager.clone(), models(config.clone())?, stopping.clone());
        let timers = [
            tokio::spawn(manager.clone().keep_time()),
            tokio::spawn(manager.clone().keep_cards()),
            tokio::spawn(manager.clone().keep_schedules()),
        ];
        tokio::join!(
            stopping.run_until_cancelled(store.keep_scrubbed()),
            runner.serve(),
            discord.clone().deliver(manager.clone(), outbox, stopping.clone())
        );
        timers.iter().for_each(tokio::task::JoinHandle::abort);
        anyhow::Ok(manager.rest().await?)
    };
    let overdue = async {
        stopping.cancelled().await;
        tokio::time::sleep(LONGEST_STOP).await;
    };
    tokio::select! {
        biased;
        cause = store.failure() => Err(anyhow!(
            "The database at {} failed, so all work has stopped: {cause}.\n\
             Check the disk and its free space, and start again. Nothing that was stored is lost.",
            config.database.display()
        )),
        (listened, worked) = async { tokio::join!(listening, working) } => {
            tokio::time::timeout(LONGEST_STOP, store.close()).await.ok();
            tracing::info!("stopped");
            listened.map_err(anyhow::Error::from).and(worked)
        }
        () = overdue => Ok(()),
    }
}

pub fn models(config: Arc<Config>) -> reqwest::Result<Models> {
    // A redirect would take some providers' keys along.
    let http = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .build()?;
    Ok(Models::new(config, http))
}

fn greeting(config: &Config) -> [String; 2] {
    let (version, model) = (env!("CARGO_PKG_VERSION"), &config.default_agent().choice.model);
    [
        format!("subthread {version}, on {model}"),
        format!("Data is kept in {}", config.data_dir.display()),
    ]
}

pub fn about(discord: &Discord) -> Vec<String> {
    let mut lines = vec![format!("Invite the bot: {}", discord.application.invite_link())];
    lines.extend((!discord.application.reads_all_messages).then(|| NO_INTENT.into()));
    lines
}

fn stop_on_signal(stopping: CancellationToken) -> std::io::Result<()> {
    #[cfg(unix)]
    let signal = {
        use tokio::signal::unix::{SignalKind, signal};
        // Handled, a file that meets its size limit is an error with a cause, and not a silent death.
        drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        async move {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        }
    };
    #[cfg(not(unix))]
    let signal = tokio::signal::ctrl_c();
    tokio::spawn(async move {
        let _stop = stopping.drop_guard();
        signal.await
    });
    Ok(())
}
