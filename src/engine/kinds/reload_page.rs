//! Loads the page anew, with the packs' scripts as they are on disk and all its tabs as they were.

use serde::{Deserialize, Serialize};

use super::kind::{Job, Kind, Refusal, Setback, Trial};
use crate::engine::claims::Resource;
use crate::engine::needs::Need;
use crate::engine::results::Outcome;
use crate::plan::change::{HostChange, Scope, What};
use crate::plan::token::Digest;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Args {}

#[derive(Serialize, Deserialize)]
pub struct ReloadPage {
    /// Of the writes that the person is shown.
    shown: Vec<Digest>,
}

impl Kind for ReloadPage {
    const HELP: &str = "{}: for changed page scripts; keeps unsaved work";
    const ON_PAGE: bool = true;

    type Args = Args;

    fn turns(_: &Args) -> bool {
        true
    }

    async fn prepare(_: &Args, trial: &mut Trial<'_>) -> Result<Self, Refusal> {
        let writes = trial.unseen_writes(Scope::PageScripts).await?;
        let shown = writes.iter().map(Digest::of).collect();
        trial.show(What::Host(HostChange::ReloadPage { writes }));
        Ok(Self { shown })
    }

    async fn apply(&self, job: &mut Job<'_>) -> Result<Outcome, Setback> {
        let (engine, (page, _)) = (job.engine, job.place.ok_or(Setback::NotShown)?);
        engine.let_code_run(job.plan, Scope::PageScripts, &self.shown).await?;
        let reloaded =
            job.unless_stopped(engine.reload_page(page, job.plan, job.step, true)).await?;
        reloaded.map_err(|error| Setback::from(error).keeping_earlier(Outcome::default()))?;
        Ok(Outcome::default().then(engine.meet(job.plan, &Need::Page)))
    }

    fn packs(&self) -> Vec<Resource> {
        vec![Resource::AllPacks]
    }
}
