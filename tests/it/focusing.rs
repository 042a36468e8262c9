//! `/focus`, `/unfocus` and the buttons that bind.

use crate::support::*;

#[tokio::test]
async fn continue_in_thread_binds_the_session_once() {
    converse(async |s| {
        let result = s.finished_job(GENERAL, "census").await;
        s.by(BOB).press(&result, "Continue in thread").await.says("Only whoever started it");
        s.press(&result, "Continue in thread").await.says("is bound to");
        let thread = s.thread_named("#1 census").await;
        assert!(s.chat_in(thread).await.contains("Result of census."));

        s.press(&result, "Continue in thread").await.says(&format!("<#{thread}>"));
        assert_eq!(s.discord.read(|world| world.threads().count()), 1);
    })
    .await;
}

#[tokio::test]
async fn focus_moves_a_session_with_a_notice_in_the_old_thread() {
    converse(async |s| {
        let old = s.bound_job(GENERAL, "census").await;
        let new = s.discord.with(|world| world.open_thread(ALICE, WORK, "mine"));
        s.slash(new, "/focus target:census").await.says(&format!("<#{new}>"));
        s.next_shows(new, "#1 census").await;
        s.next_shows(old, &format!("has moved to <#{new}>")).await;
        assert!(works_on("census")(&*s.chat_in(new).await));
        s.ignored(old, "Still here?").await;
        s.slash(new, "/focus target:census").await.says("already");
    })
    .await;
}

#[tokio::test]
async fn a_run_in_flight_follows_its_session_into_the_thread() {
    converse(async |s| {
        let gate = s.busy_job(GENERAL, "census").await;
        s.slash(GENERAL, "/focus target:census").await;
        let thread = s.thread_named("#1 census").await;
        gate.release();
        s.next_shows(thread, "Result of census.").await;
        assert!(works_on("census")(&*s.chat_in(thread).await));
    })
    .await;
}

#[tokio::test]
async fn unfocus_ends_the_binding_and_the_session_lives_on() {
    converse(async |s| {
        let thread = s.bound_job(GENERAL, "census").await;
        s.slash(thread, "/unfocus").await.says("no longer bound");
        s.next_shows(thread, "released").await;
        s.ignored(thread, "Still here?").await;
        for chat in [thread, GENERAL] {
            s.slash(chat, "/unfocus").await.says("not a bound thread");
        }
        s.slash(thread, "/focus target:1").await;
        s.next_shows(thread, "bound").await;
        let prompt = s.chat_in(thread).await;
        assert!(works_on("census")(&prompt));
        assert_lacks(&prompt.text(), &["unfocus", "Still here?"]);
    })
    .await;
}

#[tokio::test]
async fn a_thread_is_bound_by_its_opener_or_a_moderator_and_to_one_session() {
    converse(async |s| {
        s.finished_job(GENERAL, "census").await;
        s.finished_job(GENERAL, "survey").await;
        let bobs = s.discord.with(|world| world.open_thread(BOB, GENERAL, "bob's"));
        s.slash(bobs, "/focus target:census").await.says("Only whoever opened this thread");
        let moderator = s.by(MODERATOR);
        moderator.slash(bobs, "/focus target:census").await.says("is bound to");
        s.next_shows(bobs, "#1 census").await;
        moderator.slash(bobs, "/focus target:survey").await.says("bound to another session");
        assert!(works_on("census")(&*s.chat_in(bobs).await));
    })
    .await;
}

#[tokio::test]
async fn a_main_session_is_bound_by_its_key() {
    converse(async |s| {
        let earlier = s.round_trip(GENERAL).await;
        let focus = format!("/focus target:agent:main:discord:channel:{GENERAL}");
        s.slash(GENERAL, &focus).await.says("Only a moderator");
        s.by(MODERATOR).slash(GENERAL, &focus).await.says("is bound to");
        let thread = s.thread_named("main session").await;
        assert!(s.chat_in(thread).await.contains(&earlier.fresh));
        s.round_trip(GENERAL).await;
    })
    .await;
}

#[tokio::test]
async fn focus_never_crosses_servers_or_leaves_a_dm() {
    let servers = format!("[discord.servers.{SERVER}]\n[discord.servers.{OTHER_SERVER}]");
    converse_with(&servers, async |s| {
        s.discord.with(|world| world.set_member_roles(OTHER_SERVER, OWNER, &[]));
        let owner = s.by(OWNER);
        for home in [owner.dm(), ELSEWHERE] {
            owner.finished_job(home, "census").await;
            let info = owner.slash(home, "/subagents info run:1").await.text;
            let key = info.split('`').find(|part| part.starts_with("agent:")).unwrap();
            for target in ["1", "census", key] {
                owner.slash(GENERAL, &format!("/focus target:{target}")).await.says("no such");
            }
        }
        owner.slash(owner.dm(), "/focus target:1").await.says("a DM has none");
    })
    .await;
}

#[tokio::test]
async fn taking_a_session_to_a_wider_audience_asks_first() {
    converse(async |s| {
        let moderator = s.by(MODERATOR);
        let private = s.discord.with(|world| world.open_private_thread(MODERATOR, WORK, "closed"));
        for (home, label) in [(STAFF, "payroll"), (private, "surprise")] {
            moderator.finished_job(home, label).await;
            let question = moderator.slash(GENERAL, &format!("/focus target:{label}")).await;
            assert!(question.says("Bind it anyway?").post.is_ephemeral());
            moderator.slash(GENERAL, "/agents").await.omits(label);
            moderator.press(&question.post, "Bind it anyway").await.says("is bound to");
            assert!(works_on(label)(&*s.chat_in(s.thread_named(label).await).await));
        }
    })
    .await;
}
