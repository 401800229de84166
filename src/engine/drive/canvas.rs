//! Sending canvas steps to the page, and keeping count of them across a lost connection.

use std::sync::LazyLock;

use serde::Serialize;
use serde_json::json;

use super::driver::{Driver, Moved};
use crate::canvas::op::CanvasStep;
use crate::canvas::problem::ProblemKind;
use crate::canvas::remark::Remark;
use crate::engine::kinds::Action;
use crate::engine::kinds::kind::Setback;
use crate::engine::page::frames::{Applied, Reply, Request};
use crate::engine::page::link::{Answer, Call, PROGRESS_PATIENCE, Silence};
use crate::engine::record::Plan;
use crate::engine::remainder::{CanvasRemainder, Records};
use crate::engine::results::{Outcome, StepResult};
use crate::engine::state::State;
use crate::plan::error::{Error, Result};
use crate::plan::machine::Event;
use crate::plan::outcome::{Failure, OnCanvas};
use crate::plan::review::Pace;
use crate::plan::step::Step;

#[derive(Serialize)]
struct ReadBack {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    adjusted: Vec<String>,
}

impl From<Applied> for StepResult {
    fn from(Applied { index, node, unpacked, adjusted, unplanned }: Applied) -> Self {
        Self::new(
            index,
            Outcome { made: node, unpacked, unplanned, ..Outcome::of(&ReadBack { adjusted }) },
        )
    }
}

/// A step that was left out goes along as an empty one, so that it splits no batch.
fn on_canvas(action: &Action) -> Option<&CanvasStep> {
    static EMPTY: LazyLock<CanvasStep> = LazyLock::new(CanvasStep::default);
    match action {
        Action::LeftOut => Some(&EMPTY),
        Action::Canvas(step) => Some(step),
        Action::Host(_) | Action::Rest(_) => None,
    }
}

impl Driver {
    pub(super) async fn apply_batch(&mut self, first: usize) -> Moved {
        // A file is copied only when its step is next.
        let mut steps = self.actions[first..].iter().map_while(on_canvas);
        let copy = steps.next().and_then(|step| step.copy.clone());
        let count = self.pacer.take(1 + steps.take_while(|step| step.copy.is_none()).count());
        if let Some(copy) = copy {
            self.engine.copy_input((&self.id, first), &copy).await?;
        }
        let (engine, mut last) = (self.engine.clone(), Vec::new());
        engine.shared.edit(|state| self.count_as_sent(state, first, count))?;
        engine.shared.flush().await.ok();
        let Some(mut call) = engine.shared.edit(|state| self.send(state, first, count)) else {
            self.take_back_unapplied()?;
            return Err(Setback::Stopped);
        };
        let reply = loop {
            match call.next(PROGRESS_PATIENCE).await {
                // The plan is done only with the reply, which follows the page's faults and selection.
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
            Reply::NotShown => Err(Setback::NotShown),
            Reply::Halted => Err(Setback::Stopped),
            Reply::Failed { failure } => Err(failure.into()),
            other => Err(other.into_error().into()),
        }
    }

    fn count_as_sent(&self, state: &mut State, first: usize, count: usize) -> Result<()> {
        let edits =
            |step: &usize| on_canvas(&self.actions[*step]).is_some_and(|it| !it.ops.is_empty());
        let edited = (first..first + count).find(edits).map(|first_step| CanvasRemainder {
            first_step,
            on_canvas: OnCanvas::All,
            records: Records::Undoable,
        });
        state.update(&self.id, |plan| {
            plan.machine.handle(&Event::Send { count })?;
            plan.remainder.canvas = plan.remainder.canvas.or(edited);
            Ok(())
        })?;
        if let Some((_, workflow)) = self.place.as_ref().filter(|_| edited.is_some()) {
            state.overtake(&self.id, workflow);
        }
        let ops = state.with_details(&self.id, |_, details| {
            let steps = (first..).zip(&details.steps[first..first + count]);
            let op = |(index, step): (_, &Step)| json!({"plan_id": self.id, "index": index, "kind": step.kind});
            steps.map(op).collect::<Vec<_>>()
        })?;
        for op in ops {
            state.events.push("duddy.canvas.op", op);
        }
        Ok(())
    }

    /// `None` if the plan was stopped: the page has had its `halt` by now, and would not stop again.
    fn send(&mut self, state: &mut State, first: usize, count: usize) -> Option<Call> {
        let (page, workflow) = self.place.as_ref().filter(|_| !self.cancellation.is_cancelled())?;
        let steps = self.actions[first..first + count].iter().filter_map(on_canvas).collect();
        let is_first_batch = self.connection.is_none();
        self.connection = state.pages.get(page).map(|page| page.connection);
        let later =
            self.actions[first + count..].iter().filter_map(on_canvas).filter(|_| is_first_batch);
        let ahead = later.flat_map(|step| &step.expects).collect();
        Some(
            state
                .pages
                .call(page, Request::Apply { plan_id: &self.id, workflow, first, steps, ahead }),
        )
    }

    fn would_complete(&self, results: &[Applied]) -> bool {
        results.last().is_some_and(|last| Some(last.index + 1) == self.look(Plan::step_count))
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
            state.complete(&self.id, results.into_iter().map(Into::into).collect())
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
            return Err(Failure::new(ProblemKind::Interrupted, message)
                .remark(Remark::PageLost)
                .into());
        }
        self.record(results)?;
        if self.look(Plan::cursor).is_some() {
            self.take_back_unapplied()?;
        }
        Ok(())
    }
}
