//! An agent's undo of an earlier plan.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::kind::{Job, Kind, Refusal, Setback, Trial};
use crate::canvas::simulation::correct_for_undo;
use crate::engine::results::{Outcome, Sequel};
use crate::engine::undo::Undoing;
use crate::plan::change::{Effect, HostChange, What};
use crate::plan::error::Error;
use crate::plan::id::{PlanId, PlanName};
use crate::plan::outcome::UndoReport;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Args {
    pub plan_id: PlanId,
}

#[derive(Serialize, Deserialize)]
pub struct Rollback {
    target: PlanId,
    /// Whether the proposal found the target's page. Without it, only files are restored.
    on_canvas: bool,
    /// It may undo less than this, where the person has edited since, but never anything else.
    shown: BTreeSet<String>,
}

#[derive(Serialize)]
struct RolledBack<'a> {
    plan_id: &'a PlanId,
    rollback: &'a UndoReport,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    in_the_way: &'a [PlanName],
}

impl Kind for Rollback {
    const HELP: &str = "{plan_id}";

    type Args = Args;

    async fn prepare(Args { plan_id }: &Args, trial: &mut Trial<'_>) -> Result<Self, Refusal> {
        let changes = trial.engine.preview_undo(plan_id, trial.sight).await?;
        if changes.iter().any(|change| change.effect() == Effect::File && change.act().is_none()) {
            trial.calls.push(("node_pack", "write"));
        }
        correct_later_runs(&changes, trial).await?;
        let shown = changes.iter().map(What::to_string).collect();
        changes.into_iter().for_each(|change| trial.show(change));
        Ok(Self { target: plan_id.clone(), on_canvas: trial.sight.is_some(), shown })
    }

    async fn apply(&self, job: &mut Job<'_>) -> Result<Outcome, Setback> {
        let (engine, target) = (job.engine, &self.target);
        let sight = match job.place {
            Some((page, _)) => Some(job.unless_stopped(engine.read_canvas(page)).await??),
            None => None,
        };
        let changes = job.unless_stopped(engine.preview_undo(target, sight.as_ref())).await??;
        if let Some(more) = changes.iter().map(What::to_string).find(|it| !self.shown.contains(it))
        {
            return Err(Setback::stale(format!(
                "Undoing would now do more than was shown ({more}). Propose it again."
            )));
        }
        // The diffs go before the undo, which needs as much memory again.
        let files = Vec::from_iter(changes.into_iter().filter_map(|change| match change {
            What::Host(HostChange::File { file }) => Some(file.path),
            _ => None,
        }));
        if let Some((_, workflow)) = job.place {
            engine.shared.edit(|state| state.overtake(job.plan, workflow));
        }
        let undoing = Undoing {
            first_step: 0,
            by: Some(job.plan),
            turn: job.turn.take(),
            cancellation: job.cancellation.clone(),
        };
        let rollback = engine.undo(target, undoing).await?.for_agent();
        let in_the_way = engine
            .shared
            .read(|state| state.plan(target).map(|plan| plan.remainder.in_the_way.clone()))?;
        let advice = match (&rollback.kept[..], &in_the_way[..]) {
            ([], _) => None,
            (_, []) => {
                Some("Not all of it was undone. Tell the person what `outputs` says was kept.")
            }
            _ => Some(
                "Not all of it was undone: later plans changed the same things. If the person wants \
                 those undone too, roll back each of `in_the_way` in that order, then this one again.",
            ),
        };
        let answer = RolledBack { plan_id: target, rollback: &rollback, in_the_way: &in_the_way };
        let advice = match advice {
            None if !files.is_empty() => engine.advise_on(job.plan, &files).await,
            advice => advice.map(|advice| Sequel::Advice(advice.into())),
        };
        Ok(Outcome::of(&answer).then(advice))
    }

    fn needs_page(&self) -> bool {
        self.on_canvas
    }
}

/// An undo may bring a paid node back, or take one away.
async fn correct_later_runs(changes: &[What], trial: &mut Trial<'_>) -> Result<(), Error> {
    let Some(sight) = trial.sight.filter(|_| !trial.paid.is_empty()) else { return Ok(()) };
    let catalog = trial.engine.comfy.catalog().await?;
    let on_canvas = Vec::from_iter(changes.iter().filter_map(|change| match change {
        What::Canvas(change) => Some(change),
        What::Host(_) => None,
    }));
    for (_, paid) in trial.paid.range_mut(trial.step..) {
        correct_for_undo(paid, &on_canvas, &sight.canvas, &catalog);
    }
    Ok(())
}
