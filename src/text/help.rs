//! `/help`: one screen, with only what the caller can use.

use crate::domain::*;

pub fn help(can: &Abilities) -> Post {
    let talk = if can.in_server {
        "Mention me or reply to me, and I answer here."
    } else {
        "Write here, and I answer."
    };
    let lines = [
        (true, &*format!("**{talk}** I can hand long work to sub-agents, which report back.")),
        (
            true,
            "`/subagents spawn` starts one yourself; `list`, `info` and `log` show them; `send`, `steer` and `kill` direct yours.",
        ),
        (
            can.open_threads,
            "With `thread:true` it gets a thread, where you just write. So does **Apps → Ask a sub-agent** on any message.",
        ),
        (
            can.bind,
            "`/focus` binds a sub-agent to a thread. `/agents` lists what is at work or bound.",
        ),
        (!can.bind, "`/agents` lists what is at work."),
        (
            can.control_binding,
            "In this thread: `/session idle` and `/session max-age` set when it ends, and `/unfocus` ends it now.",
        ),
        (true, "`/stop` stops your work in this chat."),
        (
            can.control_session,
            "`/model` switches this chat's model, and `/session reset` starts it afresh.",
        ),
        (can.compare, "`/compare` runs one task on several models."),
        (can.schedule, "`/schedule` starts a task at a set time, or again and again."),
        (true, "`/usage` shows what you have spent. `/forget` erases your data."),
        (can.moderate, "`/moderate` manages bindings, limits, blocks, pausing and the audit log."),
    ];
    let shown: Vec<&str> =
        lines.into_iter().filter_map(|(applies, line)| applies.then_some(line)).collect();
    Post::new(shown.join("\n"))
}
