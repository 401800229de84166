//! What the engine knows, and the one place where a change to a plan is stored and made known.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::events::EventLog;
use super::page::frames::ToPage;
use super::page::pages::{Page, PageKey, Pages};
use super::page::snapshot::Published;
use super::record::{Control, Details, Plan};
use super::results::StepResult;
use super::store::history::{History, MOST_PLANS, Plans};
use super::view::Brief;
use crate::canvas::problem::Problem;
use crate::plan::allowance::Allowances;
use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::id::{PlanId, PlanName, Workflow, WorkflowHandle};
use crate::plan::machine::Event;
use crate::plan::policy::Approval;
use crate::plan::review::{Completeness, Pace, PlanState, Review};
use crate::plan::token::Token;

/// A script may throw for each node that a plan makes.
const MOST_LATE_WARNINGS: usize = 50;

pub struct Shared {
    state: Mutex<State>,
    changed: watch::Sender<()>,
}

pub struct State {
    plans: Plans,
    /// Of the plans under way, and of the last one done, which its agent is about to be told.
    at_hand: HashMap<PlanId, Details>,
    pub history: History,
    pub pages: Pages,
    pub events: EventLog,
    pub allowances: Allowances,
    /// Chosen in the sidebar since this server started.
    pub chosen_approval: Option<Approval>,
    pub has_met_agent: bool,
    /// The workflow that an agent last read or planned on, on any page.
    pub looked_at: Option<Workflow>,
    /// A snapshot that came over HTTP, until a page next publishes or is focused.
    pub bare_snapshot: Option<Published>,
    /// The prompt ids of the latest `execute` steps, oldest first.
    pub runs: VecDeque<(PlanId, Vec<String>)>,
    /// What has become of the latest `restart` step, as long as this server lives.
    pub restart: Option<Restart>,
    /// The packs that the restart which began this server left unloaded.
    pub left_unloaded: Vec<String>,
    /// Changes whenever ComfyUI's node types may have.
    pub types_stamp: u32,
    /// Whether a plan has changed a page script since ComfyUI started.
    pub has_new_scripts: bool,
}

pub enum Restart {
    Imminent,
    /// The sentence that says why ComfyUI was not restarted after all.
    CalledOff(String),
}

impl Shared {
    pub fn new((history, plans): (History, Plans)) -> Self {
        let state = State {
            plans,
            at_hand: HashMap::new(),
            history,
            pages: Pages::default(),
            events: EventLog::default(),
            allowances: Allowances::default(),
            chosen_approval: None,
            has_met_agent: false,
            looked_at: None,
            bare_snapshot: None,
            runs: VecDeque::new(),
            restart: None,
            left_unloaded: Vec::new(),
            types_stamp: rand::random(),
            has_new_scripts: false,
        };
        Self { state: Mutex::new(state), changed: watch::Sender::new(()) }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn read<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.lock())
    }

    pub fn edit<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut self.lock());
        self.changed.send_replace(());
        outcome
    }

    /// Waits for the first state in which `look` finds something.
    pub async fn until<T>(&self, look: impl Fn(&State) -> Option<T>) -> T {
        let mut changed = self.changed.subscribe();
        loop {
            if let Some(found) = self.read(&look) {
                return found;
            }
            changed.changed().await.expect("the sender is a part of self");
        }
    }

    /// Resolves once the state as it is now would survive a crash.
    pub async fn flush(&self) -> Result<()> {
        self.read(|state| state.history.flush()).await
    }

    /// An event that no plan waits on.
    pub fn announce(&self, event_type: &'static str, data: Value) {
        let mut state = self.lock();
        let event = state.events.push(event_type, data);
        state.pages.iter().filter(|page| page.follows).for_each(|page| page.send(&event));
    }
}

impl State {
    /// The person's "ask first", in any open page. With none open, it stands as it last did.
    pub fn asks_first(&self) -> bool {
        self.pages.ask_first().unwrap_or_else(|| self.history.asks_first())
    }

