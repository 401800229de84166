//! The part of a remainder that is on a canvas. The page holds the records, and says what is left.

use std::collections::HashMap;
use std::time::Duration;

use super::{Steps, Undone};
use crate::canvas::change::CanvasChange;
use crate::canvas::problem::ProblemKind;
use crate::engine::Engine;
use crate::engine::claims::Claim;
use crate::engine::page::frames::{Held, Reply, Request};
use crate::engine::page::pages::PageKey;
use crate::engine::page::sight::{READ_PATIENCE, Sight};
use crate::engine::record::Plan;
use crate::engine::remainder::{CanvasRemainder, Records};
use crate::engine::state::State;
use crate::plan::error::Result;
use crate::plan::id::{PlanId, WorkflowHandle};
use crate::plan::outcome::{Cause, Failure, Kept, OnCanvas, UndoReport};

/// Restoring thousands of nodes is slow, and the page does it in one go.
const UNDO_PATIENCE: Duration = Duration::from_secs(600);

impl State {
    /// The page that undoing this plan needs, if it needs one. A tab that is closed must not keep
    /// the files from being restored.
    pub(in crate::engine) fn page_for_undo(&self, id: &PlanId) -> Option<PageKey> {
        let plan = self.plan(id).ok()?;
        let (page, _) = plan.remainder.canvas.and(plan.place())?;
        (self.is_shown(plan) || plan.remainder.files.is_empty()).then_some(page)
    }

    fn is_shown(&self, plan: &Plan) -> bool {
        let page = plan.page.as_ref().and_then(|key| self.pages.get(key));
        page.zip(plan.handle()).is_some_and(|(page, workflow)| page.shows(workflow))
    }

    /// A page has listed every plan that it has records of for the workflow that it shows.
    pub(in crate::engine) fn take_stock(
        &mut self,
        key: &PageKey,
        workflow: &WorkflowHandle,
        stock: Vec<Held>,
    ) {
        let Some(page) = self.pages.get_mut(key).filter(|it| it.shows(workflow)) else { return };
        let now = remainders(&stock);
        let undone: HashMap<_, _> =
            stock.iter().map(|it| (it.plan_id.clone(), it.undone.clone())).collect();
        page.stock = stock;
        let place = Some((key.clone(), workflow.clone()));
        let news = |plan: &Plan| {
            let old = plan.remainder.canvas.filter(|_| plan.place() == place)?;
            let is_lost = plan.state().has_ended() && old.records == Records::Undoable;
            let lost = is_lost.then_some((old.on_canvas, Records::Forgotten));
            let (on_canvas, records) = now.get(&plan.id).copied().or(lost)?;
            Some(CanvasRemainder { on_canvas, records, ..old }).filter(|new| *new != old)
        };
        self.update_each(|plan| news(plan).is_some(), |plan| plan.remainder.canvas = news(plan));
        let differs =
            |plan: &Plan| undone.get(&plan.id).is_some_and(|it| *it != plan.remainder.undone.edits);
        self.update_each(
            |plan| differs(plan) && plan.place() == place,
            |plan| plan.remainder.undone.edits.clone_from(&undone[&plan.id]),
        );
    }

    /// A saved workflow may be opened in another tab, and its plans follow the person there. Says
    /// whether any came to this page.
    pub(in crate::engine) fn gather_plans(&mut self, key: &PageKey) -> bool {
        let Some(page) = self.pages.get(key).filter(|page| page.is_ready()) else { return false };
        let is_active = self.pages.active().is_some_and(|active| active.key == *key);
        let may_come = |plan: &Plan| {
            let is_here =
                plan.page.as_ref() == Some(key) && plan.handle().is_some_and(|it| page.shows(it));
            let is_settled = plan.state().has_ended() && !plan.is_unconfirmed();
            !is_here
                && is_settled
                && plan.remainder.canvas.is_some()
                && (is_active || !self.is_shown(plan))
        };
        let comes = |held: &&Held| held.is_placed && self.plan(&held.plan_id).is_ok_and(may_come);
        let (coming, workflow) =
            (remainders(page.stock.iter().filter(comes)), page.workflow.clone());
        for (id, (on_canvas, records)) in coming.clone() {
            self.amend(&id, |plan| {
                (plan.page, plan.workflow) = (Some(key.clone()), workflow.clone());
                let moved = |old| CanvasRemainder { on_canvas, records, ..old };
                plan.remainder.canvas = plan.remainder.canvas.map(moved);
            });
        }
        !coming.is_empty()
    }
}

