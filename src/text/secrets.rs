//! Keeping keys and tokens out of text that we did not write.

use secrecy::{ExposeSecret, SecretString};

/// A shorter "secret" is a placeholder for a server that needs none, and would blot out ordinary words.
const SHORTEST_SECRET: usize = 8;

pub fn redact(text: String, secrets: &[SecretString]) -> String {
    let secrets = secrets.iter().map(ExposeSecret::expose_secret);
    let secrets = secrets.filter(|secret| secret.len() >= SHORTEST_SECRET);
    secrets.fold(text, |text, secret| text.replace(secret, "[secret]"))
}
