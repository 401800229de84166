//! How a plan ends that does not get to its last step.

use super::driver::Driver;
use super::waiting::await_hello;
use crate::canvas::problem::ProblemKind;
use crate::engine::kinds::Action;
use crate::engine::record::{Plan, STOPPED};
use crate::engine::results::{Outcome, StepResult};
use crate::engine::state::State;
use crate::engine::undo::Undoing;
use crate::plan::error::ErrorKind;
use crate::plan::machine::Event;
use crate::plan::outcome::{Failure, UndoReport};
use crate::plan::proposal::OnFailure;
use crate::plan::review::Waiting;

impl Driver {
    /// Without a reason, the page has halted for a stop whose frame is on its way.
    pub(super) fn abort(&self) {
        let reason = self.look(|plan| plan.control.stop.clone()).flatten();
        self.end(&Event::Abort { reason: reason.or(Some(STOPPED.into())) });
    }

    pub(super) async fn fail(&mut self, failure: Failure, outcome: Outcome, keeps_earlier: bool) {
        let shared = self.engine.shared.clone();
        let on_failure = shared.read(|state| state.with_details(&self.id, |_, it| it.on_failure));
        let can_ask = failure.kind != ProblemKind::FrontendTimeout;
        let wanted = can_ask
            && matches!(
                (on_failure, keeps_earlier),
                (Ok(OnFailure::Rollback), false) | (Ok(OnFailure::RollbackAlways), _)
            );
        let rollback = if wanted { self.roll_back().await } else { None };
        let known =
            |plan: &Plan| Some(plan.cursor()).filter(|it| *it == plan.machine.course().sent);
        if let Some(step) = self.look(known).flatten() {
            let outcome = Outcome { error: Some(failure.message.clone()), ..outcome };
            shared.edit(|state| state.add_results(&self.id, vec![StepResult::new(step, outcome)]));
        }
        self.end(&Event::Fail { failure, rollback });
    }

    fn end(&self, event: &Event) {
        let unconfirmed = self.update(|plan| {
            plan.machine.handle(event)?;
            plan.forget_unapplied();
            Ok(plan.is_unconfirmed())
        });
        if unconfirmed.unwrap_or_default() {
            self.engine.recount(self.id.clone());
        }
    }

    /// Goes back no further than the last step that cannot be undone. Without its page it takes
    /// back nothing, and Undo stays on offer.
    async fn roll_back(&mut self) -> Option<UndoReport> {
        let is_final = |action: &Action| matches!(action, Action::Host(it) if !it.can_be_undone());
        let applied = &self.actions[..self.look(Plan::cursor)?];
        let first_step = applied.iter().rposition(is_final).map_or(0, |index| index + 1);
        self.amend(Plan::forget_unapplied);
        let on_page = self.look(|plan| plan.remainder.canvas.is_some())?;
        let hidden = |driver: &Self, state: &State| {
            driver.page_obstacle(state).filter(|waiting| on_page && *waiting == Waiting::Workflow)
        };
        loop {
            self.await_clearance(on_page, hidden).await.ok()?;
            if on_page && self.engine.shared.read(|it| self.page_obstacle(it)).is_some() {
                return None;
            }
            let (turn, cancellation) = (self.turn.take(), self.cancellation.clone());
            let undoing = Undoing { first_step, by: None, turn, cancellation };
            match self.engine.take_back(&self.id, undoing).await {
                Err(error) if error.kind == ErrorKind::Stale => await_hello().await,
                outcome => return outcome.ok(),
            }
        }
    }
}
