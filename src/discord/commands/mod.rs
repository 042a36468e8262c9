//! The slash commands. Each is a thin layer over the manager, and its doc comment is its description.

mod moderate;
mod schedule;
mod sessions;
mod subagents;
mod suggest;

use std::{convert::Infallible, sync::Arc};

use poise::FrameworkError;

use super::interactions::{Asked, Desk};
use crate::{
    domain::{Post, Thinking},
    manager::{self, Entrance, Manager, Pass},
    text::{refusals, replies},
};

type Context<'a> = poise::ApplicationContext<'a, Arc<Desk>, Infallible>;
/// A command answers its own failures.
type Done = Result<(), Infallible>;

pub fn options() -> poise::FrameworkOptions<Arc<Desk>, Infallible> {
    let mut commands = vec![
        subagents::subagents(),
        subagents::compare(),
        subagents::ask_about(),
        sessions::focus(),
        sessions::unfocus(),
        sessions::agents(),
        sessions::session(),
        sessions::stop(),
        sessions::model(),
        sessions::help(),
        sessions::usage(),
        sessions::forget(),
        schedule::schedule(),
        moderate::moderate(),
    ];
    poise::set_qualified_names(&mut commands);
    poise::FrameworkOptions {
        commands,
        on_error: |error| Box::pin(on_error(error)),
        manual_cooldowns: true,
        ..Default::default()
    }
}

/// poise's own handler would post the error's text.
async fn on_error(error: FrameworkError<'_, Arc<Desk>, Infallible>) {
    match error {
        FrameworkError::UnknownInteraction { interaction, framework, .. } => {
            framework.user_data.say(interaction.into(), replies::outdated()).await;
        }
        FrameworkError::CommandStructureMismatch { ctx, .. } => {
            ctx.data().say(ctx.interaction.into(), replies::outdated()).await
        }
        error => {
            tracing::error!("a command failed in the framework");
            if let Some(poise::Context::Application(ctx)) = error.ctx() {
                ctx.data().say(ctx.interaction.into(), Post::new(refusals::INTERNAL)).await;
            }
        }
    }
}

async fn answer_at<'a, F: Future<Output = manager::Result<Post>>>(
    entrance: Entrance,
    ctx: Context<'a>,
    work: impl FnOnce(&'a Manager, Pass) -> F,
) -> Done {
    let desk = ctx.data();
    desk.answer(Asked::from(ctx.interaction), entrance, |pass| work(&desk.manager, pass)).await;
    Ok(())
}

async fn answer<'a, F: Future<Output = manager::Result<Post>>>(
    ctx: Context<'a>,
    work: impl FnOnce(&'a Manager, Pass) -> F,
) -> Done {
    answer_at(Entrance::Use, ctx, work).await
}

/// Discord shows these as a fixed list, and sends the name.
fn thinking_level(name: Option<&str>) -> Option<Thinking> {
    name?.parse().ok()
}
