//! Where each result goes, step by step.

use super::*;

#[tokio::test]
async fn a_direct_or_thread_result_leaves_the_parent_a_note_and_wakes_no_one() {
    let stage = Stage::new("").await;
    let pass = stage.pass(ALICE, GENERAL).await;
    for (thread, audience) in
        [(None, None), (Some(Mode::Session), None), (None, Some(Audience::Nobody))]
    {
        let spawned = stage
            .manager
            .spawn(Actor::Member(&pass), Spawn { thread, audience, ..task("Work") })
            .await
            .unwrap();
        let text = spawned.run.id.to_string();
        stage.finish(stage.next().await, said(&text)).await;
        assert_eq!(
            stage.posted(&text).await,
            Vec::from_iter(audience.is_none().then_some(spawned.session.home.id))
        );
        stage.assert_idle().await;
    }
    assert_eq!(stage.posted("open_thread").await, [GENERAL.id]);
    assert_eq!(
        Vec::from_iter(stage.main_reads().await.into_iter().map(|(purpose, _)| purpose)),
        [Purpose::Note; 2]
    );
}

#[tokio::test]
async fn an_orchestrator_wakes_once_all_its_children_have_ended() {
    let stage = Stage::new(NESTED).await;
    let [lead] = stage.delegated().await;
    let (first, second) =
        (stage.child_of(&lead, task("A")).await, stage.child_of(&lead, task("B")).await);
    stage.finish(lead, said("interim")).await;
    stage.finish(first, said("one")).await;
    stage.assert_idle().await;
    stage.kill(second).await;
    let lead = stage.next().await;
    assert_eq!(
        Vec::from_iter(lead.reports().iter().map(|report| report.status)),
        [Status::Success, Status::Killed]
    );
    stage.finish(lead, said("final")).await;
    let main = stage.next().await;
    assert_eq!(
        Vec::from_iter(main.reports().iter().map(|report| report.outcome.clone())),
        [Some(said("final"))]
    );
    assert_eq!(
        (stage.posted("one").await, stage.posted("killed").await),
        (vec![], vec![GENERAL.id])
    );
}

#[tokio::test]
async fn results_of_a_failed_orchestrator_go_to_its_parent() {
    let stage = Stage::new(NESTED).await;
    let [top] = stage.delegated().await;
    let lead = stage.child_of(&top, task("Lead")).await;
    let (early, late) =
        (stage.child_of(&lead, task("A")).await, stage.child_of(&lead, task("B")).await);
    stage.finish(early, said("early")).await;
    stage.fail(lead).await;
    stage.finish(late, said("late")).await;
    let top = stage.answer(top, said("too soon")).await.unwrap();
    let outcomes: Vec<_> =
        top.reports().iter().map(|report| report.outcome.clone().unwrap()).collect();
    assert_eq!(outcomes[1..], [said("early"), said("late")]);
    stage.assert_idle().await;
}

#[tokio::test]
async fn a_later_run_does_not_get_an_earlier_runs_findings() {
    let stage = Stage::new(NESTED).await;
    let [lead] = stage.delegated().await;
    let (child, target) =
        (stage.child_of(&lead, task("A")).await, lead.step.session.id.to_string());
    stage.fail(lead).await;
    stage.finish(stage.next().await, said("It failed")).await;
    let pass = stage.pass(ALICE, GENERAL).await;
    stage
        .manager
        .send(Actor::Member(&pass), &target, "Something else", Urgency::InTurn)
        .await
        .unwrap();
    let lead = stage.next().await;
    stage.finish(child, said("stale")).await;
    stage.finish(lead, said("other")).await;
    assert!(
        stage.next().await.reports().iter().any(|report| report.outcome == Some(said("stale")))
    );
}

#[tokio::test]
async fn a_bound_orchestrator_tells_results_in_its_thread() {
    let stage = Stage::new(NESTED).await;
    let ([lead], home) = (stage.delegated().await, thread(false));
    let child = stage.child_of(&lead, task("A")).await;
    stage.focus_in(&lead, home).await;
    stage.finish(lead, said("interim")).await;
    stage.finish(child, said("raw")).await;
    stage.finish(stage.next().await, said("told")).await;
    assert_eq!(
        (stage.posted("interim").await, stage.posted("told").await),
        (vec![home.id], vec![home.id])
    );
}

