//! Small pieces of wording, and the escaping that keeps people's text from becoming markup.

use std::time::Duration;

use unicode_segmentation::UnicodeSegmentation;

use crate::domain::*;

/// One line that Discord shows as it is written: no formatting, mention, link text or timestamp.
pub fn literal(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (place, c) in text.trim().chars().enumerate() {
        let opens_block = place == 0 && matches!(c, '#' | '-');
        if opens_block
            || matches!(c, '\\' | '*' | '_' | '~' | '|' | '`' | '[' | ']' | '<' | '>' | '@')
        {
            escaped.push('\\');
        }
        escaped.push(if is_hidden(c) || c.is_whitespace() { ' ' } else { c });
    }
    escaped
}

/// Splits at every character that some reader takes for a line break.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let breaks = ['\r', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}'];
    text.lines().flat_map(move |line| line.split(breaks))
}

/// Text as a block quote of at most `units` UTF-16 units.
pub fn quoted(text: &str, units: usize) -> String {
    let lines = text.lines().filter(|line| !line.trim().is_empty()).take(units);
    let lines: Vec<String> =
        lines.map(|line| format!("> {}", literal(&clip(line, units)))).collect();
    clip(&lines.join("\n"), units)
}

/// At most `units` UTF-16 units, which is how Discord counts, ending in `…` if anything was cut.
pub fn clip(text: &str, units: usize) -> String {
    if text.encode_utf16().nth(units).is_none() {
        return text.to_owned();
    }
    let mut used = 1;
    let fits = |grapheme: &&str| {
        used += grapheme.encode_utf16().count();
        used <= units
    };
    text.graphemes(true).take_while(fits).chain(["…"]).collect()
}

/// `#12 census`, not escaped.
pub fn raw_name(number: Option<Number>, label: &str) -> String {
    number.map_or_else(|| label.to_owned(), |number| format!("#{number} {label}"))
}

pub fn name(number: Option<Number>, label: &str) -> String {
    raw_name(number, &literal(label))
}

pub fn name_of(session: &Session) -> String {
    name(session.number, &session.label)
}

pub fn user(id: UserId) -> String {
    format!("<@{id}>")
}

pub fn chat(id: ChatId) -> String {
    format!("<#{id}>")
}

/// Discord shows it as "in 3 hours" or "2 days ago".
pub fn relative(time: Timestamp) -> String {
    format!("<t:{}:R>", time.seconds())
}

pub fn iso(time: Timestamp) -> String {
    let time = std::time::UNIX_EPOCH + time.since(Timestamp(0));
    humantime::format_rfc3339_seconds(time).to_string()
}

/// `5m12s`: the two largest units.
pub fn elapsed(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{:.1}s", duration.as_secs_f64()),
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m{}s", s / 60, s % 60),
        s @ ..86_400 => format!("{}h{}m", s / 3600, s % 3600 / 60),
        s => format!("{}d{}h", s / 86_400, s % 86_400 / 3600),
    }
}

pub fn span(span: Span) -> String {
    match span {
        Span::Off => "off".to_owned(),
        Span::Of(duration) if duration == Duration::from_secs(86_400) => "24h".to_owned(),
        Span::Of(duration) => humantime::format_duration(duration).to_string(),
    }
}

/// `950`, `4.1k`, `41k`, `1.2M`.
pub fn count(count: i64) -> String {
    let (scaled, unit) = match count {
        ..1000 => return count.to_string(),
        1000..999_500 => (count as f64 / 1e3, "k"),
        _ => (count as f64 / 1e6, "M"),
    };
    let digits = if scaled < 10.0 { format!("{scaled:.1}") } else { format!("{scaled:.0}") };
    format!("{}{unit}", digits.trim_end_matches(".0"))
}

pub fn money(money: Money) -> String {
    match money.dollars() {
        dollars if dollars > 0.0 && dollars < 0.000_05 => "<$0.0001".to_owned(),
        dollars if dollars > 0.0 && dollars < 0.01 => format!("${dollars:.4}"),
        dollars => format!("${dollars:.2}"),
    }
}

/// `41k tokens · $0.07`, without the cost where no price is configured.
pub fn usage(usage: Usage) -> String {
    let tokens = format!("{} tokens", count(usage.tokens()));
    if usage.cost.0 == 0 { tokens } else { format!("{tokens} · {}", money(usage.cost)) }
}

pub fn amount(amount: Amount) -> String {
    match amount {
        Amount::Tokens(tokens) => format!("{} tokens", count(tokens)),
        Amount::Cost(cost) => money(cost),
    }
}

pub fn budget(budget: Budget) -> String {
    let limits = [budget.tokens.map(Amount::Tokens), budget.cost.map(Amount::Cost)];
    let limits: Vec<String> = limits.into_iter().flatten().map(amount).collect();
    if limits.is_empty() { "no limit".to_owned() } else { limits.join(" or ") }
}

/// A run that waits for its thread is, to people, simply queued.
pub fn status(status: Status) -> Status {
    if status == Status::Opening { Status::Queued } else { status }
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few, and how many more there are.
pub fn some_of(items: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 12;
    let more = items.len().saturating_sub(SHOWN);
    let shown: Vec<String> =
        items.take(SHOWN).chain((more > 0).then(|| format!("and {more} more"))).collect();
    shown.join(", ")
}
