//! A plan as the engine holds it: a small part that is always in memory, and its details.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::page::pages::PageKey;
use super::remainder::{Records, Remainder};
use super::results::{Outcome, StepResult};
use crate::canvas::change::CanvasChange;
use crate::canvas::graph::{NodeId, NodeIdentity, Rect};
use crate::plan::change::{Change, Effect, Effects, HostChange, What};
use crate::plan::choice::Decision;
use crate::plan::error::Error;
use crate::plan::id::{PlanId, PlanName, Workflow, WorkflowHandle};
use crate::plan::machine::Machine;
use crate::plan::outcome::{Ending, OnCanvas};
use crate::plan::policy::Policy;
use crate::plan::proposal::OnFailure;
use crate::plan::review::{Completeness, Fraction, Pace, PlanState, Progress, Review, Waiting};
use crate::plan::step::Step;
use crate::plan::token::Digest;

/// A plan that adds more nodes reserves one area around them all.
const MOST_RESERVED: usize = 200;

pub const STOPPED: &str = Ending::Stopped.sentence();

pub type Refs = IndexMap<String, NodeIdentity>;

pub struct Plan {
    pub id: PlanId,
    pub title: String,
    pub effects: Effects,
    pub pace: Pace,
    pub gated: bool,
    pub proposed_at: Timestamp,
    /// Where it is shown and applied. One that has ended follows its workflow to another page.
    pub page: Option<PageKey>,
    pub workflow: Option<Workflow>,
    pub request_id: Option<String>,
    /// Of the proposal, to know it when it comes again.
    pub fingerprint: Digest,
    pub machine: Machine,
    pub remainder: Remainder,
    /// Another plan changed the workflow since this one was proposed.
    pub overtaken: bool,
    pub restart: Option<Restarting>,
    pub control: Control,
}

/// What the next server must know of a plan's `restart` step. It goes once that has taken effect.
#[derive(Clone, Serialize, Deserialize)]
pub struct Restarting {
    /// The start of ComfyUI that is to end.
    pub of: Digest,
    pub at: Timestamp,
    /// The packs that did not load at that start either, and that no agent has written to since.
    pub broken: BTreeSet<String>,
    /// Whether agents have written to page scripts.
    pub has_new_scripts: bool,
    pub allowed_packs: BTreeSet<String>,
}

/// What grows with the number of steps. It is in memory only while the plan is under way.
#[derive(Clone)]
pub struct Details {
    pub review: Review,
    /// As they were submitted, but for secrets.
    pub steps: Vec<Step>,
    pub on_failure: OnFailure,
    /// Their ids may hold `+N` segments, which `results` resolve.
    pub refs: Refs,
    /// By step: one for each that was applied, and then one for a step that failed.
    pub results: Vec<StepResult>,
}

/// What matters only until the plan ends, and is not stored.
#[derive(Default)]
pub struct Control {
    /// What its writes still need in order to take effect.
    pub(super) needs: BTreeSet<super::needs::Need>,
    /// At the pace `step`: how many steps were asked for.
    pub asked: usize,
    /// The reason, once it has been told to stop.
    pub stop: Option<String>,
    pub cancellation: CancellationToken,
    pub waiting: Option<Waiting>,
    pub waiting_for: Option<PlanName>,
    pub within_step: Option<Fraction>,
    /// Where its new nodes will go.
    pub reserved: Vec<Rect>,
    /// The last step at which the graph runs. Auto-queue's run counts, though it is no step.
    pub last_run: Option<usize>,
    /// It waits in another tab than the one that it was proposed in.
    pub has_moved: bool,
    /// The packs whose allowances spared it from waiting.
    pub allowed_packs: BTreeSet<String>,
}

impl Control {
    pub fn of(review: &Review) -> Self {
        let mut control = Self::default();
        for Change { step, what, .. } in &review.changes {
            match what {
                What::Canvas(CanvasChange::AddNode { area, .. }) => control.reserved.push(*area),
                What::Host(HostChange::Run { .. }) => control.last_run = Some(*step),
                _ => {}
            }
        }
        // Each waiting plan remembers what the others had reserved.
        if control.reserved.len() > MOST_RESERVED {
            control.reserved = Vec::from_iter(Rect::around(control.reserved));
        }
        control
    }
}

impl Plan {
    pub fn name(&self) -> PlanName {
        PlanName { plan_id: self.id.clone(), title: self.title.clone() }
    }

    /// Its review without what grows with its size.
    pub fn outline(&self, details: Completeness) -> Review {
        Review {
            plan_id: self.id.clone(),
            title: self.title.clone(),
            workflow: self.workflow.clone(),
            pace: self.pace,
            gated: self.gated,
            effects: self.effects.clone(),
            proposed_at: self.proposed_at,
            step_count: self.step_count(),
            details,
            summary: None,
            notes: None,
            quiet: false,
            pack: None,
            steps: Vec::new(),
            changes: Vec::new(),
            unplanned: Vec::new(),
            warnings: Vec::new(),
            parts: Vec::new(),
            decision: Decision::default(),
        }
    }

    /// Its steps land before anybody could read of them, and should not queue behind a long review.
    pub fn outruns_its_review(&self) -> bool {
        const MANY_STEPS: usize = 50;
        let goes_at_once = !self.gated && self.pace == Pace::Instant;
        goes_at_once && self.step_count() >= MANY_STEPS && !self.state().has_ended()
    }

