//! Makes room in a frame: it grows, and only where it cannot does it push its neighbours aside.

use std::collections::VecDeque;

use indexmap::IndexMap;

use super::sheet::{Sheet, Thing, Tree, frame_around};
use super::{GROUP_PADDING, GROUP_TITLE};
use crate::canvas::graph::{Point, Rect};

const GAP: f64 = 30.0;
/// Spots are sought beside this many of a frame's contents, the nearest to the wish.
const MOST_NEIGHBOURS: usize = 8;
const MOST_PUSHING_TRIES: usize = 24;
const MOST_PUSHES: usize = 2000;

/// What has to change so that something can take more room.
#[derive(Default)]
struct Shuffle {
    pushed: IndexMap<Thing, Rect>,
    grown: Vec<(usize, Rect)>,
}

impl Sheet {
    /// Has a frame grow over a node where it is, if nothing is in the way.
    pub fn reach(&mut self, node: usize, frame: usize) -> bool {
        let (tree, room) = (self.tree_without(node), self.nodes[node].room);
        let shuffle = self.shuffle(&tree, Thing::Node(node), Some(frame), (room, room), false);
        shuffle.is_some_and(|shuffle| self.carry_out(&tree, &shuffle, node, room))
    }

    /// Puts a node into a frame, with its corner near `wish`. False if pins leave no way.
    pub fn admit(&mut self, node: usize, frame: usize, wish: Point) -> bool {
        let tree = self.tree_without(node);
        let spots = self.spots(&tree, node, frame, wish);
        let shuffle = |spot: &Rect, may_push| {
            let shuffle =
                self.shuffle(&tree, Thing::Node(node), Some(frame), (*spot, *spot), may_push);
            Some((shuffle?, *spot))
        };
        let mut ways = Vec::from_iter(spots.iter().filter_map(|it| shuffle(it, false)).take(4));
        let mut pushing = Vec::from_iter(
            spots.iter().take(MOST_PUSHING_TRIES).filter_map(|it| shuffle(it, true)),
        );
        pushing.sort_by_key(|(shuffle, _)| shuffle.pushed.len());
        ways.append(&mut pushing);
        ways.iter().any(|(shuffle, spot)| self.carry_out(&tree, shuffle, node, *spot))
    }

    /// Gives a node more room, in the frames that it is in.
    pub fn swell(&mut self, node: usize, room: Rect) -> bool {
        let tree = self.tree();
        let (home, growth) = (tree.chains[node].first().copied(), (self.nodes[node].room, room));
        let shuffle = self.shuffle(&tree, Thing::Node(node), home, growth, true);
        shuffle.is_some_and(|shuffle| self.carry_out(&tree, &shuffle, node, room))
    }

    fn tree_without(&self, node: usize) -> Tree {
        let mut rest = self.clone();
        rest.nodes[node].centre = None;
        rest.tree()
    }

    /// The free spots in and around a frame, best first.
    fn spots(&self, tree: &Tree, node: usize, frame: usize, wish: Point) -> Vec<Rect> {
        let (size, outer) = (self.nodes[node].room.size, self.frames[frame].room);
        let distance = |[x, y]: Point| (x - wish[0]).hypot(y - wish[1]);
        let others = tree.children(Some(frame)).iter().filter(|it| **it != Thing::Node(node));
        let mut taken = Vec::from_iter(others.map(|it| self[*it].room));
        taken.sort_by(|a, b| distance(a.centre()).total_cmp(&distance(b.centre())));
        let beside =
            || taken.iter().copied().take(MOST_NEIGHBOURS).chain(Rect::around(taken.clone()));
        let inset = [GROUP_PADDING, GROUP_PADDING + GROUP_TITLE];
        let [xs, ys] = [0, 1].map(|axis| {
            let sides = |Rect { pos, size: its }| {
                [pos[axis], pos[axis] + its[axis] + GAP, pos[axis] - size[axis] - GAP]
            };
            let lines = [wish[axis], outer.pos[axis] + inset[axis]].into_iter();
            Vec::from_iter(lines.chain(beside().flat_map(sides)).map(f64::round))
        });
        let all = xs.iter().flat_map(|x| ys.iter().map(|y| Rect { pos: [*x, *y], size }));
        let is_free =
            |spot: &Rect| !taken.iter().any(|it| it.overlaps(&spot.grown(GAP / 2.0, 0.0)));
        let mut spots = Vec::from_iter(all.filter(is_free));
        spots.sort_by_cached_key(|spot| {
            let [width, height] = outer.joined(frame_around(*spot)).size;
            (distance(spot.pos) + width - outer.size[0] + height - outer.size[1]) as u64
        });
        spots
    }

