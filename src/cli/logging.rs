//! The log, on standard error. It holds no message text and no secret, at any level.

use std::io::{self, IsTerminal, Write};

use secrecy::SecretString;
use tracing_subscriber::{EnvFilter, Layer, filter::filter_fn, layer::SubscriberExt};

use crate::text::secrets::redact;

pub fn start(secrets: Vec<SecretString>) {
    let secrets: &'static [SecretString] = secrets.leak();
    let wanted =
        EnvFilter::builder().with_default_directive(tracing::Level::INFO.into()).from_env_lossy();
    // Our libraries log tokens, request bodies and members' words, some even as warnings.
    let ours = filter_fn(|event| event.target().starts_with(env!("CARGO_CRATE_NAME")));
    let layer = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_ansi(io::stderr().is_terminal())
        .with_writer(move || Redacting(secrets));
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
