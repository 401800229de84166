//! Arranges linked boxes in columns, so that links run left to right and seldom cross.

use super::snapped;
use crate::canvas::graph::Point;

pub const COLUMN_GAP: f64 = 60.0;
const ROW_GAP: f64 = 30.0;

pub struct Edge {
    pub from: usize,
    pub to: usize,
    /// Orders the edges that end on one box, from the top.
    pub port: f64,
}

/// For each box, its neighbours on one side, with the edge's port.
type Neighbours = Vec<Vec<(usize, f64)>>;

/// The top left corner of each box; the whole starts at zero.
pub fn arrange(sizes: &[Point], edges: &[Edge]) -> Vec<Point> {
    if sizes.len() == 1 {
        return vec![[0.0; 2]];
    }
    let mut sources: Neighbours = vec![Vec::new(); sizes.len()];
    let mut targets = sources.clone();
    for edge in edges {
        sources[edge.to].push((edge.from, edge.port));
        targets[edge.from].push((edge.to, edge.port));
    }
    sources.iter_mut().for_each(|list| list.sort_by(|a, b| a.1.total_cmp(&b.1)));
    let order = flow_order(&sources, &targets);
    let column_of = assign_columns(&order, &sources, &targets);
    let mut columns = vec![Vec::new(); column_of.iter().max().map_or(0, |last| last + 1)];
    order.iter().for_each(|&node| columns[column_of[node]].push(node));
    columns.retain(|column| !column.is_empty());

    let mut rows = Rows { sizes, column_of: &column_of, tops: vec![0.0; sizes.len()] };
    columns.iter().for_each(|column| rows.stack(column, &vec![0.0; column.len()]));
    for _ in 0..2 {
        columns.iter_mut().rev().for_each(|column| rows.align(column, &targets, true));
        columns.iter_mut().for_each(|column| rows.align(column, &sources, false));
    }

    // The tallest column sets the spacing, so what feeds it spreads out to match.
    let height = |column: &Vec<usize>| {
        column.iter().map(|&node| sizes[node][1] + ROW_GAP).sum::<f64>() as u64
    };
    let tallest = (0..columns.len()).max_by_key(|&index| height(&columns[index])).unwrap_or(0);
    columns[..tallest].iter_mut().rev().for_each(|column| rows.align(column, &targets, true));

    let highest = rows.tops.iter().copied().fold(f64::INFINITY, f64::min);
    let (mut corners, mut x) = (vec![[0.0; 2]; sizes.len()], 0.0);
    for column in columns {
        column.iter().for_each(|&node| corners[node] = [x, rows.tops[node] - highest]);
        x += column.iter().map(|&node| sizes[node][0]).fold(0.0, f64::max) + COLUMN_GAP;
    }
    corners
}

/// Each box after its sources, taken from the top input down. A cycle is cut where it is met.
fn flow_order(sources: &Neighbours, targets: &Neighbours) -> Vec<usize> {
    let mut order = Vec::with_capacity(sources.len());
    let mut seen = vec![false; sources.len()];
    let ends = (0..sources.len()).filter(|&node| targets[node].is_empty());
    for end in ends.chain(0..sources.len()) {
        if std::mem::replace(&mut seen[end], true) {
            continue;
        }
        let mut path = vec![(end, sources[end].iter())];
        while let Some((node, rest)) = path.last_mut() {
            if let Some(&(source, _)) = rest.find(|(source, _)| !seen[*source]) {
                seen[source] = true;
                path.push((source, sources[source].iter()));
            } else {
                order.push(*node);
                path.pop();
            }
        }
    }
    order
}

/// An end of the flow sits right after its sources; any other box right before its first target.
fn assign_columns(order: &[usize], sources: &Neighbours, targets: &Neighbours) -> Vec<usize> {
    let mut placed = vec![None; order.len()];
    for &node in order {
        let last = sources[node].iter().filter_map(|(source, _)| placed[*source]).max();
        placed[node] = Some(last.map_or(0, |last: usize| last + 1));
    }
    let mut column_of: Vec<_> = placed.into_iter().flatten().collect();
    for &node in order.iter().rev() {
        let ahead = targets[node].iter().map(|(target, _)| column_of[*target]);
        if let Some(first) = ahead.filter(|column| *column > column_of[node]).min() {
            column_of[node] = first - 1;
        }
    }
    column_of
}

struct Rows<'a> {
    sizes: &'a [Point],
    column_of: &'a [usize],
    tops: Vec<f64>,
}

impl Rows<'_> {
    /// Brings each box level with its nearest neighbours on one side, as far as the others allow.
    fn align(&mut self, column: &mut [usize], neighbours: &Neighbours, by_port: bool) {
        let mut wishes = Vec::with_capacity(column.len());
        for &node in column.iter() {
            let distance = |other: usize| self.column_of[other].abs_diff(self.column_of[node]);
            let least = neighbours[node].iter().map(|(other, _)| distance(*other)).min();
            let nearest =
                neighbours[node].iter().filter(|(other, _)| Some(distance(*other)) == least);
            let (mut top, mut port, mut count) = (0.0, 0.0, 0.0);
            for (other, its_port) in nearest {
                (top, port, count) = (top + self.tops[*other], port + its_port, count + 1.0);
            }
            wishes.push(match least {
                Some(_) => (node, top / count, (top + port) / count),
                None => (node, self.tops[node], self.tops[node]),
            });
        }
        // Only inputs have an order worth following; towards sources the column keeps its own.
        if by_port {
            wishes.sort_by(|a, b| a.2.total_cmp(&b.2));
        }
        column.iter_mut().zip(&wishes).for_each(|(seat, (node, ..))| *seat = *node);
        self.stack(column, &wishes.iter().map(|(_, top, _)| *top).collect::<Vec<_>>());
    }

    fn stack(&mut self, column: &[usize], wishes: &[f64]) {
        let tops =
            stacked(column.iter().zip(wishes).map(|(&node, wish)| (*wish, self.sizes[node][1])));
        column.iter().zip(tops).for_each(|(&node, top)| self.tops[node] = top);
    }
}

/// Given each box's wished top and its height: the nearest tops that keep the order and the gaps.
/// Boxes that would collide form a run, which sits at the mean of their wishes.
pub fn stacked(boxes: impl Iterator<Item = (f64, f64)>) -> Vec<f64> {
    let (mut offsets, mut runs) = (Vec::new(), Vec::<(f64, usize)>::new());
    let mean = |(sum, count): (f64, usize)| sum / count as f64;
    let mut offset = 0.0;
    for (wish, height) in boxes {
        let mut run = (wish - offset, 1);
        while let Some(above) = runs.pop_if(|above| mean(*above) > mean(run)) {
            run = (above.0 + run.0, above.1 + run.1);
        }
        runs.push(run);
        offsets.push(offset);
        offset += height + ROW_GAP;
    }
    let starts = runs.into_iter().flat_map(|run| std::iter::repeat_n(snapped(mean(run)), run.1));
    starts.zip(offsets).map(|(start, offset)| start + offset).collect()
}
