//! History's rows: their keys, and types that exist only to be stored.
//!
//! A change to this file changes the format. The types that are taken from elsewhere are those
//! that agents and pages are sent, whose names are as fixed as these.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::canvas::change::CanvasChange;
use crate::canvas::graph::NodeIdentity;
use crate::engine::fetched::Fetched;
use crate::engine::page::pages::PageKey;
use crate::engine::record::{Control, Details, Plan, Refs, Restarting};
use crate::engine::remainder::{self, Remainder, UndoneParts};
use crate::engine::results::{self, StepResult};
use crate::plan::allowance::pack_to_allow;
use crate::plan::change::{Change, Effects};
use crate::plan::choice::Decision;
use crate::plan::filing::Placed;
use crate::plan::id::{PlanId, PlanName, Workflow, WorkflowHandle};
use crate::plan::machine::{Course, Gate, Machine};
use crate::plan::outcome::{Failure, OnCanvas, UndoReport};
use crate::plan::parts::Part;
use crate::plan::proposal::OnFailure;
use crate::plan::review::{Completeness, Pace, PlanState, Review, Warning};
use crate::plan::step::Step;
use crate::plan::token::Digest;

/// Raised, with a migration, whenever what is stored changes shape.
pub const FORMAT: u32 = 2;

pub mod key {
    use super::{PlanId, WorkflowHandle};

    /// With a plan's id: its [`Head`](super::Head).
    pub const HEADS: &str = "head/";
    /// With a plan's id and a step: what that step has [`Written`](super::Written).
    pub const WRITTEN: &str = "written/";
    /// With a file's whole path: that it is [`Unseen`](super::Unseen).
    pub const UNSEEN: &str = "unseen/";
    /// With a plan's id: its [`bulk`].
    pub const PLANS: &str = "plan/";
    pub const ASK_FIRST: &str = "ask_first";

    pub fn head(id: &PlanId) -> String {
        format!("{HEADS}{id}")
    }

    pub fn written(id: &PlanId, step: impl std::fmt::Display) -> String {
        format!("{WRITTEN}{id}/{step}")
    }

    /// The prefix of all that is read only when it is needed.
    pub fn bulk(id: &PlanId) -> String {
        format!("{PLANS}{id}/")
    }

    pub fn body(id: &PlanId) -> String {
        bulk(id) + "body"
    }

    /// The prepared steps of a plan that has not begun.
    pub fn actions(id: &PlanId) -> String {
        bulk(id) + "actions"
    }

    /// What a plan that waits is tried again from.
    pub fn source(id: &PlanId) -> String {
        bulk(id) + "source"
    }

    /// What the person's latest choice makes of it.
    pub fn chosen(id: &PlanId) -> String {
        bulk(id) + "chosen"
    }

    /// The results that came together, from this step on.
    pub fn results(id: &PlanId, first: usize) -> String {
        format!("{}results/{first}", bulk(id))
    }

    /// The files that a step wrote, as they were before.
    pub fn originals(id: &PlanId, step: usize) -> String {
        format!("{}originals/{step}", bulk(id))
    }

    /// The text of the workflow that a step saved over.
    pub fn replaced(id: &PlanId, step: usize) -> String {
        format!("{}replaced/{step}", bulk(id))
    }

    pub fn refs(workflow: &WorkflowHandle) -> String {
        format!("refs/{workflow}")
    }

    pub fn unseen(file: &str) -> String {
        format!("{UNSEEN}{file}")
    }

    /// An unseen file as it was when its pack's code was last allowed to run.
    pub fn baseline(file: &str) -> String {
        format!("baseline/{file}")
    }
}

#[derive(Serialize, Deserialize)]
pub struct Head {
    pub title: String,
    pub effects: Effects,
    pub pace: Pace,
    pub gated: bool,
    pub proposed_at: Timestamp,
    pub page: Option<PageKey>,
    pub workflow: Option<Workflow>,
    pub request_id: Option<String>,
    pub fingerprint: Digest,
    pub life: Life,
    pub canvas: Option<Canvas>,
    pub in_the_way: Vec<PlanName>,
    #[serde(default)]
    pub undone: UndoneParts,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub placed: BTreeMap<usize, Placed>,
    pub overtaken: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart: Option<Restarting>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub fetched: BTreeMap<usize, Fetched>,
}

#[derive(Serialize, Deserialize)]
pub struct Life {
    pub state: PlanState,
    step_count: usize,
    cursor: usize,
    sent: usize,
    gate: Option<Scope>,
    approved_by: Option<String>,
    reason: Option<String>,
    failure: Option<Failure>,
    rollback: Option<UndoReport>,
}

