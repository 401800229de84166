//! The steps that run the graph and cancel a run.

use serde_json::json;

use super::canvas::{PROGRESS_PATIENCE, await_hello};
use super::{Driver, Ending, Moved, Stepped};
use crate::canvas::change::NodeLabel;
use crate::canvas::problem::ProblemKind;
use crate::canvas::simulation::paid_nodes;
use crate::engine::page::frames::{Refusal, Reply, Request};
use crate::engine::record::Plan;
use crate::engine::state::State;
use crate::plan::change::{HostChange, What};
use crate::plan::error::Error;
use crate::plan::id::{PlanId, WorkflowHandle};
use crate::plan::outcome::Failure;
use crate::plan::review::Pace;

const RUNS_KEPT: usize = 100;
const REFUSALS_TOLD: usize = 8;

impl State {
    /// A run that waits was shown for the graph as it was; `by` is about to change that graph.
    pub(in crate::engine) fn overtake(&mut self, by: &PlanId, workflow: &WorkflowHandle) {
        let waits_to_run = |plan: &&mut Plan| {
            // Auto-queue's run is among the changes, though it is no step.
            let mut ahead = plan.review.changes.iter().filter(|it| it.step >= plan.cursor());
            (plan.review.gated || plan.review.pace == Pace::Step)
                && ahead.any(|it| matches!(it.what, What::Host(HostChange::Run { .. })))
        };
        let others =
            self.live.values_mut().filter(|it| it.id() != by && it.workflow() == Some(workflow));
        let mut overtaken = Vec::new();
        for plan in others.filter(|plan| !plan.overtaken).filter(waits_to_run) {
            plan.overtaken = true;
            overtaken.push(plan.id().clone());
        }
        for id in overtaken {
            self.save(&id).ok();
        }
    }

    /// The named run if a plan queued it; with no name, the runs of the latest `execute`.
    pub(in crate::engine) fn runs_to_interrupt(&self, named: Option<&String>) -> Vec<String> {
        match named {
            Some(id) => self.runs.iter().flatten().filter(|run| *run == id).cloned().collect(),
            None => self.runs.back().cloned().unwrap_or_default(),
        }
    }
}

impl Driver {
    pub(super) fn check_not_overtaken(&self) -> Moved {
        if self.look(|plan| plan.overtaken) == Some(true) {
            let message = "Another plan changed the graph while this run waited. Propose it again.";
            return Err(Failure::new(ProblemKind::Stale, message).into());
        }
        Ok(())
    }

    pub(super) async fn execute(&self, index: usize, count: u32) -> Moved {
        let Some((page, workflow)) = &self.place else { return Ok(()) };
        let catalog = self.engine.comfy.catalog().await.map_err(Error::from)?;
        let sight = self.engine.read_canvas(page).await?;
        if sight.workflow.handle != *workflow {
            await_hello().await;
            return Ok(());
        }
        self.check_paid_nodes(index, &paid_nodes(&sight.canvas, &catalog))?;
        self.send_one()?;
        let request = Request::Queue { plan_id: &self.id, workflow, count };
        let call = self.engine.shared.edit(|state| state.pages.call(page, request));
        let outcome = match call.reply(PROGRESS_PATIENCE).await {
            Ok(Reply::Queued { prompt_ids, refusals }) => self.queued(prompt_ids, &refusals),
            Ok(Reply::Halted) => Err(self.halted()),
            Ok(Reply::NotShown) => {
                self.take_back_unapplied()?;
                await_hello().await;
                return Ok(());
            }
            Ok(other) => Err(Ending::from(other.into_error()).keeping_earlier(json!({}))),
            Err(_) => {
                let message =
                    "The page went away while queuing. See duddy_run_status before retrying.";
                let failure = Failure::new(ProblemKind::Interrupted, message);
                Err(Ending::from(failure).keeping_earlier(json!({})))
            }
        };
        self.settle(index, outcome)
    }

    fn check_paid_nodes(&self, index: usize, present: &[NodeLabel]) -> Moved {
        // A node that the plan made has had no id until now, so they are compared by type.
        fn types(nodes: &[NodeLabel]) -> Vec<&str> {
            let mut types: Vec<_> = nodes.iter().map(|node| node.node_type.as_str()).collect();
            types.sort_unstable();
            types
        }
        let is_as_shown = |what: &What| matches!(what, What::Host(HostChange::Run { paid, .. }) if types(paid) == types(present));
        if self.look(|plan| plan.changes_of(index).any(is_as_shown)) == Some(true) {
            return Ok(());
        }
        let now = present.iter().take(REFUSALS_TOLD).map(ToString::to_string).collect::<Vec<_>>();
        let now = if now.is_empty() { "none".into() } else { now.join(", ") };
        let message = format!(
            "The graph's paid nodes changed after the proposal (now: {now}). Propose it again."
        );
        Err(Failure::new(ProblemKind::Stale, message).into())
    }

    fn queued(&self, prompt_ids: Vec<String>, refusals: &[Refusal]) -> Stepped {
        let mut detail = json!({});
        if let Some(first) = prompt_ids.first() {
            detail = json!({"prompt_id": first, "prompt_ids": prompt_ids});
            self.engine.shared.edit(|state| {
                state.runs.push_back(prompt_ids.clone());
                state.runs.drain(..state.runs.len().saturating_sub(RUNS_KEPT));
            });
            if refusals.is_empty() {
                return Ok(detail);
            }
        }
        let mut reasons: Vec<_> = refusals.iter().take(REFUSALS_TOLD).map(explain).collect();
        if refusals.len() > REFUSALS_TOLD {
            reasons.push(format!("and {} more", refusals.len() - REFUSALS_TOLD));
        }
        let verdict =
            if prompt_ids.is_empty() { "refused the run" } else { "runs only a part of the graph" };
        let message = format!(
            "ComfyUI {verdict}: {}. The graph stays as it was built; fix that and run it again.",
            self.engine.comfy.mask(&reasons.join("; "))
        );
        Err(Ending::from(Failure::new(ProblemKind::RunRefused, message)).keeping_earlier(detail))
    }

    /// Without a name: this plan's own latest runs, or else those that were shown.
    pub(super) async fn interrupt(&self, index: usize, named: Option<&String>) -> Stepped {
        let runs = self.look(|plan| {
            let own = plan.results.iter().rev().find_map(|result| result.detail.get("prompt_ids"));
            let own = own
                .filter(|_| named.is_none())
                .and_then(|ids| serde_json::from_value(ids.clone()).ok());
            own.or_else(|| {
                plan.changes_of(index).find_map(|what| match what {
                    What::Host(HostChange::Interrupt { prompt_ids }) => Some(prompt_ids.clone()),
                    _ => None,
                })
            })
        });
        let mut interrupted = Vec::new();
        // The queued ones first, or each would start as the one before it is cancelled.
        for run in runs.flatten().unwrap_or_default().into_iter().rev() {
            if self.engine.comfy.interrupt(&run).await.map_err(Error::from)? {
                interrupted.push(run);
            }
        }
        Ok(json!({"interrupted": interrupted}))
    }
}

fn explain(Refusal { node, node_type, input, message }: &Refusal) -> String {
    let node = node.as_ref().map(|id| format!("{} #{id}", node_type.as_deref().unwrap_or("node")));
    let input = input.as_ref().map(|name| format!("input `{name}`"));
    let place = node.into_iter().chain(input).collect::<Vec<_>>().join(", ");
    let message = message.trim_end_matches('.');
    if place.is_empty() { message.into() } else { format!("{place}: {message}") }
}
