//! The graph as a plan leaves it, step by step. It reacts to an edit as the frontend does, and
//! judges nothing.

mod copy;
mod cycles;
mod fold;
mod groups;
mod node;
mod paid;
mod reach;
mod reactions;
mod scripts;
mod trace;
mod unpack;

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

use self::cycles::LinkLog;
pub use self::groups::{DraftGroup, Layout};
pub use self::node::{CONTROL, DraftNode, Role, Socket};
pub use self::scripts::{Channel, Stirring, is_broadcast};
pub use self::trace::Supply;
use super::catalog::Catalog;
use super::change::Link;
use super::graph::{Canvas, Mode, NodeId, Widget};
use super::slot_type;

/// With none, a plan's first new node would move all the others.
const ROOM_TO_GROW: usize = 64;

/// A node of the draft, whatever becomes of its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Outlet {
    pub node: Key,
    pub output: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Inlet {
    pub node: Key,
    pub input: String,
}

#[derive(Default)]
pub struct Draft<'a> {
    nodes: Vec<DraftNode<'a>>,
    /// A folded node keeps its old id here as well.
    keys: HashMap<NodeId, Key>,
    pub groups: Vec<DraftGroup>,
    log: LinkLog,
    /// Links that the frontend would drop by itself, until someone takes them.
    pub lost: Vec<(Inlet, Link)>,
    /// The same for links that move up a row, each with its new input.
    pub shifted: Vec<(Link, String)>,
}

impl<'a> Draft<'a> {
    pub fn new(canvas: &'a Canvas, catalog: &'a Catalog) -> Self {
        let room = canvas.nodes.len() + ROOM_TO_GROW;
        let (nodes, keys) = (Vec::with_capacity(room), HashMap::with_capacity(room));
        let mut draft = Self { nodes, keys, ..Self::default() };
        for node in &canvas.nodes {
            draft.add(DraftNode::existing(node, catalog.get(&node.node_type)));
        }
        for (index, node) in canvas.nodes.iter().enumerate() {
            // Only a subgraph node holds others, and a longer id, so parents form no loop.
            let parent = node.id.parent().and_then(|parent| draft.key(&parent));
            draft.adopt(parent, Key(index));
        }
        for (index, node) in canvas.nodes.iter().enumerate() {
            for input in &node.inputs {
                let Some(source) = &input.link else { continue };
                let from = draft.key(&source.node);
                if let Some(node) = from.filter(|from| source.output < draft[*from].outputs.len()) {
                    let to = Inlet { node: Key(index), input: input.name.clone() };
                    draft.attach(Outlet { node, output: source.output }, to, None);
                }
            }
        }
        draft.add_groups(&canvas.groups);
        draft
    }

    pub fn add(&mut self, node: DraftNode<'a>) -> Key {
        let (key, parent) = (Key(self.nodes.len()), node.parent);
        self.keys.insert(node.id.clone(), key);
        self.nodes.push(node);
        self.adopt(parent, key);
        key
    }

    /// Also finds a node that has been deleted.
    pub fn key(&self, id: &NodeId) -> Option<Key> {
        self.keys.get(id).copied()
    }

    /// Every node, the deleted ones too.
    pub fn all(&self) -> impl Iterator<Item = (Key, &DraftNode<'a>)> {
        self.nodes.iter().enumerate().map(|(index, node)| (Key(index), node))
    }

    pub fn alive(&self) -> impl Iterator<Item = (Key, &DraftNode<'a>)> {
        self.all().filter(|(_, node)| !node.deleted)
    }

    /// The node, then all that is inside it, parents first.
    pub fn family(&self, key: Key) -> Vec<Key> {
        let mut family = vec![key];
        let mut next = 0;
        while let Some(&member) = family.get(next) {
            family.extend(self[member].children.iter().filter(|child| !self[**child].deleted));
            next += 1;
        }
        family
    }

    /// Whether neither the node nor a subgraph around it is muted or bypassed.
    pub fn runs(&self, key: Key) -> bool {
        let mut outwards = std::iter::successors(Some(key), |key| self[*key].parent);
        outwards.all(|key| self[key].mode == Mode::Active)
    }

    pub fn source(&self, to: &Inlet) -> Option<Outlet> {
        self[to.node].input(&to.input)?.link
    }

