//! A plan as agents and programs are told of it.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Serialize;

use super::record::{Details, Plan};
pub use super::results::{Sequel, StepResult};
use crate::canvas::graph::NodeId;
use crate::canvas::problem::{Problem, ProblemKind};
use crate::plan::change::{Change, Effect, Effects};
use crate::plan::choice::Decision;
use crate::plan::id::{PlanId, PlanName, WorkflowHandle};
use crate::plan::outcome::{OnCanvas, UndoReport};
use crate::plan::review::{Fraction, Pace, PlanState, Waiting};
use crate::plan::step::Step;

/// The part of the view whose size does not grow with the plan.
#[derive(Clone, Debug, Serialize)]
pub struct Brief {
    pub plan_id: PlanId,
    pub title: String,
    pub state: PlanState,
    pub step_count: usize,
    pub cursor: usize,
    pub can_apply: bool,
    pub approved_by: Option<String>,
    pub reject_reason: Option<String>,
    pub error: Option<String>,
    pub error_kind: Option<ProblemKind>,
    pub failed_step: Option<usize>,
    pub effects: Effects,
    pub workflow: Option<WorkflowHandle>,
    pub workflow_name: Option<String>,
    /// The label of the page that shows it.
    pub page: Option<String>,
    pub pace: Pace,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Waiting>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<PlanName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub within_step: Option<Fraction>,
    pub on_canvas: Option<OnCanvas>,
    pub can_undo: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub undo_forgotten: bool,
    pub proposed_at: Timestamp,
}

#[derive(Clone, Debug, Serialize)]
pub struct PlanView {
    #[serde(flatten)]
    pub brief: Brief,
    pub summary: Option<String>,
    pub notes: Option<String>,
    pub next_step: Option<NextStep>,
    pub refs: IndexMap<String, NodeId>,
    pub changes: Vec<ChangeLine>,
    pub unplanned: Vec<ChangeLine>,
    pub warnings: Vec<Problem>,
    #[serde(flatten)]
    pub decision: Decision,
    /// The steps of the parts that the person has undone on their own.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub undone: BTreeSet<usize>,
    pub rollback: Option<UndoReport>,
    pub in_the_way: Vec<PlanName>,
    pub steps: Vec<Step>,
    pub results: Vec<StepResult>,
    /// Its `restart` step has yet to take its whole effect.
    #[serde(skip)]
    pub is_restarting: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct NextStep {
    pub index: usize,
    pub kind: String,
    pub title: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ChangeLine {
    pub step: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_steps: Vec<usize>,
    pub effect: Effect,
    pub text: String,
}

impl ChangeLine {
    pub fn of(Change { step, earlier_steps, what }: &Change) -> Self {
        let (step, earlier_steps) = (*step, earlier_steps.clone());
        Self { step, earlier_steps, effect: what.effect(), text: what.to_string() }
    }
}

impl Brief {
    pub(super) fn of(plan: &Plan) -> Self {
        let progress = plan.progress();
        Self {
            plan_id: progress.plan_id,
            title: plan.title.clone(),
            state: progress.state,
            step_count: plan.step_count(),
            cursor: progress.cursor,
            can_apply: matches!(progress.state, PlanState::Approved | PlanState::Applying),
            approved_by: progress.approved_by,
            reject_reason: progress.reject_reason,
            error_kind: progress.failure.as_ref().map(|failure| failure.kind),
            error: progress.failure.map(|failure| failure.message),
            failed_step: progress.failed_step,
            effects: plan.effects.clone(),
            workflow: plan.handle().cloned(),
            workflow_name: plan.workflow.as_ref().map(|workflow| workflow.name.clone()),
            page: plan.page.as_ref().map(|page| page.id.label()),
            pace: plan.pace,
            waiting: progress.waiting,
            waiting_for: progress.waiting_for,
            within_step: progress.within_step,
            on_canvas: progress.on_canvas,
            can_undo: progress.can_undo,
            undo_forgotten: progress.undo_forgotten,
            proposed_at: plan.proposed_at,
        }
    }
}

impl PlanView {
    pub(super) fn of(plan: &Plan, details: &Details) -> Self {
        let index = plan.cursor();
        let line = |change: &Change| ChangeLine {
            effect: change.what.effect(),
            ..ChangeLine::of(&details.with_real_ids(change))
        };
        let next = details.steps.get(index).filter(|_| !plan.state().has_ended());
        Self {
            brief: Brief::of(plan),
            summary: details.review.summary.clone(),
            notes: details.review.notes.clone(),
            next_step: next.map(|step| NextStep {
                index,
                kind: step.kind.clone(),
                title: step.title.clone(),
            }),
            refs: details.resolved_refs().map(|(name, node)| (name.clone(), node.id)).collect(),
            changes: details.review.changes.iter().map(line).collect(),
            unplanned: details.review.unplanned.iter().map(ChangeLine::of).collect(),
            warnings: details.review.warnings.iter().map(|it| it.problem.clone()).collect(),
            decision: details.review.decision.clone(),
            undone: plan.progress().undone,
            rollback: plan.machine.course().rollback.clone().map(UndoReport::for_agent),
            in_the_way: plan.remainder.in_the_way.clone(),
            steps: details.steps.clone(),
            results: details.results.clone(),
            is_restarting: plan.restart.is_some(),
        }
    }
}

/// The answer to a request for the next step.
#[derive(Debug, Serialize)]
pub struct StepView {
    pub step_index: usize,
    pub kind: String,
    pub title: Option<String>,
    /// Absent while the step has not been applied; `waiting` may say why.
    pub result: Option<StepResult>,
    pub cursor: usize,
    pub remaining: usize,
    pub plan_state: PlanState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Waiting>,
}

impl StepView {
    pub(super) fn of(plan: &Plan, details: &Details, index: usize) -> Option<Self> {
        let step = details.steps.get(index)?;
        Some(Self {
            step_index: index,
            kind: step.kind.clone(),
            title: step.title.clone(),
            result: details.results.iter().rfind(|result| result.index == index).cloned(),
            cursor: plan.cursor(),
            remaining: plan.step_count() - plan.cursor(),
            plan_state: plan.state(),
            waiting: plan.progress().waiting,
        })
    }
}
