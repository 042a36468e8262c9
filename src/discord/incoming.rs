//! Discord's messages and members, in our own terms.

use serde_json::Value;
use serenity::all::{Message, MessageType, User};

use super::{Discord, directory::roles_of, raw};
use crate::domain::*;

/// The parts of a message that we do not read, and that serenity may fail on.
const UNREAD_PARTS: [&str; 8] = [
    "components",
    "embeds",
    "poll",
    "reactions",
    "sticker_items",
    "thread",
    "message_snapshots",
    "interaction_metadata",
];

/// One odd part must not cost the whole message.
pub fn parse(mut json: Value) -> Option<Message> {
    fn strip(message: &mut Value) {
        if let Some(fields) = message.as_object_mut() {
            fields.retain(|name, _| !UNREAD_PARTS.contains(&name.as_str()));
            fields.insert("embeds".into(), Value::Array(Vec::new()));
        }
    }
    strip(&mut json);
    if let Some(quoted) = json.get_mut("referenced_message") {
        strip(quoted);
    }
    serde_json::from_value(json)
        .inspect_err(|_| tracing::warn!("a message could not be read, and is skipped"))
        .ok()
}

/// Not from a bot, a webhook or Discord itself.
pub fn is_from_member(message: &Message) -> bool {
    let is_written = matches!(message.kind, MessageType::Regular | MessageType::InlineReply);
    is_written && !message.author.bot && !message.author.system && message.webhook_id.is_none()
}

pub fn member(user: &User, in_server: Option<&serenity::all::Member>) -> Member {
    let timed_out_until = in_server.and_then(|member| member.communication_disabled_until);
    Member {
        id: UserId(raw(user.id)),
        name: in_server
            .and_then(|member| member.nick.as_deref())
            .unwrap_or(user.display_name())
            .to_owned(),
        roles: in_server.map(|member| roles_of(&member.roles)).unwrap_or_default(),
        timed_out_until: timed_out_until.map(|until| Timestamp(until.unix_timestamp() * 1000)),
    }
}

pub fn attachment(file: &serenity::all::Attachment) -> Attachment {
    Attachment {
        id: raw(file.id),
        name: file.filename.clone(),
        url: file.url.clone(),
        bytes: file.size.into(),
    }
}

/// History does not say who a message's author is in the server, so there it is None.
pub fn author(message: &Message) -> Option<Member> {
    let in_server = message.member.as_ref()?;
    let plain = member(&message.author, None);
    Some(Member {
        name: in_server.nick.clone().unwrap_or(plain.name.clone()),
        roles: roles_of(&in_server.roles),
        ..plain
    })
}

impl Discord {
    fn bot_role(&self, scope: Scope) -> Option<RoleId> {
        self.directory.read(scope, |server| server.bot_role).flatten()
    }

    pub(super) fn addressee(&self, message: &Message, scope: Scope) -> Addressee {
        let is_us = |user: &User| self.is_self(UserId(raw(user.id)));
        let replied_to = message.referenced_message.as_ref().map(|quoted| &quoted.author);
        let mentions_role = |role: RoleId| message.mention_roles.contains(&role.0.into());
        let opens_with_other = |user: &User| {
            let text = message.content.trim_start();
            !is_us(user)
                && [format!("<@{}>", user.id), format!("<@!{}>", user.id)]
                    .iter()
                    .any(|mention| text.starts_with(mention))
        };
        if matches!(scope, Scope::Dm(_))
            || message.mentions.iter().chain(replied_to).any(is_us)
            || self.bot_role(scope).is_some_and(mentions_role)
        {
            Addressee::Bot
        } else if message.mentions.iter().any(opens_with_other)
            || replied_to.is_some_and(|user| user.id != message.author.id)
        {
            Addressee::Member
        } else {
            Addressee::Nobody
        }
    }

    pub(super) fn incoming(&self, message: &Message, from: Caller, arrival: Arrival) -> Incoming {
        let scope = from.scope();
        let replying_to =
            message.referenced_message.as_deref().map(|quoted| self.quote(quoted, scope));
        let (id, addressee) = (MessageId(raw(message.id)), self.addressee(message, scope));
        let text = self.readable(&message.content, &message.mentions, scope);
        let attachments = message.attachments.iter().map(attachment).collect();
        Incoming { id, from, text, replying_to, attachments, addressee, arrival }
    }

    pub(super) fn quote(&self, message: &Message, scope: Scope) -> Quote {
        Quote {
            message: MessageId(raw(message.id)),
            author: UserId(raw(message.author.id)),
            name: message.author.display_name().to_owned(),
            text: self.readable(&message.content, &message.mentions, scope),
        }
    }

    /// Mentions become names, and a leading one of the bot is dropped.
    pub(super) fn readable(&self, content: &str, mentions: &[User], scope: Scope) -> String {
        let mut text = content.trim();
        let own =
            self.user.get().into_iter().flat_map(|bot| [format!("<@{bot}>"), format!("<@!{bot}>")]);
        for mention in own.chain(self.bot_role(scope).map(|role| format!("<@&{role}>"))) {
            text = text
                .strip_prefix(&mention)
                .map(str::trim_start)
                .filter(|rest| !rest.is_empty())
                .unwrap_or(text);
        }
        let mut text = text.to_owned();
        for user in mentions {
            let name = format!("@{}", user.display_name());
            text = text
                .replace(&format!("<@{}>", user.id), &name)
                .replace(&format!("<@!{}>", user.id), &name);
        }
        text
    }
}
