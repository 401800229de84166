//! Whether steps that were checked again, after a restart or a reload, would do more than was shown.

use std::collections::HashMap;

use super::change::{Change, FileChange, HostChange, What};
use crate::canvas::change::CanvasChange;
use crate::canvas::price::PaidNode;
use crate::canvas::value;

/// Those of the changes `now` that nothing `shown` for the same step stands for.
pub fn excess(shown: &[Change], now: &[Change]) -> Vec<Change> {
    let mut by_step: HashMap<_, Vec<_>> = HashMap::new();
    for change in shown {
        for step in change.earlier_steps.iter().chain([&change.step]) {
            by_step.entry(*step).or_default().push(&change.what);
        }
    }
    let was_shown = |Change { step, what, .. }: &Change| {
        by_step.get(step).into_iter().flatten().any(|shown| match (what, shown) {
            (What::Canvas(now), What::Canvas(shown)) => on_canvas(now, shown),
            (What::Host(now), What::Host(earlier)) => {
                on_host(now, earlier).unwrap_or_else(|| what.to_string() == shown.to_string())
            }
            _ => false,
        })
    };
    now.iter().filter(|it| !finishes_a_new_node(&it.what) && !was_shown(it)).cloned().collect()
}

/// The values and inputs of a node whose type was not there yet could not be listed, and are
/// nobody's work.
fn finishes_a_new_node(what: &What) -> bool {
    use CanvasChange::{AddLink, RemoveLink, Reshape, SetProperty, SetValue};
    match what {
        What::Canvas(SetValue { node, .. } | SetProperty { node, .. } | Reshape { node, .. }) => {
            node.id.is_planned()
        }
        What::Canvas(AddLink { link } | RemoveLink { link, .. }) => link.to.id.is_planned(),
        _ => false,
    }
}

fn on_canvas(now: &CanvasChange, shown: &CanvasChange) -> bool {
    use CanvasChange::{AddLink, AddNode, Press, RemoveLink, Reshape, SetValue};
    match (now, shown) {
        (AddNode { node, .. }, AddNode { node: was, .. }) => node.node_type == was.node_type,
        (Press { node, .. }, Press { node: was, .. }) => node.id == was.id,
        // A widget that was yet to come had no value to show.
        (SetValue { node, old, .. }, SetValue { node: was, old: shown, .. }) => {
            let both = old.as_ref().zip(shown.as_ref());
            node.id == was.id && both.is_none_or(|(old, shown)| value::same(old, shown))
        }
        // Its slots may have been guessed.
        (AddLink { link }, AddLink { link: was }) => {
            (&link.from.id, &link.to.id) == (&was.from.id, &was.to.id)
        }
        (RemoveLink { link, .. }, RemoveLink { link: was, .. }) => {
            (&link.from.id, &link.to.id, &link.input) == (&was.from.id, &was.to.id, &was.input)
        }
        (Reshape { node, removed, .. }, Reshape { node: was, removed: shown, .. }) => {
            node.id == was.id && removed.iter().all(|name| shown.contains(name))
        }
        _ => now.to_string() == shown.to_string(),
    }
}

/// `None` where the change's sentence says all that matters.
fn on_host(now: &HostChange, shown: &HostChange) -> Option<bool> {
    use HostChange::{Commit, File, Push, Requirements, Run};
    let among = |now: &[FileChange], shown: &[FileChange]| now.iter().all(|it| shown.contains(it));
    match (now, shown) {
        (Run { count, paid, .. }, Run { count: most, paid: shown, .. }) => {
            let was_shown = |node: &PaidNode| {
                shown.iter().any(|it| it.node.id == node.node.id && it.price == node.price)
            };
            Some(count <= most && paid.iter().all(was_shown))
        }
        (Requirements { packages, .. }, Requirements { packages: shown, .. }) => {
            Some(packages.iter().all(|package| shown.contains(package)))
        }
        (HostChange::Filing { .. }, _) => Some(now == shown),
        (File { .. } | Commit { .. } | Push { .. }, _) => Some(now == shown),
        _ => (!among(now.writes(), shown.writes())).then_some(false),
    }
}
