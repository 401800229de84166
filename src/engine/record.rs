//! A plan as the engine holds it, and as history stores it.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::page::frames::Applied;
use super::page::pages::PageKey;
use crate::canvas::graph::{NodeId, NodeIdentity};
use crate::canvas::op::CanvasStep;
use crate::packs::{FileUndo, PackStep};
use crate::plan::change::{Change, What};
use crate::plan::error::Result;
use crate::plan::id::{PlanId, WorkflowHandle};
use crate::plan::machine::{Event, Machine};
use crate::plan::policy::Policy;
use crate::plan::proposal::OnFailure;
use crate::plan::review::{PlanState, Progress, Review, Waiting};
use crate::plan::step::Step;
use crate::plan::token::Digest;

/// A step made ready to apply.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Canvas(CanvasStep),
    /// A note in a plan that has no page to show it on.
    Nothing,
    Execute {
        count: u32,
    },
    /// Without an id: the runs that plans queued last.
    Interrupt {
        prompt_id: Option<String>,
    },
    Restart,
    Pack(Box<PackStep>),
    Rollback {
        plan_id: PlanId,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub review: Review,
    /// As they were submitted, but for secrets.
    pub steps: Vec<Step>,
    /// Dropped when the plan ends.
    pub actions: Arc<[Action]>,
    pub on_failure: OnFailure,
    /// Where it is shown and applied.
    pub page: Option<PageKey>,
    pub request_id: Option<String>,
    /// Of the proposal, to know it when it comes again.
    pub fingerprint: Digest,
    pub machine: Machine,
    pub results: Vec<StepResult>,
    /// Their ids may hold `+N` segments, which `made` resolves.
    pub refs: IndexMap<String, NodeIdentity>,
    pub made: BTreeMap<usize, NodeIdentity>,
    pub traces: Traces,
    /// Another plan changed the workflow since this one was proposed.
    pub overtaken: bool,
    #[serde(skip)]
    pub control: Control,
}

/// What the plan has left behind that undo could take back.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Traces {
    /// The first step that may have edited the canvas. The page holds those records.
    pub first_on_canvas: Option<usize>,
    pub files: Vec<(usize, FileUndo)>,
}

/// How the plan's driver is being steered.
#[derive(Default)]
pub struct Control {
    /// At the pace `step`: how many steps were asked for.
    pub asked: usize,
    /// The reason, once it has been told to stop.
    pub stop: Option<String>,
    pub waiting: Option<Waiting>,
    stored: Option<Stored>,
}

/// How much of a plan history has.
#[derive(Clone, Copy)]
struct Stored {
    saves: u32,
    results: usize,
    files: usize,
}

/// What a plan has done since it was last stored.
#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    machine: Machine,
    overtaken: bool,
    results: Vec<StepResult>,
    made: BTreeMap<usize, NodeIdentity>,
    traces: Traces,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepResult {
    pub index: usize,
    pub ok: bool,
    pub detail: Map<String, Value>,
    pub ts: Timestamp,
}

impl StepResult {
    /// `detail` is an object, or else taken as empty.
    pub fn new(index: usize, ok: bool, detail: Value) -> Self {
        let detail = serde_json::from_value(detail).unwrap_or_default();
        Self { index, ok, detail, ts: Timestamp::now() }
    }
}

impl Plan {
    pub fn id(&self) -> &PlanId {
        &self.review.plan_id
    }

    pub fn state(&self) -> PlanState {
        self.machine.state()
    }

    pub fn cursor(&self) -> usize {
        self.machine.course().cursor
    }

    pub fn workflow(&self) -> Option<&WorkflowHandle> {
        self.review.workflow.as_ref().map(|workflow| &workflow.handle)
    }

    /// It ended while steps were out with the page, which has yet to say what became of them.
    pub fn is_unconfirmed(&self) -> bool {
        self.state().has_ended() && self.machine.course().sent > self.cursor()
    }

    pub fn changes_of(&self, step: usize) -> impl Iterator<Item = &What> {
        let changes = self.review.changes.iter();
        changes.filter(move |change| change.step == step).map(|change| &change.what)
    }

