//! Taking back some parts of a plan, while the rest stays.

use std::collections::BTreeSet;

use tokio_util::sync::CancellationToken;

use super::{Steps, Undone, check_undoable};
use crate::engine::Engine;
use crate::engine::claims::Resource;
use crate::engine::record::{Details, Plan};
use crate::plan::change::What;
use crate::plan::error::{ErrorKind, Result};
use crate::plan::id::PlanId;
use crate::plan::machine::Event;
use crate::plan::parts::with_dependents;

impl Engine {
    /// The person's own. With these steps go their parts, and all parts that need those.
    pub(in crate::engine) async fn undo_parts(
        &self,
        id: &PlanId,
        steps: &BTreeSet<usize>,
    ) -> Result<()> {
        let survey = |plan: &Plan, Details { review, .. }: &Details| {
            check_undoable(plan)?;
            let undoable = review.parts.iter().filter(|part| part.can_undo);
            let undoable = BTreeSet::from_iter(undoable.flat_map(|part| part.steps.clone()));
            if steps.is_empty() || !steps.is_subset(&undoable) {
                let cause = "That is no part of this plan that can be undone. Use Undo plan.";
                return Err(ErrorKind::InvalidRequest.because(cause));
            }
            let applied = &undoable - &review.decision.declined;
            let steps = &with_dependents(&review.parts, steps) & &applied;
            let mut changes = review.changes.iter().filter(|it| steps.contains(&it.step));
            let is_on_page = changes.any(|change| matches!(change.what, What::Canvas(_)));
            let written = steps.iter().copied().filter(|it| plan.remainder.is_on_host(*it));
            Ok((plan.page.clone().filter(|_| is_on_page), Vec::from_iter(written), steps))
        };
        let (page, written, only) = self.shared.read(|state| state.with_details(id, survey))??;

        let (steps, cancellation) = (Steps::Only(&only), CancellationToken::new());
        let mut undone = Undone::default();
        if let Some(page) = page {
            let turn = self.claim(id, vec![Resource::Page(page)], &cancellation).await;
            undone = self.undo_canvas(id, steps, None, turn).await?;
        }
        undone.absorb(self.undo_on_host(id, steps, id, &cancellation).await);
        self.shared.edit(|state| {
            state.note_in_the_way(id, &undone.in_the_way);
            state.update(id, |plan| {
                let remainder = &mut plan.remainder;
                let restored = written.into_iter().filter(|it| !remainder.is_on_host(*it));
                let restored = Vec::from_iter(restored);
                remainder.undone.files.extend(restored);
                let report = undone.report;
                plan.machine.handle(&match remainder.exists() {
                    true => Event::TakeBackPart { report },
                    false => Event::RollBack { report, remains: false },
                })
            })
        })
    }
}
