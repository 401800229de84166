//! Taking a plan back: the canvas through its page, the files from their records.

use std::time::Duration;

use serde_json::json;

use super::Engine;
use super::page::frames::{Reply, Request, ToPage};
use super::page::pages::PageKey;
use super::page::sight::{READ_PATIENCE, Sight};
use super::record::{Plan, Traces};
use super::state::State;
use super::store::history::Writes;
use crate::canvas::problem::ProblemKind;
use crate::packs::FileUndo;
use crate::plan::change::{HostChange, What};
use crate::plan::error::{ErrorKind, Result};
use crate::plan::id::{PlanId, WorkflowHandle};
use crate::plan::machine::Event;
use crate::plan::outcome::{Failure, Kept, UndoReport};
use crate::plan::proposal::Proposal;
use crate::plan::review::Pace;
use crate::plan::step::Step;

/// Restoring thousands of nodes is slow, and the page does it in one go.
const UNDO_PATIENCE: Duration = Duration::from_secs(600);

/// What undo needs to know of a plan.
struct Target {
    canvas: Option<(PageKey, WorkflowHandle)>,
    traces: Traces,
}

impl Target {
    fn of(plan: &Plan) -> Self {
        let place = plan.page.clone().zip(plan.workflow().cloned());
        Self { canvas: plan.traces.first_on_canvas.and(place), traces: plan.traces.clone() }
    }

    /// A tab that is closed must not keep the files from being restored. Returns the page left out.
    fn leave_out_hidden_canvas(&mut self, state: &State) -> Option<PageKey> {
        let is_hidden = |(page, workflow): &mut (PageKey, WorkflowHandle)| {
            !state.pages.get(page).is_some_and(|page| page.shows(workflow))
        };
        let has_files = !self.traces.files.is_empty();
        self.canvas.take_if(|canvas| has_files && is_hidden(canvas)).map(|(page, _)| page)
    }

    /// Whether the files are to be restored although the page no longer has its records.
    fn can_do_without(&self, failure: &Failure) -> bool {
        failure.kind == ProblemKind::Interrupted && !self.traces.files.is_empty()
    }

    fn of_ended(plan: &Plan) -> Result<Self> {
        let state = plan.state();
        let next = match state {
            _ if state.allows_undo() => return Ok(Self::of(plan)),
            _ if state.has_ended() => "There is nothing of it to undo.",
            _ => "Abort it first, or let it end.",
        };
        Err(ErrorKind::WrongState.because(format!("That plan is {state}. {next}")))
    }
}

impl Engine {
    /// An agent's undo is a plan like any other.
    pub fn rollback_proposal(&self, id: &PlanId) -> Result<Proposal> {
        let title =
            self.shared.read(|state| state.with_plan(id, |plan| plan.review.title.clone()))?;
        let title = format!("Undo: {}", title.chars().take(200).collect::<String>());
        let step = Step::new("rollback", json!({"plan_id": id}));
        Ok(Proposal { pace: Some(Pace::Instant), ..Proposal::one_step(title, step) })
    }

    /// The page that undoing this plan needs, if it needs one.
    pub(super) fn page_for_undo(&self, id: &PlanId) -> Option<PageKey> {
        self.shared.read(|state| {
            let mut target = state.with_plan(id, Target::of).ok()?;
            target.leave_out_hidden_canvas(state);
            target.canvas.map(|(page, _)| page)
        })
    }

    /// What undoing a plan would change now. `sight` is of the page that the caller works on.
    pub(super) async fn preview_undo(
        &self,
        id: &PlanId,
        sight: Option<&Sight>,
    ) -> Result<Vec<What>> {
        let target = self.shared.read(|state| state.with_plan(id, Target::of_ended))??;
        let mut changes = Vec::new();
        if let Some(((page, workflow), sight)) = target.canvas.as_ref().zip(sight) {
            self.check_workflow(sight, workflow)?;
            let request = Request::PreviewUndo { plan_id: id, workflow };
            let call = self.shared.edit(|state| state.pages.call(page, request));
            match call.reply(READ_PATIENCE).await? {
                Reply::Changes { changes: found } => {
                    changes.extend(found.into_iter().map(What::Canvas));
                }
                Reply::Failed { failure } if target.can_do_without(&failure) => {}
                other => return Err(other.into_error()),
            }
        }
        let records: Vec<_> = target.traces.files.into_iter().map(|(_, record)| record).collect();
        let files = self.with_packs(move |packs| packs.preview_undo(&records)).await;
        changes.extend(files.into_iter().map(What::Host));
        Ok(changes)
    }

    /// The person's own Undo, which needs no approval. It takes its turn like a plan.
    pub(super) async fn undo_for_person(&self, id: &PlanId, page: &PageKey) -> Result<()> {
        let turn = self.shared.read(|state| state.pages.get(page).map(|page| page.turn.clone()));
        let _turn = turn.unwrap_or_default().lock_owned().await;
        self.undo(id, true, None).await?;
        self.shared.read(|state| {
            state.with_plan(id, |plan| {
                if plan.page.as_ref() != Some(page) {
                    state.pages.send(Some(page), &ToPage::Progress { progress: plan.progress() });
                }
            })
        })
    }

