//! Decides what to print, and redraws the latest messages in place as the bot edits them.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, IsTerminal, Write};

use serenity::all::{ChannelId, MessageId};

use crate::commands::Seat;
use crate::fakes::discord::cast::BOT;
use crate::fakes::discord::{Post, World};
use crate::render;

/// Redrawing moves the cursor up, and a small terminal has no more lines than this above it.
const REDRAWN_LINES: usize = 20;
const HISTORY_ON_OPENING: usize = 12;

#[derive(Default)]
pub struct Screen {
    /// A person is typing, so there is a prompt, and the terminal has echoed their lines.
    interactive: bool,
    /// How much of the world's journal has been shown.
    seen: usize,
    /// How each message looked when it was last drawn.
    drawn: BTreeMap<MessageId, String>,
    /// The messages just above the prompt, which can still be redrawn.
    live: Vec<MessageId>,
    /// A button's number is its index plus one.
    buttons: Vec<(MessageId, String)>,
    prompting: bool,
}

impl Screen {
    pub fn new(typed: bool) -> Self {
        Self { interactive: typed && io::stdout().is_terminal(), ..Self::default() }
    }

    pub fn button(&self, number: &str) -> Option<(MessageId, &str)> {
        let (message, label) = self.buttons.get(number.parse::<usize>().ok()?.checked_sub(1)?)?;
        Some((*message, label))
    }

    pub fn note(&mut self, text: &str) {
        self.live.clear();
        print(&format!("{text}\n"));
    }

    pub fn entered(&mut self, world: &World, seat: &Seat, line: &str) {
        self.live.clear();
        self.prompting = false;
        if !self.interactive {
            print(&format!("{}{line}\n", render::prompt(world, seat)));
        }
        print("\n");
    }

    pub fn open(&mut self, world: &World, chat: ChannelId) {
        self.note(&render::heading(&world.chats[&chat]));
        let recent: Vec<_> = world.history(chat).rev().take(HISTORY_ON_OPENING).collect();
        for post in recent.into_iter().rev() {
            let block = self.block(world, post, chat);
            print(&block);
            self.drawn.insert(post.id, block);
        }
    }

    /// Shows what the bot has written or changed since the last time, in any chat that the member can see.
    pub fn refresh(&mut self, world: &World, seat: &Seat) {
        let mut unique = HashSet::new();
        let changed = world.journal[self.seen..]
            .iter()
            .filter(|id| unique.insert(**id))
            .map(|id| &world.messages[id]);
        let changed: Vec<_> = changed
            .filter(|post| {
                (post.author == BOT || !post.reactions.is_empty())
                    && world.can_view(seat.user, post.chat)
            })
            .collect();
        self.seen = world.journal.len();
        if changed.is_empty() && self.prompting {
            return;
        }

        let mut output = String::new();
        if self.interactive {
            let up = self.live_lines();
            output += &if up > 0 { format!("\r\x1b[{up}A\x1b[J") } else { "\r\x1b[J".to_owned() };
        }
        for post in changed {
            let block = self.block(world, post, seat.chat);
            let is_news = self.drawn.insert(post.id, block.clone()) != Some(block);
            if is_news && !self.live.contains(&post.id) {
                self.live.push(post.id);
            }
        }
        output.extend(self.live.iter().map(|id| self.drawn[id].as_str()));
        while !self.live.is_empty() && (!self.interactive || self.live_lines() > REDRAWN_LINES) {
            self.live.remove(0);
        }
        if self.interactive {
            output += &render::prompt(world, seat);
            self.prompting = true;
        }
        print(&output);
    }

    fn live_lines(&self) -> usize {
        self.live.iter().map(|id| self.drawn[id].lines().count()).sum()
    }

    fn block(&mut self, world: &World, post: &Post, open_chat: ChannelId) -> String {
        let pressable = post.buttons().into_iter().filter(|button| !button.disabled);
        let buttons = pressable.map(|button| {
            (
                button.custom_id.is_some().then(|| self.number((post.id, button.label.clone()))),
                button.label,
            )
        });
        render::message(world, post, open_chat, &buttons.collect::<Vec<_>>())
    }

    fn number(&mut self, button: (MessageId, String)) -> usize {
        let known = self.buttons.iter().position(|known| *known == button);
        1 + known.unwrap_or_else(|| {
            self.buttons.push(button);
            self.buttons.len() - 1
        })
    }
}

/// A reader that has gone, such as `head`, is no reason to panic.
fn print(text: &str) {
    let mut stdout = io::stdout().lock();
    drop(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()));
}
