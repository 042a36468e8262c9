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

pub async fn load<'a>(manager: &Manager, step: &'a Step) -> Images<'a> {
    let attached = step.lines.iter().rev().flat_map(|line| line.entry.attached());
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
