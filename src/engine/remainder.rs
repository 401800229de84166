//! What a plan has done that undo has yet to take back.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::fetched::Fetched;
use crate::plan::filing::Placed;
use crate::plan::id::PlanName;
use crate::plan::outcome::OnCanvas;

#[derive(Default)]
pub struct Remainder {
    /// Absent unless a step may have edited the canvas. The page holds those records.
    pub canvas: Option<CanvasRemainder>,
    /// By step. History holds the earlier bytes.
    pub files: BTreeMap<usize, Written>,
    /// By step: models and packs.
    pub fetched: BTreeMap<usize, Fetched>,
    /// By step: copies in the input folder, and saved workflows.
    pub placed: BTreeMap<usize, Placed>,
    /// The later plans that kept the last undo from taking back more.
    pub in_the_way: Vec<PlanName>,
    pub undone: UndoneParts,
}

/// The steps of the parts that were undone on their own.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct UndoneParts {
    /// As the page last said, since Ctrl+Z may bring them back.
    pub edits: BTreeSet<usize>,
    pub files: BTreeSet<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct CanvasRemainder {
    pub first_step: usize,
    pub on_canvas: OnCanvas,
    pub records: Records,
}

/// What the page's records of a plan are good for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Records {
    Undoable,
    /// All that they tell of is off the canvas.
    Spent,
    Forgotten,
}

#[derive(Clone)]
pub struct Written {
    /// Orders the writes of all plans.
    pub serial: u64,
    pub paths: Vec<String>,
}

impl Remainder {
    pub fn is_on_page(&self) -> bool {
        self.canvas.is_some_and(|canvas| canvas.records == Records::Undoable)
    }

    /// Whether something that this step wrote or fetched is still there.
    pub fn is_on_host(&self, step: usize) -> bool {
        self.files.contains_key(&step)
            || self.fetched.contains_key(&step)
            || self.placed.contains_key(&step)
    }

    pub fn exists(&self) -> bool {
        self.is_on_page()
            || !self.files.is_empty()
            || !self.fetched.is_empty()
            || !self.placed.is_empty()
    }
}
