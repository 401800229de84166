//! The server's copy of a page's canvas, kept up to date by differences.

use serde::Deserialize;
use ts_rs::TS;

use super::graph::{Canvas, Node};

/// The canvas as it is now. Of its nodes, `canvas` holds only those that are not `kept`.
#[derive(Debug, Deserialize, TS)]
pub struct CanvasUpdate {
    #[ts(type = "number")]
    pub revision: u64,
    pub canvas: Canvas,
    pub kept: Vec<Stretch>,
}

/// `count` nodes that are as they were: at `from` in the earlier list, and at `at` now.
#[derive(Debug, Deserialize, TS)]
pub struct Stretch {
    at: usize,
    from: usize,
    count: usize,
}

impl CanvasUpdate {
    /// `None` if the update was not made against `earlier`.
    pub fn applied_to(self, earlier: Vec<Node>) -> Option<Canvas> {
        let Self { mut canvas, kept, .. } = self;
        let mut new = std::mem::take(&mut canvas.nodes).into_iter();
        canvas.nodes.reserve_exact(earlier.len() + new.len());
        let mut earlier: Vec<_> = earlier.into_iter().map(Some).collect();
        for Stretch { at, from, count } in kept {
            let before = at.checked_sub(canvas.nodes.len())?;
            canvas.nodes.extend(new.by_ref().take(before));
            for node in earlier.get_mut(from..)?.get_mut(..count)? {
                canvas.nodes.push(node.take()?);
            }
        }
        canvas.nodes.extend(new);
        Some(canvas)
    }
}
