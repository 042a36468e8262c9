//! A run's result, as people see it.

use super::{
    plain::{self, clip, elapsed, name_of},
    refusals,
    split::split,
    tables,
};
use crate::domain::*;

/// In characters.
const LONGEST_POSTED: usize = 8000;
const OPENING: usize = 1200;
const IN_THE_FILE: &str = "-# The whole answer is in the file.";
pub const NO_OUTPUT: &str = "(no output)";
pub const CUT_SHORT: &str = "(The answer ends here, at the model's length limit.)";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Nothing,
    /// As one side of a conversation.
    Plain,
    /// With the status line.
    InThread,
    /// With the status line, and a button that opens a thread.
    Direct,
}

pub fn posts(session: &Session, run: &Run, form: Form, now: Timestamp) -> Vec<Post> {
    let Some(outcome) = run
        .outcome
        .as_ref()
        .filter(|&outcome| form != Form::Nothing && *outcome != Outcome::Silence)
    else {
        return Vec::new();
    };
    let status_line = format!(
        "-# {} · {} · runtime {}{}",
        name_of(session),
        run.status,
        elapsed(run.runtime(now)),
        // A call that is being broken off has not been charged to the run yet.
        if run.usage.tokens() == 0 {
            String::new()
        } else {
            format!(" · {}", plain::usage(run.usage))
        }
    );
    if *outcome == Outcome::Killed {
        return vec![Post::new(if session.is_main() { "-# Stopped." } else { &status_line })];
    }
    let mut posts = answer(wording(outcome), (form != Form::Plain).then_some(status_line));
    let again = match outcome {
        Outcome::Failed(Failure::Limit(Limit::TaskSteps(_) | Limit::TaskTokens(_))) => {
            Some(Button::Continue(run.item))
        }
        Outcome::Failed(Failure::AgentGone) => None,
        _ => (run.status != Status::Success).then_some(Button::Retry(run.item)),
    };
    let may_open_thread =
        form == Form::Direct && again.is_none() && matches!(run.scope, Scope::Server(_));
    if let Some(last) = posts.last_mut() {
        last.buttons.extend(again.or(may_open_thread.then_some(Button::OpenThread(session.id))));
    }
    posts
}

/// The answer, or why there is none.
pub fn wording(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Answer(text) => text.clone(),
        other => refusals::cause(other).unwrap_or_else(|| NO_OUTPUT.to_owned()),
    }
}

/// A text as one or more messages or, if it is too long for a chat, as its opening and a file.
pub fn answer(text: String, last_line: Option<String>) -> Vec<Post> {
    // Measured as it would be shown, since a table can grow manyfold.
    let shown = tables::readable(&text);
    if shown.chars().nth(LONGEST_POSTED).is_none() {
        return in_parts(&shown, last_line.as_deref());
    }
    let opening = clip(&shown, OPENING);
    let opening = opening.rsplit_once("\n\n").map_or(&*opening, |(paragraphs, _)| paragraphs);
    let ending =
        [IN_THE_FILE].into_iter().chain(last_line.as_deref()).collect::<Vec<_>>().join("\n");
    let mut posts = in_parts(opening, Some(&ending));
    if let Some(last) = posts.last_mut() {
        last.file = Some(Upload::Answer { text, last_line });
    }
    posts
}

/// What the `message` tool posts. `from` is named if the chat would not know who speaks.
pub fn message(from: Option<&Session>, text: String, file: Option<Upload>) -> Vec<Post> {
    let mut posts = answer(text, from.map(|session| format!("-# from {}", name_of(session))));
    match posts.last_mut().filter(|last| last.file.is_none()) {
        Some(last) => last.file = file,
        None => posts.extend(file.map(|file| Post { file: Some(file), ..Post::default() })),
    }
    posts
}

fn in_parts(text: &str, last_line: Option<&str>) -> Vec<Post> {
    split(text, last_line).into_iter().map(Post::new).collect()
}

/// What to post in place of one whose file Discord will not take.
pub fn without_file(post: &Post) -> Vec<Post> {
    let mut posts = match &post.file {
        Some(Upload::Answer { text, last_line }) => in_parts(text, last_line.as_deref()),
        file => {
            let name = plain::literal(file.as_ref().map_or("", Upload::name));
            in_parts(
                &post.text,
                Some(&format!(
                    "-# I could not attach {name} here. An admin can check that I have Attach Files."
                )),
            )
        }
    };
    if let Some(last) = posts.last_mut() {
        last.buttons.clone_from(&post.buttons);
    }
    posts
}

/// It stops growing where the finished answer would become a file.
pub fn preview(text: &str) -> Vec<Post> {
    in_parts(&clip(&tables::readable(text), LONGEST_POSTED), None)
}

pub fn comparison_table(runs: &[Run], now: Timestamp) -> Post {
    const MODEL_WIDTH: usize = 36;
    let models: Vec<String> =
        runs.iter().map(|run| clip(&run.choice.model.0, MODEL_WIDTH)).collect();
    let width =
        models.iter().map(|model| model.chars().count()).max().unwrap_or(0).max("model".len());
    let row = |[model, status, time, tokens, cost]: [&str; 5]| {
        format!("{model:width$}  {status:7}  {time:>6}  {tokens:>6}  {cost:>8}\n")
    };
    let mut table = row(["model", "status", "time", "tokens", "cost"]);
    for (run, model) in runs.iter().zip(&models) {
        let cost =
            if run.usage.cost.0 == 0 { "-".to_owned() } else { plain::money(run.usage.cost) };
        let (time, tokens) = (elapsed(run.runtime(now)), plain::count(run.usage.tokens()));
        table += &row([model, &run.status.to_string(), &time, &tokens, &cost]);
    }
    Post::new(format!("```\n{table}```"))
}
