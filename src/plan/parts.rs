//! A plan as parts that make sense alone, and what each needs of the others.
//!
//! Nothing here knows a kind of step. A step is a part unless what it changes makes it one with
//! another, and a need that these rules miss shows when the rest is simulated without it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use petgraph::unionfind::UnionFind;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::change::{Change, HostChange, What};
use crate::canvas::change::{CanvasChange, Link};
use crate::canvas::graph::{Canvas, NodeId, Rect};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Part {
    pub steps: Vec<usize>,
    /// The parts without which it is left out, and which it is undone with.
    pub needs: Vec<usize>,
    /// The values that the person may correct, by step and widget.
    pub values: Vec<(usize, String)>,
    /// The title of the group that it happens in.
    pub group: Option<String>,
    pub can_undo: bool,
}

/// What trying a step tells of it, beside its changes.
#[derive(Debug, Default)]
pub struct Traits {
    /// Whether it gives the page any work, if only to write a value that is there.
    pub edits: bool,
    /// The nodes that its arguments name.
    pub named: Vec<NodeId>,
    pub widgets_written: Vec<String>,
    /// What it shows, such as the file that an import was read from, is nothing to leave out.
    pub is_note: bool,
    /// All later steps need it.
    pub is_groundwork: bool,
    pub can_undo: bool,
}

/// `traits` has an entry for each step. A note is in no part, nor is a step that neither edits nor
/// changes anything.
pub fn split(traits: &[Traits], changes: &[Change], canvas: &Canvas) -> Vec<Part> {
    let steps = Steps::new(traits, changes);
    let sets = steps.joined(changes);
    let (mut parts, mut by_set) = (Vec::<Part>::new(), HashMap::new());
    let mut part_of = HashMap::new();
    for (step, traits) in traits.iter().enumerate().filter(|(step, _)| steps.counts(*step)) {
        let index = *by_set.entry(sets.find(step)).or_insert(parts.len());
        parts.resize_with(parts.len().max(index + 1), Part::default);
        let part = &mut parts[index];
        part.steps.push(step);
        part.values.extend(steps.correctable(step));
        part.can_undo |= traits.can_undo;
        part_of.insert(step, index);
    }
    let needs = steps.needs().into_iter().filter_map(|(step, needed)| {
        Some((*part_of.get(&step)?, *part_of.get(&needed)?)).filter(|(part, other)| part != other)
    });
    for (part, needed) in BTreeSet::from_iter(needs) {
        parts[part].needs.push(needed);
    }
    let frames = Frames::new(changes, canvas);
    for part in &mut parts {
        let mut changes = part.steps.iter().flat_map(|step| &steps.changes[*step]);
        part.group = changes.find_map(|what| frames.around(what));
    }
    parts
}

/// These steps, the rest of their parts, and all parts that need those.
pub fn with_dependents(parts: &[Part], steps: &BTreeSet<usize>) -> BTreeSet<usize> {
    let mut dependents = vec![Vec::new(); parts.len()];
    for (index, part) in parts.iter().enumerate() {
        part.needs.iter().for_each(|needed| dependents[*needed].push(index));
    }
    let is_hit = |index: &usize| parts[*index].steps.iter().any(|step| steps.contains(step));
    let mut pending = Vec::from_iter((0..parts.len()).filter(is_hit));
    let mut all = steps.clone();
    while let Some(index) = pending.pop() {
        all.extend(&parts[index].steps);
        pending.append(&mut dependents[index]);
    }
    all
}

struct Steps<'a> {
    traits: &'a [Traits],
    /// By step.
    changes: Vec<Vec<&'a What>>,
    /// For each input that gets a link, the step that makes it.
    linked_by: HashMap<(&'a NodeId, &'a str), usize>,
}

impl<'a> Steps<'a> {
    fn new(traits: &'a [Traits], all: &'a [Change]) -> Self {
        let (mut changes, mut linked_by) = (vec![Vec::new(); traits.len()], HashMap::new());
        for Change { step, what, .. } in all {
            changes[*step].push(what);
            if let What::Canvas(CanvasChange::AddLink { link }) = what {
                linked_by.insert(input_of(link), *step);
            }
        }
        Self { traits, changes, linked_by }
    }