    /// Oldest first.
    pub fn plans(&self) -> impl DoubleEndedIterator<Item = &Plan> {
        self.plans.values()
    }

    pub fn unfinished(&self) -> impl Iterator<Item = &Plan> {
        self.plans().filter(|plan| !plan.state().has_ended())
    }

    pub fn plan(&self, id: &PlanId) -> Result<&Plan> {
        self.plans.get(id).ok_or_else(no_such_plan)
    }

    pub fn with_details<T>(
        &self,
        id: &PlanId,
        look: impl FnOnce(&Plan, &Details) -> T,
    ) -> Result<T> {
        let plan = self.plan(id)?;
        match self.at_hand.get(id) {
            Some(details) => Ok(look(plan, details)),
            None => self.history.details(plan).map(|details| look(plan, &details)),
        }
    }

    /// What a page is told of a plan before it asks.
    pub fn with_review<T>(&self, id: &PlanId, look: impl FnOnce(&Review) -> T) -> Result<T> {
        let plan = self.plan(id)?;
        match self.history.is_large(id) || plan.outruns_its_review() {
            true => Ok(look(&plan.outline(Completeness::OnRequest))),
            false => self.with_details(id, |_, details| look(&details.review)),
        }
    }

    pub fn add(&mut self, plan: Plan, details: Details, actions: &impl Serialize) {
        let details = self.history.add(&plan, details, actions);
        if !plan.gated {
            self.at_hand.insert(plan.id.clone(), details);
        }
        self.plans.insert(plan.id.clone(), plan);
        if self.plans.len() > MOST_PLANS {
            self.forget_oldest();
        }
    }

    /// The latest plan to end stays whatever its size, so that it can be undone.
    fn keep_within_room(&mut self, latest: &PlanId) {
        let unfinished: usize = self.unfinished().map(|it| self.history.bytes_of(&it.id)).sum();
        let most = self.history.room() + unfinished;
        let oldest =
            |state: &Self| Some(state.plans().find(|it| it.state().has_ended())?.id.clone());
        while self.history.bytes() > most && oldest(self).is_some_and(|id| id != *latest) {
            self.forget_oldest();
        }
    }

    fn forget_oldest(&mut self) {
        let oldest = self.plans().position(|old| old.state().has_ended());
        let Some((id, old)) = oldest.and_then(|it| self.plans.shift_remove_index(it)) else {
            return;
        };
        self.history.remove(&id);
        let is_unused = |handle: &_| self.plans().all(|plan| plan.handle() != Some(*handle));
        old.handle().filter(is_unused).inspect(|handle| self.history.remove_refs(handle));
    }

    /// Leaves a plan's details to history while it waits.
    pub fn set_down(&mut self, id: &PlanId) {
        self.at_hand.remove(id);
    }

    /// Keeps an approved plan's details at hand until it ends.
    pub fn take_up(&mut self, id: &PlanId) -> Result<()> {
        if !self.at_hand.contains_key(id) {
            let details = self.history.details(self.plan(id)?)?;
            self.at_hand.insert(id.clone(), details);
        }
        Ok(())
    }

    pub fn handle(&mut self, id: &PlanId, event: &Event) -> Result<()> {
        self.update(id, |plan| plan.machine.handle(event))
    }

    /// Counts steps as applied, as far as they are the ones that are due.
    pub fn complete(&mut self, id: &PlanId, mut results: Vec<StepResult>) -> Result<()> {
        let events = results.iter().map(|result| Event::Applied { index: result.index });
        let events: Vec<_> = events.collect();
        let mut trial = self.plan(id)?.machine.clone();
        results.truncate(events.iter().take_while(|event| trial.handle(event).is_ok()).count());
        self.add_results(id, results);
        self.update(id, |plan| events.iter().try_for_each(|event| plan.machine.handle(event)))
    }

