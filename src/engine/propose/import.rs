//! From a whole workflow to a proposal.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Origin;
use super::prepare::Prepared;
use super::surroundings::surroundings;
use crate::canvas::change::CanvasChange;
use crate::canvas::graph::{Canvas, Node, Rect};
use crate::canvas::import::{self, Script, Sent, Unreadable, Workflow, Written};
use crate::canvas::needs::{ModelSource, Needs};
use crate::canvas::problem::Problem;
use crate::canvas::problem::ProblemKind::{MissingModel, UnknownNodeType};
use crate::canvas::secret::{REDACTED, redact};
use crate::engine::Engine;
use crate::engine::missing::{Missing, Naming};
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
const MOST_PROBLEMS: usize = 100;
const NO_PLACEHOLDERS: &str = "Some of them are in legacy group nodes, which ComfyUI cannot convert \
    without them. So propose `missing.steps` first, and import afterwards.";

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Import {
    workflow: Option<Value>,
    template: Option<String>,
    file: Option<String>,
    mode: Option<ImportMode>,
    missing: Option<OnMissing>,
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

/// What becomes of a workflow with node types that are not installed.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum OnMissing {
    Refuse,
    Keep,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Imported {
    Plan {
        #[serde(flatten)]
        plan: Box<PlanView>,
        missing: Missing,
    },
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
        if let Some(id) = self.repeated(request_id.as_ref(), &fingerprint, page.as_ref().ok())? {
            let mut needs = Needs::default();
            if let Ok(page) = &page {
                needs = self.needs(&self.read_canvas(page).await?.canvas, &[]).await;
            }
            let missing = self.missing(&needs, Naming::ById).await;
            return Ok(Imported::Plan { plan: self.lasting_view(&id).await?.into(), missing });
        }
        let (mut json, mut file) = (import.workflow, given(import.file));
        if let Some(name) = &file {
            if template.is_some() || !json.as_ref().is_none_or(is_empty) {
                return Err(one_source());
            }
            let (found, name) = self.workflow_in(name, merges, policy).await?;
            (json, file) = (Some(found), Some(name));
        }
        let workflow = self.workflow(json, template.as_deref()).await?;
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
        let keeps = import.missing == Some(OnMissing::Keep);
        let (mut needs, mut catalog) = (Needs::default(), self.comfy.catalog().await?);
        let mut admit = async |nodes: Vec<Node>, sources: &[ModelSource], keeps: bool| {
            let canvas =
                Canvas { nodes, page_types: sight.canvas.page_types.clone(), ..Canvas::default() };
            needs = self.needs(&canvas, sources).await;
            match keeps || needs.types.is_empty() {
                true => {
                    Ok((self.comfy.catalog().await?, Vec::from_iter(needs.types.keys().cloned())))
                }
                false => Err(self.refusal(&needs, &sight).await),
            }
        };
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
            Workflow::Api(patch) => {
                let lacking;
                (catalog, lacking) = admit(patch.shapes(), &[], keeps).await?;
                import::add_api(&patch, &catalog, &lacking)?
            }
            Workflow::Saved(_) if merges => {
                return Err(ErrorKind::InvalidRequest.because(
                    "A merge takes API format with the canvas's own ids, as duddy_canvas_state gives \
                     it with format \"api\". Import this workflow with mode \"add\".",
                ));
            }
            Workflow::Saved(saved) => {
                let decoded = self.decode(&sight.page, &saved).await?;
                let (sources, can_keep) =
                    (ModelSource::list(&saved["models"]), decoded.grouped.is_empty());
                let nodes = decoded.nodes.iter().filter(|node| !import::is_group_node(node));
                let nodes = nodes.chain(&decoded.grouped).cloned().collect();
                (catalog, _) = admit(nodes, &sources, keeps && can_keep).await.map_err(
                    |error| match can_keep {
                        true => error,
                        false => error.hint(NO_PLACEHOLDERS),
                    },
                )?;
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
        proposal
            .steps
            .extend(file.map(|file| Step::new("note", serde_json::json!({"read_from": file}))));
        proposal.workflow = Some(sight.workflow.handle);
        let missing = self.missing(&needs, Naming::ByImportedRef).await;
        let id =
            self.submit_from(Origin { fingerprint, secrets, moulds }, proposal, policy).await?;
        Ok(Imported::Plan { plan: self.lasting_view(&id).await?.into(), missing })
    }

    /// All that must be installed is listed at once, each thing once.
    async fn refusal(&self, needs: &Needs, sight: &Sight) -> Error {
        let missing = self.missing(needs, Naming::NotAtAll).await;
        let catalog = self.comfy.catalog().await.unwrap_or_default();
        let types =
            missing.packs.iter().flat_map(|pack| pack.types.iter().map(|name| (name, &pack.id)));
        let types = types.take(MOST_PROBLEMS).map(|(name, pack)| {
            let problem =
                Problem::new(0, UnknownNodeType, format!("There is no node type `{name}`."));
            problem.hint(match pack {
                Some(pack) => format!("It comes with {pack}."),
                None => catalog.nearest(name, &sight.canvas.page_types),
            })
        });
        let models = missing.models.iter().map(|model| {
            Problem::new(0, MissingModel, format!("The model {:?} is not installed.", model.name))
        });
        let message = format!(
            "This ComfyUI lacks {} node type(s) and {} model(s) that the workflow needs. No plan was \
             made. Import it with missing \"keep\", then propose `missing.steps`.",
            needs.types.len(),
            missing.models.len(),
        );
        let (problems, missing) = (types.chain(models).collect(), Some(json!(missing).into()));
        Error { problems, missing, ..ErrorKind::InvalidSteps.because(message) }
    }

    async fn workflow(&self, json: Option<Value>, template: Option<&str>) -> Result<Workflow> {
        let json = match (json, template) {
            (Some(json), None) => json,
            (json, Some(name)) if json.as_ref().is_none_or(is_empty) => {
                self.comfy.template(name).await?.get().into()
            }
            _ => return Err(one_source()),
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

fn is_empty(json: &Value) -> bool {
    *json == "" || json.as_object().is_some_and(|it| it.is_empty())
}

fn one_source() -> Error {
    ErrorKind::InvalidRequest.because("Give either `workflow` or `template`, or a `file`.")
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

/// A text that is secret in one place of a workflow is withheld wherever else it stands.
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
