//! Files that members attach.

use serde::{Deserialize, Serialize};

pub const LARGEST_ATTACHMENT: u64 = 10 << 20;
/// Anthropic's limit of 5 MB, which counts after base64.
pub const LARGEST_IMAGE: usize = 3_750_000;
/// What one member may attach in a day, which bounds the disk that they can fill.
pub const ATTACHED_A_DAY: u64 = 200 << 20;
/// A text up to this many bytes also stands in its message.
pub const LONGEST_INLINE: usize = 6000;

/// A file as Discord offers it.
#[derive(Clone, Debug)]
pub struct Attachment {
    pub id: std::num::NonZeroU64,
    pub name: String,
    pub url: String,
    pub bytes: u64,
}

impl Attachment {
    pub fn unusable(&self, cause: Unusable) -> Attached {
        Attached::Unusable { name: super::label_for(Some(&self.name), "file"), cause }
    }

    /// Where it goes in a workspace. Its id keeps it from replacing another of the same name.
    pub fn path(&self) -> String {
        const LONGEST_NAME: usize = 50;
        let is_plain = |c: char| c.is_alphanumeric() || "._-".contains(c);
        // The end has the extension.
        let name: Vec<char> =
            self.name.chars().map(|c| if is_plain(c) { c } else { '_' }).collect();
        let name: String = name[name.len().saturating_sub(LONGEST_NAME)..].iter().collect();
        format!("attachments/{:06}-{name}", self.id.get() % 1_000_000)
    }
}

/// What became of an attachment. This is part of the transcript's stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Attached {
    Text { path: String, inline: Option<String> },
    Image { path: String },
    Unusable { name: String, cause: Unusable },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unusable {
    TooLarge,
    ImageTooLarge,
    DailyLimit,
    NotDownloaded,
    /// In the workspace's own words.
    Other(String),
}

impl Attached {
    pub fn image(&self) -> Option<&str> {
        match self {
            Self::Image { path } => Some(path),
            _ => None,
        }
    }
}
