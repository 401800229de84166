//! Folds nodes into a subgraph as the frontend's "Convert to Subgraph" does.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use super::{Draft, DraftNode, Inlet, Key, Outlet, Role, Socket};
use crate::canvas::graph::{NodeId, Widget};

/// The frontend promotes every widget of these, and any widget called `seed`.
const PROMOTED_TYPES: &[&str] = &["CLIPTextEncode", "LoadImage", "SaveImage", "PreviewImage"];

type Crossings = IndexMap<Outlet, Vec<Inlet>>;

impl Draft<'_> {
    /// `members` share a graph, and there is at least one.
    pub fn fold(&mut self, id: NodeId, title: &str, members: &IndexSet<Key>) -> Key {
        let (entering, leaving) = self.crossings(members);
        let parent = members.first().and_then(|first| self[*first].parent);
        let node = DraftNode {
            definition: Some(id.to_string()),
            ..DraftNode::bare(id.clone(), "Subgraph", parent)
        };
        let subgraph =
            self.add(DraftNode { role: Role::Subgraph, title: title.to_owned().into(), ..node });
        let entrance = self.add(DraftNode::bare(id.child("in"), "SubgraphInput", Some(subgraph)));
        let exit = self.add(DraftNode::bare(id.child("out"), "SubgraphOutput", Some(subgraph)));
        for &member in members {
            self.adopt(Some(subgraph), member);
            self.rename(member);
        }

        let mut taken = Taken::new();
        for (from, targets) in entering {
            let outer = self.lead_in(entrance, &targets, &mut taken);
            self.attach(from, Inlet { node: subgraph, input: outer }, None);
        }
        for &node in members {
            for input in self.promoted(node) {
                self.lead_in(entrance, &[Inlet { node, input }], &mut taken);
            }
        }
        let mut taken = Taken::new();
        for (from, targets) in leaving {
            let name = unique(&self.output(from).name, &mut taken);
            let output = self.open_exit(exit, &name, from);
            self.attach(from, Inlet { node: exit, input: name }, None);
            for to in targets {
                self.attach(Outlet { node: subgraph, output }, to, None);
            }
        }
        subgraph
    }

    /// Gives the subgraph a new input, fit for `inner`, and gives its index.
    pub fn open_entrance(&mut self, entrance: Key, name: &str, inner: &Inlet) -> usize {
        let socket = Socket::new(name.to_owned(), self.input_type(inner).to_owned());
        let widget = self[inner.node].widget(&inner.input).cloned();
        if let Some(subgraph) = self[entrance].parent {
            self[subgraph].inputs.push(socket.clone());
            self[subgraph]
                .widgets
                .to_mut()
                .extend(widget.map(|it| Widget { name: name.to_owned(), ..it }));
        }
        self[entrance].outputs.push(socket);
        self[entrance].outputs.len() - 1
    }

    /// Gives the subgraph a new output, fit for `inner`, and gives its index.
    pub fn open_exit(&mut self, exit: Key, name: &str, inner: Outlet) -> usize {
        let socket = Socket::new(name.to_owned(), self.output(inner).slot_type.clone());
        if let Some(subgraph) = self[exit].parent {
            self[subgraph].outputs.push(socket.clone());
        }
        self[exit].inputs.push(socket);
        self[exit].inputs.len() - 1
    }

    /// The links that enter and that leave the set, by the output that they start from.
    fn crossings(&self, members: &IndexSet<Key>) -> (Crossings, Crossings) {
        let (mut entering, mut leaving) = (Crossings::new(), Crossings::new());
        for &node in members {
            for (from, to) in self.incoming(node) {
                if !members.contains(&from.node) {
                    entering.entry(from).or_default().push(to);
                }
            }
            for (output, to) in
                self[node].feeds.iter().filter(|(_, to)| !members.contains(&to.node))
            {
                leaving.entry(Outlet { node, output: *output }).or_default().push(to.clone());
            }
        }
        (entering, leaving)
    }

    /// Feeds `targets` from a new input named after the first of them, and gives its name.
    fn lead_in(&mut self, entrance: Key, targets: &[Inlet], taken: &mut Taken) -> String {
        let name = unique(&targets[0].input, taken);
        let output = self.open_entrance(entrance, &name, &targets[0]);
        for to in targets {
            self.attach(Outlet { node: entrance, output }, to.clone(), None);
        }
        name
    }

    fn promoted(&self, key: Key) -> Vec<String> {
        let node = &self[key];
        let wholly = PROMOTED_TYPES.contains(&&*node.node_type);
        let names = node.widgets.iter().map(|widget| &widget.name);
        let is_free = |name: &&String| node.input(name).is_some_and(|input| input.link.is_none());
        names.filter(|name| wholly || *name == "seed").filter(is_free).cloned().collect()
    }

    /// Brings the ids of a node and its contents in line with its new parent's.
    fn rename(&mut self, key: Key) {
        for member in self.family(key) {
            let Some(parent) = self[member].parent else { continue };
            let id = self[parent].id.child(self[member].id.leaf());
            self.keys.insert(id.clone(), member);
            self[member].id = id;
        }
    }
}

/// The names in use, each with the last number that was put after it.
type Taken = HashMap<String, usize>;

fn unique(name: &str, taken: &mut Taken) -> String {
    let mut number = taken.get(name).copied().unwrap_or_default();
    let mut candidate = name.to_owned();
    while taken.contains_key(&candidate) {
        number += 1;
        candidate = format!("{name}_{number}");
    }
    taken.insert(candidate.clone(), 0);
    taken.insert(name.to_owned(), number);
    candidate
}
