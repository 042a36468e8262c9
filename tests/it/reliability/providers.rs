use std::time::Instant;

use serde_json::json;

use super::*;

/// A passing error that costs the test no pause.
fn unavailable() -> Reply {
    Reply::retry_after(503, Duration::ZERO)
}

fn models_asked(s: &Actor) -> Vec<String> {
    s.model.prompts("otters").iter().map(|prompt| prompt.model.clone()).collect()
}

#[tokio::test]
async fn a_retry_waits_as_long_as_the_provider_asks() {
    converse(async |s| {
        s.model.will_say([Reply::retry_after(429, Duration::from_secs(1)), "Nine.".into()]);
        let asked_at = Instant::now();
        s.mention(GENERAL, "Count the otters");
        s.next_shows(GENERAL, "Nine.").await;
        assert!(asked_at.elapsed() >= Duration::from_secs(1));
    })
    .await;
}

#[tokio::test]
async fn a_stream_without_its_end_marker_is_no_answer_in_any_format() {
    let tests = MODELS.map(async |model| {
        converse_with(&format!("agents.defaults.model = '{model}'"), async |s| {
            let half = || Reply::text("Half");
            for broken in [half().cut(), half().end_early(), half().overloaded()] {
                s.model.will_say([broken, "Nine.".into()]);
                s.mention(GENERAL, "Count the otters");
                assert_eq!(s.next_shows(GENERAL, "Nine.").await.content, "Nine.");
            }
            assert!(!s.round_trip(GENERAL).await.contains("Half"));
        })
        .await;
    });
    futures::future::join_all(tests).await;
}

#[tokio::test]
async fn a_tool_call_in_a_cut_stream_is_not_run_and_the_retries_are_bounded() {
    converse(async |s| {
        s.model.when("otters", unavailable());
        s.model.once("otters", Reply::call("sessions_spawn", json!({ "task": "Dig" })).cut());
        s.mention(GENERAL, "Count the otters");
        s.next_shows(GENERAL, "I could not answer").await;
        assert_eq!(models_asked(s).len(), 5);
        s.slash(GENERAL, "/subagents list").await.omits("Dig");
    })
    .await;
}

#[tokio::test]
async fn a_silent_stream_counts_as_cut() {
    converse_with("agents.defaults.stall_timeout = '1s'", async |s| {
        s.model.when("otters", "Nine.");
        s.model.once("otters", Reply::text("Hm").wait(&Gate::default()));
        s.mention(GENERAL, "Count the otters");
        assert_eq!(s.next_shows(GENERAL, "Nine.").await.content, "Nine.");
        s.hung_up("otters").await;
    })
    .await;
}

#[tokio::test]
async fn the_fallbacks_are_tried_in_turn() {
    converse_with("agents.defaults.fallbacks = ['mock/m2', 'mock/m3']", async |s| {
        s.model.answer(|prompt| match prompt.model.as_str() {
            "m1" => Some(unavailable()),
            "m2" => Some(Reply::status(401)),
            _ => Some("Nine.".into()),
        });
        s.mention(GENERAL, "Count the otters");
        s.next_shows(GENERAL, "Nine.").await;
        assert_eq!(models_asked(s), ["m1", "m1", "m1", "m1", "m1", "m2", "m3"]);
    })
    .await;
}

#[tokio::test]
async fn a_member_learns_why_there_is_no_answer_and_can_retry() {
    converse(async |s| {
        let causes = [
            (unavailable(), "down or overloaded"),
            (Reply::retry_after(429, Duration::from_secs(3600)), "limiting our requests"),
            (Reply::status(401), "did not accept the bot's key"),
            (Reply::status(404), "rejected the request"),
        ];
        for (error, cause) in causes {
            s.model.when("otters", error);
            s.mention(GENERAL, "Count the otters");
            let notice = s.next_shows(GENERAL, cause).await;
            assert!(!notice.shows("The script says"), "the provider's own words stay in the log");
            s.model.will_say(["Nine."]);
            s.press(&notice, "Retry").await;
            s.next_shows(GENERAL, "Nine.").await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_member_learns_of_a_failure_also_when_the_run_was_woken_by_a_result() {
    converse(async |s| {
        s.model.when("census", Reply::call("sessions_spawn", json!({ "task": "otters" })));
        let child = s.model.hold("\notters", "Nine.");
        s.model.when("accepted", "On it.");
        let telling = s.model.hold("Nine.", unavailable());
        s.model.when("herons", Reply::status(404));
        s.mention(GENERAL, "Take a census");
        s.next_shows(GENERAL, "On it.").await;
        child.release();
        reached(&telling).await;
        s.mention(GENERAL, "And the herons?");
        s.round_trip(WORK).await;
        telling.release();
        s.shown(GENERAL, "Nine.").await;
        let notice = s.shown(GENERAL, "I could not answer").await;
        s.model.will_say(["Two."]);
        s.press(&notice, "Retry").await;
        s.next_shows(GENERAL, "Two.").await;
    })
    .await;
}

#[tokio::test]
async fn a_run_that_says_done_and_then_times_out_has_timed_out() {
    converse_with("agents.defaults.subagents.run_timeout = '1s'", async |s| {
        s.model.when("otters", Reply::text("Done! Status: success").wait(&Gate::default()));
        let thread = s.spawn_thread(GENERAL, "Count the otters").await;
        assert!(!s.next_shows(thread, "· timeout ·").await.shows("Done!"));
    })
    .await;
}
