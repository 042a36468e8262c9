//! The scripted model: no intelligence, but it delegates, takes its time and keeps count.

use std::time::Duration;

use serde_json::json;

use crate::fakes::model::{Prompt, Reply, Role};

const PER_WORD: Duration = Duration::from_millis(45);
const WORK: Duration = Duration::from_secs(3);
const SLOW_WORK: Duration = Duration::from_secs(20);

const TABLE: &str =
    "Here is one:\n\n| Animal | Seen |\n|---|--:|\n| otter | 9 |\n| water vole | 120 |";

pub fn reply(prompt: &Prompt) -> Reply {
    if let Some(result) = prompt.tool_results().first() {
        return match result.contains("accepted") {
            true => typed("A sub-agent is on it. We can keep talking meanwhile."),
            false => typed(&format!("I could not start a sub-agent: {result}")),
        };
    }
    // The bot wraps each input in a pair of tags, on lines of their own.
    let block = prompt.fresh.rsplit_once("\n</").map_or("", |(inside, _)| inside);
    let block = block.rsplit_once("\n<").map_or(block, |(_, last)| last);
    let (tag, said) = block.split_once('\n').unwrap_or_default();
    if tag.contains("kind=\"task\"") {
        work_on(said.split_once('\n').map_or(said, |(_preamble, task)| task))
    } else if tag.contains("kind=\"announce\"") {
        let quoted: Vec<_> = said.lines().filter(|line| line.starts_with('>')).collect();
        typed(&format!("My sub-agent has reported back:\n{}", quoted.join("\n")))
    } else if let Some(task) =
        said.split_once("delegate").filter(|_| prompt.offers("sessions_spawn"))
    {
        delegate(task.1)
    } else if said.contains("table") {
        typed(TABLE)
    } else if said.contains("long") {
        Reply::text(
            (1..=200)
                .map(|n| format!("This is paragraph {n} of a very long answer.\n\n"))
                .collect::<String>(),
        )
    } else {
        converse(prompt, said)
    }
}

fn delegate(request: &str) -> Reply {
    let request = request.trim_start_matches([':', ' ']);
    let in_thread =
        request.strip_prefix("in a thread").map(|task| task.trim_start_matches([':', ' ']));
    Reply::call(
        "sessions_spawn",
        json!({"task": in_thread.unwrap_or(request), "thread": in_thread.is_some()}),
    )
}

fn work_on(task: &str) -> Reply {
    let report = format!(
        "I have worked on **{task}**.\n\
         1. I broke it into steps.\n\
         2. I went through them one by one.\n\
         3. Being a script, I found nothing. A real model would report here."
    );
    Reply::default()
        .pause(if task.contains("slow") { SLOW_WORK } else { WORK })
        .then(typed(&report))
}

fn converse(prompt: &Prompt, said: &str) -> Reply {
    let turn = prompt.messages.iter().filter(|turn| turn.role == Role::Assistant).count() + 1;
    let hint = match prompt.offers("sessions_spawn") {
        true => "Say `delegate` and a task, and I will hand it to a sub-agent.",
        false => "I still have my task and all that we have said here.",
    };
    typed(&format!("You wrote “{said}”. This is my turn {turn} in this session. {hint}"))
}

fn typed(text: &str) -> Reply {
    Reply::chunks(text.split_inclusive(' '), PER_WORD)
}
