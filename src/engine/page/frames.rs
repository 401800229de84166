//! What the server and a page say to each other: one JSON object per text frame.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use crate::canvas::aim::Steering;
use crate::canvas::change::CanvasChange;
use crate::canvas::graph::{Canvas, NodeId, NodeIdentity};
use crate::canvas::import::Decoded;
use crate::canvas::mirror::CanvasUpdate;
use crate::canvas::op::{CanvasStep, Expectation};
use crate::canvas::problem::ProblemKind;
use crate::canvas::prompt::Prompt;
use crate::canvas::specimen::{Recipe, Specimen};
use crate::comfyui::LogLine;
use crate::plan::allowance::Allowances;
use crate::plan::change::Change;
use crate::plan::choice::{Choice, Chosen};
use crate::plan::error::{Error, ErrorKind};
use crate::plan::filing::Tab;
use crate::plan::gallery::Gallery;
use crate::plan::id::{PageId, PlanId, PlanName, Workflow, WorkflowHandle};
use crate::plan::outcome::{Failure, OnCanvas, UndoReport};
use crate::plan::review::{Pace, Progress, Review};
use crate::plan::token::{Digest, Token};
use crate::setup::guide::{Guide, Wish};

#[derive(Deserialize, TS)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromPage {
    /// `secret` is what takes the id back after a reload.
    Register {
        page_id: PageId,
        secret: Option<Token>,
    },
    /// The person turned to this page.
    Activate {
        page_id: PageId,
    },
    Snapshot {
        page_id: PageId,
        snapshot: Value,
    },
    /// The page can apply plans. Sent after `register`, and again whenever any of it changes.
    Hello {
        workflow: Workflow,
        preferences: Preferences,
    },
    /// Answers the request with this id.
    Reply {
        id: u64,
        reply: Reply,
    },
    /// Steps of the `apply` request with this id took effect.
    Results {
        id: u64,
        results: Vec<Applied>,
    },
    Approve {
        plan_id: PlanId,
        token: Token,
        /// Also allows the plan's pack for an hour.
        #[serde(default)]
        allow_pack: bool,
        /// Of the `chosen` that the toast shows. Without it: the whole plan, as it was proposed.
        seal: Option<Digest>,
        reason: Option<String>,
    },
    /// Asks for `chosen`. Sent again whenever the canvas changes under a plan that waits.
    Choose {
        plan_id: PlanId,
        token: Token,
        choice: Choice,
    },
    /// Moves a plan that `elsewhere` calls deserted to this page.
    TakeOver {
        plan_id: PlanId,
    },
    /// The person has closed a workflow's tab.
    Closed {
        workflow: WorkflowHandle,
    },
    /// Takes an allowance back.
    Disallow {
        pack: String,
    },
    /// Asks for `details`: the whole review of a plan whose details are `on_request`.
    ShowPlan {
        plan_id: PlanId,
    },
    Reject {
        plan_id: PlanId,
        reason: Option<String>,
    },
    Stop {
        plan_id: PlanId,
    },
    Next {
        plan_id: PlanId,
    },
    /// `with` names the later plans in its way that the person agreed to undo first.
    Undo {
        plan_id: PlanId,
        #[serde(default)]
        with: Vec<PlanId>,
    },
    /// Undoes the parts of these steps, and those that need them.
    UndoParts {
        plan_id: PlanId,
        steps: BTreeSet<usize>,
    },
    /// Every plan that the page has records of for the workflow that it shows. Sent whenever what
    /// is left of one changes.
    Stock {
        workflow: WorkflowHandle,
        plans: Vec<Held>,
    },
    /// After a lost connection: asks for `review` of those of these plans that ended meanwhile.
    AskAfter {
        plan_ids: Vec<PlanId>,
    },
    /// Asks for `galleries`: what has come of a plan's runs so far.
    AskGalleries {
        plan_id: PlanId,
    },
    /// Asks for `history` of the workflow that is shown.
    ListPlans,
    /// Starts or ends the flow of run and log events to this page; it starts with the recent ones.
    Follow {
        on: bool,
    },
    /// An error in one of the page's scripts, with secrets masked.
    Fault {
        /// The path that the script was loaded by.
        script: Option<String>,
        line: u32,
        message: String,
        /// The plan and the step that caused it.
        cause: Option<(PlanId, usize)>,
    },
    /// Asks for `agent_key`, to connect an agent from another machine.
    ShowAgentKey,
    /// Asks for `guide`, once the wish is granted.
    Guide {
        proof: Option<Token>,
        wish: Wish,
    },
}

