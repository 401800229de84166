//! `group` and `subgraph`: the steps that take several nodes.

use indexmap::IndexSet;

use super::{Checked, Simulation};
use crate::canvas::change::CanvasChange;
use crate::canvas::draft::{DraftGroup, Key};
use crate::canvas::edit::NodeName;
use crate::canvas::graph::{Frame, Rect};
use crate::canvas::op::Op;
use crate::canvas::problem::ProblemKind::InvalidStep;

/// Each fold renames all that it holds, so the work grows with the square of the depth.
const DEEPEST: usize = 32;

impl Simulation<'_> {
    pub(super) fn group(
        &mut self,
        title: &str,
        nodes: &[NodeName],
        color: Option<&str>,
        area: Option<Rect>,
    ) -> Checked {
        let is_bare_frame = nodes.is_empty() && area.is_some();
        let members = if is_bare_frame { IndexSet::new() } else { self.members(nodes)? };
        let nodes = members.iter().map(|key| self.id(*key)).collect();
        self.op(Op::Group {
            title: title.to_owned(),
            nodes,
            color: color.map(str::to_owned),
            area,
            saved: self.context.moulds.frames.get(&self.step).cloned(),
        });
        let shown = self.show(CanvasChange::AddGroup {
            title: title.to_owned(),
            area: area.unwrap_or_default(),
        });
        let frame = Frame {
            title: title.to_owned(),
            area: area.unwrap_or_default(),
            color: color.map(str::to_owned),
        };
        let parent = members.first().and_then(|first| self.draft[*first].parent);
        self.draft.groups.push(DraftGroup::new(format!("+{}", self.step), parent, frame));
        if area.is_none() {
            self.placement.add_group(
                self.draft.groups.len() - 1,
                shown,
                members.into_iter().collect(),
            );
        }
        Ok(())
    }

    pub(super) fn subgraph(
        &mut self,
        title: &str,
        nodes: &[NodeName],
        name: Option<&str>,
    ) -> Checked {
        let folded = self.members(nodes).and_then(|members| self.fold(title, &members));
        match name {
            Some(name) => self.give(name, folded),
            None => folded.map(drop),
        }
    }

    fn fold(&mut self, title: &str, members: &IndexSet<Key>) -> Checked<Key> {
        let insides: Vec<_> =
            members.iter().flat_map(|member| self.draft.family(*member)).collect();
        if insides.iter().any(|key| self.draft[*key].id.as_str().matches(':').count() >= DEEPEST) {
            let message = format!("A plan may nest subgraphs {DEEPEST} deep.");

            return Err(self.refuse(InvalidStep, message, "Use a group instead."));
        }

        for &member in members {
            self.expect_inputs(member);
            self.expect_feeds(member);
        }
        insides.into_iter().for_each(|key| self.expected.note_fold(key, self.step));
        let parent = self.draft[members[0]].parent;
        let id = self.planned_id(parent);
        let nodes: Vec<_> = members.iter().map(|key| self.label(*key)).collect();
        let ids = nodes.iter().map(|node| node.id.clone()).collect();
        self.op(Op::Fold { node: id.clone(), title: title.to_owned(), nodes: ids });
        let key = self.draft.fold(id, title, members);
        self.touch(key);
        self.show(CanvasChange::Fold { node: self.label(key), nodes });
        self.place_subgraph(key, members);
        self.placement.note_move(self.step);
        Ok(key)
    }

    /// At least one node, all in one graph.
    fn members(&mut self, nodes: &[NodeName]) -> Checked<IndexSet<Key>> {
        let found: Vec<_> = nodes.iter().map(|name| self.node(name)).collect();
        let members: IndexSet<_> = found.into_iter().collect::<Checked<_>>()?;
        let Some(&first) = members.first() else {
            return Err(self.refuse(InvalidStep, "The step names no node.".into(), ()));
        };
        match members.iter().find(|key| self.draft[**key].parent != self.draft[first].parent) {
            Some(&stray) => {
                let message = format!(
                    "{} and {} are in different graphs.",
                    self.label(first),
                    self.label(stray)
                );
                Err(self.refuse(
                    InvalidStep,
                    message,
                    "Name the subgraph node itself, or only nodes inside it.",
                ))
            }
            None => Ok(members),
        }
    }
}
