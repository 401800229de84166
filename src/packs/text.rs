//! A file's lines, apart from how it was saved: its BOM and line ends survive any edit.

use std::borrow::Cow;
use std::time::Duration;

use similar::{DiffTag, TextDiff};

pub const BOM: char = '\u{feff}';

/// Past this, a diff is still right but no longer the shortest.
pub const DIFF_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a str,
    /// Empty for a new line, and for a last line that has none.
    pub end: &'a str,
}

impl<'a> Line<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, end: "" }
    }
}

pub struct Text<'a> {
    bom: bool,
    pub lines: Vec<Line<'a>>,
}

impl<'a> Text<'a> {
    pub fn new(content: &'a str) -> Self {
        let body = content.strip_prefix(BOM).unwrap_or(content);
        let lines = body.split_inclusive('\n').zip(body.lines());
        Self {
            bom: content.starts_with(BOM),
            lines: lines.map(|(whole, text)| Line { text, end: &whole[text.len()..] }).collect(),
        }
    }

    pub fn has_final_newline(&self) -> bool {
        self.lines.last().is_none_or(|line| !line.end.is_empty())
    }

    /// Joins `lines` as this file would be saved. New lines end as most of its lines do.
    pub fn save(&self, lines: &[Line], final_newline: bool) -> String {
        let count = |end| self.lines.iter().filter(|line| line.end == end).count();
        let usual = if count("\r\n") > count("\n") { "\r\n" } else { "\n" };
        let mut content = String::from_iter(self.bom.then_some(BOM));
        for (index, line) in lines.iter().enumerate() {
            content += line.text;
            if final_newline || index + 1 < lines.len() {
                content += if line.end.is_empty() { usual } else { line.end };
            }
        }
        content
    }

    fn has_mixed_ends(&self) -> bool {
        ["\n", "\r\n"].iter().all(|end| self.lines.iter().any(|line| line.end == *end))
    }

    fn bare_lines(&self) -> Vec<&'a str> {
        self.lines.iter().map(|line| line.text).collect()
    }
}

/// The line ends of classic Mac OS, which are not read as such.
pub fn has_only_cr_ends(content: &str) -> bool {
    content.contains('\r') && !content.contains('\n')
}

/// `new`, saved the way `old` was.
pub fn restyle(old: &str, new: &str) -> String {
    if old.is_empty() {
        return new.into();
    }
    let (old, new) = (Text::new(old), Text::new(new));
    if !old.has_mixed_ends() {
        let lines = Vec::from_iter(new.lines.iter().map(|line| Line::new(line.text)));
        return old.save(&lines, new.has_final_newline());
    }
    let (before, after) = (old.bare_lines(), new.bare_lines());
    let mut lines = Vec::with_capacity(after.len());
    for op in TextDiff::configure().timeout(DIFF_PATIENCE).diff_slices(&before, &after).ops() {
        match op.tag() {
            DiffTag::Equal => lines.extend(&old.lines[op.old_range()]),
            _ => lines.extend(after[op.new_range()].iter().copied().map(Line::new)),
        }
    }
    old.save(&lines, new.has_final_newline())
}

/// The hunks of a unified diff, for a person to read.
pub fn diff(before: &str, after: &str) -> String {
    let [before, after] = [before, after].map(|content| match content.trim_start_matches(BOM) {
        // Python ends a line at a lone CR, so one must be seen.
        text if text.contains('\r') => Cow::from(text.replace("\r\n", "\n").replace('\r', "␍")),
        text => text.into(),
    });
    let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(&*before, &*after);
    diff.unified_diff().to_string()
}

/// The first `max_chars` characters of `text`.
pub fn head(text: &str, max_chars: usize) -> &str {
    text.char_indices().nth(max_chars).map_or(text, |(end, _)| &text[..end])
}
