//! Turns a whole workflow into ordinary steps, as an agent would have written them.

mod api;
mod beside;
mod blueprint;
mod channels;
mod merge;
mod placeholder;
mod saved;
mod script;
mod sent;
mod source;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use ts_rs::TS;

pub use self::api::Patch;
use self::blueprint::{Blueprint, Feed, Part};
pub use self::merge::merge;
pub(super) use self::placeholder::VALUES;
pub(super) use self::saved::ref_of;
pub use self::script::{Script, Written};
pub use self::sent::Sent;
pub use self::source::{Unreadable, Workflow, parse_json};
use super::catalog::Catalog;
use super::graph::{Canvas, Group, Node, NodeId, Rect, Target};
use super::op::Wire;
use super::specimen::Form;

/// A saved workflow, as the frontend loads it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, TS)]
pub struct Decoded {
    /// As in a [`Canvas`], but each value is whole.
    pub nodes: Vec<Node>,
    /// The groups of the root graph. Those of a subgraph are part of its definition.
    pub frames: Vec<Frame>,
    /// The widgets that hold what they do in a new node.
    pub untouched: Vec<Target>,
    pub forms: Vec<(NodeId, Form)>,
    pub wires: Vec<(Target, Wire)>,
    /// By id: each subgraph in the frontend's own format, without nodes and links.
    pub definitions: Vec<(String, Value)>,
    /// Placeholders for the nodes of legacy group nodes that could not be converted without them.
    pub grouped: Vec<Node>,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct Frame {
    pub group: Group,
    /// In the frontend's own format.
    pub saved: Value,
}

/// Whether this is a legacy group node. One that is left after loading could not be converted.
pub fn is_group_node(node: &Node) -> bool {
    node.node_type.starts_with("workflow>")
}

/// Builds a saved workflow as it was arranged, clear of what is `taken`.
pub fn add_saved(
    mut decoded: Decoded,
    catalog: &Catalog,
    page: &Canvas,
    taken: Option<Rect>,
) -> Script {
    let mut script = Script::default();
    channels::keep_apart(&mut decoded, page, catalog, &mut script);
    if let Some(taken) = taken {
        beside::put_beside(&mut decoded, taken);
    }
    saved::build(decoded, catalog, &mut script);
    script
}

/// Builds a workflow in API format, which has no positions, so the simulation lays it out. Nodes
/// whose type is `lacking` become placeholders.
pub fn add_api(patch: &Patch, catalog: &Catalog, lacking: &[String]) -> Result<Script, Unreadable> {
    let mut script = Script::default();
    let parts =
        patch.whole()?.map(|(id, node_type, node)| node.part(id, node_type, catalog, &mut script));
    let mut blueprint = Blueprint { parts: parts.collect() };
    blueprint.find_secrets(catalog, &mut script);
    for (part, shape) in blueprint.parts.iter_mut().zip(patch.shapes()) {
        if lacking.contains(&part.node_type) {
            keep_values_by_name(part, &mut script);
            let name = format!("{}_{}", part.node_type, part.id);
            script.moulds.nodes.insert(name, placeholder::mould(shape));
        }
    }
    blueprint.build(catalog, &mut script);
    Ok(script)
}

fn keep_values_by_name(part: &mut Part, script: &mut Script) {
    let mut values = Map::new();
    for (name, feed) in part.inputs.extract_if(.., |(_, feed)| matches!(feed, Feed::Value(_))) {
        if let Feed::Value(value) = feed
            && script.admits(&part.node_type, &name, &value)
        {
            values.insert(name, value);
        }
    }
    part.settings.insert(placeholder::VALUES.into(), values.into());
}
