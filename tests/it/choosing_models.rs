//! `/model`, thinking levels, and switching between providers.

use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn a_chosen_model_serves_every_request_across_a_restart() {
    converse(async |s| {
        let thread = s.spawn_thread(GENERAL, "Count otters model:m2").await;
        s.next_shows(thread, "success").await;
        s.bot.restart().await;
        s.chat_in(thread).await;
        assert!(s.model.prompts("").iter().all(|prompt| prompt.model == "m2"));
        s.slash(thread, "/model").await.says("mock/m2");
        s.slash(GENERAL, "/model").await.says("mock/m1");
    })
    .await;
}

#[tokio::test]
async fn a_switch_applies_from_the_next_run_on() {
    converse(async |s| {
        let gate = s.model.hold(starts_on("census"), Reply::call("abacus", "{}"));
        let thread = s.spawn_thread(GENERAL, &task_of("census")).await;
        s.asked(starts_on("census")).await;
        s.slash(thread, "/model model:gpt-9").await.says("not available");
        s.slash(thread, "/model model:m3").await.says("mock/m3");
        s.slash(thread, "/model thinking:high").await.says("mock/m3").says("high");
        gate.release();
        s.next_shows(thread, "success").await;
        assert_eq!(s.asked("no such tool").await.model, "m1");
        assert_eq!(s.chat_in(thread).await.model, "m3");
        s.slash(thread, "/subagents info run:1").await.says("mock/m3");
    })
    .await;
}

#[tokio::test]
async fn model_spawn_live_switches_the_session_with_the_right_that_model_needs() {
    converse(async |s| {
        let live = json!({"mode": "live", "model": MODELS[2]});
        assert_eq!(s.call_tool(GENERAL, "model_spawn", &live).await["status"], "forbidden");
        assert_eq!(s.by(MODERATOR).call_tool(GENERAL, "model_spawn", &live).await["status"], "ok");
        assert!(s.model.prompts("").iter().all(|prompt| prompt.model == "m1"));
        s.bot.restart().await;
        let prompt = s.round_trip(GENERAL).await;
        assert_eq!((prompt.api, prompt.text().matches("Question").count()), (Api::Anthropic, 2));
    })
    .await;
}

#[tokio::test]
async fn each_thinking_level_reaches_each_provider_in_its_own_form_or_the_nearest() {
    let expected = [
        ("/reasoning_effort", json!([null, "minimal", "low", "medium", "high", "xhigh"])),
        ("/reasoning/effort", json!(["minimal", "minimal", "low", "medium", "high", "high"])),
        ("/thinking/budget_tokens", json!([null, 1024, 4096, 8192, 16_384, 24_576])),
        (
            "/generationConfig/thinkingConfig/thinkingLevel",
            json!(["low", "low", "low", "low", "high", "high"]),
        ),
    ];
    converse(async |s| {
        let (owner, mut sent) = (s.by(OWNER), Vec::new());
        for (model, (place, _)) in MODELS.into_iter().zip(&expected) {
            let mut forms = Vec::new();
            for level in ["off", "minimal", "low", "medium", "high", "xhigh"] {
                owner.slash(GENERAL, &format!("/model model:{model} thinking:{level}")).await;
                let prompt = owner.round_trip(GENERAL).await;
                forms.push(prompt.raw.pointer(place).cloned().unwrap_or_default());
            }
            sent.push((*place, Value::Array(forms)));
        }
        assert_eq!(sent, expected);
    })
    .await;
}

/// The scripted providers refuse bad call ids, unpaired calls and reasoning that is not their own.
#[tokio::test]
async fn a_session_switches_between_each_pair_of_providers_after_tools_and_reasoning() {
    converse(async |s| {
        let owner = s.by(OWNER);
        s.model.answer(|prompt| {
            let thought = Reply::reasoning(format!("A thought of {}.", prompt.model));
            Some(match prompt.after_tool() {
                true => thought.say(format!("Done by {}.", prompt.model)),
                false => thought.and_call("agents_list", "{}").and_call("sessions_list", "{}"),
            })
        });
        for (index, first) in MODELS.into_iter().enumerate() {
            for second in &MODELS[index + 1..] {
                let chat = s.discord.with(|world| world.open_thread(OWNER, GENERAL, "pair"));
                for (turn, model) in [first, second, first].into_iter().enumerate() {
                    owner.slash(chat, &format!("/model model:{model} thinking:medium")).await;
                    owner.mention(chat, "Go on");
                    s.next_shows(chat, &format!("Done by {}.", model.split_once('/').unwrap().1))
                        .await;
                    let last = s.model.prompts("").pop().unwrap();
                    let calls = last.messages.iter().flat_map(|message| &message.calls).count();
                    assert_eq!(calls, 2 * (turn + 1), "{first} and {second}");
                    assert_lacks(&last.text(), &["A thought"]);
                }
            }
        }
    })
    .await;
}
