//! Cuts an answer into messages that Discord takes.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

/// In UTF-16 units, the strictest way in which Discord's characters can be counted.
pub const MESSAGE_LIMIT: usize = 2000;

const LONGEST_LAST_LINE: usize = 500;
const FENCE_LENGTHS: std::ops::RangeInclusive<usize> = 3..=8;
const LONGEST_LANGUAGE: usize = 24;
const ROOM_TO_CLOSE: usize = 1 + *FENCE_LENGTHS.end();

/// Splits at natural breaks, closing and reopening code fences. `last_line` ends the last part.
///
/// A cut depends only on the text near it, so earlier parts stay as they are while a stream grows.
pub fn split(text: &str, last_line: Option<&str>) -> Vec<String> {
    let text = text.trim_end();
    let last_line = last_line.map(|line| fitting(line.trim(), LONGEST_LAST_LINE));
    let last_line = last_line.filter(|line| !line.is_empty());
    let room_for_last_line = last_line.map_or(0, |line| 1 + units(line));
    let blocks = code_blocks(text);
    let open_at = |at: usize| {
        let begun = blocks.partition_point(|block| block.whole.start < at);
        blocks[..begun].last().filter(|block| at < block.whole.end || !block.closed)
    };

    let mut parts = Vec::new();
    let mut from = 0;
    while from < text.len() {
        let rest = text[from..].trim_start_matches(['\r', '\n']);
        from = text.len() - rest.len();
        let opening = open_at(from).map(|block| format!("{}{}\n", block.fence, block.language));
        let opening = opening.unwrap_or_default();
        let room = MESSAGE_LIMIT - units(&opening);
        let last_closing = open_at(text.len()).map_or(0, |block| 1 + block.fence.len());

        let mut to = text.len();
        if fitting(rest, room - last_closing - room_for_last_line).len() < rest.len() {
            let mut window = fitting(rest, room - ROOM_TO_CLOSE);
            if window.len() == rest.len() {
                window = fitting(rest, room - ROOM_TO_CLOSE - room_for_last_line);
            }
            to = from + best_break(window, |at| open_at(from + at).is_some());
        }
        let mut next = to;
        // Neither side of a cut is left with an empty block.
        match open_at(to).filter(|_| to < text.len()) {
            Some(block) if to <= block.code.start && from < block.whole.start => {
                (to, next) = (block.whole.start, block.whole.start);
            }
            Some(block)
                if block.closed
                    && matches!(text.get(to..block.code.end), None | Some("" | "\n")) =>
            {
                (to, next) = (to.min(block.code.end).max(from), block.whole.end);
            }
            _ => {}
        }

        let body = text[from..to].trim_end();
        if !body.is_empty() {
            let closing = open_at(to).map(|block| format!("\n{}", block.fence));
            parts.push(opening + body + &closing.unwrap_or_default());
        }
        from = next;
    }

    match (last_line, parts.last_mut()) {
        (Some(line), Some(last)) if units(last) + room_for_last_line <= MESSAGE_LIMIT => {
            last.extend(["\n", line]);
        }
        (Some(line), _) => parts.push(line.into()),
        (None, _) => {}
    }
    parts
}

fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

/// The longest start of `text` that has at most `limit` units.
fn fitting(text: &str, limit: usize) -> &str {
    let mut used = 0;
    let over = text.char_indices().find(|(_, letter)| {
        used += letter.len_utf16();
        used > limit
    });
    over.map_or(text, |(at, _)| &text[..at])
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Break {
    Early,
    Grapheme,
    Word,
    Sentence,
    Line,
    Paragraph,
}

/// The last of the best breaks in the second half of `window`.
fn best_break(window: &str, in_code: impl Fn(usize) -> bool) -> usize {
    let kind = |at: usize| {
        let before = &window[..at];
        let ends_with = |endings: &[&str]| endings.iter().any(|ending| before.ends_with(ending));
        match before.chars().next_back() {
            _ if at < window.len() / 2 => Break::Early,
            Some('\n') if ends_with(&["\n\n", "\n\r\n"]) && !in_code(at) => Break::Paragraph,
            Some('\n') => Break::Line,
            Some('。' | '！' | '？') => Break::Sentence,
            Some(' ') if ends_with(&[". ", "! ", "? "]) => Break::Sentence,
            Some(' ' | '\t' | '、' | '，') => Break::Word,
            _ => Break::Grapheme,
        }
    };
    let starts = window.grapheme_indices(true).skip(1).map(|(at, _)| at);
    // Only a grapheme that is longer than a message gets cut.
    starts.max_by_key(|&at| kind(at)).unwrap_or(window.len())
}

pub(super) struct CodeBlock<'a> {
    /// From the start of the opening line to the end of the closing fence.
    pub whole: Range<usize>,
    code: Range<usize>,
    closed: bool,
    fence: &'a str,
    language: &'a str,
}