    fn counts(&self, step: usize) -> bool {
        let Traits { edits, is_note, .. } = self.traits[step];
        !is_note && (edits || !self.changes[step].is_empty())
    }

    fn on_canvas(&self, step: usize) -> impl Iterator<Item = &'a CanvasChange> {
        self.changes[step].iter().filter_map(|what| match what {
            What::Canvas(change) => Some(change),
            What::Host(_) => None,
        })
    }

    fn joined(&self, changes: &[Change]) -> UnionFind<usize> {
        let mut sets = UnionFind::new(self.traits.len());
        // A value that is set twice is one change. A link may be lost through two unrelated steps.
        for Change { step, earlier_steps, what } in changes {
            if !matches!(what, What::Canvas(CanvasChange::RemoveLink { .. })) {
                earlier_steps.iter().for_each(|earlier| _ = sets.union(*step, *earlier));
            }
        }
        let named = self.traits.iter().flat_map(|traits| &traits.named);
        let makes_a_node = BTreeSet::from_iter(named.flat_map(NodeId::makers));
        let mut silent = HashMap::new();
        for (step, traits) in self.traits.iter().enumerate() {
            if !traits.edits || makes_a_node.contains(&step) {
                continue;
            }
            // Steps that cancel out must not be parted.
            let twin = || *silent.entry(&traits.named).or_insert(step);
            let other = (self.node_dressed_by(step).or_else(|| self.relinking(step)))
                .or_else(|| self.changes[step].is_empty().then(twin));
            other.into_iter().for_each(|other| _ = sets.union(step, other));
        }
        sets
    }

    /// The step that makes the new node which this one only links or sets up. A link between two new
    /// nodes goes with the one that it feeds.
    fn node_dressed_by(&self, step: usize) -> Option<usize> {
        let mut new_nodes = self.traits[step].named.iter().filter(|node| node.is_planned());
        let fed = self.on_canvas(step).find_map(|change| match change {
            CanvasChange::AddLink { link } if link.from.id.is_planned() => {
                new_nodes.clone().find(|node| **node == link.to.id)
            }
            _ => None,
        });
        let owner = fed.or(new_nodes.next_back())?;
        let dresses = |change: &CanvasChange| match change {
            CanvasChange::AddLink { .. } | CanvasChange::RemoveLink { .. } => true,
            CanvasChange::SetValue { node, .. }
            | CanvasChange::SetProperty { node, .. }
            | CanvasChange::MoveNode { node, .. }
            | CanvasChange::Press { node, .. }
            | CanvasChange::DeleteNode { node } => node.id == *owner,
            _ => false,
        };
        owner.makers().last().filter(|_| self.on_canvas(step).all(dresses))
    }

    /// The step that links anew the input which this one only frees.
    fn relinking(&self, step: usize) -> Option<usize> {
        match self.changes[step][..] {
            [What::Canvas(CanvasChange::RemoveLink { link, .. })] => {
                self.linked_by.get(&input_of(link)).copied()
            }
            _ => None,
        }
    }

    /// Pairs of a step and one that it needs.
    fn needs(&self) -> Vec<(usize, usize)> {
        let all = || {
            (0..self.traits.len())
                .flat_map(|step| self.on_canvas(step).zip([step].into_iter().cycle()))
        };
        let deleted_by: HashMap<_, _> = (all())
            .filter_map(|(change, step)| match change {
                CanvasChange::DeleteNode { node } => Some((&node.id, step)),
                _ => None,
            })
            .collect();
        // A node must not go while what was to take its place stays away.
        let successors = all().filter_map(|(change, _)| match change {
            CanvasChange::RemoveLink { link, .. } => {
                Some((*deleted_by.get(&link.from.id)?, *self.linked_by.get(&input_of(link))?))
            }
            _ => None,
        });
        let mut needs = Vec::from_iter(successors);

        let (mut groundwork, mut pressed, mut written) = (None, HashMap::new(), HashMap::new());
        let mut values = HashMap::<_, BTreeMap<&str, usize>>::new();
        for (step, traits) in self.traits.iter().enumerate() {
            let mut needed = Vec::from_iter(groundwork);
            needed.extend(traits.named.iter().flat_map(NodeId::makers));
            needed.extend(traits.named.iter().filter_map(|node| pressed.get(node)));
            for what in &self.changes[step] {
                match what {
                    // An option brings its children.
                    What::Canvas(CanvasChange::SetValue { node, widget, .. }) => {
                        let set = values.entry(&node.id).or_default();
                        let options = widget.match_indices('.').map(|(end, _)| &widget[..end]);
                        needed.extend(options.filter_map(|option| set.get(option)));
                        set.insert(widget, step);
                    }
                    // A button may read any value, and reshape its node.
                    What::Canvas(CanvasChange::Press { node, .. }) => {
                        needed.extend(values.get(&node.id).into_iter().flat_map(BTreeMap::values));
                        pressed.insert(&node.id, step);
                    }
                    What::Host(HostChange::File { file }) => {
                        needed.extend(written.insert(&file.path, step));
                    }
                    _ => {}
                }
            }
            needs.extend(needed.into_iter().map(|needed| (step, needed)));
            groundwork = traits.is_groundwork.then_some(step).or(groundwork);
        }
        needs
    }

    /// A step and a name must tell which value is meant.
    fn correctable(&self, step: usize) -> impl Iterator<Item = (usize, String)> {
        let mut writes = HashMap::<_, usize>::new();
        self.traits[step].widgets_written.iter().for_each(|it| *writes.entry(it).or_default() += 1);
        self.on_canvas(step).filter_map(move |change| match change {
            CanvasChange::SetValue { widget, .. } if writes.get(widget) == Some(&1) => {
                Some((step, widget.clone()))
            }
            _ => None,
        })
    }
}

