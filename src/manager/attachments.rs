//! Attachments are fetched on receipt, as their links expire while a message waits.

use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use super::{Manager, Pass, Result, Spawn};
use crate::{
    domain::*,
    workspace::{self, File},
};

/// A chat's messages wait while a file is looked into, so a slow one is left for the `read` tool.
const LONGEST_LOOK: Duration = Duration::from_secs(5);
/// That time counts toward the member's daily allowance, which so pays for about two minutes of it.
const BYTES_A_MILLISECOND: u64 = 1750;

/// Each is held in memory until it is saved.
static DOWNLOADS: Semaphore = Semaphore::const_new(8);

impl Manager {
    /// Puts a message's files in the workspace of the session that will read it.
    pub(super) async fn keep_attachments(
        &self,
        message: &Incoming,
        session: &Session,
    ) -> Result<Vec<Attached>> {
        let mut kept = Vec::new();
        for attachment in &message.attachments {
            let _turn = DOWNLOADS.acquire().await;
            let (attached, file) = self.fetch(&message.from, attachment).await?;
            let saved = match file {
                Some(file) => {
                    self.save_file(session, (message.from.id(), Some(message.id)), file).await
                }
                None => Ok(()),
            };
            kept.push(match saved {
                Err(super::Error::Refused(Refusal::File(cause))) => {
                    attachment.unusable(Unusable::Other(cause))
                }
                saved => saved.map(|()| attached)?,
            });
        }
        Ok(kept)
    }

    /// Adds files to what a command asks for.
    pub async fn attach(
        &self,
        pass: &Pass,
        request: &mut Spawn,
        attachments: &[Attachment],
    ) -> Result<()> {
        for attachment in attachments {
            let _turn = DOWNLOADS.acquire().await;
            let (attached, file) = self.fetch(&pass.caller, attachment).await?;
            // A task about a file is pointless without it, where a message has its words too.
            if let (Attached::Unusable { cause, .. }, None) = (&attached, &request.about) {
                return Err(Refusal::Attachment(cause.clone()).into());
            }
            request.attached.push(attached);
            request.files.extend(file);
        }
        Ok(())
    }

    pub fn sees_images(&self, session: &Session) -> bool {
        self.config.harness(&session.agent).is_some()
            || self
                .config
                .model(&self.choice_of(session).model)
                .is_some_and(|model| model.sees_images)
    }

    async fn fetch(
        &self,
        from: &Caller,
        attachment: &Attachment,
    ) -> Result<(Attached, Option<File>)> {
        let outcome = if attachment.bytes > LARGEST_ATTACHMENT {
            Err(Unusable::TooLarge)
        } else if !self.may_attach(from, attachment.bytes).await? {
            Err(Unusable::DailyLimit)
        } else {
            match self.platform.download(attachment).await {
                Some(bytes) => {
                    let began = Instant::now();
                    let identified = identify(attachment.path(), bytes).await;
                    self.may_attach(from, began.elapsed().as_millis() as u64 * BYTES_A_MILLISECOND)
                        .await?;
                    identified
                }
                None => Err(Unusable::NotDownloaded),
            }
        };
        Ok(outcome.map_or_else(
            |cause| (attachment.unusable(cause), None),
            |(attached, file)| (attached, Some(file)),
        ))
    }

    async fn may_attach(&self, member: &Caller, bytes: u64) -> Result<bool> {
        let mut work = self.begin(member.scope()).await?;
        let today = work
            .db
            .count_attached(member.scope(), member.id(), work.now.day(), bytes as i64)
            .await?;
        work.commit().await?;
        Ok(today as u64 <= ATTACHED_A_DAY || self.is_owner(member.id()))
    }
}

/// By its content: a name or a declared type can say anything.
async fn identify(path: String, bytes: Vec<u8>) -> std::result::Result<(Attached, File), Unusable> {
    let attached = match workspace::image_type(&bytes) {
        Some(_) if bytes.len() > LARGEST_IMAGE => return Err(Unusable::ImageTooLarge),
        Some(_) => Attached::Image { path: path.clone() },
        None => {
            let text =
                tokio::time::timeout(LONGEST_LOOK, workspace::text_of(bytes.clone())).await.ok();
            let text = text.transpose().map_err(|cause| Unusable::Other(cause.to_string()))?;
            Attached::Text {
                path: path.clone(),
                inline: text.filter(|text| text.len() <= LONGEST_INLINE),
            }
        }
    };
    Ok((attached, File { path, bytes }))
}
