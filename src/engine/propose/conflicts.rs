//! What has changed under a waiting plan: where trying it again finds other things than at first.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::prepare::{Expects, Prepared};
use crate::canvas::change::{CanvasChange, NodeLabel};
use crate::canvas::graph::{Canvas, Node, NodeId};
use crate::canvas::op::{Expectation, Fact};
use crate::canvas::remark::Thing;
use crate::plan::change::{Change, HostChange, What};
use crate::plan::choice::Conflict;
use crate::plan::parts::Part;
use crate::plan::review::Review;
use crate::plan::token::Digest;

const MOST_NAMED: usize = 10;

/// `now` is the whole plan, prepared on `canvas`.
pub(super) fn find(
    review: &Review,
    first: &Expects,
    now: &Prepared,
    canvas: Option<&Canvas>,
) -> Vec<Conflict> {
    let nodes: HashMap<_, _> =
        canvas.iter().flat_map(|it| &it.nodes).map(|node| (&node.id, node)).collect();
    let refused: HashSet<_> = now.problems.iter().map(|problem| problem.step).collect();
    let expects: HashMap<_, _> = now.expects().collect();
    let conflict = |(index, part): (usize, &Part)| {
        let (mut things, mut news) = (Vec::new(), Vec::new());
        for &step in &part.steps {
            let (old, new) = (first.get(&step).map(Vec::as_slice), expects.get(&step).copied());
            let (is_edit, old, new) =
                (old.is_some(), old.unwrap_or_default(), new.unwrap_or_default());
            if old != new {
                let [known, found] =
                    [old, new].map(|it| BTreeSet::from_iter(it.iter().map(Digest::of)));
                let other = new.iter().filter(|it| !known.contains(&Digest::of(it)));
                things.extend(other.filter_map(|it| Some(thing_of(it, nodes.get(&it.node)?))));
                things.extend(old.iter().filter_map(|it| deletion(it, &nodes)));
                news.extend(found.symmetric_difference(&known).cloned());
            }
            // Switching off run on change takes a run away, which needs no decision.
            let is_run = |it: &Change| matches!(it.what, What::Host(HostChange::Run { .. }));
            let still_runs = made_by(&now.changes, step).iter().any(is_run);
            let [old, new] = [&review.changes, &now.changes].map(|all| {
                let changes = made_by(all, step).iter().filter(|it| still_runs || !is_run(it));
                Vec::from_iter(changes.filter_map(|it| premise(&it.what, is_edit)))
            });
            if old != new {
                things.extend(
                    old.iter().filter(|it| !new.contains(it)).filter_map(|it| it.0.clone()),
                );
                news.push(Digest::of(&new));
            }
        }
        let mut seen = HashSet::new();
        things.retain(|thing| seen.len() < MOST_NAMED && seen.insert(Digest::of(thing)));
        let is_hit = !news.is_empty() || part.steps.iter().any(|step| refused.contains(step));
        is_hit.then(|| Conflict { part: index, things, seal: Digest::of(&(index, news)) })
    };
    review.parts.iter().enumerate().filter_map(conflict).collect()
}

/// `changes` are in the order of their steps.
fn made_by(changes: &[Change], step: usize) -> &[Change] {
    let from = |step| changes.partition_point(|change| change.step < step);
    &changes[from(step)..from(step + 1)]
}

fn thing_of(Expectation { fact, .. }: &Expectation, node: &Node) -> Thing {
    let (id, title, node_type) = (node.id.clone(), node.title.clone(), node.node_type.clone());
    let node = NodeLabel { id, title, node_type, untitled: false };
    match fact {
        Fact::Widget { name, .. } => Thing::Widget { node, name: name.clone() },
        Fact::Setting { name, .. } => Thing::Setting { node, name: name.clone() },
        Fact::Input { name, .. } => Thing::Input { node, name: name.clone() },
        Fact::Feeds { .. } => Thing::Outputs { node },
        Fact::Position { .. } => Thing::Property { node, name: "pos".into() },
        Fact::Property { property } => Thing::Property { node, name: property.name().into() },
        Fact::Identity { .. } => Thing::Node { node },
    }
}

fn deletion(expected: &Expectation, nodes: &HashMap<&NodeId, &Node>) -> Option<Thing> {
    let Fact::Identity { node_type, .. } = &expected.fact else { return None };
    let (id, title, node_type) = (expected.node.clone(), node_type.clone(), node_type.clone());
    let node = NodeLabel { id, title, node_type, untitled: true };
    (!nodes.contains_key(&node.id)).then_some(Thing::Deletion { node })
}

/// What a change takes for granted that no expectation covers: a group's frame, and all that a step
/// on the host has found.
fn premise(what: &What, is_edit: bool) -> Option<(Option<Thing>, Digest)> {
    Some(match what {
        What::Canvas(CanvasChange::SetGroup { old, .. }) => {
            (Some(Thing::Group { title: old.title.clone() }), Digest::of(old))
        }
        _ if is_edit => return None,
        What::Host(HostChange::File { file }) => {
            (Some(Thing::File { path: file.path.clone() }), Digest::of(file))
        }
        // The free room on a disk is never the same twice.
        What::Host(HostChange::Download { download }) => {
            (None, Digest::of(&(&download.url, &download.directory, download.size)))
        }
        _ => (None, Digest::of(what)),
    })
}
