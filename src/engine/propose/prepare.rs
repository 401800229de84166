//! Tries a proposal's steps without applying any: what each would do, and all that is wrong.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::canvas::aim::Aim;
use crate::canvas::catalog::Catalog;
use crate::canvas::edit::Edit;
use crate::canvas::graph::{Canvas, NodeIdentity, Rect};
use crate::canvas::op::{Expectation, Op};
use crate::canvas::price::PaidNode;
use crate::canvas::problem::Problem;
use crate::canvas::simulation::{Amendment, Context, Simulated, Simulation};
use crate::canvas::specimen::{Moulds, Specimens};
use crate::engine::Engine;
use crate::engine::files::Loads;
use crate::engine::kinds::kind::{Refusal, Trial};
use crate::engine::kinds::rest::Rest;
use crate::engine::kinds::{Action, Intent};
use crate::engine::page::sight::Sight;
use crate::engine::record::{Plan, Refs};
use crate::engine::state::State;
use crate::fetch::Remote;
use crate::plan::change::{Change, Effect, Effects, HostChange, What};
use crate::plan::error::Result;
use crate::plan::filing::Act;
use crate::plan::id::{PlanId, WorkflowHandle};
use crate::plan::parts::{self, Part, Traits};
use crate::plan::policy::{Policy, Terms};
use crate::plan::step::{Step, invalid};

/// A widget that a value brings may bring others in turn.
const MOST_PASSES: usize = 5;

/// Steps whose arguments have been read. One that could not be has a problem and no intent.
pub struct Parsed<'a> {
    steps: &'a [Step],
    intents: Vec<Option<Intent>>,
    pub problems: Vec<Problem>,
    terms: Terms,
    /// Set if these are the steps that a plan under way has left.
    pub plan: Option<&'a PlanId>,
    pub pins: Pins,
}

/// What is settled when a plan is tried again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pins {
    /// The [`surroundings`] as they were at the proposal.
    pub surroundings: Option<(Refs, Vec<Rect>)>,
    pub remotes: BTreeMap<usize, Remote>,
    pub amended: Vec<Amendment>,
    /// A note stands in for each of these steps.
    pub left_out: BTreeSet<usize>,
}

/// What each edit expects, by its step.
pub type Expects = BTreeMap<usize, Vec<Expectation>>;

#[derive(Default)]
pub struct Prepared {
    /// One for each step up to the first turn and one for the rest. Void if there are problems.
    pub(in crate::engine) actions: Vec<Action>,
    /// Of the edits after the first turn.
    foreseen: Expects,
    pub remotes: BTreeMap<usize, Remote>,
    pub traits: Vec<Traits>,
    pub parts: Vec<Part>,
    pub changes: Vec<Change>,
    pub effects: Effects,
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
    pub refs: Refs,
    pub secrets: HashSet<String>,
    pub names_existing_nodes: bool,
    calls: Vec<(&'static str, &'static str)>,
}

/// The simulation's outcome, and the paid nodes at each `execute` and at the end.
pub struct OnCanvas {
    pub simulated: Simulated,
    paid: BTreeMap<usize, Vec<PaidNode>>,
}

impl<'a> Parsed<'a> {
    pub fn read(steps: &'a [Step], policy: &Policy) -> Result<Self> {
        let mut problems = Vec::new();
        let mut intents = Vec::with_capacity(steps.len());
        for (index, step) in steps.iter().enumerate() {
            let intent = Intent::read(index, step).map_err(|problem| problems.push(problem)).ok();
            policy.check_step(&step.kind, &step.args).map_err(|error| {
                error.kind.because(format!("Step {}: {}", index + 1, error.message))
            })?;
            // Preparing it asks another host, which a caller that may not download must not cause.
            if matches!(intent, Some(Intent::DownloadModel(_))) {
                policy.check_effects(&[Effect::Download].into())?;
            }
            intents.push(intent);
        }
        Ok(Self {
            steps,
            intents,
            problems,
            terms: policy.terms(),
            plan: None,
            pins: Pins::default(),
        })
    }

    pub(in crate::engine) fn intents(&self) -> impl Iterator<Item = (usize, &Intent)> {
        self.intents
            .iter()
            .enumerate()
            .filter_map(|(index, intent)| Some((index, intent.as_ref()?)))
    }

    /// A plan of notes alone is narration for the person, so it needs their page too.
    pub fn needs_canvas(&self) -> bool {
        self.edits_or_runs() || self.intents().all(|(_, intent)| matches!(intent, Intent::Note(_)))
    }

    fn edits_or_runs(&self) -> bool {
        self.intents().any(|(_, intent)| intent.is_on_page())
    }

    pub fn rollbacks(&self) -> impl Iterator<Item = &PlanId> {
        self.intents().filter_map(|(_, intent)| match intent {
            Intent::Rollback(args) => Some(&args.plan_id),
            _ => None,
        })
    }

