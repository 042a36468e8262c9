//! Thinking levels, in the forms that each model takes.

use rig_core::{
    catalog::{Catalog, ModelSpec},
    completion::{
        CompletionRequest, Effort, GenerationOptions, Reasoning, ReplayTarget, options::Mapping,
    },
    providers::registry::ProviderId,
};

use super::{Request, Turn};
use crate::{
    config::{Api, Model},
    domain::Thinking,
};

const ANSWER_TOKENS: u32 = 8192;
const SMALLEST_BUDGET: u32 = 1024;
const EFFORTS: [(Thinking, Effort); 5] = [
    (Thinking::Minimal, Effort::Minimal),
    (Thinking::Low, Effort::Low),
    (Thinking::Medium, Effort::Medium),
    (Thinking::High, Effort::High),
    (Thinking::Xhigh, Effort::XHigh),
];

fn budget(thinking: Thinking) -> u32 {
    match thinking {
        Thinking::Off => 0,
        Thinking::Minimal => SMALLEST_BUDGET,
        Thinking::Low => 4096,
        Thinking::Medium => 8192,
        Thinking::High => 16_384,
        Thinking::Xhigh => 24_576,
    }
}

/// Tokens to leave for the answer and its reasoning: what a caller reserves and passes as
/// `max_output`.
pub fn output_allowance(model: &Model, thinking: Thinking) -> u32 {
    (ANSWER_TOKENS + budget(thinking)).min(model.context_window / 4)
}

/// What rig's catalog knows of the model.
pub fn facts(wire: &dyn ReplayTarget) -> Option<&'static ModelSpec> {
    Catalog::builtin().find(ProviderId::catalog(wire.provider())?, wire.model())
}

/// The setting nearest to the chosen level that the model takes, or `None` to send nothing.
pub fn nearest(
    wire: &dyn ReplayTarget,
    api: Api,
    request: &Request<'_>,
    body: &CompletionRequest,
) -> Option<Reasoning> {
    let facts = facts(wire);
    let tools_forbid_it = api == Api::OpenAiCompletions
        && !request.tools.is_empty()
        && facts.is_some_and(|facts| facts.compat.chat_tools_need_reasoning_off);
    let level = if tools_forbid_it { Thinking::Off } else { request.choice.thinking };
    // A server may refuse even the setting that turns it off.
    if level == Thinking::Off && !facts.is_some_and(|facts| facts.reasoning.supported) {
        return None;
    }

    // Such a model signs notes even when it is off, and then refuses a history that has been summarised
    // or erased from. Only with an effort does rig ask it to drop the notes instead.
    let binds =
        api == Api::AnthropicMessages && facts.is_some_and(|facts| facts.compat.binds_context);
    let off = (level == Thinking::Off && !binds).then_some(Reasoning::Off);
    let mut efforts = EFFORTS;
    efforts.sort_by_key(|&(other, _)| (other as u8).abs_diff(level as u8));
    let tokens = budget(level).min(request.max_output / 4 * 3).max(SMALLEST_BUDGET);
    let may_budget = api != Api::AnthropicMessages || !in_unreasoned_tool_loop(request);
    let budget = may_budget.then_some(Reasoning::Budget { tokens });
    let mut settings =
        off.into_iter().chain(efforts.map(|(_, effort)| effort.into())).chain(budget);
    settings.find(|&setting| {
        let options = GenerationOptions::new().reasoning(setting);
        matches!(wire.map_options(body, options.fields()).reasoning, Mapping::Send(_))
    })
}

/// With a budget, Anthropic wants the tool loop in progress to open with the model's own reasoning.
fn in_unreasoned_tool_loop(request: &Request<'_>) -> bool {
    let replies = request.turns.iter().rev().filter_map(|turn| match turn {
        Turn::Assistant(reply) => Some(reply),
        _ => None,
    });
    let opening = replies.take_while(|reply| !reply.calls.is_empty()).last();
    opening.is_some_and(|reply| reply.native.is_none() || reply.model != request.choice.model)
}