impl FromPage {
    /// Stands in for an answer that could not be read.
    pub fn unreadable_reply(id: u64) -> Self {
        let message = "The page's answer could not be read. Reload the page, then retry.";
        let failure = Failure::new(ProblemKind::StepFailed, message);
        Self::Reply { id, reply: Reply::Failed { failure } }
    }

    /// The plan that a click in the toast is about.
    pub fn plan_id(&self) -> Option<&PlanId> {
        match self {
            Self::Approve { plan_id, .. }
            | Self::Choose { plan_id, .. }
            | Self::UndoParts { plan_id, .. }
            | Self::Reject { plan_id, .. }
            | Self::Stop { plan_id }
            | Self::Next { plan_id }
            | Self::Undo { plan_id, .. } => Some(plan_id),
            _ => None,
        }
    }
}

/// What is left of one plan on a canvas.
#[derive(Deserialize, TS)]
pub struct Held {
    pub plan_id: PlanId,
    pub on_canvas: OnCanvas,
    pub can_undo: bool,
    /// False for a record of Duddy 0.1.0, which may be of any workflow.
    pub is_placed: bool,
    /// The steps of the parts that were undone on their own.
    #[serde(default)]
    pub undone: BTreeSet<usize>,
}

/// A plan that waits for Approve in another tab.
#[derive(Clone, PartialEq, Eq, Serialize, TS)]
pub struct Elsewhere {
    pub plan: PlanName,
    pub page_label: String,
    /// That tab is closed, so this one may take the plan over.
    pub is_deserted: bool,
}

/// The person's choices in ComfyUI's settings.
#[derive(Clone, Copy, Debug, Default, Deserialize, TS)]
pub struct Preferences {
    /// Every plan waits, whatever the server's mode.
    pub ask_first: bool,
    /// The pace of plans that name none.
    pub pace: Pace,
}

#[derive(Serialize, TS)]
pub struct Standing {
    pub mode: &'static str,
    pub waits_for: Vec<crate::plan::change::Effect>,
    pub has_met_agent: bool,
}

