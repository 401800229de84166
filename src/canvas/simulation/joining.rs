//! A new node that belongs among a group's nodes goes into its frame, so that it is one of them.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::Simulation;
use crate::canvas::draft::{Key, Layout};
use crate::canvas::graph::Point;
use crate::canvas::layout::COLUMN_GAP;
use crate::canvas::problem::ProblemKind::InvalidStep;

/// Why a node that had no place belongs in a group.
#[derive(Clone, Copy)]
pub enum Tie {
    SplicedAfter(Key),
    Named(usize),
}

/// The placed nodes that a run of linked new nodes is fed by, and feeds.
#[derive(Default)]
struct Ends {
    count: usize,
    sources: IndexSet<Key>,
    targets: IndexSet<Key>,
}

impl Simulation<'_> {
    /// `fresh` have just been laid out, or were given a place. They come in the order of their steps.
    pub(super) fn join_groups(&mut self, fresh: &IndexSet<Key>, laid_out: &IndexSet<Key>) {
        let (runs, ends) = self.runs_of(laid_out);
        let step = self.step;
        for &key in fresh {
            let graph = self.draft[key].parent;
            if self.draft.standing_groups().all(|(_, group)| group.parent != graph) {
                continue;
            }
            let Some(mut before) = self.layout_if_affordable(graph) else { break };
            let Some(node) = before.nodes.get_index_of(&key) else { continue };
            self.step = self.placement.step_of(key);
            for (tile, key) in before.sheet.nodes.iter_mut().zip(&before.nodes) {
                tile.is_pinned |=
                    self.placement.is_made_after(*key, self.step) && !laid_out.contains(key);
            }
            let mut sheet = before.sheet.clone();
            let Some(ends) = runs.get(&key).map(|run| &ends[*run]) else {
                sheet.frames_of(node).first().map(|frame| sheet.reach(node, *frame));
                self.adopt_layout(&before, &sheet, None);
                continue;
            };
            let Some(frame) = self.home_of(key, ends, &before) else { continue };
            let is_inside = sheet.frames[frame].room.covers(&sheet.nodes[node].room);
            if !is_inside && !sheet.admit(node, frame, self.wish_of(key, frame, &before)) {
                let title = &self.draft.groups[before.groups[frame]].frame.title;
                let message = format!("{} stays outside the group `{title}`.", self.label(key));
                self.warn(InvalidStep, message, "Pinned nodes or groups leave it no room to grow.");
            }
            self.placement.reopen(laid_out);
            self.adopt_layout(&before, &sheet, None);
            self.placement.close(laid_out, &self.draft);
        }
        self.step = step;
    }

    /// The run of each node, and the ends of each run.
    fn runs_of(&self, laid_out: &IndexSet<Key>) -> (HashMap<Key, usize>, Vec<Ends>) {
        let (mut runs, mut all) = (HashMap::new(), Vec::new());
        for &first in laid_out {
            let (mut pending, mut ends) = (vec![first], Ends::default());
            while let Some(key) = pending.pop() {
                if runs.contains_key(&key) {
                    continue;
                }
                runs.insert(key, all.len());
                ends.count += 1;
                let sources =
                    self.draft.incoming(key).into_iter().map(|(from, _)| (from.node, true));
                for (other, feeds) in
                    sources.chain(self.draft[key].feeds.iter().map(|(_, to)| (to.node, false)))
                {
                    match (laid_out.contains(&other), feeds) {
                        (true, _) => pending.push(other),
                        (false, true) => _ = ends.sources.insert(other),
                        (false, false) => _ = ends.targets.insert(other),
                    }
                }
            }
            all.push(ends);
        }
        (runs, all)
    }

    /// Without a tie: the frame that a run leaves and enters again, or that holds all that a lone
    /// node is linked to.
    fn home_of(&self, key: Key, ends: &Ends, layout: &Layout) -> Option<usize> {
        let Layout { sheet, nodes, groups } = layout;
        let frames_of =
            |key: &Key| nodes.get_index_of(key).map(|it| sheet.frames_of(it)).unwrap_or_default();
        match self.placement.tie_of(key) {
            Some(Tie::Named(group)) => return groups.get_index_of(&group),
            Some(Tie::SplicedAfter(after)) => return frames_of(&after).first().copied(),
            None => {}
        }
        let is_in = |frame: usize, key: &Key| {
            nodes.get_index_of(key).is_some_and(|it| sheet.holds(frame, it))
        };
        let Ends { count, sources, targets } = ends;
        frames_of(targets.first().or(sources.first())?).into_iter().find(|&frame| {
            let is_fed = sources.iter().any(|it| is_in(frame, it));
            let is_lone = *count == 1 && sources.iter().all(|it| is_in(frame, it));
            targets.iter().all(|it| is_in(frame, it)) && (is_lone || is_fed && !targets.is_empty())
        })
    }

    /// After the last member that feeds it, or else before the first that it feeds.
    fn wish_of(&self, key: Key, frame: usize, Layout { sheet, nodes, .. }: &Layout) -> Point {
        let member = |key: Key| {
            nodes
                .get_index_of(&key)
                .filter(|it| sheet.holds(frame, *it))
                .map(|it| sheet.nodes[it].room)
        };
        let sources =
            self.draft.incoming(key).into_iter().filter_map(|(from, _)| member(from.node));
        let targets = self.draft[key].feeds.iter().filter_map(|(_, to)| member(to.node));
        let after = sources.map(|it| [it.right() + COLUMN_GAP, it.pos[1]]);
        let before =
            targets.map(|it| [it.pos[0] - COLUMN_GAP - self.draft[key].area.size[0], it.pos[1]]);
        let by_x = |a: &Point, b: &Point| a[0].total_cmp(&b[0]);
        after.max_by(by_x).or(before.min_by(by_x)).unwrap_or(sheet.frames[frame].room.centre())
    }
}