    /// Takes back a plan that has ended. The caller holds its page's turn, if `on_canvas`.
    pub(super) async fn undo(
        &self,
        id: &PlanId,
        on_canvas: bool,
        by: Option<&PlanId>,
    ) -> Result<UndoReport> {
        let (target, left_out) = self.shared.edit(|state| {
            let mut target = state.with_plan(id, Target::of_ended)??;
            if !state.being_undone.insert(id.clone()) {
                return Err(ErrorKind::WrongState.because("That plan is being undone already."));
            }
            let left_out = match on_canvas {
                true => target.leave_out_hidden_canvas(state),
                false => target.canvas.take().map(|(page, _)| page),
            };
            Ok((target, left_out))
        })?;
        let report = self.take_back(id, target, 0, by).await;
        self.shared.edit(|state| {
            state.being_undone.remove(id);
            let mut report = report?;
            state.update(id, |plan| {
                plan.traces.files.clear();
                match left_out {
                    // The plan keeps its state, so that its page can undo the rest when it is back.
                    Some(page) => report.kept.push(canvas_kept(format!(
                        "page {} does not show its workflow; undo the plan again when it does",
                        page.id.label()
                    ))),
                    None => {
                        plan.machine.handle(&Event::RollBack { report: report.clone() })?;
                        plan.traces = Traces::default();
                    }
                }
                Ok(report)
            })
        })
    }

    /// The automatic rollback of a plan that is failing, from step `first` on.
    pub(super) async fn roll_back(&self, id: &PlanId, first: usize) -> Result<UndoReport> {
        let target = self.shared.read(|state| state.with_plan(id, Target::of))?;
        let report = self.take_back(id, target, first, None).await?;
        self.shared.edit(|state| {
            state.update(id, |plan| {
                plan.traces.first_on_canvas.take_if(|step| *step >= first);
                plan.traces.files.retain(|(step, _)| *step < first);
                Ok(report)
            })
        })
    }

    /// The canvas goes first: if its page cannot do it now, nothing has changed.
    async fn take_back(
        &self,
        id: &PlanId,
        target: Target,
        first: usize,
        by: Option<&PlanId>,
    ) -> Result<UndoReport> {
        let mut report = UndoReport::default();
        if let Some((page, workflow)) = &target.canvas {
            let request = Request::Undo { plan_id: id, workflow, first, by };
            let call = self.shared.edit(|state| state.pages.call(page, request));
            match call.reply(UNDO_PATIENCE).await? {
                Reply::Undone { report: done } => report = done,
                Reply::Failed { failure } if target.can_do_without(&failure) => {
                    report.kept.push(canvas_kept(failure.message));
                }
                other => return Err(other.into_error()),
            }
        }
        let files = target.traces.files.into_iter().filter(|(step, _)| *step >= first);
        let records: Vec<_> = files.map(|(_, record)| record).collect();
        if !records.is_empty() {
            report.absorb(self.restore_files(id, records, first == 0).await?);
        }
        Ok(report)
    }

    /// Fails if a file could not be written, so that the plan keeps its only copy of the old bytes.
    async fn restore_files(
        &self,
        id: &PlanId,
        records: Vec<FileUndo>,
        are_all: bool,
    ) -> Result<UndoReport> {
        let _disk = self.disk.lock().await;
        let restoring = self.with_packs(move |packs| {
            let changes = packs.preview_undo(&records);
            (changes, packs.undo(&records), packs.preview_undo(&records))
        });
        let (changes, report, still_due) = restoring.await;
        // What comes back may be another agent's code, which the person must see before it runs.
        let note_changes = |writes: &mut Writes| {
            for file in changes.into_iter().filter_map(HostChange::into_file) {
                let mut writers = writes.iter().filter(|(_, it)| it.path == file.path).peekable();
                let was_ours_alone =
                    writers.peek().is_some() && writers.all(|(plan, _)| plan == id);
                if are_all && was_ours_alone && still_due.is_empty() {
                    writes.retain(|(_, it)| it.path != file.path);
                } else {
                    writes.push((id.clone(), file));
                }
            }
        };
        self.shared.edit(|state| state.history.change_writes(note_changes)).ok();
        if still_due.is_empty() {
            return Ok(report);
        }
        let kept: Vec<_> =
            report.kept.iter().take(5).map(|it| format!("{}: {}", it.what, it.why)).collect();
        Err(ErrorKind::StepFailed.because(format!(
            "Not every file could be restored ({}). Mend that, then undo the plan again.",
            kept.join("; ")
        )))
    }
}

fn canvas_kept(why: String) -> Kept {
    Kept { what: "The changes to the canvas".into(), why }
}
