//! What a line of input does.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serenity::all::{ChannelId, ChannelType, MessageId, UserId};

use crate::fakes::Lenient;
use crate::fakes::discord::cast::{ALICE, BOT, GENERAL};
use crate::fakes::discord::{Chat, Discord, Draft, World};
use crate::render;
use crate::screen::Screen;

/// As long as Discord waits for suggestions.
const SUGGESTION_DEADLINE: Duration = Duration::from_secs(3);

pub enum Flow {
    Continue,
    Crash,
    Quit,
}

/// Who is at the keyboard, and which chat they have open.
pub struct Seat {
    pub user: UserId,
    pub chat: ChannelId,
    discord: Discord,
}

impl Seat {
    pub fn new(discord: Discord) -> Self {
        Self { user: ALICE, chat: GENERAL, discord }
    }

    pub async fn perform(&mut self, line: &str, screen: &mut Screen) -> Result<Flow> {
        let discord = self.discord.clone();
        let (word, rest) =
            line.split_once(' ').map_or((line, ""), |(word, rest)| (word, rest.trim()));
        match word {
            "" => {}
            ":quit" | ":q" => return Ok(Flow::Quit),
            ":crash" => {
                screen.note(&render::aside(
                    "Killing the bot with no warning, and starting it again.",
                ));
                return Ok(Flow::Crash);
            }
            ":help" => screen.note(&render::help()),
            ":commands" | "/" => {
                screen.note(&discord.read(|world| render::commands(&world.commands)))
            }
            ":chats" => {
                screen.note(&discord.read(|world| render::chats(self.chats(world), self.chat)))
            }
            ":go" => discord.with(|world| self.go(world, rest, screen))?,
            ":as" => discord.with(|world| self.become_member(world, rest))?,
            ":press" => discord
                .with(|world| {
                    let (message, label) =
                        screen.button(rest).context("Give a button's number, as in :press 1")?;
                    world.press(self.user, message, label)
                })
                .map(drop)?,
            ":reply" => discord
                .with(|world| {
                    let last = self.last_message(world, |author| author == BOT)?;
                    anyhow::Ok(world.say(self.user, self.chat, Draft::from(rest).replying_to(last)))
                })
                .map(drop)?,
            ":edit" => discord.with(|world| {
                let own = self.last_message(world, |author| author == self.user)?;
                world.edit_message(own, &with_mentions(world, rest));
                anyhow::Ok(())
            })?,
            ":ask" => discord.with(|world| {
                let last = self.last_message(world, |_| true)?;
                world.message_menu(self.user, last, "Ask a sub-agent").map(drop)
            })?,
            ":attach" => discord.with(|world| self.attach(world, rest))?,
            ":suggest" => screen.note(&self.suggestions(rest).await?),
            _ if word.starts_with(':') => {
                anyhow::bail!("There is no {word}. :help lists what there is.")
            }
            _ if word.starts_with('/') => {
                discord.with(|world| world.slash(self.user, self.chat, line)).map(drop)?
            }
            _ => discord.with(|world| self.write(world, line))?,
        }
        Ok(Flow::Continue)
    }

    fn write(&self, world: &mut World, text: &str) -> Result<()> {
        ensure!(
            world.chats[&self.chat].kind != ChannelType::Forum,
            "A forum takes only posts. Spawn one with thread:true."
        );
        world.say(self.user, self.chat, with_mentions(world, text));
        Ok(())
    }

    fn attach(&self, world: &mut World, line: &str) -> Result<()> {
        let (path, text) = line.split_once(' ').unwrap_or((line, "@bot"));
        let bytes = std::fs::read(path).with_context(|| format!("Cannot read {path}."))?;
        let file = world.upload(
            path.rsplit('/').next().unwrap_or(path),
            "application/octet-stream",
            bytes,
        );
        world.say(self.user, self.chat, Draft::from(with_mentions(world, text)).with_file(file));
        Ok(())
    }

    fn last_message(&self, world: &World, by: impl Fn(UserId) -> bool) -> Result<MessageId> {
        let last = world.history(self.chat).rfind(|post| !post.is_system() && by(post.author));
        Ok(last.context("There is no such message here yet.")?.id)
    }

    /// The chats that this member can see, each thread after its channel.
    fn chats<'a>(&self, world: &'a World) -> Vec<&'a Chat> {
        let visible =
            world.chats.values().filter(|chat| !chat.deleted && world.can_view(self.user, chat.id));
        let mut chats: Vec<_> = visible.collect();
        chats.sort_by_key(|chat| chat.thread.as_ref().map_or(chat.id, |thread| thread.parent));
        chats
    }

    fn go(&mut self, world: &mut World, name: &str, screen: &mut Screen) -> Result<()> {
        let wanted = name.trim_start_matches('#').to_lowercase();
        let named =
            |chat: &&Chat| chat.name.to_lowercase().contains(&wanted) && chat.guild.is_some();
        self.chat = match wanted.as_str() {
            "dm" => world.dm(self.user),
            "" | "thread" => self
                .chats(world)
                .into_iter()
                .filter(|chat| chat.thread.is_some())
                .map(|chat| chat.id)
                .max()
                .context("There is no thread yet.")?,
            _ => {
                self.chats(world)
                    .into_iter()
                    .find(named)
                    .context("You can see no such chat. :chats lists them.")?
                    .id
            }
        };
        screen.open(world, self.chat);
        Ok(())
    }

    fn become_member(&mut self, world: &mut World, name: &str) -> Result<()> {
        let found = world.users.iter().find(|(id, known)| *known == name && **id != BOT);
        self.user = *found.context("The members are alice, bob, moderator, owner and stranger.")?.0;
        if !world.can_view(self.user, self.chat) {
            self.chat = self.chats(world).first().context("That member can see no chat.")?.id;
        }
        Ok(())
    }

    async fn suggestions(&self, line: &str) -> Result<String> {
        let id = self.discord.with(|world| world.autocomplete(self.user, self.chat, line))?;
        let offered = self.discord.until(|world| world.interactions[&id].choices.clone());
        let choices = tokio::time::timeout(SUGGESTION_DEADLINE, offered)
            .await
            .context("The bot did not answer.")?;
        ensure!(!choices.is_empty(), "No suggestions.");
        Ok(render::table(choices.iter().map(|(name, value)| (value.text(), name.as_str()))))
    }
}

fn with_mentions(world: &World, text: &str) -> String {
    let names = world.users.iter().map(|(id, name)| (*id, name.as_str())).chain([(BOT, "bot")]);
    names.fold(text.to_owned(), |text, (id, name)| {
        text.replace(&format!("@{name}"), &format!("<@{id}>"))
    })
}