    pub fn add_results(&mut self, id: &PlanId, results: Vec<StepResult>) {
        self.history.add_results(id, &results);
        let Some(details) = self.at_hand.get_mut(id) else { return };
        let has_news = results.iter().any(|result| !result.detail.unplanned.is_empty());
        details.results.extend(results);
        if has_news {
            details.review.unplanned = super::results::unplanned(&details.results);
            let frame = ToPage::Unplanned { plan_id: id, changes: &details.review.unplanned };
            self.pages.send(self.plans.get(id).and_then(|plan| plan.page.as_ref()), &frame);
        }
    }

    /// Changes what is told of a plan after its proposal, stores that, and tells its page.
    pub fn revise(&mut self, id: &PlanId, change: impl FnOnce(&mut Details)) -> Result<()> {
        let mut details = self.with_details(id, |_, details| details.clone())?;
        if details.review.details == Completeness::Dropped {
            return Ok(());
        }
        change(&mut details);
        self.pages.send(self.plan(id)?.page.as_ref(), &ToPage::Details { review: &details.review });
        if let Some(held) = self.at_hand.get_mut(id) {
            held.clone_from(&details);
        }
        self.history.keep_details(id, details);
        Ok(())
    }

    /// A warning on what a step turned out to do.
    pub fn warn(&mut self, id: &PlanId, warning: Problem) {
        let is_news = |_: &Plan, Details { review, .. }: &Details| {
            let alike = || {
                review.warnings.iter().map(|it| &it.problem).filter(|it| it.kind == warning.kind)
            };
            alike().count() < MOST_LATE_WARNINGS && alike().all(|it| it.message != warning.message)
        };
        if self.with_details(id, is_news).unwrap_or_default() {
            self.revise(id, |details| details.review.warnings.insert(0, warning.into())).ok();
        }
    }

    /// Changes a plan, then stores it, tells its page and logs a new state.
    pub fn update<T>(
        &mut self,
        id: &PlanId,
        change: impl FnOnce(&mut Plan) -> Result<T>,
    ) -> Result<T> {
        let plan = self.plans.get_mut(id).ok_or_else(no_such_plan)?;
        let before = plan.progress();
        let outcome = change(plan);
        let state = plan.state();
        if state.has_ended() {
            plan.control = Control::default();
        }
        let (plan, progress) = (&*plan, plan.progress());
        let is_out_of_the_way = before.can_undo && !progress.can_undo;
        if progress != before {
            // Once it has ended, a plan that does not touch the canvas is listed on every page.
            let is_everyones = before.state.has_ended() && plan.workflow.is_none();
            let shows = |page: &&Page| is_everyones || plan.page.as_ref() == Some(&page.key);
            let frame = ToPage::Progress { progress };
            self.pages.iter().filter(shows).for_each(|page| page.send(&frame));
        } else if outcome.is_err() {
            return outcome;
        }
        self.history.keep(plan);
        if let Some(event_type) = event_of(state).filter(|_| state != before.state) {
            tracing::debug!(plan = %id, %state);
            let event =
                self.events.push(event_type, json!({"plan_id": id, "plan": Brief::of(plan)}));
            self.pages.send(plan.page.as_ref(), &event);
        }
        if plan.gated && [before.state, state].contains(&PlanState::Proposed) {
            self.tell_whereabouts();
        }
        if state.has_ended() && !before.state.has_ended() {
            self.put_away(id);
        }
        if is_out_of_the_way {
            self.clear_the_way(id);
        }
        if state.has_ended() {
            drop(self.history.flush());
        }
        outcome
    }

    fn put_away(&mut self, id: &PlanId) {
        self.history.remove_actions(id);
        let refs = |plan: &Plan, details: &Details| {
            plan.handle().inspect(|it| self.history.add_refs(it, details.given_refs().collect()));
        };
        if self.plan(id).is_ok_and(|plan| plan.cursor() > 0) {
            self.with_details(id, refs).ok();
        }
        let is_wanted = |(key, plan): (&PlanId, &Plan)| match plan.state() {
            PlanState::Done => key == id && !self.history.is_large(id),
            state => !state.has_ended(),
        };
        self.at_hand.retain(|key, _| self.plans.get_key_value(key).is_some_and(is_wanted));
        self.plan(id).inspect(|plan| self.history.drop_unapplied(plan)).ok();
        self.keep_within_room(id);
    }