    /// `thing` grows from one rectangle to another in `home`, which then grows in its own, and so on.
    fn shuffle(
        &self,
        tree: &Tree,
        first: Thing,
        mut home: Option<usize>,
        mut growth: (Rect, Rect),
        may_push: bool,
    ) -> Option<Shuffle> {
        let (mut shuffle, mut thing) = (Shuffle::default(), first);
        loop {
            let siblings =
                tree.children(home).iter().copied().filter(|it| ![first, thing].contains(it));
            let pushed = self.push_aside(&Vec::from_iter(siblings), growth, may_push)?;
            let mut moved = pushed.keys().flat_map(|it| tree.family(*it));
            if moved.any(|it| self[it].is_pinned) {
                return None;
            }
            let needed = pushed.values().fold(growth.1, |all, rect| all.joined(*rect));
            shuffle.pushed.extend(pushed);
            let Some(frame) = home else { return Some(shuffle) };
            let old = self.frames[frame].room;
            if old.covers(&frame_around(needed)) {
                return Some(shuffle);
            }
            if self.frames[frame].is_pinned {
                return old.covers(&needed).then_some(shuffle);
            }
            growth = (old, old.joined(frame_around(needed)));
            shuffle.grown.push((frame, growth.1));
            (thing, home) = (Thing::Frame(frame), tree.parents[frame]);
        }
    }

    /// Each gives way on the side where it was, and pushes on what it meets.
    fn push_aside(
        &self,
        siblings: &[Thing],
        growth: (Rect, Rect),
        may_push: bool,
    ) -> Option<IndexMap<Thing, Rect>> {
        let (mut pushed, mut pushers) = (IndexMap::new(), VecDeque::from([growth]));
        for _ in 0..MOST_PUSHES {
            let Some((was, is)) = pushers.pop_front() else { return Some(pushed) };
            let swept = was.joined(is);
            for &sibling in siblings {
                let old = self[sibling].room;
                let now = pushed.get(&sibling).copied().unwrap_or(old);
                if old.overlaps(&was) || !now.overlaps(&swept) {
                    continue;
                }
                let offset = match () {
                    () if !may_push => return None,
                    () if old.pos[0] >= was.right() => [is.right() + GAP - now.pos[0], 0.0],
                    () if old.pos[1] >= was.bottom() => [0.0, is.bottom() + GAP - now.pos[1]],
                    () if old.right() <= was.pos[0] => [is.pos[0] - GAP - now.right(), 0.0],
                    () => [0.0, is.pos[1] - GAP - now.bottom()],
                };
                pushed.insert(sibling, now.moved(offset));
                pushers.push_back((old, now.moved(offset)));
            }
        }
        None
    }

    /// Unless that would put another node into a frame, or take one out.
    fn carry_out(&mut self, tree: &Tree, shuffle: &Shuffle, node: usize, room: Rect) -> bool {
        let mut after = self.clone();
        for (&thing, rect) in &shuffle.pushed {
            let offset = [0, 1].map(|axis| rect.pos[axis] - self[thing].room.pos[axis]);
            tree.family(thing).into_iter().for_each(|it| after[it].move_by(offset));
        }
        shuffle.grown.iter().for_each(|&(frame, room)| after.frames[frame].room = room);
        after.nodes[node].move_to(room.pos);
        let is_sound = after.strays(self).iter().all(|stray| *stray == node);
        if is_sound {
            *self = after;
        }
        is_sound
    }
}
