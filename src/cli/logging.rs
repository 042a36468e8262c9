//! The log, on standard error. It holds no message text and no secret, at any level.

use std::io::{self, IsTerminal, Write};

use secrecy::SecretString;
use tracing_subscriber::{EnvFilter, Layer, filter::filter_fn, layer::SubscriberExt};

use crate::text::secrets::redact;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    /// An object a line, and no other output
    Json,
}

impl Format {
    pub fn from_environment() -> anyhow::Result<Self> {
        const NAME: &str = "SUBTHREAD_LOG_FORMAT";
        match std::env::var(NAME).unwrap_or_default().trim() {
            "" => Ok(Self::Text),
            name => clap::ValueEnum::from_str(name, true)
                .map_err(|_| anyhow::anyhow!("{NAME}: expected `text` or `json`.")),
        }
    }

    /// For what the operator should read at the start.
    pub fn tell(self, text: &str) {
        match self {
            Self::Text => println!("{text}"),
            Self::Json => tracing::info!("{text}"),
        }
    }

    /// For the error that ends the program, which may come before the log has been started.
    pub fn complain(self, error: &anyhow::Error) {
        match self {
            Self::Text => eprintln!("{error}"),
            Self::Json => {
                start(Vec::new(), self);
                tracing::error!("{error}");
            }
        }
    }
}

/// Only the first call has an effect.
pub fn start(secrets: Vec<SecretString>, format: Format) {
    let secrets: &'static [SecretString] = secrets.leak();
    let wanted =
        EnvFilter::builder().with_default_directive(tracing::Level::INFO.into()).from_env_lossy();
    // Our libraries log tokens, request bodies and members' words, some even as warnings.
    let ours = filter_fn(|event| event.target().starts_with(env!("CARGO_CRATE_NAME")));
    let layer = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_ansi(format == Format::Text && io::stderr().is_terminal())
        .with_writer(move || Redacting(secrets));
    let layer = match format {
        Format::Text => layer.boxed(),
        Format::Json => layer.json().flatten_event(true).with_span_list(false).boxed(),
    };
    let subscriber = tracing_subscriber::registry().with(layer.with_filter(wanted)).with(ours);
    tracing::subscriber::set_global_default(subscriber).ok();
}

/// A second line of defence, for a secret that another program's error quotes. It is given whole lines.
struct Redacting(&'static [SecretString]);

impl Write for Redacting {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = redact(String::from_utf8_lossy(line).into_owned(), self.0);
        // A log that cannot be written is no reason to stop.
        io::stderr().write_all(text.as_bytes()).ok();
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
