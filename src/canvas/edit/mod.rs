//! The canvas steps as an agent writes them, before any name is resolved.

mod aim;
mod args;
mod color;
mod parse;

pub use self::aim::{AimEdit, AxisEdit};
pub use self::color::is_color;
use serde_json::Value;

use super::graph::{Mode, NodeId, Point, Rect};
use super::input::Found;
use super::op::{Property, Slot};

#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    CreateNode(NewNode),
    Connect {
        from: NodeName,
        output: Option<Slot>,
        to: NodeName,
        input: Option<Slot>,
    },
    Splice {
        node: NodeName,
        after: NodeName,
    },
    Disconnect {
        to: NodeName,
        input: Option<Slot>,
    },
    SetWidget {
        node: NodeName,
        widget: String,
        value: Value,
    },
    LoadInput {
        node: NodeName,
        widget: Option<String>,
        file: String,
        /// The engine fills this in, or says why it cannot.
        found: Option<Found>,
    },
    Press {
        node: NodeName,
        button: String,
    },
    UpdateNode {
        node: NodeName,
    },
    MoveNode {
        node: NodeName,
        pos: Point,
    },
    DeleteNode {
        node: NodeName,
        bridge: bool,
    },
    SetNode {
        node: NodeName,
        properties: Vec<Property>,
        settings: Vec<(String, Value)>,
    },
    Group {
        title: String,
        nodes: Vec<NodeName>,
        color: Option<String>,
        /// The frame; by default one that fits the nodes.
        area: Option<Rect>,
    },
    SetGroup {
        group: GroupName,
        edit: GroupEdit,
    },
    DeleteGroup {
        group: GroupName,
        with_nodes: bool,
    },
    /// With neither, all.
    Arrange {
        nodes: Vec<NodeName>,
        group: Option<GroupName>,
    },
    UnpackSubgraph {
        node: NodeName,
    },
    Subgraph {
        title: String,
        nodes: Vec<NodeName>,
        name: Option<String>,
    },
    GetSelection {
        name: String,
    },
    SetWidgetText {
        /// The selected one by default.
        node: Option<NodeName>,
        widget: String,
        text: String,
        expected_revision: Option<u64>,
        expected_page: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct NewNode {
    pub model: Model,
    /// Its `ref`.
    pub name: Option<String>,
    pub pos: Option<Point>,
    pub widgets: Vec<(String, Value)>,
    pub properties: Vec<Property>,
    /// Its `properties`, as litegraph calls the values that have no widget.
    pub settings: Vec<(String, Value)>,
    pub parent: Option<NodeName>,
}

/// What a new node is made after.
#[derive(Clone, Debug, PartialEq)]
pub enum Model {
    Type(String),
    CopyOf(NodeName),
}

/// A ref may go on as a path does: `part:5` is node 5 inside the subgraph node `part`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NodeName {
    Ref(String),
    Id(NodeId),
    /// A ref if there is one of that name.
    Either(String),
}

/// A title or an id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupName {
    pub text: String,
    /// It came as a number, which is no title.
    pub is_id: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupEdit {
    pub mode: Option<Mode>,
    pub title: Option<String>,
    pub color: Option<String>,
    pub pos: Option<Point>,
    pub add: Vec<NodeName>,
    pub fit: bool,
}

impl Edit {
    pub const KINDS: &[&str] = &[
        "create_node",
        "connect",
        "splice",
        "disconnect",
        "set_widget",
        "load_input",
        "press",
        "update_node",
        "move_node",
        "delete_node",
        "set_node",
        "group",
        "set_group",
        "delete_group",
        "arrange",
        "subgraph",
        "unpack_subgraph",
        "get_selection",
        "set_widget_text",
    ];

    /// The selection's revision and page that the step was written against.
    pub fn expected_selection(&self) -> (Option<u64>, Option<&str>) {
        match self {
            Self::SetWidgetText { expected_revision, expected_page, .. } => {
                (*expected_revision, expected_page.as_deref())
            }
            _ => (None, None),
        }
    }
}