    fn clear_the_way(&mut self, gone: &PlanId) {
        let is_gone = |later: &PlanName| later.plan_id == *gone;
        self.update_each(
            |plan| plan.remainder.in_the_way.iter().any(is_gone),
            |plan| plan.remainder.in_the_way.retain(|later| !is_gone(later)),
        );
    }

    /// Returns the plans that were picked.
    pub fn update_each(
        &mut self,
        pick: impl Fn(&Plan) -> bool,
        change: impl Fn(&mut Plan),
    ) -> Vec<PlanId> {
        let ids: Vec<_> = self.plans().filter(|it| pick(it)).map(|it| it.id.clone()).collect();
        ids.iter().for_each(|id| self.amend(id, &change));
        ids
    }

    /// An update that cannot be refused.
    pub fn amend(&mut self, id: &PlanId, change: impl FnOnce(&mut Plan)) {
        let change = |plan: &mut Plan| {
            change(plan);
            Ok(())
        };
        self.update(id, change).ok();
    }

    /// A run that waits was shown for the graph as it was; `by` is about to change that graph.
    pub fn overtake(&mut self, by: &PlanId, workflow: &WorkflowHandle) {
        let waits_to_run = |plan: &Plan| {
            let has_waited = plan.gated || plan.pace == Pace::Step || plan.cursor() > 0;
            has_waited && plan.control.last_run >= Some(plan.cursor())
        };
        let is_other = |plan: &Plan| plan.id != *by && plan.handle() == Some(workflow);
        self.update_each(
            |plan| !plan.overtaken && is_other(plan) && waits_to_run(plan),
            |plan| plan.overtaken = true,
        );
    }

    pub fn show(&self, id: &PlanId, page: &PageKey) -> Result<()> {
        let progress = self.plan(id)?.progress();
        self.with_review(id, |review| {
            self.pages.send(Some(page), &ToPage::Review { review, progress })
        })
    }

    /// Shows an unfinished plan on its page. One that waits for a person gets a new token.
    pub fn introduce(&mut self, id: &PlanId) {
        let key = self.plan(id).ok().and_then(|plan| plan.page.clone());
        let Some(key) = key.filter(|key| self.pages.is_ready(key)) else { return };
        let (Ok(()), Some(plan)) = (self.show(id, &key), self.plans.get_mut(id)) else { return };
        let token = Token::random();
        if plan.machine.handle(&Event::Offer { token: token.clone() }).is_ok() {
            let mut event =
                self.events.push(PROPOSED, json!({"plan_id": id, "plan": Brief::of(plan)}));
            // The log has its own copy by now, so the token goes nowhere but down this socket.
            event.data["token"] = token.reveal().into();
            self.pages.send(Some(&key), &event);
        }
    }
}

fn no_such_plan() -> Error {
    ErrorKind::NotFound.because(format!(
        "There is no such plan among the latest {MOST_PLANS}. See duddy_list_plans."
    ))
}

pub const PROPOSED: &str = "duddy.plan.proposed";

fn event_of(state: PlanState) -> Option<&'static str> {
    Some(match state {
        PlanState::Proposed | PlanState::Applying => return None,
        PlanState::Approved => "duddy.plan.approved",
        PlanState::Done => "duddy.plan.done",
        PlanState::Rejected => "duddy.plan.rejected",
        PlanState::Expired => "duddy.plan.expired",
        PlanState::Failed => "duddy.plan.failed",
        PlanState::Aborted => "duddy.plan.aborted",
        PlanState::RolledBack => "duddy.plan.rolled_back",
    })
}
