//! Where an imported workflow's nodes go: as they were, with room made for opened subgraphs.

use std::collections::{HashMap, HashSet};

use super::Frame;
use super::blueprint::Blueprint;
use crate::canvas::draft::{Draft, Key, Role};
use crate::canvas::graph::{Group, Point, Rect};
use crate::canvas::layout::GROUP_TITLE;
use crate::canvas::layout::size::TITLE_BAR;

const PADDING: f64 = 20.0;
const GAP: f64 = 60.0;

/// The contents of one graph. A node's rectangle includes its title bar.
#[derive(Default)]
struct Sheet {
    nodes: Vec<(Key, Rect)>,
    groups: Vec<Group>,
}

/// The area of each of the nodes in `kept`, and every group, in the root graph.
pub fn open_up(
    draft: &Draft,
    frames: Vec<Frame>,
    kept: &[Key],
) -> (HashMap<Key, Rect>, Vec<Group>) {
    let kept: HashSet<_> = kept.iter().collect();
    let mut sheets = HashMap::<Option<Key>, Sheet>::new();
    let mut hosts = Vec::new();
    for (key, node) in draft.all() {
        if node.role == Role::Subgraph {
            hosts.push(key);
        }
        if node.role == Role::Subgraph || kept.contains(&key) {
            sheets
                .entry(node.parent)
                .or_default()
                .nodes
                .push((key, node.area.grown(0.0, TITLE_BAR)));
        }
    }
    for Frame { parent, group } in frames {
        sheets.entry(parent.and_then(|id| draft.key(&id))).or_default().groups.push(group);
    }
    // A subgraph is listed before those inside it, which must be opened first.
    for host in hosts.into_iter().rev() {
        let (inner, node) = (sheets.remove(&Some(host)).unwrap_or_default(), &draft[host]);
        sheets.entry(node.parent).or_default().open(host, &node.title, inner);
    }
    let Sheet { nodes, groups } = sheets.remove(&None).unwrap_or_default();
    (nodes.into_iter().map(|(key, rect)| (key, rect.grown(0.0, -TITLE_BAR))).collect(), groups)
}

/// Moves the whole blueprint to the right of `taken`.
pub fn put_beside(blueprint: &mut Blueprint, taken: Rect) {
    let nodes = blueprint.parts.iter_mut().filter_map(|part| Some(&mut part.look.as_mut()?.area));
    let areas: Vec<_> = nodes.chain(blueprint.groups.iter_mut().map(|it| &mut it.area)).collect();
    let Some(Rect { pos: [x, y], .. }) = Rect::around(areas.iter().map(|area| **area)) else {
        return;
    };
    // By whole tens, so that what was on the grid stays on it.
    let offset =
        [taken.right() + 2.0 * GAP - x, taken.pos[1] - y].map(|it| (it / 10.0).round() * 10.0);
    for area in areas {
        *area = area.moved(offset);
    }
}

impl Sheet {
    fn rects(&mut self) -> impl Iterator<Item = &mut Rect> {
        let groups = self.groups.iter_mut().map(|group| &mut group.area);
        self.nodes.iter_mut().map(|(_, rect)| rect).chain(groups)
    }

    /// Puts a subgraph's contents, framed, where its node was.
    fn open(&mut self, host: Key, title: &str, mut inner: Self) {
        let Some(at) = self.nodes.iter().position(|(key, _)| *key == host) else { return };
        let (_, place) = self.nodes.swap_remove(at);
        let Some(contents) = Rect::around(inner.rects().map(|rect| *rect)) else { return };
        let frame = contents.grown(PADDING, GROUP_TITLE);
        let offset: Point = [0, 1].map(|axis| place.pos[axis] - frame.pos[axis]);
        let frame = frame.moved(offset);
        inner.rects().for_each(|rect| *rect = rect.moved(offset));

        let holds_place =
            |group: &Group| group.area.overlaps(&Rect { pos: place.centre(), size: [0.0; 2] });
        let around: Vec<_> = self.groups.iter().map(holds_place).collect();
        for axis in [0, 1] {
            self.make_room(axis, place, frame, &around);
        }
        for (group, _) in self.groups.iter_mut().zip(around).filter(|(_, holds)| *holds) {
            group.area =
                Rect::around([group.area, frame.grown(PADDING / 2.0, 0.0)]).unwrap_or(frame);
        }
        self.groups.push(Group { title: title.to_owned(), area: frame, ..Group::default() });
        self.groups.append(&mut inner.groups);
        self.nodes.append(&mut inner.nodes);
    }

    /// Pushes all that lies past the middle of `place` along one axis, as far as `frame` needs.
    /// What moves keeps its order, so nothing comes to overlap.
    fn make_room(&mut self, axis: usize, place: Rect, frame: Rect, around: &[bool]) {
        let line = place.centre()[axis];
        let (is_past, wanted) = (|rect: &Rect| rect.pos[axis] >= line, frame.grown(GAP / 2.0, 0.0));
        let other_groups = self.groups.iter().zip(around).filter(|(_, holds)| !**holds);
        let others =
            self.nodes.iter().map(|(_, rect)| rect).chain(other_groups.map(|(it, _)| &it.area));
        let in_the_way = others.filter(|rect| is_past(rect) && rect.overlaps(&wanted));
        let Some(nearest) = in_the_way.map(|rect| rect.pos[axis]).reduce(f64::min) else { return };
        let push = frame.pos[axis] + frame.size[axis] + GAP - nearest;
        let pushed: Vec<_> = self.nodes.iter().map(|(_, rect)| *rect).filter(is_past).collect();
        for Group { area, .. } in self.groups.iter_mut().filter(|group| !is_past(&group.area)) {
            if pushed.iter().any(|node| area.overlaps(&Rect { pos: node.centre(), size: [0.0; 2] }))
            {
                area.size[axis] += push;
            }
        }
        self.rects().filter(|rect| is_past(rect)).for_each(|rect| rect.pos[axis] += push);
    }
}
