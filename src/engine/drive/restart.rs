//! What follows a plan's restart, on the server that ComfyUI has started anew.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::timeout;

use crate::canvas::problem::{Problem, ProblemKind};
use crate::comfyui::{self, Unloaded};
use crate::engine::Engine;
use crate::engine::page::link::Silence;
use crate::engine::page::pages::{Page, PageKey};
use crate::engine::page::reload::RETURN_PATIENCE;
use crate::engine::record::{Plan, Restarting};
use crate::engine::state::State;
use crate::plan::change::Scope;
use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::id::PlanId;
use crate::plan::review::PlanState;

/// For a page that no later step needs.
const SPARE_PAGE_PATIENCE: Duration = Duration::from_secs(30);

impl Engine {
    /// Whether ComfyUI has come back from this plan's restart, and soon enough to surprise nobody.
    pub(super) fn has_restarted_for(&self, plan: &Plan) -> bool {
        let is_between_steps = plan.machine.course().sent == plan.cursor();
        plan.restart.as_ref().is_some_and(|Restarting { of, at, .. }| {
            matches!(plan.state(), PlanState::Applying | PlanState::Done)
                && is_between_steps
                && *of != self.comfy.this_start()
                && Timestamp::now() < *at + self.settings.plan_ttl
        })
    }

    /// Tells the plan of the packs that did not load, and brings its page up to date.
    pub(super) async fn settle_restart(&self, id: &PlanId) -> Result<()> {
        let found = |plan: &Plan| Some((plan.restart.clone()?, plan.cursor() - 1));
        let Some((restart, step)) = self.shared.read(|it| it.plan(id).map(found))? else {
            return Ok(());
        };
        let settled = async {
            self.comfy.started_up().await;
            let unloaded = self.tell_of_unloaded(id, step, &restart);
            while let Err(comfyui::Error::Slow(_)) = self.comfy.catalog().await {}
            if let Some(page) = self.await_return(id).await? {
                self.reload_page(&page, id, step, restart.has_new_scripts).await?;
            }
            self.shared.read(|state| check_own_packs(state.plan(id)?, &unloaded))
        };
        let settled = settled.await;
        self.shared.edit(|state| state.amend(id, |plan| plan.restart = None));
        settled
    }

    fn tell_of_unloaded(&self, id: &PlanId, step: usize, restart: &Restarting) -> Vec<Unloaded> {
        let mut unloaded = self.comfy.unloaded_packs();
        unloaded.retain(|it| !restart.broken.contains(&it.pack));
        self.shared.edit(|state| {
            for pack in &unloaded {
                let warning = Problem::new(step, ProblemKind::StepFailed, did_not_load(pack));
                state.warn(id, warning.hint(&pack.traceback));
                state.left_unloaded.push(pack.pack.clone());
            }
        });
        unloaded
    }

    /// The plan's own page, if later steps need it. Otherwise any will do, or none.
    async fn await_return(&self, id: &PlanId) -> Result<Option<PageKey>> {
        let needs = |plan: &Plan| plan.workflow.is_some() && !plan.state().has_ended();
        let (own, is_needed) =
            self.shared.read(|state| state.plan(id).map(|it| (it.page.clone(), needs(it))))?;
        let Some(own) = own else { return Ok(None) };
        let back = self.shared.until(|state: &State| match state.pages.is_ready(&own) {
            true => Some(own.clone()),
            false if is_needed => None,
            false => state.pages.latest(Page::is_ready).map(|page| page.key.clone()),
        });
        match timeout(if is_needed { RETURN_PATIENCE } else { SPARE_PAGE_PATIENCE }, back).await {
            Err(_) if is_needed => Err(Error::from(Silence::Disconnected)),
            page => Ok(page.ok()),
        }
    }
}

/// There is no point in going on without a pack that the plan itself has just written.
fn check_own_packs(plan: &Plan, unloaded: &[Unloaded]) -> Result<()> {
    let paths = || plan.remainder.files.values().flat_map(|written| &written.paths);
    let is_own = |it: &&Unloaded| paths().any(|path| Scope::Pack(&it.pack).holds(path));
    unloaded.iter().find(is_own).map_or(Ok(()), |pack| {
        Err(ErrorKind::StepFailed
            .because(format!("{} The plan's warnings have the traceback.", did_not_load(pack))))
    })
}

fn did_not_load(pack: &Unloaded) -> String {
    format!("After the restart, {} did not load: {}.", pack.pack, pack.cause())
}
