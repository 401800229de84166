//! Taking a plan back. What cannot be taken back yet stays in the plan's remainder.

mod canvas;
mod fetched;
mod files;
mod parts;

use std::collections::BTreeSet;

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::Engine;
use super::claims::{Claim, Resource};
use super::page::sight::Sight;
use super::record::Plan;
use super::state::State;
use crate::plan::change::What;
use crate::plan::error::{ErrorKind, Result};
use crate::plan::id::PlanId;
use crate::plan::machine::Event;
use crate::plan::outcome::UndoReport;
use crate::plan::proposal::Proposal;
use crate::plan::review::{Pace, PlanState};
use crate::plan::step::Step;

#[derive(Default)]
pub struct Undoing<'a> {
    /// Earlier steps stay.
    pub first_step: usize,
    /// The plan whose step this is, if an agent asked for it.
    pub by: Option<&'a PlanId>,
    /// The turn of the plan's page. Without it the canvas stays.
    pub turn: Option<Claim>,
    pub cancellation: CancellationToken,
}

/// What came of undoing the canvas, or the files.
#[derive(Default)]
struct Undone {
    report: UndoReport,
    in_the_way: Vec<PlanId>,
}

/// The steps of a plan that are to be taken back.
#[derive(Clone, Copy)]
enum Steps<'a> {
    From(usize),
    Only(&'a BTreeSet<usize>),
}

impl Undone {
    fn absorb(&mut self, other: Self) {
        self.report.absorb(other.report);
        self.in_the_way.extend(other.in_the_way);
    }
}

impl Steps<'_> {
    const ALL: Self = Self::From(0);

    fn contains(self, step: usize) -> bool {
        match self {
            Self::From(first) => step >= first,
            Self::Only(steps) => steps.contains(&step),
        }
    }
}

impl Engine {
    /// An agent's undo is a plan like any other.
    pub fn rollback_proposal(&self, id: &PlanId) -> Result<Proposal> {
        let title = self.shared.read(|state| state.plan(id).map(|plan| plan.title.clone()))?;
        let title = format!("Undo: {}", title.chars().take(200).collect::<String>());
        let step = Step::new("rollback", json!({"plan_id": id}));
        Ok(Proposal { pace: Some(Pace::Instant), ..Proposal::one_step(title, step) })
    }

    /// What undoing a plan would change now. `sight` is of the page that the caller works on.
    pub(super) async fn preview_undo(
        &self,
        id: &PlanId,
        sight: Option<&Sight>,
    ) -> Result<Vec<What>> {
        self.shared.read(|state| check_undoable(state.plan(id)?))?;
        let mut changes = Vec::new();
        if let Some(sight) = sight {
            changes.extend(self.preview_canvas(id, sight).await?.into_iter().map(What::Canvas));
        }
        changes.extend(self.preview_files(id).await?.into_iter().map(What::Host));
        changes.extend(self.preview_fetched(id).into_iter().map(What::Host));
        changes.extend(self.preview_placed(id).into_iter().map(What::Host));
        Ok(changes)
    }

    /// The person's own Undo, which needs no approval. Those of the plans `with` that are in its
    /// way go first.
    pub(super) async fn undo_for_person(&self, id: &PlanId, with: &[PlanId]) -> Result<()> {
        let in_the_way = |id: &PlanId| {
            let later = |plan: &Plan| plan.remainder.in_the_way.clone();
            let later = self.shared.read(|state| state.plan(id).map(later)).unwrap_or_default();
            later.into_iter().map(|name| name.plan_id).filter(|later| with.contains(later))
        };
        let mut pending: Vec<_> = in_the_way(id).chain([id.clone()]).collect();
        // Plans are not always applied in the order in which they were proposed, so some take
        // a second round.
        loop {
            let (count, mut blocked) = (pending.len(), Vec::new());
            for id in pending {
                let mut undoing = Undoing::default();
                if let Some(page) = self.shared.read(|state| state.page_for_undo(&id)) {
                    undoing.turn =
                        self.claim(&id, vec![Resource::Page(page)], &undoing.cancellation).await;
                }
                self.undo(&id, undoing).await?;
                blocked.extend(in_the_way(&id).next().map(|_| id));
            }
            if blocked.is_empty() || blocked.len() == count {
                return Ok(());
            }
            pending = blocked;
        }
    }

    /// Takes back a plan that has ended.
    pub(super) async fn undo(&self, id: &PlanId, undoing: Undoing<'_>) -> Result<UndoReport> {
        self.shared.read(|state| check_undoable(state.plan(id)?))?;
        let report = self.take_back(id, undoing).await?;
        self.shared.edit(|state| {
            let remains = state.plan(id)?.remainder.exists();
            state.handle(id, &Event::RollBack { report: report.clone(), remains })
        })?;
        Ok(report)
    }

    /// Also for a plan that is failing. The canvas goes first: if its page cannot do it now,
    /// nothing has changed.
    pub(super) async fn take_back(&self, id: &PlanId, undoing: Undoing<'_>) -> Result<UndoReport> {
        let Undoing { first_step, by, turn, cancellation } = undoing;
        let steps = Steps::From(first_step);
        let mut undone = self.undo_canvas(id, steps, by, turn).await?;
        undone.absorb(self.undo_on_host(id, steps, by.unwrap_or(id), &cancellation).await);
        self.shared.edit(|state| state.note_in_the_way(id, &undone.in_the_way));
        Ok(undone.report)
    }

    async fn undo_on_host(
        &self,
        id: &PlanId,
        steps: Steps<'_>,
        by: &PlanId,
        cancellation: &CancellationToken,
    ) -> Undone {
        let mut undone = self.undo_files(id, steps, by, cancellation).await;
        undone.report.absorb(self.undo_fetched((id, steps), by, cancellation).await);
        let (report, in_the_way) = self.undo_placed(id, |step| steps.contains(step)).await;
        undone.absorb(Undone { report, in_the_way });
        undone
    }
}

impl State {
    fn note_in_the_way(&mut self, id: &PlanId, later: &[PlanId]) {
        let is_in_the_way = |plan: &&Plan| plan.remainder.exists() && later.contains(&plan.id);
        let names = self.plans().rev().filter(is_in_the_way).map(Plan::name).collect();
        self.amend(id, |plan| plan.remainder.in_the_way = names);
    }
}

fn check_undoable(plan: &Plan) -> Result<()> {
    let state = plan.state();
    let is_spent = state == PlanState::RolledBack && !plan.remainder.exists();
    let next = match state {
        _ if state.allows_undo() && !is_spent => return Ok(()),
        _ if state.has_ended() => "There is nothing of it to undo.",
        _ => "Abort it first, or let it end.",
    };
    Err(ErrorKind::WrongState.because(format!("That plan is {state}. {next}")))
}
