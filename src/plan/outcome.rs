//! What came of a step, and of an undo.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::canvas::problem::ProblemKind;
use crate::canvas::remark::{Remark, Thing};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Failure {
    pub kind: ProblemKind,
    /// A sentence that names the thing and says what to do next.
    pub message: String,
    /// The same for the person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub remark: Option<Box<Remark>>,
}

impl Failure {
    pub fn new(kind: ProblemKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), remark: None }
    }

    #[must_use]
    pub fn remark(self, remark: Remark) -> Self {
        Self { remark: Some(remark.into()), ..self }
    }
}

/// Why a plan was stopped, unless an agent stopped it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Stopped,
    PausedTooLong,
    TabClosed,
    WorkflowClosed,
}

impl Ending {
    /// How the reason starts that the agent is given and history keeps.
    pub const fn sentence(self) -> &'static str {
        match self {
            Self::Stopped => "The person stopped it.",
            Self::PausedTooLong => "It was paused for",
            Self::TabClosed => "Its browser tab was closed, and no other shows its workflow.",
            Self::WorkflowClosed => "Its workflow was closed.",
        }
    }

    pub fn of(reason: &str) -> Option<Self> {
        let all = [Self::Stopped, Self::PausedTooLong, Self::TabClosed, Self::WorkflowClosed];
        all.into_iter().find(|ending| reason.starts_with(ending.sentence()))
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
    /// `what` for the person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub thing: Option<Thing>,
    /// `why` for the person, where there is no `cause`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub ground: Option<Ground>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Ground {
    Changed,
    /// A node that the plan made was linked to another afterwards.
    Wired,
    IdTaken,
    /// The node that fed an input is gone.
    SourceGone,
    Refused,
    /// Another graph was loaded during the undo.
    CutShort,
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
        Self { what: what.into(), why: why.into(), cause: None, thing: None, ground: None }
    }

    #[must_use]
    pub fn because(self, cause: Cause) -> Self {
        Self { cause: Some(cause), ..self }
    }
}

impl UndoReport {
    /// Without what only the toast reads.
    #[must_use]
    pub fn for_agent(mut self) -> Self {
        self.kept.iter_mut().for_each(|kept| (kept.thing, kept.ground) = (None, None));
        self
    }

    /// Of a later try at the same plan, which has judged what was kept anew.
    pub fn follow_with(&mut self, later: &Self) {
        self.restored += later.restored;
        self.kept.clone_from(&later.kept);
    }

    pub fn absorb(&mut self, other: Self) {
        self.restored += other.restored;
        self.kept.extend(other.kept);
    }
}