#[tokio::test]
async fn a_bound_parent_that_is_still_at_work_is_given_the_result_to_tell() {
    let stage = Stage::new(NESTED).await;
    let [lead] = stage.delegated().await;
    stage.focus_in(&lead, thread(false)).await;
    let child = stage.child_of(&lead, task("A")).await;
    stage.finish(child, said("raw")).await;
    stage.finish(lead, said("interim")).await;
    assert_eq!(stage.next().await.reports()[0].purpose, Purpose::Tell);
}

#[tokio::test]
async fn a_bound_main_session_tells_a_result_where_it_was_asked_for() {
    let (stage, bound) = (Stage::new("").await, thread(false));
    stage.mention(ALICE, GENERAL).await;
    let main = stage.next().await;
    stage.focus_in(&main, bound).await;
    stage.finish(main, said("Hello")).await;
    for chat in [GENERAL, bound] {
        stage.mention(ALICE, chat).await;
        let main = stage.next().await;
        let child = stage.child_of(&main, task("Work")).await;
        stage.finish(main, said("Started")).await;
        stage.finish(child, said("raw")).await;
        let main = stage.next().await;
        assert_eq!((main.step.run.errand.chat, main.step.run.errand.parent_run), (chat.id, None));
        stage.finish(main, said("told")).await;
    }
}

#[tokio::test]
async fn an_orchestrator_stops_waiting_for_a_child_that_moves_to_a_thread() {
    let stage = Stage::new(NESTED).await;
    let [lead] = stage.delegated().await;
    let child = stage.child_of(&lead, task("A")).await;
    stage.finish(lead, said("interim")).await;
    stage.focus_in(&child, thread(false)).await;
    assert_eq!(stage.next().await.step.session.depth, 1);
}

#[tokio::test]
async fn a_grandparent_at_work_on_another_task_is_passed_over() {
    let stage = Stage::new(NESTED).await;
    let [top] = stage.delegated().await;
    let lead = stage.child_of(&top, task("Lead")).await;
    let (orphan, target) =
        (stage.child_of(&lead, task("A")).await, top.step.session.id.to_string());
    stage.fail(lead).await;
    stage.fail(top).await;
    stage.finish(stage.next().await, said("It failed")).await;
    let pass = stage.pass(ALICE, GENERAL).await;
    stage.manager.send(Actor::Member(&pass), &target, "Other work", Urgency::InTurn).await.unwrap();
    let _top = stage.next().await;
    stage.finish(orphan, said("late")).await;
    assert!(stage.next().await.step.session.is_main());
}

#[tokio::test]
async fn an_orchestrator_that_is_bound_while_it_waits_still_wakes() {
    let stage = Stage::new(NESTED).await;
    let ([lead], home) = (stage.delegated().await, thread(false));
    let (child, target) =
        (stage.child_of(&lead, task("A")).await, lead.step.session.id.to_string());
    stage.finish(lead, said("interim")).await;
    let pass = stage.pass(MODERATOR, home).await;
    stage.manager.focus(&pass, &target, Placement::Here, Exposure::Confirmed).await.unwrap();
    stage.finish(child, said("raw")).await;
    assert_eq!(stage.next().await.reports()[0].purpose, Purpose::BuildOn);
}

#[tokio::test]
async fn nothing_but_a_status_leaves_a_narrower_chat() {
    let stage = Stage::new(NESTED).await;
    let ([lead], private) = (stage.delegated().await, thread(true));
    stage.focus_in(&lead, private).await;
    let child = stage.child_of(&lead, task("A")).await;
    stage.finish(lead, said("secret one")).await;
    stage.manager.unfocus(&stage.pass(MODERATOR, private).await).await.unwrap();
    stage.finish(child, said("secret two")).await;
    assert_eq!(stage.posted("secret").await, [private.id; 2]);
    stage.assert_idle().await;
    assert_eq!(stage.main_reads().await, [(Purpose::Note, None), (Purpose::Note, None)]);
}

#[tokio::test]
async fn a_session_that_has_moved_opens_its_childs_thread_where_it_now_lives() {
    let stage = Stage::new(NESTED).await;
    let [lead] = stage.delegated().await;
    stage.focus_in(&lead, thread(true)).await;
    let child = stage.child_of(&lead, Spawn { thread: Some(Mode::Session), ..task("A") }).await;
    assert!(child.step.session.home.is_private_thread());
}
