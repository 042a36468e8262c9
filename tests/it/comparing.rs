//! Several models at once: `model_spawn` and `/compare`.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn model_spawn_waits_for_one_model_and_leaves_nothing_behind() {
    converse_with("agents.defaults.subagents.max_spawn_depth = 3", async |s| {
        s.model.when(starts_on("census"), result_of("census"));
        let call = json!({"mode": "spawn", "model": "m2", "task": task_of("census")});
        let entry = json!({
            "index": 0, "label": task_of("census"), "model": "mock/m2", "status": "success",
            "output": result_of("census"),
        });
        assert_eq!(s.call_tool(GENERAL, "model_spawn", call).await, json!({"results": [entry]}));
        let child = s.asked(starts_on("census")).await;
        assert!(
            child.messages.len() == 1
                && !child.offers("sessions_spawn")
                && !child.offers("model_spawn")
        );
        s.slash(GENERAL, "/subagents list").await.says("no sub-agents");

        let info = s.slash(GENERAL, "/subagents info run:1").await.text;
        let [started, deadline] = ["started <t:", "deadline <t:"]
            .map(|field| info.split_once(field).unwrap().1[..10].parse::<u64>().unwrap());
        assert_eq!(deadline - started, 120);
        s.never_heard(GENERAL, "kind=\"announce\"").await;
    })
    .await;
}

#[tokio::test]
async fn entries_inherit_task_and_context_and_one_failure_fails_no_other() {
    converse(async |s| {
        let on = |model: &'static str| move |prompt: &Prompt| prompt.model == model;
        s.model.when(on("m2"), "From m2.");
        s.model.when(on("m3"), Reply::status(400));
        s.model.hold(on("gpt-5"), "Never.");
        let call = json!({
            "mode": "spawn", "task": "Shared task", "context": "Shared context",
            "timeout_seconds": 2, "cleanup": "keep",
            "spawns": [
                {"model": "m2", "label": "plain"},
                {"model": "m3", "task": "Own task"},
                {"model": "gpt-5", "context": "Own context"},
            ],
        });
        let results = s.call_tool(GENERAL, "model_spawn", call).await["results"].take();
        for (index, (model, status, given)) in [
            ("m2", "success", "Shared context\n\nShared task"),
            ("m3", "error", "Shared context\n\nOwn task"),
            ("gpt-5", "timeout", "Own context\n\nShared task"),
        ]
        .into_iter()
        .enumerate()
        {
            assert_eq!(
                [&results[index]["index"], &results[index]["status"]],
                [&json!(index), &json!(status)]
            );
            assert_has(&s.asked(on(model)).await.fresh, &[given]);
        }
        assert_eq!(results[0]["output"], "From m2.");
        s.slash(GENERAL, "/subagents list").await.says("#1 plain");
    })
    .await;
}

#[tokio::test]
async fn entries_run_at_once_in_a_lane_of_twenty_outside_the_child_limit() {
    let config = "agents.defaults.subagents = { max_concurrent = 1, max_children_per_agent = 1 }";
    converse_with(config, async |s| {
        s.busy_job(GENERAL, "hog").await;
        let gate = s.model.hold_job("entry");
        let call = json!({"mode": "spawn", "task": task_of("entry"), "spawns": vec![json!({"model": "m2"}); 10]});
        let watching = async {
            s.asked_times(starts_on("entry"), 20).await;
            s.has_status(GENERAL, "31", "queued").await;
            assert_eq!(s.model.prompts(starts_on("entry")).len(), 20);
            gate.release();
        };
        let (bob, owner) = (s.by(BOB), s.by(OWNER));
        let (results, ..) = tokio::join!(
            s.call_tool(GENERAL, "model_spawn", &call),
            bob.call_tool(WORK, "model_spawn", &call),
            owner.call_tool(ANNOUNCEMENTS, "model_spawn", &call),
            watching,
        );
        assert_eq!(results.to_string().matches("\"success\"").count(), 10);
    })
    .await;
}

#[tokio::test]
async fn compare_gives_the_answers_in_one_thread_with_a_table_and_buttons() {
    converse_with("agents.defaults.fallbacks = ['mock/m1']", async |s| {
        let gate = Gate::default();
        s.model.answer({
            let gate = gate.clone();
            move |prompt| {
                Some(Reply::default().wait(&gate).then(match prompt.model.as_str() {
                    "m3" => Reply::status(400),
                    model => Reply::text(format!("From {model}.")).tokens(35_000, 7000),
                }))
            }
        });
        let receipt =
            s.slash(GENERAL, "/compare task:Count otters models:m2, responses/gpt-5, m3").await;
        let thread = s.thread_named("Count otters").await;
        receipt.says(&format!("<#{thread}>"));
        s.asked_times("Count otters", 3).await;
        gate.release();
        let table = s.shown(thread, "```").await.content;
        let row = |model| table.lines().find(|line| line.starts_with(model)).unwrap();
        assert_has(row("model"), &["time", "tokens", "cost"]);
        assert_has(row("responses/gpt-5"), &["success", "42k", "$0.07"]);
        assert_has(row("mock/m3"), &["error"]);
        s.shown(thread, "m3 · error").await;
        s.shown(thread, "m2 · success").await;
        let chosen = s.shown(thread, "gpt-5 · success").await;

        s.press(&chosen, "Continue").await.says("is bound to");
        let prompt = s.chat_in(s.thread_named("#2 gpt-5").await).await;
        assert!(
            prompt.model == "gpt-5"
                && prompt.contains("From gpt-5.")
                && !prompt.contains("From m2.")
        );
    })
    .await;
}

#[tokio::test]
async fn compare_takes_two_to_ten_known_models_and_needs_a_thread() {
    converse(async |s| {
        let compare = |models: &str| format!("/compare task:Count otters models:{models}");
        for (models, cause) in
            [("m1", "2 to 10"), (&"m1,".repeat(11), "2 to 10"), ("m1,gpt-9", "not available")]
        {
            s.slash(GENERAL, &compare(models)).await.says(cause);
        }
        let owner = s.by(OWNER);
        owner.slash(owner.dm(), &compare("m1,m2")).await.says("a DM has none");
        s.slash(GENERAL, "/subagents list").await.says("no sub-agents");
        s.never_heard(GENERAL, "Count otters").await;

        s.slash(GENERAL, &compare(&"m1,".repeat(10))).await;
        let thread = s.thread_named("Count otters").await;
        assert_eq!(s.shown(thread, "```").await.content.matches("success").count(), 10);
        assert_eq!(s.read_all(thread).len(), 10);
    })
    .await;
}
