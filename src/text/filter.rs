//! The one filter that a model's text passes before anyone reads it.

use super::split::code_blocks;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filtered {
    Text(String),
    NoReply,
    AnnounceSkip,
    Empty,
}

/// What people may read of a finished answer.
pub fn answer(raw: &str) -> Filtered {
    verdict(&without_markup(raw, Stream::Ended))
}

/// What people may read of an answer that is still being written.
///
/// Reasoning that has only a closing tag looks like an answer until that tag arrives.
pub fn preview(raw_so_far: &str) -> Option<String> {
    let text = without_markup(raw_so_far, Stream::Open);
    let (settled, last_line) = text.rsplit_once('\n').unwrap_or(("", &text));
    let shown = if may_become_marker(last_line) { settled } else { &text };
    match verdict(shown) {
        Filtered::Text(shown) if !may_become_marker(&shown) => Some(shown),
        _ => None,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stream {
    Open,
    Ended,
}

/// Each spelling, with the words that a JSON object or a code fence puts before it.
const MARKERS: [(&str, Filtered); 6] = [
    ("NO_REPLY", Filtered::NoReply),
    ("ACTIONNO_REPLY", Filtered::NoReply),
    ("TEXTNO_REPLY", Filtered::NoReply),
    ("ANNOUNCE_SKIP", Filtered::AnnounceSkip),
    ("ACTIONANNOUNCE_SKIP", Filtered::AnnounceSkip),
    ("TEXTANNOUNCE_SKIP", Filtered::AnnounceSkip),
];

/// The start of `text` in capitals, without the emphasis, quotes and brackets that models add.
fn unwrapped(text: &str) -> String {
    const LONGER_THAN_A_MARKER: usize = 32;
    let wraps = |c: char| c.is_ascii_punctuation() || c.is_whitespace() || "“”‘’。".contains(c);
    let letters = text.trim_matches(wraps).chars().filter(|&c| c == '_' || !wraps(c));
    letters.take(LONGER_THAN_A_MARKER).map(|c| c.to_ascii_uppercase()).collect()
}

fn marker(text: &str) -> Option<Filtered> {
    let text = unwrapped(text);
    MARKERS.into_iter().find(|(spelling, _)| *spelling == text).map(|(_, verdict)| verdict)
}

fn may_become_marker(text: &str) -> bool {
    let text = unwrapped(text);
    MARKERS.iter().any(|(spelling, _)| spelling.starts_with(&text))
}

fn verdict(text: &str) -> Filtered {
    if let Some(verdict) = marker(text) {
        return verdict;
    }
    let blocks = code_blocks(text);
    let (mut kept, mut verdict, mut start) = (String::new(), Filtered::Empty, 0);
    for line in text.split_inclusive('\n') {
        let block = blocks.get(blocks.partition_point(|block| block.whole.end <= start));
        match marker(line) {
            Some(found) if !block.is_some_and(|block| block.whole.contains(&start)) => {
                verdict = found;
            }
            _ => kept.push_str(line),
        }
        start += line.len();
    }
    match kept.trim() {
        "" => verdict,
        text => Filtered::Text(text.into()),
    }
}

const REASONING_TAGS: &[&str] = &["think", "thinking", "thought", "reasoning"];
const TOOL_TAGS: &[&str] = &[
    "tool_call",
    "tool_calls",
    "tool_use",
    "tool_response",
    "tool_result",
    "function_call",
    "function_calls",
    "function_results",
    "invoke",
];

/// Chat templates' own spans: an opening, and what can end it. The first that fits applies.
const HIDDEN_SPANS: &[(&str, &[&str])] = &[
    ("<|channel|>final", &["<|message|>"]),
    ("<|channel|>", &["<|end|>", "<|call|>"]),
    ("<|channel>", &["<channel|>"]),
    ("<|tool_call>", &["<tool_call|>"]),
    ("<|start_header_id|>", &["<|end_header_id|>"]),
    ("<|begin_of_thought|>", &["<|end_of_thought|>"]),
    ("<|python_tag|>", &["<|eom_id|>", "<|eot_id|>"]),
    ("<|tool_calls_section_begin|>", &["<|tool_calls_section_end|>"]),
    ("<｜tool▁calls▁begin｜>", &["<｜tool▁calls▁end｜>"]),
    ("<｜DSML｜function_calls>", &["</｜DSML｜function_calls>"]),
    ("<function=", &["</function>"]),
    ("[THINK]", &["[/THINK]"]),
    ("[TOOL_CALL]", &["[/TOOL_CALL]"]),
    ("[TOOL_CALLS]", &[]),
];
const TOKENS_BEFORE_A_ROLE: &[&str] = &["<|im_start|>", "<|start|>", "<start_of_turn>"];
const ROLES: &[&str] = &["assistant", "model", "user", "system"];
/// Besides those of the form `<|name|>`.
const TOKENS: &[&str] =
    &["<end_of_turn>", "<bos>", "<eos>", "[INST]", "[/INST]", "<<SYS>>", "<</SYS>>"];
/// In bytes. Looking no further ahead keeps the filter linear.
const LONGEST_TAG: usize = 200;

fn without_markup(raw: &str, stream: Stream) -> String {
    let mut kept = String::with_capacity(raw.len());
    let mut rest = raw;
    while let Some(at) = rest.find(['`', '<', '[']) {
        kept.push_str(&rest[..at]);
        rest = &rest[at..];
        let tag = Tag::at(rest);
        if let Some(after) = after_template_markup(rest) {
            rest = after;
        } else if let Some(tag) = tag.filter(|tag| tag.is(REASONING_TAGS) || tag.is(TOOL_TAGS)) {
            if tag.form == Form::Closing && tag.is(REASONING_TAGS) {
                // The template opened it, so everything so far was reasoning.
                kept.clear();
            }
            rest = if tag.form == Form::Opening { tag.after_element() } else { tag.after };
        } else if let Some(tag) = tag.filter(|tag| tag.is(&super::prompt::TAGS)) {
            // Small models copy the blocks that they are given.
            rest = tag.after;
        } else if stream == Stream::Open && may_become_markup(rest) {
            return kept;
        } else {
            let length = if rest.starts_with('`') { code_length(rest, &kept) } else { 1 };
            kept.push_str(&rest[..length]);
            rest = &rest[length..];
        }
    }
    kept + rest
}

/// How far the code that starts `text` reaches; if none starts there, how far its backticks do.
fn code_length(text: &str, before: &str) -> usize {
    const LONGEST_FENCE: usize = 8;
    let run = text.len() - text.trim_start_matches('`').len();
    let fence = &text.as_bytes()[..run.min(LONGEST_FENCE)];
    let is_block = run >= 3;
    let windows = text.as_bytes()[run..].windows(fence.len());
    let mut within = windows.take_while(|window| is_block || window[0] != b'\n');
    let starts_line = || before.trim_end_matches(' ').chars().next_back().is_none_or(|c| c == '\n');
    match within.position(|window| window == fence) {
        Some(at) => run + at + fence.len(),
        None if is_block && starts_line() => text.len(),
        None => run,
    }
}

/// What follows the control token or hidden span that starts `text`.
fn after_template_markup(text: &str) -> Option<&str> {
    if let Some((_, endings)) = HIDDEN_SPANS.iter().find(|(opening, _)| text.starts_with(opening)) {
        let mut places = text.match_indices(['<', '[']).map(|(at, _)| &text[at..]);
        return Some(places.find_map(|place| after_any(place, endings)).unwrap_or(""));
    }
    if let Some(after) = after_any(text, TOKENS_BEFORE_A_ROLE) {
        let is_half_a_role = ROLES.iter().any(|role| role.starts_with(after));
        return Some(if is_half_a_role { "" } else { after_any(after, ROLES).unwrap_or(after) });
    }
    // Anywhere but at the end, this one is more likely HTML.
    if text.strip_prefix("</s>").is_some_and(|after| after.trim_start().is_empty()) {
        return Some("");
    }
    after_any(text, TOKENS).or_else(|| {
        let name = after_any(text, &["<|", "<｜"])?;
        let after = name.trim_start_matches(|c: char| c.is_alphanumeric() || "_▁-/".contains(c));
        after_any(after, &["|>", "｜>"]).filter(|_| after.len() < name.len())
    })
}

fn after_any<'a>(text: &'a str, starts: &[&str]) -> Option<&'a str> {
    starts.iter().find_map(|start| text.strip_prefix(start))
}

