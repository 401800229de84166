//! What a plan changes on the canvas, as the person is shown it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use super::graph::{Frame, NodeId, Point, Rect};
use super::op::Property;
use super::value::brief;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum CanvasChange {
    AddNode {
        node: NodeLabel,
        area: Rect,
        /// The sockets from the top down, for drawing the node's ghost.
        inputs: Vec<String>,
        outputs: Vec<String>,
    },
    DeleteNode {
        node: NodeLabel,
    },
    /// A secret is `<redacted>` on both sides. `old` is absent on a node that the plan makes.
    SetValue {
        node: NodeLabel,
        widget: String,
        old: Option<Value>,
        new: Value,
        /// The word-level difference, where both values are prose.
        words: Vec<Span>,
    },
    AddLink {
        link: Link,
    },
    RemoveLink {
        link: Link,
        cause: LinkLoss,
    },
    MoveNode {
        node: NodeLabel,
        old: Point,
        new: Point,
    },
    SetProperty {
        node: NodeLabel,
        old: Option<Property>,
        new: Property,
    },
    /// What a button does is known only once it is pressed.
    Press {
        node: NodeLabel,
        button: String,
    },
    /// A script changed the node's sockets or widgets. It may only have retyped or sorted them.
    Reshape {
        node: NodeLabel,
        added: Vec<String>,
        removed: Vec<String>,
    },
    AddGroup {
        title: String,
        area: Rect,
    },
    RemoveGroup {
        title: String,
        area: Rect,
    },
    SetGroup {
        /// The subgraph node that holds it.
        parent: Option<NodeId>,
        old: Frame,
        new: Frame,
    },
    Fold {
        node: NodeLabel,
        nodes: Vec<NodeLabel>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct NodeLabel {
    pub id: NodeId,
    pub title: String,
    #[serde(rename = "type")]
    pub node_type: String,
    /// The title is only its type's, which the canvas has in the person's language.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<bool>", optional)]
    pub untitled: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Link {
    pub from: NodeLabel,
    pub output: String,
    pub output_index: usize,
    pub to: NodeLabel,
    pub input: String,
    #[serde(rename = "type")]
    pub link_type: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum LinkLoss {
    Disconnected,
    /// Another link takes its input.
    Replaced,
    NodeDeleted,
    /// The page drops it because a type or an option changed.
    Lost,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(tag = "kind", content = "text", rename_all = "snake_case")]
pub enum Span {
    Same(String),
    Removed(String),
    Added(String),
}

impl CanvasChange {
    /// Every node that the change names.
    pub fn labels_mut(&mut self) -> Vec<&mut NodeLabel> {
        match self {
            Self::AddNode { node, .. }
            | Self::DeleteNode { node }
            | Self::SetValue { node, .. }
            | Self::MoveNode { node, .. }
            | Self::Press { node, .. }
            | Self::Reshape { node, .. }
            | Self::SetProperty { node, .. } => vec![node],
            Self::AddLink { link } | Self::RemoveLink { link, .. } => {
                vec![&mut link.from, &mut link.to]
            }
            Self::Fold { node, nodes } => nodes.iter_mut().chain([node]).collect(),
            Self::AddGroup { .. } | Self::RemoveGroup { .. } | Self::SetGroup { .. } => Vec::new(),
        }
    }
}

impl fmt::Display for NodeLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} #{}", self.title, self.id)
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = |slot: &str| if slot.is_empty() { "" } else { "." };
        let Self { from, output, to, input, .. } = self;
        write!(f, "{from}{}{output} → {to}{}{input}", dot(output), dot(input))
    }
}

/// One short line, for agents.
impl fmt::Display for CanvasChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AddNode { node, .. } if node.title == node.node_type => write!(f, "add {node}"),
            Self::AddNode { node, .. } => write!(f, "add {node} ({})", node.node_type),
            Self::DeleteNode { node } => write!(f, "delete {node}"),
            Self::SetValue { node, widget, old: Some(old), new, .. } => {
                write!(f, "set {node}.{widget}: {} → {}", brief(old), brief(new))
            }
            Self::SetValue { node, widget, new, .. } => {
                write!(f, "set {node}.{widget}: {}", brief(new))
            }
            Self::AddLink { link } => write!(f, "link {link}"),
            Self::RemoveLink { link, cause } => {
                let cause = match cause {
                    LinkLoss::Disconnected => "",
                    LinkLoss::Replaced => " (replaced)",
                    LinkLoss::NodeDeleted => " (node deleted)",
                    LinkLoss::Lost => " (lost: it no longer fits)",
                };
                write!(f, "unlink {link}{cause}")
            }
            Self::MoveNode { node, new: [x, y], .. } => write!(f, "move {node} to [{x}, {y}]"),
            Self::SetProperty { node, new, .. } => {
                let property = serde_json::to_value(new).unwrap_or_default();
                write!(f, "set the {} of {node}: {}", new.name(), brief(&property["value"]))
            }
            Self::Press { node, button } => write!(f, "press {button:?} of {node}"),
            Self::Reshape { node, added, removed } => {
                write!(f, "change the sockets or widgets of {node}")?;
                let lists = [("adds", added), ("removes", removed)];
                let mut told = lists.into_iter().filter(|(_, names)| !names.is_empty());
                told.try_for_each(|(verb, names)| write!(f, "; {verb} {}", names.join(", ")))
            }
            Self::AddGroup { title, .. } => write!(f, "add the group {title:?}"),
            Self::RemoveGroup { title, .. } => write!(f, "remove the group {title:?}"),
            Self::SetGroup { old, new, .. } => {
                let Rect { pos: [x, y], size: [width, height] } = new.area;
                let parts = [
                    (old.title != new.title).then(|| format!("title {:?}", new.title)),
                    new.color
                        .as_ref()
                        .filter(|_| old.color != new.color)
                        .map(|it| format!("color {it}")),
                    (old.area != new.area)
                        .then(|| format!("frame [{x:.0}, {y:.0}, {width:.0}, {height:.0}]")),
                ];
                let parts = Vec::from_iter(parts.into_iter().flatten()).join(", ");
                write!(f, "set the group {:?}: {parts}", old.title)
            }
            Self::Fold { node, nodes } => write!(f, "fold {} nodes into {node}", nodes.len()),
        }
    }
}
