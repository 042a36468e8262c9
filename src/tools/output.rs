//! What a model is given of a working tool's output.

use super::{Call, Fault, Result};
use crate::{text::secrets::redact, workspace::OUTPUT_FOLDER};

/// Longer output is cut, and saved.
pub(super) const MOST_SHOWN: usize = 16_000;
const SHOWN_OF_END: usize = 3000;
const MOST_SAVED: usize = 2 << 20;

pub(super) async fn fit(call: Call<'_>, output: String) -> Result<String> {
    let text = redact(output, &call.manager.config.secrets());
    if text.len() <= MOST_SHOWN {
        return Ok(text);
    }
    let head = &text[..text.floor_char_boundary(MOST_SHOWN - SHOWN_OF_END)];
    let tail = &text[text.ceil_char_boundary(text.len() - SHOWN_OF_END)..];
    let path = format!("{OUTPUT_FOLDER}/{}-{}.txt", call.entry, call.place);
    let saved = &text[..text.floor_char_boundary(MOST_SAVED)];
    let part = if saved.len() < text.len() { "The first 2 MB are" } else { "All of it is" };
    let rest = match call.save(&path, saved.to_owned()).await {
        Ok(()) => format!("{part} in {path}, where this is line {}", head.lines().count()),
        Err(Fault::Error(cause)) => cause,
        Err(fault) => return Err(fault),
    };
    let left_out = text.len() - head.len() - tail.len();
    Ok(format!("{head}\n[… {left_out} bytes left out. {rest} …]\n{tail}"))
}
