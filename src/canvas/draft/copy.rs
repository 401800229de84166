//! Copies a node as Ctrl+C does: all but the links that end on it or leave it.

use std::collections::{BTreeSet, HashMap};

use super::{Draft, DraftNode, Inlet, Key, Outlet, Role};
use crate::canvas::graph::NodeId;

impl<'a> Draft<'a> {
    pub fn copy(&self, key: Key, id: NodeId, parent: Option<Key>) -> DraftNode<'a> {
        let node = &self[key];
        match (node.role, node.spec) {
            // These take their shape from their links.
            (Role::Primitive | Role::Reroute, Some(spec)) => {
                DraftNode { title: node.title.clone(), ..DraftNode::of_type(id, spec, parent) }
            }
            _ => unlinked(node, id, parent),
        }
    }

    pub fn copy_insides(&mut self, original: Key, copy: Key) {
        let insides = self.family(original).split_off(1);
        let mut copies = HashMap::from([(original, copy)]);
        for &key in &insides {
            let Some(&parent) = self[key].parent.and_then(|it| copies.get(&it)) else { continue };
            let id = self[parent].id.child(self[key].id.leaf());
            copies.insert(key, self.add(unlinked(&self[key], id, Some(parent))));
        }
        for key in insides {
            for (from, to) in self.incoming(key) {
                if let (Some(&source), Some(&target)) = (copies.get(&from.node), copies.get(&key)) {
                    self.attach(
                        Outlet { node: source, ..from },
                        Inlet { node: target, ..to },
                        None,
                    );
                }
            }
        }
    }
}

pub(super) fn unlinked<'a>(node: &DraftNode<'a>, id: NodeId, parent: Option<Key>) -> DraftNode<'a> {
    let (children, feeds) = (BTreeSet::new(), BTreeSet::new());
    let mut copy = DraftNode { id, parent, original: None, children, feeds, ..node.clone() };
    copy.inputs.iter_mut().for_each(|input| input.link = None);
    copy
}
