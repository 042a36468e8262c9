use super::{Context, Done, answer, suggest, thinking_level};
use crate::{
    discord::{buttons, incoming},
    domain::{Listing, Mode, Post},
    manager::{self, Actor, Manager, Pass, Spawn, Urgency},
    text::{listings, notices, prompt, replies},
};

/// Start and manage sub-agents.
#[poise::command(
    slash_command,
    subcommands("spawn", "list", "info", "log", "send", "steer", "kill")
)]
pub async fn subagents(_: Context<'_>) -> Done {
    Ok(())
}

/// Hand a task to a sub-agent, which works in the background and reports back.
#[poise::command(slash_command)]
#[allow(clippy::too_many_arguments, reason = "each is an option of the command")]
async fn spawn(
    ctx: Context<'_>,
    #[description = "What it should do"] task: String,
    #[description = "Which agent"]
    #[autocomplete = "suggest::agent"]
    agent: Option<String>,
    #[description = "Which model"]
    #[autocomplete = "suggest::model"]
    model: Option<String>,
    #[description = "How hard it thinks"]
    #[choices("off", "minimal", "low", "medium", "high", "xhigh")]
    thinking: Option<&'static str>,
    #[description = "A short name for it"]
    #[max_length = 60]
    label: Option<String>,
    #[description = "Give it a thread, where you can go on talking to it"] thread: Option<bool>,
    #[description = "A text file, PDF or image for it to work on"] file: Option<
        serenity::all::Attachment,
    >,
) -> Done {
    let thread = (thread == Some(true)).then_some(Mode::Session);
    let request = Spawn {
        task,
        agent,
        model,
        thinking: thinking_level(thinking),
        label,
        thread,
        ..Spawn::default()
    };
    answer(ctx, |manager, pass| start(manager, pass, request, file.as_slice())).await
}

async fn start(
    manager: &Manager,
    pass: Pass,
    mut request: Spawn,
    files: &[serenity::all::Attachment],
) -> manager::Result<Post> {
    manager
        .attach(&pass, &mut request, &Vec::from_iter(files.iter().map(incoming::attachment)))
        .await?;
    let files = request.attached.clone();
    let spawned = manager.spawn(Actor::Member(&pass), request).await?;
    let notice =
        notices::unusable_files(pass.caller.id(), &files, manager.sees_images(&spawned.session));
    Ok(replies::spawned(&spawned.session, &spawned.run, notice))
}

/// List this chat's sub-agents.
#[poise::command(slash_command)]
async fn list(ctx: Context<'_>) -> Done {
    answer(ctx, |manager, pass| async move {
        buttons::list(manager, &pass, Listing::Subagents, 0).await
    })
    .await
}

/// Show a sub-agent's status, spending and transcript.
#[poise::command(slash_command)]
async fn info(
    ctx: Context<'_>,
    #[description = "Its number, label or id"]
    #[autocomplete = "suggest::session"]
    run: String,
) -> Done {
    answer(ctx, |manager, pass| async move {
        Ok(listings::info(&manager.info(&pass, &run).await?, manager.clock.now()))
    })
    .await
}

/// Show a sub-agent's last messages.
#[poise::command(slash_command)]
async fn log(
    ctx: Context<'_>,
    #[description = "Its number, label or id"]
    #[autocomplete = "suggest::session"]
    run: String,
    #[description = "How many messages (default 20)"]
    #[min = 1]
    #[max = 200]
    limit: Option<u32>,
    #[description = "Also show its tool calls"] tools: Option<bool>,
) -> Done {
    let form = (limit.unwrap_or(buttons::USUALLY_LOGGED), tools.unwrap_or(false).into());
    answer(ctx, |manager, pass| async move { buttons::log(manager, &pass, &run, form, 0).await })
        .await
}

/// Give a sub-agent a message, which it reads in turn.
#[poise::command(slash_command)]
async fn send(
    ctx: Context<'_>,
    #[description = "Its number, label or id"]
    #[autocomplete = "suggest::session"]
    run: String,
    #[description = "What to tell it"] message: String,
) -> Done {
    tell(ctx, run, message, Urgency::InTurn).await
}

/// Interrupt a sub-agent with a message, so that it changes course now.
#[poise::command(slash_command)]
async fn steer(
    ctx: Context<'_>,
    #[description = "Its number, label or id"]
    #[autocomplete = "suggest::session"]
    run: String,
    #[description = "What it should do instead"] message: String,
) -> Done {
    tell(ctx, run, message, Urgency::Now).await
}

async fn tell(ctx: Context<'_>, run: String, message: String, urgency: Urgency) -> Done {
    answer(ctx, |manager, pass| async move {
        let sent = manager.send(Actor::Member(&pass), &run, &message, urgency).await?;
        Ok(replies::sent(&sent.session, sent.answer_in))
    })
    .await
}

/// Stop a sub-agent and everything that it has spawned.
#[poise::command(slash_command)]
async fn kill(
    ctx: Context<'_>,
    #[description = "Its number, label or id, or all"]
    #[autocomplete = "suggest::session_or_all"]
    run: String,
) -> Done {
    answer(ctx, |manager, pass| async move {
        Ok(replies::killed(manager.kill(Actor::Member(&pass), &run).await?))
    })
    .await
}

/// Run one task on several models at once, and compare their answers in a thread.
#[poise::command(slash_command)]
pub async fn compare(
    ctx: Context<'_>,
    #[description = "What they should do"] task: String,
    #[description = "2 to 10 models, with commas between them"]
    #[autocomplete = "suggest::models"]
    models: String,
) -> Done {
    answer(ctx, |manager, pass| async move {
        Ok(replies::comparing(manager.compare(&pass, &task, &models).await?.id))
    })
    .await
}

#[poise::command(context_menu_command = "Ask a sub-agent", interaction_context = "Guild")]
pub async fn ask_about(ctx: Context<'_>, message: serenity::all::Message) -> Done {
    answer(ctx, |manager, pass| async move {
        let about = ctx.data().discord.quote(&message, pass.caller.scope());
        let (task, label) =
            (prompt::ABOUT_A_MESSAGE.to_owned(), Some("about a message".to_owned()));
        let request = Spawn {
            task,
            label,
            thread: Some(Mode::Session),
            about: Some(about),
            ..Spawn::default()
        };
        start(manager, pass, request, &message.attachments).await
    })
    .await
}
