//! What the task of an approved plan holds, and its ways to the plan.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::pace::Pacer;
use crate::engine::Engine;
use crate::engine::claims::Claim;
use crate::engine::kinds::Action;
use crate::engine::kinds::kind::Setback;
use crate::engine::large::Permit;
use crate::engine::page::pages::PageKey;
use crate::engine::record::Plan;
use crate::engine::state::State;
use crate::plan::error::Result;
use crate::plan::id::{PlanId, WorkflowHandle};
use crate::plan::machine::Event;

pub type Moved<T = ()> = std::result::Result<T, Setback>;

pub struct Driver {
    pub engine: Engine,
    pub id: PlanId,
    pub(super) actions: Arc<[Action]>,
    /// By step.
    pub(super) on_page: Vec<bool>,
    /// Then its steps stay in history, and are in memory only while it moves.
    pub(super) is_large: bool,
    /// Held by a large plan until it is set down.
    permit: Option<Permit>,
    /// Absent if the plan does not touch the canvas.
    pub place: Option<(PageKey, WorkflowHandle)>,
    pub cancellation: CancellationToken,
    pub pacer: Pacer,
    pub turn: Option<Claim>,
    /// The page's connection over which steps were last sent.
    pub connection: Option<u64>,
    /// Whether what its steps expect of the host has been checked as a whole.
    pub(super) is_checked: bool,
}

impl Driver {
    /// `None` if the plan has ended.
    pub async fn take_up(engine: Engine, id: PlanId) -> Result<Option<Self>> {
        let permit = permit(&engine, &id).await;
        engine.clone().shared.edit(|state| {
            if !state.plan(&id).is_ok_and(|plan| !plan.state().has_ended()) {
                return Ok(None);
            }
            state.take_up(&id)?;
            let (plan, actions): (_, Arc<[Action]>) =
                (state.plan(&id)?, state.history.actions(&id)?);
            let is_large = state.history.is_large(&id);
            // The server that follows a restart needs them.
            if !is_large && !matches!(actions.last(), Some(Action::Rest(_))) {
                state.history.remove_actions(&id);
            }
            Ok(Some(Self {
                engine,
                id,
                on_page: actions.iter().map(Action::needs_page).collect(),
                actions,
                is_large,
                permit,
                place: plan.place(),
                cancellation: plan.control.cancellation.clone(),
                pacer: Pacer::new(plan.pace, plan.step_count()),
                turn: None,
                connection: None,
                is_checked: false,
            }))
        })
    }

    pub(super) fn set_down(&mut self) {
        self.actions = [].into();
        self.engine.shared.edit(|state| state.set_down(&self.id));
        self.permit = None;
    }

    pub(super) async fn pick_up(&mut self) -> Result<()> {
        self.permit = permit(&self.engine, &self.id).await;
        self.actions = self.engine.shared.edit(|state| {
            state.take_up(&self.id)?;
            state.history.actions(&self.id)
        })?;
        Ok(())
    }

    /// `None` once the plan has ended.
    pub fn look<T>(&self, look: impl FnOnce(&Plan) -> T) -> Option<T> {
        self.engine.shared.read(|state| self.plan(state).map(look))
    }

    pub fn plan<'a>(&self, state: &'a State) -> Option<&'a Plan> {
        state.plan(&self.id).ok().filter(|plan| !plan.state().has_ended())
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut Plan) -> Result<T>) -> Result<T> {
        self.engine.shared.edit(|state| state.update(&self.id, change))
    }

    pub fn amend(&self, change: impl FnOnce(&mut Plan)) {
        self.engine.shared.edit(|state| state.amend(&self.id, change));
    }

    /// Nothing that is still out was applied. Returns the cursor.
    pub fn take_back_unapplied(&self) -> Result<usize> {
        self.update(|plan| plan.machine.handle(&Event::Return).map(|()| plan.cursor()))
    }
}

/// A plan that needed no approval takes none: its proposer may hold one, and be waiting for it.
async fn permit(engine: &Engine, id: &PlanId) -> Option<Permit> {
    let is_gated = engine.shared.read(|state| state.plan(id).is_ok_and(|plan| plan.gated));
    if is_gated { engine.permit_for(id).await } else { None }
}
