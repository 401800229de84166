//! Some lines of a file, in memory that does not grow with the file.

use std::io::{self, BufRead, BufReader, Read};

use super::answer::Excerpt;
use super::disk;
use super::error::{PackError, Result, refuse};
use super::jail::Jail;
use super::request::Window;
use super::text::{self, BOM};

const CHUNK_CHARS: usize = 1_000;

pub fn read(jail: &Jail, path: &str, window: Window) -> Result<Excerpt> {
    let place = jail.readable(path)?;
    let Some((file, metadata)) = disk::open(&place)? else {
        refuse!("There is no file {place}. Paths start with the pack's name; see list_files.");
    };
    let mut reader = BufReader::with_capacity(64 << 10, file);
    if reader.fill_buf().map_err(PackError::cannot("read", &place))?.contains(&0) {
        refuse!("{place} is not UTF-8 text: it is binary, or saved as UTF-16.");
    }
    let (bytes, total_lines) = scan(reader, window).map_err(PackError::cannot("read", &place))?;
    let Window { start_line, max_chars, .. } = window;
    if start_line > total_lines.max(1) {
        refuse!("`start_line` is {start_line}, but {place} has only {total_lines} lines.");
    }

    let asked = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    let asked = asked.strip_prefix(BOM).unwrap_or(&asked);
    let mut shown = text::head(asked, max_chars);
    let truncated = shown.len() < asked.len();
    if truncated && let Some(last_end) = shown.rfind('\n') {
        shown = &shown[..=last_end];
    }
    let end_line = start_line - 1 + shown.lines().count();
    let mut content = chunked(shown);

    let mut notices = Vec::new();
    if content.len() > shown.len() {
        notices.push("Lines over 1,000 characters are shown in chunks; each is one line on disk.");
    }
    if str::from_utf8(&bytes).is_err() && shown.contains(char::REPLACEMENT_CHARACTER) {
        notices
            .push("The file is not UTF-8: some bytes are shown as \u{fffd}. It cannot be edited.");
    }
    if truncated {
        let cut = if shown.ends_with('\n') { "after" } else { "within" };
        let next = end_line + 1;
        content = format!(
            "{}\n[Truncated {cut} line {end_line} by max_chars={max_chars}. Go on with start_line={next}.]",
            content.strip_suffix('\n').unwrap_or(&content),
        );
    }
    Ok(Excerpt {
        path: jail.spell(&place),
        content,
        start_line,
        end_line,
        total_lines,
        size: metadata.len(),
        truncated,
        notice: (!notices.is_empty()).then(|| notices.join(" ")),
    })
}

/// The window's bytes, up to a little more than can be shown, and the file's count of lines.
fn scan(mut reader: impl BufRead, window: Window) -> io::Result<(Vec<u8>, usize)> {
    let budget = (window.max_chars + 2) * char::MAX.len_utf8();
    let wanted = window.start_line..window.start_line.saturating_add(window.line_count);
    let (mut bytes, mut lines) = (Vec::new(), 0);
    while !reader.fill_buf()?.is_empty() {
        lines += 1;
        let room = if wanted.contains(&lines) { budget - bytes.len() } else { 0 };
        let taken = reader.by_ref().take(room as u64).read_until(b'\n', &mut bytes)?;
        if taken == 0 || !bytes.ends_with(b"\n") {
            reader.skip_until(b'\n')?;
        }
    }
    Ok((bytes, lines))
}

fn chunked(text: &str) -> String {
    let mut content = String::with_capacity(text.len());
    let mut width = 0;
    for c in text.chars() {
        if c != '\n' && width == CHUNK_CHARS {
            content.push('\n');
            width = 0;
        }
        content.push(c);
        width = if c == '\n' { 0 } else { width + 1 };
    }
    content
}
