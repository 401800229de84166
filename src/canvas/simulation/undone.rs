//! Which nodes cost money once an undo has taken place.

use std::collections::HashSet;

use super::paid_nodes;
use crate::canvas::catalog::Catalog;
use crate::canvas::change::{CanvasChange, NodeLabel};
use crate::canvas::graph::{Canvas, Node, NodeId, Reading};
use crate::canvas::op::Property;
use crate::canvas::price::PaidNode;

/// Corrects `paid`, which was found as if the canvas were not undone by `changes`.
pub fn correct_for_undo(
    paid: &mut Vec<PaidNode>,
    changes: &[&CanvasChange],
    canvas: &Canvas,
    catalog: &Catalog,
) {
    let (mut undone, mut revived) = (canvas.clone(), Vec::new());
    for change in changes {
        match change {
            CanvasChange::AddNode { node, .. } if may_cost(node, canvas, catalog) => {
                revived.push(PaidNode { node: node.clone(), price: None });
            }
            CanvasChange::DeleteNode { node } => undone.nodes.retain(|it| !is_in(&it.id, &node.id)),
            CanvasChange::SetProperty { node, new: Property::Mode(mode), .. } => {
                find(&mut undone, node).for_each(|node| node.mode = *mode);
            }
            CanvasChange::SetValue { node, widget, new, .. } => {
                let widgets = find(&mut undone, node).flat_map(|node| &mut node.widgets);
                for widget in widgets.filter(|it| it.name == *widget) {
                    widget.reading = Reading::Value(new.clone());
                }
            }
            _ => {}
        }
    }
    let (before, after) = (paid_nodes(canvas, catalog), paid_nodes(&undone, catalog));
    let gone = before.iter().filter(|node| !after.contains(node));
    let come: Vec<_> = after.iter().filter(|node| !before.contains(node)).cloned().collect();
    let replaced: HashSet<_> = gone.chain(&come).chain(&revived).map(|it| &it.node.id).collect();
    paid.retain(|it| !replaced.contains(&it.node.id));
    paid.extend(come.into_iter().chain(revived));
}

/// The type of a subgraph is its id. Only another instance tells what is inside a deleted one.
fn may_cost(node: &NodeLabel, canvas: &Canvas, catalog: &Catalog) -> bool {
    if let Some(known) = catalog.get(&node.node_type) {
        return known.paid;
    }
    let is_paid = |node: &Node| catalog.get(&node.node_type).is_some_and(|it| it.paid);
    match canvas.nodes.iter().find(|it| it.subgraph.as_ref() == Some(&node.node_type)) {
        Some(twin) => canvas.nodes.iter().any(|it| is_in(&it.id, &twin.id) && is_paid(it)),
        None => uuid::Uuid::try_parse(&node.node_type).is_ok(),
    }
}

fn find<'a>(canvas: &'a mut Canvas, label: &NodeLabel) -> impl Iterator<Item = &'a mut Node> {
    canvas.nodes.iter_mut().filter(|node| node.id == label.id)
}

/// Whether it is that node, or inside it.
fn is_in(node: &NodeId, outer: &NodeId) -> bool {
    let rest = node.as_str().strip_prefix(outer.as_str());
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
}
