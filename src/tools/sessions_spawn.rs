use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Files, Result, Tool, given, mend};
use crate::{
    domain::*,
    manager::{Context, Sandboxing, Spawn},
    text::plain::some_of,
    workspace::{File, LARGEST_FILE},
};

const DELIVERY_PARAMETERS: [&str; 6] =
    ["target", "channel", "to", "threadId", "replyTo", "transport"];
const MOST_TOOL_PATTERNS: usize = 100;
const MOST_FILES: usize = 50;

/// Start a sub-agent on a task in the background. Returns at once; its result is sent to you when it ends.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SessionsSpawn {
    /// All that it needs to know.
    task: String,
    label: Option<String>,
    agent_id: Option<String>,
    model: Option<String>,
    thinking: Option<Thinking>,
    /// 0: no limit.
    run_timeout_seconds: Option<u32>,
    /// Give it a Discord thread, where it answers and members talk to it.
    thread: Option<bool>,
    /// With a thread: `session` (default) stays for replies, `run` leaves after one answer.
    mode: Option<Mode>,
    cleanup: Option<Cleanup>,
    /// `fork` gives it this conversation.
    context: Option<Context>,
    /// Limit it to these tools.
    tools: Option<Vec<String>>,
    /// Files of your workspace to copy to its own.
    files: Option<Vec<String>>,
    sandbox: Option<Sandboxing>,
    /// `acp`: an outside coding agent.
    runtime: Option<Runtime>,
    /// Who gets the result: you (default), the chat, or no one.
    announce: Option<Announce>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Announce {
    Parent,
    Direct,
    None,
}

impl Tool for SessionsSpawn {
    const NAME: &str = "sessions_spawn";
    const FILES: Files = Files::Used;

    fn check(arguments: &Value) -> Result<()> {
        match DELIVERY_PARAMETERS.iter().find(|&&name| arguments.get(name).is_some()) {
            Some(name) => mend(&format!(
                "`{name}` is not allowed: the runtime decides where results go. Call again without it."
            )),
            None => Ok(()),
        }
    }

    async fn run(self, call: Call<'_>) -> Result {
        let thread = match (self.thread.unwrap_or(false), self.mode) {
            (true, mode) => Some(mode.unwrap_or(Mode::Session)),
            (false, Some(Mode::Session)) => {
                return mend(
                    "`mode: \"session\"` needs `thread: true`. Add that, or leave `mode` out.",
                );
            }
            (false, _) => None,
        };
        if self.tools.as_ref().is_some_and(|tools| tools.len() > MOST_TOOL_PATTERNS) {
            return mend(&format!(
                "`tools` takes {MOST_TOOL_PATTERNS} names at most. Use patterns with `*`."
            ));
        }
        let request = Spawn {
            task: self.task,
            label: self.label,
            agent: given(self.agent_id),
            model: given(self.model),
            thinking: self.thinking,
            timeout: self
                .run_timeout_seconds
                .map(|seconds| Span::new(Duration::from_secs(seconds.into()))),
            thread,
            cleanup: self.cleanup.unwrap_or_default(),
            context: self.context.unwrap_or_default(),
            tools: self.tools,

            sandbox: self.sandbox.unwrap_or_default(),
            runtime: self.runtime,
            files: copies(call, self.files.unwrap_or_default()).await?,
            audience: self.announce.map(|announce| match announce {
                Announce::Parent => Audience::Parent,
                Announce::Direct => Audience::Direct,
                Announce::None => Audience::Nobody,
            }),
            ..Spawn::default()
        };
        let spawned = call.manager.spawn(call.actor, request).await?;
        let mut result = json!({ "status": "accepted", "runId": spawned.run.id, "childSessionKey": spawned.session.key });
        if let Some(offered) = spawned.skipped_model {
            let offered = some_of(offered.iter().map(ToString::to_string));
            result["warning"] = format!(
                "That model is unknown, so it runs on {}. There are: {offered}.",
                spawned.run.choice.model
            )
            .into();
        }
        Ok(result.into())
    }
}

async fn copies(call: Call<'_>, paths: Vec<String>) -> Result<Vec<File>> {
    let (mut files, mut total) = (Vec::new(), 0);
    for path in paths {
        let bytes = match call.workspace().await?.read(&path).await {
            Ok(bytes) => bytes,
            Err(error) => return mend(&format!("Cannot copy {path:.200}: {error}.")),
        };
        total += bytes.len() as u64;
        if files.len() >= MOST_FILES || total > LARGEST_FILE {
            let size = LARGEST_FILE >> 20;
            return mend(&format!("`files` takes {MOST_FILES} files and {size} MB at most."));
        }
        files.push(File { path, bytes });
    }
    Ok(files)
}
