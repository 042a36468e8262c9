//! `sessions_spawn` and its parameters.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_spawn_returns_at_once_and_costs_no_call_but_the_childs_and_the_telling() {
    converse(async |s| {
        let gate = s.model.hold_job("census");
        s.model.when(hears_of("census"), "There are nine.");
        let accepted = s.delegate(GENERAL, "census", json!({})).await;
        let key = accepted["childSessionKey"].as_str().unwrap();
        key.strip_prefix("agent:main:subagent:").unwrap().parse::<uuid::Uuid>().unwrap();
        assert!(accepted.get("warning").is_none());
        s.has_status(GENERAL, accepted["runId"].as_str().unwrap(), "running").await.says(key);

        let before = s.model.prompts(|prompt: &Prompt| !works_on("census")(prompt)).len();
        gate.release();
        s.next_shows(GENERAL, "There are nine.").await;
        s.bot.stop().await;
        assert_eq!((before, s.model.prompts("").len()), (2, 4));
    })
    .await;
}

#[tokio::test]
async fn a_spawn_by_command_costs_only_the_childs_call() {
    converse(async |s| {
        s.finished_job(GENERAL, "census").await;
        s.bound_job(GENERAL, "survey").await;
        s.bot.stop().await;
        assert_eq!(s.model.prompts("").len(), 2);
    })
    .await;
}

#[tokio::test]
async fn a_bad_call_comes_back_with_advice_and_starts_nothing() {
    // Room for the model to write a task that is too long.
    converse_with("agents.defaults = { thinking = 'high', context_tokens = 'off' }", async |s| {
        let spawn = |more| ("sessions_spawn", job("census", more).to_string());
        let models = |arguments: serde_json::Value| ("model_spawn", arguments.to_string());
        let (one, unknown) = (json!({"model": "m2"}), json!({"model": "gpt-9"}));
        let mut cases = vec![
            (("sessions_spawn", "{}".into()), "`task`"),
            (("sessions_spawn", r#"{"task": "Work on"#.into()), "not valid JSON"),
            (("sessions_spawn", "[1]".into()), "JSON object"),
            (("session_spawn", "{}".into()), "sessions_spawn"),
            (spawn(json!({"task": " "})), "empty"),
            (spawn(json!({"task": "x".repeat(100_001)})), "100000 characters"),
            (spawn(json!({"task": 7})), "task: invalid type"),
            (spawn(json!({"thread": "yes"})), "expected a boolean"),
            (spawn(json!({"thinking": "hard"})), "xhigh"),
            (spawn(json!({"runTimeoutSeconds": -1})), "runTimeoutSeconds"),
            (spawn(json!({"colour": "red"})), "colour"),
            (spawn(json!({"mode": "session"})), "thread: true"),
            (models(json!({"mode": "spawn", "task": "Go", "spawns": vec![&one; 11]})), "1 to 10"),
            (models(json!({"mode": "spawn", "task": "Go", "spawns": []})), "1 to 10"),
            (
                models(json!({"mode": "spawn", "task": "Go", "model": "m2", "spawns": [one]})),
                "exactly one",
            ),
            (models(json!({"mode": "spawn", "model": "m2"})), "`task` is missing"),
            (models(json!({"mode": "spawn", "task": "Go", "spawns": [one, unknown]})), "mock/m3"),
            (models(json!({"mode": "live", "model": "gpt-9"})), "mock/m3"),
            (models(json!({"mode": "live"})), "`model`"),
            (("subagents", r#"{"action": "steer", "target": "1"}"#.into()), "`message`"),
            (("subagents", r#"{"action": "kill"}"#.into()), "`target`"),
            (("sessions_history", "{}".into()), "sessionKey"),
        ];
        for name in ["target", "channel", "to", "threadId", "replyTo", "transport"] {
            cases.push((spawn(json!({name: "1"})), "not allowed"));
        }
        let owner = s.by(OWNER);
        for ((tool, arguments), advice) in cases {
            let result = owner.call_tool(GENERAL, tool, arguments).await;
            assert_eq!(result["status"], "error", "{advice}: {result}");
            assert_has(result["error"].as_str().unwrap(), &[advice]);
            owner.slash(GENERAL, "/session reset").await;
            s.next_shows(GENERAL, "reset").await;
        }
        s.spawn_job(GENERAL, "first", "").await.says("#1 first");
        s.next_shows(GENERAL, "success").await;
    })
    .await;
}

#[tokio::test]
async fn broken_arguments_end_no_run_on_any_provider() {
    converse(async |s| {
        let owner = s.by(OWNER);
        // Gemini's calls come as objects, so they cannot be broken.
        for model in &MODELS[..3] {
            owner.slash(GENERAL, &format!("/model model:{model}")).await;
            for arguments in [r#"{"task": "Work on"#, "[1]"] {
                assert_eq!(
                    owner.call_tool(GENERAL, "sessions_spawn", arguments).await["status"],
                    "error"
                );
            }
        }
        owner.slash(GENERAL, &format!("/model model:{}", MODELS[3])).await;
        s.round_trip(GENERAL).await;
    })
    .await;
}

#[tokio::test]
async fn an_unknown_model_is_skipped_with_a_warning() {
    converse_with("agents.defaults.subagents.model = 'mock/m2'", async |s| {
        let accepted =
            s.delegate(GENERAL, "census", json!({"model": "gpt-9", "announce": "none"})).await;
        assert_has(accepted["warning"].as_str().unwrap(), &["unknown", "mock/m2"]);
        assert_eq!(s.asked(starts_on("census")).await.model, "m2");
    })
    .await;
}

#[tokio::test]
async fn a_thread_keeps_its_binding_as_a_session_and_loses_it_as_a_run() {
    converse(async |s| {
        for (label, more, stays) in [
            ("lasting", json!({"thread": true}), true),
            ("passing", json!({"thread": true, "mode": "run"}), false),
        ] {
            s.model.when(starts_on(label), result_of(label));
            s.delegate(GENERAL, label, more).await;
            let thread = s.thread_named(label).await;
            assert!(s.next_shows(thread, "success").await.shows(&result_of(label)));
            assert_eq!(works_on(label)(&*s.round_trip(thread).await), stays);
        }
    })
    .await;
}

#[tokio::test]
async fn a_child_is_isolated_unless_it_is_forked() {
    converse(async |s| {
        s.model.when("Remember the otters", "I will.");
        s.mention(GENERAL, "Remember the otters");
        s.next_shows(GENERAL, "I will.").await;
        for (label, more, knows) in [
            ("blank", json!({"announce": "none"}), false),
            ("isolated", json!({"announce": "none", "context": "isolated"}), false),
            ("forked", json!({"announce": "none", "context": "fork", "model": MODELS[2]}), true),
        ] {
            s.delegate(GENERAL, label, more).await;
            assert_eq!(s.asked(starts_on(label)).await.contains("Remember the otters"), knows);
        }
    })
    .await;
}

#[tokio::test]
async fn cleanup_delete_archives_right_after_the_announce() {
    converse(async |s| {
        for cleanup in ["keep", "delete"] {
            s.delegate(GENERAL, cleanup, json!({"cleanup": cleanup, "announce": "direct"})).await;
            s.next_shows(GENERAL, "success").await;
        }
        s.slash(GENERAL, "/subagents list").await.says("#1 keep").omits("delete");
        s.slash(GENERAL, "/subagents info run:2").await.says("archived");
    })
    .await;
}
