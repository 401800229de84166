//! The tools that read the selected node and write text into it.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Caller, Nature, Output, Tool};
use crate::canvas::graph::NodeId;
use crate::canvas::problem::ProblemKind;
use crate::canvas::secret::REDACTED;
use crate::engine::page::selection::WidgetText;
use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::lenient;
use crate::plan::proposal::Proposal;
use crate::plan::review::{Pace, PlanState};
use crate::plan::step::Step;

pub const TOOLS: &[Tool] =
    &[Tool::of::<GetSelection>(), Tool::of::<GetWidgetText>(), Tool::of::<SetWidgetText>()];

pub const LONGEST_WRITE: usize = 8192;
pub const LONGEST_READ: usize = 32_768;
const CONFIRMATION_WAIT: Duration = Duration::from_secs(3);

/// What the person has selected: one node with its values and links, or the names of several.
#[derive(Deserialize, JsonSchema)]
struct GetSelection {}

impl Call for GetSelection {
    const NAME: &'static str = "get_selection";
    const NATURE: Nature = Nature::Reads;

    async fn run(self, caller: &Caller) -> Result<Output> {
        Ok(Output::of(&caller.engine.selection()))
    }
}

/// Reads a long text widget whole, where other tools say `<truncated>`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GetWidgetText {
    widget: String,
    /// In characters.
    offset: Option<usize>,
    limit: Option<usize>,
    /// Default: the selected node.
    #[schemars(with = "Option<String>")]
    node_id: Option<Value>,
}

impl Call for GetWidgetText {
    const NAME: &'static str = "get_widget_text";
    const NATURE: Nature = Nature::Reads;

    async fn run(self, caller: &Caller) -> Result<Output> {
        let node =
            self.node_id.map(|id| NodeId::new(id.as_str().map_or(id.to_string(), str::to_owned)));
        let limit = match self.limit.unwrap_or(LONGEST_READ) {
            0 => return Err(invalid_params("`limit` must be at least 1".into())),
            limit => limit.min(LONGEST_READ),
        };
        let WidgetText { text, revision } =
            caller.engine.widget_text(node.as_ref(), &self.widget).await?;
        let (offset, total_chars) = (self.offset.unwrap_or_default(), text.chars().count());
        Ok(Output::of(&json!({
            "widget": self.widget,
            "offset": offset,
            "limit": limit,
            "total_chars": total_chars,
            // ComfyUI-AIAssistant's name for it.
            "length": total_chars,
            "truncated": offset.saturating_add(limit) < total_chars,
            "redacted": text == REDACTED,
            "revision": revision,
            "text": text.chars().skip(offset).take(limit).collect::<String>(),
        })))
    }
}

/// Replaces a text widget of the one selected node. Call get_selection first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SetWidgetText {
    widget: String,
    text: String,
    /// Its snapshot.revision.
    expected_revision: u64,
    /// Its active_page.page_id.
    expected_page: String,
}

impl Call for SetWidgetText {
    const NAME: &'static str = "set_widget_text";
    const NATURE: Nature = Nature::Changes;

    async fn run(self, Caller { engine, policy }: &Caller) -> Result<Output> {
        lenient::within("text", Some(&self.text), LONGEST_WRITE).map_err(invalid_params)?;
        let (page, workflow) = engine.write_target(&self.widget)?;
        let args = json!({
            "widget": self.widget,
            "text": self.text,
            "expected_revision": self.expected_revision,
            "expected_page": self.expected_page,
        });
        let proposal = Proposal {
            pace: Some(Pace::Instant),
            page: Some(page.to_string()),
            workflow: Some(workflow),
            ..Proposal::one_step("Edit the selected node's text", Step::new(Self::NAME, args))
        };
        let id = engine.submit(proposal, policy).await.map_err(as_refusal)?;
        let plan = engine.outcome(&id, CONFIRMATION_WAIT).await?.brief;
        let status = match plan.state {
            PlanState::Proposed => "proposed",
            PlanState::Approved | PlanState::Applying => "queued",
            PlanState::Done => "applied",
            state => {
                let cause = plan.error.unwrap_or(format!("The write was {state}."));
                let current_revision = engine.revision_of(&page);
                // A write that failed and was taken back moves the revision too.
                let is_outdated = current_revision != Some(self.expected_revision)
                    && plan.error_kind != Some(ProblemKind::StepFailed);
                let error = if is_outdated {
                    ErrorKind::Stale.because("revision mismatch").hint(cause)
                } else {
                    ErrorKind::StepFailed.because(cause)
                };
                return Err(Error { current_revision, ..error });
            }
        };
        Ok(Output::of(&json!({
            "status": status,
            "revision": engine.revision_of(&page),
            "widget": self.widget,
            "plan_id": plan.plan_id,
        })))
    }
}

/// The agent made no plan, so a problem with the step is one with its arguments.
fn as_refusal(error: Error) -> Error {
    match error.problems.first() {
        Some(problem) => {
            Error { hint: problem.hint.clone(), ..invalid_params(problem.message.clone()) }
        }
        None => error,
    }
}

fn invalid_params(cause: String) -> Error {
    ErrorKind::InvalidRequest.because(format!("invalid params: {cause}"))
}
