use std::{os::unix::fs::PermissionsExt, process::Stdio};

use tokio::io::AsyncWriteExt;

use super::*;

/// A folder with no config, and an environment with no secret.
async fn bare() -> Scene {
    let mut s = Scene::new("").await;
    fs::remove_file(s.bot.path("config.toml")).unwrap();
    s.bot.env.retain(|name, _| name != "DISCORD_TOKEN" && !name.ends_with("_KEY"));
    s.model.when("Say OK", "OK");
    s
}

async fn init(s: &Scene, flags: &[&str], answers: &[&str]) -> Finished {
    let mut child = s.bot.command(&["init"]).args(flags).stdin(Stdio::piped()).spawn().unwrap();
    // It may have ended before it read them.
    child.stdin.take().unwrap().write_all(answers.join("\n").as_bytes()).await.ok();
    let output = in_time("init to end", child.wait_with_output()).await.unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Finished { status: output.status, stdout, stderr }
}

fn is_private(s: &Scene, name: &str) -> bool {
    s.bot.path(name).metadata().unwrap().permissions().mode() & 0o777 == 0o600
}

#[tokio::test]
async fn answers_make_a_bot_that_runs_and_its_secrets_stay_private() {
    const KEY: &str = r#"sk-a$B"c\d'e#f"#;
    let mut s = bare().await;
    let url = s.model.base_url(Api::Anthropic);
    let answers = ["Anthropic", KEY, "", &format!(" Bot {TOKEN} "), &SERVER.to_string()];
    let done = init(&s, &["--base-url", &url], &answers).await;
    done.exits_with(0).shows(&[
        "Discord accepts the token",
        "oauth2/authorize",
        "subthread doctor",
    ]);
    let config = fs::read_to_string(s.bot.path("config.toml")).unwrap();
    assert!(config.lines().count() < 12 && config.contains(&format!("[discord.servers.{SERVER}]")));
    assert!([config, done.all()].iter().all(|text| !text.contains(TOKEN) && !text.contains(KEY)));
    assert!(is_private(&s, ".env"));
    let saved: Vec<_> = dotenvy::from_path_iter(s.bot.path(".env")).unwrap().flatten().collect();
    assert_eq!(saved.iter().map(|(_, value)| value).collect::<Vec<_>>(), [TOKEN, KEY]);

    s.bot.start().await;
    s.round_trip(GENERAL).await;
    s.finish().await;
}

#[tokio::test]
async fn flags_need_no_answers_and_nothing_is_overwritten() {
    let mut s = bare().await;
    s.bot.env.insert("DISCORD_TOKEN".into(), TOKEN.into());
    let url = s.model.base_url(Api::Completions);
    let flags =
        ["-y", "-c", "new/bot.toml", "--provider", "local", "--base-url", &url, "--model", "q:8b"];
    init(&s, &flags, &[]).await.exits_with(0).shows(&["local/q:8b answered"]);
    s.bot.env.remove("DISCORD_TOKEN");
    s.bot.run(&["doctor", "-c", "new/bot.toml"]).await.exits_with(0);

    fs::write(s.bot.path("new/bot.toml"), "mine").unwrap();
    init(&s, &flags, &[]).await.exits_with(1).shows(&["exists already"]);
    assert_eq!(fs::read_to_string(s.bot.path("new/bot.toml")).unwrap(), "mine");
}

#[tokio::test]
async fn a_dot_env_that_exists_only_gains_what_it_lacks() {
    let s = bare().await;
    let old = "# mine\nDISCORD_TOKEN=\nGEMINI_API_KEY=old";
    fs::write(s.bot.path(".env"), old).unwrap();
    init(&s, &["--offline"], &["", "", TOKEN]).await.exits_with(0);
    let new = fs::read_to_string(s.bot.path(".env")).unwrap();
    assert_eq!(new, format!("{old}\nDISCORD_TOKEN=\"{TOKEN}\"\n"));
    assert!(is_private(&s, ".env") && s.discord.read(|world| world.calls.is_empty()));
    s.bot.run(&["doctor", "--offline"]).await.exits_with(0).shows(&["by default google/"]);
}

#[tokio::test]
async fn a_wrong_answer_is_named_and_nothing_is_written() {
    let s = bare().await;
    s.model.when(|prompt: &Prompt| prompt.model == "gone", Reply::status(404));
    let url = s.model.base_url(Api::Completions);
    for (answers, cause) in [
        (&["claude"][..], "must be one of anthropic, openai"),
        (&["openai"], "OPENAI_API_KEY is needed"),
        (&["local", "localhost:11434", "m"], "starts with http://"),
        (&["local", &url], "needs a model's id"),
        (&["local", &url, "gone"], "Check the model's id"),
        (&["local", &url, "m", "wrong"], "Discord refused the token"),
        (&["local", &url, "m", TOKEN, "Workshop"], "Copy Server ID"),
    ] {
        init(&s, &[], answers).await.exits_with(1).shows(&[cause, "Nothing has been written"]);
        assert!(!s.bot.path("config.toml").exists() && !s.bot.path(".env").exists());
    }
}
