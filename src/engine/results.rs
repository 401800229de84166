//! What came of each step of a plan.

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::canvas::change::CanvasChange;
use crate::canvas::graph::NodeIdentity;
use crate::canvas::net::Net;
use crate::plan::change::Change;

#[derive(Clone, Debug, Serialize)]
pub struct StepResult {
    pub index: usize,
    pub ok: bool,
    pub detail: Outcome,
    pub ts: Timestamp,
}

/// What came of a step.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Outcome {
    #[serde(rename = "node_id", skip_serializing_if = "Option::is_none", serialize_with = "id_of")]
    pub made: Option<NodeIdentity>,
    /// The nodes that came out of a subgraph, each by its `+N.id`.
    #[serde(skip)]
    pub unpacked: Vec<(String, NodeIdentity)>,
    /// The kind's own answer. It is for the agent; the engine never reads it.
    #[serde(flatten)]
    pub answer: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip)]
    pub sequel: Option<Sequel>,
    /// The plan's view has the sum of these.
    #[serde(skip)]
    pub unplanned: Vec<CanvasChange>,
}

/// What the agent should do once the plan is done.
#[derive(Clone, Debug)]
pub enum Sequel {
    /// An empty one only takes back earlier advice.
    Advice(String),
    FollowRun {
        prompt_id: String,
    },
    AwaitRestart,
}

fn id_of<S: Serializer>(node: &Option<NodeIdentity>, serializer: S) -> Result<S::Ok, S::Error> {
    node.as_ref().map(|node| &node.id).serialize(serializer)
}

impl Sequel {
    pub const RESTARTING: &str =
        "ComfyUI is restarting. Call duddy_ping until `connected` is true.";
}

impl Outcome {
    /// `answer` is a struct.
    pub fn of(answer: &impl Serialize) -> Self {
        let answer = serde_json::to_value(answer).and_then(serde_json::from_value);
        Self { answer: answer.unwrap_or_default(), ..Self::default() }
    }

    #[must_use]
    pub fn then(self, sequel: impl Into<Option<Sequel>>) -> Self {
        Self { sequel: sequel.into(), ..self }
    }
}

impl StepResult {
    pub fn new(index: usize, detail: Outcome) -> Self {
        Self { index, ok: detail.error.is_none(), detail, ts: Timestamp::now() }
    }
}

/// The net difference that scripts made over these steps.
pub fn unplanned(results: &[StepResult]) -> Vec<Change> {
    let mut net = Net::default();
    for StepResult { index, detail, .. } in results {
        detail.unplanned.iter().for_each(|change| net.add(*index, change.clone()));
    }
    net.into_changes().into_iter().map(Change::from).collect()
}