    pub fn output(&self, from: Outlet) -> &Socket<'a> {
        &self[from.node].outputs[from.output]
    }

    pub fn input_type(&self, to: &Inlet) -> &str {
        self[to.node].input(&to.input).map_or(slot_type::ANY, |input| &input.slot_type)
    }

    /// The inputs that one output feeds.
    pub fn targets(&self, from: Outlet) -> impl Iterator<Item = &Inlet> {
        let start = (from.output, Inlet { node: Key(0), input: String::new() });
        let fed = self[from.node].feeds.range(start..);
        fed.take_while(move |(output, _)| *output == from.output).map(|(_, to)| to)
    }

    /// The node's links, as they end on it.
    pub fn incoming(&self, node: Key) -> Vec<(Outlet, Inlet)> {
        let inputs = self[node].inputs.iter();
        inputs
            .filter_map(|it| Some((it.link?, Inlet { node, input: it.name.to_string() })))
            .collect()
    }

    /// The link into this input, as the person is shown it.
    pub fn describe(&self, to: &Inlet) -> Option<Link> {
        let from = self.source(to)?;
        let output = self.output(from);
        let is_any = slot_type::is_any(&output.slot_type);
        Some(Link {
            from: self[from.node].label(),
            output: output.name.to_string(),
            output_index: from.output,
            to: self[to.node].label(),
            input: to.input.clone(),
            link_type: if is_any { self.input_type(to) } else { &output.slot_type }.to_owned(),
        })
    }

    /// The widget that a promoted widget or a Primitive's stands for; else that widget itself.
    pub fn behind(&self, node: Key, widget: &str) -> Inlet {
        let mut at = Inlet { node, input: widget.to_owned() };
        // Links may form a loop.
        for _ in 0..self.nodes.len() {
            let this = &self[at.node];
            let through = match this.role {
                Role::Subgraph => self.edge(at.node, Role::Entrance).and_then(|edge| {
                    let output = this.inputs.iter().position(|input| input.name == at.input)?;
                    Some(Outlet { node: edge, output })
                }),
                Role::Primitive if this.widgets.first().is_some_and(|it| it.name == at.input) => {
                    Some(Outlet { node: at.node, output: 0 })
                }
                Role::Reroute => Some(Outlet { node: at.node, output: 0 }),
                _ => None,
            };
            match through.and_then(|from| self.targets(from).next()) {
                Some(inner) => at = inner.clone(),
                None => break,
            }
        }
        at
    }

    /// Whether a run changes this widget's value.
    pub fn changes_by_itself(&self, node: Key, widget: &str) -> bool {
        let inner = self.behind(node, widget);
        self[node].control_mode(widget).is_some()
            || self[node].role == Role::Subgraph
                && self[inner.node].control_mode(&inner.input).is_some()
    }

    /// A promoted widget may go by any name, and is as secret as the one that it stands for.
    pub fn is_secret(&self, node: Key, widget: &Widget) -> bool {
        let inner = self.behind(node, &widget.name);
        widget.is_secret() || self[inner.node].widget(&inner.input).is_some_and(Widget::is_secret)
    }

    /// Gives a node the sockets and widgets of `heir`. `outputs` says where each old output is now.
    pub fn renew(&mut self, key: Key, heir: DraftNode<'a>, outputs: &[Option<usize>]) {
        let fed = self[key].feeds.iter().filter_map(|(output, to)| {
            Some((Outlet { node: key, output: outputs[*output]? }, to.clone()))
        });
        let links: Vec<_> = self.incoming(key).into_iter().chain(fed).collect();
        links.iter().for_each(|(_, to)| _ = self.detach(to));
        let node = &mut self[key];
        (node.inputs, node.outputs) = (heir.inputs, heir.outputs);
        (node.widgets, node.buttons) = (heir.widgets, heir.buttons);
        links.into_iter().for_each(|(from, to)| self.attach(from, to, None));
    }

    pub fn edge(&self, subgraph: Key, side: Role) -> Option<Key> {
        self.key(&self[subgraph].id.child(if side == Role::Entrance { "in" } else { "out" }))
    }

    fn adopt(&mut self, parent: Option<Key>, child: Key) {
        if let Some(former) = std::mem::replace(&mut self[child].parent, parent) {
            self[former].children.remove(&child);
        }
        if let Some(parent) = parent {
            self[parent].children.insert(child);
        }
    }

    /// Makes a link and nothing else. `step` takes the blame if it closes a cycle.
    pub fn attach(&mut self, from: Outlet, to: Inlet, step: Option<usize>) {
        self.detach(&to);
        let Some(input) = self[to.node].input_mut(&to.input) else { return };
        input.link = Some(from);
        self.log.added(self.arc(from, &to), step);
        self[from.node].feeds.insert((from.output, to));
    }

    /// Removes a link and nothing else.
    fn detach(&mut self, to: &Inlet) -> Option<Outlet> {
        let from = self[to.node].input_mut(&to.input)?.link.take()?;
        self.log.removed(self.arc(from, to));
        self[from.node].feeds.remove(&(from.output, to.clone()));
        Some(from)
    }
}

impl<'a> Index<Key> for Draft<'a> {
    type Output = DraftNode<'a>;

    fn index(&self, key: Key) -> &Self::Output {
        &self.nodes[key.0]
    }
}

impl IndexMut<Key> for Draft<'_> {
    fn index_mut(&mut self, key: Key) -> &mut Self::Output {
        &mut self.nodes[key.0]
    }
}
