//! The packs that the person has allowed for an hour, and so which plans wait.

use std::io::Write;
use std::path::PathBuf;

use jiff::Timestamp;

use super::Engine;
use super::page::frames::ToPage;
use super::state::State;
use crate::plan::allowance::{Allowances, Coverage};
use crate::plan::change::Change;
use crate::plan::error::{ErrorKind, Result};
use crate::plan::id::PlanId;
use crate::plan::policy::Policy;

impl State {
    /// `None` if a plan of these changes must wait for Approve.
    pub(super) fn clearance(&self, changes: &[Change], policy: &Policy) -> Option<Coverage> {
        let coverage = self.allowances.cover(changes, Timestamp::now());
        let is_all_allowed = !coverage.packs.is_empty() && coverage.effects.is_empty();
        let waits = self.asks_first() || policy.approval().gates(&coverage.effects);
        (is_all_allowed || !waits).then_some(coverage)
    }
}

impl Engine {
    /// `approve` takes the plan's token, so only the person can do it.
    pub(super) fn approve_and_allow(
        &self,
        id: &PlanId,
        approve: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let pack = self.shared.read(|it| it.with_details(id, |_, it| it.review.pack.clone()))?;
        let pack = pack.ok_or_else(|| {
            ErrorKind::InvalidRequest.because("This plan is not about one pack. Use Approve.")
        })?;
        approve()?;
        self.change_allowances(|allowances| allowances.grant(pack, Timestamp::now()))
    }

    pub(super) fn disallow(&self, pack: &str) -> Result<()> {
        self.change_allowances(|allowances| allowances.take_back(pack))
    }

    /// A plan that passed by an allowance goes no further than that does.
    pub(super) fn check_still_allowed(&self, id: &PlanId) -> Result<()> {
        self.shared.read(|state| {
            let mut packs = state.plan(id)?.control.allowed_packs.iter();
            let ended = packs.find(|pack| !state.allowances.allow(pack, Timestamp::now()));
            ended.map_or(Ok(()), |pack| {
                let cause = format!("The person no longer allows {pack}. Propose it again.");
                Err(ErrorKind::Stale.because(cause))
            })
        })
    }

    /// Not in history, since they must outlive a restart even where that is off.
    fn allowances_file(&self) -> PathBuf {
        let facts = self.comfy.facts();
        facts.data_dir.join(format!("allowed-{}.json", facts.port))
    }

    pub(super) fn recall_allowances(&self) {
        let json = std::fs::read(self.allowances_file()).unwrap_or_default();
        self.shared.edit(|it| it.allowances = serde_json::from_slice(&json).unwrap_or_default());
    }

    fn change_allowances(&self, change: impl FnOnce(&mut Allowances)) -> Result<()> {
        let allowances = self.shared.edit(|state| {
            change(&mut state.allowances);
            let frame = ToPage::Allowances { packs: &state.allowances };
            state.pages.iter().filter(|page| page.follows).for_each(|page| page.send(&frame));
            state.allowances.clone()
        });
        // A file that is cut short allows nothing, so even a full disk takes one back.
        let write = || {
            std::fs::create_dir_all(&self.comfy.facts().data_dir)?;
            std::fs::File::create(self.allowances_file())?
                .write_all(&serde_json::to_vec(&allowances)?)
        };
        write().map_err(|cause| {
            ErrorKind::Unavailable.because(format!(
                "This holds only until ComfyUI restarts ({cause}). Check the disk of its user folder."
            ))
        })
    }
}
