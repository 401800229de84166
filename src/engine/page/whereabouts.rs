//! Where a plan waits, and what becomes of it when its browser tab or its workflow is closed.

use super::frames::{Elsewhere, ToPage};
use super::pages::{Page, PageKey};
use crate::engine::Engine;
use crate::engine::record::Plan;
use crate::engine::state::State;
use crate::plan::error::{ErrorKind, Result};
use crate::plan::id::{PlanId, WorkflowHandle};
use crate::plan::outcome::Ending;
use crate::plan::review::Waiting;

impl State {
    /// Whether the page shows the plan's workflow in another tab than the plan's own.
    fn has_twin(&self, page: &Page, plan: &Plan) -> bool {
        let (Some(shown), Some(meant)) = (&page.workflow, &plan.workflow) else { return false };
        let home = plan.page.as_ref().and_then(|key| self.pages.get(key));
        let latest = home.and_then(|home| home.has_shown(&meant.handle)).unwrap_or(meant);
        shown.handle != meant.handle && shown.file.is_some() && shown.file == latest.file
    }

    /// Why a plan that waits for Approve must end, if nobody can see it or take it over.
    pub(in crate::engine) fn desertion(&self, id: &PlanId) -> Option<Ending> {
        let plan = self.plan(id).ok().filter(|plan| plan.workflow.is_some())?;
        let ending = match plan.control.waiting? {
            Waiting::Page => Ending::TabClosed,
            Waiting::Workflow => Ending::WorkflowClosed,
            _ => return None,
        };
        self.pages.iter().all(|page| !self.has_twin(page, plan)).then_some(ending)
    }

    /// Notes of the plans that wait on this page whether it is there.
    pub(in crate::engine) fn note_presence(&mut self, key: &PageKey) {
        let (was, is) = match self.pages.is_ready(key) {
            true => (Some(Waiting::Page), None),
            false => (None, Some(Waiting::Page)),
        };
        let is_here = |plan: &Plan| plan.awaits_approval() && plan.page.as_ref() == Some(key);
        self.update_each(
            |plan| is_here(plan) && plan.control.waiting == was,
            |plan| plan.control.waiting = is,
        );
        // A saved workflow that is opened again has the handle that it had.
        let shown =
            self.pages.get(key).and_then(|page| Some(page.workflow.as_ref()?.handle.clone()));
        self.update_each(
            |plan| is_here(plan) && shown.is_some() && plan.handle() == shown.as_ref(),
            |plan| plan.control.waiting = None,
        );
        self.tell_whereabouts();
    }

    /// Tells each page of the plans that wait in other tabs for the workflow that it shows.
    pub(in crate::engine) fn tell_whereabouts(&mut self) {
        let waiting = Vec::from_iter(self.plans().filter(|plan| plan.awaits_approval()));
        let news = |page: &Page| {
            let twins = waiting.iter().filter(|plan| self.has_twin(page, plan));
            let plans = Vec::from_iter(twins.map(|plan| Elsewhere {
                plan: plan.name(),
                page_label: plan.page.as_ref().map(|key| key.id.label()).unwrap_or_default(),
                is_deserted: plan.control.waiting.is_some()
                    || !plan.page.iter().any(|it| self.pages.is_ready(it)),
            }));
            (plans != page.elsewhere).then(|| (page.key.clone(), plans))
        };
        for (key, plans) in Vec::from_iter(self.pages.iter().filter_map(news)) {
            self.pages.send(Some(&key), &ToPage::Elsewhere { plans: &plans });
            self.pages.get_mut(&key).into_iter().for_each(|page| page.elsewhere.clone_from(&plans));
        }
    }

    /// Moves a deserted plan to a page that was offered it.
    pub(in crate::engine) fn take_over(&mut self, id: &PlanId, key: &PageKey) -> Result<()> {
        let is_offered = |it: &Elsewhere| it.plan.plan_id == *id && it.is_deserted;
        let page = self.pages.get(key).filter(|page| page.elsewhere.iter().any(is_offered));
        let workflow = page.and_then(|page| page.workflow.clone()).ok_or_else(|| {
            ErrorKind::Forbidden.because("That plan does not wait for this workflow, or its own tab is open. Use its toast there.")
        })?;
        self.pages.send(self.plan(id)?.page.as_ref(), &ToPage::Moved { plan_id: id });
        self.history.forget_chosen(id);
        self.amend(id, |plan| {
            (plan.page, plan.workflow) = (Some(key.clone()), Some(workflow));
            (plan.control.waiting, plan.control.has_moved) = (None, true);
        });
        self.introduce(id);
        self.tell_whereabouts();
        Ok(())
    }
}

impl Engine {
    /// A plan that is under way can go on nowhere else.
    pub(in crate::engine) fn close_workflow(&self, key: &PageKey, workflow: &WorkflowHandle) {
        let place = Some((key.clone(), workflow.clone()));
        let under_way = self.shared.edit(|state| {
            let is_movable = |plan: &Plan| plan.awaits_approval() && plan.cursor() == 0;
            state.update_each(
                |plan| plan.place() == place && is_movable(plan),
                |plan| plan.control.waiting = Some(Waiting::Workflow),
            );
            let rest = state.unfinished().filter(|it| it.place() == place && !is_movable(it));
            Vec::from_iter(rest.map(|plan| plan.id.clone()))
        });
        for id in under_way {
            self.stop(&id, Some(Ending::WorkflowClosed.sentence().into())).ok();
        }
    }
}
