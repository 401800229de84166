//! One git command, and the ways to read what it printed.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::process::Command;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::packs::answer::GitOutput;
use crate::packs::error::{PackError, Result, refuse};
use crate::packs::process::{self, MAX_OUTPUT_BYTES, Output};
use crate::packs::text;

const LIMIT: Duration = Duration::from_secs(60);

pub struct Git {
    command: Command,
    verb: &'static str,
    input: Vec<u8>,
    limit: Duration,
}

impl Git {
    pub fn new(command: Command, verb: &'static str) -> Self {
        Self { command, verb, input: Vec::new(), limit: LIMIT }
    }

    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    #[must_use]
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    #[must_use]
    pub fn input(mut self, text: &str) -> Self {
        self.input = text.into();
        self
    }

    /// For `-z --stdin`.
    #[must_use]
    pub fn files(mut self, files: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        for file in files {
            self.input.extend(file.as_ref().bytes().chain([0]));
        }
        self
    }

    #[must_use]
    pub fn limit(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    pub fn output(mut self) -> Result<Output> {
        match process::run(&mut self.command, &self.input, self.limit, &CancellationToken::new()) {
            Err(error) if error.kind() == ErrorKind::NotFound => refuse!(
                "Git is not installed, or not on ComfyUI's PATH. Install it from git-scm.com and \
                 restart ComfyUI. Only the git action needs it."
            ),
            outcome => outcome.map_err(PackError::cannot("finish git", self.verb)),
        }
    }

    /// All that it prints, if it succeeds.
    pub fn stdout(self) -> Result<String> {
        let verb = self.verb;
        let output = self.output()?;
        if !output.status.success() {
            refuse!("git {verb} failed: {}", without_credentials(output.stderr.trim()));
        } else if output.cut {
            let most = MAX_OUTPUT_BYTES >> 20;
            refuse!("The change is over {most} MiB, too much to show. Give fewer `paths`.");
        }
        Ok(output.stdout)
    }

    /// What it prints with `-z`.
    pub fn names(self) -> Result<Vec<String>> {
        Ok(self.stdout()?.split_terminator('\0').map(Into::into).collect())
    }

    /// Its one line. `None` if it fails, which is how git says that there is no such thing.
    pub fn line(self) -> Result<Option<String>> {
        let output = self.output()?;
        Ok(output.status.success().then(|| output.stdout.trim_end().into()))
    }

    /// For the agent to read.
    pub fn answer(self, max_chars: usize) -> Result<GitOutput> {
        let output = self.output()?;
        let mut stdout = text::head(&output.stdout, max_chars).to_owned();
        if stdout.len() < output.stdout.len() {
            stdout += &format!("\n[Truncated at max_chars={max_chars}. Narrow it with `paths`.]");
        }
        let stderr = without_credentials(&output.stderr);
        Ok(GitOutput { success: output.status.success(), stdout, stderr })
    }
}

/// Takes `user:password@` out of every URL in `text`.
pub fn without_credentials(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut clean = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let host_end = piece.find(|c: char| c == '/' || c.is_whitespace()).unwrap_or(piece.len());
        clean += "://";
        clean += &piece[piece[..host_end].rfind('@').map_or(0, |at| at + 1)..];
    }
    clean
}
