//! The one error that every door answers with.

use serde::{Deserialize, Serialize};

use crate::canvas::problem::Problem;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// A sentence that says what to do next.
    #[serde(rename = "error")]
    pub message: String,
    pub kind: ErrorKind,
    /// What to do next, where `message` is a fixed phrase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<Problem>,
    /// With a write that was meant for another selection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_revision: Option<u64>,
    /// With an import that was refused for what it lacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<Box<serde_json::Value>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ts_rs::TS)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    InvalidRequest,
    InvalidSteps,
    Unauthorized,
    NotApproved,
    Forbidden,
    NotFound,
    WrongState,
    OutOfOrder,
    StaleResult,
    Exhausted,
    IllegalTransition,
    NoFrontend,
    Stale,
    TooLarge,
    TooMany,
    StepFailed,
    FrontendTimeout,
    /// ComfyUI, or Duddy's own storage, does not answer.
    Unavailable,
    /// On the socket: another tab holds this page id.
    PageIdTaken,
    /// On the socket: a newer page took this one's place.
    Evicted,
}

impl ErrorKind {
    pub fn because(self, message: impl Into<String>) -> Error {
        let message = message.into();
        Error {
            message,
            kind: self,
            hint: None,
            problems: Vec::new(),
            current_revision: None,
            missing: None,
        }
    }
}

impl Error {
    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// A plan that failed precheck. `problems` is not empty.
    pub fn invalid_steps(mut problems: Vec<Problem>) -> Self {
        problems.sort_by_key(|problem| problem.step);
        let first = problems.first().map(Problem::sentence).unwrap_or_default();
        let message = match problems.len() {
            1 => format!("{first} No plan was made; fix it and propose again."),
            count => {
                format!("No plan was made; fix all {count} problems and propose again. {first}")
            }
        };
        Self { problems, ..ErrorKind::InvalidSteps.because(message) }
    }

    /// `{ok: false, error, kind}`.
    pub fn to_json(&self) -> serde_json::Value {
        #[derive(Serialize)]
        struct Refused<'a> {
            ok: bool,
            #[serde(flatten)]
            error: &'a Error,
        }
        serde_json::json!(Refused { ok: false, error: self })
    }
}

impl Problem {
    /// The message, with its step counted from 1 in front.
    pub fn sentence(&self) -> String {
        let message = self.message.trim_end_matches('.');
        let numbered = format!("Step {}", self.step + 1);
        if message.starts_with(&numbered) {
            format!("{message}.")
        } else {
            format!("{numbered}: {message}.")
        }
    }
}