fn input_of(link: &Link) -> (&NodeId, &str) {
    (&link.to.id, &link.input)
}

/// The groups and the nodes of the root graph, with those that the plan adds.
struct Frames<'a> {
    /// Smallest first.
    groups: Vec<(&'a str, Rect)>,
    nodes: HashMap<&'a str, Rect>,
}

impl<'a> Frames<'a> {
    fn new(changes: &'a [Change], canvas: &'a Canvas) -> Self {
        let mut groups = Vec::from_iter(
            canvas.groups.iter().filter(|it| it.parent.is_none()).map(|it| (&*it.title, it.area)),
        );
        let mut nodes = HashMap::from_iter(canvas.nodes.iter().map(|it| (it.id.as_str(), it.area)));
        for change in changes {
            match &change.what {
                What::Canvas(CanvasChange::AddGroup { title, area }) => groups.push((title, *area)),
                What::Canvas(CanvasChange::AddNode { node, area, .. }) => {
                    nodes.insert(node.id.as_str(), *area);
                }
                _ => {}
            }
        }
        let size = |area: &Rect| area.size[0] * area.size[1];
        groups.sort_by(|(_, a), (_, b)| size(a).total_cmp(&size(b)));
        Self { groups, nodes }
    }

    fn around(&self, what: &What) -> Option<String> {
        let mut change = match what {
            What::Canvas(CanvasChange::AddGroup { title, .. }) => return Some(title.clone()),
            What::Canvas(CanvasChange::SetGroup { old, .. }) => return Some(old.title.clone()),
            What::Canvas(change) if !self.groups.is_empty() => change.clone(),
            _ => return None,
        };
        let node = change.labels_mut().pop()?.id.as_str().split(':').next()?;
        let centre = self.nodes.get(node)?.centre();
        let (title, _) = self.groups.iter().find(|(_, area)| area.holds(centre))?;
        Some((*title).to_owned())
    }
}
