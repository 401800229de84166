//! From a whole workflow to a proposal.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Origin;
use super::prepare::{Prepared, surroundings};
use crate::canvas::change::CanvasChange;
use crate::canvas::graph::Rect;
use crate::canvas::import::{self, Script, Sent, Unreadable, Workflow, Written};
use crate::canvas::problem::ProblemKind::{MissingModel, UnknownNodeType};
use crate::canvas::secret::{REDACTED, redact};
use crate::engine::Engine;
use crate::engine::page::sight::Sight;
use crate::engine::view::PlanView;
use crate::plan::change::What;
use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::policy::Policy;
use crate::plan::proposal::{MOST_STEPS, Proposal};
use crate::plan::review::Pace;
use crate::plan::step::Step;
use crate::plan::token::Digest;

const MOST_REMARKS: usize = 20;
const LONGEST_REMARK: usize = 300;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Import {
    workflow: Option<Value>,
    template: Option<String>,
    mode: Option<ImportMode>,
    title: Option<String>,
    pace: Option<Pace>,
    #[serde(skip_serializing)]
    request_id: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum ImportMode {
    Add,
    Merge,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Imported {
    Plan(Box<PlanView>),
    Unchanged(Unchanged),
}

/// A merge that finds no difference makes no plan, and troubles nobody.
#[derive(Serialize)]
pub struct Unchanged {
    plan_id: (),
    step_count: usize,
    changes: [(); 0],
    notes: Option<String>,
    next: &'static str,
}

impl From<Unreadable> for Error {
    fn from(error: Unreadable) -> Self {
        ErrorKind::InvalidRequest.because(error.to_string())
    }
}

impl Engine {
    /// Returns once the plan is proposed.
    pub async fn import(&self, import: Import, policy: &Policy) -> Result<Imported> {
        // The steps depend on the canvas, which the first try may have changed.
        let fingerprint = Digest::of(&import);
        // Some clients fill every optional field with something empty.
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let (template, request_id) = (given(import.template), given(import.request_id));
        let merges = import.mode == Some(ImportMode::Merge);
        let page = self.find_page(None, None);
        if let Some(plan) = self.repeated(request_id.as_ref(), &fingerprint, page.as_ref().ok())? {
            return Ok(Imported::Plan(plan.into()));
        }
        let workflow = self.workflow(import.workflow, template.as_deref()).await?;
        let title = given(import.title).unwrap_or_else(|| match &template {
            Some(name) => format!("Import the template {name}"),
            None if merges => "Merge changes into the workflow".into(),
            None => "Import a workflow".into(),
        });
        let mut proposal = Proposal {
            title,
            pace: import.pace,
            request_id,
            imported: true,
            ..Proposal::default()
        };

        let sight = self.read_canvas(&page?).await?;
        let catalog = self.comfy.catalog().await?;
        let Script { steps, remarks, secrets, moulds } = match workflow {
            Workflow::Api(mut patch) if merges => {
                self.check_last_look(&sight, &proposal)?;
                // A graph that gives no prompt can still be mended by a merge.
                if let Ok(prompt) = self.read_prompt(&sight).await {
                    let told = self.told_prompt(&sight.page);
                    let told = told.as_ref().map(|(prompt, canvas)| Sent { prompt, canvas });
                    patch.leave_out_repeats(Sent { prompt: &prompt, canvas: &sight.canvas }, told);
                }
                import::merge(&patch, &sight.canvas, &catalog)?
            }
            Workflow::Api(patch) => import::add_api(&patch, &catalog)?,
            Workflow::Saved(_) if merges => {
                return Err(ErrorKind::InvalidRequest.because(
                    "A merge takes API format with the canvas's own ids, as duddy_canvas_state gives \
                     it with format \"api\". Import this workflow with mode \"add\".",
                ));
            }
            Workflow::Saved(saved) => {
                let decoded = self.decode(&sight.page, &saved).await?;
                import::add_saved(decoded, &catalog, &sight.canvas, self.taken(&sight)?)
            }
        };
        proposal.notes = notes(Vec::from_iter(remarks));
        match (steps.is_empty(), merges) {
            (false, _) => {}
            (true, true) => return Ok(Imported::Unchanged(Unchanged::new(proposal.notes))),
            (true, false) => {
                return Err(ErrorKind::InvalidRequest
                    .because("The workflow has no nodes to add. Send one that has."));
            }
        }
        let step =
            |Written { kind, args, title }| Step { title: Some(title), ..Step::new(kind, args) };
        proposal.steps = steps.into_iter().map(step).collect();
        proposal.workflow = Some(sight.workflow.handle);
        let plan =
            self.propose_from(Origin { fingerprint, secrets, moulds }, proposal, policy).await?;
        Ok(Imported::Plan(plan.into()))
    }

    async fn workflow(&self, json: Option<Value>, template: Option<&str>) -> Result<Workflow> {
        let is_empty =
            |json: &Value| *json == "" || json.as_object().is_some_and(|it| it.is_empty());
        let json = match (json, template) {
            (Some(json), None) => json,
            (json, Some(name)) if json.as_ref().is_none_or(is_empty) => {
                self.comfy.template(name).await?.get().into()
            }
            _ => {
                return Err(
                    ErrorKind::InvalidRequest.because("Give either `workflow` or `template`.")
                );
            }
        };
        let workflow = Workflow::read(json)?;
        match workflow.node_count() {
            0..=MOST_STEPS => Ok(workflow),
            count => Err(ErrorKind::TooLarge.because(format!(
                "The workflow has {count} nodes, and a plan may have {MOST_STEPS} steps. Import it in parts."
            ))),
        }
    }

    /// The part of the root graph that is in use, or will be once waiting plans are applied.
    fn taken(&self, sight: &Sight) -> Result<Option<Rect>> {
        let (_, reserved) = self.shared.read(|state| surroundings(state, Some(sight)))?;
        let nodes = sight.canvas.nodes.iter().filter(|node| node.id.parent().is_none());
        let groups = sight.canvas.groups.iter().filter(|it| it.parent.is_none()).map(|it| it.area);
        Ok(Rect::around(nodes.map(|node| node.area).chain(groups).chain(reserved)))
    }
}

impl Unchanged {
    fn new(notes: Option<String>) -> Self {
        let next = "Nothing differs from the canvas, so no plan was made.";
        Self { plan_id: (), step_count: 0, changes: [], notes, next }
    }
}

fn notes(remarks: Vec<String>) -> Option<String> {
    let shown = remarks.iter().take(MOST_REMARKS);
    let mut lines: Vec<String> =
        shown.map(|it| it.chars().take(LONGEST_REMARK).collect()).collect();
    if remarks.len() > MOST_REMARKS {
        lines.push(format!("And {} more like these.", remarks.len() - MOST_REMARKS));
    }
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// Why an import cannot be made. All that must be installed is listed at once, each thing once.
pub(in crate::engine) fn refusal(Prepared { mut problems, warnings, .. }: Prepared) -> Error {
    if problems.iter().all(|problem| problem.kind != UnknownNodeType) {
        return Error::invalid_steps(problems);
    }
    let mut listed = HashSet::new();
    problems.retain(|it| it.kind == UnknownNodeType && listed.insert(it.message.clone()));
    let types = problems.len();
    problems.extend(warnings.into_iter().filter(|it| it.kind == MissingModel));
    let message = format!(
        "This ComfyUI lacks {types} node type(s) and {} model(s) that the workflow needs. No plan \
         was made. Ask the person to install the nodes, then import again; models can follow later.",
        problems.len() - types
    );
    Error { problems, ..ErrorKind::InvalidSteps.because(message) }
}

/// A subgraph's own name for a widget may be all that marks a secret, and an import opens subgraphs.
pub(in crate::engine) fn withhold(secrets: HashSet<String>, prepared: &mut Prepared) {
    let mask = |value: &mut Value| redact(value, &|text| secrets.contains(text));
    for change in &mut prepared.changes {
        if let What::Canvas(CanvasChange::SetValue { new, words, .. }) = &mut change.what {
            mask(new);
            if *new == REDACTED {
                words.clear();
            }
        }
    }
    prepared.secrets.extend(secrets);
}