/// Whether `text`, the end of a stream so far, could be the first half of any markup.
fn may_become_markup(text: &str) -> bool {
    let openings = HIDDEN_SPANS.iter().map(|(opening, _)| opening);
    let is_half_a_tag = text.len() < LONGEST_TAG
        && !text.contains(['>', '\n'])
        && text.strip_prefix('<').is_some_and(|name| {
            name.starts_with(|c: char| c.is_ascii_alphabetic() || "/|｜".contains(c))
        });
    is_half_a_tag || openings.chain(TOKENS).any(|markup| markup.starts_with(text))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Opening,
    Closing,
    Empty,
}

#[derive(Clone, Copy)]
struct Tag<'a> {
    /// Without its namespace.
    name: &'a str,
    form: Form,
    after: &'a str,
}

impl<'a> Tag<'a> {
    fn at(text: &'a str) -> Option<Self> {
        let text = text.strip_prefix('<')?;
        let end = text.bytes().take(LONGEST_TAG).position(|byte| b"<>\n".contains(&byte))?;
        let (inside, after) = (&text[..end], text[end..].strip_prefix('>')?);
        let form = match inside.as_bytes() {
            [b'/', ..] => Form::Closing,
            [.., b'/'] => Form::Empty,
            _ => Form::Opening,
        };
        let inside = inside.trim_matches('/');
        let (name, attributes) = inside.split_once(' ').unwrap_or((inside, ""));
        let is_prose = !attributes.trim().is_empty() && !attributes.contains('=');
        (!is_prose).then_some(Self { name: name.rsplit(':').next()?, form, after })
    }

