//! An agent's prompt files. They are read for each call, so an edit takes effect at once.

use std::io::ErrorKind;

use crate::{config::Agent, domain::*, manager::Manager, text::prompt};

const FOR_EVERY_SESSION: [&str; 2] = ["AGENTS.md", "TOOLS.md"];
const FOR_MAIN_SESSIONS: [&str; 5] =
    ["SOUL.md", "IDENTITY.md", ABOUT_THE_OWNER, "HEARTBEAT.md", "BOOTSTRAP.md"];
const ABOUT_THE_OWNER: &str = "USER.md";

pub fn system_prompt(manager: &Manager, agent: &Agent, session: &Session) -> String {
    let in_owners_dm =
        matches!(session.scope, Scope::Dm(user) if manager.platform.owners().contains(&user));
    let for_main = FOR_MAIN_SESSIONS
        .into_iter()
        .filter(|&name| session.is_main() && (in_owners_dm || name != ABOUT_THE_OWNER));
    let files: Vec<(&str, String)> = (FOR_EVERY_SESSION.into_iter().chain(for_main))
        .filter_map(|name| {
            let path = agent.dir.join(name);
            match std::fs::read(&path) {
                Ok(bytes) => Some((name, encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n"))),
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                Err(error) => {
                    tracing::warn!(%error, path = %path.display(), "a prompt file cannot be read, and is left out");
                    None
                }
            }
        })
        .collect();
    prompt::system(session, session.role_under(manager.config.subagents.max_spawn_depth), &files)
}
