//! A model request, as a list of the things that matter here.

use serde_json::Value;

use super::jobs::{self, DONE, FAILED, Job, Kind};
use crate::support::{Prompt, Role, fakes::Lenient};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// From a member.
    Message(Job),
    /// A sub-agent's own, with its whole text.
    Task(Job, String),
    /// What a child reports, as words to pass on.
    Result(String),
    /// The model has called a tool for this child.
    Spawned(String),
    /// The model is told that this job's command has run.
    Acted(Job),
    Answered,
    /// The run before this failed.
    Dropped,
}

pub fn events(prompt: &Prompt) -> Vec<Event> {
    let mut events = Vec::new();
    for turn in &prompt.messages {
        match turn.role {
            // A provider's format may join several blocks in one turn.
            Role::User => events.extend(turn.text.split("</").flat_map(block)),
            Role::Tool => {
                events.extend(
                    Job::ordered_in(&turn.text)
                        .filter(|job| job.kind == Kind::Act)
                        .map(Event::Acted),
                );
                let output: Value = serde_json::from_str(&turn.text).unwrap_or_default();
                for child in output["results"].items() {
                    let succeeded = child["status"] == "success";
                    events.extend(results(
                        child["label"].text(),
                        succeeded,
                        child["output"].text(),
                    ));
                }
            }
            Role::Assistant if turn.calls.is_empty() => events.push(Event::Answered),
            Role::Assistant => {
                for call in &turn.calls {
                    let arguments = call.arguments.to_string();
                    let child = Job::ordered_in(&arguments);
                    events.extend(child.map(|child| Event::Spawned(child.id)));
                }
            }
        }
    }
    events
}

fn block(text: &str) -> Vec<Event> {
    if text.contains("<discord-message") {
        Vec::from_iter(Job::ordered_in(text).map(Event::Message))
    } else if text.contains("kind=\"task\"") {
        Vec::from_iter(Job::ordered_in(text).map(|job| Event::Task(job, text.to_owned())))
    } else if text.contains("kind=\"announce\"") && !text.contains("has been posted already") {
        let label = text.lines().find_map(|line| line.strip_prefix("label: ")).unwrap();
        results(jobs::words(label).last().unwrap(), text.contains("\nstatus: success"), text)
    } else if text.contains("The work above was not finished") {
        vec![Event::Dropped]
    } else {
        Vec::new()
    }
}

fn results(child: &str, succeeded: bool, output: &str) -> Vec<Event> {
    if !succeeded {
        return vec![Event::Result(format!("{FAILED}{child}"))];
    }
    let is_result = |word: &&str| word.starts_with(DONE) || word.starts_with(FAILED);
    jobs::words(output).filter(is_result).map(|word| Event::Result(word.to_owned())).collect()
}
