//! Picking up after a server that died or a page that went away.

use std::time::Duration;

use crate::canvas::edit::Edit;
use crate::canvas::problem::ProblemKind;
use crate::engine::Engine;
use crate::engine::page::frames::{Applied, Reply, Request};
use crate::engine::page::pages::{Page, PageKey};
use crate::engine::record::{Control, Details, Plan};
use crate::engine::results::StepResult;
use crate::engine::state::State;
use crate::plan::error::Result;
use crate::plan::id::PlanId;
use crate::plan::machine::Event;
use crate::plan::outcome::Failure;
use crate::plan::review::Waiting;

/// A sleeping page answers when it wakes.
const RECOUNT_PATIENCE: Duration = Duration::from_secs(24 * 3600);

impl Engine {
    /// A plan that waited waits on. One that was under way has failed, unless it restarted ComfyUI.
    pub(in crate::engine) fn recover(&self) {
        let unfinished = |state: &State| Vec::from_iter(state.unfinished().map(|it| it.id.clone()));
        let policy = self.policy();
        let waiting = self.shared.edit(|state| {
            let is_void = |plan: &Plan| plan.restart.is_some() && !self.has_restarted_for(plan);
            state.update_each(is_void, |plan| plan.restart = None);
            for plan in state.plans().filter(|it| it.restart.is_some() && it.state().has_ended()) {
                let (engine, id) = (self.clone(), plan.id.clone());
                tokio::spawn(async move { engine.settle_restart(&id).await });
            }
            for id in unfinished(state) {
                let found = state.with_details(&id, |plan, details| {
                    // The policy may have been tightened for this very start.
                    let refusal = details.check_policy(&policy).err();
                    let aborted = refusal.map(|it| Event::Abort { reason: Some(it.message) });
                    let waited = plan.awaits_approval();
                    let goes_on = waited || plan.restart.is_some();
                    let events =
                        if goes_on { Vec::from_iter(aborted) } else { cut_off(plan, details) };
                    let allowed_packs =
                        plan.restart.iter().flat_map(|it| it.allowed_packs.clone()).collect();
                    (events, Control { allowed_packs, ..Control::of(&details.review) })
                });
                let (events, control) = found.unwrap_or_else(|error| {
                    (vec![Event::Abort { reason: Some(error.message) }], Control::default())
                });
                let resume = |plan: &mut Plan| {
                    plan.control = control;
                    events.iter().try_for_each(|event| plan.machine.handle(event))
                };
                state.update(&id, resume).ok();
            }
            unfinished(state)
        });
        waiting.into_iter().for_each(|id| self.drive(id));
    }

    /// Brings a page that has just said hello up to date, and asks what it knows and we do not.
    pub(in crate::engine) fn welcome(&self, key: &PageKey) {
        let unconfirmed = self.shared.edit(|state| {
            let ours = |state: &State, test: fn(&Plan) -> bool| {
                let ours =
                    state.plans().filter(|plan| plan.page.as_ref() == Some(key) && test(plan));
                ours.map(|plan| plan.id.clone()).collect::<Vec<_>>()
            };
            ours(state, |plan| !plan.state().has_ended()).iter().for_each(|id| state.introduce(id));
            state.rehome();
            ours(state, Plan::is_unconfirmed)
        });
        unconfirmed.into_iter().for_each(|id| self.recount(id));
    }

    /// Asks the page where a plan stopped that ended with steps out, and shows it the outcome.
    pub(in crate::engine) fn recount(&self, id: PlanId) {
        let engine = self.clone();
        tokio::spawn(async move {
            let page = engine.shared.read(|state| state.plan(&id).ok()?.page.clone())?;
            let call = engine
                .shared
                .edit(|state| state.pages.call(&page, Request::Recall { plan_id: &id }));
            let Reply::Recalled { results, .. } = call.reply(RECOUNT_PATIENCE).await.ok()? else {
                return None;
            };
            engine
                .shared
                .edit(|state| recount(state, &id, results).and(state.show(&id, &page)).ok())
        });
    }
}

impl State {
    /// A plan that does not touch the canvas can be shown anywhere, so it leaves a page that is gone.
    pub(in crate::engine) fn rehome(&mut self) {
        let Some(home) = self.pages.latest(Page::is_ready).map(|page| page.key.clone()) else {
            return;
        };
        let ready = self.pages.iter().filter(|page| page.is_ready());
        let ready: Vec<_> = ready.map(|page| page.key.clone()).collect();
        let is_homeless = |plan: &Plan| {
            let is_housed = plan.page.as_ref().is_some_and(|page| ready.contains(page));
            !is_housed && plan.workflow.is_none() && !plan.state().has_ended()
        };
        let moved = self.update_each(is_homeless, |plan| {
            plan.page = Some(home.clone());
            plan.control.waiting.take_if(|waiting| *waiting == Waiting::Page);
        });
        moved.iter().for_each(|id| self.introduce(id));
    }
}

/// How a plan ends that was under way when the server stopped. Only a page can be asked what
/// became of the steps that were out.
fn cut_off(plan: &Plan, details: &Details) -> Vec<Event> {
    let (cursor, sent) = (plan.cursor(), plan.machine.course().sent);
    let is_in_batch =
        |kind: &str| kind == "note" && plan.workflow.is_some() || Edit::KINDS.contains(&kind);
    let mut events = Vec::new();
    let mut message =
        "Duddy's server stopped during the plan. Undo it, or propose the rest.".to_owned();
    let is_left_out = details.review.decision.declined.contains(&cursor);
    if sent > cursor && !is_left_out && !is_in_batch(&details.steps[cursor].kind) {
        message += &format!(" Step {} was under way and may have taken effect.", cursor + 1);
        events.push(Event::Return);
    }
    let failure = Failure::new(ProblemKind::Interrupted, message);
    events.push(Event::Fail { failure, rollback: None });
    events
}

fn recount(state: &mut State, id: &PlanId, results: Vec<Applied>) -> Result<()> {
    let course = state.plan(id)?.machine.course();
    let (known, sent) = (course.cursor, course.sent);
    let news = results.into_iter().filter(|applied| applied.index >= known);
    let news = news.zip(known..sent).take_while(|(applied, due)| applied.index == *due);
    let news: Vec<StepResult> = news.map(|(applied, _)| applied.into()).collect();
    let cursor = known + news.len();
    state.add_results(id, news);
    state.update(id, |plan| {
        plan.machine.handle(&Event::Recount { cursor })?;
        plan.forget_unapplied();
        Ok(())
    })
}
