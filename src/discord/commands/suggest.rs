//! Autocomplete. Whoever is not admitted is offered nothing.

use serenity::all::{AutocompleteChoice, CreateAutocompleteResponse};

use super::Context;
use crate::{
    manager::{Actor, Entrance, Pass},
    text::listings,
};

const MOST_CHOICES: usize = 25;
const LONGEST_CHOICE: usize = 100;

async fn admitted(ctx: Context<'_>) -> Option<Pass> {
    ctx.data().admit(ctx.interaction.into(), Entrance::Use).await.ok()
}

/// Takes what is shown and what is sent. serenity does not keep them within Discord's limits.
fn offer(choices: impl IntoIterator<Item = (String, String)>) -> CreateAutocompleteResponse {
    let fits = |text: &String| text.encode_utf16().count() <= LONGEST_CHOICE;
    let choices =
        choices.into_iter().filter(|(name, value)| fits(name) && fits(value)).take(MOST_CHOICES);
    CreateAutocompleteResponse::new()
        .set_choices(choices.map(|(name, value)| AutocompleteChoice::new(name, value)).collect())
}

fn containing<T: ToString>(names: Vec<T>, typed: &str) -> impl Iterator<Item = String> {
    let typed = typed.trim().to_lowercase();
    names
        .into_iter()
        .map(|name| name.to_string())
        .filter(move |name| name.to_lowercase().contains(&typed))
}

fn as_typed(value: String) -> (String, String) {
    (value.clone(), value)
}

async fn sessions(ctx: Context<'_>, typed: &str) -> Option<Vec<(String, String)>> {
    let briefs = ctx.data().manager.suggest(&admitted(ctx).await?, typed).await.ok()?;
    Some(
        briefs
            .iter()
            .filter_map(|brief| Some((listings::suggestion(brief), brief.number?.to_string())))
            .collect(),
    )
}

pub async fn session(ctx: Context<'_>, typed: &str) -> CreateAutocompleteResponse {
    offer(sessions(ctx, typed).await.unwrap_or_default())
}

pub async fn session_or_all(ctx: Context<'_>, typed: &str) -> CreateAutocompleteResponse {
    let Some(mut choices) = sessions(ctx, typed).await else { return offer([]) };
    choices.truncate(MOST_CHOICES - 1);
    offer(choices.into_iter().chain(containing(vec!["all"], typed).map(as_typed)))
}

pub async fn agent(ctx: Context<'_>, typed: &str) -> CreateAutocompleteResponse {
    let agents =
        admitted(ctx).await.map(|pass| ctx.data().manager.agents_for(Actor::Member(&pass)));
    offer(containing(agents.unwrap_or_default(), typed).map(as_typed))
}

pub async fn model(ctx: Context<'_>, typed: &str) -> CreateAutocompleteResponse {
    let models = admitted(ctx).await.map(|pass| ctx.data().manager.models_for(&pass));
    offer(containing(models.unwrap_or_default(), typed).map(as_typed))
}

/// Completes the last of a list.
pub async fn models(ctx: Context<'_>, typed: &str) -> CreateAutocompleteResponse {
    let (before, last) =
        typed.split_at(typed.rfind([',', ' ']).map_or(0, |separator| separator + 1));
    let models = admitted(ctx).await.map(|pass| ctx.data().manager.models_for(&pass));
    offer(
        containing(models.unwrap_or_default(), last)
            .map(|model| as_typed(format!("{before}{model}"))),
    )
}

pub async fn zone(ctx: Context<'_>, typed: &str) -> CreateAutocompleteResponse {
    let zones = admitted(ctx).await.map(|_| jiff::tz::db().available().collect());
    offer(containing(zones.unwrap_or_default(), &typed.replace(' ', "_")).map(as_typed))
}

pub async fn schedule(ctx: Context<'_>, typed: &str) -> CreateAutocompleteResponse {
    let Some(pass) = admitted(ctx).await else { return offer([]) };
    let schedules = ctx.data().manager.schedules(Actor::Member(&pass)).await.unwrap_or_default();
    let choices = schedules.iter().map(|one| {
        (
            crate::text::plain::clip(&format!("{} {}", one.id, one.plan.label), LONGEST_CHOICE),
            one.id.to_string(),
        )
    });
    offer(choices.filter(|(name, _)| name.to_lowercase().contains(&typed.trim().to_lowercase())))
}
