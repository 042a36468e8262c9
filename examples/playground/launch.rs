//! Runs the bot: this same program once more, with a config of its own in a temporary folder.

use std::fs::{self, OpenOptions};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Result, anyhow};
use subthread::config::{Config, ConfigError, Environment};
use tempfile::TempDir;
use tokio::process::{Child, Command};
use toml::{Table, toml};

use crate::fakes::discord::Discord;
use crate::fakes::discord::cast::TOKEN;
use crate::fakes::model::{Api, Model};

/// Set for the copy of this program that is to be the bot.
pub const AS_BOT: &str = "SUBTHREAD_PLAYGROUND_BOT";
const CONFIG: &str = "config.toml";
const LOG: &str = "bot.log";

pub struct Bot {
    /// Which model answers, and why.
    pub about_model: String,
    process: Child,
    home: TempDir,
}

impl Bot {
    pub async fn start(discord: &Discord, model: &Model) -> Result<Self> {
        let (mut config, about_model) = match Config::load(None, &Environment::load(None)?) {
            Ok(real) => (own_settings()?, format!("{}, a real one. Its provider charges for what you do here.", real.default_agent().choice.model)),
            Err(ConfigError::NoModel) => (
                scripted_settings(model),
                "a scripted stand-in. For a real one, set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY.".to_owned(),
            ),
            Err(error) => return Err(error.into()),
        };
        let url = discord.url.as_str();
        config.extend(toml! {
            data_dir = "data"
            discord.api_proxy = url
        });
        let home = tempfile::Builder::new().prefix("subthread-playground-").tempdir()?;
        fs::write(home.path().join(CONFIG), config.to_string())?;
        let mut bot = Self { about_model, process: spawn(home.path())?, home };
        bot.ready(discord).await?;
        Ok(bot)
    }

    pub fn log(&self) -> PathBuf {
        self.home.path().join(LOG)
    }

    pub async fn kill(&mut self) {
        // It fails only if the bot has ended already.
        drop(self.process.kill().await);
    }

    pub async fn crash_and_restart(&mut self, discord: &Discord) -> Result<()> {
        self.kill().await;
        self.process = spawn(self.home.path())?;
        self.ready(discord).await
    }

    async fn ready(&mut self, discord: &Discord) -> Result<()> {
        let logins = discord.read(|world| world.gateway.logins);
        tokio::select! {
            () = discord.until(|world| (world.gateway.logins > logins && !world.commands.is_empty()).then_some(())) => Ok(()),
            error = self.ended() => Err(error),
        }
    }

    /// Waits for the bot to end, which it should not, and tells why it did.
    pub async fn ended(&mut self) -> anyhow::Error {
        drop(self.process.wait().await);
        anyhow!("The bot stopped. Its log:\n{}", fs::read_to_string(self.log()).unwrap_or_default())
    }
}

fn spawn(home: &Path) -> Result<Child> {
    let log = OpenOptions::new().create(true).append(true).open(home.join(LOG))?;
    let bypassed = ["NO_PROXY", "no_proxy"].into_iter().find_map(|name| std::env::var(name).ok());
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["run", "--config"]).arg(home.join(CONFIG));
    command.env(AS_BOT, "1").env("DISCORD_TOKEN", TOKEN);
    command.env("NO_PROXY", format!("127.0.0.1,{}", bypassed.unwrap_or_default()));
    Ok(command
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log)
        .kill_on_drop(true)
        .spawn()?)
}

/// The models, agents and limits of `./config.toml`, and nothing of its data or its Discord.
fn own_settings() -> Result<Table> {
    if !Path::new(CONFIG).exists() {
        return Ok(Table::new());
    }
    let mut config: Table = fs::read_to_string(CONFIG)?.parse()?;
    config.retain(|key, _| ["models", "agents", "tools", "limits"].contains(&key));
    let agents = config.get_mut("agents").and_then(|agents| agents.get_mut("list")?.as_array_mut());
    for dir in agents.into_iter().flatten().filter_map(|agent| agent.get_mut("dir")) {
        // It is relative to the file, and the file is moving.
        *dir = std::path::absolute(dir.as_str().unwrap_or("."))?.to_string_lossy().as_ref().into();
    }
    Ok(config)
}

fn scripted_settings(model: &Model) -> Table {
    let url = model.base_url(Api::Completions);
    toml! {
        agents.defaults.model = "scripted/otter"

        [models.providers.scripted]
        api = "openai-completions"
        base_url = url
        models = [
            { id = "otter", context_window = 200_000, cost = { input = 3.0, output = 15.0 } },
            { id = "heron", context_window = 200_000, cost = { input = 1.0, output = 5.0 } },
        ]
    }
}