/// The fenced blocks, in order. Discord differs from CommonMark: it knows no `~~~`, takes a fence
/// at any indent, and lets one close a line of code.
pub(super) fn code_blocks(text: &str) -> Vec<CodeBlock<'_>> {
    let mut blocks: Vec<CodeBlock<'_>> = Vec::new();
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        if let Some(open) = blocks.last_mut().filter(|block| !block.closed) {
            let line = line.trim_end();
            let code = line.trim_end_matches('`');
            if line.ends_with(open.fence) && !code.contains(open.fence) {
                open.code.end = start + if code.trim().is_empty() { 0 } else { code.len() };
                open.whole.end = start + line.len();
                open.closed = true;
            }
        } else if let Some((fence, language)) = opening_fence(line) {
            let (whole, code) = (start..text.len(), start + line.len()..text.len());
            blocks.push(CodeBlock { whole, code, closed: false, fence, language });
        }
        start += line.len();
    }
    blocks
}

fn opening_fence(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let (fence, info) = line.split_at(line.len() - line.trim_start_matches('`').len());
    let is_language = info.len() <= LONGEST_LANGUAGE && !info.contains(char::is_whitespace);
    let opens = FENCE_LENGTHS.contains(&fence.len()) && !info.contains('`');
    opens.then_some((fence, if is_language { info } else { "" }))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::select, test_runner::RngSeed};

    use super::*;

    const FAMILY: &str = "👨‍👩‍👧‍👦";

    #[test]
    fn what_fits_is_one_part_and_nothing_is_none() {
        let full = "a".repeat(MESSAGE_LIMIT);
        assert_eq!(split(&full, None), [full.as_str()]);
        assert_eq!(split(&full, Some("-# done")).len(), 2);
        assert!(split(" \n\n", None).is_empty());
        assert_eq!(split("", Some("-# done")), ["-# done"]);
    }

    #[test]
    fn a_paragraph_break_beats_later_lesser_ones() {
        let (first, second) = ("word ".repeat(250), "One more.\n".repeat(100));
        assert_eq!(split(&format!("{first}\n\n{second}"), None), [first.trim(), second.trim()]);
    }

    #[test]
    fn fences_are_closed_and_reopened_with_their_language() {
        assert_eq!(split("```rs\nlet a", Some("-# cut")), ["```rs\nlet a\n```\n-# cut"]);
        let parts = split(&format!("```rs\n{}```", "    call();\n".repeat(400)), None);
        assert_eq!(parts.len(), 3);
        for part in parts {
            assert!(part.starts_with("```rs\n    call();") && part.ends_with("();\n```"), "{part}");
        }
    }

    #[test]
    fn hostile_text_is_split_within_the_limit() {
        for piece in ["`", "```\n", "\u{301}", " ", "\n", "🇩🇪", "```a\n\n"] {
            let parts = split(&format!("a{}b", piece.repeat(100_000)), Some("-# done"));
            assert!(parts.iter().all(|part| units(part) <= MESSAGE_LIMIT));
            assert!(parts.last().unwrap().ends_with("-# done"));
        }
    }

    fn answers() -> impl Strategy<Value = String> {
        let pieces = vec!["word ", "End. ", "\n", "\n\n", "漢字", FAMILY, "e\u{301}", "x"];
        let run = (select(pieces), 1..300usize).prop_map(|(piece, times)| piece.repeat(times));
        let fence = select(vec!["\n```\n", "\n```\n\n"]).prop_map(String::from);
        prop::collection::vec(prop_oneof![3 => run, 1 => fence], 0..25).prop_map(|all| all.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn parts_fit_and_keep_every_grapheme(text in answers()) {
            let parts = split(&text, Some("-# done"));
            for part in &parts {
                prop_assert!(units(part) <= MESSAGE_LIMIT && !part.trim().is_empty());
                prop_assert_eq!(part.matches("```").count() % 2, 0);
            }
            let visible = |text: &str| -> Vec<String> {
                let kept = text.graphemes(true).filter(|one| !matches!(one.trim(), "" | "`"));
                kept.map(String::from).collect()
            };
            prop_assert_eq!(visible(&parts.join("\n")), visible(&format!("{text}\n-# done")));
        }

        #[test]
        fn earlier_parts_stay_as_the_text_grows(text in answers(), more in answers()) {
            let mut earlier = split(&text, None);
            earlier.pop();
            prop_assert!(split(&(text + &more), Some("-# done")).starts_with(&earlier));
        }
    }
}
