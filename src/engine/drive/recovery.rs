//! Picking up after a server that died or a page that went away.

use std::time::Duration;

use crate::canvas::problem::ProblemKind;
use crate::engine::Engine;
use crate::engine::page::frames::{Applied, Reply, Request, ToPage};
use crate::engine::page::pages::{Page, PageKey};
use crate::engine::record::{Action, Plan, StepResult};
use crate::engine::state::State;
use crate::plan::error::Result;
use crate::plan::id::PlanId;
use crate::plan::machine::Event;
use crate::plan::outcome::Failure;
use crate::plan::review::PlanState;

/// A sleeping page answers when it wakes.
const RECOUNT_PATIENCE: Duration = Duration::from_secs(24 * 3600);

impl Engine {
    /// A plan that waited waits on. One that was under way has failed.
    pub(in crate::engine) fn recover(&self) {
        let waiting = self.shared.edit(|state| {
            let unfinished =
                state.history.summaries().filter(|summary| !summary.brief.state.has_ended());
            let mut plans: Vec<_> =
                unfinished.flat_map(|it| state.history.load(&it.brief.plan_id)).collect();
            while let Some(plan) = plans.pop() {
                let id = plan.id().clone();
                let waited = plan.state() == PlanState::Proposed && plan.review.gated;
                // The policy may have been tightened for this very start.
                let refusal = plan.check_policy(&self.settings.policy).err();
                state.live.insert(id.clone(), plan);
                if !waited {
                    state.update(&id, fail_as_interrupted).ok();
                } else if let Some(refusal) = refusal {
                    state.handle(&id, &Event::Abort { reason: Some(refusal.message) }).ok();
                }
            }
            state.unfinished().map(|plan| plan.id().clone()).collect::<Vec<_>>()
        });
        waiting.into_iter().for_each(|id| self.drive(id));
    }

    /// Brings a page that has just said hello up to date, and asks what it knows and we do not.
    pub(in crate::engine) fn welcome(&self, key: &PageKey) {
        let unconfirmed = self.shared.edit(|state| {
            let ours = state.unfinished().filter(|plan| plan.page.as_ref() == Some(key));
            ours.map(|plan| plan.id().clone())
                .collect::<Vec<_>>()
                .iter()
                .for_each(|id| state.introduce(id));
            state.rehome();
            let ours = state.history.summaries().filter(|it| it.page.as_ref() == Some(&key.id));
            ours.filter(|it| it.unconfirmed).map(|it| it.brief.plan_id.clone()).collect::<Vec<_>>()
        });
        unconfirmed.into_iter().for_each(|id| self.recount(id));
    }

    /// Asks the page where a plan stopped that ended with steps out, and shows it the outcome.
    pub(in crate::engine) fn recount(&self, id: PlanId) {
        let engine = self.clone();
        tokio::spawn(async move {
            let page = engine
                .shared
                .read(|state| state.with_plan(&id, |plan| plan.page.clone()))
                .ok()??;
            let call = engine
                .shared
                .edit(|state| state.pages.call(&page, Request::Recall { plan_id: &id }));
            let Reply::Recalled { results, .. } = call.reply(RECOUNT_PATIENCE).await.ok()? else {
                return None;
            };
            engine.shared.edit(|state| {
                state.update(&id, |plan| amend(plan, results)).ok()?;
                let show = |plan: &Plan| {
                    let frame = ToPage::Review { review: &plan.review, progress: plan.progress() };
                    state.pages.send(Some(&page), &frame);
                };
                state.with_plan(&id, show).ok()
            })
        });
    }
}

impl State {
    /// A plan that does not touch the canvas can be shown anywhere, so it leaves a page that is gone.
    pub(in crate::engine) fn rehome(&mut self) {
        let Some(home) = self.pages.latest(Page::is_ready).map(|page| page.key.clone()) else {
            return;
        };
        let mut moved = Vec::new();
        for (id, plan) in &mut self.live {
            let housed = plan.page.as_ref().is_some_and(|page| self.pages.is_ready(page));
            if !housed && plan.workflow().is_none() {
                plan.page = Some(home.clone());
                moved.push(id.clone());
            }
        }
        moved.iter().for_each(|id| self.introduce(id));
    }
}

fn fail_as_interrupted(plan: &mut Plan) -> Result<()> {
    let (cursor, sent) = (plan.cursor(), plan.machine.course().sent);
    let on_page = matches!(plan.actions.get(cursor), Some(Action::Canvas(_)));
    let mut message =
        "Duddy's server stopped during the plan. Undo it, or propose the rest.".to_owned();
    if sent > cursor && !on_page {
        message += &format!(" Step {} was under way and may have taken effect.", cursor + 1);
        plan.machine.handle(&Event::Return)?;
    }
    let failure = Failure::new(ProblemKind::Interrupted, message);
    plan.machine.handle(&Event::Fail { failure, rollback: None })
}

fn amend(plan: &mut Plan, results: Vec<Applied>) -> Result<()> {
    let known = plan.cursor();
    let news = results.into_iter().filter(|applied| applied.index >= known);
    let news: Vec<_> =
        news.zip(known..).take_while(|(applied, due)| applied.index == *due).collect();
    plan.machine.handle(&Event::Recount { cursor: known + news.len() })?;
    for (applied, index) in news {
        let detail = plan.keep_read_back(applied);
        plan.results.push(StepResult::new(index, true, detail));
    }
    plan.forget_unapplied_traces();
    Ok(())
}
