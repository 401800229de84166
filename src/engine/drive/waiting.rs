//! What a plan waits for: the person, its pace, its page, its workflow, another plan.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::timeout;

use super::driver::{Driver, Moved};
use crate::canvas::problem::ProblemKind;
use crate::canvas::remark::Remark;
use crate::engine::Engine;
use crate::engine::claims::{Claim, Resource};
use crate::engine::kinds::kind::Setback;
use crate::engine::state::State;
use crate::plan::id::PlanId;
use crate::plan::machine::Event;
use crate::plan::outcome::{Ending, Failure};
use crate::plan::review::{Pace, PlanState, Waiting};

/// How long a running plan waits for its page to come back from a reload or a dropped socket.
const PAGE_GRACE: Duration = Duration::from_secs(30);
/// The same for a plan that waits for Approve. With many packs, a reload takes its time.
const TAB_GRACE: Duration = Duration::from_secs(60);

pub async fn await_decision(engine: &Engine, id: &PlanId) {
    let deadline = |state: &State| {
        let plan = state.plan(id).ok().filter(|plan| plan.state() == PlanState::Proposed)?;
        plan.machine.course().gate.as_ref().map(|gate| gate.deadline)
    };
    let shared = &engine.shared;
    while let Some(deadline_at) = shared.read(deadline) {
        // Timers stand still while the machine sleeps, so look at the clock now and then.
        let left =
            Duration::try_from(deadline_at.duration_since(Timestamp::now())).unwrap_or_default();
        let ending = shared.read(|state| state.desertion(id));
        let is_news = |state: &State| deadline(state).is_none() || state.desertion(id) != ending;
        let patience =
            if ending == Some(Ending::WorkflowClosed) { Duration::ZERO } else { TAB_GRACE };
        let news = shared.until(|state| is_news(state).then_some(()));
        if timeout(left.min(patience), news).await.is_err() {
            shared.edit(|state| {
                state.handle(id, &Event::Expire { now: Timestamp::now() }).ok();
                if let Some(ending) = ending.filter(|_| !is_news(state)) {
                    state.handle(id, &Event::Abort { reason: Some(ending.sentence().into()) }).ok();
                }
            });
        }
    }
}

/// The page has answered that it shows another workflow; its `hello` says which in a moment.
pub async fn await_hello() {
    tokio::time::sleep(Duration::from_millis(100)).await;
}

impl Driver {
    /// Returns when the next step may go. However many large plans wait, they hold no memory.
    pub(super) async fn await_way(&mut self, on_page: bool) -> Moved {
        let obstacle = |driver: &Self, state: &State| driver.obstacle(state, on_page);
        let is_blocked = || self.engine.shared.read(|state| obstacle(self, state).is_some());
        if !(self.is_large && (on_page && self.turn.is_none() || is_blocked())) {
            return self.await_clearance(on_page, obstacle).await;
        }
        self.set_down();
        let cleared = self.await_clearance(on_page, obstacle).await;
        self.pick_up().await?;
        cleared
    }

    fn obstacle(&self, state: &State, on_page: bool) -> Option<Waiting> {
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

    /// Returns with nothing in the way, holding the page's turn if `on_page` and only then. A plan
    /// that waits yields the turn.
    pub(super) async fn await_clearance(
        &mut self,
        on_page: bool,
        obstacle: impl Fn(&Self, &State) -> Option<Waiting>,
    ) -> Moved {
        let shared = self.engine.shared.clone();
        let page = self.place.as_ref().filter(|_| on_page).map(|(page, _)| page.clone());
        self.turn.take_if(|_| page.is_none());
        loop {
            self.unless_stopped(async {}).await?;
            let found = shared.read(|state| obstacle(self, state));
            if let Some(waiting) = found {
                self.turn = None;
                self.pacer.restart();
                self.report(found);
                shared.flush().await.ok();
                let cleared = shared.until(|state| (obstacle(self, state) != found).then_some(()));
                let patience = self.patience(waiting);
                if self.unless_stopped(timeout(patience, cleared)).await?.is_err() {
                    return Err(self.give_up(waiting, patience));
                }
            } else if let Some(page) = page.as_ref().filter(|_| self.turn.is_none()) {
                self.turn = Some(self.await_claim(vec![Resource::Page(page.clone())]).await?);
            } else {
                self.report(None);
                return Ok(());
            }
        }
    }

    pub(super) async fn await_claim(&self, resources: Vec<Resource>) -> Moved<Claim> {
        self.engine.claim(&self.id, resources, &self.cancellation).await.ok_or(Setback::Stopped)
    }

    pub(super) async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Moved<T> {
        self.cancellation.run_until_cancelled(work).await.ok_or(Setback::Stopped)
    }

    fn has_lost_its_page(&self, waiting: Waiting) -> bool {
        waiting == Waiting::Page && self.pacer.pace != Pace::Step
    }

    fn patience(&self, waiting: Waiting) -> Duration {
        let ttl = self.engine.settings.plan_ttl;
        if self.has_lost_its_page(waiting) { PAGE_GRACE.min(ttl) } else { ttl }
    }

    fn give_up(&self, waiting: Waiting, waited: Duration) -> Setback {
        if self.has_lost_its_page(waiting) {
            let message = "The page closed or lost its connection. Open it again, then undo the \
                           plan or propose the rest.";
            return Failure::new(ProblemKind::Interrupted, message).remark(Remark::PageLost).into();
        }
        let reason = format!(
            "{} {} s, which is the limit.",
            Ending::PausedTooLong.sentence(),
            waited.as_secs()
        );
        self.amend(|plan| plan.control.stop = Some(reason));
        Setback::Stopped
    }

    pub(super) fn report(&self, waiting: Option<Waiting>) {
        self.amend(|plan| plan.control.waiting = waiting);
    }
}
