//! What happened to each thing, as the lines that the user reads.

use std::fmt;
use std::path::{Path, PathBuf};

use super::{Options, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Added,
    Updated,
    Unchanged,
    Removed,
}

pub struct Done {
    pub change: Change,
    pub path: PathBuf,
    pub notes: Vec<String>,
}

impl Done {
    pub(super) fn new(change: Change, path: &Path) -> Self {
        Self { change, path: path.to_owned(), notes: Vec::new() }
    }
}

struct Line {
    subject: String,
    result: Result<Done>,
    /// What to do by hand, after a failure.
    advice: Option<String>,
}

pub struct Report {
    dry_run: bool,
    lines: Vec<Line>,
}

impl Report {
    pub fn new(options: Options) -> Self {
        Self { dry_run: options.dry_run, lines: Vec::new() }
    }

    pub fn add(&mut self, subject: &str, result: Result<Done>) {
        self.add_with_advice(subject, result, None);
    }

    pub(super) fn add_with_advice(
        &mut self,
        subject: &str,
        result: Result<Done>,
        advice: Option<String>,
    ) {
        self.lines.push(Line { subject: subject.to_owned(), result, advice });
    }

    pub fn is_dry_run(&self) -> bool {
        self.dry_run
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn has_failures(&self) -> bool {
        self.lines.iter().any(|line| line.result.is_err())
    }

    /// Each failure, with what to do by hand.
    pub(super) fn troubles(&self) -> Vec<String> {
        let trouble = |Line { subject, result, advice }: &Line| {
            let (error, advice) = (result.as_ref().err()?, advice.as_deref().unwrap_or_default());
            Some(format!("{subject}: {error}\n{advice}").trim_end().to_owned())
        };
        self.lines.iter().filter_map(trouble).collect()
    }

    pub fn changed_anything(&self) -> bool {
        let mut done = self.lines.iter().flat_map(|line| &line.result);
        done.any(|done| done.change != Change::Unchanged)
    }

    fn verb(&self, change: Change) -> &'static str {
        match (change, self.dry_run) {
            (Change::Unchanged, _) => "unchanged",
            (Change::Added, false) => "added",
            (Change::Added, true) => "to add",
            (Change::Updated, false) => "updated",
            (Change::Updated, true) => "to update",
            (Change::Removed, false) => "removed",
            (Change::Removed, true) => "to remove",
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.lines.iter().map(|line| line.subject.len()).max();
        let width = width.unwrap_or_default();
        for line in &self.lines {
            let (verb, detail, notes) = match &line.result {
                Ok(done) => {
                    let path = done.path.display().to_string();
                    (self.verb(done.change), path, done.notes.as_slice())
                }
                Err(error) => ("FAILED", error.to_string(), line.advice.as_slice()),
            };
            writeln!(f, "{verb:9}  {:width$}  {detail}", line.subject)?;
            for note in notes.iter().flat_map(|note| note.lines()) {
                writeln!(f, "{:9}  {note}", "")?;
            }
        }
        Ok(())
    }
}
