use std::time::Duration;

use super::*;

#[tokio::test]
async fn the_first_words_show_at_once_and_become_the_answer() {
    converse(async |s| {
        let rest = Gate::default();
        s.model.when("otters", Reply::text("There are").wait(&rest).say(" nine."));
        s.mention(GENERAL, "Count the otters");
        let preview = s.next_shows(GENERAL, "There are").await;
        rest.release();
        assert_eq!(s.edited(&preview, "nine").await.content, "There are nine.");
    })
    .await;
}

#[tokio::test]
async fn a_quick_answer_is_a_single_post() {
    converse(async |s| {
        s.model.when("otters", Reply::text("There are").say(" nine."));
        s.mention(GENERAL, "Count the otters");
        s.next_shows(GENERAL, "There are nine.").await;
        s.bot.stop().await;
        assert_eq!(calls(s, |call| call.is_post() || call.is_edit()).len(), 1);
    })
    .await;
}

#[tokio::test]
async fn edits_are_paced_and_never_queue_up() {
    converse(async |s| {
        s.discord.with(|world| world.settings.writes_per_5s = Some(5));
        let words = (1..=100).map(|n| format!("w{n} "));
        s.model.when("Count", Reply::chunks(words, Duration::from_millis(25)));
        s.mention(GENERAL, "Count");
        s.next_shows(GENERAL, "w100").await;
        let edits = calls(s, Call::is_edit);
        assert!(!edits.is_empty());
        assert!(edits.is_sorted_by(|one, next| next.at - one.at >= Duration::from_secs(1)));
        assert!(calls(s, |call| call.status == Some(429)).is_empty());
    })
    .await;
}

#[tokio::test]
async fn previews_hold_back_reasoning_and_control_tokens() {
    converse(async |s| {
        let pause = Duration::from_millis(300);
        s.model.when("quiet", Reply::chunks(["NO_", "REP", "LY"], pause));
        s.model.when("think", Reply::chunks(["<thi", "nk>secret", "</think>Nine."], pause));
        s.mention(WORK, "Stay quiet");
        s.mention(GENERAL, "Please think");
        let answer = s.next_shows(GENERAL, "Nine.").await;
        assert!(answer.versions.iter().all(|(_, text)| text == "Nine."), "{answer:?}");
        s.asked("quiet").await;
        s.round_trip(WORK).await;
        assert_eq!(calls(s, |call| call.is_post() && call.chat() == Some(WORK)).len(), 1);
    })
    .await;
}

#[tokio::test]
async fn with_streaming_off_only_the_whole_answer_is_posted() {
    converse_with("discord.streaming = false", async |s| {
        s.model.when("otters", Reply::chunks(["There are", " nine."], Duration::from_millis(300)));
        s.mention(GENERAL, "Count the otters");
        assert_eq!(s.next_post(GENERAL).await.content, "There are nine.");
    })
    .await;
}

#[tokio::test]
async fn a_half_streamed_answer_is_finished_in_place_after_a_crash() {
    converse(async |s| {
        s.model.when("otters", "Nine, in short.");
        s.model.once("otters", Reply::text("At length ".repeat(250)).wait(&Gate::default()));
        s.mention(GENERAL, "Count the otters");
        let (first, second) = (s.next_post(GENERAL).await, s.next_post(GENERAL).await);
        lapse_nonces(s);
        s.bot.crash_and_restart().await;
        assert_eq!(s.edited(&first, "Nine").await.content, "Nine, in short.");
        s.until("the surplus to go", |world| world.messages[&second.id].deleted.then_some(()))
            .await;
    })
    .await;
}
