//! The model. It has no memory: it does what a request orders, and passes on each result that it is
//! given. So whatever the bot loses or doubles on the way is missing or doubled in Discord.

use std::time::Duration;

use serde_json::json;

use super::{
    jobs::{BEGUN, DONE, Job, Kind, LEDGER},
    transcript::{Event, events},
};
use crate::support::{MODELS, Prompt, Reply};

pub fn reply(prompt: &Prompt) -> Reply {
    let all = events(prompt);
    // Only an orchestrator's last answer travels on, so that one must hold everything.
    let is_orchestrator =
        matches!(all.first(), Some(Event::Task(job, _)) if job.kind == Kind::Orchestrate);
    let ends_run = |event: &Event| matches!(event, Event::Answered | Event::Dropped);
    let open = all.rsplit(|event| ends_run(event) && !is_orchestrator).next().unwrap_or_default();
    let jobs = open.iter().filter_map(|event| match event {
        Event::Message(job) | Event::Task(job, _) => Some(job),
        _ => None,
    });
    let is_unstarted = |job: &&Job| {
        let first_call = if job.kind == Kind::Act {
            Some(Job::clone(job))
        } else {
            job.children().into_iter().next()
        };
        first_call.is_some_and(|called| !open.contains(&Event::Spawned(called.id)))
    };
    if jobs.clone().any(|job| is_unstarted(&job)) {
        return jobs.filter(is_unstarted).fold(Reply::default(), calls);
    }
    let results = open.iter().filter_map(|event| match event {
        Event::Result(word) => Some(format!(" {word}")),
        _ => None,
    });
    jobs.fold(Reply::default(), answer).say(format!("Over.{}", results.collect::<String>()))
}

fn calls(reply: Reply, job: &Job) -> Reply {
    if job.kind == Kind::Act {
        // The pause gives a kill time to come between the effect and its record.
        let command = format!("echo {job} | tee -a ../../../{LEDGER}; sleep 0.1");
        return reply.and_call("exec", json!({ "command": command }));
    }
    let spawn = |child: &Job| {
        let model = MODELS[child.id.bytes().map(usize::from).sum::<usize>() % MODELS.len()];
        json!({ "task": child.to_string(), "label": child.id, "model": model })
    };
    let spawns: Vec<_> = job.children().iter().map(spawn).collect();
    if job.kind == Kind::Compare {
        return reply.and_call("model_spawn", json!({ "mode": "spawn", "spawns": spawns }));
    }
    spawns.into_iter().fold(reply, |reply, mut arguments| {
        match job.kind {
            Kind::Direct => arguments["announce"] = json!("direct"),
            Kind::Thread => arguments["thread"] = json!(true),
            _ => {}
        }
        reply.and_call("sessions_spawn", arguments)
    })
}

fn answer(mut reply: Reply, job: &Job) -> Reply {
    if job.kind == Kind::Stream {
        reply = reply.say(format!("{BEGUN}{} and so on ", job.id));
        reply = reply.pause(Duration::from_millis(200)).say("and so on ".repeat(220));
    }
    reply.say(format!("{DONE}{} ", job.id))
}