    pub fn expected_selections(&self) -> impl Iterator<Item = (Option<u64>, Option<&str>)> {
        self.intents().filter_map(|(_, intent)| match intent {
            Intent::Edit(edit) => Some(edit.expected_selection()),
            _ => None,
        })
    }

    /// The step after the first turn, if there is one.
    fn first_foreseen(&self) -> Option<usize> {
        let turn = self.intents().find(|(_, intent)| intent.turns());
        turn.map(|(index, _)| index + 1).filter(|next| *next < self.steps.len())
    }

    /// What is prepared of the steps after a turn served only to show them.
    fn set_aside_foreseen(
        &self,
        Prepared { actions, foreseen, .. }: &mut Prepared,
        canvas: &Canvas,
    ) {
        let Some(first) = self.first_foreseen().filter(|it| *it < actions.len()) else { return };
        foreseen.extend((first..).zip(actions.drain(first..)).filter_map(|(index, action)| {
            match action {
                Action::Canvas(step) => Some((index, step.expects)),
                _ => None,
            }
        }));
        let rest = Rest {
            expects: foreseen.values().flatten().cloned().collect(),
            amended: self.pins.amended.clone(),
            left_out: self.pins.left_out.clone(),
            steps: self.steps[first..].to_vec(),
            selected: canvas.selected.clone(),
            terms: self.terms.clone(),
        };
        actions.push(Action::Rest(rest.into()));
    }

