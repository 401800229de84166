//! One graph as rectangles. ComfyUI stores no membership: a node is in each frame that holds its centre.

use super::{GROUP_PADDING, GROUP_TITLE};
use crate::canvas::graph::{Point, Rect};

/// What litegraph allows a frame.
const SMALLEST_FRAME: Point = [140.0, 80.0];

#[derive(Clone, Default)]
pub struct Sheet {
    pub nodes: Vec<Tile>,
    pub frames: Vec<Tile>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tile {
    /// All that it covers, or soon will.
    pub room: Rect,
    /// Absent on what is no member of any frame, such as the edge of a subgraph.
    pub centre: Option<Point>,
    pub is_pinned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Thing {
    Node(usize),
    Frame(usize),
}

/// How the frames nest, by their members.
pub(super) struct Tree {
    /// For each node, the frames that hold it, innermost first.
    pub chains: Vec<Vec<usize>>,
    pub parents: Vec<Option<usize>>,
    /// Whether a frame shares some of its members with another, and not all.
    pub is_tangled: Vec<bool>,
    /// Those of each frame, and last those of none.
    children: Vec<Vec<Thing>>,
}

impl Tile {
    pub fn move_by(&mut self, offset: Point) {
        self.room = self.room.moved(offset);
        self.centre = self.centre.map(|[x, y]| [x + offset[0], y + offset[1]]);
    }

    pub fn move_to(&mut self, corner: Point) {
        self.move_by([0, 1].map(|axis| corner[axis] - self.room.pos[axis]));
    }
}

impl Sheet {
    pub fn members(&self, frame: usize) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(move |node| self.holds(frame, *node))
    }

    /// The other frames that lie wholly in this one.
    pub fn frames_in(&self, frame: usize) -> impl Iterator<Item = usize> {
        let outer = self.frames[frame].room;
        (0..self.frames.len())
            .filter(move |it| *it != frame && outer.covers(&self.frames[*it].room))
    }

    /// The frames that hold a node, the smallest first.
    pub fn frames_of(&self, node: usize) -> Vec<usize> {
        let mut frames = Vec::from_iter((0..self.frames.len()).filter(|it| self.holds(*it, node)));
        frames.sort_by(|a, b| self.area(*a).total_cmp(&self.area(*b)));
        frames
    }

    /// Moves a frame with all that is in it.
    pub fn carry(&mut self, frame: usize, offset: Point) {
        let things = self.contents(frame).into_iter().chain([Thing::Frame(frame)]);
        things.for_each(|thing| self[thing].move_by(offset));
    }

    pub fn fit(&mut self, frame: usize) {
        let contents = Rect::around(self.contents(frame).into_iter().map(|it| self[it].room));
        self.frames[frame].room = contents.map_or(self.frames[frame].room, frame_around);
    }

    /// The nodes that are in other frames than they are in `before`.
    pub fn strays(&self, before: &Self) -> Vec<usize> {
        let frames = || 0..before.frames.len();
        let strayed =
            |node: &usize| frames().any(|it| self.holds(it, *node) != before.holds(it, *node));
        (0..before.nodes.len()).filter(strayed).collect()
    }

    pub fn holds(&self, frame: usize, node: usize) -> bool {
        self.nodes[node].centre.is_some_and(|centre| self.frames[frame].room.holds(centre))
    }

    fn contents(&self, frame: usize) -> Vec<Thing> {
        self.members(frame)
            .map(Thing::Node)
            .chain(self.frames_in(frame).map(Thing::Frame))
            .collect()
    }

    fn area(&self, frame: usize) -> f64 {
        self.frames[frame].room.size.iter().product()
    }

    pub(super) fn tree(&self) -> Tree {
        let count = self.frames.len();
        let members = Vec::from_iter((0..count).map(|frame| Vec::from_iter(self.members(frame))));
        let mut outwards = Vec::from_iter(0..count);
        outwards.sort_by(|a, b| {
            members[*a].len().cmp(&members[*b].len()).then(self.area(*a).total_cmp(&self.area(*b)))
        });
        let mut chains = vec![Vec::new(); self.nodes.len()];
        for &frame in &outwards {
            members[frame].iter().for_each(|node| chains[*node].push(frame));
        }
        let (mut parents, mut is_tangled) = (vec![None; count], vec![false; count]);
        for (place, &frame) in outwards.iter().enumerate() {
            let above = |node: &usize| chains[*node].iter().skip_while(|it| **it != frame).nth(1);
            let mut candidates = members[frame].iter().map(above);
            let covers = |it: &&usize| self.frames[**it].room.covers(&self.frames[frame].room);
            let parent =
                candidates.next().unwrap_or_else(|| outwards[place + 1..].iter().find(covers));
            is_tangled[frame] = candidates.any(|other| other != parent);
            parents[frame] = parent.copied().filter(|_| !is_tangled[frame]);
        }
        let mut children = vec![Vec::new(); count + 1];
        let nodes =
            chains.iter().enumerate().map(|(node, it)| (Thing::Node(node), it.first().copied()));
        let frames = parents.iter().enumerate().map(|(frame, it)| (Thing::Frame(frame), *it));
        nodes.chain(frames).for_each(|(thing, home)| children[home.unwrap_or(count)].push(thing));
        Tree { chains, parents, is_tangled, children }
    }
}

impl Tree {
    pub fn children(&self, frame: Option<usize>) -> &[Thing] {
        &self.children[frame.unwrap_or(self.parents.len())]
    }

    /// The thing, then all that is in it.
    pub fn family(&self, thing: Thing) -> Vec<Thing> {
        let (mut family, mut next) = (vec![thing], 0);
        while let Some(&member) = family.get(next) {
            if let Thing::Frame(frame) = member {
                family.extend(self.children(Some(frame)));
            }
            next += 1;
        }
        family
    }

    /// The frame, then those around it.
    pub fn outwards(&self, frame: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(frame, |frame| self.parents[*frame])
    }
}

impl std::ops::Index<Thing> for Sheet {
    type Output = Tile;

    fn index(&self, thing: Thing) -> &Tile {
        match thing {
            Thing::Node(node) => &self.nodes[node],
            Thing::Frame(frame) => &self.frames[frame],
        }
    }
}

impl std::ops::IndexMut<Thing> for Sheet {
    fn index_mut(&mut self, thing: Thing) -> &mut Tile {
        match thing {
            Thing::Node(node) => &mut self.nodes[node],
            Thing::Frame(frame) => &mut self.frames[frame],
        }
    }
}

pub(super) fn frame_around(contents: Rect) -> Rect {
    let Rect { pos, size } = contents.grown(GROUP_PADDING, GROUP_TITLE);
    Rect { pos, size: [0, 1].map(|axis| size[axis].max(SMALLEST_FRAME[axis])) }
}
