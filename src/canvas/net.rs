//! From a log of changes to their net difference: what cancels out goes, and what adds up is one.

use std::collections::{HashMap, HashSet};
use std::mem::{Discriminant, discriminant};

use super::change::{CanvasChange, Link, LinkLoss};
use super::graph::NodeId;
use super::op::Property;
use super::value::{has_marker, same};
use super::word_diff::WordDiffer;

/// A change, and the steps that make it, in order. There is at least one.
#[derive(Debug)]
pub struct Caused {
    pub steps: Vec<usize>,
    pub change: CanvasChange,
}

/// What a change is about. Two changes about one thing add up.
#[derive(PartialEq, Eq, Hash)]
enum Subject {
    Node,
    Value(String),
    Property(Discriminant<Property>),
    Place,
    Shape,
    Link { from: NodeId, output: usize, input: String },
}

#[derive(Default)]
pub struct Net {
    changes: Vec<Option<Caused>>,
    /// For each node, the place in `changes` of the latest change about each of its subjects.
    open: HashMap<NodeId, HashMap<Subject, usize>>,
    differ: WordDiffer,
}

impl Caused {
    /// The step at which the change is whole.
    pub fn step(&self) -> usize {
        self.steps.last().copied().unwrap_or_default()
    }
}

impl Net {
    /// What has changed so far has been used, as by a run, and nothing later cancels it.
    pub fn seal(&mut self) {
        self.open.clear();
    }

    /// An option is about to reset its children, which going back to the first would not undo.
    pub fn reset_children(&mut self, node: &NodeId, combo: &str) {
        let is_in_family = |subject: &Subject, _: &mut usize| matches!(subject, Subject::Value(name) if name == combo || name.starts_with(&format!("{combo}.")));
        let family = self.open.get_mut(node).into_iter().flat_map(|it| it.extract_if(is_in_family));
        for (subject, at) in family {
            let is_first =
                |it: &Caused| matches!(it.change, CanvasChange::SetValue { old: None, .. });
            self.changes[at].take_if(|it| subject != Subject::Value(combo.into()) || is_first(it));
        }
    }

    /// A link has moved up a row, to close a gap.
    pub fn shift(&mut self, link: &Link, new_input: &str) {
        let subject = |input: &str| Subject::Link {
            from: link.from.id.clone(),
            output: link.output_index,
            input: input.to_owned(),
        };
        let Some(subjects) = self.open.get_mut(&link.to.id) else { return };
        if let Some(&at) = subjects.get(&subject(&link.input))
            && let Some(Caused { change: CanvasChange::AddLink { link: added }, .. }) =
                &mut self.changes[at]
        {
            new_input.clone_into(&mut added.input);
            subjects.remove(&subject(&link.input));
            subjects.insert(subject(new_input), at);
        }
    }

    pub fn add(&mut self, step: usize, change: CanvasChange) {
        let Some((node, subject)) = subject_of(&change) else {
            // A fold gives nodes other ids, and a button may read anything.
            if matches!(change, CanvasChange::Fold { .. } | CanvasChange::Press { .. }) {
                self.seal();
            }
            return self.changes.push(Some(Caused { steps: vec![step], change }));
        };
        let mut subjects = self.open.remove(&node).unwrap_or_default();
        if matches!(change, CanvasChange::DeleteNode { .. }) {
            let is_moot = |it: &Subject| !matches!(it, Subject::Node | Subject::Link { .. });
            subjects.extract_if(|it, _| is_moot(it)).for_each(|(_, at)| self.changes[at] = None);
        }
        let sum = match subjects.remove(&subject).and_then(|at| self.changes[at].take()) {
            Some(Caused { mut steps, change: earlier }) => {
                self.blame_replacement(&subjects, &earlier, &change, step);
                steps.push(step);
                steps.dedup();
                self.sum(earlier, change).map(|change| Caused { steps, change })
            }
            None => Some(Caused { steps: vec![step], change }),
        };
        if sum.is_some() {
            subjects.insert(subject, self.changes.len());
            self.changes.push(sum);
        }
        self.open.insert(node, subjects);
    }

