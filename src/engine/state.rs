//! What the engine knows, and the one place where a change to a plan is stored and made known.

use std::collections::{HashSet, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::events::EventLog;
use super::page::frames::ToPage;
use super::page::pages::Pages;
use super::page::selection::Published;
use super::record::Plan;
use super::store::history::History;
use super::view::Brief;
use crate::plan::error::Result;
use crate::plan::id::{PlanId, Workflow};
use crate::plan::machine::Event;
use crate::plan::review::PlanState;
use crate::plan::token::Token;

pub struct Shared {
    state: Mutex<State>,
    changed: watch::Sender<()>,
}

pub struct State {
    /// The unfinished plans, and any that history failed to take.
    pub live: IndexMap<PlanId, Plan>,
    pub history: History,
    pub pages: Pages,
    pub events: EventLog,
    /// The workflow that an agent last read or planned on, on any page.
    pub looked_at: Option<Workflow>,
    /// A snapshot that came over HTTP, until a page next publishes or is focused.
    pub bare_snapshot: Option<Published>,
    pub being_undone: HashSet<PlanId>,
    /// The prompt ids of the latest `execute` steps, oldest first.
    pub runs: VecDeque<Vec<String>>,
    /// What has become of the latest `restart` step, as long as this server lives.
    pub restart: Option<Restart>,
}

pub enum Restart {
    Imminent,
    /// The sentence that says why ComfyUI was not restarted after all.
    CalledOff(String),
}

impl Shared {
    pub fn new(history: History) -> Self {
        let state = State {
            live: IndexMap::new(),
            history,
            pages: Pages::default(),
            events: EventLog::default(),
            looked_at: None,
            bare_snapshot: None,
            being_undone: HashSet::new(),
            runs: VecDeque::new(),
            restart: None,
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

    pub fn unfinished(&self) -> impl Iterator<Item = &Plan> {
        self.live.values().filter(|plan| !plan.state().has_ended())
    }

    pub fn with_plan<T>(&self, id: &PlanId, look: impl FnOnce(&Plan) -> T) -> Result<T> {
        match self.live.get(id) {
            Some(plan) => Ok(look(plan)),
            None => self.history.load(id).map(|plan| look(&plan)),
        }
    }

    pub fn handle(&mut self, id: &PlanId, event: &Event) -> Result<()> {
        self.update(id, |plan| plan.machine.handle(event))
    }

    /// Changes a plan, then tells its page, logs a new state and stores what must last.
    pub fn update<T>(
        &mut self,
        id: &PlanId,
        change: impl FnOnce(&mut Plan) -> Result<T>,
    ) -> Result<T> {
        let mut stored = None;
        let plan = match self.live.get_mut(id) {
            Some(plan) => plan,
            None => stored.insert(self.history.load(id)?),
        };
        let before = plan.progress();
        let outcome = change(plan);
        let progress = plan.progress();
        let state = progress.state;
        if progress != before {
            self.pages.send(plan.page.as_ref(), &ToPage::Progress { progress });
        } else if outcome.is_err() {
            return outcome;
        }
        if let Some(event_type) = event_of(state).filter(|_| state != before.state) {
            tracing::debug!(plan = %id, %state);
            let event =
                self.events.push(event_type, json!({"plan_id": id, "plan": Brief::of(plan)}));
            self.pages.send(plan.page.as_ref(), &event);
        }
        if state.has_ended() {
            plan.actions = [].into();
            let just_ended = !before.state.has_ended();
            let refs = if just_ended { self.history.keep_refs(plan) } else { Ok(()) };
            if let Err(error) = self.history.save(plan).and(refs) {
                tracing::warn!("{error}");
                self.live.extend(stored.map(|plan| (id.clone(), plan)));
            } else {
                self.live.shift_remove(id);
            }
        }
        outcome
    }

    /// Stores an unfinished plan as it stands.
    pub fn save(&mut self, id: &PlanId) -> Result<()> {
        let saved = self.live.get_mut(id).map_or(Ok(()), |plan| self.history.save(plan));
        saved.inspect_err(|error| tracing::warn!("{error}"))
    }

    /// Shows an unfinished plan on its page. One that waits for a person gets a new token.
    pub fn introduce(&mut self, id: &PlanId) {
        let Some(plan) = self.live.get_mut(id) else { return };
        let page =
            plan.page.as_ref().and_then(|key| self.pages.get(key)).filter(|it| it.is_ready());
        let Some(page) = page else { return };
        page.send(&ToPage::Review { review: &plan.review, progress: plan.progress() });
        let token = Token::random();
        if plan.machine.handle(&Event::Offer { token: token.clone() }).is_ok() {
            let mut event =
                self.events.push(PROPOSED, json!({"plan_id": id, "plan": Brief::of(plan)}));
            // The log has its own copy by now, so the token goes nowhere but down this socket.
            event.data["token"] = token.reveal().into();
            page.send(&event);
        }
    }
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
