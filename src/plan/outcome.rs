//! What came of a step, and of an undo.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::canvas::problem::ProblemKind;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Failure {
    pub kind: ProblemKind,
    /// A sentence that names the thing and says what to do next.
    pub message: String,
}

impl Failure {
    pub fn new(kind: ProblemKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct UndoReport {
    /// How many changes were taken back.
    pub restored: usize,
    pub kept: Vec<Kept>,
}

/// A change that undo left in place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Kept {
    pub what: String,
    pub why: String,
    /// Where the toast has words of its own for `why`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub cause: Option<Cause>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    LaterPlan,
    /// No page shows the plan's workflow.
    NotShown,
    /// The browser no longer has the plan's records.
    Forgotten,
    /// A model that a failing plan had fetched.
    Fetched,
    /// What an uninstalled pack leaves.
    Packages,
}

/// How much of what a plan applied is on the canvas now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum OnCanvas {
    All,
    Part,
    None,
}

impl Kept {
    pub fn new(what: impl Into<String>, why: impl Into<String>) -> Self {
        Self { what: what.into(), why: why.into(), cause: None }
    }

    #[must_use]
    pub fn because(self, cause: Cause) -> Self {
        Self { cause: Some(cause), ..self }
    }
}

impl UndoReport {
    pub fn absorb(&mut self, other: Self) {
        self.restored += other.restored;
        self.kept.extend(other.kept);
    }
}
