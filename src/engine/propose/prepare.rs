//! Tries a proposal's steps without applying any: what each would do, and all that is wrong.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::json;

use crate::canvas::catalog::Catalog;
use crate::canvas::change::{CanvasChange, NodeLabel};
use crate::canvas::graph::{Canvas, NodeIdentity, Rect};
use crate::canvas::problem::{Problem, ProblemKind};
use crate::canvas::simulation::{Context, Simulated, Simulation};
use crate::engine::Engine;
use crate::engine::page::sight::Sight;
use crate::engine::record::{Action, Plan};
use crate::engine::state::State;
use crate::engine::store::history::{Refs, Writes};
use crate::packs::{self, PackStep};
use crate::plan::change::{Change, Effect, Effects, FileChange, HostChange, What};
use crate::plan::error::Result;
use crate::plan::id::{PlanId, WorkflowHandle};
use crate::plan::policy::Policy;
use crate::plan::step::{Intent, Step, invalid};

/// Steps whose arguments have been read. One that could not be has a problem and no intent.
pub struct Draft<'a> {
    steps: &'a [Step],
    intents: Vec<Option<Intent>>,
    pub problems: Vec<Problem>,
}

#[derive(Default)]
pub struct Prepared {
    /// One for each step, unless there are problems.
    pub actions: Vec<Action>,
    pub changes: Vec<Change>,
    pub effects: Effects,
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
    pub refs: IndexMap<String, NodeIdentity>,
    pub names_existing_nodes: bool,
    undoes_files: bool,
}

/// The simulation's outcome, and the paid nodes at each `execute` and at the end.
pub struct OnCanvas {
    pub simulated: Simulated,
    paid: BTreeMap<usize, Vec<NodeLabel>>,
}

impl<'a> Draft<'a> {
    pub fn read(steps: &'a [Step], policy: &Policy) -> Result<Self> {
        let mut problems = Vec::new();
        let mut intents = Vec::with_capacity(steps.len());
        for (index, step) in steps.iter().enumerate() {
            let intent = step.intent(index).map_err(|problem| problems.push(problem)).ok();
            policy.check_step(&step.kind, &step.args).map_err(|error| {
                error.kind.because(format!("Step {}: {}", index + 1, error.message))
            })?;
            intents.push(intent);
        }
        Ok(Self { steps, intents, problems })
    }

    pub fn intents(&self) -> impl Iterator<Item = (usize, &Intent)> {
        self.intents
            .iter()
            .enumerate()
            .filter_map(|(index, intent)| Some((index, intent.as_ref()?)))
    }

    /// A plan of notes alone is narration for the person, so it needs their page too.
    pub fn needs_canvas(&self) -> bool {
        self.edits_or_runs() || self.intents().all(|(_, intent)| matches!(intent, Intent::Note))
    }

    fn edits_or_runs(&self) -> bool {
        self.intents().any(|(_, intent)| matches!(intent, Intent::Edit(_) | Intent::Execute { .. }))
    }

    pub fn rollbacks(&self) -> impl Iterator<Item = &PlanId> {
        self.intents().filter_map(|(_, intent)| match intent {
            Intent::Rollback { plan_id } => Some(plan_id),
            _ => None,
        })
    }

    pub fn expected_selections(&self) -> impl Iterator<Item = (Option<u64>, Option<&str>)> {
        self.intents().filter_map(|(_, intent)| match intent {
            Intent::Edit(edit) => Some(edit.expected_selection()),
            _ => None,
        })
    }

    fn simulate(&self, canvas: &Canvas, catalog: &Catalog, context: Context<'_>) -> OnCanvas {
        let mut simulation = Simulation::new(canvas, catalog, context);
        let mut paid = BTreeMap::new();
        for (index, intent) in self.intents.iter().enumerate() {
            match intent {
                Some(Intent::Edit(edit)) => simulation.step(index, edit),
                Some(Intent::Execute { .. }) => drop(paid.insert(index, simulation.paid_nodes())),
                Some(_) => {}
                None => simulation.skip(index, &self.steps[index].args),
            }
        }
        if canvas.auto_queue.is_some() {
            paid.insert(self.steps.len(), simulation.paid_nodes());
        }
        OnCanvas { simulated: simulation.finish(), paid }
    }
}

impl Prepared {
    /// Whether landing on another workflow than the agent saw would hit other nodes, or cost money.
    pub fn is_for_one_workflow(&self) -> bool {
        let pays = |change: &Change| match &change.what {
            What::Host(HostChange::Run { paid, .. }) => {
                paid.iter().any(|node| !node.id.is_planned())
            }
            _ => false,
        };
        self.names_existing_nodes || self.changes.iter().any(pays)
    }