/// Events travel on the same socket, in their own envelope.
#[derive(Serialize, TS)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ToPage<'a> {
    /// `build` names the page script that this server serves.
    Registered {
        ok: bool,
        page_id: &'a PageId,
        page_label: String,
        version: &'a str,
        build: &'a str,
        /// Differs from the last one if ComfyUI's node types may.
        types_stamp: u32,
        #[serde(flatten)]
        standing: Standing,
    },
    /// When any of it changes.
    Standing(Standing),
    Guide {
        guide: &'a Guide,
    },
    /// The guide is for a page on this machine, which can fetch its `proof` from this address.
    GuideWithheld {
        proof_url: Option<&'a str>,
    },
    Accepted {
        ok: bool,
        revision: u64,
    },
    Activated {
        ok: bool,
        page_id: &'a PageId,
    },
    Error {
        ok: bool,
        kind: ErrorKind,
        error: &'a str,
        plan_id: Option<&'a PlanId>,
    },
    /// Introduces a plan. If it waits, the `duddy.plan.proposed` event with its token follows.
    Review {
        review: &'a Review,
        progress: Progress,
    },
    Details {
        review: &'a Review,
    },
    Progress {
        progress: Progress,
    },
    /// Answers `choose`. Without `chosen`, the plan stands as it was proposed.
    Chosen {
        plan_id: &'a PlanId,
        chosen: Option<&'a Chosen>,
    },
    /// All that wait in other tabs for the workflow that is shown, whenever that changes.
    Elsewhere {
        plans: &'a [Elsewhere],
    },
    /// Another tab has taken the plan over.
    Moved {
        plan_id: &'a PlanId,
    },
    /// Hands the spent token back. The page applies a gated plan only once it has seen its own.
    Unlock {
        plan_id: &'a PlanId,
        token: &'a str,
    },
    /// The plan's `unplanned` changes, whenever there are more.
    Unplanned {
        plan_id: &'a PlanId,
        changes: &'a [Change],
    },
    /// Ends the `apply` request of this plan at the next step boundary.
    Halt {
        plan_id: &'a PlanId,
    },
    /// These node types were loaded anew, or are gone.
    Types {
        names: &'a [String],
        stamp: u32,
    },
    /// To a page that follows.
    Allowances {
        packs: &'a Allowances,
    },
    Galleries {
        plan_id: &'a PlanId,
        galleries: &'a [Gallery],
    },
    /// A plan has fetched or removed this model, which these types' inputs list.
    Model {
        file: &'a str,
        inputs: &'a [(String, String)],
        is_there: bool,
    },
    /// To a page that follows: the warnings and errors of ComfyUI's start, which were no events.
    StartUp {
        #[ts(type = "{ ts: string, level: 'warning' | 'error', text: string }[]")]
        lines: Vec<LogLine>,
    },
    AgentKey {
        key: &'a str,
    },
    /// The latest plans, newest first.
    History {
        plans: Vec<PastPlan>,
    },
    Request {
        id: u64,
        request: Request<'a>,
    },
}

impl<'a> ToPage<'a> {
    pub fn error(error: &'a Error, plan_id: Option<&'a PlanId>) -> Self {
        Self::Error { ok: false, kind: error.kind, error: &error.message, plan_id }
    }
}

#[derive(Serialize, TS)]
pub struct PastPlan {
    pub review: Review,
    pub progress: Progress,
}

