//! Messages: what they hold, and how they look on the wire.

use std::collections::BTreeSet;
use std::time::Instant;

use axum::body::Bytes;
use serde_json::{Value, json};
use serenity::all::{
    AttachmentId, ChannelId, MessageFlags, MessageId, MessageType, RoleId, Timestamp, UserId,
};

use super::cast::BOT;
use super::{Lenient, World, with_fields};

/// A message as it is now, with its past.
#[derive(Clone, Debug, Default)]
pub struct Post {
    pub id: MessageId,
    pub chat: ChannelId,
    pub author: UserId,
    pub kind: MessageType,
    pub content: String,
    pub embeds: Vec<Value>,
    pub components: Vec<Value>,
    pub files: Vec<File>,
    pub flags: MessageFlags,
    pub reply_to: Option<MessageId>,
    /// The bot's own reactions.
    pub reactions: BTreeSet<String>,
    /// Whom it notified when it was sent. Edits notify nobody.
    pub notified: Vec<Notified>,
    /// Whom its latest version highlights.
    pub mentions: Vec<Notified>,
    /// Each [`text`](Self::text) that members could have seen, and since when.
    pub versions: Vec<(Instant, String)>,
    pub deleted: bool,
    /// It answers an interaction, so Discord shows it as the application's webhook.
    pub from_interaction: bool,
    pub(super) edited_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notified {
    Everyone,
    Role(RoleId),
    User(UserId),
}

#[derive(Clone, Debug)]
pub struct File {
    pub id: AttachmentId,
    pub name: String,
    pub content_type: String,
    pub data: Bytes,
}

#[derive(Clone, Debug)]
pub struct Button {
    pub label: String,
    /// A link button has none.
    pub custom_id: Option<String>,
    pub disabled: bool,
}

impl Post {
    /// The content, and below it the words of the embeds.
    pub fn text(&self) -> String {
        let embedded = self.embeds.iter().flat_map(embed_texts).map(|(text, _)| text);
        let parts = [self.content.as_str()].into_iter().chain(embedded);
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    }

    pub fn shows(&self, text: &str) -> bool {
        self.text().contains(text)
    }

    pub fn buttons(&self) -> Vec<Button> {
        let all = self.components.iter().flat_map(|row| row["components"].items());
        all.filter(|component| component["type"] == 2)
            .map(|button| Button {
                label: button["label"].text().to_owned(),
                custom_id: button["custom_id"].as_str().map(str::to_owned),
                disabled: button["disabled"] == true,
            })
            .collect()
    }

    /// A status card is an embed with no content.
    pub fn is_card(&self) -> bool {
        self.content.is_empty() && !self.embeds.is_empty()
    }

    pub fn is_ephemeral(&self) -> bool {
        self.flags.contains(MessageFlags::EPHEMERAL)
    }

    /// The "thinking…" placeholder of a deferred interaction.
    pub fn is_loading(&self) -> bool {
        self.flags.contains(MessageFlags::LOADING)
    }

    /// Written by Discord itself, in a member's or the bot's name.
    pub fn is_system(&self) -> bool {
        use MessageType::{ChatInputCommand, ContextMenuCommand, InlineReply, Regular};
        !matches!(self.kind, Regular | InlineReply | ChatInputCommand | ContextMenuCommand)
    }

    /// Whether Discord would fetch and preview a link in it.
    pub fn unfurls(&self) -> bool {
        let mut links = ["http://", "https://"]
            .into_iter()
            .flat_map(|scheme| self.content.match_indices(scheme));
        !self.flags.contains(MessageFlags::SUPPRESS_EMBEDS)
            && links.any(|(at, _)| !self.content[..at].ends_with('<'))
    }
}

/// Each text of an embed, with the most characters that it may have.
pub(super) fn embed_texts(embed: &Value) -> Vec<(&str, usize)> {
    let head =
        [(&embed["author"]["name"], 256), (&embed["title"], 256), (&embed["description"], 4096)];
    let fields = embed["fields"]
        .items()
        .iter()
        .flat_map(|field| [(&field["name"], 256), (&field["value"], 1024)]);
    let all = head.into_iter().chain(fields).chain([(&embed["footer"]["text"], 2048)]);
    all.map(|(text, limit)| (text.text(), limit)).collect()
}

/// Everyone whom a text mentions, whether or not that is allowed to notify them.
pub(super) fn mentions_in(text: &str) -> Vec<Notified> {
    let tags = text.split("<@").skip(1).filter_map(|rest| Some(rest.split_once('>')?.0));
    let named = tags.filter_map(|tag| match tag.strip_prefix('&') {
        Some(role) => role.parse().ok().map(Notified::Role),
        None => tag.trim_start_matches('!').parse().ok().map(Notified::User),
    });
    let everyone = text.contains("@everyone") || text.contains("@here");
    let mut found = Vec::from_iter(everyone.then_some(Notified::Everyone));
    for mention in named {
        if !found.contains(&mention) {
            found.push(mention);
        }
    }
    found
}

impl World {
    /// Stores a new message, and shows it unless it is ephemeral.
    pub(super) fn publish(&mut self, mut post: Post, nonce: &Value) -> MessageId {
        let (id, chat, author) = (post.id, post.chat, post.author);
        let public = !post.is_ephemeral();
        post.notified = post.mentions.clone();
        self.store(post);
        if public {
            if self.chats[&chat].is_archived() {
                self.update_thread(chat, |thread| thread.archived = false);
            }
            if self.chats[&chat].thread.is_some() {
                self.join_thread(chat, author);
            }
            self.chat_mut(chat).history.insert(id);
            self.chat_mut(chat).last_message = Some(id);
            self.announce("MESSAGE_CREATE", id, nonce);
        }
        id
    }