    pub fn state(&self) -> PlanState {
        self.machine.state()
    }

    pub fn awaits_approval(&self) -> bool {
        self.gated && self.state() == PlanState::Proposed
    }

    pub fn cursor(&self) -> usize {
        self.machine.course().cursor
    }

    pub fn step_count(&self) -> usize {
        self.machine.course().step_count
    }

    pub fn handle(&self) -> Option<&WorkflowHandle> {
        self.workflow.as_ref().map(|workflow| &workflow.handle)
    }

    /// Absent if the plan does not touch the canvas.
    pub fn place(&self) -> Option<(PageKey, WorkflowHandle)> {
        self.page.clone().zip(self.handle().cloned())
    }

    /// A plan that does not touch the canvas belongs to every page.
    pub fn belongs_to(&self, page: &PageKey) -> bool {
        self.workflow.is_none() || self.page.as_ref() == Some(page)
    }

    /// Whether its pace lets the next step go.
    pub fn is_due(&self) -> bool {
        self.pace != Pace::Step || self.control.asked > self.cursor()
    }

    /// It ended while steps were out with the page, which has yet to say what became of them.
    pub fn is_unconfirmed(&self) -> bool {
        self.state().has_ended() && self.machine.course().sent > self.cursor()
    }

    pub fn can_undo(&self) -> bool {
        self.state().allows_undo() && self.remainder.exists()
    }

    pub fn progress(&self) -> Progress {
        let (state, course, canvas) = (self.state(), self.machine.course(), self.remainder.canvas);
        let would_edit = self.effects.iter().any(|it| matches!(it, Effect::Edit | Effect::Delete));
        let untouched = (would_edit && state != PlanState::Done).then_some(OnCanvas::None);
        Progress {
            plan_id: self.id.clone(),
            state,
            cursor: course.cursor,
            within_step: self.control.within_step,
            waiting: self.control.waiting,
            waiting_for: self.control.waiting_for.clone(),
            approved_by: course.approved_by.clone(),
            reject_reason: course.reason.clone(),
            ending: course
                .reason
                .as_deref()
                .filter(|_| state != PlanState::Rejected)
                .and_then(Ending::of),
            failure: course.failure.clone(),
            failed_step: course
                .failure
                .as_ref()
                .map(|_| course.cursor)
                .filter(|step| *step < course.step_count),
            rollback: course.rollback.clone(),
            on_canvas: canvas.map(|canvas| canvas.on_canvas).or(untouched),
            can_undo: self.can_undo(),
            undone: &self.remainder.undone.edits | &self.remainder.undone.files,
            in_the_way: self.remainder.in_the_way.clone(),
            undo_forgotten: canvas.is_some_and(|canvas| canvas.records == Records::Forgotten),
        }
    }

    /// Steps that were sent and not applied left nothing to undo.
    pub fn forget_unapplied(&mut self) {
        let sent = self.machine.course().sent;
        self.remainder.canvas.take_if(|canvas| canvas.first_step >= sent);
    }
}

impl Details {
    /// Whether an agent under this policy could have proposed it.
    pub fn check_policy(&self, policy: &Policy) -> Result<(), Error> {
        self.steps.iter().try_for_each(|step| policy.check_step(&step.kind, &step.args))?;
        policy.check_effects(&self.review.effects)
    }

    /// The refs whose nodes exist by now.
    pub fn resolved_refs(&self) -> impl Iterator<Item = (&String, NodeIdentity)> {
        self.refs.iter().filter_map(|(name, node)| Some((name, self.resolve(node)?)))
    }

    /// What later plans find under its refs. A node that was left out keeps its `+N`.
    pub fn given_refs(&self) -> impl Iterator<Item = (String, NodeIdentity)> {
        let declined = &self.review.decision.declined;
        self.refs.iter().filter_map(|(name, node)| {
            let is_left_out = node.id.makers().any(|step| declined.contains(&step));
            Some((name.clone(), if is_left_out { node.clone() } else { self.resolve(node)? }))
        })
    }

    /// The change with the real ids of the nodes that have been made by now.
    pub fn with_real_ids(&self, change: &Change) -> Change {
        let mut change = change.clone();
        let labels = match &mut change.what {
            What::Canvas(what) => what.labels_mut(),
            What::Host(HostChange::Run { aim, .. }) => aim.labels_mut().collect(),
            What::Host(_) => Vec::new(),
        };
        for label in labels {
            if let Some(node) = self.resolve(&NodeIdentity { id: label.id.clone(), birth: 0 }) {
                label.id = node.id;
            }
        }
        change
    }

    fn resolve(&self, node: &NodeIdentity) -> Option<NodeIdentity> {
        let (mut path, mut birth) = (Vec::new(), node.birth);
        for segment in node.id.as_str().split(':') {
            match segment.strip_prefix('+') {
                Some(step) => {
                    let step = step.split('.').next()?.parse::<usize>().ok()?;
                    let Outcome { made, unpacked, .. } = &self.results.get(step)?.detail;
                    let heir = || Some(&unpacked.iter().find(|(name, _)| name == segment)?.1);
                    let made = made.as_ref().or_else(heir)?;
                    path.push(made.id.as_str().rsplit(':').next()?);
                    birth = made.birth;
                }
                None => {
                    path.push(segment);
                    birth = node.birth;
                }
            }
        }
        Some(NodeIdentity { id: NodeId::new(path.join(":")), birth })
    }
}
