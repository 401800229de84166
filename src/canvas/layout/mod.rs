//! Places new nodes: left to right along the data flow, beside what they connect to, on nothing.
//!
//! Nodes that will share a group are arranged into one box. Linked boxes are arranged in columns
//! into a block, and each block goes to the free spot nearest its links. Rectangles here include
//! the title bar.

mod columns;
mod room;
pub mod sheet;
pub mod size;
mod space;
mod tidy;
pub mod untangle;

use indexmap::IndexMap;
use petgraph::unionfind::UnionFind;

pub use self::columns::COLUMN_GAP;
use self::columns::Edge;
use self::space::{Space, Wish};
use super::graph::{Point, Rect};

/// What a group's frame takes around its nodes, and above them for its title.
pub const GROUP_PADDING: f64 = 10.0;
pub const GROUP_TITLE: f64 = 30.0;
/// ComfyUI's default for snapping.
const GRID: f64 = 10.0;
/// ComfyUI's menus float over the top left corner of the view.
const VIEW_INSET: Point = [120.0, 130.0];

/// One graph, with the nodes that are to be placed in it.
#[derive(Default)]
pub struct Scene {
    pub items: Vec<Item>,
    pub wires: Vec<Wire>,
    pub obstacles: Vec<Rect>,
    pub groups: Vec<Rect>,
    /// Where the person is looking, if at this graph.
    pub view: Option<Rect>,
}

pub struct Item {
    pub size: Point,
    /// Items with the same number stay together.
    pub group: Option<usize>,
}

pub struct Wire {
    pub from: End,
    pub to: End,
    /// The input's place on its node, from the top.
    pub input: usize,
}

#[derive(Clone, Copy)]
pub enum End {
    Item(usize),
    Fixed(Rect),
}

/// Items that move as one, each with its rectangle relative to the top left.
struct Block<T = usize> {
    items: Vec<(T, Rect)>,
    size: Point,
}

impl Scene {
    /// The top left corner of each item.
    pub fn lay_out(&self) -> Vec<Point> {
        let singles = self.items.iter().enumerate().map(|(index, item)| {
            let size = item.size.map(|side| (side / GRID).ceil() * GRID);
            Block { items: vec![(index, Rect { pos: [0.0; 2], size })], size }
        });
        let boxes = self.boxes(singles.collect());
        let blocks = self.blocks(boxes);

        let mut space = self.space();
        let mut corners = vec![[0.0; 2]; self.items.len()];
        let mut settle = |block: Block, wish: Wish| {
            let [x, y] = space.claim(block.size, &wish);
            for (item, rect) in block.items {
                corners[item] = [x + rect.pos[0], y + rect.pos[1]];
            }
        };
        let mut loose = Vec::new();
        for (wish, block) in self.wishes(&blocks).into_iter().zip(blocks) {
            match wish {
                Some(wish) => settle(block, wish),
                None => loose.push(block),
            }
        }
        if !loose.is_empty() {
            settle(Block::shelved(loose), Wish { corner: self.open_ground(), flow: 1.0 });
        }
        corners
    }

    fn boxes(&self, singles: Vec<Block>) -> Vec<Block> {
        let group = |item: usize| self.items[item].group.ok_or(item);
        let mut boxes = self.join(singles, group);
        for block in boxes.iter_mut().filter(|block| group(block.items[0].0).is_ok()) {
            let frame = Rect { pos: [0.0; 2], size: block.size }.grown(GROUP_PADDING, GROUP_TITLE);
            block
                .items
                .iter_mut()
                .for_each(|(_, rect)| *rect = rect.moved(frame.pos.map(f64::abs)));
            block.size = frame.size;
        }
        boxes
    }

    fn blocks(&self, boxes: Vec<Block>) -> Vec<Block> {
        let homes = self.homes(&boxes);
        let mut linked = UnionFind::new(boxes.len());
        // The left edge of the first old node that each item feeds, and of the last that feeds it.
        let mut first_fed = vec![f64::INFINITY; self.items.len()];
        let mut last_feeder = vec![f64::NEG_INFINITY; self.items.len()];
        for wire in &self.wires {
            match (wire.from, wire.to) {
                (End::Item(item), End::Fixed(old)) => {
                    first_fed[item] = first_fed[item].min(old.pos[0])
                }
                (End::Fixed(old), End::Item(item)) => {
                    last_feeder[item] = last_feeder[item].max(old.pos[0])
                }
                _ => {}
            }
        }
        // A wire that passes old nodes joins no block: each of its ends belongs on its own side.
        for (from, to, _) in
            self.inner_wires().filter(|(from, to, _)| first_fed[*from] > last_feeder[*to])
        {
            linked.union(homes[from].0, homes[to].0);
        }
        let labels = linked.into_labeling();
        self.join(boxes, |part| labels[part])
    }

    /// Arranges the parts of each family into one block.
    fn join<K: Eq + std::hash::Hash>(
        &self,
        parts: Vec<Block>,
        family: impl Fn(usize) -> K,
    ) -> Vec<Block> {
        let homes = self.homes(&parts);
        let mut families = IndexMap::<K, (Vec<Block>, Vec<Edge>)>::new();
        let mut seats = Vec::with_capacity(parts.len());
        for (index, part) in parts.into_iter().enumerate() {
            let entry = families.entry(family(index));
            let number = entry.index();
            let (members, _) = entry.or_default();
            seats.push((number, members.len()));
            members.push(part);
        }
        for (from, to, input) in self.inner_wires() {
            let ((family, from_seat), (other, to_seat)) =
                (seats[homes[from].0], seats[homes[to].0]);
            if family == other && from_seat != to_seat {
                let port = homes[to].1.pos[1] + input as f64;
                families[family].1.push(Edge { from: from_seat, to: to_seat, port });
            }
        }
        let joined = families.into_values().map(|(parts, edges)| {
            let sizes: Vec<_> = parts.iter().map(|part| part.size).collect();
            Block::of(parts.into_iter().zip(columns::arrange(&sizes, &edges)))
        });
        joined.collect()
    }

