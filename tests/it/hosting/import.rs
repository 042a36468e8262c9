use std::path::Path;

use subthread::{config::Config, domain::Span};

use super::*;

pub const SAMPLE: &str = include_str!("openclaw.json5");

pub async fn import(s: &Scene, content: impl AsRef<[u8]>) -> Finished {
    fs::write(s.bot.path("openclaw.json"), content).unwrap();
    s.bot.run(&["import", "openclaw", "openclaw.json"]).await
}

fn loaded(done: &Finished) -> Config {
    let names = ["ANTHROPIC_API_KEY", "MY_PROXY_API_KEY", "OLLAMA_KEY"];
    let environment = names.iter().map(|&name| (name.into(), "key".into())).collect();
    Config::parse(&done.exits_with(0).stdout, Path::new(""), &environment).unwrap()
}

fn span(text: &str) -> Span {
    text.parse().unwrap()
}

#[tokio::test]
async fn an_import_loads_with_the_same_settings_and_lists_the_rest() {
    let s = Scene::new("").await;
    let done = import(&s, SAMPLE).await;
    let config = loaded(&done);
    let [main, coder] = &config.agents[..] else { panic!("expected two agents") };
    assert_eq!((&*main.id.0, &*main.dir), ("main", Path::new("/srv/claw")));
    assert_eq!(main.choice.model.0, "anthropic/claude-opus-5-5");
    assert_eq!(main.fallbacks.iter().map(|it| &it.0).collect::<Vec<_>>(), ["my-proxy/llama-3.1"]);
    assert_eq!(config.model(&main.fallbacks[0]).unwrap().context_window, 128_000);
    assert_eq!(main.allow_agents.0, ["coder"]);
    assert_eq!(coder.choice.model.0, "ollama/qwen3:8b");
    assert_eq!(config.providers["ollama"].base_url.as_str(), "http://localhost:11434/v1");
    assert_eq!(coder.tools.deny.0, ["cron", "web_fetch", "web_search"]);
    let subagents = &config.subagents;
    assert_eq!((subagents.run_timeout, subagents.archive_after), (span("15m"), Span::Off));
    assert_eq!((subagents.max_concurrent, subagents.max_spawn_depth), (Some(4), 1));
    assert!(!subagents.tools.keeps("exec") && !config.discord.streaming);
    let limits = config.discord.thread_bindings.limits;
    assert_eq!((limits.idle, limits.max_age), (span("30m"), span("90m")));
    assert_eq!(config.discord.dm_users, ["100000000000000002".parse().unwrap()]);
    let server = &config.discord.servers[&"20".parse().unwrap()];
    assert_eq!((server.channels.len(), server.roles.len()), (2, 1));
    assert_eq!(server.channel_agents[&"31".parse().unwrap()], coder.id);
    done.shows(&[
        "- gateway\n",
        "- models.providers.openai: ",
        "agents.defaults.thinking: expected one of",
        "guilds.20.channels.general: ",
        "maxSpawnDepth: unset",
        "tools.sessions.visibility: ",
        "channels.discord.dmPolicy: ",
        "DISCORD_TOKEN and ANTHROPIC_API_KEY, MY_PROXY_API_KEY, OLLAMA_KEY",
    ]);
}

#[tokio::test]
async fn an_import_never_copies_a_secret() {
    let mut s = Scene::new("").await;
    s.bot.env.insert("OLLAMA_KEY".into(), "Marked-variable".into());
    let hidden = SAMPLE.replace("http://localhost:4000/v1", "http://localhost/${OLLAMA_KEY}");
    let broken = SAMPLE.replace("\"Marked-token\"", "Marked-token");
    for text in [SAMPLE, &hidden, &broken] {
        let all = import(&s, text).await.all();
        assert!(!all.is_empty() && !all.to_lowercase().contains("marked"), "{all}");
    }
}

#[tokio::test]
async fn an_import_serves_no_more_than_openclaw_did() {
    let s = Scene::new("").await;
    let guilds = "{ 'by-name': {}, '1': { users: ['alice'] }, '2': { channels: { general: {} } },
        '3': { channels: { '*': {}, '30': { enabled: false }, '31': {}, '32': { users: ['7'] } } },
        '4': { users: ['*'], channels: { '*': {} } } }";
    let text = format!("{{ channels: {{ discord: {{ guilds: {guilds} }} }} }}");
    let done = import(&s, &text).await;
    done.shows(&["guilds.by-name: ", "guilds.1: ", "guilds.2: ", "channels.32: not served"]);
    let servers = loaded(&done).discord.servers;
    assert_eq!(servers.len(), 2);
    assert_eq!(servers[&"3".parse().unwrap()].channels, ["31".parse().unwrap()]);
    assert!(servers[&"4".parse().unwrap()].channels.is_empty());

    let closed = text.replace("guilds:", "groupPolicy: 'disabled', guilds:");
    import(&s, closed).await.exits_with(0).shows(&["no server was imported"]);
}

#[tokio::test]
async fn old_spellings_accounts_and_includes_are_read() {
    let s = Scene::new("").await;
    fs::create_dir(s.bot.path("parts")).unwrap();
    let agents =
        "{ list: [{ id: 'a' }, { id: 'B', default: true }], defaults: { $include: 'more.json' } }";
    fs::write(s.bot.path("parts/agents.json"), agents).unwrap();
    let more = "{ subagents: { maxSpawnDepth: 2, maxConcurrent: 3 } }";
    fs::write(s.bot.path("parts/more.json"), more).unwrap();
    let text = "{ agents: { $include: ['parts/agents.json'], defaults: { subagents: { maxSpawnDepth: 3 } } },
        channels: { discord: { streamMode: 'off', dm: { policy: 'allowlist', allowFrom: [7] },
            threadBindings: { ttlHours: 2, maxAgeHours: 5, spawnSubagentSessions: true, spawnAcpSessions: false },
            accounts: { default: { threadBindings: { maxAgeHours: 0 } }, second: { token: 'x' } } } } }";
    let done = import(&s, text).await;
    let config = loaded(done.shows(&["accounts.second: one config runs one bot"]));
    assert_eq!(config.default_agent().id.0, "b");
    assert_eq!((config.subagents.max_spawn_depth, config.subagents.max_concurrent), (3, Some(3)));
    let bindings = config.discord.thread_bindings;
    assert_eq!((bindings.limits.idle, bindings.limits.max_age), (span("2h"), Span::Off));
    assert!(!bindings.spawn_subagent_sessions && !config.discord.streaming);
    assert_eq!(config.discord.dm_users, ["7".parse().unwrap()]);
}

#[tokio::test]
async fn a_file_that_cannot_be_imported_is_refused_with_the_cause() {
    let s = Scene::new("").await;
    let outside = tempfile::NamedTempFile::new().unwrap();
    for (text, cause) in [
        ("{\n a: }", "line 2"),
        ("[]", "expected settings"),
        ("{ $include: 'gone.json' }", "Cannot read gone.json"),
        ("{ $include: 'openclaw.json' }", "circle"),
        (&format!("{{ $include: {:?} }}", outside.path()), "outside the config's folder"),
        (&"[".repeat(1_000_000), "nested over 64"),
        (&" ".repeat(3 << 20), "over 2 MB"),
    ] {
        assert_eq!(import(&s, text).await.exits_with(1).shows(&[cause]).stdout, "");
    }
    loaded(&import(&s, "{}").await);
    let onto_ours = s.bot.run(&["import", "openclaw", "openclaw.json", "-o", "config.toml"]).await;
    onto_ours.exits_with(1).shows(&["exists already"]);
}