    fn simulate(&self, canvas: &Canvas, catalog: &Catalog, context: Context<'_>) -> OnCanvas {
        let mut simulation = Simulation::new(canvas, catalog, context);
        simulation.amend(&self.pins.amended);
        let mut paid = BTreeMap::new();
        for (index, intent) in self.intents.iter().enumerate() {
            match intent {
                Some(Intent::Edit(edit)) => simulation.step(index, edit),
                Some(Intent::Execute(args)) => {
                    paid.insert(index, simulation.aim(index, &args.to, &args.sweep));
                    simulation.check_runnable(index);
                    simulation.run();
                }
                Some(Intent::OpenWorkflow(_)) => {}
                Some(intent) if intent.turns() && index + 1 < self.steps.len() => simulation.turn(),
                Some(Intent::InstallPack(_)) => simulation.expect_pack(),
                Some(Intent::DownloadModel(args)) => {
                    args.file().into_iter().for_each(|file| simulation.expect_model(file));
                }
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
    /// What each edit expects, with its step.
    pub fn expects(&self) -> impl Iterator<Item = (usize, &[Expectation])> {
        let prepared = self.actions.iter().enumerate().filter_map(|(index, action)| match action {
            Action::Canvas(step) => Some((index, &step.expects[..])),
            _ => None,
        });
        prepared.chain(self.foreseen.iter().map(|(index, expects)| (*index, &expects[..])))
    }

    /// Whether landing on another workflow than the agent saw would hit other nodes, or cost money.
    pub fn is_for_one_workflow(&self) -> bool {
        let pays = |change: &Change| match &change.what {
            What::Host(HostChange::Run { paid, .. }) => {
                paid.iter().any(|paid| !paid.node.id.is_planned())
            }
            _ => false,
        };
        // What follows an opening is for the workflow that it opens.
        let mut before = self.changes.iter().take_while(|it| it.what.act() != Some(Act::Open));
        let saves = |change: &Change| matches!(change.what.act(), Some(Act::Save | Act::Replace));
        self.names_existing_nodes || before.any(|change| pays(change) || saves(change))
    }

    pub fn check_policy(&self, policy: &Policy) -> Result<()> {
        policy.check_effects(&self.effects)?;
        self.calls
            .iter()
            .try_for_each(|(tool, action)| policy.check_call(tool, Some(&json!(action))))
    }
}

impl Engine {
    pub(in crate::engine) async fn prepare(
        &self,
        mut parsed: Parsed<'_>,
        sight: Option<&Sight>,
        imported: Option<&Moulds>,
    ) -> Result<Prepared> {
        let empty = Canvas::default();
        // First, since it may drop the later steps.
        let opened = self.foresee_opening(&mut parsed, sight).await?;
        let loads = self.find_inputs(&mut parsed).await;
        let canvas = opened.as_ref().or(sight).map_or(&empty, |sight| &sight.canvas);
        let OnCanvas { mut simulated, paid } =
            self.simulate(&parsed, canvas, sight.filter(|_| opened.is_none()), imported).await?;
        for (index, copy) in loads.copies {
            simulated.steps.entry(index).or_default().copy = Some(copy.into());
        }
        if opened.is_some() {
            // Its nodes are made anew when it is opened.
            simulated.steps.values_mut().for_each(|step| step.expects.clear());
            simulated.names_existing_nodes = false;
        }

        let births: BTreeMap<_, _> =
            canvas.nodes.iter().map(|node| (&node.id, node.birth)).collect();
        let identify = |(name, id)| {
            (name, NodeIdentity { birth: births.get(&id).copied().unwrap_or_default(), id })
        };
        // Changes that cancel out are still made, one after the other.
        let is_quiet_edit = simulated.changes.is_empty() && simulated.edits;
        let mut prepared = Prepared {
            changes: simulated.changes.into_iter().map(Change::from).collect(),
            problems: [parsed.problems.clone(), simulated.problems].concat(),
            warnings: simulated.warnings,
            secrets: simulated.secrets,
            refs: simulated.refs.into_iter().map(identify).collect(),
            names_existing_nodes: simulated.names_existing_nodes,
            effects: is_quiet_edit.then_some(Effect::Edit).into_iter().collect(),
            ..Prepared::default()
        };
        prepared.changes.extend(loads.changes);
        prepared.problems.extend(loads.problems);
        prepared.effects.extend(loads.effects);
        let mut trial = Trial {
            engine: self,
            sight,
            step: 0,
            step_count: parsed.steps.len(),
            plan: parsed.plan,
            is_foreseen: false,
            changes: Vec::new(),
            calls: Vec::new(),
            paid,
            steerings: simulated.steerings,
            remotes: parsed.pins.remotes.clone(),
            files: None,
        };
        for (index, intent) in parsed.intents() {
            trial.step = index;
            prepared.actions.resize_with(index, || Action::LeftOut);
            let is_narration = matches!(intent, Intent::Note(_)) && sight.is_some();
            match intent.prepare(&mut trial).await {
                Ok(_) if parsed.pins.left_out.contains(&index) => {
                    prepared.actions.push(Action::LeftOut)
                }
                Ok(Some(step)) if !is_narration => prepared.actions.push(Action::Host(step)),
                Ok(_) => {
                    let step = simulated.steps.remove(&index).unwrap_or_default();
                    prepared.actions.push(Action::Canvas(step));
                }
                Err(Refusal::Step(problem)) => prepared.problems.push(problem),
                Err(Refusal::Plan(error)) => return Err(error),
            }
            trial.is_foreseen |= intent.turns();
            if matches!(intent, Intent::OpenWorkflow(_)) {
                trial.sight = opened.as_ref().or(sight);
            }
        }
        let Trial { changes, calls, mut paid, remotes, .. } = trial;
        prepared.changes.extend(changes);
        prepared.calls = calls;
        prepared.remotes = remotes;
        let traits = |(step, intent): (_, &Option<Intent>)| Traits {
            named: simulated.named.remove(&step).unwrap_or_default(),
            is_note: matches!(intent, Some(Intent::Note(_))),
            is_groundwork: intent.as_ref().is_some_and(Intent::turns),
            ..traits_of(prepared.actions.get(step))
        };
        prepared.traits = parsed.intents.iter().enumerate().map(traits).collect();
        parsed.set_aside_foreseen(&mut prepared, canvas);
        prepared.parts = parts::split(&prepared.traits, &prepared.changes, canvas);

        // Auto-queue runs the graph as the plan leaves it, unless the plan has just done that itself.
        let last_step = |test: fn(&What) -> bool| {
            prepared.changes.iter().filter(|change| test(&change.what)).map(|it| it.step).max()
        };
        let last_edit =
            last_step(|what| matches!(what, What::Canvas(_)) || what.act() == Some(Act::Open));
        let last_run = last_step(|what| matches!(what, What::Host(HostChange::Run { .. })));
        if let Some(count) = canvas.auto_queue.filter(|_| last_edit > last_run) {
            let paid = paid.remove(&parsed.steps.len()).unwrap_or_default();
            let what = What::Host(HostChange::Run { count, paid, aim: Aim::default() });
            prepared.changes.push(Change::new(parsed.steps.len() - 1, what));
        }
        prepared.effects.extend(prepared.changes.iter().flat_map(|change| change.what.effects()));
        prepared.changes.sort_by_key(|change| change.step);
        prepared.problems.sort_by_key(|problem| problem.step);
        Ok(prepared)
    }

    async fn find_inputs(&self, parsed: &mut Parsed<'_>) -> Loads {
        let mut loads = Loads::default();
        for (index, intent) in parsed.intents.iter_mut().enumerate() {
            if let Some(Intent::Edit(edit)) = intent
                && let Edit::LoadInput { file, found, .. } = &mut **edit
            {
                *found = self.find_input(index, file, &mut loads).await;
            }
        }
        loads
    }

    /// A plan edits and runs one workflow: the one that it opens, if it opens any.
    async fn foresee_opening(
        &self,
        parsed: &mut Parsed<'_>,
        sight: Option<&Sight>,
    ) -> Result<Option<Sight>> {
        let opening = parsed.intents().filter_map(|(index, intent)| match intent {
            Intent::OpenWorkflow(args) => Some((index, args)),
            _ => None,
        });
        let Some(((at, args), sight)) = opening.last().zip(sight) else { return Ok(None) };
        let is_misplaced = |(index, intent): (usize, &Intent)| match intent {
            Intent::Edit(_) | Intent::Execute(_) | Intent::OpenWorkflow(_) => index < at,
            other => matches!(other, Intent::Rollback(_)),
        };
        if parsed.intents().any(is_misplaced) {
            let cause =
                "`open_workflow` comes once, before any edit or run, and not with `rollback`";
            parsed.problems.push(invalid(at, cause).hint("Make two plans of it."));
            return Ok(None);
        }
        if at + 1 == parsed.steps.len() && sight.canvas.auto_queue.is_none() {
            return Ok(None);
        }
        let opened = args.foresee(self, sight).await?;
        if opened.is_none() {
            // The later steps are not to blame.
            parsed.intents.truncate(at + 1);
        }
        Ok(opened)
    }

    /// One pass may find that the catalog or the page could tell more: a model or a node type may have
    /// been added a moment ago, and a script decides what its node has. They are asked, and it runs again.
    async fn simulate(
        &self,
        parsed: &Parsed<'_>,
        canvas: &Canvas,
        sight: Option<&Sight>,
        imported: Option<&Moulds>,
    ) -> Result<OnCanvas> {
        let needs_catalog = parsed.edits_or_runs() || canvas.auto_queue.is_some();
        let mut catalog = if needs_catalog { self.comfy.catalog().await? } else { Arc::default() };
        let (mut specimens, no_moulds) = (Specimens::new(), Moulds::default());
        let (mut passes, mut is_refreshed) = (0, false);
        loop {
            let (refs, reserved) = match &parsed.pins.surroundings {
                Some(pinned) => pinned.clone(),
                None => self.shared.read(|state| surroundings(state, sight))?,
            };
            let context = Context {
                refs: &refs,
                reserved: &reserved,
                as_loading: imported.is_some(),
                moulds: imported.unwrap_or(&no_moulds),
                specimens: &specimens,
            };
            let tried = parsed.simulate(canvas, &catalog, context);
            let Simulated { recipes, doubted_types, .. } = &tried.simulated;
            passes += 1;
            if let Some(sight) = sight.filter(|_| !recipes.is_empty() && passes < MOST_PASSES) {
                let made = self.specimens(&sight.page, Some(recipes)).await;
                let made = made.into_iter().chain(std::iter::repeat(None));
                specimens.extend(recipes.iter().cloned().zip(made));
            } else if !doubted_types.is_empty() && !is_refreshed {
                (catalog, is_refreshed) = (self.comfy.refresh_types(doubted_types).await, true);
            } else {
                return Ok(tried);
            }
        }
    }
}

fn traits_of(action: Option<&Action>) -> Traits {
    let (ops, can_undo) = match action {
        Some(Action::Canvas(step)) => (&step.ops[..], true),
        Some(Action::Host(step)) => (&[][..], step.can_be_undone()),
        _ => (&[][..], false),
    };
    let widgets = ops.iter().filter_map(|op| match op {
        Op::SetWidget { widget, .. } => Some(widget.clone()),
        _ => None,
    });
    Traits {
        edits: !ops.is_empty(),
        widgets_written: widgets.collect(),
        can_undo,
        ..Traits::default()
    }
}

/// The refs of earlier plans on this workflow, and where unfinished ones will put their nodes.
pub(in crate::engine) fn surroundings(
    state: &State,
    sight: Option<&Sight>,
) -> Result<(Refs, Vec<Rect>)> {
    let Some(Sight { workflow, .. }) = sight else { return Ok(Default::default()) };
    let reserved = unfinished_on(state, &workflow.handle).flat_map(|plan| &plan.control.reserved);
    Ok((refs_on(state, &workflow.handle)?, reserved.copied().collect()))
}

pub(in crate::engine) fn refs_on(state: &State, workflow: &WorkflowHandle) -> Result<Refs> {
    // A full disk must not stop canvas work: a step that needs a lost ref is refused by itself.
    let mut refs = state.history.refs(workflow).unwrap_or_default();
    for plan in unfinished_on(state, workflow).filter(|plan| plan.cursor() > 0) {
        state.with_details(&plan.id, |_, details| {
            refs.extend(details.given_refs());
        })?;
    }
    Ok(refs)
}

fn unfinished_on<'a>(
    state: &'a State,
    workflow: &WorkflowHandle,
) -> impl Iterator<Item = &'a Plan> {
    state.unfinished().filter(move |plan| plan.handle() == Some(workflow))
}
