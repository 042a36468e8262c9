//! Keeping keys and tokens out of text that we did not write.

use secrecy::{ExposeSecret, SecretString};

/// A shorter "secret" is a placeholder for a server that needs none, and would blot out ordinary words.
const SHORTEST_SECRET: usize = 8;

pub fn redact(text: String, secrets: &[SecretString]) -> String {
    let secrets = secrets.iter().map(ExposeSecret::expose_secret);
    let secrets = secrets.filter(|secret| secret.len() >= SHORTEST_SECRET);
    secrets.fold(text, |text, secret| text.replace(secret, "[secret]"))
}

/// For a text that is still being written: holds back an ending that may become a secret.
pub fn without_start_of(mut text: String, secrets: &[SecretString]) -> String {
    const TELLING: usize = 4;
    let starts = secrets
        .iter()
        .map(ExposeSecret::expose_secret)
        .flat_map(|secret| (TELLING..secret.len()).filter_map(|length| secret.get(..length)));
    let held = starts.filter(|start| text.ends_with(start)).map(str::len).max();
    text.truncate(text.len() - held.unwrap_or(0));
    text
}
