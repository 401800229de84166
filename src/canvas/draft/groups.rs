//! The draft's groups, and one of its graphs as the rectangles that decide who is in which.

use indexmap::IndexSet;

use super::{Draft, Key};
use crate::canvas::graph::{Frame, Group};
use crate::canvas::layout::sheet::{Sheet, Tile};
use crate::canvas::layout::size;
use crate::canvas::op::GroupPlace;

#[derive(Clone)]
pub struct DraftGroup {
    /// Within its graph. One that the plan makes has `+N`, as a node does.
    pub id: String,
    pub parent: Option<Key>,
    pub frame: Frame,
    pub is_pinned: bool,
    pub deleted: bool,
}

/// A sheet, with the node of each of its tiles and the group of each of its frames.
#[derive(Clone)]
pub struct Layout {
    pub sheet: Sheet,
    pub nodes: IndexSet<Key>,
    pub groups: IndexSet<usize>,
}

impl DraftGroup {
    pub fn new(id: String, parent: Option<Key>, frame: Frame) -> Self {
        Self { id, parent, frame, is_pinned: false, deleted: false }
    }
}

impl Draft<'_> {
    pub(super) fn add_groups(&mut self, groups: &[Group]) {
        for Group { id, parent, title, area, color, pinned } in groups {
            let Some(parent) = parent.as_ref().map_or(Some(None), |it| self.key(it).map(Some))
            else {
                continue;
            };
            let frame = Frame { title: title.clone(), area: *area, color: color.clone() };
            let group = DraftGroup::new(id.to_string(), parent, frame);
            self.groups.push(DraftGroup { is_pinned: *pinned, ..group });
        }
    }

    pub fn standing_groups(&self) -> impl Iterator<Item = (usize, &DraftGroup)> {
        let stands = |it: &DraftGroup| !it.deleted && it.parent.is_none_or(|it| !self[it].deleted);
        self.groups.iter().enumerate().filter(move |(_, group)| stands(group))
    }

    /// `3`, or `12:3` inside subgraph node 12.
    pub fn group_path(&self, group: usize) -> String {
        let DraftGroup { id, parent, .. } = &self.groups[group];
        parent.map_or_else(|| id.clone(), |parent| self[parent].id.child(id).to_string())
    }

    pub fn group_place(&self, group: usize) -> GroupPlace {
        let DraftGroup { id, parent, .. } = &self.groups[group];
        GroupPlace { parent: parent.map(|parent| self[parent].id.clone()), id: id.clone() }
    }

    pub fn members(&self, group: usize) -> Vec<Key> {
        let DraftGroup { parent, frame, .. } = &self.groups[group];
        let is_in = |key: &Key| {
            !self[*key].is_edge() && frame.area.holds(size::bounds(&self[*key]).centre())
        };
        self.contents(*parent).filter(is_in).collect()
    }

    /// The nodes of the root graph, or of one subgraph node with its edges.
    pub fn contents(&self, graph: Option<Key>) -> impl Iterator<Item = Key> {
        let roots = self.all().take_while(move |_| graph.is_none());
        let roots = roots.filter(|(_, node)| node.parent.is_none()).map(|(key, _)| key);
        let inner = graph.into_iter().flat_map(|graph| self[graph].children.iter().copied());
        roots.chain(inner).filter(|key| !self[*key].deleted)
    }

    pub fn layout(&self, graph: Option<Key>) -> Layout {
        let nodes: IndexSet<_> = self.contents(graph).collect();
        let here = self.standing_groups().filter(|(_, group)| group.parent == graph);
        let groups: IndexSet<_> = here.map(|(index, _)| index).collect();
        let tile = |key: &Key| {
            let (node, bounds) = (&self[*key], size::bounds(&self[*key]));
            Tile {
                room: if node.collapsed { bounds } else { bounds.joined(size::footprint(node)) },
                centre: (!node.is_edge()).then(|| bounds.centre()),
                is_pinned: node.original.is_some_and(|it| it.pinned),
            }
        };
        let frame = |group: &usize| {
            let DraftGroup { frame, is_pinned, .. } = &self.groups[*group];
            Tile { room: frame.area, centre: None, is_pinned: *is_pinned }
        };
        let sheet = Sheet {
            nodes: nodes.iter().map(tile).collect(),
            frames: groups.iter().map(frame).collect(),
        };
        Layout { sheet, nodes, groups }
    }
}
