//! `subthread doctor`. It changes nothing, so it is safe while the bot runs.

mod machine;
pub mod models;
mod servers;

use std::{path::Path, sync::Arc};

use anyhow::bail;
use secrecy::SecretString;

use super::logging;
use crate::{
    config::{Config, DEFAULT_FILE, Environment},
    text::{plain::plural, secrets::redact},
};

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
enum Grade {
    #[strum(to_string = "ok")]
    Fine,
    /// The bot runs, but not at its best.
    #[strum(to_string = "warn")]
    Doubtful,
    #[strum(to_string = "FAIL")]
    Failed,
}

impl Grade {
    /// The lines of `text` after the first say what to do.
    fn of(self, subject: impl ToString, text: impl ToString) -> Finding {
        Finding { grade: self, subject: subject.to_string(), text: text.to_string() }
    }
}

struct Finding {
    grade: Grade,
    subject: String,
    text: String,
}

impl Finding {
    fn from(subject: impl ToString, outcome: Result<impl ToString, impl ToString>) -> Self {
        match outcome {
            Ok(text) => Grade::Fine.of(subject, text),
            Err(text) => Grade::Failed.of(subject, text),
        }
    }
}

#[derive(Default)]
struct Report {
    secrets: Vec<SecretString>,
    grades: Vec<Grade>,
}

impl Report {
    fn add(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for Finding { grade, subject, text } in findings {
            // Names and errors come from outside, and must not steer the terminal.
            let line = format!("{grade:<5} {subject}: {}", text.replace('\n', "\n      "));
            let line = line.replace(|c: char| c.is_control() && c != '\n', " ");
            println!("{}", redact(line, &self.secrets));
            self.grades.push(grade);
        }
    }

    fn conclude(&self) -> anyhow::Result<()> {
        let count = |wanted| self.grades.iter().filter(|&&grade| grade == wanted).count();
        let warnings = plural(count(Grade::Doubtful), "warning");
        match count(Grade::Failed) {
            0 => println!("\nNothing failed, with {warnings}."),
            failures => bail!("\n{} failed, with {warnings}.", plural(failures, "check")),
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Options {
    /// Check the config alone, with no network
    #[arg(long)]
    offline: bool,
}

pub async fn run(file: Option<&Path>, options: Options) -> anyhow::Result<()> {
    let mut report = Report::default();
    let loaded = Environment::load(file)
        .and_then(|environment| Ok((Config::load(file, &environment)?, environment)));
    let (config, token) = match loaded {
        Ok((config, environment)) => (Arc::new(config), environment.discord_token()),
        Err(error) => {
            report.add([Grade::Failed.of("config", error)]);
            return report.conclude();
        }
    };
    report.secrets = config.secrets();
    // The log gives the causes behind some failures, such as a certificate that is not trusted.
    logging::start(config.secrets(), logging::Format::Text);
    report.add([Grade::Fine.of("config", describe(file, &config))]);
    report.add(machine::secrets_file(&config));
    match token {
        Err(error) => report.add([Grade::Failed.of("token", error)]),
        Ok(_) if options.offline => report.add([Grade::Fine.of("token", "set, and not tried")]),
        Ok(token) => report.add(servers::check(token, &config).await),
    }
    if !options.offline {
        report.add(models::check_all(&config).await?);
        report.add([Finding::from("database", machine::database(&config).await)]);
        report.add(machine::sandbox(&config).await);
        report.add(machine::projects(&config));
        report.add(machine::mcp_servers(&config).await);
    }
    report.conclude()
}

fn describe(file: Option<&Path>, config: &Config) -> String {
    let path = file.unwrap_or(Path::new(DEFAULT_FILE));
    let source = if path.exists() { path.display().to_string() } else { "no file".into() };
    let (agents, models) = (config.agents.len(), config.models.len());
    let default = &config.default_agent().choice.model;
    format!(
        "{source}; {}, {}, by default {default}",
        plural(agents, "agent"),
        plural(models, "model")
    )
}
