//! What only the page can tell of a node: the shape that its script gives it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use super::graph::{Node, NodeId};

/// How the page is to make a node, where nobody sees it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, TS)]
pub struct Recipe {
    pub node_type: String,
    /// The node of the canvas to start from, in place of a new one.
    pub like: Option<NodeId>,
    /// Set in this order.
    pub values: Vec<(String, Value)>,
    /// As `update_node` would leave it.
    pub renewed: bool,
}

#[derive(Clone, Debug, Deserialize, TS)]
pub struct Specimen {
    pub node: Node,
    pub category: String,
    pub description: String,
    pub limits: Vec<Limits>,
}

/// What a widget says that it takes.
#[derive(Clone, Debug, Deserialize, TS)]
pub struct Limits {
    pub widget: String,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub step: Option<f64>,
    pub options: Vec<Value>,
}

/// The page's answers so far. It could make no node of a recipe that maps to `None`.
pub type Specimens = HashMap<Recipe, Option<Specimen>>;

/// A node of a saved workflow, which the page loads as ComfyUI does.
#[derive(Clone, Debug)]
pub struct Mould {
    /// In the frontend's own format.
    pub saved: Value,
    /// What loading makes of it.
    pub shape: Node,
}

/// By the ref of the step that makes each.
pub type Moulds = HashMap<String, Mould>;

impl Recipe {
    pub fn plain(node_type: &str) -> Self {
        Self { node_type: node_type.to_owned(), like: None, values: Vec::new(), renewed: false }
    }
}
