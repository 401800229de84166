//! Gives the plan's nodes their sizes and places, once all their links are known.

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::Simulation;
use super::joining::Tie;
use crate::canvas::change::CanvasChange;
use crate::canvas::draft::{Draft, Key};
use crate::canvas::graph::{Point, Rect};
use crate::canvas::layout::size::{self, TITLE_BAR};
use crate::canvas::layout::{End, GROUP_PADDING, GROUP_TITLE, Item, Scene, Wire};
use crate::canvas::op::Op;

#[derive(Default)]
pub struct Placement {
    nodes: IndexMap<Key, NewNode>,
    /// The groups whose frames are yet to be fitted: each with its place among the changes, and its nodes.
    groups: Vec<(usize, usize, Vec<Key>)>,
    ties: HashMap<Key, Tie>,
    /// How many of `nodes` have been laid out.
    done: usize,
    /// The last step that moved or renamed a node. Room is made no earlier, or that would undo it.
    last_move: usize,
}

struct NewNode {
    /// The graph that it is made in. A fold may take it elsewhere, to the same coordinates.
    graph: Option<Key>,
    step: usize,
    /// Its place among the changes. A subgraph node has none.
    shown: Option<usize>,
    /// Where it first appears, once that is decided.
    pos: Option<Point>,
}

/// A scene, and the node of each of its items.
type Stage = (Scene, IndexSet<Key>);

impl Placement {
    pub fn add(
        &mut self,
        key: Key,
        graph: Option<Key>,
        step: usize,
        shown: Option<usize>,
        pos: Option<Point>,
    ) {
        self.nodes.insert(key, NewNode { graph, step, shown, pos });
    }

    pub fn add_group(&mut self, group: usize, shown: usize, members: Vec<Key>) {
        self.groups.push((group, shown, members));
    }

    pub fn note_splice(&mut self, key: Key, after: Key) {
        self.ties.entry(key).or_insert(Tie::SplicedAfter(after));
    }

    pub fn send_to(&mut self, key: Key, group: usize) {
        self.ties.insert(key, Tie::Named(group));
    }

    pub fn tie_of(&self, key: Key) -> Option<Tie> {
        self.ties.get(&key).copied()
    }

    pub fn note_move(&mut self, step: usize) {
        self.last_move = self.last_move.max(step);
    }

    /// The step that makes room for a new node.
    pub fn step_of(&self, key: Key) -> usize {
        self.nodes.get(&key).map_or(0, |node| node.step).max(self.last_move)
    }

    pub fn is_made_after(&self, key: Key, step: usize) -> bool {
        self.nodes.get(&key).is_some_and(|node| node.step > step)
    }

    /// Lets nodes be settled elsewhere, until [`Self::close`].
    pub fn reopen(&mut self, keys: &IndexSet<Key>) {
        keys.iter().for_each(|key| self.nodes[key].pos = None);
    }

    pub fn close(&mut self, keys: &IndexSet<Key>, draft: &Draft) {
        keys.iter().for_each(|key| _ = self.settle(*key, draft[*key].area.pos));
    }

    /// A node that has no place yet appears right where it is moved to. Tells whether it had none.
    pub fn settle(&mut self, key: Key, pos: Point) -> bool {
        let unplaced = self.nodes.get_mut(&key).filter(|node| node.pos.is_none());
        unplaced.map(|node| node.pos = Some(pos)).is_some()
    }

    pub fn is_unplaced(&self, key: Key) -> bool {
        self.nodes.get(&key).is_some_and(|node| node.pos.is_none())
    }
}

