use super::{Context, Done, answer, suggest};
use crate::{
    discord::buttons,
    domain::Listing,
    manager::{Actor, NewSchedule},
    text::schedules,
};

/// Start tasks at set times.
#[poise::command(slash_command, subcommands("add", "list", "remove"))]
pub async fn schedule(_: Context<'_>) -> Done {
    Ok(())
}

/// Have a sub-agent do a task in this chat later, or again and again.
#[poise::command(slash_command)]
async fn add(
    ctx: Context<'_>,
    #[description = "What it should do"] task: String,
    #[description = "Such as: in 90m, 09:00, 2027-03-01 09:00, every 2h, or a cron expression"]
    #[max_length = 100]
    when: String,
    #[description = "Such as Europe/Berlin (default UTC)"]
    #[autocomplete = "suggest::zone"]
    zone: Option<String>,
    #[description = "A short name for it"]
    #[max_length = 60]
    label: Option<String>,
    #[description = "Which agent"]
    #[autocomplete = "suggest::agent"]
    agent: Option<String>,
    #[description = "Which model"]
    #[autocomplete = "suggest::model"]
    model: Option<String>,
) -> Done {
    let new = NewSchedule { task, when, zone, label, agent, model };
    answer(ctx, |manager, pass| async move {
        Ok(schedules::receipt(&manager.add_schedule(Actor::Member(&pass), new).await?))
    })
    .await
}

/// List the schedules.
#[poise::command(slash_command)]
async fn list(ctx: Context<'_>) -> Done {
    answer(ctx, |manager, pass| async move {
        buttons::list(manager, &pass, Listing::Schedules, 0).await
    })
    .await
}

/// Remove a schedule.
#[poise::command(slash_command)]
async fn remove(
    ctx: Context<'_>,
    #[description = "Its number or label"]
    #[autocomplete = "suggest::schedule"]
    schedule: String,
) -> Done {
    answer(ctx, |manager, pass| async move {
        Ok(schedules::removed(&manager.remove_schedule(Actor::Member(&pass), &schedule).await?))
    })
    .await
}
