//! The command line. It wires the other modules together.

mod data;
mod logging;
mod run;

use std::{path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};

use crate::{
    config::{Config, Environment},
    workspace,
};

#[derive(Parser)]
#[command(name = "subthread", version, about)]
struct Arguments {
    /// The config file [default: config.toml, if there is one]
    #[arg(long, short, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Run the bot (the default)
    Run,
    /// Print a session's whole transcript as JSON Lines
    Export {
        /// Its number (SERVER_ID#NUMBER if several servers have it), key or id
        session: String,
    },
    /// Copy the database to a new file, also while the bot runs
    Backup { file: PathBuf },
    /// The bot runs this itself, to read a PDF or a web page where a crash does no harm
    #[command(hide = true)]
    Extract { format: workspace::Format },
}

pub fn main() -> ExitCode {
    match execute(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn execute(arguments: Arguments) -> anyhow::Result<()> {
    // Two versions of rustls are linked, and the newer one has to be told which cryptography to use.
    #[allow(deprecated)]
    rustls::crypto::ring::default_provider().install_default().ok();
    let file = arguments.config.as_deref();
    let config = || anyhow::Ok(Config::load(file, &Environment::load(file)?)?);
    // One thread is enough: the bot waits on networks, and the database and the gateway have their own.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        match arguments.command.unwrap_or(Command::Run) {
            Command::Run => {
                let environment = Environment::load(file)?;
                let token = environment.discord_token()?;
                run::run(Config::load(file, &environment)?, token).await
            }
            Command::Export { session } => data::export(&config()?, &session).await,
            Command::Backup { file: target } => data::backup(&config()?, &target).await,
            Command::Extract { format } => workspace::serve_extraction(format),
        }
    });
    runtime.shutdown_background();
    outcome
}
