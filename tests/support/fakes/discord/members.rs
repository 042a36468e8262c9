//! What members write. Their permissions are not checked, so that a test can stage anything.

use serde_json::Value;
use serenity::all::{ChannelId, MessageId, MessageType, UserId};

use super::cast::BOT;
use super::message::mentions_in;
use super::{File, Notified, Post, World};

/// A message that a member is about to send.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub text: String,
    pub reply_to: Option<MessageId>,
    /// The reply's "ping the author" switch is off.
    pub quiet_reply: bool,
    pub files: Vec<File>,
    /// For a message of Discord's own, such as `PinsAdd`.
    pub kind: MessageType,
    pub by_webhook: bool,
}

impl Draft {
    pub fn mention(text: &str) -> Self {
        format!("<@{BOT}> {text}").into()
    }

    pub fn replying_to(self, original: MessageId) -> Self {
        Self { reply_to: Some(original), kind: MessageType::InlineReply, ..self }
    }

    pub fn with_file(mut self, file: File) -> Self {
        self.files.push(file);
        self
    }
}

impl<Text: Into<String>> From<Text> for Draft {
    fn from(text: Text) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl World {
    pub fn say(&mut self, author: UserId, chat: ChannelId, draft: impl Into<Draft>) -> MessageId {
        let Draft { text, reply_to, quiet_reply, files, kind, by_webhook } = draft.into();
        let mut mentions = mentions_in(&text);
        let replied =
            reply_to.filter(|_| !quiet_reply).map(|id| Notified::User(self.messages[&id].author));
        mentions.extend(replied.filter(|author| !mentions.contains(author)));
        let id = self.new_id();
        let post = Post {
            id,
            chat,
            author,
            kind,
            content: text,
            files,
            reply_to,
            mentions,
            from_interaction: by_webhook,
            ..Post::default()
        };
        self.publish(post, &Value::Null)
    }

    pub fn edit_message(&mut self, id: MessageId, text: &str) {
        let old = self.messages[&id].clone();
        self.revise(Post { content: text.to_owned(), mentions: mentions_in(text), ..old });
    }
}
