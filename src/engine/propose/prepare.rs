//! Tries a proposal's steps without applying any: what each would do, and all that is wrong.

use std::collections::{BTreeMap, HashSet};

use serde_json::json;

use super::parsed::Parsed;
use super::simulate::OnCanvas;
use crate::canvas::aim::Aim;
use crate::canvas::edit::Edit;
use crate::canvas::graph::{Canvas, NodeIdentity};
use crate::canvas::op::{Expectation, Op};
use crate::canvas::problem::Problem;
use crate::canvas::specimen::Moulds;
use crate::engine::Engine;
use crate::engine::files::Loads;
use crate::engine::kinds::kind::{Refusal, Trial};
use crate::engine::kinds::rest::Rest;
use crate::engine::kinds::{Action, Intent};
use crate::engine::page::sight::Sight;
use crate::engine::record::Refs;
use crate::fetch::Remote;
use crate::plan::change::{Change, Effect, Effects, HostChange, What};
use crate::plan::error::Result;
use crate::plan::filing::Act;
use crate::plan::parts::{self, Part, Traits};
use crate::plan::policy::Policy;
use crate::plan::step::invalid;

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

impl Parsed<'_> {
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
