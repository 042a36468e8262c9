//! What an operator does: the subcommands, the metrics and the log.

mod doctor;
mod import;
mod init;
mod monitoring;
mod saved_files;

use std::fs;

use crate::support::*;

impl Finished {
    fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    fn shows(&self, parts: &[&str]) -> &Self {
        let all = self.all();
        for part in parts {
            assert!(all.contains(part), "no {part:?} in:\n{all}");
        }
        self
    }

    #[track_caller]
    fn exits_with(&self, code: i32) -> &Self {
        assert_eq!(self.status.code(), Some(code), "{}", self.all());
        self
    }
}

#[tokio::test]
async fn completions_name_the_subcommands_and_need_no_config() {
    let s = Scene::new("not_a_key = 1").await;
    fs::write(s.bot.path(".env"), "not a variable").unwrap();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        s.bot.run(&["completions", shell]).await.exits_with(0).shows(&["doctor", "offline"]);
    }
    s.bot.run(&["completions", "dos"]).await.exits_with(2).shows(&["bash"]);
}