    fn inner_wires(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        self.wires.iter().filter_map(|wire| match (wire.from, wire.to) {
            (End::Item(from), End::Item(to)) => Some((from, to, wire.input)),
            _ => None,
        })
    }

    /// For each item, its block and its rectangle there.
    fn homes(&self, blocks: &[Block]) -> Vec<(usize, Rect)> {
        let mut homes = vec![(0, Rect::default()); self.items.len()];
        for (index, block) in blocks.iter().enumerate() {
            block.items.iter().for_each(|&(item, rect)| homes[item] = (index, rect));
        }
        homes
    }

    /// Right of all that feeds a block, or else left of all that it feeds. Where it cannot be
    /// both, it takes the side on which fewer links have to run backwards.
    fn wishes(&self, blocks: &[Block]) -> Vec<Option<Wish>> {
        let homes = self.homes(blocks);
        // For each block, the corner that each of its links in, and each of its links out, asks for.
        let mut asked = vec![(Vec::new(), Vec::new()); blocks.len()];
        for wire in &self.wires {
            match (wire.from, wire.to) {
                (End::Fixed(source), End::Item(item)) => {
                    let (block, Rect { pos: [x, y], .. }) = homes[item];
                    asked[block].0.push([source.right() + COLUMN_GAP - x, source.pos[1] - y]);
                }
                (End::Item(item), End::Fixed(Rect { pos: [x, y], .. })) => {
                    let (block, rect) = homes[item];
                    asked[block].1.push([x - COLUMN_GAP - rect.right(), y - rect.pos[1]]);
                }
                _ => {}
            }
        }
        let wishes = asked.into_iter().map(|(ins, outs): (Vec<Point>, Vec<Point>)| {
            let by_x = |a: &&Point, b: &&Point| a[0].total_cmp(&b[0]);
            match (ins.iter().max_by(by_x), outs.iter().min_by(by_x)) {
                (Some(&[after, y]), Some(&[before, _]))
                    if before < after && outs.len() > ins.len() =>
                {
                    Some(Wish { corner: [before, y], flow: -1.0 })
                }
                (Some(&corner), _) => Some(Wish { corner, flow: 1.0 }),
                (None, before) => before.map(|&corner| Wish { corner, flow: -1.0 }),
            }
        });
        wishes.collect()
    }

    /// A new node may join a group that it is linked into, but never lies across a frame.
    fn space(&self) -> Space {
        let ends = self.wires.iter().flat_map(|wire| [wire.from, wire.to]);
        let anchors: Vec<_> = ends
            .filter_map(|end| if let End::Fixed(rect) = end { Some(rect) } else { None })
            .collect();
        let mut space = Space::default();
        self.obstacles.iter().for_each(|rect| space.occupy(*rect));
        for &group in &self.groups {
            if !anchors.iter().any(|anchor| anchor.overlaps(&group)) {
                space.occupy(group);
                continue;
            }
            let Rect { pos: [left, top], size: [width, height] } = group;
            space.occupy(Rect { pos: [left, top], size: [width, GROUP_TITLE] });
            space.occupy(Rect { pos: [left, group.bottom()], size: [width, 0.0] });
            space.occupy(Rect { pos: [left, top], size: [0.0, height] });
            space.occupy(Rect { pos: [group.right(), top], size: [0.0, height] });
        }
        space
    }

    /// Where nodes go that are linked to nothing placed: below what the person is looking at.
    fn open_ground(&self) -> Point {
        let all = self.obstacles.iter().chain(&self.groups).copied();
        let seen = all.filter(|rect| self.view.is_none_or(|view| view.overlaps(rect)));
        match Rect::around(seen) {
            Some(seen) => [seen.pos[0], seen.bottom() + COLUMN_GAP],
            None => self.view.unwrap_or_default().moved(VIEW_INSET).pos,
        }
    }
}

impl<T: Copy> Block<T> {
    fn of(parts: impl Iterator<Item = (Self, Point)>) -> Self {
        let mut whole = Self { items: Vec::new(), size: [0.0; 2] };
        for (part, corner) in parts {
            whole.items.extend(part.items.iter().map(|&(item, rect)| (item, rect.moved(corner))));
            whole.size = [0, 1].map(|axis| whole.size[axis].max(corner[axis] + part.size[axis]));
        }
        whole
    }

    /// Rows of blocks, about as wide as a screen is for their height.
    fn shelved(blocks: Vec<Self>) -> Self {
        let area = |block: &Self| (block.size[0] + COLUMN_GAP) * (block.size[1] + COLUMN_GAP);
        let even = (2.0 * blocks.iter().map(area).sum::<f64>()).sqrt();
        let width = blocks.iter().map(|block| block.size[0]).fold(even, f64::max);
        let ([mut x, mut y], mut next_row) = ([0.0; 2], 0.0_f64);
        Self::of(blocks.into_iter().map(|block| {
            if x + block.size[0] > width {
                (x, y) = (0.0, next_row);
            }
            let corner = [x, y];
            x += block.size[0] + COLUMN_GAP;
            next_row = next_row.max(y + block.size[1] + COLUMN_GAP);
            (block, corner)
        }))
    }
}

fn snapped(coordinate: f64) -> f64 {
    (coordinate / GRID).round() * GRID
}
