//! `arrange`.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::{Checked, Simulation};
use crate::canvas::draft::{Channel, Key, Layout};
use crate::canvas::edit::{GroupName, NodeName};
use crate::canvas::graph::Point;
use crate::canvas::layout::size;
use crate::canvas::layout::untangle::Strand;
use crate::canvas::op::Op;
use crate::canvas::problem::ProblemKind::InvalidStep;

/// Each takes as long as thousands of other steps.
const MOST_ARRANGEMENTS: usize = 50;

impl Simulation<'_> {
    pub(super) fn arrange(&mut self, nodes: &[NodeName], group: Option<&GroupName>) -> Checked {
        let named = Vec::from_iter(nodes.iter().map(|name| self.node(name)));
        let group = group.map(|name| self.group_named(name)).transpose()?;
        let mut chosen = named.into_iter().collect::<Checked<IndexSet<_>>>()?;
        self.arrangements += 1;
        if self.arrangements > MOST_ARRANGEMENTS {
            let message = format!("A plan may arrange {MOST_ARRANGEMENTS} times.");
            return Err(self.refuse(
                InvalidStep,
                message,
                "Name no nodes, to arrange all at once.",
            ));
        }
        self.lay_out_new_nodes();
        chosen.extend(group.into_iter().flat_map(|group| self.draft.members(group)));
        if nodes.is_empty() && group.is_none() {
            chosen = self.all_once();
            self.names_existing_nodes |= !self.canvas.nodes.is_empty();
        }
        let links = chosen.iter().map(|key| self.draft.incoming(*key).len()).sum();
        for graph in IndexSet::<_>::from_iter(chosen.iter().map(|key| self.draft[*key].parent)) {
            self.arrange_in(graph, &chosen, links)?;
        }
        Ok(())
    }

    /// Every node, but of subgraphs that share their insides only the first one's.
    fn all_once(&self) -> IndexSet<Key> {
        let mut definitions = HashSet::new();
        let (mut all, mut next) = (IndexSet::from_iter(self.draft.contents(None)), 0);
        while let Some(&key) = all.get_index(next) {
            if self.draft[key].definition.as_ref().is_some_and(|it| definitions.insert(it)) {
                all.extend(self.draft.contents(Some(key)));
            }
            next += 1;
        }
        all
    }

    fn arrange_in(&mut self, graph: Option<Key>, chosen: &IndexSet<Key>, links: usize) -> Checked {
        let before = self.layout(graph)?;
        let is_chosen = Vec::from_iter(before.nodes.iter().map(|key| chosen.contains(key)));
        let mut sheet = before.sheet.clone();
        for frame in sheet.tidy(&is_chosen, &self.strands(&before), links) {
            let title = &self.draft.groups[before.groups[frame]].frame.title;
            let message = format!("The nodes of the group `{title}` stay where they are.");
            let hint = "It overlaps another group, or what is pinned or not named leaves no room.";
            self.warn(InvalidStep, message, hint);
        }
        self.adopt_layout(&before, &sheet, None);
        let tiles = before.nodes.iter().zip(before.sheet.nodes.iter().zip(&sheet.nodes));
        let moved = tiles.filter(|(_, (old, new))| old != new).map(|(key, _)| self.id(*key));
        let nodes = Vec::from_iter(moved);
        if !nodes.is_empty() {
            self.op(Op::LineUpDots { nodes });
        }
        Ok(())
    }

    /// The links, and those that pairs of nodes make by a name.
    fn strands(&self, Layout { sheet, nodes, .. }: &Layout) -> Vec<Strand> {
        let end = |key: Key, [x, y]: Point| {
            let node = nodes.get_index_of(&key)?;
            let corner = sheet.nodes[node].room.pos;
            Some((node, [x - corner[0], y - corner[1]]))
        };
        let on = |end: Channel, key: &Key| {
            self.draft[*key].channel().filter(|(its, _)| *its == end).map(|(_, name)| name)
        };
        let senders: HashMap<_, _> =
            nodes.iter().filter_map(|key| Some((on(Channel::Sender, key)?, *key))).collect();
        let mut strands = Vec::new();
        for key in nodes {
            let node = &self.draft[*key];
            let linked = node
                .inputs
                .iter()
                .filter_map(|it| it.link.map(|from| (from.node, from.output, &*it.name)));
            let sent = on(Channel::Receiver, key).and_then(|name| senders.get(name));
            for (source, output, input) in linked.chain(sent.map(|sender| (*sender, 0, ""))) {
                let from = end(source, size::output_at(&self.draft[source], output));
                let ends = from.zip(end(*key, size::input_at(node, input)));
                strands.extend(ends.map(|(from, to)| Strand { from, to }));
            }
        }
        strands
    }
}
