//! Which model a child runs on.

use super::*;

#[tokio::test]
async fn another_agent_runs_on_the_model_that_its_entry_names() {
    let agents = "[[agents.list]]\nid = 'main'\nmodel = 'mock/b'\nsubagents.allow_agents = ['*']\n\
        [[agents.list]]\nid = 'named'\nmodel = 'mock/c'\n[[agents.list]]\nid = 'plain'";
    let stage = Stage::new(agents).await;
    let pass = stage.pass(MODERATOR, GENERAL).await;
    stage.manager.choose_model(Actor::Member(&pass), Some("d"), None).await.unwrap();
    for (agent, model) in [("named", "mock/c"), ("plain", "mock/d"), ("main", "mock/d")] {
        let request = Spawn { agent: Some(agent.into()), ..task("Work") };
        assert_eq!(
            stage.manager.spawn(Actor::Member(&pass), request).await.unwrap().run.choice.model.0,
            model
        );
    }
}

#[tokio::test]
async fn the_first_source_that_is_set_chooses_the_model() {
    let agent =
        "[[agents.list]]\nid = 'main'\nsubagents = { model = 'mock/c', thinking = 'low' }\n";
    let defaults = "[agents.defaults.subagents]\nmodel = 'mock/b'\nthinking = 'minimal'\n";
    let cases = [
        (format!("{defaults}{agent}"), Some("d"), "mock/d", Thinking::Low),
        (format!("{defaults}{agent}"), None, "mock/c", Thinking::Low),
        (defaults.to_owned(), None, "mock/b", Thinking::Minimal),
        (String::new(), None, "mock/a", Thinking::Off),
    ];
    for (settings, asked, model, thinking) in cases {
        let stage = Stage::new(&settings).await;
        let (pass, request) = (
            stage.pass(ALICE, GENERAL).await,
            Spawn { model: asked.map(Into::into), ..task("Work") },
        );
        let choice = stage.manager.spawn(Actor::Member(&pass), request).await.unwrap().run.choice;
        assert_eq!(choice, Choice { model: ModelRef(model.into()), thinking });
    }
}
