//! The part of a remainder that is in the input folder, or among the saved workflows.

use std::fs;
use std::path::Path;

use crate::comfyui::off_thread;
use crate::engine::Engine;
use crate::engine::page::frames::Request;
use crate::engine::record::Plan;
use crate::media;
use crate::plan::change::HostChange;
use crate::plan::error::Result;
use crate::plan::filing::{Act, Filing, Placed, Tab};
use crate::plan::id::PlanId;
use crate::plan::outcome::{Cause, Kept, UndoReport};

pub async fn digest_at(path: &Path) -> Option<String> {
    let path = path.to_owned();
    off_thread(move || media::digest(&path).ok()).await
}

impl Engine {
    /// To be awaited before the step writes, so that even a crash can be undone.
    pub(in crate::engine) async fn keep_placed(
        &self,
        id: &PlanId,
        step: usize,
        placed: Placed,
    ) -> Result<()> {
        self.shared
            .edit(|it| it.amend(id, |plan| drop(plan.remainder.placed.insert(step, placed))));
        self.shared.flush().await
    }

    pub(in crate::engine) fn forget_placed(&self, id: &PlanId, step: usize) {
        self.shared.edit(|state| {
            state.history.keep_replaced(id, step, None);
            state.amend(id, |plan| drop(plan.remainder.placed.remove(&step)));
        });
    }

    /// The other plans that put a file at this path, oldest first.
    pub(super) fn other_holders(&self, id: &PlanId, path: &Path) -> Vec<PlanId> {
        let holds = |plan: &&Plan| {
            plan.id != *id && plan.remainder.placed.values().any(|placed| placed.path == path)
        };
        self.shared.read(|state| state.plans().filter(holds).map(|it| it.id.clone()).collect())
    }

    fn placed_by(&self, id: &PlanId) -> Vec<(usize, Placed)> {
        self.shared.read(|state| {
            let all = state.plan(id).into_iter().flat_map(|it| &it.remainder.placed);
            all.rev().map(|(step, placed)| (*step, placed.clone())).collect()
        })
    }

    pub(in crate::engine) fn preview_placed(&self, id: &PlanId) -> Vec<HostChange> {
        let change = |(_, Placed { file, replaces, .. })| HostChange::Filing {
            filing: Filing::new(if replaces { Act::Restore } else { Act::Remove }, file),
        };
        self.placed_by(id).into_iter().map(change).collect()
    }

    /// Also gives the later plans that are in the way.
    pub(in crate::engine) async fn undo_placed(
        &self,
        id: &PlanId,
        is_due: impl Fn(usize) -> bool,
    ) -> (UndoReport, Vec<PlanId>) {
        let (mut report, mut in_the_way) = (UndoReport::default(), Vec::new());
        for (step, placed) in self.placed_by(id).into_iter().filter(|(step, _)| is_due(*step)) {
            let (now, others) =
                (digest_at(&placed.path).await, self.other_holders(id, &placed.path));
            let kept = |why: &str| Kept::new(&placed.file, why);
            let later = Vec::from_iter(others.iter().filter(|it| self.is_later(it, id)).cloned());
            let undone = match &placed.tab {
                _ if now.is_none() && !placed.replaces => Ok(()),
                None if !others.is_empty() => Ok(()),
                Some(_) if !later.is_empty() => {
                    in_the_way.extend(later);
                    Err(kept("A later plan changed it too.").because(Cause::LaterPlan))
                }
                _ if now != placed.digest => Err(kept("It was changed after the plan.")),
                None => self.remove_input(id, &placed).await.map_err(|why| kept(&why)),
                Some(tab) => self.unsave((id, step), &placed, tab).await.map_err(|why| kept(&why)),
            };
            match undone {
                Ok(()) => {
                    self.forget_placed(id, step);
                    report.restored += 1;
                }
                Err(kept) => report.kept.push(kept),
            }
        }
        (report, in_the_way)
    }

    fn is_later(&self, id: &PlanId, than: &PlanId) -> bool {
        self.shared.read(|state| {
            let [one, other] = [id, than].map(|id| state.plan(id).ok().map(|it| it.proposed_at));
            one > other
        })
    }

    async fn remove_input(&self, id: &PlanId, placed: &Placed) -> std::result::Result<(), String> {
        let name = placed.file.trim_start_matches("input/");
        let place = self.shared.read(|state| state.plan(id).ok().and_then(Plan::place));
        let is_named = match &place {
            Some((page, workflow)) => match self.read_canvas(page).await {
                Ok(sight) if sight.workflow.handle == *workflow => {
                    let mut widgets = sight.canvas.nodes.iter().flat_map(|node| &node.widgets);
                    widgets.any(|it| it.reading.value().is_some_and(|value| value == name))
                }
                _ => return Err("Its workflow is not shown, and may still load it.".into()),
            },
            None => false,
        };
        if is_named {
            return Err("A node still loads it.".into());
        }
        fs::remove_file(&placed.path).map_err(|error| format!("It cannot be removed ({error})."))
    }

    /// The work that was saved goes on in its tab, unsaved as it was.
    async fn unsave(
        &self,
        (id, step): (&PlanId, usize),
        Placed { file, path, replaces, .. }: &Placed,
        was: &Tab,
    ) -> std::result::Result<(), String> {
        let own = self.shared.read(|state| state.plan(id).ok()?.page.clone());
        let own = own.filter(|page| self.shared.read(|state| state.pages.is_ready(page)));
        let page = own.or_else(|| self.find_page(None, None).ok());
        let is_open =
            self.shelf(page.as_ref()).await.tab(file).is_some_and(|it| it.handle.is_some());
        let Some(page) = page.filter(|_| is_open) else {
            return Err(
                "No tab has it open, so its work would be lost. Open it, and undo again.".into()
            );
        };
        let undone = match replaces {
            true => {
                let text = self.shared.read(|state| state.history.replaced(id, step));
                fs::write(path, text.map_err(|error| error.message)?)
            }
            false => fs::remove_file(path),
        };
        undone.map_err(|error| format!("It cannot be changed ({error})."))?;
        self.ask(&page, Request::Unsave { file, was, is_there: *replaces }).await.ok();
        Ok(())
    }
}
