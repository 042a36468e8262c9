//! The working tools, as a model calls them. Every guard is tried on files and loopback servers
//! that the test has set up itself.

mod approvals;
mod exec;
mod files;
pub mod mcp;
mod web;

use std::{
    fs,
    io::Write,
    path::PathBuf,
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use serde_json::{Value, json};
use serenity::all::ChannelId;

use crate::support::*;

const UNHURRIED: &str = "limits.member.messages_per_minute = 'off'\n";
const UNSANDBOXED: &str = "tools.exec.enabled = true\nagents.defaults.sandbox = 'off'\n";

/// A run whose model has been told to make some calls.
struct Asked<'a> {
    actor: &'a Actor,
    chat: ChannelId,
    marker: String,
}

fn ask<'a>(actor: &'a Actor, chat: ChannelId, calls: &[(&str, Value)]) -> Asked<'a> {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let marker = format!("errand {}.", NEXT.fetch_add(1, Ordering::Relaxed));
    let reply =
        calls.iter().fold(Reply::default(), |reply, (name, with)| reply.and_call(name, with));
    let asked = Asked { actor, chat, marker };
    actor.model.when(asked.follows(), format!("Done with {}", asked.marker).as_str());
    actor.model.once(asked.marker.clone(), reply);
    actor.mention(chat, &asked.marker);
    asked
}

impl Asked<'_> {
    /// Picks the request that brings the results.
    fn follows(&self) -> impl Fn(&Prompt) -> bool + Send + use<> {
        let marker = self.marker.clone();
        move |prompt| {
            let last = prompt.messages.iter().rfind(|turn| turn.role == Role::User);
            prompt.messages.last().is_some_and(|turn| turn.role == Role::Tool)
                && last.is_some_and(|turn| turn.text.contains(&marker))
        }
    }

    async fn results(self) -> Vec<String> {
        self.actor.shown(self.chat, &format!("Done with {}", self.marker)).await;
        let prompt = self.actor.asked(self.follows()).await;
        prompt.tool_results().into_iter().map(str::to_owned).collect()
    }

    async fn result(self) -> String {
        self.results().await.remove(0)
    }
}

async fn call(actor: &Actor, tool: &str, arguments: Value) -> String {
    ask(actor, GENERAL, &[(tool, arguments)]).result().await
}

fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("write", json!({ "path": path, "content": content }))
}

fn read(path: &str) -> (&'static str, Value) {
    ("read", json!({ "path": path }))
}

fn exec(command: &str) -> (&'static str, Value) {
    ("exec", json!({ "command": command }))
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in {text:.2000}");
}

pub fn workspaces(bot: &Bot) -> Vec<PathBuf> {
    let folders = fs::read_dir(bot.path("data/workspaces")).into_iter().flatten();
    folders.map(|folder| folder.unwrap().path()).collect()
}

/// Past the test runner's capture, so that it shows although the test passes.
pub fn skipped(why: &str) {
    let thread = std::thread::current();
    writeln!(std::io::stderr(), "skipped {}: {why}", thread.name().unwrap_or("a test")).ok();
}

/// For what happens in the file system or the process table, which send no events.
pub async fn eventually(what: &str, holds: impl Fn() -> bool) {
    in_time(what, async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}

/// The processes that have exactly this among their arguments.
pub fn processes_with(argument: &str) -> Vec<i32> {
    let all = fs::read_dir("/proc").into_iter().flatten().flatten();
    let found = all.filter(|entry| {
        let line = fs::read_to_string(entry.path().join("cmdline")).unwrap_or_default();
        line.split('\0').any(|word| word == argument)
    });
    found.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn pdf(text: &str) -> Vec<u8> {
    let page = format!("BT /F1 12 Tf 50 700 Td ({text}) Tj ET");
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R \
         /Resources << /Font << /F1 5 0 R >> >> >>",
        &format!("<< /Length {} >>\nstream\n{page}\nendstream", page.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ];
    let (mut file, mut index) =
        ("%PDF-1.4\n".to_owned(), "xref\n0 6\n0000000000 65535 f \n".to_owned());
    for (number, object) in (1..).zip(objects) {
        index += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let end = format!("trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len());
    [file, index, end].concat().into()
}

#[tokio::test]
async fn the_first_request_is_small_and_starts_nothing() {
    converse(async |s| {
        let prompt = s.by(OWNER).round_trip(GENERAL).await;
        assert!(
            ["read", "write", "edit", "ls", "grep", "web_fetch"].iter().all(|t| prompt.offers(t))
        );
        assert!(!["exec", "process", "web_search"].iter().any(|tool| prompt.offers(tool)));
        println!("the first request has {} bytes", prompt.size);
        assert!(prompt.size <= 12_000);
        assert!(!s.bot.path("data/workspaces").exists());
    })
    .await;
}
