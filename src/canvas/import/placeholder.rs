//! A workflow in API format as nodes, and placeholders for those whose type is not installed.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::api::{ApiNode, Given, Patch};
use crate::canvas::graph::{Input, Mode, Node, NodeId, Output, Reading, Rect, Widget};
use crate::canvas::slot_type::ANY;
use crate::canvas::specimen::{Form, Mould};

/// The order of an unknown type's widgets is unknown too, so a placeholder keeps its values by
/// name in this property. The page writes them to the widgets once the type is there.
pub const VALUES: &str = "duddy_values";
const MOST_OUTPUTS: usize = 100;

impl Patch {
    /// The nodes that have a type, with no more than the file tells of them.
    pub fn shapes(&self) -> Vec<Node> {
        let mut outputs = HashMap::<_, usize>::new();
        for (_, from) in self.nodes.values().flatten().flat_map(ApiNode::links) {
            let count = outputs.entry(&from.node).or_default();
            *count = (*count).max(from.output.saturating_add(1).min(MOST_OUTPUTS));
        }
        let shapes = self.nodes.iter().filter_map(|(id, node)| {
            node.as_ref()?.shape(id, outputs.get(id).copied().unwrap_or_default())
        });
        shapes.collect()
    }
}

impl ApiNode {
    fn shape(&self, id: &NodeId, outputs: usize) -> Option<Node> {
        let node_type = self.node_type.clone()?;
        let values = self.inputs.iter().filter_map(|(name, given)| match given {
            Given::Value(value) => Some(Widget::new(name, "", Reading::Value(value.clone()))),
            _ => None,
        });
        let inputs = self.links().map(|(name, from)| Input {
            name: name.clone(),
            slot_type: ANY.into(),
            link: Some(from.clone()),
        });
        let output = |index: usize| Output { name: index.to_string(), slot_type: ANY.into() };
        let origin =
            self.origin.iter().map(|(name, it)| (name.clone(), Reading::Value(it.clone())));
        Some(Node {
            id: id.clone(),
            birth: 0,
            title: self.title.clone().unwrap_or_else(|| node_type.clone()),
            node_type,
            area: Rect::default(),
            bounds: None,
            pinned: false,
            mode: Mode::Active,
            collapsed: false,
            color: None,
            bgcolor: None,
            subgraph: None,
            widgets: values.collect(),
            inputs: inputs.collect(),
            outputs: (0..outputs).map(output).collect(),
            buttons: Vec::new(),
            settings: origin.collect(),
            is_virtual: false,
            is_placeholder: false,
            saved_models: Vec::new(),
        })
    }
}

pub fn mould(shape: Node) -> Mould {
    let shape = Node { widgets: Vec::new(), is_placeholder: true, ..shape };
    let socket = |name: &String| json!({"name": name, "type": ANY});
    let origin = shape.settings.iter().map(|(name, it)| (name.clone(), it.shown()));
    let rows = shape.inputs.len().max(shape.outputs.len()).max(1);
    let saved = json!({
        "id": -1, "type": shape.node_type, "title": shape.title, "flags": {}, "order": 0, "mode": 0,
        "size": [270, 20 * rows + 10],
        "inputs": Value::from_iter(shape.inputs.iter().map(|input| socket(&input.name))),
        "outputs": Value::from_iter(shape.outputs.iter().map(|output| socket(&output.name))),
        "properties": Map::from_iter(origin),
    });
    Mould { form: Form { saved, ..Form::default() }, shape, insides: None }
}
