//! What the page is told to do: a step with every name resolved, and what it expects to find.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use super::graph::{Frame, Mode, NodeId, Point, Reading, Rect, Source, Target};

/// One step's work on the page. It takes effect whole or not at all.
#[derive(Clone, Debug, Default, Serialize, Deserialize, TS)]
pub struct CanvasStep {
    pub ops: Vec<Op>,
    /// The things that the step touches, as they were when the plan was proposed. Where an earlier
    /// step of the plan changed one, the page expects what that step left instead.
    pub expects: Vec<Expectation>,
    /// It is part of an import, which leaves the nodes that were there as they are.
    #[serde(default)]
    pub adds_only: bool,
    /// The server makes it first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(skip)]
    pub copy: Option<Box<super::input::InputCopy>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Op {
    /// `node` ends in a `+N` segment. With `copy_of` the page copies the values, secrets included.
    Create {
        node: NodeId,
        node_type: String,
        pos: Point,
        copy_of: Option<NodeId>,
        /// What litegraph calls `properties`.
        #[serde(default)]
        settings: Vec<(String, Value)>,
        /// A node of a saved workflow, to be loaded as ComfyUI does.
        saved: Option<Value>,
        /// The subgraph that `saved` stands for, still empty.
        #[serde(default)]
        definition: Option<Value>,
    },
    /// Loads a subgraph node again, now that its insides are there. `ids` pairs the id that each
    /// had when it was saved with its `+N`.
    Enclose {
        node: NodeId,
        saved: Value,
        ids: Vec<(String, String)>,
    },
    /// Leaves a loaded node as loading does, now that its links are there.
    Finish {
        node: NodeId,
        sockets: Option<Value>,
        size: Option<Point>,
        loose_links: Vec<LooseLink>,
    },
    /// If `verbatim`, the plan's own nodes are linked as by loading: whatever slots they have.
    Connect {
        from: NodeId,
        output: Slot,
        to: NodeId,
        input: Slot,
        verbatim: bool,
        /// Whether the input was shown to lose a link by it.
        #[serde(default = "yes")]
        replaces: bool,
        /// The link as a workflow saved it, between two of its nodes.
        #[serde(default)]
        wire: Option<Wire>,
    },
    Disconnect {
        to: NodeId,
        input: Slot,
    },
    /// Unless `vetted` against the catalog, the page checks the value against the widget itself.
    /// A `verbatim` value is stored as loading a workflow would: not clamped, snapped or rounded.
    SetWidget {
        node: NodeId,
        widget: String,
        value: Value,
        vetted: bool,
        verbatim: bool,
    },
    Press {
        node: NodeId,
        button: String,
    },
    /// Makes the node anew from its type. `outputs` has the new index of each of its outputs.
    Update {
        node: NodeId,
        outputs: Vec<Option<usize>>,
    },
    Move {
        node: NodeId,
        pos: Point,
    },
    SetNode {
        node: NodeId,
        properties: Vec<Property>,
        #[serde(default)]
        settings: Vec<(String, Value)>,
    },
    Delete {
        node: NodeId,
    },
    /// With an `area` the frame is exactly that, and without nodes it is in the root graph.
    Group {
        title: String,
        nodes: Vec<NodeId>,
        color: Option<String>,
        area: Option<Rect>,
        /// The group as a workflow saved it.
        #[serde(default)]
        saved: Option<Value>,
    },
    /// With `carries_dots`, the reroute dots in the frame move along.
    SetGroup {
        group: GroupPlace,
        old: Frame,
        new: Frame,
        carries_dots: bool,
    },
    DeleteGroup {
        group: GroupPlace,
        title: String,
    },
    /// These nodes of one graph have moved, and the reroute dots on their links follow.
    LineUpDots {
        nodes: Vec<NodeId>,
    },
    /// Each inner node gets an heir `+N.id` outside, `offset` away. `links` must be there afterwards.
    Unpack {
        node: NodeId,
        heirs: Vec<(NodeId, NodeId)>,
        offset: Point,
        links: Vec<(NodeId, NodeId)>,
    },
    /// Folds `nodes` into the new subgraph node `node`.
    Fold {
        node: NodeId,
        title: String,
        nodes: Vec<NodeId>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct GroupPlace {
    pub parent: Option<NodeId>,
    /// `+N` for the group that step N makes.
    pub id: String,
}

/// A saved link, but for its ends.
#[derive(Clone, Debug, Default, Serialize, Deserialize, TS)]
pub struct Wire {
    #[serde(rename = "type")]
    pub link_type: Value,
    pub look: Option<Value>,
    /// The reroute dots on its way, from its source on.
    pub dots: Vec<Dot>,
    /// Its place among the links from one input of a subgraph, or from a Primitive.
    pub rank: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct Dot {
    /// The same for all links that pass it.
    pub name: String,
    pub pos: Point,
    /// Set where a link ends on it.
    pub floating: Option<Value>,
}

/// A link with a node at one end and a dot at the other.
#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct LooseLink {
    pub is_from_node: bool,
    pub slot: usize,
    pub wire: Wire,
}

fn yes() -> bool {
    true
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(untagged)]
pub enum Slot {
    Index(usize),
    Name(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(tag = "name", content = "value", rename_all = "snake_case")]
pub enum Property {
    Title(String),
    Color(Option<String>),
    Bgcolor(Option<String>),
    Size(Point),
    Collapsed(bool),
    Mode(Mode),
}

impl Property {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Title(_) => "title",
            Self::Color(_) => "color",
            Self::Bgcolor(_) => "bgcolor",
            Self::Size(_) => "size",
            Self::Collapsed(_) => "collapsed",
            Self::Mode(_) => "mode",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Expectation {
    pub node: NodeId,
    #[serde(flatten)]
    pub fact: Fact,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(tag = "fact", rename_all = "snake_case")]
pub enum Fact {
    Identity {
        node_type: String,
        birth: u32,
    },
    Widget {
        name: String,
        reading: Reading,
    },
    Setting {
        name: String,
        reading: Reading,
    },
    Input {
        name: String,
        link: Option<Source>,
    },
    /// Nothing else is fed by the node, links made by this plan aside.
    Feeds {
        targets: Vec<Target>,
    },
    Position {
        pos: Point,
    },
    Property {
        property: Property,
    },
}
