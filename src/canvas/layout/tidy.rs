//! Arranges nodes that are there: each frame's contents first, then the frame as one box among others.

use std::collections::HashMap;

use indexmap::IndexMap;
use petgraph::unionfind::UnionFind;

use super::columns::{self, COLUMN_GAP, Edge};
use super::sheet::{Sheet, Thing, Tree, frame_around};
use super::space::{Space, Wish};
use super::untangle::{Strand, untangle};
use super::{Block, GRID};
use crate::canvas::graph::{Point, Rect};

/// The comparisons that untangling may make in all, which each part gets a share of by its wires.
const EFFORT: usize = 12_000_000;
/// Deeper frames stay as they are, which bounds the recursion.
const DEEPEST: usize = 32;

struct Tidying<'a> {
    sheet: Sheet,
    tree: Tree,
    /// Between nodes.
    strands: &'a [Strand],
    /// For each node and each frame: whether it, or something in it, has to stay where it is.
    is_fixed: HashMap<Thing, bool>,
    effort_per_strand: usize,
}

/// A frame cannot take its arranged contents without covering what has to stay.
struct NoRoom;

impl Sheet {
    /// Arranges the chosen nodes, and the frames that hold no others. Every frame keeps its members.
    /// `of_strands` counts the wires of all the graphs that are tidied with this one.
    ///
    /// Gives the frames whose chosen nodes had to stay.
    pub fn tidy(&mut self, chosen: &[bool], strands: &[Strand], of_strands: usize) -> Vec<usize> {
        let tree = self.tree();
        let has_chosen = |frame: &usize| self.members(*frame).any(|node| chosen[node]);
        let mut left = Vec::from_iter((0..self.frames.len()).filter(|it| tree.is_tangled[*it]));
        let mut tidying = Tidying {
            is_fixed: self.fixed_things(&tree, chosen),
            effort_per_strand: EFFORT / of_strands.max(1),
            sheet: self.clone(),
            tree,
            strands,
        };
        for thing in tidying.tree.children(None).to_vec() {
            let Thing::Frame(frame) = thing else { continue };
            if tidying.is_fixed[&thing] && tidying.settle(Some(frame)).is_err() {
                for member in tidying.tree.family(thing) {
                    tidying.sheet[member] = self[member];
                    tidying.is_fixed.insert(member, true);
                }
                left.push(frame);
            }
        }
        tidying.place_free(None);
        left.retain(has_chosen);
        match &tidying.sheet.strays(self)[..] {
            [] => *self = tidying.sheet,
            _ => left = (0..self.frames.len()).filter(has_chosen).collect(),
        }
        left
    }

    fn fixed_things(&self, tree: &Tree, chosen: &[bool]) -> HashMap<Thing, bool> {
        let is_whole = chosen.iter().all(|it| *it);
        let frames = 0..self.frames.len();
        let mut is_fixed = HashMap::from_iter(frames.clone().map(|it| (Thing::Frame(it), false)));
        let mut fixed_frames = Vec::from_iter(frames.filter(|&frame| {
            let is_empty = || self.members(frame).next().is_none();
            self.frames[frame].is_pinned || !is_whole && tree.parents[frame].is_none() && is_empty()
        }));
        for (node, chain) in tree.chains.iter().enumerate() {
            let is_caught = chain.len() > DEEPEST || chain.iter().any(|it| tree.is_tangled[*it]);
            let stays = !chosen[node] || self.nodes[node].is_pinned || is_caught;
            is_fixed.insert(Thing::Node(node), stays);
            fixed_frames.extend(chain.iter().filter(|_| stays));
        }
        for frame in 0..self.frames.len() {
            let is_bystander = tree.parents[frame]
                .is_some_and(|it| self.members(it).any(|it| !chosen[it]))
                && self.members(frame).next().is_none();
            fixed_frames.extend(
                (is_bystander || tree.outwards(Some(frame)).count() > DEEPEST).then_some(frame),
            );
        }
        fixed_frames.sort_unstable();
        fixed_frames.dedup();
        for frame in fixed_frames.into_iter().flat_map(|it| tree.outwards(Some(it))) {
            is_fixed.insert(Thing::Frame(frame), true);
        }
        is_fixed
    }
}

