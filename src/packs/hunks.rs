//! The runs of lines that one step changed in a file. Each can go back by itself.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use similar::{DiffOp, DiffTag, TextDiff};

use super::text::DIFF_PATIENCE;

/// In order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hunks(Vec<Hunk>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Hunk {
    /// The lines that it replaced, in the text before the step.
    old: Range<usize>,
    new: String,
}

impl Hunks {
    pub fn between(before: &str, after: &str) -> Self {
        let (after, mut hunks) = (lines(after), Vec::<Hunk>::new());
        let (mut old_at, mut new_at) = (0, 0);
        for op in diff(&lines(before), &after) {
            let (old, new) = (old_at..old_at + op.old_range().len(), op.new_range().len());
            let text = after[new_at..new_at + new].concat();
            (old_at, new_at) = (old.end, new_at + new);
            match hunks.last_mut() {
                _ if op.tag() == DiffTag::Equal => {}
                Some(last) if last.old.end == old.start => {
                    last.old.end = old.end;
                    last.new += &text;
                }
                _ => hunks.push(Hunk { old, new: text }),
            }
        }
        Self(hunks)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn applied_to(&self, before: &str) -> String {
        replaced(&lines(before), self.0.iter().map(|hunk| (hunk.old.clone(), hunk.new.as_str())))
    }

    /// Takes out of `now` each hunk that is still there, and that none of the `later` writes
    /// touched. Gives the others.
    pub fn take_back(&self, before: &str, now: &mut String, later: &[[String; 2]]) -> Self {
        let (after, old, current) = (self.applied_to(before), lines(before), lines(now));
        let mut places = self.places(&after, now);
        for [from, to] in later {
            let both = self.places(&after, from).into_iter().zip(self.places(&after, to));
            for (place, (from, to)) in places.iter_mut().zip(both) {
                place.take_if(|_| from.is_some() != to.is_some());
            }
        }
        let (mut changes, mut left) = (Vec::new(), Vec::new());
        for (hunk, place) in self.0.iter().zip(places) {
            let text = old[hunk.old.clone()].concat();
            // A last line without an end would run into lines that were added after it.
            let ends_well = text.is_empty() || text.ends_with('\n');
            match place.filter(|place| ends_well || place.end == current.len()) {
                Some(place) => changes.push((place, text)),
                None => left.push(hunk.clone()),
            }
        }
        *now = replaced(&current, changes.iter().map(|(at, text)| (at.clone(), text.as_str())));
        Self(left)
    }

    /// Where each hunk's lines are in `text`, if they are as in `after`. One that only removed
    /// lines goes by those on both sides of the gap.
    fn places(&self, after: &str, text: &str) -> Vec<Option<Range<usize>>> {
        let (after, text) = (lines(after), lines(text));
        let mut now_at = vec![None; after.len()];
        for op in diff(&after, &text).iter().filter(|op| op.tag() == DiffTag::Equal) {
            op.old_range().zip(op.new_range()).for_each(|(old, new)| now_at[old] = Some(new));
        }
        let (mut old_end, mut new_end) = (0, 0);
        let place = |hunk: &Hunk| {
            let start = new_end + hunk.old.start - old_end;
            (old_end, new_end) = (hunk.old.end, start + lines(&hunk.new).len());
            if start < new_end {
                let first = now_at[start]?;
                let is_whole = (start..new_end).all(|at| now_at[at] == Some(first + at - start));
                return is_whole.then(|| first..first + new_end - start);
            }
            let above = start.checked_sub(1).map_or(Some(0), |line| Some(now_at[line]? + 1))?;
            let below = now_at.get(start).copied().unwrap_or(Some(text.len()))?;
            (above == below).then_some(above..below)
        };
        self.0.iter().map(place).collect()
    }
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

fn diff(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    TextDiff::configure().timeout(DIFF_PATIENCE).diff_slices(old, new).ops().to_vec()
}

/// `changes` are in order, and do not overlap.
fn replaced<'a>(lines: &[&str], changes: impl Iterator<Item = (Range<usize>, &'a str)>) -> String {
    let (mut text, mut next) = (String::new(), 0);
    for (range, new) in changes {
        text.extend(lines[next..range.start].iter().copied().chain([new]));
        next = range.end;
    }
    text.extend(lines[next..].iter().copied());
    text
}
