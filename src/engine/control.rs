//! What can be asked of a plan once it exists: by its page, by an agent, or over HTTP.

use std::time::Duration;

use jiff::Timestamp;

use super::page::frames::ToPage;
use super::record::Plan;
use super::state::State;
use super::store::history::Summary;
use super::view::{Brief, PlanView, StepView};
use super::{Engine, LONGEST_WAIT};
use crate::canvas::problem::ProblemKind;
use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::id::PlanId;
use crate::plan::machine::Event;
use crate::plan::policy::Policy;
use crate::plan::review::{Pace, PlanState, Waiting};
use crate::plan::token::Token;

const LONGEST_REASON: usize = 1000;

impl Engine {
    pub fn plan(&self, id: &PlanId) -> Result<PlanView> {
        self.shared.read(|state| state.with_plan(id, PlanView::of))
    }

    /// Newest first, and how many there are in all.
    pub fn plans(&self, offset: usize, limit: usize) -> (Vec<Brief>, usize) {
        self.shared.read(|state| {
            let latest = state.history.summaries().skip(offset).take(limit);
            let briefs = latest.map(|Summary { brief, .. }| {
                state.live.get(&brief.plan_id).map_or_else(|| brief.clone(), Brief::of)
            });
            (briefs.collect(), state.history.summaries().count())
        })
    }

    /// The plan once it has ended or needs the agent, or as it is after `patience`.
    pub async fn settled(&self, id: &PlanId, patience: Duration) -> Result<PlanView> {
        self.wait(id, patience, |plan| {
            plan.control.waiting == Some(Waiting::Next) && !plan.is_due()
        })
        .await;
        self.plan(id)
    }

    /// Returns when `enough` holds, the plan has ended, or `patience` is spent.
    async fn wait(&self, id: &PlanId, patience: Duration, enough: impl Fn(&Plan) -> bool) {
        let over = |plan: &Plan| plan.state().has_ended() || enough(plan);
        let settled = self.shared.until(|state| state.live.get(id).is_none_or(over).then_some(()));
        tokio::time::timeout(patience.min(LONGEST_WAIT), settled).await.ok();
    }

    pub fn approve(&self, id: &PlanId, token: &Token) -> Result<()> {
        self.shared.edit(|state| {
            let page = state.with_plan(id, |plan| plan.page.clone())?;
            let by = page.as_ref().map(|page| page.id.label()).unwrap_or_default();
            state
                .handle(id, &Event::Approve { token: token.clone(), by, now: Timestamp::now() })?;
            state.pages.send(page.as_ref(), &ToPage::Unlock { plan_id: id, token: token.reveal() });
            // A crash before the first step would only offer the plan again.
            state.save(id).ok();
            Ok(())
        })
    }

    pub fn reject(&self, id: &PlanId, reason: Option<String>) -> Result<()> {
        self.shared.edit(|state| state.handle(id, &Event::Reject { reason: tidy(reason) }))
    }

    /// Ends a plan at its next step boundary. What was applied stays.
    pub fn stop(&self, id: &PlanId, reason: Option<String>) -> Result<()> {
        let reason = tidy(reason);
        self.shared.edit(|state| match state.live.get_mut(id) {
            Some(plan) if matches!(plan.state(), PlanState::Approved | PlanState::Applying) => {
                plan.control.stop.get_or_insert(reason.unwrap_or("Stopped.".into()));
                state.pages.send(plan.page.as_ref(), &ToPage::Halt { plan_id: id });
                Ok(())
            }
            _ => state.handle(id, &Event::Abort { reason }),
        })
    }

    pub async fn abort(&self, id: &PlanId, reason: Option<String>) -> Result<PlanView> {
        self.stop(id, reason)?;
        self.wait(id, LONGEST_WAIT, |_| false).await;
        self.plan(id)
    }

    /// Lets one more step of a plan at the pace `step` go, and returns that step's index. Asking
    /// again before it has been applied means the same step. Other plans run by themselves.
    pub fn ask_for_step(&self, id: &PlanId, expected: Option<usize>) -> Result<usize> {
        self.shared.edit(|state: &mut State| {
            let index = state.with_plan(id, |plan| step_to_ask_for(plan, expected))??;
            state.update(id, |plan| {
                plan.control.asked = plan.cursor() + 1;
                Ok(index)
            })
        })
    }

    pub async fn apply_step(
        &self,
        id: &PlanId,
        expected: Option<usize>,
        policy: &Policy,
    ) -> Result<StepView> {
        // It may be another client's plan, made under looser rules.
        self.shared.read(|state| state.with_plan(id, |plan| plan.check_policy(policy)))??;
        let index = self.ask_for_step(id, expected)?;
        self.wait(id, LONGEST_WAIT, |plan| plan.cursor() > index).await;
        self.shared.read(|state| {
            state.with_plan(id, |plan| match &plan.machine.course().failure {
                Some(failure) if plan.cursor() <= index => Err(match failure.kind {
                    ProblemKind::Stale => ErrorKind::Stale,
                    ProblemKind::FrontendTimeout => ErrorKind::FrontendTimeout,
                    _ => ErrorKind::StepFailed,
                }
                .because(&failure.message)),
                _ => StepView::of(plan, index).ok_or_else(exhausted),
            })?
        })
    }
}

impl Plan {
    /// Whether its pace lets the next step go.
    pub(super) fn is_due(&self) -> bool {
        self.review.pace != Pace::Step || self.control.asked > self.cursor()
    }
}

fn step_to_ask_for(plan: &Plan, expected: Option<usize>) -> Result<usize> {
    let cursor = plan.cursor();
    match (plan.state(), expected) {
        (PlanState::Proposed, _) => Err(ErrorKind::NotApproved
            .because("The plan is not approved yet. Ask the person to click Approve in ComfyUI.")),
        (PlanState::Done, _) => Err(exhausted()),
        (state, _) if state.has_ended() => Err(ErrorKind::WrongState
            .because(format!("The plan is {state} and applies no more steps. Propose a new one."))),
        (_, Some(index)) if index < cursor && plan.review.pace != Pace::Step => Ok(index),
        (_, Some(index)) if index != cursor => Err(ErrorKind::OutOfOrder.because(format!(
            "Step {} is next, so expected_index must be {cursor}, not {index}. Nothing was applied.",
            cursor + 1
        ))),
        _ => Ok(cursor),
    }
}

fn exhausted() -> Error {
    ErrorKind::Exhausted.because("No step is left: the plan is done.")
}

fn tidy(reason: Option<String>) -> Option<String> {
    let reason: String = reason?.trim().chars().take(LONGEST_REASON).collect();
    Some(reason).filter(|reason| !reason.is_empty())
}