impl Tidying<'_> {
    /// Arranges what is free in a frame that stays. The frame may grow.
    fn settle(&mut self, home: Option<usize>) -> Result<(), NoRoom> {
        let Some(frame) = home.filter(|_| self.tree.outwards(home).count() <= DEEPEST) else {
            return Ok(());
        };
        let mut changed = Vec::new();
        for thing in self.tree.children(home).to_vec() {
            if let (Thing::Frame(inner), true) = (thing, self.is_fixed[&thing]) {
                let before = self.sheet[thing].room;
                self.settle(Some(inner))?;
                changed.extend(Some(self.sheet[thing].room).filter(|it| *it != before));
            }
        }
        let Some(contents) = Rect::around(self.place_free(home).into_iter().chain(changed)) else {
            return Ok(());
        };
        let old = self.sheet.frames[frame];
        if old.is_pinned {
            return old.room.covers(&contents).then_some(()).ok_or(NoRoom);
        }
        let new = old.room.joined(frame_around(contents));
        if self.obstacles(home).any(|it| it.overlaps(&new) && !it.overlaps(&old.room)) {
            return Err(NoRoom);
        }
        self.sheet.frames[frame].room = new;
        Ok(())
    }

    /// Puts what is free in a frame, or in none, as near to where it was as there is room.
    fn place_free(&mut self, home: Option<usize>) -> Option<Rect> {
        let free = self.free_children(home);
        let was = Rect::around(free.iter().map(|it| self.sheet[*it].room))?;
        let block = self.arranged(&free);
        let mut space = Space::default();
        self.obstacles(home).for_each(|rect| space.occupy(rect));
        let pos = space.claim(block.size, &Wish { corner: was.pos, flow: 1.0 });
        for (thing, rect) in block.items {
            self.sheet[thing].move_to(rect.moved(pos).pos);
            if let Thing::Frame(frame) = thing {
                self.sheet.frames[frame].room.size = rect.size;
            }
        }
        Some(Rect { pos, size: block.size })
    }

    fn free_children(&self, home: Option<usize>) -> Vec<Thing> {
        self.tree.children(home).iter().copied().filter(|it| !self.is_fixed[it]).collect()
    }

    /// All that stays, but for this frame and those around it.
    fn obstacles(&self, home: Option<usize>) -> impl Iterator<Item = Rect> {
        let around = Vec::from_iter(self.tree.outwards(home));
        let frames = (0..self.sheet.frames.len()).filter(move |it| !around.contains(it));
        let all = (0..self.sheet.nodes.len()).map(Thing::Node).chain(frames.map(Thing::Frame));
        all.filter(|it| self.is_fixed[it]).map(|it| self.sheet[it].room)
    }

    fn block_of(&self, thing: Thing) -> Block<Thing> {
        let children = match thing {
            Thing::Frame(frame) => self.free_children(Some(frame)),
            Thing::Node(_) => Vec::new(),
        };
        if children.is_empty() {
            let own = Rect { pos: [0.0; 2], ..self.sheet[thing].room };
            let size = own.size.map(|side| (side / GRID).ceil() * GRID);
            return Block { items: vec![(thing, own)], size };
        }
        let contents = self.arranged(&children);
        let Rect { pos, size } = frame_around(Rect { pos: [0.0; 2], size: contents.size });
        let frame = Block { items: vec![(thing, Rect { pos: [0.0; 2], size })], size };
        Block::of([(frame, [0.0; 2]), (contents, pos.map(f64::abs))].into_iter())
    }

    /// What is linked flows from left to right. What is not, such as notes, comes before it.
    fn arranged(&self, things: &[Thing]) -> Block<Thing> {
        let blocks = Vec::from_iter(things.iter().map(|it| self.block_of(*it)));
        let mut homes = HashMap::new();
        for (index, block) in blocks.iter().enumerate() {
            homes.extend(block.items.iter().map(|(thing, rect)| (*thing, (index, rect.pos))));
        }
        let end = |(node, [x, y]): (usize, Point)| {
            homes.get(&Thing::Node(node)).map(|(block, at)| (*block, [at[0] + x, at[1] + y]))
        };
        let strands = self
            .strands
            .iter()
            .filter_map(|it| Some(Strand { from: end(it.from)?, to: end(it.to)? }));
        let strands = Vec::from_iter(strands.filter(|it| it.from.0 != it.to.0));

        let mut linked = UnionFind::new(blocks.len());
        strands.iter().for_each(|it| _ = linked.union(it.from.0, it.to.0));
        let mut families = IndexMap::<usize, (Vec<_>, Vec<_>)>::new();
        let mut seats = Vec::new();
        for (index, block) in blocks.into_iter().enumerate() {
            let (members, _) = families.entry(linked.find(index)).or_default();
            seats.push(members.len());
            members.push(block);
        }
        for Strand { from, to } in strands {
            let strand = Strand { from: (seats[from.0], from.1), to: (seats[to.0], to.1) };
            families[&linked.find(from.0)].1.push(strand);
        }
        let (loose, flows): (Vec<_>, Vec<_>) = families
            .into_values()
            .partition(|(parts, _)| matches!(&parts[..], [only] if only.items.len() == 1));
        let flows =
            Block::shelved(flows.into_iter().map(|(parts, its)| self.flow(parts, &its)).collect());
        let loose = Vec::from_iter(loose.into_iter().flat_map(|(parts, _)| parts));
        if flows.items.is_empty() {
            return Block::shelved(loose);
        }
        let loose = stacks(loose, flows.size[1]);
        let after = if loose.items.is_empty() { 0.0 } else { loose.size[0] + COLUMN_GAP };
        Block::of([(loose, [0.0; 2]), (flows, [after, 0.0])].into_iter())
    }

    fn flow(&self, parts: Vec<Block<Thing>>, strands: &[Strand]) -> Block<Thing> {
        let sizes = Vec::from_iter(parts.iter().map(|part| part.size));
        let rank = ranks(parts.len(), strands);
        let edges = strands.iter().map(|Strand { from, to }| match rank[from.0] < rank[to.0] {
            true => Edge { from: from.0, to: to.0, port: to.1[1] },
            false => Edge { from: to.0, to: from.0, port: from.1[1] },
        });
        let corners = columns::arrange(&sizes, &Vec::from_iter(edges));
        let mut boxes =
            Vec::from_iter(corners.into_iter().zip(sizes).map(|(pos, size)| Rect { pos, size }));
        untangle(&mut boxes, strands, self.effort_per_strand * strands.len());
        let top = boxes.iter().map(|it| it.pos[1]).fold(f64::INFINITY, f64::min);
        Block::of(parts.into_iter().zip(boxes.iter().map(|it| [it.pos[0], it.pos[1] - top])))
    }
}

