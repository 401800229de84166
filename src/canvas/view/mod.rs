//! The canvas and the catalog as agents read them, in replies of about 10 KB at most.

mod node_type;
mod run_values;
mod state;

use serde::Serialize;

pub use self::node_type::{NodeInfo, SearchResults};
pub use self::run_values::RunComparer;
pub use self::state::{CanvasView, Focus};
use super::secret::TRUNCATED;

/// What is left of a reply's bytes. Many MCP clients cut a result at about 10 KB.
struct Budget(usize);

impl Budget {
    /// Leaves room for the envelope.
    const REPLY: Self = Self(9_000);

    /// Spends the item's size as JSON, if there is that much left.
    fn admits(&mut self, item: &impl Serialize) -> bool {
        let size = serde_json::to_vec(item).map_or(usize::MAX, |json| json.len() + 1);
        self.0.checked_sub(size).map(|left| self.0 = left).is_some()
    }

    /// The first items, as many as fit.
    fn take<T: Serialize, C: FromIterator<T>>(mut self, items: impl IntoIterator<Item = T>) -> C {
        items.into_iter().take_while(|item| self.admits(item)).collect()
    }
}

/// A text over `most` characters ends in the marker, which no widget accepts back.
fn cut(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}… {TRUNCATED}", &text[..end]),
        None => text.to_owned(),
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
