//! Restarts ComfyUI, once the step is stored as applied. The next server takes the plan from there.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::kind::{Job, Kind, Refusal, Setback, Trial};
use crate::engine::Engine;
use crate::engine::claims::{Claim, Resource};
use crate::engine::record::Restarting;
use crate::engine::results::{Outcome, Sequel};
use crate::engine::state;
use crate::plan::change::{HostChange, Scope, What, is_for_the_page, pack_of};
use crate::plan::error::Error;
use crate::plan::id::PlanId;
use crate::plan::review::PlanState;
use crate::plan::token::Digest;

/// Lets the answers that tell of it get out before the server ends.
const DELAY: Duration = Duration::from_millis(500);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Args {}

#[derive(Serialize, Deserialize)]
pub struct Restart {
    /// Of the writes that the person is shown.
    shown: Vec<Digest>,
}

impl Kind for Restart {
    const HELP: &str = "{}: later steps go on after it";

    type Args = Args;

    fn turns(_: &Args) -> bool {
        true
    }

    async fn prepare(_: &Args, trial: &mut Trial<'_>) -> Result<Self, Refusal> {
        if trial.step + 1 < trial.step_count && !trial.engine.settings.keep_history {
            let cause =
                "with DUDDY_HISTORY=off no plan outlasts a `restart`, so it must be the last step";
            return Err(trial.invalid(cause));
        }
        let writes = trial.unseen_writes(Scope::All).await?;
        let shown = writes.iter().map(Digest::of).collect();
        trial.show(What::Host(HostChange::Restart { writes }));
        trial.engine.comfy.can_restart().map_err(|cause| trial.invalid(cause.to_string()))?;
        Ok(Self { shown })
    }

    async fn apply(&self, job: &mut Job<'_>) -> Result<Outcome, Setback> {
        let engine = job.engine;
        let refused = |error| Setback::from(Error::from(error)).keeping_earlier(Outcome::default());
        engine.comfy.can_restart().map_err(refused)?;
        let written = engine.unseen_writes(Scope::All, None).await?;
        engine.let_code_run(job.plan, Scope::All, &self.shown).await?;
        job.check_not_stopped()?;
        let is_untouched =
            |pack: &String| written.iter().all(|it| pack_of(&it.path) != pack_of(pack));
        let unloaded = engine.comfy.unloaded_packs().into_iter().map(|it| it.pack);
        let broken = unloaded.filter(is_untouched).collect();
        engine.shared.edit(|state| {
            state.restart = Some(state::Restart::Imminent);
            let has_new_scripts = state.has_new_scripts;
            state.amend(job.plan, |plan| {
                plan.restart = Some(Restarting {
                    of: engine.comfy.this_start(),
                    at: Timestamp::now(),
                    broken,
                    has_new_scripts: has_new_scripts
                        || written.iter().any(|it| is_for_the_page(&it.path)),
                    allowed_packs: plan.control.allowed_packs.clone(),
                });
            });
        });
        tokio::spawn(restart_after(engine.clone(), job.plan.clone(), job.step, job.packs.take()));
        Ok(Outcome::default().then(Sequel::AwaitRestart))
    }

    fn packs(&self) -> Vec<Resource> {
        vec![Resource::AllPacks]
    }
}

/// Holds the packs, so that nothing is written between the check and the start.
async fn restart_after(engine: Engine, id: PlanId, step: usize, _packs: Option<Claim>) {
    let is_wanted = |state: &state::State| match state.plan(&id) {
        Ok(plan) if plan.state() == PlanState::Applying => (plan.cursor() > step).then_some(true),
        plan => Some(plan.is_ok_and(|plan| plan.state() == PlanState::Done)),
    };
    engine.shared.until(is_wanted).await;
    let stored = engine.shared.flush().await;
    tokio::time::sleep(DELAY).await;
    let has_more = engine.shared.read(|it| it.plan(&id).is_ok_and(|it| !it.state().has_ended()));
    let restarted = match engine.shared.read(is_wanted) {
        Some(true) if has_more && stored.is_err() => stored,
        Some(true) => match engine.comfy.restart() {
            Ok(()) => return,
            Err(error) => Err(error.into()),
        },
        _ => Ok(()),
    };
    let notice = restarted.err().map(|error| format!("ComfyUI was not restarted: {error}"));
    if let Some(notice) = &notice {
        tracing::warn!("{notice}");
        engine.stop(&id, Some(notice.clone())).ok();
    }
    engine.shared.edit(|state| {
        state.restart = notice.map(state::Restart::CalledOff);
        state.amend(&id, |plan| plan.restart = None);
    });
}
