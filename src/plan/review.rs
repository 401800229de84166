//! A plan as the page shows it: the part that is fixed at the proposal, and the part that moves.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::change::{Change, Effects};
use super::choice::Decision;
use super::id::{PlanId, PlanName, Workflow};
use super::outcome::{Ending, Failure, OnCanvas, UndoReport};
use super::parts::Part;
use crate::canvas::problem::Problem;
use crate::canvas::remark::Remark;

/// `title`, `summary`, `notes` and the captions are the agent's words; the rest is computed.
#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct Review {
    pub plan_id: PlanId,
    pub title: String,
    pub summary: Option<String>,
    pub notes: Option<String>,
    /// Absent when the plan does not touch the canvas.
    pub workflow: Option<Workflow>,
    pub pace: Pace,
    /// Whether a person must approve it.
    pub gated: bool,
    /// A lone text edit: unless gated, it shows no more than a brief Undo.
    pub quiet: bool,
    pub step_count: usize,
    pub details: Completeness,
    /// The pack that the person can allow for an hour.
    pub pack: Option<String>,
    pub steps: Vec<Caption>,
    pub changes: Vec<Change>,
    /// What nodes' own scripts changed beside that. Unlike the rest, it grows as steps are applied.
    pub unplanned: Vec<Change>,
    #[ts(as = "Vec<super::change::Effect>")]
    pub effects: Effects,
    pub warnings: Vec<Warning>,
    pub parts: Vec<Part>,
    /// Once it is approved, `changes`, `effects` and `warnings` are those of this.
    pub decision: Decision,
    #[ts(type = "string")]
    pub proposed_at: Timestamp,
}

/// A warning for the agent, with what the person is told of it.
#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct Warning {
    #[serde(flatten)]
    pub problem: Problem,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub remark: Option<Box<Remark>>,
}

impl From<Problem> for Warning {
    fn from(mut problem: Problem) -> Self {
        Self { remark: problem.remark.take(), problem }
    }
}

/// Whether a review has its steps, changes and warnings. A large one comes without.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Completeness {
    #[default]
    Whole,
    OnRequest,
    /// It was never applied, and history did not keep them.
    Dropped,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct Caption {
    pub kind: String,
    pub title: Option<String>,
    pub why: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Pace {
    /// One step at a time, visibly.
    #[default]
    Watch,
    Instant,
    /// Each step waits to be asked for.
    Step,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Progress {
    pub plan_id: PlanId,
    pub state: PlanState,
    /// How many steps were applied.
    pub cursor: usize,
    /// How far a long step has come.
    pub within_step: Option<Fraction>,
    pub waiting: Option<Waiting>,
    /// The plan that has the page or the pack.
    pub waiting_for: Option<PlanName>,
    pub approved_by: Option<String>,
    pub reject_reason: Option<String>,
    pub ending: Option<Ending>,
    pub failure: Option<Failure>,
    pub failed_step: Option<usize>,
    pub rollback: Option<UndoReport>,
    /// Absent if it has no edits of its own.
    pub on_canvas: Option<OnCanvas>,
    pub can_undo: bool,
    /// The steps of the parts that were undone on their own.
    pub undone: BTreeSet<usize>,
    /// The later plans that must be undone before the rest of it can, newest first.
    pub in_the_way: Vec<PlanName>,
    /// The browser has dropped its records of the plan's edits.
    pub undo_forgotten: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
pub struct Fraction {
    pub done: u64,
    pub total: u64,
    /// Set where they count bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub bytes_per_s: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum PlanState {
    Proposed,
    Approved,
    Applying,
    Done,
    Rejected,
    Expired,
    Failed,
    Aborted,
    RolledBack,
}

/// Why an approved plan is not moving, or why nobody sees one that waits for Approve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Waiting {
    /// Its pace is `step`.
    Next,
    /// The page shows another workflow.
    Workflow,
    /// The page is not connected.
    Page,
    /// Another plan has the page, or a pack that this one needs.
    Turn,
    /// Its `restart` step is taking effect.
    Restart,
}

impl PlanState {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Proposed | Self::Approved | Self::Applying)
    }

    pub fn allows_undo(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Aborted | Self::RolledBack)
    }
}

impl std::fmt::Display for PlanState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
