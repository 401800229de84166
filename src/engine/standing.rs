//! What may change while the server runs, and every page is told: which plans wait, and whether an
//! agent has ever called.

use std::path::PathBuf;

use super::Engine;
use super::page::frames::{Standing, ToPage};
use crate::plan::policy::{Approval, Policy};

impl Engine {
    /// The server's policy, with the mode that the person has chosen since it started.
    pub fn policy(&self) -> Policy {
        let policy = self.settings.policy.clone();
        match self.shared.read(|state| state.chosen_approval.clone()) {
            Some(approval) => policy.with_approval(approval),
            None => policy,
        }
    }

    /// Plans that wait already go on waiting.
    pub fn change_approval(&self, approval: Approval) {
        self.shared.edit(|state| state.chosen_approval = Some(approval));
        self.tell_standing();
    }

    pub fn note_agent(&self) {
        if self.shared.edit(|state| std::mem::replace(&mut state.has_met_agent, true)) {
            return;
        }
        // If this fails, the guide is shown once more than it need be.
        std::fs::write(self.agent_marker(), "").ok();
        self.tell_standing();
    }

    pub(super) fn recall_agent(&self) {
        let is_marked = self.agent_marker().exists();
        self.shared.edit(|state| state.has_met_agent = is_marked || state.plans().next().is_some());
    }

    pub(super) fn standing(&self) -> Standing {
        let policy = self.policy();
        Standing {
            mode: policy.approval().mode(),
            waits_for: policy.approval().waiting().iter().copied().collect(),
            has_met_agent: self.shared.read(|state| state.has_met_agent),
        }
    }

    fn tell_standing(&self) {
        let frame = ToPage::Standing(self.standing());
        self.shared.read(|state| {
            state.pages.iter().filter(|page| page.is_ready()).for_each(|page| page.send(&frame));
        });
    }

    fn agent_marker(&self) -> PathBuf {
        self.comfy.facts().data_dir.join("agent-has-called")
    }
}
