//! What a plan waits for: the person, its pace, its page, its workflow, its turn.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::timeout;

use super::{Driver, Ending, Moved};
use crate::canvas::problem::ProblemKind;
use crate::engine::page::session::STOPPED;
use crate::engine::record::Plan;
use crate::engine::state::State;
use crate::plan::error::Result;
use crate::plan::machine::Event;
use crate::plan::outcome::Failure;
use crate::plan::review::{Pace, PlanState, Waiting};

/// How long a running plan waits for its page to come back from a reload or a dropped socket.
const PAGE_GRACE: Duration = Duration::from_secs(30);

impl Driver {
    pub(super) async fn await_decision(&self) {
        let deadline = |plan: &Plan| {
            let gate = plan.machine.course().gate.as_ref();
            gate.filter(|_| plan.state() == PlanState::Proposed).map(|gate| gate.deadline)
        };
        let shared = &self.engine.shared;
        while let Some(deadline_at) = self.look(deadline).flatten() {
            // Timers stand still while the machine sleeps, so look at the clock now and then.
            let left = Duration::try_from(deadline_at.duration_since(Timestamp::now()))
                .unwrap_or_default();
            let decided =
                shared.until(|state| self.plan(state).and_then(deadline).is_none().then_some(()));
            if timeout(left.min(Duration::from_secs(60)), decided).await.is_err() {
                shared
                    .edit(|state| state.handle(&self.id, &Event::Expire { now: Timestamp::now() }))
                    .ok();
            }
        }
    }

    pub(super) fn stop(&self, state: &State) -> Option<String> {
        self.plan(state).map_or(Some(String::new()), |plan| plan.control.stop.clone())
    }

    /// For after any wait: a step must not start once the plan has been told to stop.
    pub(super) fn check_not_stopped(&self) -> Moved {
        self.engine
            .shared
            .read(|state| self.stop(state))
            .map_or(Ok(()), |why| Err(Ending::Stopped(why)))
    }

    /// The page has halted, for a stop that we know of or one whose frame is on its way.
    pub(super) fn halted(&self) -> Ending {
        self.check_not_stopped().err().unwrap_or(Ending::Stopped(STOPPED.into()))
    }

    pub(super) fn obstacle(&self, state: &State, on_page: bool) -> Option<Waiting> {
        if !self.plan(state)?.is_due() {
            return Some(Waiting::Next);
        }
        self.page_obstacle(state).filter(|_| on_page)
    }

    pub(super) fn page_obstacle(&self, state: &State) -> Option<Waiting> {
        let (page, workflow) = self.place.as_ref()?;
        match state.pages.get(page).filter(|page| page.is_ready()) {
            None => Some(Waiting::Page),
            Some(page) => (!page.shows(workflow)).then_some(Waiting::Workflow),
        }
    }

    /// Returns holding the page's turn, with nothing in the way. A plan that waits yields the turn.
    pub(super) async fn await_clearance(
        &mut self,
        obstacle: impl Fn(&Self, &State) -> Option<Waiting>,
    ) -> Moved {
        let engine = self.engine.clone();
        loop {
            let (stop, found) =
                engine.shared.read(|state| (self.stop(state), obstacle(self, state)));
            if let Some(reason) = stop {
                return Err(Ending::Stopped(reason));
            }
            if let Some(waiting) = found {
                self.turn = None;
                self.pacer.restart();
                self.report(found)?;
                engine.shared.edit(|state| state.save(&self.id)).ok();
                let gone =
                    |state: &State| self.stop(state).is_some() || obstacle(self, state) != found;
                let (patience, ending) = self.patience(waiting);
                let cleared = engine.shared.until(|state| gone(state).then_some(()));
                timeout(patience, cleared).await.map_err(|_| ending)?;
                continue;
            }
            let free = engine
                .shared
                .read(|state| Some(state.pages.get(&self.place.as_ref()?.0)?.turn.clone()));
            let Some(turn) = free.filter(|_| self.turn.is_none()) else {
                return Ok(self.report(None)?);
            };
            self.turn = turn.clone().try_lock_owned().ok();
            if self.turn.is_none() {
                self.report(Some(Waiting::Turn))?;
                self.turn = tokio::select! {
                    guard = turn.lock_owned() => Some(guard),
                    _ = engine.shared.until(|state| self.stop(state)) => None,
                };
            }
        }
    }

    fn patience(&self, waiting: Waiting) -> (Duration, Ending) {
        let ttl = self.engine.settings.plan_ttl;
        if waiting == Waiting::Page && self.pacer.pace != Pace::Step {
            let message = "The page closed or lost its connection. Open it again, then undo the \
                           plan or propose the rest.";
            (PAGE_GRACE.min(ttl), Failure::new(ProblemKind::Interrupted, message).into())
        } else {
            (
                ttl,
                Ending::Stopped(format!(
                    "It was paused for {} s, which is the limit.",
                    ttl.as_secs()
                )),
            )
        }
    }

    fn report(&self, waiting: Option<Waiting>) -> Result<()> {
        self.update(|plan| {
            plan.control.waiting = waiting;
            Ok(())
        })
    }
}
