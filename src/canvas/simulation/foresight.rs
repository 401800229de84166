//! Steps that follow a restart or a reload. Packs may differ by then, so what is wrong with a pack's
//! node today is only a warning, and the step is checked again when its time comes.

use indexmap::IndexMap;

use super::{Mark, Simulation};
use crate::canvas::draft::Key;
use crate::canvas::graph::NodeId;
use crate::canvas::problem::ProblemKind;

#[derive(Default)]
pub struct Foresight {
    /// As they stand at the plan's first turn, once that is past.
    refs: Option<IndexMap<String, NodeId>>,
    /// Whether the step under way works on a node that the turn may change.
    is_open: bool,
}

impl Foresight {
    pub fn is_on(&self) -> bool {
        self.refs.is_some()
    }

    pub fn may_mend(&self, kind: ProblemKind) -> bool {
        use ProblemKind::*;
        match kind {
            MissingModel | UnknownNodeType => self.is_on(),
            ConnectRejected | UnknownSlot | UnknownWidget | InvalidValue => self.is_open,
            _ => false,
        }
    }

    pub fn end_step(&mut self) {
        self.is_open = false;
    }
}

impl Simulation<'_> {
    /// The steps so far are applied before ComfyUI or the page is loaded anew.
    pub fn turn(&mut self) {
        self.mark(Mark::Run);
        if !self.foresight.is_on() {
            self.foresight.refs = Some(self.given_refs());
        }
    }

    pub(super) fn work_on(&mut self, key: Key) {
        self.foresight.is_open |= self.foresight.is_on() && self.draft[key].awaits_pack();
    }

    pub(super) fn put_off(&mut self, kind: ProblemKind, message: &str) {
        let message = format!("For now: {message}");
        self.warn(kind, message, "The step is checked again after the restart or reload.");
    }

    /// Later steps find the earlier ones' nodes by these, even a node that they then delete.
    pub(super) fn refs_to_keep(&self) -> IndexMap<String, NodeId> {
        self.foresight.refs.clone().unwrap_or_else(|| self.given_refs())
    }
}
