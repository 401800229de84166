//! The canvas as the page reports it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

/// A node's path from the root graph: `5`, or `12:5` for node 5 inside subgraph node 12.
///
/// A segment `+3` stands for the node that step 3 of the plan makes; the page learns its id
/// when it does. `12:in` and `12:out` are the two edges of a subgraph, seen from inside.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, TS)]
pub struct NodeId(String);

impl NodeId {
    pub fn new(path: impl Into<String>) -> Self {
        Self(path.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this is a node that the plan makes. One that it only folds is not.
    pub fn is_planned(&self) -> bool {
        self.leaf().starts_with('+')
    }

    /// The steps that make it and the subgraph nodes around it, outermost first.
    pub fn makers(&self) -> impl Iterator<Item = usize> {
        let planned = self.0.split(':').filter_map(|segment| segment.strip_prefix('+'));
        planned.filter_map(|rest| rest.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok())
    }

    /// The subgraph node that holds it.
    pub fn parent(&self) -> Option<Self> {
        self.0.rsplit_once(':').map(|(parent, _)| Self::new(parent))
    }

    /// The id within its own graph.
    pub fn leaf(&self) -> &str {
        self.0.rsplit_once(':').map_or(&self.0, |(_, leaf)| leaf)
    }

    #[must_use]
    pub fn child(&self, leaf: &str) -> Self {
        Self(format!("{self}:{leaf}"))
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// One node for good. The frontend hands an id out again after Ctrl+Z; `birth` tells the two apart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct NodeIdentity {
    pub id: NodeId,
    pub birth: u32,
}

pub type Point = [f64; 2];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct Rect {
    pub pos: Point,
    pub size: Point,
}

impl Rect {
    pub fn right(&self) -> f64 {
        self.pos[0] + self.size[0]
    }

    pub fn bottom(&self) -> f64 {
        self.pos[1] + self.size[1]
    }

    pub fn centre(&self) -> Point {
        [self.pos[0] + self.size[0] / 2.0, self.pos[1] + self.size[1] / 2.0]
    }

    /// Touching is not overlapping.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.pos[0] < other.right()
            && other.pos[0] < self.right()
            && self.pos[1] < other.bottom()
            && other.pos[1] < self.bottom()
    }

    pub fn holds(&self, [x, y]: Point) -> bool {
        (self.pos[0]..self.right()).contains(&x) && (self.pos[1]..self.bottom()).contains(&y)
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.pos[0] <= other.pos[0]
            && self.pos[1] <= other.pos[1]
            && other.right() <= self.right()
            && other.bottom() <= self.bottom()
    }

    /// The smallest that covers both.
    #[must_use]
    pub fn joined(self, other: Self) -> Self {
        let pos = [self.pos[0].min(other.pos[0]), self.pos[1].min(other.pos[1])];
        let far = [self.right().max(other.right()), self.bottom().max(other.bottom())];
        if self.covers(&other) {
            self
        } else {
            Self { pos, size: [far[0] - pos[0], far[1] - pos[1]] }
        }
    }

    #[must_use]
    pub fn moved(self, [x, y]: Point) -> Self {
        Self { pos: [self.pos[0] + x, self.pos[1] + y], ..self }
    }

    /// With a margin all round, and `headroom` more at the top.
    #[must_use]
    pub fn grown(self, margin: f64, headroom: f64) -> Self {
        let size = [self.size[0] + 2.0 * margin, self.size[1] + 2.0 * margin + headroom];
        Self { size, ..self.moved([-margin, -margin - headroom]) }
    }

    pub fn around(rects: impl IntoIterator<Item = Self>) -> Option<Self> {
        rects.into_iter().reduce(Self::joined)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, TS)]
pub struct Canvas {
    /// Every node of the root graph and, under each instance, of its subgraphs.
    pub nodes: Vec<Node>,
    /// Those of subgraphs too, under each instance.
    pub groups: Vec<Group>,
    pub selected: Vec<NodeId>,
    /// The part of the root graph that is on screen.
    pub view: Rect,
    /// How many runs ComfyUI queues by itself when the graph changes, if it does.
    pub auto_queue: Option<u32>,
    pub vue_nodes: bool,
    /// Node types that the page can create and the backend does not know.
    pub page_types: Vec<String>,
    /// The nodes that were made before their type got other inputs or outputs.
    #[serde(default)]
    pub outdated: Vec<NodeId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct Node {
    pub id: NodeId,
    pub birth: u32,
    #[serde(rename = "type")]
    pub node_type: String,
    pub title: String,
    /// The body, as litegraph has it: the title bar sits above.
    pub area: Rect,
    /// What it covers, where that is not its body and a title bar.
    pub bounds: Option<Rect>,
    #[serde(default)]
    pub pinned: bool,
    pub mode: Mode,
    pub collapsed: bool,
    pub color: Option<String>,
    pub bgcolor: Option<String>,
    /// Set on a subgraph node: its definition, which instances share.
    pub subgraph: Option<String>,
    pub widgets: Vec<Widget>,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    #[serde(default)]
    pub buttons: Vec<String>,
    /// What litegraph calls `properties`.
    #[serde(default)]
    pub settings: Vec<(String, Reading)>,
    /// It exists only in the page, and is no part of a run.
    #[serde(default)]
    pub is_virtual: bool,
    /// ComfyUI's stand-in for a type that was not installed when the node was loaded.
    #[serde(default)]
    pub is_placeholder: bool,
    /// The names of model files among a placeholder's saved values.
    #[serde(default)]
    pub saved_models: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Active,
    Muted,
    Bypassed,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct Widget {
    /// Unique in its node: the page calls a second `x` by `x#2`.
    pub name: String,
    #[serde(rename = "type")]
    pub widget_type: String,
    pub reading: Reading,
    /// What the person sees in place of the name, where a script has made the widget.
    pub label: Option<String>,
}

impl Widget {
    pub fn new(name: &str, widget_type: &str, reading: Reading) -> Self {
        Self { name: name.to_owned(), widget_type: widget_type.to_owned(), reading, label: None }
    }
}

/// What the page tells of a widget's value. A stamp is equal for equal values and says no more.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    Value(Value),
    /// The text of a secret-like widget, which never leaves the page.
    Secret(u32),
    /// Not JSON, or too large to carry.
    Opaque(u32),
}

impl Reading {
    pub fn value(&self) -> Option<&Value> {
        match self {
            Self::Value(value) => Some(value),
            Self::Secret(_) | Self::Opaque(_) => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct Input {
    /// Unique in its node, as a widget's name is. A widget's socket has the widget's name.
    pub name: String,
    #[serde(rename = "type")]
    pub slot_type: String,
    pub link: Option<Source>,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct Output {
    pub name: String,
    #[serde(rename = "type")]
    pub slot_type: String,
}

/// Where a link starts. Outputs go by index, since their names may repeat.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, TS)]
pub struct Source {
    pub node: NodeId,
    pub output: usize,
}

/// Where a link ends. Inputs go by name, since their order differs between frontends.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, TS)]
pub struct Target {
    pub node: NodeId,
    pub input: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct Group {
    #[serde(default)]
    pub id: i32,
    /// The subgraph node that holds it.
    pub parent: Option<NodeId>,
    pub title: String,
    pub area: Rect,
    pub color: Option<String>,
    #[serde(default)]
    pub pinned: bool,
}

/// What a step can change of a group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(rename = "GroupFrame")]
pub struct Frame {
    pub title: String,
    pub area: Rect,
    pub color: Option<String>,
}
