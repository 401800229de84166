//! Restarts ComfyUI, once the plan is done and stored as done.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::kind::{Job, Kind, Refusal, Setback, Trial};
use crate::engine::Engine;
use crate::engine::claims::{Claim, Resource};
use crate::engine::record::{Outcome, Sequel};
use crate::engine::state;
use crate::plan::change::{HostChange, What};
use crate::plan::error::Error;
use crate::plan::id::PlanId;
use crate::plan::review::PlanState;
use crate::plan::token::Digest;

/// Lets the answers that say "done" get out before the server ends.
const DELAY: Duration = Duration::from_millis(500);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Args {}

#[derive(Serialize, Deserialize)]
pub struct Restart {
    /// Of the writes that the person is shown.
    shown: Vec<Digest>,
}

#[derive(Serialize)]
struct Restarting {
    restarting: &'static str,
}

impl Kind for Restart {
    const HELP: &str = "{} (last)";

    type Args = Args;

    async fn prepare(_: &Args, trial: &mut Trial<'_>) -> Result<Self, Refusal> {
        if trial.step + 1 < trial.step_count {
            return Err(trial.invalid("`restart` must be the last step"));
        }
        let writes = trial.engine.unseen_writes(None, None).await?;
        let shown = writes.iter().map(Digest::of).collect();
        trial.show(What::Host(HostChange::Restart { writes }));
        trial.engine.comfy.can_restart().map_err(|cause| trial.invalid(cause.to_string()))?;
        Ok(Self { shown })
    }

    async fn apply(&self, job: &mut Job<'_>) -> Result<Outcome, Setback> {
        let engine = job.engine;
        let refused = |error| Setback::from(Error::from(error)).keeping_earlier(Outcome::default());
        engine.comfy.can_restart().map_err(refused)?;
        engine.let_code_run(job.plan, None, &self.shown).await?;
        job.check_not_stopped()?;
        engine.shared.edit(|state| state.restart = Some(state::Restart::Imminent));
        tokio::spawn(restart_after(engine.clone(), job.plan.clone(), job.packs.take()));
        Ok(Outcome::of(&Restarting { restarting: Sequel::RESTARTING }).then(Sequel::AwaitRestart))
    }

    fn packs(&self) -> Vec<Resource> {
        vec![Resource::AllPacks]
    }
}

/// Holds the packs, so that nothing is written between the check and the start.
async fn restart_after(engine: Engine, id: PlanId, _packs: Option<Claim>) {
    let end =
        |state: &state::State| Some(state.plan(&id).ok()?.state()).filter(|it| it.has_ended());
    if engine.shared.until(end).await != PlanState::Done {
        return engine.shared.edit(|state| state.restart = None);
    }
    engine.shared.flush().await.ok();
    tokio::time::sleep(DELAY).await;
    if let Err(error) = engine.comfy.restart() {
        let notice = format!("ComfyUI was not restarted: {error}");
        tracing::warn!("{notice}");
        engine.shared.edit(|state| state.restart = Some(state::Restart::CalledOff(notice)));
    }
}
