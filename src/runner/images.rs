//! The attached images that go with a request.

use std::collections::HashMap;

use crate::{
    domain::*,
    manager::{Manager, Step},
    model::Image,
    workspace,
};

/// Only the newest are sent, as each is sent again with every call.
const MOST_IMAGES: usize = 4;

/// By their paths in the workspace.
pub type Images<'a> = HashMap<&'a str, Image>;

/// Which are sent. One damaged image must not fail a shared session, or blind it, from then on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Sight {
    #[default]
    All,
    ThisRuns,
    None,
}

impl Sight {
    pub fn narrowed(self) -> Self {
        if self == Self::All { Self::ThisRuns } else { Self::None }
    }
}

pub async fn load<'a>(manager: &Manager, step: &'a Step, sight: Sight) -> Images<'a> {
    let is_seen = |line: &&Line| {
        sight == Sight::All || (sight == Sight::ThisRuns && line.run == Some(step.run.id))
    };
    let attached = step.lines.iter().rev().filter(is_seen).flat_map(|line| line.entry.attached());
    let mut images = HashMap::new();
    for path in attached.filter_map(Attached::image).take(MOST_IMAGES) {
        let read = async { manager.workspaces.open(&step.session).await?.read(path).await };
        // A tool may since have removed the file, or written something else there.
        if let Ok(bytes) = read.await
            && let Some(media_type) =
                workspace::image_type(&bytes).filter(|_| bytes.len() <= LARGEST_IMAGE)
        {
            images.insert(path, Image { media_type: media_type.to_owned(), bytes: bytes.into() });
        }
    }
    images
}
