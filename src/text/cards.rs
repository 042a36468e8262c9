//! A sub-agent's status card.

use super::{
    listings::as_tree,
    plain::{self, chat, clip, literal, name, name_of, relative},
};
use crate::domain::*;

const MOST_CHILDREN: usize = 15;
const MOST_TOOLS: usize = 4;

pub fn card(view: &CardView, now: Timestamp) -> Post {
    let CardView { session, run, .. } = view;
    let status = plain::status(run.status);
    let mut lines = vec![format!("**{}** · {}", name_of(session), state(view, status))];
    // Once it lives elsewhere, the readers of this chat may not be its readers.
    if view.chat != session.home.id {
        lines.push("-# It has moved to another chat.".to_owned());
        return Post::card(Card { text: lines.join("\n"), status });
    }
    let time = match run.started_at {
        _ if !status.is_active() => format!("ran {}", plain::elapsed(run.runtime(now))),
        Some(started) => format!("started {}", relative(started)),
        None => format!("queued {}", relative(run.created_at)),
    };
    let deadline = run.deadline.filter(|_| status.is_active());
    let stops =
        deadline.map(|deadline| format!(" · times out {}", relative(deadline))).unwrap_or_default();
    let spent =
        if session.has_harness_key() { "not metered".into() } else { plain::usage(view.spent) };
    lines.push(format!("`{}` · {time}{stops} · {spent}", run.choice.model));
    lines.extend(children(view));

    let in_server = matches!(session.scope, Scope::Server(_));
    let may_retry = matches!(status, Status::Error | Status::Timeout | Status::Unknown);
    Post::card(Card { text: lines.join("\n"), status }).with(
        [
            status.is_active().then_some(Button::Stop(session.id)),
            deadline.map(|_| Button::Extend(session.id)),
            may_retry.then_some(Button::Retry(run.item)),
            (in_server && !view.is_bound).then_some(Button::Thread(session.id)),
            Some(Button::Log(session.id)),
        ]
        .into_iter()
        .flatten(),
    )
}

fn state(view: &CardView, status: Status) -> String {
    match (status, view.place) {
        (Status::Queued, Some(0)) => "queued, next in line".to_owned(),
        (Status::Queued, Some(ahead)) => format!("queued, {ahead} ahead"),
        (Status::Running | Status::Waiting, _) if !view.tools.is_empty() => {
            let tools = view.tools.iter().take(MOST_TOOLS).map(|tool| literal(&clip(tool, 64)));
            format!("{status}, in {}", tools.collect::<Vec<_>>().join(", "))
        }
        _ => status.to_string(),
    }
}

fn children(view: &CardView) -> Vec<String> {
    let mut sealed_at = None;
    let mut tree = as_tree(&view.descendants);
    tree.retain(|&(depth, brief)| {
        let is_hidden = sealed_at.is_some_and(|sealed| depth > sealed);
        if !is_hidden {
            sealed_at = (brief.privacy == Privacy::Sealed).then_some(depth);
        }
        !is_hidden
    });
    let lines = tree.iter().take(MOST_CHILDREN).map(|&(depth, brief)| {
        let status =
            brief.status.map(|status| format!(" · {}", plain::status(status))).unwrap_or_default();
        let thread = brief
            .thread
            .filter(|_| brief.privacy == Privacy::Open)
            .map(|id| format!(" · {}", chat(id)));
        format!(
            "{}- {}{status}{}",
            "  ".repeat(depth),
            name(brief.number, &brief.label),
            thread.unwrap_or_default()
        )
    });
    lines
        .chain(
            (tree.len() > MOST_CHILDREN)
                .then(|| format!("-# and {} more", tree.len() - MOST_CHILDREN)),
        )
        .collect()
}
