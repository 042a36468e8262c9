use serenity::all as discord;

use super::{Context, Done, answer_at};
use crate::{
    discord::{buttons, raw},
    domain::{ChatId, Listing, UserId},
    manager::{DefaultsChange, Entrance::Moderate},
    text::replies,
};

// A server can override who sees a command, so each of these is also checked when it is used.
/// Manage the bot in this server.
#[poise::command(
    slash_command,
    default_member_permissions = "MANAGE_THREADS",
    interaction_context = "Guild",
    subcommands("bindings", "release", "defaults", "block", "unblock", "pause", "resume", "audit")
)]
pub async fn moderate(_: Context<'_>) -> Done {
    Ok(())
}

/// List the server's bound threads.
#[poise::command(slash_command)]
async fn bindings(ctx: Context<'_>) -> Done {
    answer_at(Moderate, ctx, |manager, pass| async move {
        buttons::list(manager, &pass, Listing::Bindings, 0).await
    })
    .await
}

/// End a thread's binding, or all of a member's.
#[poise::command(slash_command)]
async fn release(
    ctx: Context<'_>,
    #[description = "Which thread (default: this one)"]
    #[channel_types("PublicThread", "PrivateThread", "NewsThread")]
    thread: Option<discord::ChannelId>,
    #[description = "Whose threads"] member: Option<discord::UserId>,
) -> Done {
    let (thread, member) = (thread.map(|id| ChatId(raw(id))), member.map(|id| UserId(raw(id))));
    answer_at(Moderate, ctx, |manager, pass| async move {
        Ok(replies::released(manager.release(&pass, thread, member).await?))
    })
    .await
}

/// Show or set the server's limits for new bindings, and lower its members' budget.
#[poise::command(slash_command)]
async fn defaults(
    ctx: Context<'_>,
    #[description = "Such as 2h, or off, or default"]
    #[max_length = 100]
    idle: Option<String>,
    #[description = "Such as 3 days, or off, or default"]
    #[rename = "max-age"]
    #[max_length = 100]
    max_age: Option<String>,
    #[description = "A member's tokens a day, such as 250k, or default"]
    #[max_length = 100]
    tokens: Option<String>,
    #[description = "A member's dollars a day, such as 0.50, or default"]
    #[max_length = 100]
    cost: Option<String>,
) -> Done {
    let change = DefaultsChange { idle, max_age, member_tokens: tokens, member_cost: cost };
    answer_at(Moderate, ctx, |manager, pass| async move {
        let (limits, budget) = manager.server_defaults(&pass, change).await?;
        Ok(replies::defaults(limits, budget))
    })
    .await
}

/// Keep a member from using the bot, and stop their runs.
#[poise::command(slash_command)]
async fn block(ctx: Context<'_>, #[description = "Who"] member: discord::UserId) -> Done {
    let member = UserId(raw(member));
    answer_at(Moderate, ctx, |manager, pass| async move {
        manager.block(&pass, member).await.map(|()| replies::blocked(member))
    })
    .await
}

/// Let a blocked member use the bot again.
#[poise::command(slash_command)]
async fn unblock(ctx: Context<'_>, #[description = "Who"] member: discord::UserId) -> Done {
    let member = UserId(raw(member));
    answer_at(Moderate, ctx, |manager, pass| async move {
        manager.unblock(&pass, member).await.map(|()| replies::unblocked(member))
    })
    .await
}

/// Pause all work in this server.
#[poise::command(slash_command)]
async fn pause(ctx: Context<'_>) -> Done {
    answer_at(Moderate, ctx, |manager, pass| async move {
        manager.pause(&pass).await.map(|()| replies::paused())
    })
    .await
}

/// Go on after a pause.
#[poise::command(slash_command)]
async fn resume(ctx: Context<'_>) -> Done {
    answer_at(Moderate, ctx, |manager, pass| async move {
        manager.resume(&pass).await.map(|()| replies::resumed())
    })
    .await
}

/// Show who spawned, bound, released, killed, approved or changed what.
#[poise::command(slash_command)]
async fn audit(
    ctx: Context<'_>,
    #[description = "Only what this member did"] member: Option<discord::UserId>,
    #[description = "Also post each new entry in this channel, or stop doing so"] mirror: Option<
        bool,
    >,
) -> Done {
    answer_at(Moderate, ctx, |manager, pass| async move {
        let Some(mirror) = mirror else {
            return buttons::list(
                manager,
                &pass,
                Listing::Audit(member.map(|id| UserId(raw(id)))),
                0,
            )
            .await;
        };
        let chat = mirror.then_some(pass.caller.chat.id);
        manager.mirror_audit(&pass, chat).await.map(|()| replies::mirrored(chat))
    })
    .await
}
