//! `set_group` and `delete_group`, and what a changed layout means for the page.

use std::collections::HashSet;

use super::{Checked, Refused, Search, Simulation};
use crate::canvas::change::CanvasChange;
use crate::canvas::draft::{Draft, Key, Layout};
use crate::canvas::edit::{GroupEdit, GroupName};
use crate::canvas::graph::Frame;
use crate::canvas::layout::sheet::Sheet;
use crate::canvas::nearest::{nearest, quoted};
use crate::canvas::op::{Op, Property};
use crate::canvas::problem::Problem;
use crate::canvas::problem::ProblemKind::{InvalidStep, UnknownNode};

const MOST_NAMED: usize = 8;
const WHAT_A_FRAME_HOLDS: &str = "A node is in each frame that lies over its middle.";
/// Each such step reads a whole graph, however short it is.
const MOST_LAYOUT_WORK: usize = 2_000_000;

impl Simulation<'_> {
    pub(super) fn set_group(&mut self, name: &GroupName, edit: &GroupEdit) -> Checked {
        let added = Vec::from_iter(edit.add.iter().map(|name| self.node(name)));
        let (group, added) =
            (self.group_named(name)?, added.into_iter().collect::<Checked<Vec<_>>>()?);
        let graph = self.draft.groups[group].parent;
        if let Some(&stray) = added.iter().find(|key| self.draft[**key].parent != graph) {
            let message = format!("{} is not in the graph of that group.", self.label(stray));
            return Err(self.refuse(
                InvalidStep,
                message,
                "Name only nodes of the group's own graph.",
            ));
        }
        added.iter().for_each(|key| self.placement.send_to(*key, group));
        self.lay_out_new_nodes();
        added.into_iter().try_for_each(|key| self.take_in(group, key))?;

        let old = self.draft.groups[group].frame.clone();
        let title = edit.title.clone().unwrap_or(old.title);
        self.reframe(group, Frame { title, color: edit.color.clone().or(old.color), ..old }, false);
        let before = self.layout(graph)?;
        let (mut sheet, frame) =
            (before.sheet.clone(), before.groups.get_index_of(&group).ok_or(Refused)?);
        if edit.fit {
            sheet.fit(frame);
        }
        if let Some(pos) = edit.pos {
            sheet.carry(frame, [0, 1].map(|axis| pos[axis] - sheet.frames[frame].room.pos[axis]));
        }
        // Before the frame moves, since it may come to lie over other nodes.
        for key in edit.mode.iter().flat_map(|_| self.draft.members(group)).collect::<Vec<_>>() {
            if let Some(mode) = edit.mode.filter(|mode| *mode != self.draft[key].mode) {
                self.expect_identity(key);
                self.set_properties(key, &[Property::Mode(mode)], &[])?;
            }
        }
        self.warn_of_strays(&before, &sheet);
        self.adopt_layout(&before, &sheet, edit.pos.map(|_| group));
        Ok(())
    }

    pub(super) fn delete_group(&mut self, name: &GroupName, with_nodes: bool) -> Checked {
        let group = self.group_named(name)?;
        self.lay_out_new_nodes();
        let mut doomed = vec![group];
        if with_nodes {
            let Layout { sheet, groups, .. } = self.layout(self.draft.groups[group].parent)?;
            let inner = groups.get_index_of(&group).into_iter().flat_map(|it| sheet.frames_in(it));
            doomed.extend(inner.map(|frame| groups[frame]));
            self.draft.members(group).into_iter().for_each(|key| self.delete(key, false));
        }
        for group in doomed {
            let Frame { title, area, .. } = self.draft.groups[group].frame.clone();
            self.op(Op::DeleteGroup { group: self.draft.group_place(group), title: title.clone() });
            self.show(CanvasChange::RemoveGroup { title, area });
            self.draft.groups[group].deleted = true;
        }
        Ok(())
    }

    /// A title as it is, else an id, else a title in any letter case.
    pub(super) fn group_named(&mut self, name: &GroupName) -> Checked<usize> {
        let (draft, text) = (&self.draft, name.text.trim());
        let title = |group: usize| draft.groups[group].frame.title.trim();
        let numbered = |group: usize| format!("{} #{}", title(group), draft.group_path(group));
        let ways: [&dyn Fn(usize) -> bool; 3] = [
            &|it| !name.is_id && title(it) == text,
            &|it| draft.group_path(it) == text.trim_start_matches('#') || numbered(it) == text,
            &|it| !name.is_id && title(it).to_lowercase() == text.to_lowercase(),
        ];
        let all = || draft.standing_groups().map(|(index, _)| index);
        let found = ways.iter().map(|is_it| Vec::from_iter(all().filter(|it| is_it(*it))));
        match &found.into_iter().find(|it| !it.is_empty()).unwrap_or_default()[..] {
            &[only] => {
                self.names_existing_nodes |= !self.draft.groups[only].id.starts_with('+');
                Ok(only)
            }
            [] => {
                let hint = Search(|draft: &Draft| {
                    nearest(text, draft.standing_groups().map(|(_, it)| &it.frame.title))
                });
                Err(self.refuse(UnknownNode, format!("There is no group `{text}`."), hint))
            }
            several => {
                let message = format!("{} groups are called `{text}`.", several.len());
                let choices =
                    quoted(several.iter().take(MOST_NAMED).map(|it| numbered(*it)), " or ");
                let hint =
                    format!("Use {choices}; `members` in duddy_canvas_state tells them apart.");
                Err(self.refuse(UnknownNode, message, &*hint))
            }
        }
    }

    /// The frame grows over the node if it can, and else the node moves into it.
    fn take_in(&mut self, group: usize, key: Key) -> Checked {
        let before = self.layout(self.draft[key].parent)?;
        let places = before.nodes.get_index_of(&key).zip(before.groups.get_index_of(&group));
        let ((node, frame), mut sheet) = (places.ok_or(Refused)?, before.sheet.clone());
        let (tile, outer) = (sheet.nodes[node], sheet.frames[frame].room);
        let nearest = [0, 1].map(|axis| {
            tile.room.pos[axis].min(outer.pos[axis] + outer.size[axis]).max(outer.pos[axis])
        });
        let is_in = sheet.holds(frame, node)
            || sheet.reach(node, frame)
            || !tile.is_pinned && sheet.admit(node, frame, nearest);
        if !is_in {
            let message =
                format!("Pinned nodes or groups leave no way to take {} in.", self.label(key));
            return Err(self.refuse(InvalidStep, message, "Ask the person to unpin them."));
        }
        self.adopt_layout(&before, &sheet, None);
        Ok(())
    }

    pub(super) fn layout(&mut self, graph: Option<Key>) -> Checked<Layout> {
        self.layout_if_affordable(graph).ok_or_else(|| {
            let message = "The plan has more steps on groups than a canvas of this size allows.";
            self.refuse(InvalidStep, message.into(), "Put the rest into another plan.")
        })
    }

    pub(super) fn layout_if_affordable(&mut self, graph: Option<Key>) -> Option<Layout> {
        let layout = (self.layout_work < MOST_LAYOUT_WORK).then(|| self.draft.layout(graph))?;
        self.layout_work += layout.nodes.len() * (10 + layout.groups.len() / 10);
        Some(layout)
    }

    /// Writes what differs in `sheet` as this step's work. The reroute dots of `carried` go with it.
    pub(super) fn adopt_layout(&mut self, before: &Layout, sheet: &Sheet, carried: Option<usize>) {
        let nodes = before.nodes.iter().zip(before.sheet.nodes.iter().zip(&sheet.nodes));
        for (&key, (old, new)) in nodes.filter(|(_, (old, new))| old.room.pos != new.room.pos) {
            let pos = self.draft[key].area.pos;
            self.move_to(
                key,
                [0, 1].map(|axis| pos[axis] + new.room.pos[axis] - old.room.pos[axis]),
            );
        }
        for (&group, tile) in before.groups.iter().zip(&sheet.frames) {
            let frame = Frame { area: tile.room, ..self.draft.groups[group].frame.clone() };
            self.reframe(group, frame, carried == Some(group));
        }
    }

    fn reframe(&mut self, index: usize, new: Frame, carries_dots: bool) {
        let old = std::mem::replace(&mut self.draft.groups[index].frame, new.clone());
        if old != new {
            let group = self.draft.group_place(index);
            let parent = group.parent.clone();
            self.op(Op::SetGroup { group, old: old.clone(), new: new.clone(), carries_dots });
            self.show(CanvasChange::SetGroup { parent, old, new });
        }
    }

    fn warn_of_strays(&mut self, before: &Layout, sheet: &Sheet) {
        let strays = sheet.strays(&before.sheet).into_iter().take(MOST_NAMED);
        let strays = Vec::from_iter(strays.map(|node| self.label(before.nodes[node]).to_string()));
        if !strays.is_empty() {
            let message = format!("This changes which groups hold {}.", strays.join(", "));
            self.warn(InvalidStep, message, WHAT_A_FRAME_HOLDS);
        }
    }

    /// A new frame also holds whatever lies between the nodes that it is drawn around.
    pub(super) fn warn_of_bystanders(&mut self, step: usize, group: usize, named: &[Key]) {
        if self.context.as_loading || self.layout_work >= MOST_LAYOUT_WORK {
            return;
        }
        self.layout_work += self.draft.all().count();
        let named = HashSet::<_>::from_iter(named);
        let others = self.draft.members(group).into_iter().filter(|key| !named.contains(key));
        let others = Vec::from_iter(others.take(MOST_NAMED).map(|key| self.label(key).to_string()));
        if !others.is_empty() {
            let title = &self.draft.groups[group].frame.title;
            let message = format!("The group `{title}` also holds {}.", others.join(", "));
            let hint = format!("{WHAT_A_FRAME_HOLDS} Move the named nodes together first.");
            self.warnings.push(Problem::new(step, InvalidStep, message).hint(hint));
        }
    }
}
