//! What agents wrote to packs since a person last let that code run. They see it before it runs.

use super::Engine;
use super::record::Plan;
use crate::plan::change::{FileChange, Scope};
use crate::plan::error::{ErrorKind, Result};
use crate::plan::id::PlanId;
use crate::plan::token::Digest;

impl Engine {
    /// How those files differ on disk from what was last let run.
    pub(super) async fn unseen_writes(
        &self,
        scope: Scope<'_>,
        other_than: Option<&PlanId>,
    ) -> Result<Vec<FileChange>> {
        let wanted = |path: &str, by: &PlanId| scope.holds(path) && other_than != Some(by);
        let files = self.shared.read(|state| state.history.unseen(wanted))?;
        let changes = self.with_packs(move |packs| {
            files.iter().filter_map(|earlier| packs.changed_since(earlier)).collect()
        });
        Ok(changes.await)
    }

    /// Before pack code runs: the person must have been `shown` all that other plans wrote to it.
    /// The caller holds the packs.
    pub(super) async fn let_code_run(
        &self,
        id: &PlanId,
        scope: Scope<'_>,
        shown: &[Digest],
    ) -> Result<()> {
        let needed_leave = |plan: &Plan| plan.gated || !plan.control.allowed_packs.is_empty();
        if !self.shared.read(|state| state.plan(id).map(needed_leave))? {
            return Ok(());
        }
        let writes = self.unseen_writes(scope, Some(id)).await?;
        if let Some(file) = writes.iter().find(|file| !shown.contains(&Digest::of(file))) {
            return Err(ErrorKind::Stale.because(format!(
                "{} was written after this plan was shown. Propose it again.",
                file.path
            )));
        }
        self.shared.edit(|state| state.history.mark_seen(|path| scope.holds(path)));
        Ok(())
    }
}
