//! Reading what the bot has posted and asked. A post is read once, so a duplicate stays unread.

use std::sync::Arc;

use serenity::all::{ChannelId, MessageId};

use super::fakes::model::Matcher;
use super::{Actor, Post, Prompt, World, in_time};

impl Actor {
    /// The bot's public posts in a chat, without cards, that the test has not read.
    pub(super) fn unread<'a>(&self, world: &'a World, chat: ChannelId) -> Vec<&'a Post> {
        let read = self.read.lock();
        world
            .posts(chat)
            .filter(|post| !post.is_card() && !post.is_loading() && !read.contains(&post.id))
            .collect()
    }

    pub(super) fn mark_read(&self, post: Post) -> Post {
        self.read.lock().insert(post.id);
        post
    }

    /// A message as it is now.
    pub fn post(&self, id: MessageId) -> Post {
        self.discord.read(|world| world.messages[&id].clone())
    }

    /// Reads the chat's oldest unread post as soon as there is one, so it may be a preview.
    pub async fn next_post(&self, chat: ChannelId) -> Post {
        self.next_shows(chat, "").await
    }

    /// Reads the chat's oldest unread post, once it shows `text`.
    pub async fn next_shows(&self, chat: ChannelId, text: &str) -> Post {
        let next = |world: &World| {
            self.unread(world, chat).into_iter().next().filter(|post| post.shows(text)).cloned()
        };
        self.mark_read(self.until(&format!("the next post in {chat} to show {text:?}"), next).await)
    }

    /// Reads the first unread post to show `text`, and leaves those before it unread.
    pub async fn shown(&self, chat: ChannelId, text: &str) -> Post {
        let found = |world: &World| {
            self.unread(world, chat).into_iter().find(|post| post.shows(text)).cloned()
        };
        self.mark_read(
            self.until(&format!("an unread post in {chat} to show {text:?}"), found).await,
        )
    }

    /// Waits until a post that the test has already shows `text`.
    pub async fn edited(&self, post: &Post, text: &str) -> Post {
        let changed = |world: &World| {
            Some(&world.messages[&post.id]).filter(|post| post.shows(text)).cloned()
        };
        self.until(&format!("the post {:?} to show {text:?}", post.content), changed).await
    }

    /// Waits for a status card that shows `text`.
    pub async fn card(&self, chat: ChannelId, text: &str) -> Post {
        let found = |world: &World| {
            world.posts(chat).rfind(|post| post.is_card() && post.shows(text)).cloned()
        };
        self.until(&format!("a card in {chat} to show {text:?}"), found).await
    }

    /// Reads all that is unread in a chat now.
    pub fn read_all(&self, chat: ChannelId) -> Vec<Post> {
        self.discord.read(|world| {
            self.unread(world, chat).into_iter().map(|post| self.mark_read(post.clone())).collect()
        })
    }

    /// Waits for the first model request that matches; it may have come already.
    pub async fn asked(&self, matcher: impl Matcher) -> Arc<Prompt> {
        self.asked_times(matcher, 1).await.remove(0)
    }

    /// Waits until at least `count` model requests match, and gives all that do.
    pub async fn asked_times(&self, matcher: impl Matcher, count: usize) -> Vec<Arc<Prompt>> {
        let enough = self.model.until(|script| {
            let found: Vec<_> =
                script.prompts.iter().filter(|prompt| matcher.matches(prompt)).cloned().collect();
            (found.len() >= count).then_some(found)
        });
        in_time(format!("{count} matching model requests"), enough).await
    }

    /// Waits until the bot has broken off a model request that matches.
    pub async fn hung_up(&self, matcher: impl Matcher) {
        let left = self
            .model
            .until(|script| script.hung_up.iter().find(|prompt| matcher.matches(prompt)).map(drop));
        in_time("the bot to break off a model request", left).await;
    }

    /// Mentions the bot and reads its answer, by when it has dealt with all earlier input there.
    pub async fn round_trip(&self, chat: ChannelId) -> Arc<Prompt> {
        let number: u64 = self.discord.with(World::new_id);
        let (marker, echo) = (format!("Marker {number}."), format!("Echo {number}."));
        self.model.when(marker.clone(), &echo);
        self.mention(chat, &marker);
        self.shown(chat, &echo).await;
        self.asked(marker).await
    }

    /// Says `text` without a mention, and asserts that it never reaches a model.
    pub async fn ignored(&self, chat: ChannelId, text: &str) {
        self.say(chat, text);
        self.never_heard(chat, text).await;
    }

    /// Asserts that no model has been sent `text`, after a round trip through a chat that is served.
    pub async fn never_heard(&self, through: ChannelId, text: &str) {
        self.round_trip(through).await;
        let heard =
            self.model.read(|script| script.prompts.iter().any(|prompt| prompt.contains(text)));
        assert!(!heard, "a model was sent {text:?}");
    }
}