    pub fn into_changes(self) -> Vec<Caused> {
        self.changes.into_iter().flatten().collect()
    }

    /// A link that was replaced by one that goes too is lost for the reason that that one is.
    fn blame_replacement(
        &mut self,
        subjects: &HashMap<Subject, usize>,
        earlier: &CanvasChange,
        later: &CanvasChange,
        step: usize,
    ) {
        let (CanvasChange::AddLink { .. }, CanvasChange::RemoveLink { link, cause }) =
            (earlier, later)
        else {
            return;
        };
        let is_rival =
            |it: &Subject| matches!(it, Subject::Link { input, .. } if *input == link.input);
        for (_, &at) in subjects.iter().filter(|(subject, _)| is_rival(subject)) {
            if let Some(Caused { steps, change: CanvasChange::RemoveLink { cause: first, .. } }) =
                &mut self.changes[at]
                && *first == LinkLoss::Replaced
            {
                *first = *cause;
                steps.push(step);
                steps.dedup();
            }
        }
    }

    /// Nothing if the two cancel out.
    fn sum(&mut self, earlier: CanvasChange, later: CanvasChange) -> Option<CanvasChange> {
        use CanvasChange::{
            AddLink, AddNode, DeleteNode, MoveNode, RemoveLink, Reshape, SetProperty, SetValue,
        };
        match (earlier, later) {
            (AddNode { .. }, DeleteNode { .. })
            | (AddLink { .. }, RemoveLink { .. })
            | (RemoveLink { .. }, AddLink { .. }) => None,
            (MoveNode { old, .. }, MoveNode { node, new, .. }) => {
                (old != new).then_some(MoveNode { node, old, new })
            }
            (SetProperty { node, old, .. }, SetProperty { new, .. }) => {
                (old.as_ref() != Some(&new)).then_some(SetProperty { node, old, new })
            }
            (SetValue { node, old, words, .. }, SetValue { widget, new, words: more, .. }) => {
                if old.as_ref().is_some_and(|old| same(old, &new) && !has_marker(old)) {
                    return None;
                }
                let texts = old.as_ref().and_then(|it| it.as_str()).zip(new.as_str());
                let is_prose = !words.is_empty() && !more.is_empty();
                let words = texts.filter(|_| is_prose).map(|(old, new)| self.differ.diff(old, new));
                Some(SetValue { node, widget, old, new, words: words.unwrap_or_default() })
            }
            (Reshape { node, added, removed }, Reshape { added: more, removed: fewer, .. }) => {
                let net = |gained: [&[String]; 2], lost: [&[String]; 2]| -> Vec<_> {
                    let lost: HashSet<_> = lost.into_iter().flatten().collect();
                    gained.into_iter().flatten().filter(|it| !lost.contains(it)).cloned().collect()
                };
                let (gained, lost) = ([&*added, &more], [&*removed, &fewer]);
                Some(Reshape { node, added: net(gained, lost), removed: net(lost, gained) })
            }
            (_, later) => Some(later),
        }
    }
}

/// A link is a subject of the node that it ends on.
fn subject_of(change: &CanvasChange) -> Option<(NodeId, Subject)> {
    let (node, subject) = match change {
        CanvasChange::AddNode { node, .. } | CanvasChange::DeleteNode { node } => {
            (node, Subject::Node)
        }
        CanvasChange::SetValue { node, widget, .. } => (node, Subject::Value(widget.clone())),
        CanvasChange::SetProperty { node, new, .. } => (node, Subject::Property(discriminant(new))),
        CanvasChange::MoveNode { node, .. } => (node, Subject::Place),
        CanvasChange::Reshape { node, .. } => (node, Subject::Shape),
        CanvasChange::AddLink { link } | CanvasChange::RemoveLink { link, .. } => {
            let Link { from, output_index: output, to, input, .. } = link;
            (to, Subject::Link { from: from.id.clone(), output: *output, input: input.clone() })
        }
        CanvasChange::Press { .. }
        | CanvasChange::AddGroup { .. }
        | CanvasChange::RemoveGroup { .. }
        | CanvasChange::SetGroup { .. }
        | CanvasChange::Fold { .. } => return None,
    };
    Some((node.id.clone(), subject))
}
