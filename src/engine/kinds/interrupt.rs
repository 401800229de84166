//! Cancels runs that a plan queued.

use serde::{Deserialize, Serialize};

use super::kind::{Job, Kind, Refusal, Setback, Trial};
use crate::canvas::problem::{Problem, ProblemKind};
use crate::engine::results::Outcome;
use crate::plan::change::{Change, Effect, HostChange, What};
use crate::plan::error::Error;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// Without it: the runs of the latest `execute`.
    prompt_id: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Interrupt {
    /// Unless one was named, runs that this plan has queued by then take their place.
    runs: Vec<String>,
    named: bool,
}

#[derive(Serialize)]
struct Cancelled {
    interrupted: Vec<String>,
}

impl Kind for Interrupt {
    const HELP: &str = "{prompt_id?}";

    type Args = Args;

    async fn prepare(Args { prompt_id }: &Args, trial: &mut Trial<'_>) -> Result<Self, Refusal> {
        let runs = trial.engine.shared.read(|state| {
            let mut queued = state.runs.iter().map(|(_, runs)| runs);
            match prompt_id {
                Some(id) => queued.flatten().filter(|run| *run == id).cloned().collect(),
                None => queued.next_back().cloned().unwrap_or_default(),
            }
        });
        let is_run = |change: &Change| matches!(change.what, What::Host(HostChange::Run { .. }));
        if runs.is_empty() && (prompt_id.is_some() || !trial.changes.iter().any(is_run)) {
            let cause = "no plan queued such a run, and only those can be cancelled";
            let problem = Problem::new(trial.step, ProblemKind::InvalidValue, cause);
            return Err(Refusal::Step(problem.hint("Ask the person to cancel it in ComfyUI.")));
        }
        trial.show_deed("interrupt", Effect::Run, &runs, "Cancel the run");
        Ok(Self { runs, named: prompt_id.is_some() })
    }

    async fn apply(&self, job: &mut Job<'_>) -> Result<Outcome, Setback> {
        let own = job.engine.shared.read(|state| {
            state.runs.iter().rfind(|(plan, _)| plan == job.plan).map(|(_, runs)| runs.clone())
        });
        let runs = own.as_ref().filter(|_| !self.named).unwrap_or(&self.runs);
        let mut interrupted = Vec::new();
        // The queued ones first, or each would start as the one before it is cancelled.
        for (done, run) in runs.iter().rev().enumerate() {
            job.report(done, runs.len());
            if job.unless_stopped(job.engine.comfy.interrupt(run)).await?.map_err(Error::from)? {
                interrupted.push(run.clone());
            }
        }
        Ok(Outcome::of(&Cancelled { interrupted }))
    }
}
