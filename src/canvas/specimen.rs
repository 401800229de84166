//! What only the page can tell of a node: the shape that its script gives it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use super::graph::{Node, NodeId};
use super::op::{LooseLink, Wire};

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

/// What an import's steps do not say of a saved workflow, and the page needs to load it as
/// ComfyUI does.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Moulds {
    /// By the ref of the step that makes each.
    pub nodes: HashMap<String, Mould>,
    /// By step.
    pub wires: HashMap<usize, Wire>,
    /// By step: a group in the frontend's own format.
    pub frames: HashMap<usize, Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mould {
    pub form: Form,
    /// What loading makes of it.
    pub shape: Node,
    /// Set on a subgraph node.
    pub insides: Option<Insides>,
}

/// A loaded node, in terms that only the page reads.
#[derive(Clone, Debug, Default, Serialize, Deserialize, TS)]
pub struct Form {
    pub saved: Value,
    /// Absent where a pack's script or a subgraph decides them.
    pub sockets: Option<Value>,
    pub loose_links: Vec<LooseLink>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Insides {
    /// In the frontend's own format, without nodes and links.
    pub definition: Value,
    pub edges: Vec<Node>,
    /// If an earlier node has the same insides: each ref from this node down, with that one's.
    pub twins: Vec<(String, String)>,
}

impl Recipe {
    pub fn plain(node_type: &str) -> Self {
        Self { node_type: node_type.to_owned(), like: None, values: Vec::new(), renewed: false }
    }
}
