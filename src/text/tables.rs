//! Discord does not draw Markdown tables, so each becomes something that it does draw.

use std::borrow::Cow;

use pulldown_cmark::{Alignment, Event, Options, Parser, Tag, TagEnd};
use unicode_width::UnicodeWidthStr;

/// A wider code block wraps on most screens, which ruins its columns.
const WIDEST_GRID: usize = 60;
const GAP: &str = "  ";

#[derive(Default)]
struct Cell<'a> {
    markdown: &'a str,
    plain: String,
    has_link: bool,
}

/// A narrow table becomes aligned columns in a code block. A wide one, or one with links, a list.
pub fn readable(text: &str) -> Cow<'_, str> {
    if !text.contains('|') {
        return Cow::Borrowed(text);
    }
    let (mut done, mut copied, mut cell_end, mut has_spare_cells) = (String::new(), 0, 0, false);
    let (mut alignments, mut rows) = (Vec::new(), Vec::<Vec<Cell<'_>>>::new());
    for (event, place) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
        let cell = rows.last_mut().and_then(|row| row.last_mut());
        match (event, cell) {
            (Event::Start(Tag::Table(columns)), _) => alignments = columns,
            (Event::Start(Tag::TableHead | Tag::TableRow), _) => rows.push(Vec::new()),
            // The parser drops the cells past the headings, which an unescaped bar makes.
            (Event::End(TagEnd::TableRow), _) => {
                let rest = text.get(cell_end..place.end).unwrap_or_default();
                has_spare_cells |= rest.contains(|c: char| c != '|' && !c.is_whitespace());
            }
            (Event::End(TagEnd::Table), _) if has_spare_cells => {
                (rows, has_spare_cells) = (Vec::new(), false)
            }
            (Event::Start(Tag::TableCell), _) => {
                cell_end = place.end;
                let cell = Cell { markdown: text[place].trim(), ..Cell::default() };
                rows.last_mut().into_iter().zip([cell]).for_each(|(row, cell)| row.push(cell));
            }
            (Event::Start(Tag::Link { .. }), Some(cell)) => cell.has_link = true,
            (Event::Text(words) | Event::Code(words) | Event::InlineHtml(words), Some(cell)) => {
                cell.plain.push_str(&words)
            }
            (Event::End(TagEnd::Table), _) => {
                let rows = std::mem::take(&mut rows);
                done.extend([
                    &text[copied..place.start],
                    &grid(&rows, &alignments).unwrap_or_else(|| list(&rows)),
                ]);
                copied = place.end;
            }
            _ => {}
        }
    }
    Cow::Owned(done + &text[copied..])
}

fn grid(rows: &[Vec<Cell<'_>>], alignments: &[Alignment]) -> Option<String> {
    let width_of = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.plain.width()).max()
    };
    let widths: Vec<usize> = (0..alignments.len().min(WIDEST_GRID)).filter_map(width_of).collect();
    let needs_markdown =
        |cell: &Cell<'_>| cell.has_link || cell.plain.contains("://") || cell.plain.contains("```");
    if widths.iter().map(|width| width + GAP.len()).sum::<usize>() > WIDEST_GRID + GAP.len()
        || rows.iter().flatten().any(needs_markdown)
    {
        return None;
    }
    let line = |row: &Vec<Cell<'_>>| {
        let padded = row.iter().zip(&widths).zip(alignments).map(|((cell, width), alignment)| {
            let padding = " ".repeat(width - cell.plain.width());
            if *alignment == Alignment::Right {
                padding + &cell.plain
            } else {
                cell.plain.clone() + &padding
            }
        });
        padded.collect::<Vec<_>>().join(GAP).trim_end().to_owned()
    };
    let mut lines: Vec<String> = rows.iter().map(line).collect();
    lines.insert(
        lines.len().min(1),
        widths.iter().map(|&width| "─".repeat(width)).collect::<Vec<_>>().join(GAP),
    );
    Some(format!("```\n{}\n```\n", lines.join("\n")))
}

fn list(rows: &[Vec<Cell<'_>>]) -> String {
    /// Each row repeats the headings, so a long one would multiply the text.
    const LONGEST_HEADING: usize = 40;
    let Some((head, body)) = rows.split_first() else { return String::new() };
    let mut list = String::new();
    for row in if body.is_empty() { rows } else { body } {
        for (column, (heading, cell)) in
            head.iter().zip(row).enumerate().filter(|(_, (_, cell))| !cell.markdown.is_empty())
        {
            let heading = super::plain::clip(&heading.plain, LONGEST_HEADING);
            let heading = if heading.is_empty() || body.is_empty() {
                String::new()
            } else {
                format!("**{heading}:** ")
            };
            let bullet = if column == 0 { "- " } else { "  - " };
            list.extend([bullet, &heading, &cell.markdown.replace("\\|", "|"), "\n"]);
        }
    }
    list
}

#[cfg(test)]
mod tests {
    use super::readable;

    #[test]
    fn a_narrow_table_is_aligned_in_a_code_block() {
        let text = "Counts:\n\n| Animal | Seen |\n|---|--:|\n| **otter** | 9 |\n| 川獺 | 120 |\n\nThat is all.";
        assert_eq!(
            readable(text),
            "Counts:\n\n```\nAnimal  Seen\n──────  ────\notter      9\n川獺     120\n```\n\nThat is all."
        );
    }

    #[test]
    fn a_table_with_links_or_long_cells_becomes_a_list() {
        let linked = "| Site | Note |\n|-|-|\n| [a](https://a.test) | x \\| y |\n| b | |";
        assert_eq!(
            readable(linked),
            "- **Site:** [a](https://a.test)\n  - **Note:** x | y\n- **Site:** b\n"
        );
        let long = "word ".repeat(20);
        assert_eq!(readable(&format!("|A|\n|-|\n|{long}|")), format!("- **A:** {}\n", long.trim()));
    }

    #[test]
    fn code_and_stray_bars_are_left_alone() {
        for text in [
            "```\n| a | b |\n|-|-|\n| 1 | 2 |\n```",
            "this | that, and ||a spoiler||",
            "| a | b |\n|-|-|\n| `a || b` | or |",
        ] {
            assert_eq!(readable(text), text);
        }
    }
}
