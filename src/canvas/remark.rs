//! What a person is told, as kinds and facts. The page has the words, in their language.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::change::NodeLabel;

/// Something that a plan touches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Thing {
    Node {
        node: NodeLabel,
    },
    Deletion {
        node: NodeLabel,
    },
    Widget {
        node: NodeLabel,
        name: String,
    },
    /// The link into it.
    Input {
        node: NodeLabel,
        name: String,
    },
    /// The links out of it.
    Outputs {
        node: NodeLabel,
    },
    Sockets {
        node: NodeLabel,
    },
    /// `pos`, or the name of a [`Property`](super::op::Property).
    Property {
        node: NodeLabel,
        name: String,
    },
    /// One of what litegraph calls `properties`.
    Setting {
        node: NodeLabel,
        name: String,
    },
    Group {
        title: String,
    },
    File {
        path: String,
    },
    /// All of a plan that is left.
    Rest,
}

/// A warning, or the cause of a failure. Values are as short as messages have them, and no secrets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Remark {
    /// The widget goes in steps, and may store the value as `nearest`.
    OffStep {
        thing: Thing,
        value: String,
        nearest: String,
    },
    /// Out of range, of another type, or no option.
    Unsuited {
        thing: Thing,
        value: String,
    },
    /// Only the node's script can tell whether it takes this value.
    Doubtful {
        thing: Thing,
        value: String,
    },
    /// Only the node's script can tell whether it has a socket, widget or button of this name.
    Unlisted {
        node: NodeLabel,
        name: String,
    },
    /// Only the page knows this type.
    Uncatalogued {
        node_type: String,
    },
    MissingFile {
        thing: Thing,
        file: String,
    },
    /// A link feeds the widget, so its own value counts for nothing.
    Overridden {
        thing: Thing,
    },
    /// The next run changes the value again.
    Fleeting {
        thing: Thing,
    },
    /// The node has no such property or field, so nothing may read it.
    Unread {
        node: NodeLabel,
        name: String,
    },
    OpenInputs {
        node: NodeLabel,
        inputs: Vec<String>,
        /// Its script may move later links up.
        #[serde(default)]
        may_close: bool,
    },
    /// They receive what this node sends, with no link to show it.
    Sourceless {
        node: NodeLabel,
        receivers: Vec<NodeLabel>,
    },
    /// Other subgraph nodes have the same insides.
    Shared {
        node: NodeLabel,
        others: usize,
    },
    Cycle {
        from: NodeLabel,
        to: NodeLabel,
    },
    /// The workflow is for a newer version of the node.
    Newer {
        node: NodeLabel,
    },
    /// After the proposal.
    Changed {
        thing: Thing,
    },
    /// Another plan changed the graph while this one waited to run it.
    Overtaken,
    /// The page was reloaded, closed or cut off under the plan.
    PageLost,
}