    pub(super) fn revise(&mut self, mut post: Post) {
        let (id, public) = (post.id, !post.is_ephemeral());
        post.edited_at = Some(Timestamp::now());
        self.store(post);
        if public {
            self.announce("MESSAGE_UPDATE", id, &Value::Null);
        }
    }

    fn store(&mut self, mut post: Post) {
        post.versions.push((Instant::now(), post.text()));
        self.journal.push(post.id);
        self.messages.insert(post.id, post);
    }

    pub fn delete_message(&mut self, id: MessageId) {
        let post = self.messages.get_mut(&id).expect("a known message");
        post.deleted = true;
        let chat = post.chat;
        self.journal.push(id);
        if self.chat_mut(chat).history.remove(&id) {
            self.tell_bot(chat, "MESSAGE_DELETE", json!({"id": id, "channel_id": chat}));
        }
    }

    /// Sends a message's event once more, as Discord sometimes does.
    pub fn redeliver(&mut self, id: MessageId) {
        self.announce("MESSAGE_CREATE", id, &Value::Null);
    }

    fn announce(&mut self, event: &str, id: MessageId, nonce: &Value) {
        let post = &self.messages[&id];
        let mut data = self.message_json(post, self.gateway.asked_for_content);
        if let Some(guild) = self.chats[&post.chat].guild {
            data["member"] = json!(self.guilds[&guild].partial_member_json(post.author));
        }
        if !nonce.is_null() {
            data["nonce"] = nonce.clone();
        }
        self.tell_bot(post.chat, event, data);
    }

    /// A message as REST gives it: without `nonce`, `guild_id` and `member`.
    pub(super) fn rest_message(&self, id: MessageId) -> Value {
        self.message_json(&self.messages[&id], self.settings.message_content)
    }

    pub(super) fn message_json(&self, post: &Post, has_intent: bool) -> Value {
        let mut message = self.flat_message_json(post, has_intent);
        if let Some(original) = post.reply_to.and_then(|id| self.messages.get(&id)) {
            let shown = (!original.deleted).then(|| self.flat_message_json(original, has_intent));
            message["referenced_message"] = json!(shown);
        }
        message
    }

    fn flat_message_json(&self, post: &Post, has_intent: bool) -> Value {
        let (mut users, mut roles) = (Vec::new(), Vec::new());
        for mention in &post.mentions {
            match mention {
                Notified::User(id) if self.users.contains_key(id) => {
                    users.push(self.user_json(*id))
                }
                Notified::Role(id) => roles.push(id),
                _ => {}
            }
        }
        let mut message = json!({
            "id": post.id, "channel_id": post.chat, "author": self.user_json(post.author),
            "type": post.kind, "flags": post.flags, "tts": false, "pinned": false,
            "timestamp": post.id.created_at(), "edited_timestamp": post.edited_at,
            "mention_everyone": post.mentions.contains(&Notified::Everyone),
            "mentions": users, "mention_roles": roles,
            "content": "", "embeds": [], "components": [], "attachments": [],
        });
        if let Some(original) = post.reply_to {
            message["message_reference"] =
                json!({"type": 0, "channel_id": post.chat, "message_id": original});
        }
        if post.from_interaction {
            message = with_fields(message, json!({"webhook_id": BOT, "application_id": BOT}));
        }
        let readable = has_intent
            || post.author == BOT
            || self.chats[&post.chat].guild.is_none()
            || post.mentions.contains(&Notified::User(BOT));
        if !readable {
            return message;
        }
        let files: Vec<_> = post.files.iter().map(|file| self.file_json(file)).collect();
        let body = json!({
            "content": post.content, "embeds": post.embeds, "components": post.components,
            "attachments": files,
        });
        with_fields(message, body)
    }

    /// Puts a file on the CDN, for a [`Draft`](super::Draft) or, by its id, a command's option.
    pub fn upload(&mut self, name: &str, content_type: &str, data: impl Into<Bytes>) -> File {
        let (name, content_type) = (name.to_owned(), content_type.to_owned());
        let file = File { id: self.new_id(), name, content_type, data: data.into() };
        self.files.insert(file.id, file.clone());
        file
    }

    pub(super) fn file_json(&self, file: &File) -> Value {
        let origin = match self.settings.plain_cdn {
            true => format!("http://{}", self.address),
            false => "https://cdn.discordapp.com".to_owned(),
        };
        let name: String = url::form_urlencoded::byte_serialize(file.name.as_bytes()).collect();
        let url = format!("{origin}/attachments/{}/{name}", file.id);
        json!({
            "id": file.id, "filename": file.name, "content_type": file.content_type,
            "size": file.data.len(), "url": url, "proxy_url": url,
        })
    }
}