#[derive(Serialize, Deserialize)]
struct Scope {
    scope: Digest,
    deadline: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub struct Canvas {
    pub first_step: usize,
    pub on_canvas: OnCanvas,
    pub records: Records,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Records {
    Undoable,
    Spent,
    Forgotten,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Body {
    pub summary: Option<String>,
    pub notes: Option<String>,
    pub quiet: bool,
    pub steps: Vec<Step>,
    pub changes: Vec<Change>,
    pub warnings: Vec<Warning>,
    #[serde(default)]
    pub parts: Vec<Part>,
    #[serde(default)]
    pub decision: Decision,
    pub on_failure: OnFailure,
    pub refs: Refs,
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub ts: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub made: Option<NodeIdentity>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unpacked: Vec<(String, NodeIdentity)>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub answer: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sequel: Option<Sequel>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unplanned: Vec<CanvasChange>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sequel {
    Advice(String),
    FollowRun(String),
    AwaitRestart,
}

#[derive(Serialize, Deserialize)]
pub struct Written {
    pub serial: u64,
    pub paths: Vec<String>,
}

/// A file that an agent wrote since a person last let its pack's code run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unseen {
    pub path: String,
    pub last_writer: PlanId,
}

impl Head {
    pub fn of(plan: &Plan) -> Self {
        let course = plan.machine.course().clone();
        Self {
            title: plan.title.clone(),
            effects: plan.effects.clone(),
            pace: plan.pace,
            gated: plan.gated,
            proposed_at: plan.proposed_at,
            page: plan.page.clone(),
            workflow: plan.workflow.clone(),
            request_id: plan.request_id.clone(),
            fingerprint: plan.fingerprint.clone(),
            life: Life {
                state: plan.state(),
                step_count: course.step_count,
                cursor: course.cursor,
                sent: course.sent,
                gate: course.gate.map(|gate| Scope { scope: gate.scope, deadline: gate.deadline }),
                approved_by: course.approved_by,
                reason: course.reason,
                failure: course.failure,
                rollback: course.rollback,
            },
            canvas: plan.remainder.canvas.map(|canvas| Canvas {
                first_step: canvas.first_step,
                on_canvas: canvas.on_canvas,
                records: match canvas.records {
                    remainder::Records::Undoable => Records::Undoable,
                    remainder::Records::Spent => Records::Spent,
                    remainder::Records::Forgotten => Records::Forgotten,
                },
            }),
            in_the_way: plan.remainder.in_the_way.clone(),
            undone: plan.remainder.undone.clone(),
            placed: plan.remainder.placed.clone(),
            overtaken: plan.overtaken,
            restart: plan.restart.clone(),
            fetched: plan.remainder.fetched.clone(),
        }
    }

    /// Without the files that it wrote, which have rows of their own.
    pub fn into_plan(self, id: PlanId) -> Plan {
        let life = self.life;
        let course = Course {
            step_count: life.step_count,
            cursor: life.cursor,
            sent: life.sent,
            gate: life.gate.map(|gate| Gate::new(gate.scope, gate.deadline)),
            approved_by: life.approved_by,
            reason: life.reason,
            failure: life.failure,
            rollback: life.rollback,
        };
        let canvas = self.canvas.map(|canvas| remainder::CanvasRemainder {
            first_step: canvas.first_step,
            on_canvas: canvas.on_canvas,
            records: match canvas.records {
                Records::Undoable => remainder::Records::Undoable,
                Records::Spent => remainder::Records::Spent,
                Records::Forgotten => remainder::Records::Forgotten,
            },
        });
        Plan {
            id,
            title: self.title,
            effects: self.effects,
            pace: self.pace,
            gated: self.gated,
            proposed_at: self.proposed_at,
            page: self.page,
            workflow: self.workflow,
            request_id: self.request_id,
            fingerprint: self.fingerprint,
            machine: Machine::resume(life.state, course),
            remainder: Remainder {
                canvas,
                fetched: self.fetched,
                in_the_way: self.in_the_way,
                undone: self.undone,
                placed: self.placed,
                ..Remainder::default()
            },
            overtaken: self.overtaken,
            restart: self.restart,
            control: Control::default(),
        }
    }
}

impl Body {
    pub fn of(Details { review, steps, on_failure, refs, .. }: Details) -> Self {
        let Review { summary, notes, quiet, changes, warnings, parts, decision, .. } = review;
        Self { summary, notes, quiet, steps, changes, warnings, parts, decision, on_failure, refs }
    }

    pub fn into_details(self, plan: &Plan, results: Vec<StepResult>) -> Details {
        let review = Review {
            summary: self.summary,
            notes: self.notes,
            quiet: self.quiet,
            pack: pack_to_allow(&self.changes),
            steps: self.steps.iter().map(Step::caption).collect(),
            changes: self.changes,
            unplanned: results::unplanned(&results),
            warnings: self.warnings,
            parts: self.parts,
            decision: self.decision,
            ..plan.outline(Completeness::Whole)
        };
        Details { review, steps: self.steps, on_failure: self.on_failure, refs: self.refs, results }
    }
}

impl Outcome {
    pub fn of(result: &StepResult) -> Self {
        let results::Outcome { made, unpacked, answer, error, sequel, unplanned } =
            result.detail.clone();
        let sequel = sequel.map(|sequel| match sequel {
            results::Sequel::Advice(advice) => Sequel::Advice(advice),
            results::Sequel::FollowRun { prompt_id } => Sequel::FollowRun(prompt_id),
            results::Sequel::AwaitRestart => Sequel::AwaitRestart,
        });
        Self { ts: result.ts, made, unpacked, answer, error, sequel, unplanned }
    }

    pub fn into_result(self, index: usize) -> StepResult {
        let Self { ts, made, unpacked, answer, error, sequel, unplanned } = self;
        let sequel = sequel.map(|sequel| match sequel {
            Sequel::Advice(advice) => results::Sequel::Advice(advice),
            Sequel::FollowRun(prompt_id) => results::Sequel::FollowRun { prompt_id },
            Sequel::AwaitRestart => results::Sequel::AwaitRestart,
        });
        StepResult {
            ts,
            ..StepResult::new(
                index,
                results::Outcome { made, unpacked, answer, error, sequel, unplanned },
            )
        }
    }
}