    pub fn check_policy(&self, policy: &Policy) -> Result<()> {
        policy.check_effects(&self.effects)?;
        if self.undoes_files {
            policy.check_call("node_pack", Some(&json!("write")))?;
        }
        Ok(())
    }

    fn change(&mut self, step: usize, change: HostChange) {
        self.changes.push(Change { step, what: What::Host(change) });
    }
}

impl Engine {
    pub(in crate::engine) async fn prepare(
        &self,
        draft: Draft<'_>,
        sight: Option<&Sight>,
        imported: bool,
    ) -> Result<Prepared> {
        let empty = Canvas::default();
        let canvas = sight.map_or(&empty, |sight| &sight.canvas);
        let OnCanvas { mut simulated, mut paid } =
            self.simulate(&draft, canvas, sight, imported).await?;
        let mut pack_steps = self.prepare_pack_steps(&draft).await;
        let writes = self.shared.read(|state| state.history.writes())?;

        let births: BTreeMap<_, _> =
            canvas.nodes.iter().map(|node| (&node.id, node.birth)).collect();
        let identify = |(name, id)| {
            (name, NodeIdentity { birth: births.get(&id).copied().unwrap_or_default(), id })
        };
        let on_canvas = |(step, change)| Change { step, what: What::Canvas(change) };
        let mut prepared = Prepared {
            changes: simulated.changes.into_iter().map(on_canvas).collect(),
            problems: [draft.problems.clone(), simulated.problems].concat(),
            warnings: simulated.warnings,
            refs: simulated.refs.into_iter().map(identify).collect(),
            names_existing_nodes: simulated.names_existing_nodes,
            ..Prepared::default()
        };
        for (index, intent) in draft.intents() {
            let action = match intent {
                Intent::Note if sight.is_none() => Ok(Action::Nothing),
                Intent::Edit(_) | Intent::Note => {
                    Ok(Action::Canvas(simulated.steps.remove(&index).unwrap_or_default()))
                }
                Intent::Execute { count } => {
                    let paid = paid.remove(&index).unwrap_or_default();
                    prepared.change(index, HostChange::Run { count: *count, paid });
                    Ok(Action::Execute { count: *count })
                }
                Intent::Interrupt { prompt_id } => {
                    let follows_a_run =
                        prepared.actions.iter().any(|it| matches!(it, Action::Execute { .. }));
                    self.prepare_interrupt(index, prompt_id.as_ref(), follows_a_run, &mut prepared)
                }
                Intent::Restart if index + 1 < draft.steps.len() => {
                    Err(invalid(index, "`restart` must be the last step"))
                }
                Intent::Restart => {
                    prepared.change(index, HostChange::Restart { writes: written(&writes, None) });
                    self.comfy
                        .can_restart()
                        .map(|()| Action::Restart)
                        .map_err(|cause| invalid(index, cause.to_string()))
                }
                Intent::NodePack => match pack_steps.remove(&index) {
                    Some(step) => {
                        step.map(|step| take_pack_step(index, step, &writes, &mut prepared))
                    }
                    None => continue,
                },
                Intent::Rollback { plan_id } => {
                    let changes = self.preview_undo(plan_id, sight).await?;
                    prepared.undoes_files |= changes.iter().any(|it| it.effect() == Effect::File);
                    prepared
                        .changes
                        .extend(changes.into_iter().map(|what| Change { step: index, what }));
                    Ok(Action::Rollback { plan_id: plan_id.clone() })
                }
            };
            match action {
                Ok(action) => prepared.actions.push(action),
                Err(problem) => prepared.problems.push(problem),
            }
        }

        // Auto-queue runs the graph as the plan leaves it, unless the plan has just done that itself.
        let last_step = |test: fn(&What) -> bool| {
            prepared.changes.iter().filter(|change| test(&change.what)).map(|it| it.step).max()
        };
        let last_edit = last_step(|what| matches!(what, What::Canvas(_)));
        let last_run = last_step(|what| matches!(what, What::Host(HostChange::Run { .. })));
        if let Some(count) = canvas.auto_queue.filter(|_| last_edit > last_run) {
            let paid = paid.remove(&draft.steps.len()).unwrap_or_default();
            prepared.change(draft.steps.len() - 1, HostChange::Run { count, paid });
        }
        prepared.effects.extend(prepared.changes.iter().map(|change| change.what.effect()));
        prepared.changes.sort_by_key(|change| change.step);
        prepared.problems.sort_by_key(|problem| problem.step);
        Ok(prepared)
    }

