//! The task that takes one plan from its proposal to its end.

mod canvas;
mod driver;
mod ending;
mod pace;
mod recovery;
mod restart;
mod turn;
mod waiting;

use self::driver::{Driver, Moved};
use super::Engine;
use super::kinds::kind::{Job, Setback};
use super::kinds::{Action, HostAction};
use super::record::Plan;
use super::results::{Outcome, StepResult};
use crate::canvas::problem::ProblemKind;
use crate::canvas::remark::Remark;
use crate::plan::error::Result;
use crate::plan::id::PlanId;
use crate::plan::machine::Event;
use crate::plan::outcome::Failure;
use crate::plan::review::PlanState;

impl Engine {
    pub(super) fn drive(&self, id: PlanId) {
        let engine = self.clone();
        tokio::spawn(async move {
            // Even a bug of ours must not leave a plan hanging.
            let message = match tokio::spawn(drive(engine.clone(), id.clone())).await {
                Ok(Ok(())) => return,
                Ok(Err(error)) => error.message,
                Err(_) => {
                    "Duddy failed inside; ComfyUI's console has the details. Please report it."
                        .into()
                }
            };
            let failure = Failure::new(ProblemKind::StepFailed, message);
            engine.shared.edit(|it| it.handle(&id, &Event::Fail { failure, rollback: None })).ok();
        });
    }
}

async fn drive(engine: Engine, id: PlanId) -> Result<()> {
    // A plan that asks again waits as it did at first.
    let due = |plan: &Plan| (plan.state() != PlanState::Proposed).then_some(plan.cursor());
    loop {
        waiting::await_decision(&engine, &id).await;
        let Some(mut driver) = Driver::take_up(engine.clone(), id.clone()).await? else {
            return Ok(());
        };
        while let Some(cursor) = driver.look(due).flatten() {
            match driver.advance(cursor).await {
                Ok(()) => {}
                Err(Setback::NotShown) => waiting::await_hello().await,
                Err(Setback::Stopped) => driver.abort(),
                Err(Setback::Failed { failure, outcome, keeps_earlier }) => {
                    driver.fail(failure, *outcome, keeps_earlier).await;
                }
            }
        }
    }
}

impl Driver {
    async fn advance(&mut self, cursor: usize) -> Moved {
        if matches!(self.actions[cursor], Action::Rest(_)) {
            return self.go_on(cursor).await;
        }
        let count =
            self.actions[cursor..].iter().take_while(|it| matches!(it, Action::LeftOut)).count();
        if count > 0 && self.look(|plan| plan.machine.course().sent) == Some(cursor) {
            return self.pass_over(cursor, count);
        }
        if let Some(pause) = self.pacer.pause() {
            tokio::time::timeout(pause, self.cancellation.cancelled()).await.ok();
        }
        let on_page = self.on_page[cursor];
        self.await_way(on_page).await?;
        let actions = self.actions.clone();
        if on_page && self.has_reconnected() {
            return self.recall().await;
        }
        // Once begun, what needs no canvas goes on: downloads are worth having without the run.
        if (on_page || cursor == 0) && self.look(|plan| plan.overtaken) == Some(true) {
            let message = "Another plan changed the graph while this run waited. Propose it again.";
            return Err(Failure::new(ProblemKind::Stale, message).remark(Remark::Overtaken).into());
        }
        if !std::mem::replace(&mut self.is_checked, true) {
            Action::check(&actions[cursor..], &self.engine).await?;
        }
        match &actions[cursor] {
            Action::Canvas(_) | Action::LeftOut => self.apply_batch(cursor).await,
            Action::Host(step) => self.apply_alone(cursor, step).await,
            Action::Rest(_) => unreachable!("it was checked again above"),
        }
    }

    /// Steps that were left out take no time, no page and no click.
    fn pass_over(&self, first: usize, count: usize) -> Moved {
        let results = (first..first + count).map(|step| StepResult::new(step, Outcome::default()));
        self.engine.shared.edit(|state| {
            state.handle(&self.id, &Event::Send { count })?;
            Ok(state.complete(&self.id, results.collect())?)
        })
    }

    async fn apply_alone(&mut self, index: usize, step: &HostAction) -> Moved {
        let packs = Some(self.await_claim(step.packs()).await?);
        self.engine.check_still_allowed(&self.id)?;
        self.update(|plan| plan.machine.handle(&Event::Send { count: 1 }))?;
        self.engine.shared.flush().await.ok();
        let mut job = Job {
            engine: &self.engine,
            plan: &self.id,
            place: self.place.as_ref(),
            step: index,
            cancellation: &self.cancellation,
            turn: &mut self.turn,
            packs,
        };
        let applied = match job.check_not_stopped() {
            Ok(()) => step.apply(&mut job).await,
            Err(stopped) => Err(stopped),
        };
        drop(job);
        self.amend(|plan| plan.control.within_step = None);
        match applied {
            Ok(outcome) => {
                let results = vec![StepResult::new(index, outcome)];
                Ok(self.engine.shared.edit(|state| state.complete(&self.id, results))?)
            }
            Err(setback) => self.take_back_unapplied().map_err(Setback::from).and(Err(setback)),
        }
    }
}