    pub fn progress(&self) -> Progress {
        let (state, course) = (self.state(), self.machine.course());
        let left_traces = self.traces.first_on_canvas.is_some() || !self.traces.files.is_empty();
        Progress {
            plan_id: self.id().clone(),
            state,
            cursor: course.cursor,
            waiting: self.control.waiting.filter(|_| !state.has_ended()),
            approved_by: course.approved_by.clone(),
            reject_reason: course.reason.clone(),
            failure: course.failure.clone(),
            failed_step: course
                .failure
                .as_ref()
                .map(|_| course.cursor)
                .filter(|step| *step < course.step_count),
            rollback: course.rollback.clone(),
            can_undo: state.allows_undo() && left_traces,
        }
    }

    /// With its serial number. `None` if the plan is to be stored whole: at first, and at its end.
    pub fn checkpoint(&self) -> Option<(u32, Checkpoint)> {
        let stored = self.control.stored.filter(|_| !self.state().has_ended())?;
        let files = self.traces.files.get(stored.files..)?.to_vec();
        let made = self.made.range(stored.results..).map(|(step, node)| (*step, node.clone()));
        let checkpoint = Checkpoint {
            machine: self.machine.clone(),
            overtaken: self.overtaken,
            results: self.results.get(stored.results..)?.to_vec(),
            made: made.collect(),
            traces: Traces { first_on_canvas: self.traces.first_on_canvas, files },
        };
        Some((stored.saves, checkpoint))
    }

    pub fn mark_stored(&mut self) {
        let saves = self.control.stored.map_or(0, |stored| stored.saves + 1);
        let (results, files) = (self.results.len(), self.traces.files.len());
        self.control.stored = Some(Stored { saves, results, files });
    }

    pub fn catch_up(&mut self, checkpoint: Checkpoint) {
        (self.machine, self.overtaken) = (checkpoint.machine, checkpoint.overtaken);
        self.results.extend(checkpoint.results);
        self.made.extend(checkpoint.made);
        self.traces.first_on_canvas = checkpoint.traces.first_on_canvas;
        self.traces.files.extend(checkpoint.traces.files);
    }

    /// Whether an agent under this policy could have proposed it.
    pub fn check_policy(&self, policy: &Policy) -> Result<()> {
        self.steps.iter().try_for_each(|step| policy.check_step(&step.kind, &step.args))?;
        policy.check_effects(&self.review.effects)
    }

    pub fn complete_step(&mut self, index: usize, detail: Value) -> Result<()> {
        self.machine.handle(&Event::Applied { index })?;
        self.results.push(StepResult::new(index, true, detail));
        Ok(())
    }

    /// Steps that were sent and not applied left nothing to undo.
    pub fn forget_unapplied_traces(&mut self) {
        let sent = self.machine.course().sent;
        self.traces.first_on_canvas.take_if(|first| *first >= sent);
    }

    /// Keeps what the page read back, and returns it as the step's detail.
    pub fn keep_read_back(&mut self, applied: Applied) -> Value {
        let mut detail = json!({});
        if let Some(node) = applied.node {
            detail["node_id"] = json!(node.id);
            self.made.insert(applied.index, node);
        }
        if !applied.adjusted.is_empty() {
            detail["adjusted"] = json!(applied.adjusted);
        }
        detail
    }

    /// The refs whose nodes exist by now.
    pub fn resolved_refs(&self) -> impl Iterator<Item = (&String, NodeIdentity)> {
        self.refs.iter().filter_map(|(name, node)| Some((name, self.resolve(node)?)))
    }

    /// The change with the real ids of the nodes that have been made by now.
    pub fn with_real_ids(&self, change: &Change) -> Change {
        let mut change = change.clone();
        if let What::Canvas(what) = &mut change.what {
            for label in what.labels_mut() {
                if let Some(node) = self.resolve(&NodeIdentity { id: label.id.clone(), birth: 0 }) {
                    label.id = node.id;
                }
            }
        }
        change
    }

    fn resolve(&self, node: &NodeIdentity) -> Option<NodeIdentity> {
        let (mut path, mut birth) = (Vec::new(), node.birth);
        for segment in node.id.as_str().split(':') {
            match segment.strip_prefix('+') {
                Some(step) => {
                    let made = self.made.get(&step.parse().ok()?)?;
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
