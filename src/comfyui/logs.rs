//! ComfyUI's console as lines: colours removed, progress bars and repeats collapsed.

use std::collections::VecDeque;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::imports::Imports;
use super::lines::Seconds;
use super::secrets::Secrets;
use super::shortened;

const MOST_RECENT: usize = 2000;
const MOST_FROM_STARTUP: usize = 1000;
const LONGEST_LINE: usize = 500;
const LONGEST_UNFINISHED: usize = 16_384;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    #[default]
    #[serde(alias = "DEBUG")]
    Debug,
    #[serde(alias = "INFO")]
    Info,
    #[serde(alias = "WARNING", alias = "warn")]
    Warning,
    #[serde(alias = "ERROR")]
    Error,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    #[default]
    Server,
    Page,
}

#[derive(Clone, Debug, Serialize)]
pub struct LogLine {
    pub ts: Timestamp,
    #[serde(skip_serializing_if = "Source::is_server")]
    pub source: Source,
    pub level: Level,
    pub text: String,
    /// How often it came in a row, if more than once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub times: Option<u32>,
}

#[derive(Default)]
pub struct Logs {
    /// The warnings and errors of ComfyUI's start-up that have left `recent`.
    from_startup: Vec<LogLine>,
    recent: VecDeque<LogLine>,
    /// When the last line of the start-up was written, once that is known.
    startup_end: Option<Timestamp>,
    /// A printed line whose end has not come.
    unfinished: String,
    last_write: Timestamp,
    source: Source,
    pub imports: Imports,
}

impl Source {
    fn is_server(&self) -> bool {
        *self == Self::Server
    }
}

impl Logs {
    pub fn of_pages() -> Self {
        Self { source: Source::Page, startup_end: Some(Timestamp::MIN), ..Self::default() }
    }

    /// Takes one write to the console, and gives the lines that are news.
    pub fn write(&mut self, at: Seconds, text: &str, secrets: &Secrets) -> Vec<LogLine> {
        self.last_write = Timestamp::from_millisecond((at * 1000.0) as i64).unwrap_or_default();
        let text = without_escapes(text);
        let tagged = split_tag(&text);
        let mut news = Vec::new();
        if tagged.is_some() {
            news.extend(self.finish_line(Level::Info, secrets));
        }
        let (level, text) = tagged.unwrap_or((Level::Info, &text));
        if self.startup_end.is_none() {
            self.imports.hear(text);
        }
        let is_failure = ["Traceback (most recent", "Cannot import ", "(IMPORT FAILED)"];
        let level =
            if is_failure.iter().any(|it| text.contains(it)) { Level::Error } else { level };
        for piece in text.split_inclusive('\n') {
            let line = piece.strip_suffix('\n').map(|line| line.trim_end_matches('\r'));
            self.unfinished += line.unwrap_or(piece);
            // A carriage return means that what follows is written over the line.
            if let Some(at) = self.unfinished.trim_end_matches('\r').rfind('\r') {
                self.unfinished.drain(..=at);
            }
            if line.is_some() || self.unfinished.len() > LONGEST_UNFINISHED {
                news.extend(self.finish_line(level, secrets));
            }
        }
        news
    }

    pub fn end_startup(&mut self) {
        self.startup_end = Some(self.last_write);
    }

    pub fn has_started_up(&self) -> bool {
        self.startup_end.is_some()
    }

    /// Masks again, since a run's error can name a secret after the log has quoted it.
    pub fn read(&self, least: Level, contains: Option<&str>, secrets: &Secrets) -> Vec<LogLine> {
        let wanted = contains.map(str::to_lowercase);
        let unfinished = self.line(Level::Info, &self.unfinished, secrets);
        let lines = self.from_startup.iter().chain(&self.recent).chain(&unfinished);
        lines
            .filter(|line| line.level >= least)
            .map(|line| LogLine { text: secrets.mask(&line.text), ..*line })
            .filter(|line| wanted.as_ref().is_none_or(|it| line.text.to_lowercase().contains(it)))
            .collect()
    }

    /// The latest warnings and errors from before `write` began to give news.
    pub fn startup_troubles(&self, secrets: &Secrets) -> Vec<LogLine> {
        let mut lines = self.read(Level::Warning, None, secrets);
        lines.retain(|line| self.startup_end.is_none_or(|end| line.ts <= end));
        lines.split_off(lines.len().saturating_sub(MOST_FROM_STARTUP))
    }

