//! `move_node`, `set_node` and `delete_node`.

use serde_json::Value;

use super::{Checked, Simulation};
use crate::canvas::change::{CanvasChange, LinkLoss};
use crate::canvas::draft::{Inlet, Key};
use crate::canvas::edit::NodeName;
use crate::canvas::graph::Point;
use crate::canvas::op::{Op, Property};

impl Simulation<'_> {
    pub(super) fn move_node(&mut self, node: &NodeName, pos: Point) -> Checked {
        let key = self.node(node)?;
        if self.placement.is_unplaced(key) {
            self.op(Op::Move { node: self.id(key), pos });
        }
        self.move_to(key, pos);
        Ok(())
    }

    /// A node that has no place yet appears there.
    pub(super) fn move_to(&mut self, key: Key, pos: Point) {
        let old = std::mem::replace(&mut self.draft[key].area.pos, pos);
        if self.placement.settle(key, pos) {
            return;
        }
        self.placement.note_move(self.step);
        self.op(Op::Move { node: self.id(key), pos });
        if self.draft[key].is_edge() {
            return;
        }
        self.expect_identity(key);
        self.expect_position(key);
        if old != pos {
            self.show(CanvasChange::MoveNode { node: self.label(key), old, new: pos });
        }
    }

    pub(super) fn set_node(
        &mut self,
        node: &NodeName,
        properties: &[Property],
        settings: &[(String, Value)],
    ) -> Checked {
        let key = self.node(node)?;
        self.set_properties(key, properties, settings)
    }

    pub(super) fn set_properties(
        &mut self,
        key: Key,
        properties: &[Property],
        settings: &[(String, Value)],
    ) -> Checked {
        let label = self.label(key);
        let settings = self.set_settings(key, settings)?;
        self.op(Op::SetNode { node: self.id(key), properties: properties.to_vec(), settings });
        if self.draft[key].is_from_pack() {
            self.touch(key);
        }
        for new in properties {
            self.expect_property(key, new);
            let old = self.draft[key].replace(new.clone());
            if old != *new {
                let old = self.draft[key].original.map(|_| old);
                self.show(CanvasChange::SetProperty { node: label.clone(), old, new: new.clone() });
            }
        }
        Ok(())
    }

    pub(super) fn delete_node(&mut self, node: &NodeName, bridge: bool) -> Checked {
        self.node(node).map(|key| self.delete(key, bridge))
    }

    pub(super) fn delete(&mut self, key: Key, bridge: bool) {
        let family = self.draft.family(key);
        for &member in &family {
            self.expect_identity(member);
            self.expect_values(member);
            self.expect_inputs(member);
            self.expect_property(member, &Property::Title(String::new()));
        }
        self.expect_feeds(key);
        self.touch(key);
        self.show(CanvasChange::DeleteNode { node: self.label(key) });
        // What a subgraph node holds goes with it.
        for &member in family.iter().filter(|member| **member != key) {
            if self.draft[member].original.is_some() && !self.draft[member].is_edge() {
                self.show(CanvasChange::DeleteNode { node: self.label(member) });
            }
        }
        if bridge {
            self.bridge(key);
        }

        let fed = self.draft[key].feeds.iter().map(|(_, to)| to.clone());
        let mut fed: Vec<Inlet> = fed.collect();
        self.draft.sort_for_removal(&mut fed);
        for to in fed {
            // Frontends differ in how they close up several rows that empty at once.
            if self.draft[to.node].field(&to.input).is_some_and(|field| field.row.is_some()) {
                self.unlink(&to, LinkLoss::NodeDeleted);
            } else {
                self.drop_link(&to, LinkLoss::NodeDeleted);
            }
        }
        let mut own: Vec<_> = self.draft.incoming(key).into_iter().map(|(_, to)| to).collect();
        self.draft.sort_for_removal(&mut own);
        own.iter().for_each(|to| self.drop_link(to, LinkLoss::NodeDeleted));
        self.op(Op::Delete { node: self.id(key) });
        family.into_iter().for_each(|member| self.draft[member].deleted = true);
    }
}
