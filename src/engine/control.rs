//! What can be asked of a plan once it exists: by its page, by an agent, or over HTTP.

use std::time::Duration;

use jiff::Timestamp;

use super::page::frames::ToPage;
use super::record::Plan;
use super::state::State;
use super::view::{Brief, PlanView, StepView};
use super::{Engine, LONGEST_WAIT};
use crate::canvas::problem::ProblemKind;
use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::id::PlanId;
use crate::plan::machine::Event;
use crate::plan::policy::Policy;
use crate::plan::review::{Pace, PlanState, Waiting};
use crate::plan::token::{Digest, Token};

const LONGEST_REASON: usize = 1000;

impl Engine {
    pub fn plan(&self, id: &PlanId) -> Result<PlanView> {
        self.shared.read(|state| state.with_details(id, PlanView::of))
    }

    /// Newest first, and how many there are in all.
    pub fn plans(&self, offset: usize, limit: usize) -> (Vec<Brief>, usize) {
        self.shared.read(|state| {
            (
                state.plans().rev().skip(offset).take(limit).map(Brief::of).collect(),
                state.plans().count(),
            )
        })
    }

    /// The plan once it has ended or needs the agent, or as it is after `patience`. The request is
    /// small itself, and so holds no permit for large work.
    pub async fn follow(&self, id: &PlanId, patience: Duration) -> Result<PlanView> {
        self.settle(id, patience).await?;
        self.view(id).await
    }

    /// The same for the request that submitted the plan, which does not wait for Approve.
    pub async fn outcome(&self, id: &PlanId, patience: Duration) -> Result<PlanView> {
        if !self.awaits_approval(id)? {
            self.settle(id, patience).await?;
        }
        self.lasting_view(id).await
    }

    /// For a request that is small itself.
    pub async fn view(&self, id: &PlanId) -> Result<PlanView> {
        let _permit = self.permit_for(id).await;
        self.lasting_view(id).await
    }

    /// What an agent has heard of must survive a crash.
    pub(super) async fn lasting_view(&self, id: &PlanId) -> Result<PlanView> {
        if self.awaits_approval(id)? {
            // Its details are read back from history, and should not be in memory twice.
            self.shared.flush().await.ok();
        }
        let view = self.plan(id);
        // A full disk must not stop canvas work; a file step will refuse to go on without its record.
        self.shared.flush().await.ok();
        view
    }

    fn awaits_approval(&self, id: &PlanId) -> Result<bool> {
        self.shared.read(|state| state.plan(id).map(Plan::awaits_approval))
    }

    async fn settle(&self, id: &PlanId, patience: Duration) -> Result<()> {
        let asks_at = |plan: &Plan| (plan.state() == PlanState::Proposed).then_some(plan.cursor());
        let asked_at = self.shared.read(|state| state.plan(id).map(asks_at))?;
        self.wait(id, patience, |plan| match plan.control.waiting {
            Some(Waiting::Next) => !plan.is_due(),
            // This server is about to end, and the answer would be lost.
            Some(Waiting::Restart) => {
                plan.restart.as_ref().is_some_and(|it| it.of == self.comfy.this_start())
            }
            // It has come to ask again, which the person should hear of.
            _ => asks_at(plan) > asked_at,
        })
        .await;
        Ok(())
    }

    /// Returns when `enough` holds, the plan has ended, or `patience` is spent.
    async fn wait(&self, id: &PlanId, patience: Duration, enough: impl Fn(&Plan) -> bool) {
        let over = |plan: &Plan| plan.state().has_ended() || enough(plan);
        let settled = self.shared.until(|state| state.plan(id).map_or(true, over).then_some(()));
        tokio::time::timeout(patience.min(LONGEST_WAIT), settled).await.ok();
    }

    /// The whole plan, as it was proposed.
    pub fn approve(&self, id: &PlanId, token: &Token) -> Result<()> {
        self.approve_chosen(id, token, None, None)
    }

    /// With a `seal`, the plan as the choice of that seal leaves it.
    pub(super) fn approve_chosen(
        &self,
        id: &PlanId,
        token: &Token,
        seal: Option<&Digest>,
        reason: Option<String>,
    ) -> Result<()> {
        self.shared.edit(|state| {
            state.decide(id, token, seal, tidy(reason))?;
            let page = state.plan(id)?.page.clone();
            let by = page.as_ref().map(|page| page.id.label()).unwrap_or_default();
            state
                .handle(id, &Event::Approve { token: token.clone(), by, now: Timestamp::now() })?;
            state.pages.send(page.as_ref(), &ToPage::Unlock { plan_id: id, token: token.reveal() });
            Ok(())
        })
    }

    pub fn reject(&self, id: &PlanId, reason: Option<String>) -> Result<()> {
        self.shared.edit(|state| state.handle(id, &Event::Reject { reason: tidy(reason) }))
    }

    /// Ends a plan as soon as its step allows. What was applied stays.
    pub fn stop(&self, id: &PlanId, reason: Option<String>) -> Result<()> {
        let reason = tidy(reason);
        self.shared.edit(|state| {
            if !matches!(state.plan(id)?.state(), PlanState::Approved | PlanState::Applying) {
                return state.handle(id, &Event::Abort { reason });
            }
            let page = state.update(id, |plan| {
                plan.control.stop.get_or_insert(reason.unwrap_or("Stopped.".into()));
                plan.control.cancellation.cancel();
                Ok(plan.page.clone())
            })?;
            state.pages.send(page.as_ref(), &ToPage::Halt { plan_id: id });
            Ok(())
        })
    }

    pub async fn abort(&self, id: &PlanId, reason: Option<String>) -> Result<PlanView> {
        self.stop(id, reason)?;
        self.wait(id, LONGEST_WAIT, |_| false).await;
        self.view(id).await
    }

    /// Lets one more step of a plan at the pace `step` go, and returns that step's index. Asking
    /// again before it has been applied means the same step. Other plans run by themselves.
    pub fn ask_for_step(&self, id: &PlanId, expected: Option<usize>) -> Result<usize> {
        self.shared.edit(|state: &mut State| {
            let index = step_to_ask_for(state.plan(id)?, expected)?;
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
        self.shared
            .read(|state| state.with_details(id, |_, details| details.check_policy(policy)))??;
        let index = self.ask_for_step(id, expected)?;
        self.wait(id, LONGEST_WAIT, |plan| plan.cursor() > index).await;
        self.shared.flush().await.ok();
        self.shared.read(|state| {
            state.with_details(id, |plan, details| match &plan.machine.course().failure {
                Some(failure) if plan.cursor() <= index => Err(match failure.kind {
                    ProblemKind::Stale => ErrorKind::Stale,
                    ProblemKind::FrontendTimeout => ErrorKind::FrontendTimeout,
                    _ => ErrorKind::StepFailed,
                }
                .because(&failure.message)),
                _ => StepView::of(plan, details, index).ok_or_else(exhausted),
            })?
        })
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
        (_, Some(index)) if index < cursor && plan.pace != Pace::Step => Ok(index),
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
