//! Improves an arrangement in columns, by trying each box in other rows and counting what crosses.

use super::columns::stacked;
use crate::canvas::graph::{Point, Rect};

/// As against one crossing: a wire that passes behind a box, and one that climbs a pixel.
const BEHIND_A_BOX: f64 = 0.4;
const CLIMB: f64 = 0.0006;
/// How many rows up or down a box is tried at a time.
const REACH: usize = 4;

/// A wire between two boxes. Each end is relative to its box's corner.
#[derive(Clone, Copy)]
pub struct Strand {
    pub from: (usize, Point),
    pub to: (usize, Point),
}

struct Tangle<'a> {
    boxes: &'a mut [Rect],
    strands: &'a [Strand],
    /// The strands that end on each box.
    tied: Vec<Vec<usize>>,
}

/// What lies across the wires of one column. Moving up and down does not change it.
struct Vicinity {
    strands: Vec<usize>,
    boxes: Vec<usize>,
}

/// `effort` bounds the comparisons made, so that the result does not depend on the machine.
pub fn untangle(boxes: &mut [Rect], strands: &[Strand], mut effort: usize) {
    let mut order = Vec::from_iter(0..boxes.len());
    order.sort_by(|a, b| {
        boxes[*a].pos.partial_cmp(&boxes[*b].pos).unwrap_or(std::cmp::Ordering::Equal)
    });
    let columns = order.chunk_by(|a, b| boxes[*a].pos[0] == boxes[*b].pos[0]);
    let mut columns = Vec::from_iter(columns.map(<[_]>::to_vec));
    let mut tied = vec![Vec::new(); boxes.len()];
    for (index, strand) in strands.iter().enumerate() {
        [strand.from.0, strand.to.0].into_iter().for_each(|end| tied[end].push(index));
    }
    let mut tangle = Tangle { boxes, strands, tied };
    let mut has_improved = true;
    while std::mem::take(&mut has_improved) {
        for column in columns.iter_mut().rev() {
            let vicinity = tangle.vicinity(column);
            effort = effort.saturating_sub(strands.len());
            for item in column.clone() {
                if effort == 0 {
                    return;
                }
                has_improved |= tangle.reseat(column, item, &vicinity, &mut effort);
            }
        }
    }
}

impl Tangle<'_> {
    fn vicinity(&self, column: &[usize]) -> Vicinity {
        let span = |strand: usize| {
            let [[a, _], [b, _]] = self.line(strand);
            (a.min(b), a.max(b))
        };
        let own = column.iter().flat_map(|item| &self.tied[*item]).map(|it| span(*it));
        let (left, right) = own.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
        let is_near = |(from, to): (f64, f64)| from <= right && to >= left;
        let boxes =
            self.boxes.iter().enumerate().filter(|(_, it)| is_near((it.pos[0], it.right())));
        Vicinity {
            strands: (0..self.strands.len()).filter(|it| is_near(span(*it))).collect(),
            boxes: boxes.map(|(index, _)| index).collect(),
        }
    }

    /// Takes the first better row and height for one box. The others of its column give way.
    fn reseat(
        &mut self,
        column: &mut Vec<usize>,
        item: usize,
        vicinity: &Vicinity,
        effort: &mut usize,
    ) -> bool {
        let row = column.iter().position(|it| *it == item).unwrap_or_default();
        let rows = row.saturating_sub(REACH)..column.len().min(row + REACH + 1);
        let top = |it: usize| self.boxes[it].pos[1];
        let mut trials = Vec::from_iter(rows.map(|row| (row, top(column[row]))));
        for strand in self.tied[item].iter().take(REACH).map(|it| self.strands[*it]) {
            let other = self.boxes[if strand.from.0 == item { strand.to.0 } else { strand.from.0 }];
            let height = self.boxes[item].size[1];
            for wish in [other.pos[1], other.pos[1] - height, other.bottom()] {
                let above = column.iter().filter(|it| **it != item && top(**it) < wish);
                trials.push((above.count(), wish));
            }
        }
        trials.into_iter().any(|(new_row, wish)| {
            let mut order = column.clone();
            order.remove(row);
            order.insert(new_row, item);
            let is_better = self.take_if_better(&order, (item, wish), vicinity, effort);
            if is_better {
                *column = order;
            }
            is_better
        })
    }

    fn take_if_better(
        &mut self,
        order: &[usize],
        (item, wish): (usize, f64),
        vicinity: &Vicinity,
        effort: &mut usize,
    ) -> bool {
        let wished = order.iter().map(|&it| {
            let Rect { pos: [_, top], size: [_, height] } = self.boxes[it];
            (if it == item { wish } else { top }, height)
        });
        let mut moves = Vec::from_iter(order.iter().copied().zip(stacked(wished)));
        moves.retain(|(it, top)| self.boxes[*it].pos[1] != *top);
        let moved = Vec::from_iter(moves.iter().map(|(it, _)| *it));
        let tied = Vec::from_iter(moved.iter().flat_map(|it| &self.tied[*it]).copied());
        let comparisons =
            (tied.len() + moved.len()) * (vicinity.strands.len() + vicinity.boxes.len());
        *effort = effort.saturating_sub(order.len() + 2 * comparisons);
        if *effort == 0 {
            return false;
        }
        let before = self.cost(&moved, &tied, vicinity);
        self.exchange(&mut moves);
        let is_better = self.cost(&moved, &tied, vicinity) < before - 0.01;
        if !is_better {
            self.exchange(&mut moves);
        }
        is_better
    }

    fn exchange(&mut self, tops: &mut [(usize, f64)]) {
        tops.iter_mut().for_each(|(it, top)| std::mem::swap(top, &mut self.boxes[*it].pos[1]));
    }

    /// The part of the whole cost that depends on these boxes, which are of one column.
    fn cost(&self, moved: &[usize], tied: &[usize], vicinity: &Vicinity) -> f64 {
        let lines = Vec::from_iter(tied.iter().map(|it| (self.strands[*it], self.line(*it))));
        let mut cost = 0.0;
        for &other in &vicinity.strands {
            let (strand, line, is_tied) =
                (self.strands[other], self.line(other), tied.contains(&other));
            let crossings = lines.iter().filter(|(_, own)| cross(*own, line)).count() as f64;
            cost += if is_tied { crossings / 2.0 } else { crossings };
            let passed = if is_tied { &vicinity.boxes } else { moved };
            let others = passed.iter().filter(|it| ![strand.from.0, strand.to.0].contains(it));
            cost +=
                BEHIND_A_BOX * others.filter(|it| passes(line, &self.boxes[**it])).count() as f64;
        }
        cost + lines.iter().map(|(_, [from, to])| CLIMB * (from[1] - to[1]).abs()).sum::<f64>()
    }

    fn line(&self, strand: usize) -> [Point; 2] {
        let Strand { from, to } = self.strands[strand];
        [from, to].map(|(item, [x, y])| [self.boxes[item].pos[0] + x, self.boxes[item].pos[1] + y])
    }
}

/// Lines that share an end do not cross.
fn cross(one: [Point; 2], other: [Point; 2]) -> bool {
    let side = |[a, b]: [Point; 2], c: Point| {
        (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
    };
    let parts = |line, [c, d]: [Point; 2]| side(line, c) * side(line, d) < 0.0;
    parts(one, other) && parts(other, one)
}

fn passes(line: [Point; 2], rect: &Rect) -> bool {
    let (Rect { pos: [left, top], .. }, right, bottom) = (*rect, rect.right(), rect.bottom());
    cross(line, [[left, top], [right, bottom]]) || cross(line, [[left, bottom], [right, top]])
}
