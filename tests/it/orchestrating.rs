//! Sub-agents that spawn their own.

use serde_json::json;

use crate::support::*;

const DEPTH_2: &str = "agents.defaults.subagents.max_spawn_depth = 2";

#[tokio::test]
async fn a_tree_finishes_on_one_slot_and_the_member_gets_one_answer() {
    let config = "agents.defaults.subagents = { max_spawn_depth = 3, max_concurrent = 1 }";
    converse_with(config, async |s| {
        s.model.orchestrate("boss", &["north", "south"]);
        s.model.orchestrate("north", &["n1", "n2"]);
        s.model.orchestrate("south", &["s1", "s2"]);
        let gates = ["n1", "n2", "s1", "s2"].map(|label| s.model.hold_job(label));
        s.model.when(hears_of("boss"), "All is counted.");
        s.delegate(GENERAL, "boss", json!({})).await;
        s.has_status(GENERAL, "boss", "waiting").await;
        gates.iter().for_each(Gate::release);
        s.next_shows(GENERAL, "All is counted.").await;
        s.is_quiet(GENERAL).await;

        let boss = s.model.prompts(works_on("boss"));
        assert_eq!(boss.len(), 3, "it is woken once");
        assert_has(&boss[2].fresh, &["Result of north.", "Result of south."]);
        assert_lacks(&boss[2].text(), &["Result of n1.", "Result of s2."]);
        let main = s.asked(hears_of("boss")).await.text();
        assert_has(&main, &["Result of boss."]);
        assert_lacks(&main, &["Result of north.", "I will wait."]);
    })
    .await;
}

#[tokio::test]
async fn nesting_goes_to_depth_five_with_a_key_for_each_level() {
    converse_with("agents.defaults.subagents.max_spawn_depth = 5", async |s| {
        for pair in ["d1", "d2", "d3", "d4", "d5"].windows(2) {
            s.model.orchestrate(pair[0], &pair[1..]);
        }
        s.spawn_job(GENERAL, "d1", "").await;
        assert!(s.next_shows(GENERAL, "d1 · success").await.shows("Result of d1."));
        assert!(!s.asked(starts_on("d5")).await.offers("sessions_spawn"));
        let mut key = "agent:main".to_owned();
        for depth in 1..=5 {
            let info = s.slash(GENERAL, &format!("/subagents info run:d{depth}")).await;
            let id = &info.text.split_once("-# session ").unwrap().1[..36];
            key += &format!(":subagent:{id}");
            info.says(&format!("`{key}`")).says(&format!("depth {depth}"));
        }
    })
    .await;
}

#[tokio::test]
async fn an_orchestrator_wakes_when_all_its_children_have_ended_in_whatever_way() {
    converse_with(DEPTH_2, async |s| {
        s.model.orchestrate("boss", &["good", "bad", "stuck"]);
        let gates = [s.model.hold_job("good"), s.model.hold(starts_on("bad"), Reply::status(400))];
        s.model.hold_job("stuck");
        s.spawn_job(GENERAL, "boss", "").await;
        s.has_status(GENERAL, "boss", "waiting").await;
        gates.iter().for_each(Gate::release);
        s.has_status(GENERAL, "good", "success").await;
        s.has_status(GENERAL, "bad", "error").await;
        assert_eq!(s.model.prompts(works_on("boss")).len(), 2);
        s.slash(GENERAL, "/subagents kill run:stuck").await;
        s.next_shows(GENERAL, "stuck · killed").await;
        s.next_shows(GENERAL, "boss · success").await;
        let findings = s.asked(hears_of("good")).await;
        assert_has(&findings.fresh, &["status: success", "status: error", "status: killed"]);
    })
    .await;
}

#[tokio::test]
async fn an_orchestrators_findings_are_only_those_of_its_current_run() {
    converse_with(DEPTH_2, async |s| {
        s.model.orchestrate("boss", &["early"]);
        s.model.when(starts_on("early"), result_of("early"));
        s.spawn_job(GENERAL, "boss", "").await;
        s.next_shows(GENERAL, "boss · success").await;
        s.model.when("Once more", Reply::call("sessions_spawn", job("late", json!({}))));
        s.slash(GENERAL, "/subagents send run:boss message:Once more").await;
        s.next_shows(GENERAL, "boss · success").await;
        let second = s.asked(hears_of("late")).await;
        assert_lacks(&second.fresh, &["early"]);
        assert_eq!(second.text().matches("Result of early.").count(), 1);
    })
    .await;
}

#[tokio::test]
async fn a_result_whose_parent_has_failed_goes_to_the_grandparent() {
    converse_with("agents.defaults.subagents.max_spawn_depth = 3", async |s| {
        s.model.orchestrate("boss", &["middle", "other"]);
        let other = s.model.hold_job("other");
        s.model.when(works_on("middle"), Reply::status(400));
        s.model.when(starts_on("middle"), Reply::call("sessions_spawn", job("worker", json!({}))));
        let gate = s.model.hold_job("worker");
        s.spawn_job(GENERAL, "boss", "").await;
        s.has_status(GENERAL, "middle", "error").await;
        s.has_status(GENERAL, "boss", "waiting").await;
        gate.release();
        s.has_status(GENERAL, "worker", "success").await;
        other.release();
        s.next_shows(GENERAL, "boss · success").await;
        assert!(works_on("boss")(&*s.asked(hears_of("worker")).await));
        s.is_quiet(GENERAL).await;
    })
    .await;
}

#[tokio::test]
async fn a_result_whose_parent_has_left_its_thread_goes_on_up_to_the_chat() {
    converse_with(DEPTH_2, async |s| {
        let thread = s.bound_job(GENERAL, "boss").await;
        let gate = s.model.hold_job("worker");
        s.model.when(hears_of("worker"), "A worker found nine.");
        s.delegate(thread, "worker", json!({})).await;
        s.slash(thread, "/unfocus").await;
        s.next_shows(thread, "released").await;
        gate.release();
        s.next_shows(GENERAL, "A worker found nine.").await;
        assert!(!works_on("boss")(&*s.asked(hears_of("worker")).await));
    })
    .await;
}

#[tokio::test]
async fn a_tree_at_its_token_limit_makes_no_further_call() {
    converse_with(
        "agents.defaults.subagents = { max_spawn_depth = 2, max_concurrent = 1 }",
        async |s| {
            s.model.orchestrate("boss", &["greedy", "second", "third"]);
            s.model.when(starts_on("greedy"), Reply::call("abacus", "{}").tokens(500_000, 1));
            s.spawn_job(GENERAL, "boss", "").await;
            s.next_shows(GENERAL, "limit of 500k tokens for one task").await;
            s.slash(GENERAL, "/agents").await.says("Nothing is running");
            assert!(s.model.read(|script| starts_on("greedy")(script.prompts.last().unwrap())));
            s.is_quiet(GENERAL).await;
        },
    )
    .await;
}
