//! The child limit, and who gets a slot.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn the_child_limit_counts_each_requesters_active_children() {
    converse_with("agents.defaults.subagents.max_children_per_agent = 2", async |s| {
        s.finished_job(GENERAL, "over").await;
        let gate = s.busy_job(GENERAL, "one").await;
        s.busy_job(GENERAL, "two").await;
        s.spawn_job(GENERAL, "three", "").await.says("2 sub-agents at work");
        s.slash(GENERAL, "/subagents send run:over message:More")
            .await
            .says("2 sub-agents at work");
        let result = s.call_tool(GENERAL, "sessions_spawn", job("three", json!({}))).await;
        assert_eq!(result["status"], "forbidden");
        s.by(BOB).busy_job(GENERAL, "bobs").await;
        s.busy_job(WORK, "far").await;
        gate.release();
        s.next_shows(GENERAL, "one · success").await;
        s.busy_job(GENERAL, "three").await;
    })
    .await;
}

#[tokio::test]
async fn requesters_take_turns_and_main_sessions_have_their_own_lane() {
    converse_with("agents.defaults.subagents.max_concurrent = 1", async |s| {
        let gate = s.busy_job(GENERAL, "a1").await;
        for label in ["a2", "a3", "a4", "a5"] {
            s.spawn_job(GENERAL, label, "").await;
        }
        s.by(BOB).spawn_job(GENERAL, "b1", "").await;
        s.round_trip(WORK).await;
        s.slash(GENERAL, "/subagents info run:b1").await.says("**queued**");
        gate.release();
        for label in ["a1", "a2", "b1", "a3", "a4", "a5"] {
            s.next_shows(GENERAL, &format!("{label} · success")).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_member_holds_only_their_slots_which_main_sessions_do_not_need() {
    converse_with("limits.member.slots = 1", async |s| {
        let gate = s.busy_job(GENERAL, "first").await;
        s.spawn_job(GENERAL, "second", "").await;
        s.by(BOB).finished_job(GENERAL, "bobs").await;
        s.model.hold("Slow", "Never.");
        s.mention(WORK, "Slow");
        s.asked("Slow").await;
        s.round_trip(GENERAL).await;
        s.slash(GENERAL, "/subagents info run:second").await.says("**queued**");
        gate.release();
        s.next_shows(GENERAL, "first · success").await;
        s.next_shows(GENERAL, "second · success").await;
    })
    .await;
}

#[tokio::test]
async fn by_default_a_member_has_five_children_and_four_of_the_eight_slots() {
    converse(async |s| {
        s.model.hold("kind=\"task\"", "Never.");
        for (member, running) in [(ALICE, 4), (BOB, 8), (MODERATOR, 8)] {
            for _ in 0..5 {
                s.by(member).spawn_job(GENERAL, "job", "").await.says("Started");
            }
            s.by(member).spawn_job(GENERAL, "job", "").await.says("5 sub-agents");
            s.round_trip(WORK).await;
            assert_eq!(s.asked_times(starts_on("job"), running).await.len(), running);
        }
    })
    .await;
}
