//! A request that was tried, with all that it will do and all that it expects.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::edit::Edit;
use super::git::{Commit, Push};
use super::jail::Place;
use super::request::Query;
use super::requirements::Requirements;
use super::verify::Verify;
use crate::plan::change::HostChange;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackStep(pub(super) Work);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Work {
    Query(Query),
    Write(Edit),
    Patch(Vec<Edit>),
    Scaffold {
        pack: Place,
        node_type: String,
        edits: Vec<Edit>,
    },
    /// A delete or a move.
    Shift {
        from: Place,
        edits: Vec<Edit>,
    },
    Verify(Verify),
    /// Checked here as a `verify` is, and made by the running ComfyUI.
    Reload(Verify),
    Requirements(Requirements),
    Commit(Commit),
    Push(Push),
}

impl PackStep {
    pub fn changes(&self) -> Vec<HostChange> {
        match &self.0 {
            Work::Verify(verify) => {
                vec![HostChange::Verify { pack: verify.pack.to_string(), writes: Vec::new() }]
            }
            Work::Reload(code) => {
                vec![HostChange::Reload { pack: code.pack.to_string(), writes: Vec::new() }]
            }
            Work::Requirements(requirements) => vec![requirements.change()],
            Work::Commit(commit) => vec![commit.change()],
            Work::Push(push) => vec![push.change()],
            _ => self.edits().iter().map(|edit| HostChange::File { file: edit.shown() }).collect(),
        }
    }

    pub fn runs_code_of(&self) -> Option<String> {
        match &self.0 {
            Work::Verify(code) | Work::Reload(code) => Some(code.pack.to_string()),
            _ => None,
        }
    }

    /// The same pack's absolute path.
    pub fn path_of_code(&self) -> Option<String> {
        match &self.0 {
            Work::Verify(code) | Work::Reload(code) => {
                Some(code.pack.absolute().display().to_string())
            }
            _ => None,
        }
    }

    pub fn is_reload(&self) -> bool {
        matches!(self.0, Work::Reload(_))
    }

    pub fn is_install(&self) -> bool {
        matches!(self.0, Work::Requirements(_))
    }

    /// The packs that must not change while it is applied.
    pub fn packs(&self) -> Vec<String> {
        match &self.0 {
            Work::Verify(Verify { pack, .. })
            | Work::Reload(Verify { pack, .. })
            | Work::Requirements(Requirements { pack, .. })
            | Work::Commit(Commit { pack, .. })
            | Work::Push(Push { pack, .. }) => vec![pack.to_string()],
            _ => self.changed_packs(),
        }
    }

    pub fn is_irreversible(&self) -> bool {
        matches!(self.0, Work::Commit(_) | Work::Push(_) | Work::Reload(_) | Work::Requirements(_))
    }

    /// The files that it changes.
    pub fn paths(&self) -> Vec<String> {
        self.edits().iter().map(|edit| edit.place.to_string()).collect()
    }

    pub fn changed_packs(&self) -> Vec<String> {
        let packs = BTreeSet::from_iter(self.edits().iter().map(|edit| edit.place.path().pack()));
        packs.into_iter().map(Into::into).collect()
    }

    pub(super) fn edits(&self) -> &[Edit] {
        match &self.0 {
            Work::Write(edit) => std::slice::from_ref(edit),
            Work::Patch(edits) | Work::Scaffold { edits, .. } | Work::Shift { edits, .. } => edits,
            _ => &[],
        }
    }
}