#[derive(Serialize, TS)]
#[serde(tag = "ask", rename_all = "snake_case")]
pub enum Request<'a> {
    /// Answered by `canvas`.
    ReadCanvas {
        /// The revision that the server has.
        #[ts(type = "number | null")]
        since: Option<u64>,
        /// Whether a plan's steps may follow in a moment.
        for_steps: bool,
    },
    /// What a run would send. Answered by `prompt`.
    ReadPrompt { workflow: &'a WorkflowHandle },
    /// Without recipes, a new node of each type that only the page has. Answered by `specimens`.
    Specimens { recipes: Option<&'a [Recipe]> },
    /// Answered by `results`, any number of times, and then by `finished`, `halted` or `failed`.
    Apply {
        plan_id: &'a PlanId,
        workflow: &'a WorkflowHandle,
        /// The index of the first of `steps`.
        first: usize,
        steps: Vec<&'a CanvasStep>,
        /// With the first batch: what later batches expect, so a stale plan fails before it starts.
        ahead: Vec<&'a Expectation>,
    },
    /// After a lost connection: halts the plan, and asks what was applied. Answered by `recalled`.
    Recall { plan_id: &'a PlanId },
    /// Takes back the steps from `first` on, or `only` these, as a step of the plan `by` if an agent
    /// asked for it. Answered by `undone`, after `stock`.
    Undo {
        plan_id: &'a PlanId,
        workflow: &'a WorkflowHandle,
        first: usize,
        only: Option<&'a BTreeSet<usize>>,
        by: Option<&'a PlanId>,
    },
    /// What `undo` would change now. Answered by `changes`.
    PreviewUndo { plan_id: &'a PlanId, workflow: &'a WorkflowHandle },
    /// Queues the workflow as the Run button does. Answered by `queued`.
    Queue {
        plan_id: &'a PlanId,
        workflow: &'a WorkflowHandle,
        count: u32,
        paid_types: &'a [String],
        steering: Option<&'a Steering>,
    },
    /// Unless it `is_needed`, only for scripts that have come or gone. Answered by `reloading`, or
    /// else `finished`.
    Reload { plan_id: &'a PlanId, step: usize, is_needed: bool },
    /// Answered by `tabs`.
    Tabs,
    /// Reads a saved workflow, or with `as_open` the work in its tab. Answered by `peeked`.
    Peek { file: &'a str, as_open: bool },
    /// A blank workflow if there is no `file`. Answered by `opened`.
    Open { plan_id: &'a PlanId, file: Option<&'a str> },
    /// Answered by `finished`.
    Save { plan_id: &'a PlanId, workflow: &'a WorkflowHandle, file: &'a str, replaces: bool },
    /// A save was undone: the tab of `file` becomes what it `was`. Answered by `finished`.
    Unsave { file: &'a str, was: &'a Tab, is_there: bool },
    /// Framed to `nodes`, if there are any. Answered by `picture`.
    Picture { workflow: &'a WorkflowHandle, nodes: &'a [NodeId] },
    /// Reads a saved workflow without touching the canvas. Answered by `decoded`.
    Decode { workflow: &'a Value },
    /// A whole text value, of the one selected node by default. Answered by `text`.
    ReadText { node: Option<&'a NodeId>, widget: &'a str },
}

/// Any request may also be answered by `failed`, and one that names a workflow by `not_shown`.
#[derive(Deserialize, TS)]
#[serde(tag = "answer", rename_all = "snake_case")]
pub enum Reply {
    Canvas {
        workflow: Workflow,
        update: CanvasUpdate,
    },
    Prompt {
        #[ts(as = "Value")]
        prompt: Prompt,
    },
    Specimens {
        specimens: Vec<Option<Specimen>>,
    },
    Finished,
    Reloading,
    /// By `halt`, Stop or Ctrl+Z.
    Halted,
    /// The page shows another workflow. Steps without a result were not started.
    NotShown,
    /// For `apply`: the step after the last result failed, and left nothing behind.
    Failed {
        failure: Failure,
    },
    /// `reloaded` says that the page was loaded anew since the plan began.
    Recalled {
        results: Vec<Applied>,
        reloaded: bool,
    },
    Undone {
        report: UndoReport,
        /// The later plans that changed what was kept.
        in_the_way: Vec<PlanId>,
    },
    Changes {
        changes: Vec<CanvasChange>,
    },
    /// ComfyUI may queue the valid part of a graph and refuse the rest.
    Queued {
        prompt_ids: Vec<String>,
        refusals: Vec<Refusal>,
    },
    Tabs {
        /// Empty where ComfyUI has one user.
        user: String,
        tabs: Vec<Tab>,
    },
    Peeked {
        canvas: Canvas,
    },
    Opened {
        workflow: Workflow,
    },
    Picture {
        /// Base64.
        jpeg: String,
    },
    Decoded {
        decoded: Decoded,
    },
    Text {
        text: String,
    },
}

/// The page's read-back of one step.
#[derive(Clone, Debug, Deserialize, TS)]
#[ts(optional_fields)]
pub struct Applied {
    pub index: usize,
    /// The node that the step made.
    pub node: Option<NodeIdentity>,
    /// Those that it took out of a subgraph, each by its `+N.id`.
    #[serde(default)]
    #[ts(as = "Option<Vec<(String, NodeIdentity)>>")]
    pub unpacked: Vec<(String, NodeIdentity)>,
    /// Sentences on values that the page stored otherwise than asked.
    pub adjusted: Vec<String>,
    /// What scripts changed in answer to the step.
    #[serde(default)]
    pub unplanned: Vec<CanvasChange>,
}

/// One reason why ComfyUI would not run the graph, with secrets masked.
#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct Refusal {
    pub node: Option<NodeId>,
    pub node_type: Option<String>,
    pub input: Option<String>,
    pub message: String,
}