    fn line(&self, level: Level, text: &str, secrets: &Secrets) -> Option<LogLine> {
        let text = shortened(secrets.mask(text).trim_end(), LONGEST_LINE);
        let (ts, source) = (self.last_write, self.source);
        (!text.is_empty()).then_some(LogLine { ts, source, level, text, times: None })
    }

    fn finish_line(&mut self, level: Level, secrets: &Secrets) -> Option<LogLine> {
        let text = std::mem::take(&mut self.unfinished);
        let line = self.line(level, &text, secrets)?;
        match self.recent.back_mut() {
            Some(last) if is_bar(&last.text) && is_bar(&line.text) => *last = line,
            Some(last) if last.text == line.text => {
                (last.ts, last.times) = (line.ts, Some(last.times.unwrap_or(1).saturating_add(1)));
            }
            _ => {
                self.make_room();
                self.recent.push_back(line.clone());
                return self.startup_end.map(|_| line);
            }
        }
        None
    }

    fn make_room(&mut self) {
        let is_full = self.recent.len() >= MOST_RECENT;
        if let Some(oldest) = self.recent.pop_front_if(|_| is_full)
            && oldest.level >= Level::Warning
            && self.startup_end.is_none_or(|end| oldest.ts <= end)
            && self.from_startup.len() < MOST_FROM_STARTUP
        {
            self.from_startup.push(oldest);
        }
    }
}

fn split_tag(text: &str) -> Option<(Level, &str)> {
    let (tag, rest) = text.strip_prefix('[')?.split_once("] ")?;
    let level = match tag {
        "DEBUG" | "DETAIL" => Level::Debug,
        "INFO" => Level::Info,
        "WARNING" => Level::Warning,
        "ERROR" | "CRITICAL" => Level::Error,
        _ => return None,
    };
    Some((level, rest))
}

/// As tqdm draws one.
fn is_bar(text: &str) -> bool {
    text.contains("%|") || text.ends_with("it/s]") || text.ends_with("s/it]")
}

/// Drops the sequences that set colours and move the cursor.
fn without_escapes(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let first = parts.next();
    let rest = parts.filter_map(|part| Some(part.split_once(|c| ('@'..='~').contains(&c))?.1));
    first.into_iter().chain(rest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(logs: &Logs, least: Level) -> Vec<String> {
        let lines = logs.read(least, None, &Secrets::default());
        let times = |line: &LogLine| line.times.map(|n| format!(" x{n}")).unwrap_or_default();
        lines.iter().map(|it| format!("{:?} {}{}", it.level, it.text, times(it))).collect()
    }

    #[test]
    fn writes_become_the_lines_that_a_console_shows() {
        let mut logs = Logs::default();
        let writes = [
            "printed",
            " in parts",
            "\r\n",
            "\r  0%|  | 0/2",
            "\r 50%|# | 1/2",
            "\x1b[1m\x1b[33m[WARNING]\x1b[0m two\nlines\n",
            "again\n\nagain\n",
            " 10%|  | 1/10\n",
            "100%|##| 10/10\n",
            "[Pack] waiting",
        ];
        for text in writes {
            logs.write(1.0, text, &Secrets::default());
        }
        let expected = [
            "Info printed in parts",
            "Info  50%|# | 1/2",
            "Warning two",
            "Warning lines",
            "Info again x2",
            "Info 100%|##| 10/10",
            "Info [Pack] waiting",
        ];
        assert_eq!(shown(&logs, Level::Debug), expected);
    }

    #[test]
    fn a_failed_import_outlasts_any_amount_of_later_output() {
        let (mut logs, secrets) = (Logs::default(), Secrets::default());
        logs.write(1.0, "[INFO] 0.1 seconds (IMPORT FAILED): C:\\nodes\\Bad Pack\n", &secrets);
        logs.end_startup();
        logs.write(2.0, "[ERROR] later\n", &secrets);
        for n in 0..3 * MOST_RECENT {
            logs.write(3.0, &format!("line {n}\n"), &secrets);
        }
        assert!(logs.imports.failed.contains_key("Bad Pack"));
        let errors = shown(&logs, Level::Error);
        assert_eq!(errors, ["Error 0.1 seconds (IMPORT FAILED): C:\\nodes\\Bad Pack"]);
        assert_eq!(shown(&logs, Level::Debug).len(), MOST_RECENT + 1);
    }
}
