//! The task that takes one plan from its proposal to its end.

mod canvas;
mod ending;
mod host;
mod pace;
mod recovery;
mod run;
mod waiting;

use std::sync::Arc;

use serde_json::json;
use tokio::sync::OwnedMutexGuard;
use tokio::time::timeout;

use self::ending::{Ending, Moved, Stepped};
use self::pace::Pacer;
use super::Engine;
use super::page::pages::PageKey;
use super::record::{Action, Plan};
use super::state::State;
use crate::canvas::problem::ProblemKind;
use crate::plan::error::Result;
use crate::plan::id::{PlanId, WorkflowHandle};
use crate::plan::machine::Event;
use crate::plan::outcome::Failure;

struct Driver {
    engine: Engine,
    id: PlanId,
    actions: Arc<[Action]>,
    /// Absent if the plan does not touch the canvas.
    place: Option<(PageKey, WorkflowHandle)>,
    pacer: Pacer,
    turn: Option<OwnedMutexGuard<()>>,
    /// The page's connection over which steps were last sent.
    connection: Option<u64>,
}

impl Engine {
    pub(super) fn drive(&self, id: PlanId) {
        let driver = self.shared.read(|state| {
            state.live.get(&id).map(|plan| Driver {
                engine: self.clone(),
                id: id.clone(),
                actions: plan.actions.clone(),
                place: plan.page.clone().zip(plan.workflow().cloned()),
                pacer: Pacer::new(plan.review.pace, plan.steps.len()),
                turn: None,
                connection: None,
            })
        });
        let Some(driver) = driver else { return };
        let engine = self.clone();
        tokio::spawn(async move {
            // Even a bug of ours must not leave a plan hanging.
            if tokio::spawn(driver.drive()).await.is_err() {
                let message =
                    "Duddy failed inside; ComfyUI's console has the details. Please report it.";
                let failure = Failure::new(ProblemKind::StepFailed, message);
                engine
                    .shared
                    .edit(|state| state.handle(&id, &Event::Fail { failure, rollback: None }))
                    .ok();
            }
        });
    }
}

impl Driver {
    async fn drive(mut self) {
        self.await_decision().await;
        while let Some(cursor) = self.look(Plan::cursor) {
            if let Err(ending) = self.advance(cursor).await {
                return self.conclude(ending).await;
            }
        }
    }

    /// `None` once the plan has ended.
    fn look<T>(&self, look: impl FnOnce(&Plan) -> T) -> Option<T> {
        self.engine.shared.read(|state| self.plan(state).map(look))
    }

    fn plan<'a>(&self, state: &'a State) -> Option<&'a Plan> {
        state.live.get(&self.id).filter(|plan| !plan.state().has_ended())
    }

    fn update<T>(&self, change: impl FnOnce(&mut Plan) -> Result<T>) -> Result<T> {
        self.engine.shared.edit(|state| state.update(&self.id, change))
    }

    async fn advance(&mut self, cursor: usize) -> Moved {
        if let Some(pause) = self.pacer.pause() {
            timeout(pause, self.engine.shared.until(|state| self.stop(state))).await.ok();
        }
        let actions = self.actions.clone();
        let on_page = matches!(
            actions[cursor],
            Action::Canvas(_) | Action::Execute { .. } | Action::Rollback { .. }
        );
        self.await_clearance(|driver, state| driver.obstacle(state, on_page)).await?;
        if on_page && self.has_reconnected() {
            return self.recall().await;
        }
        self.check_not_overtaken()?;
        if cursor == 0 {
            self.check_files().await?;
        }
        match &actions[cursor] {
            Action::Canvas(_) => self.apply_batch(cursor).await,
            Action::Nothing => self.alone(cursor, async { Ok(json!({})) }).await,
            Action::Execute { count } => self.execute(cursor, *count).await,
            Action::Interrupt { prompt_id } => {
                self.alone(cursor, self.interrupt(cursor, prompt_id.as_ref())).await
            }
            Action::Restart => self.restart(cursor).await,
            Action::Pack(step) => self.alone(cursor, self.apply_pack_step(cursor, step)).await,
            Action::Rollback { plan_id } => {
                self.alone(cursor, self.undo_plan(cursor, plan_id)).await
            }
        }
    }

    /// Applies a step that is not one of a batch.
    async fn alone(&self, index: usize, work: impl Future<Output = Stepped>) -> Moved {
        self.send_one()?;
        self.settle(index, work.await)
    }

    fn send_one(&self) -> Moved {
        self.check_not_stopped()?;
        self.engine.shared.edit(|state| {
            state.handle(&self.id, &Event::Send { count: 1 })?;
            state.save(&self.id).ok();
            Ok(())
        })
    }

    fn settle(&self, index: usize, outcome: Stepped) -> Moved {
        match outcome {
            Ok(detail) => Ok(self.update(|plan| plan.complete_step(index, detail))?),
            Err(ending) => self.take_back_unapplied().map_err(Ending::from).and(Err(ending)),
        }
    }

    /// Nothing that is still out was applied. Returns the cursor.
    fn take_back_unapplied(&self) -> Result<usize> {
        self.update(|plan| plan.machine.handle(&Event::Return).map(|()| plan.cursor()))
    }
}
