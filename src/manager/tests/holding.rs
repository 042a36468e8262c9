//! A result that a parent is to tell is told or posted, and never both.

use super::*;

#[tokio::test]
async fn a_told_result_is_not_posted_again() {
    let stage = Stage::new("").await;
    let [child] = stage.delegated().await;
    stage.finish(child, said("raw")).await;
    let main = stage.next().await;
    assert_eq!((main.reports()[0].purpose, main.step.run.errand.chat), (Purpose::Tell, GENERAL.id));
    stage.finish(main, said("told")).await;
    assert_eq!((stage.posted("raw").await, stage.posted("told").await), (vec![], vec![GENERAL.id]));
}

#[tokio::test]
async fn a_parent_that_fails_to_tell_has_the_result_posted_in_its_place() {
    let stage = Stage::new("").await;
    let [first, _second] = stage.delegated().await;
    stage.finish(first, said("raw")).await;
    stage.fail(stage.next().await).await;
    assert_eq!(
        (stage.posted("raw").await, stage.posted("could not answer").await),
        (vec![GENERAL.id], vec![])
    );
}

#[tokio::test]
async fn a_failure_to_answer_a_member_is_posted_beside_the_result() {
    let stage = Stage::new("").await;
    let [child] = stage.delegated().await;
    stage.mention(ALICE, GENERAL).await;
    let main = stage.next().await;
    stage.finish(child, said("raw")).await;
    stage.fail(main).await;
    assert_eq!(
        (stage.posted("raw").await, stage.posted("could not answer").await),
        (vec![], vec![GENERAL.id])
    );
    assert_eq!(stage.next().await.reports().len(), 1);
}

#[tokio::test]
async fn silence_holds_a_result_only_while_more_is_coming() {
    let stage = Stage::new("").await;
    let [first, second, third] = stage.delegated().await;
    stage.finish(first, said("one")).await;
    stage.finish(stage.next().await, Outcome::Silence).await;
    stage.finish(second, said("two")).await;
    let main = stage.next().await;
    stage.kill(third).await;
    assert_eq!(stage.posted("one").await, []);
    stage.finish(main, Outcome::Silence).await;
    assert_eq!((stage.posted("one").await.len(), stage.posted("two").await.len()), (1, 1));
    assert_eq!(stage.posted("killed").await, [GENERAL.id]);
    stage.assert_idle().await;
}

#[tokio::test]
async fn a_last_child_that_skips_its_announce_frees_what_was_held() {
    let stage = Stage::new("").await;
    let [first, second] = stage.delegated().await;
    stage.finish(first, said("one")).await;
    stage.finish(stage.next().await, Outcome::Silence).await;
    assert_eq!(stage.posted("one").await, []);
    stage.finish(second, Outcome::Silence).await;
    assert_eq!(stage.posted("one").await, [GENERAL.id]);
    stage.assert_idle().await;
}

#[tokio::test]
async fn what_is_told_later_covers_what_was_held() {
    let stage = Stage::new("").await;
    let [first, second] = stage.delegated().await;
    stage.finish(first, said("one")).await;
    let main = stage.next().await;
    stage.finish(second, said("two")).await;
    stage.finish(main, Outcome::Silence).await;
    stage.finish(stage.next().await, said("both")).await;
    assert_eq!((stage.posted("one").await, stage.posted("two").await), (vec![], vec![]));
}

#[tokio::test]
async fn a_posted_result_is_not_posted_again_when_its_note_goes_unanswered() {
    let stage = Stage::new(NESTED).await;
    let pass = stage.pass(ALICE, GENERAL).await;
    stage.manager.spawn(Actor::Member(&pass), task("Work")).await.unwrap();
    stage.finish(stage.next().await, said("raw")).await;
    stage.mention(ALICE, GENERAL).await;
    stage.fail(stage.next().await).await;
    assert_eq!(stage.posted("raw").await, [GENERAL.id]);

    let [lead] = stage.delegated().await;
    stage.kill(stage.child_of(&lead, task("A")).await).await;
    stage.fail(lead).await;
    assert_eq!(stage.posted("killed").await, [GENERAL.id]);
}

#[tokio::test]
async fn an_answer_does_not_count_as_telling_what_it_had_not_read() {
    let stage = Stage::new("").await;
    let [child] = stage.delegated().await;
    stage.mention(ALICE, GENERAL).await;
    let main = stage.next().await;
    stage.finish(child, said("raw")).await;
    stage.finish(main, said("Something else")).await;
    stage.fail(stage.next().await).await;
    assert_eq!(stage.posted("raw").await, [GENERAL.id]);
}

#[tokio::test]
async fn a_result_that_is_being_told_is_not_posted_when_its_sibling_ends() {
    let stage = Stage::new("").await;
    let [first, second] = stage.delegated().await;
    stage.finish(first, said("raw")).await;
    let main = stage.next().await;
    stage.kill(second).await;
    stage.finish(main, said("told")).await;
    assert_eq!(stage.posted("raw").await, []);
}

#[tokio::test]
async fn other_work_of_the_parent_holds_nothing_back() {
    let stage = Stage::new("").await;
    let [first, second, third] = stage.delegated().await;
    stage.focus_in(&third, thread(false)).await;
    stage.finish(first, said("raw")).await;
    stage.finish(stage.next().await, Outcome::Silence).await;
    stage.kill(second).await;
    assert_eq!(stage.posted("raw").await, [GENERAL.id]);

    let [first, second] = stage.delegated().await;
    stage.finish(first, said("again")).await;
    stage.mention(BOB, GENERAL).await;
    stage.finish(stage.next().await, Outcome::Silence).await;
    let _for_bob = stage.next().await;
    stage.kill(second).await;
    assert_eq!(stage.posted("again").await, [GENERAL.id]);
}