    /// A model or a node type may have been added a moment ago, so what is doubted is fetched once more.
    pub(in crate::engine) async fn simulate(
        &self,
        draft: &Draft<'_>,
        canvas: &Canvas,
        sight: Option<&Sight>,
        missing_files_warn: bool,
    ) -> Result<OnCanvas> {
        let needs_catalog = draft.edits_or_runs() || canvas.auto_queue.is_some();
        let catalog = if needs_catalog { self.comfy.catalog().await? } else { Arc::default() };
        let run = |catalog: &Catalog| {
            let (refs, reserved) = self.shared.read(|state| surroundings(state, sight))?;
            let context = Context { refs: &refs, reserved: &reserved, missing_files_warn };
            Ok(draft.simulate(canvas, catalog, context))
        };
        let first: Result<OnCanvas> = run(&catalog);
        match &first {
            Ok(OnCanvas { simulated, .. }) if !simulated.doubted_types.is_empty() => {
                run(&*self.comfy.refresh_types(&simulated.doubted_types).await)
            }
            _ => first,
        }
    }

    async fn prepare_pack_steps(
        &self,
        draft: &Draft<'_>,
    ) -> BTreeMap<usize, std::result::Result<PackStep, Problem>> {
        let wanted = draft.intents().filter(|(_, intent)| matches!(intent, Intent::NodePack));
        let requests: Vec<_> = wanted
            .map(|(index, _)| (index, packs::Request::parse(&draft.steps[index].args)))
            .collect();
        if requests.is_empty() {
            return BTreeMap::new();
        }
        self.with_packs(|packs| {
            let mut overlay = packs.draft();
            let tried = requests.into_iter().map(|(index, request)| {
                let step = request.and_then(|request| overlay.prepare(request));
                (index, step.map_err(|error| invalid(index, error.to_string())))
            });
            tried.collect()
        })
        .await
    }

    fn prepare_interrupt(
        &self,
        index: usize,
        prompt_id: Option<&String>,
        follows_a_run: bool,
        prepared: &mut Prepared,
    ) -> std::result::Result<Action, Problem> {
        let prompt_ids = self.shared.read(|state| state.runs_to_interrupt(prompt_id));
        if prompt_ids.is_empty() && (prompt_id.is_some() || !follows_a_run) {
            let cause = "no plan queued such a run, and only those can be cancelled";
            let hint = "Ask the person to cancel it in ComfyUI.";
            return Err(Problem::new(index, ProblemKind::InvalidValue, cause).hint(hint));
        }
        prepared.change(index, HostChange::Interrupt { prompt_ids });
        Ok(Action::Interrupt { prompt_id: prompt_id.cloned() })
    }
}

fn take_pack_step(
    index: usize,
    step: PackStep,
    writes: &Writes,
    prepared: &mut Prepared,
) -> Action {
    for mut change in step.changes() {
        if let HostChange::Verify { pack, writes: shown } = &mut change {
            *shown = written(writes, Some(pack));
        }
        prepared.change(index, change);
    }
    prepared.effects.extend(step.effects());
    Action::Pack(Box::new(step))
}

/// The writes to one pack, or to all.
pub fn written(writes: &Writes, pack: Option<&str>) -> Vec<FileChange> {
    writes.iter().map(|(_, file)| file).filter(|file| file.is_in(pack)).cloned().collect()
}

/// The refs of earlier plans on this workflow, and where unfinished ones will put their nodes.
pub(in crate::engine) fn surroundings(
    state: &State,
    sight: Option<&Sight>,
) -> Result<(Refs, Vec<Rect>)> {
    let Some(Sight { workflow, .. }) = sight else { return Ok(Default::default()) };
    let changes = unfinished_on(state, &workflow.handle).flat_map(|plan| &plan.review.changes);
    let reserved = changes.filter_map(|change| match &change.what {
        What::Canvas(CanvasChange::AddNode { area, .. }) => Some(*area),
        _ => None,
    });
    Ok((refs_on(state, &workflow.handle)?, reserved.collect()))
}

pub(in crate::engine) fn refs_on(state: &State, workflow: &WorkflowHandle) -> Result<Refs> {
    let mut refs = state.history.refs(workflow)?;
    let given = unfinished_on(state, workflow).flat_map(Plan::resolved_refs);
    refs.extend(given.map(|(name, node)| (name.clone(), node)));
    Ok(refs)
}

fn unfinished_on<'a>(
    state: &'a State,
    workflow: &WorkflowHandle,
) -> impl Iterator<Item = &'a Plan> {
    state.unfinished().filter(move |plan| plan.workflow() == Some(workflow))
}