    fn is(&self, names: &[&str]) -> bool {
        names.iter().any(|name| name.eq_ignore_ascii_case(self.name))
    }

    /// What follows the element that this tag opens. An unclosed one runs to the end.
    fn after_element(&self) -> &'a str {
        let own = [self.name];
        let closers = if self.is(REASONING_TAGS) { REASONING_TAGS } else { &own };
        let mut tags =
            self.after.match_indices("</").filter_map(|(at, _)| Self::at(&self.after[at..]));
        tags.find(|tag| tag.is(closers)).map_or("", |tag| tag.after)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::select, test_runner::RngSeed};

    use super::*;

    const HIDDEN: &[&str] = &[
        "<think>secret ``` `</think>",
        "<Thinking mode=\"deep\">secret</THINKING>",
        "<seed:think>secret</seed:think>",
        "[THINK]secret[/THINK]",
        "<subthread-runtime kind=\"secret\"></subthread-runtime>",
        "<tool_call>{\"name\": \"secret\"}</tool_call>",
        "<function_calls><invoke name=\"secret\"></invoke></function_calls>",
        "<function=secret>{}</function>",
        "<|channel|>analysis<|message|>secret<|end|><|start|>assistant<|channel|>final<|message|>",
        "<｜tool▁calls▁begin｜>secret<｜tool▁calls▁end｜>",
        "<|im_end|>",
        "<start_of_turn>model",
        "\n**NO_REPLY**\n",
        "\nANNOUNCE_SKIP\n",
    ];

    #[test]
    fn a_marker_alone_is_the_verdict() {
        for raw in ["NO_REPLY", " `no_reply`.", "**NO\\_REPLY**", "```text\nNO_REPLY\n```"] {
            assert_eq!(answer(raw), Filtered::NoReply, "{raw}");
            assert!((0..=raw.len()).all(|end| preview(&raw[..end]).is_none()), "{raw}");
        }
        assert_eq!(answer("{\"action\": \"NO_REPLY\"}"), Filtered::NoReply);
        assert_eq!(answer("<think>Hm.</think>\n[ANNOUNCE_SKIP]"), Filtered::AnnounceSkip);
        assert_eq!(answer("<think>NO_REPLY"), Filtered::Empty);
    }

    #[test]
    fn half_tagged_reasoning_is_removed() {
        for raw in ["secret</think>\nYes.", "Yes. <thought>secret", "Yes.</s>", "Yes.\nNO_REPLY"] {
            assert_eq!(answer(raw), Filtered::Text("Yes.".into()));
        }
    }

    #[test]
    fn code_and_ordinary_text_stay() {
        for raw in [
            "Use `<think>` or ``</think>``.",
            "```\n<think>a</think> <|im_end|>\nNO_REPLY\n```",
            "No reply.",
            "Answer NO_REPLY to stay silent.",
            "<@1> a < b, Vec<T>, f <|> g, [link](<https://example.com/think>) <think about it>",
        ] {
            assert_eq!(answer(raw), Filtered::Text(raw.into()));
        }
        assert_eq!(preview("Hello, wor").as_deref(), Some("Hello, wor"));
    }

    #[test]
    fn hostile_text_is_filtered_in_one_pass() {
        for piece in ["<", "<|a", "`a` ", "``a`", "</", "[", "<think></think>", "</s> ", "a```"] {
            let raw = format!("Start {}", piece.repeat(30_000));
            assert!(preview(&raw).unwrap().starts_with("Start"));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn no_moment_of_a_stream_shows_what_is_hidden(
            pieces in prop::collection::vec((select(HIDDEN), "[0-9é漢]{1,5}"), 1..5),
        ) {
            let raw: String = pieces.iter().flat_map(|(hidden, shown)| [*hidden, shown]).collect();
            let shown: String = pieces.iter().map(|(_, shown)| shown.as_str()).collect();
            let Filtered::Text(text) = answer(&raw) else { panic!("no text in {raw}") };
            prop_assert_eq!(text.replace('\n', ""), shown);
            for (end, _) in raw.char_indices() {
                let so_far = preview(&raw[..end]).unwrap_or_default();
                prop_assert!(text.starts_with(&so_far), "{so_far}");
            }
        }

        #[test]
        fn any_text_is_filtered_without_growing(raw in "([<>/|｜`\\[\\] \né]|think|INST){0,30}") {
            prop_assert!(preview(&raw).unwrap_or_default().len() <= raw.len());
            prop_assert!(!matches!(answer(&raw), Filtered::Text(text) if text.len() > raw.len()));
        }
    }
}
