//! The limits on rate, size and number.

use serde_json::json;

use super::*;

#[tokio::test]
async fn a_flood_gets_one_refusal_and_is_not_taken_up_after_a_restart() {
    loosely("", async |s| {
        for number in 1..=200 {
            s.mention(GENERAL, &format!("Flood {number}."));
        }
        s.shown(GENERAL, "limit of 20 messages a minute").await;
        let read = s.by(BOB).round_trip(GENERAL).await;
        assert!(read.contains("Flood 20.") && !read.contains("Flood 21."));
        s.bot.configure("limits.member.messages_per_minute = 'off'");
        s.bot.restart().await;
        s.by(BOB).never_heard(GENERAL, "Flood 200.").await;
        assert_eq!(s.times_posted(GENERAL, "messages a minute"), 1);
    })
    .await;
}

#[tokio::test]
async fn a_command_counts_as_a_message_only_if_it_starts_a_run() {
    converse_with("limits.member.messages_per_minute = 2", async |s| {
        s.spawn_to_the_end(GENERAL, "Count").await;
        for command in ["/usage", "/agents", "/subagents spawn task:Count model:none"] {
            s.slash(GENERAL, command).await.omits("a minute");
        }
        s.round_trip(GENERAL).await;
        s.slash(GENERAL, "/subagents send run:1 message:More").await.says("2 messages a minute");
        s.slash(GENERAL, "/subagents info run:1").await.says("success");
    })
    .await;
}

#[tokio::test]
async fn too_many_commands_get_one_refusal_and_then_silence() {
    converse(async |s| {
        for _ in 0..60 {
            s.slash(GENERAL, "/agents").await.omits("too fast");
        }
        s.slash(GENERAL, "/agents").await.says("too fast");
        let unanswered = s.discord.with(|world| world.slash(ALICE, GENERAL, "/agents")).unwrap();
        s.by(BOB).slash(GENERAL, "/agents").await.omits("too fast");
        s.bot.stop().await;
        assert!(s.discord.read(|world| world.interactions[&unanswered].acknowledged_at.is_none()));
    })
    .await;
}

#[tokio::test]
async fn a_member_holds_only_so_many_threads_and_slots() {
    loosely("limits.member = { bound_threads = 2, slots = 1 }", async |s| {
        let gate = s.model.hold("Slow", "Done.");
        s.spawn_thread(GENERAL, "Slow one").await;
        let second = s.spawn_thread(GENERAL, "Slow two").await;
        s.slash(GENERAL, "/subagents spawn task:Third thread:true").await.says("2 bound threads");
        s.by(BOB).settled_thread(GENERAL, "Quick").await;
        assert_eq!(s.model.prompts("Slow").len(), 1);
        gate.release();
        s.shown(second, "success").await;
    })
    .await;
}

#[tokio::test]
async fn a_task_is_taken_up_to_its_limit_and_refused_past_it() {
    // Thinking makes room for an answer this long.
    loosely("agents.defaults = { context_tokens = 150_000, thinking = 'high' }", async |s| {
        for (chat, length, expected) in
            [(GENERAL, 100_001, "over 100000"), (WORK, 100_000, "accepted")]
        {
            let spawn = json!({ "task": "x".repeat(length), "announce": "none" });
            let result = s.result_of_call(chat, "sessions_spawn", spawn).await;
            assert!(result.contains(expected), "{result}");
        }
    })
    .await;
}

#[tokio::test]
async fn one_model_message_makes_at_most_32_calls() {
    converse(async |s| {
        let calls = (0..40).fold(Reply::default(), |reply, _| reply.and_call("agents_list", "{}"));
        s.model.will_say([calls, "Done.".into()]);
        s.mention(GENERAL, "Call.");
        s.next_shows(GENERAL, "Done.").await;
        assert_eq!(s.asked(Prompt::after_tool).await.fresh.matches("32 calls at most").count(), 8);
    })
    .await;
}

#[tokio::test]
async fn one_members_asides_cannot_pile_up_on_anothers_budget() {
    converse_with("limits.member.messages_per_minute = 'off'", async |s| {
        let thread = s.settled_thread(GENERAL, "Count").await;
        s.say(thread, format!("<@{BOB}> An early word."));
        for number in 1..=60 {
            s.by(BOB).say(thread, format!("<@{ALICE}> Aside {number}."));
        }
        let read = s.round_trip(thread).await;
        assert!(
            read.contains("An early word.")
                && read.contains("Aside 11.")
                && !read.contains("Aside 10.")
        );
    })
    .await;
}