impl Simulation<'_> {
    /// The page centres a subgraph node on its members; if none has a place, it is laid out.
    pub(super) fn place_subgraph(&mut self, key: Key, members: &IndexSet<Key>) {
        let placed = members.iter().filter(|member| !self.placement.is_unplaced(**member));
        let pos = Rect::around(placed.map(|member| self.area(*member))).map(|around| {
            let ([x, y], [width, height]) = (around.centre(), self.area(key).size);
            [(x - width / 2.0).round(), (y - height / 2.0).round()]
        });
        self.draft[key].area.pos = pos.unwrap_or_default();
        self.op(Op::Move { node: self.id(key), pos: pos.unwrap_or_default() });
        self.placement.add(key, self.draft[key].parent, self.step, None, pos);
    }

    pub(super) fn place(&mut self) {
        self.lay_out_new_nodes();
        self.publish();
    }

    /// At the plan's end, or earlier for a step that goes by where nodes are.
    pub(super) fn lay_out_new_nodes(&mut self) {
        let done = std::mem::replace(&mut self.placement.done, self.placement.nodes.len());
        let mut fresh: IndexSet<_> = self.placement.nodes.keys().skip(done).copied().collect();
        let mut laid_out = IndexSet::new();
        fresh.iter().for_each(|&key| self.draft[key].area = self.area(key));
        for (scene, keys) in
            if fresh.is_empty() { BTreeMap::new() } else { self.stages() }.into_values()
        {
            for (key, [x, y]) in keys.into_iter().zip(scene.lay_out()) {
                self.draft[key].area.pos = [x, y + TITLE_BAR];
                self.placement.settle(key, [x, y + TITLE_BAR]);
                laid_out.insert(key);
            }
        }
        let groups = std::mem::take(&mut self.placement.groups);
        let framed: HashSet<_> = groups.iter().flat_map(|(.., members)| members).collect();
        // A fold takes a node into another graph than the one that it appears in.
        let is_at_home = |key: &Key| self.placement.nodes[key].graph == self.draft[*key].parent;
        fresh.retain(|key| !framed.contains(key) && is_at_home(key) && !self.draft[*key].deleted);
        laid_out.retain(|key| fresh.contains(key));
        if !self.context.as_loading {
            self.join_groups(&fresh, &laid_out);
        }
        for (group, shown, members) in groups {
            let around = Rect::around(members.iter().map(|key| self.draft[*key].area));
            let fitted = around.unwrap_or_default().grown(GROUP_PADDING, TITLE_BAR + GROUP_TITLE);
            self.draft.groups[group].frame.area = fitted;
            if let Some((step, CanvasChange::AddGroup { area, .. })) = &mut self.changes[shown] {
                *area = fitted;
                let step = *step;
                self.warn_of_bystanders(step, group, &members);
            }
        }
    }

    fn area(&self, key: Key) -> Rect {
        let node = &self.draft[key];
        let is_unsized = node.original.is_none() && node.area.size == [0.0; 2];
        let size =
            if is_unsized { size::estimate(node, self.canvas.vue_nodes) } else { node.area.size };
        Rect { size, ..node.area }
    }

    /// A stage for each graph that has nodes to place.
    fn stages(&self) -> BTreeMap<Option<Key>, Stage> {
        let groups = self.placement.groups.iter().enumerate().rev();
        let group_of: HashMap<_, _> = groups
            .flat_map(|(number, (.., members))| members.iter().map(move |key| (*key, number)))
            .collect();
        let mut stages = BTreeMap::<_, Stage>::new();
        for (&key, node) in self.placement.nodes.iter().filter(|(_, node)| node.pos.is_none()) {
            let (scene, keys) = stages.entry(node.graph).or_default();
            let size = size::footprint(&self.draft[key]).size;
            scene.items.push(Item { size, group: group_of.get(&key).copied() });
            keys.insert(key);
        }
        for (_, group) in self.draft.standing_groups().filter(|(_, it)| it.frame.area.size[0] > 0.0)
        {
            stages.entry(group.parent).and_modify(|(scene, _)| scene.groups.push(group.frame.area));
        }
        if let Some((root, _)) = stages.get_mut(&None) {
            root.view = Some(self.canvas.view);
            root.obstacles
                .extend(self.context.reserved.iter().map(|area| area.grown(0.0, TITLE_BAR)));
        }
        for (key, node) in self.draft.alive().filter(|(_, node)| !node.is_edge()) {
            let graph = self.placement.nodes.get(&key).map(|new| new.graph);
            let first_graph = graph.or(node.original.map(|it| self.draft.key(&it.id.parent()?)));
            let graphs = [Some(node.parent), first_graph.filter(|first| *first != node.parent)];
            for graph in graphs.into_iter().flatten() {
                if let Some((scene, keys)) = stages.get_mut(&graph) {
                    self.enter(key, scene, keys);
                }
            }
        }
        stages
    }

    /// Adds a node to a scene: as an obstacle if it has a place, and with the links into it.
    fn enter(&self, key: Key, scene: &mut Scene, keys: &IndexSet<Key>) {
        let end = |key: Key| match keys.get_index_of(&key) {
            Some(item) => Some(End::Item(item)),
            None if self.placement.is_unplaced(key) || self.draft[key].is_edge() => None,
            None => Some(End::Fixed(size::footprint(&self.draft[key]))),
        };
        let Some(to) = end(key) else { return };
        if let End::Fixed(rect) = to {
            scene.obstacles.push(rect);
        }
        for (input, socket) in self.draft[key].inputs.iter().enumerate() {
            match (socket.link.and_then(|from| end(from.node)), to) {
                (None, _) | (Some(End::Fixed(_)), End::Fixed(_)) => {}
                (Some(from), to) => scene.wires.push(Wire { from, to, input }),
            }
        }
    }

    /// Writes the places into the page's work and into the changes.
    fn publish(&mut self) {
        for (&key, new) in &self.placement.nodes {
            let (node, first_pos) = (&self.draft[key], new.pos.unwrap_or_default());
            for op in self.steps.get_mut(&new.step).into_iter().flat_map(|step| &mut step.ops) {
                if let Op::Create { pos, .. } | Op::Move { pos, .. } = op {
                    *pos = first_pos;
                    // Any further moves are of the nodes that make room for it.
                    break;
                }
            }
            if let Some(Some((_, CanvasChange::AddNode { area, inputs, outputs, .. }))) =
                new.shown.map(|shown| &mut self.changes[shown])
            {
                *area = Rect { pos: first_pos, size: node.area.size };
                inputs.extend(node.sockets().map(|input| input.name.to_string()));
                outputs.extend(node.outputs.iter().map(|output| output.name.to_string()));
            }
        }
    }
}