fn remainders<'a>(
    stock: impl IntoIterator<Item = &'a Held>,
) -> HashMap<PlanId, (OnCanvas, Records)> {
    let records = |held: &Held| if held.can_undo { Records::Undoable } else { Records::Spent };
    stock.into_iter().map(|held| (held.plan_id.clone(), (held.on_canvas, records(held)))).collect()
}

impl Engine {
    pub(super) async fn preview_canvas(
        &self,
        id: &PlanId,
        sight: &Sight,
    ) -> Result<Vec<CanvasChange>> {
        let place = |plan: &Plan| plan.remainder.canvas.and(plan.place());
        let place = self.shared.read(|state| state.plan(id).map(place))?;
        let Some((page, workflow)) = &place else { return Ok(Vec::new()) };
        self.check_workflow(sight, workflow)?;
        let request = Request::PreviewUndo { plan_id: id, workflow };
        let call = self.shared.edit(|state| state.pages.call(page, request));
        match call.reply(READ_PATIENCE).await? {
            Reply::Changes { changes } => Ok(changes),
            Reply::Failed { failure } if self.can_do_without(id, &failure) => Ok(Vec::new()),
            other => Err(other.into_error()),
        }
    }

    /// Gives up the page's turn when it is done.
    pub(super) async fn undo_canvas(
        &self,
        id: &PlanId,
        steps: Steps<'_>,
        by: Option<&PlanId>,
        turn: Option<Claim>,
    ) -> Result<Undone> {
        let (place, remains) = self.shared.read(|state| {
            let needs_page = turn.is_some() && state.page_for_undo(id).is_some();
            state.plan(id).map(|it| (it.place().filter(|_| needs_page), it.remainder.is_on_page()))
        })?;
        let Some((page, workflow)) = &place else {
            let why = "Its workflow is not shown. Undo the plan again when it is.";
            return Ok(if remains { all_kept(Cause::NotShown, why) } else { Undone::default() });
        };
        let (first, only) = match steps {
            Steps::From(first) => (first, None),
            Steps::Only(steps) => (0, Some(steps)),
        };
        let request = Request::Undo { plan_id: id, workflow, first, only, by };
        let call = self.shared.edit(|state| state.pages.call(page, request));
        match call.reply(UNDO_PATIENCE).await? {
            Reply::Undone { report, in_the_way } => Ok(Undone { report, in_the_way }),
            Reply::Failed { failure } if self.can_do_without(id, &failure) => {
                Ok(all_kept(Cause::Forgotten, &failure.message))
            }
            other => Err(other.into_error()),
        }
    }

    /// Notes it if the page no longer has its records, and says whether there are files to restore
    /// all the same.
    fn can_do_without(&self, id: &PlanId, failure: &Failure) -> bool {
        let forget = |plan: &mut Plan| {
            plan.remainder.canvas.iter_mut().for_each(|it| it.records = Records::Forgotten);
            Ok(!plan.remainder.files.is_empty())
        };
        failure.kind == ProblemKind::Interrupted
            && self.shared.edit(|state| state.update(id, forget)).unwrap_or_default()
    }
}

fn all_kept(cause: Cause, why: &str) -> Undone {
    let kept = vec![Kept::new("The changes to the canvas", why).because(cause)];
    Undone { report: UndoReport { restored: 0, kept }, ..Undone::default() }
}
