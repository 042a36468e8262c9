//! The token, the intent, and the bot's permissions in each server.

use std::{collections::BTreeMap, time::Duration};

use secrecy::SecretString;

use super::{Finding, Grade};
use crate::{
    config::Config,
    discord::{ChannelHealth, Discord, ServerHealth, StartError},
    domain::{Scope, ServerId},
    text::plain::plural,
};

const PATIENCE: Duration = Duration::from_mins(5);
const CHANNELS_NAMED: usize = 5;

pub(super) async fn check(token: SecretString, config: &Config) -> Vec<Finding> {
    let discord = match Discord::log_in(token, &config.discord).await {
        Ok(discord) => discord,
        Err(error) => return vec![Grade::Failed.of("token", error)],
    };
    let intent = if discord.application.reads_all_messages {
        Grade::Fine.of("intent", "Message Content is on")
    } else {
        Grade::Doubtful.of("intent", crate::cli::run::NO_INTENT)
    };
    let mut findings = vec![Grade::Fine.of("token", "Discord accepts it"), intent];
    let servers = tokio::time::timeout(PATIENCE, discord.check_servers(&config.discord)).await;
    let link = discord.application.invite_link();
    match servers.unwrap_or(Err(StartError::Unreachable)) {
        Err(error) => findings.push(Grade::Failed.of("servers", error)),
        Ok(servers) if servers.is_empty() => findings.push(
            Grade::Doubtful.of("servers", format!("The bot is in no server.\nInvite it: {link}")),
        ),
        Ok(servers) => {
            for (id, name, health) in servers {
                let subject = format!("server {id} {name}");
                let verdicts = judge(id, health, config, &link).into_iter();
                findings.extend(verdicts.map(|(grade, text)| grade.of(subject.trim_end(), text)));
            }
        }
    }
    findings
}

fn judge(id: ServerId, health: ServerHealth, config: &Config, link: &str) -> Vec<(Grade, String)> {
    let verdict = match health {
        ServerHealth::NotJoined => (
            Grade::Failed,
            format!("The bot is not in it.\nCheck the id, or invite the bot: {link}"),
        ),
        ServerHealth::Unreadable => {
            (Grade::Failed, "Discord did not describe it.\nTry again in a moment.".into())
        }
        ServerHealth::NotServed => (
            Grade::Doubtful,
            format!(
                "The bot is in it, but does not serve it.\nTo serve it, add [discord.servers.{id}] to the config. With any such entry, only the listed servers are served."
            ),
        ),
        ServerHealth::Served(channels) if channels.is_empty() => (
            Grade::Failed,
            format!(
                "The bot can view no text channel.\nGive its role View Channel, or invite it again: {link}"
            ),
        ),
        ServerHealth::Served(channels) => {
            let entry = config.server(Scope::Server(id));
            let are_listed = entry.is_some_and(|entry| !entry.channels.is_empty());
            return judge_channels(&channels, are_listed);
        }
    };
    vec![verdict]
}

/// Most servers have channels that a bot should only read. So a lack is a failure only where the
/// config lists the channel, or if no channel is left to work in.
fn judge_channels(channels: &[ChannelHealth], are_listed: bool) -> Vec<(Grade, String)> {
    let mut verdicts = Vec::new();
    let mut by_lack: BTreeMap<&[String], Vec<String>> = BTreeMap::new();
    for channel in channels {
        match channel {
            ChannelHealth::Known { name, lacks } => {
                by_lack.entry(lacks).or_default().push(format!("#{name}"));
            }
            ChannelHealth::Unknown(id) => verdicts.push((
                Grade::Failed,
                format!("The bot finds no channel {id} in it.\nCheck `channels` in its entry, which takes no category."),
            )),
        }
    }
    let fit = by_lack.remove(&[][..]).map(|names| plural(names.len(), "channel"));
    let grade = if are_listed || fit.is_none() { Grade::Failed } else { Grade::Doubtful };
    verdicts.extend(fit.map(|count| (Grade::Fine, format!("all permissions in {count}"))));
    for (lacks, mut names) in by_lack {
        if names.len() > CHANNELS_NAMED {
            let more = names.split_off(CHANNELS_NAMED).len();
            names.push(format!("and {more} more"));
        }
        let (lacks, names) = (lacks.join(", "), names.join(", "));
        let fix = "Allow that for the bot's role, under Server Settings, Roles, or in the channel's own permissions.";
        verdicts.push((grade, format!("The bot lacks {lacks} in {names}.\n{fix}")));
    }
    verdicts
}
