//! Sending canvas steps to the page, and keeping count of them across a lost connection.

use std::time::Duration;

use serde_json::json;

use super::{Driver, Moved};
use crate::canvas::op::CanvasStep;
use crate::canvas::problem::ProblemKind;
use crate::engine::page::frames::{Applied, Reply, Request};
use crate::engine::page::link::{Answer, Call, Silence};
use crate::engine::record::{Action, Plan};
use crate::engine::state::State;
use crate::plan::error::{Error, Result};
use crate::plan::machine::Event;
use crate::plan::outcome::Failure;
use crate::plan::review::Pace;

/// A page times out only when it has reported nothing for this long.
pub const PROGRESS_PATIENCE: Duration = Duration::from_secs(60);

/// The page has answered that it shows another workflow; its `hello` says which in a moment.
pub async fn await_hello() {
    tokio::time::sleep(Duration::from_millis(100)).await;
}

fn on_canvas(action: &Action) -> Option<&CanvasStep> {
    match action {
        Action::Canvas(step) => Some(step),
        _ => None,
    }
}

impl Driver {
    pub(super) async fn apply_batch(&mut self, first: usize) -> Moved {
        self.check_not_stopped()?;
        let count = self.pacer.take(self.actions[first..].iter().map_while(on_canvas).count());
        let (engine, mut last) = (self.engine.clone(), Vec::new());
        let mut call = engine.shared.edit(|state| self.send(state, first, count))?;
        let reply = loop {
            match call.next(PROGRESS_PATIENCE).await {
                // The plan is done only once the page has closed its undo entry too.
                Ok(Answer::Results(results)) if self.would_complete(&results) => last = results,
                Ok(Answer::Results(results)) => self.record(results)?,
                Ok(Answer::Reply(reply)) => break Ok(reply),
                Err(silence) => break Err(silence),
            }
        };
        self.record(last)?;
        if self.look(Plan::cursor).is_none() {
            return Ok(());
        }
        let reply = match reply {
            Err(Silence::Disconnected) => return Ok(()),
            reply => reply.map_err(Error::from)?,
        };
        let cursor = self.take_back_unapplied()?;
        match reply {
            Reply::Finished if cursor == first + count => Ok(()),
            Reply::NotShown => {
                await_hello().await;
                Ok(())
            }
            Reply::Halted => Err(self.halted()),
            Reply::Failed { failure } => Err(failure.into()),
            other => Err(other.into_error().into()),
        }
    }

    fn send(&mut self, state: &mut State, first: usize, count: usize) -> Result<Call> {
        let Some((page, workflow)) = &self.place else { return Ok(Call::unanswerable()) };
        let steps: Vec<_> =
            self.actions[first..first + count].iter().filter_map(on_canvas).collect();
        let first_edit =
            steps.iter().position(|step| !step.ops.is_empty()).map(|offset| first + offset);
        let kinds = state.update(&self.id, |plan| {
            plan.machine.handle(&Event::Send { count })?;
            plan.traces.first_on_canvas = plan.traces.first_on_canvas.or(first_edit);
            Ok(plan.steps[first..first + count]
                .iter()
                .map(|step| step.kind.clone())
                .collect::<Vec<_>>())
        })?;
        state.save(&self.id).ok();
        if first_edit.is_some() {
            state.overtake(&self.id, workflow);
        }
        for (index, kind) in (first..).zip(kinds) {
            state
                .events
                .push("duddy.canvas.op", json!({"plan_id": self.id, "index": index, "kind": kind}));
        }

        let is_first_batch = self.connection.is_none();
        self.connection = state.pages.get(page).map(|page| page.connection);
        let later =
            self.actions[first + count..].iter().filter_map(on_canvas).filter(|_| is_first_batch);
        let ahead = later.flat_map(|step| &step.expects).collect();
        Ok(state
            .pages
            .call(page, Request::Apply { plan_id: &self.id, workflow, first, steps, ahead }))
    }

    fn would_complete(&self, results: &[Applied]) -> bool {
        results.last().is_some_and(|last| last.index + 1 == self.actions.len())
    }

    fn record(&self, results: Vec<Applied>) -> Result<()> {
        if results.is_empty() {
            return Ok(());
        }
        self.engine.shared.edit(|state| {
            for Applied { index, .. } in &results {
                state
                    .events
                    .push("duddy.canvas.applied", json!({"plan_id": self.id, "index": index}));
            }
            state.update(&self.id, |plan| {
                results.into_iter().try_for_each(|applied| {
                    let index = applied.index;
                    let detail = plan.keep_read_back(applied);
                    plan.complete_step(index, detail)
                })
            })
        })
    }

    pub(super) fn has_reconnected(&self) -> bool {
        self.connection.is_some() && self.connection != self.present_connection()
    }

    fn present_connection(&self) -> Option<u64> {
        let (page, _) = self.place.as_ref()?;
        self.engine.shared.read(|state| state.pages.get(page).map(|page| page.connection))
    }

    /// Learns what the page applied while we could not hear it, so that nothing is sent twice.
    pub(super) async fn recall(&mut self) -> Moved {
        let Some((page, _)) = &self.place else { return Ok(()) };
        let connection = self.present_connection();
        let request = Request::Recall { plan_id: &self.id };
        let call = self.engine.shared.edit(|state| state.pages.call(page, request));
        let (mut results, reloaded) = match call.reply(PROGRESS_PATIENCE).await {
            Ok(Reply::Recalled { results, reloaded }) => (results, reloaded),
            Ok(other) => return Err(other.into_error().into()),
            Err(Silence::Disconnected) => return Ok(()),
            Err(silence) => return Err(Error::from(silence).into()),
        };
        self.connection = connection;
        let Some((known, sent)) = self.look(|plan| (plan.cursor(), plan.machine.course().sent))
        else {
            return Ok(());
        };
        results.retain(|applied| applied.index >= known);
        // ComfyUI saves its draft a moment after an edit, so a reload may have lost the latest.
        // A plan that was at rest has no such edits.
        let may_have_lost_steps = reloaded && (sent > known || self.pacer.pace != Pace::Step);
        if may_have_lost_steps {
            // A batch that would complete the plan is counted once the plan has failed.
            if !self.would_complete(&results) {
                self.record(results)?;
                self.take_back_unapplied()?;
            }
            let message =
                "The page was reloaded during the plan. Read the canvas, then propose it again.";
            return Err(Failure::new(ProblemKind::Interrupted, message).into());
        }
        self.record(results)?;
        if self.look(Plan::cursor).is_some() {
            self.take_back_unapplied()?;
        }
        Ok(())
    }
}