/// Columns of blocks, each about `height` tall or, of many blocks, as tall as they are wide together.
fn stacks(blocks: Vec<Block<Thing>>, height: f64) -> Block<Thing> {
    let height = blocks.iter().map(|it| it.size[0] * it.size[1]).sum::<f64>().sqrt().max(height);
    let ([mut x, mut y], mut next) = ([0.0; 2], 0.0_f64);
    Block::of(blocks.into_iter().map(|block| {
        if y + block.size[1] / 2.0 > height {
            (x, y) = (next, 0.0);
        }
        let corner = [x, y];
        y += block.size[1] + COLUMN_GAP / 2.0;
        next = next.max(x + block.size[0] + COLUMN_GAP / 2.0);
        (block, corner)
    }))
}

/// An order in which few wires run backwards. Groups may feed each other though their nodes do not.
fn ranks(count: usize, strands: &[Strand]) -> Vec<usize> {
    let (mut targets, mut waits_for) = (vec![Vec::new(); count], vec![0_usize; count]);
    for Strand { from, to } in strands {
        targets[from.0].push(to.0);
        waits_for[to.0] += 1;
    }
    let mut ready = Vec::from_iter((0..count).filter(|it| waits_for[*it] == 0));
    let mut ranks = vec![usize::MAX; count];
    for rank in 0..count {
        let is_left = |it: &usize| ranks[*it] == usize::MAX;
        let surplus = |it: &usize| {
            let feeds = targets[*it].iter().filter(|it| is_left(it)).count();
            (feeds > 0, feeds.cast_signed() - waits_for[*it].cast_signed())
        };
        let next = ready.pop().or_else(|| (0..count).filter(is_left).max_by_key(surplus));
        let Some(next) = next else { break };
        ranks[next] = rank;
        for &target in &targets[next] {
            waits_for[target] -= 1;
            ready.extend(Some(target).filter(|it| waits_for[*it] == 0 && ranks[*it] == usize::MAX));
        }
    }
    ranks
}
