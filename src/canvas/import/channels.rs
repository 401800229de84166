//! Keeps an import's named channels, as Set and Get nodes make them, apart from the canvas's own.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::Decoded;
use super::script::Script;
use crate::canvas::catalog::Catalog;
use crate::canvas::draft::{Channel, DraftNode};
use crate::canvas::graph::{Canvas, Node, Reading};

/// Gives each channel that the import sends on a name that the canvas does not use.
pub fn keep_apart(decoded: &mut Decoded, canvas: &Canvas, catalog: &Catalog, script: &mut Script) {
    let channel = |node: &Node| {
        let node = DraftNode::existing(node, catalog.get(&node.node_type));
        node.channel().map(|(end, name)| (end, name.to_owned()))
    };
    let names = |nodes: &[Node]| -> HashSet<_> {
        nodes.iter().filter(|it| it.is_virtual).filter_map(channel).map(|it| it.1).collect()
    };
    let (theirs, mut taken) = (names(&canvas.nodes), names(&decoded.nodes));
    let mut renames = HashMap::new();
    for (end, name) in decoded.nodes.iter().filter_map(channel) {
        if end == Channel::Sender && theirs.contains(&name) && !renames.contains_key(&name) {
            let mut candidates = (2_u64..).map(|count| format!("{name}_{count}"));
            let free = candidates.find(|it| !theirs.contains(it) && taken.insert(it.clone()));
            let free = free.unwrap_or_default();
            script
                .remark(format!("The canvas uses the name `{name}`, so the import's is `{free}`."));
            renames.insert(name, free);
        }
    }

    let mut saved: HashMap<_, _> =
        decoded.forms.iter_mut().map(|(id, it)| (&*id, &mut it.saved)).collect();
    for node in &mut decoded.nodes {
        let Some((old, new)) = channel(node).and_then(|it| renames.get_key_value(&it.1)) else {
            continue;
        };
        if let Some(start) = node.title.strip_suffix(old) {
            node.title = format!("{start}{new}");
        }
        let settings = node.settings.iter_mut().map(|(_, reading)| reading);
        for reading in node.widgets.iter_mut().map(|it| &mut it.reading).chain(settings) {
            if let Reading::Value(value) = reading {
                rename(value, old, new);
            }
        }
        let Some(saved) = saved.get_mut(&node.id) else { continue };
        for field in ["widgets_values", "widgets_values_named", "properties"] {
            saved.get_mut(field).into_iter().for_each(|values| rename(values, old, new));
        }
        saved.get_mut("title").into_iter().for_each(|title| *title = node.title.as_str().into());
    }
}

fn rename(value: &mut Value, old: &str, new: &str) {
    match value {
        Value::String(text) if text == old => *text = new.to_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| rename(item, old, new)),
        Value::Object(fields) => fields.values_mut().for_each(|field| rename(field, old, new)),
        _ => {}
    }
}
