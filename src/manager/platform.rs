//! What the manager needs from Discord.

use async_trait::async_trait;

use crate::domain::*;

#[async_trait]
pub trait Platform: Send + Sync {
    fn owners(&self) -> &[UserId];

    /// Whether an owner has Manage Server there.
    async fn owner_manages(&self, server: ServerId) -> bool;

    async fn standing(&self, member: &Member, chat: &Chat) -> Standing;

    /// Whether a role gives the member Manage Threads.
    fn moderates(&self, member: &Member, server: ServerId) -> bool;

    /// Whether everyone who can read `to` is sure to be able to read `from`.
    fn reaches(&self, from: &Chat, to: &Chat) -> bool;

    /// Whether every member of its server can read the chat.
    fn is_public(&self, chat: &Chat) -> bool;

    /// Whether the bot can read messages that do not mention it.
    fn reads_all_messages(&self) -> bool;

    /// Whether every message sent in the chat so far has been offered to the manager.
    fn is_caught_up(&self, scope: Scope, chat: ChatId) -> bool;

    /// Says, with no request, why no thread can be opened for the caller.
    fn check_thread(&self, caller: &Caller) -> Result<(), ThreadFault>;

    async fn open_thread(&self, opening: &Opening, attempt: Try) -> Result<Opened, ThreadFault>;

    /// A member who acted earlier, as they are now.
    async fn member_now(&self, then: &Caller) -> Result<Member, Refusal>;

    async fn recent_messages(&self, reader: &Caller, count: u8) -> Result<Vec<Quote>, Refusal>;

    /// Never more than [`LARGEST_ATTACHMENT`].
    async fn download(&self, attachment: &Attachment) -> Option<Vec<u8>>;

    async fn show_typing(&self, chat: ChatId);

    async fn acknowledge(&self, chat: &Chat, message: MessageId);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Try {
    First,
    /// An earlier one may have opened the thread.
    Again,
}

#[derive(Clone, Copy, Debug)]
pub enum Opened {
    Thread(Chat),
    /// It is created with its greeting.
    ForumPost(Chat),
}
