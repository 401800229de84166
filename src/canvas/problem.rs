//! What precheck finds wrong with a step, or doubts.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::remark::Remark;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Problem {
    /// Counts from 0.
    pub step: usize,
    pub kind: ProblemKind,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub hint: Option<String>,
    /// The same for the person.
    #[serde(skip)]
    pub remark: Option<Box<Remark>>,
}

/// Also the kinds that a step can fail with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    /// The step is malformed, or cannot stand where it does.
    InvalidStep,
    UnknownNodeType,
    ConnectRejected,
    UnknownRef,
    UnknownNode,
    UnknownSlot,
    UnknownWidget,
    InvalidValue,
    MissingModel,
    /// Something that the step touches changed after the proposal.
    Stale,
    /// A script threw, a command failed, or the step had no effect.
    StepFailed,
    FrontendTimeout,
    /// The page or the server went away under the plan.
    Interrupted,
    /// ComfyUI would not queue the graph.
    RunRefused,
}

impl Problem {
    pub fn new(step: usize, kind: ProblemKind, message: impl Into<String>) -> Self {
        Self { step, kind, message: message.into(), hint: None, remark: None }
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }
}
