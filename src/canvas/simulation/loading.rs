//! The nodes and links of a saved workflow. Loading has settled their shapes already, so nothing
//! reacts to them here, and the page is told to finish each graph once it is built.

use std::cmp::Reverse;
use std::collections::HashMap;

use indexmap::IndexMap;

use super::{Checked, Simulation};
use crate::canvas::draft::{DraftNode, Inlet, Key, Outlet, Role};
use crate::canvas::edit::NodeName;
use crate::canvas::graph::NodeId;
use crate::canvas::op::{Op, Wire};
use crate::canvas::problem::ProblemKind::{ConnectRejected, UnknownNodeType, UnknownSlot};
use crate::canvas::slot_type::fits;
use crate::canvas::specimen::{Insides, Mould};

#[derive(Default)]
pub(super) struct Ledger<'a> {
    moulds: IndexMap<Key, &'a Mould>,
    /// For a subgraph node that shares its insides: the one through which they were built.
    twins: HashMap<Key, Key>,
}

impl Ledger<'_> {
    pub fn has(&self, key: Key) -> bool {
        self.moulds.contains_key(&key)
    }
}

impl<'a> Simulation<'a> {
    pub(super) fn of_mould(
        &mut self,
        name: &str,
        mould: &'a Mould,
        parent: Option<Key>,
    ) -> DraftNode<'a> {
        let Mould { shape, insides, .. } = mould;
        let spec = self.catalog.get(name).filter(|_| insides.is_none() && !shape.is_placeholder);
        if spec.is_none() && !shape.is_virtual && !shape.is_placeholder {
            self.doubted_types.insert(name.to_owned());
        }
        let mut node = DraftNode::observed(self.planned_id(parent), shape, spec, parent);
        // The page's title is in the person's language, and changes with it.
        node.title = spec.map_or(name, |spec| &spec.title).to_owned().into();
        if insides.is_some() {
            (node.role, node.node_type) = (Role::Subgraph, name.to_owned().into());
            node.definition.clone_from(&shape.subgraph);
        }
        node
    }

    /// For a node that has just been added.
    pub(super) fn load(&mut self, key: Key, mould: &'a Mould) -> Checked {
        self.loaded.moulds.insert(key, mould);
        let node = &self.draft[key];
        if node.is_placeholder && self.draft.runs(key) {
            let message = format!("`{}` is not installed, so it is a placeholder.", node.node_type);
            if self.warnings.iter().all(|warning| warning.message != message) {
                self.warn(UnknownNodeType, message, "It works once its pack is there.");
            }
        }
        let Some(Insides { edges, twins, .. }) = &mould.insides else { return Ok(()) };
        let Some(((_, first), inner)) = twins.split_first() else {
            for edge in edges {
                let id = self.id(key).child(edge.id.leaf());
                self.draft.add(DraftNode::observed(id, edge, None, Some(key)));
            }
            return Ok(());
        };
        let first = self.node(&NodeName::Ref(first.clone()))?;
        self.draft.copy_insides(first, key);
        self.loaded.twins.insert(key, first);
        for (name, twin) in inner {
            let Some(twin) = self.given(twin).map(|twin| self.id(twin)) else { continue };
            let path = twin.as_str().replacen(self.id(first).as_str(), self.id(key).as_str(), 1);
            if let Some(own) = self.draft.key(&NodeId::new(path)) {
                self.give(name, Ok(own))?;
            }
        }
        Ok(())
    }

    /// The link as it was saved, if this step makes one between two loaded nodes.
    pub(super) fn wire(&self, from: Outlet, to: &Inlet) -> Option<&'a Wire> {
        let is_loaded = |key: Key| self.loaded.has(key) || self.draft[key].is_edge();
        let wire = self.context.moulds.wires.get(&self.step);
        wire.filter(|_| is_loaded(from.node) && is_loaded(to.node))
    }

    /// Loading checks nothing. What a run would stumble over is told.
    pub(super) fn doubt_wire(&mut self, from: Outlet, to: &Inlet) {
        const UPDATE: &str = "The workflow may be for a newer version of it.";
        let (source, target) = (&self.draft[from.node], &self.draft[to.node]);
        let (output, input_type) = (self.draft.output(from), self.draft.input_type(to));
        let is_plain = |node: &DraftNode| {
            node.role == Role::Plain && node.spec.is_some() && !node.is_scripted()
        };
        let lacks_output = source.spec.is_some_and(|it| from.output >= it.outputs.len());
        let mut doubts = Vec::new();
        if is_plain(source) && lacks_output {
            let message =
                format!("The installed {} has no output `{}`.", source.label(), output.name);
            doubts.push((UnknownSlot, message));
        }
        if is_plain(target) && target.field(&to.input).is_none() {
            let message = format!("The installed {} has no input `{}`.", target.label(), to.input);
            doubts.push((UnknownSlot, message));
        } else if is_plain(target) && !fits(&output.slot_type, input_type) {
            let (input, label, given) = (&to.input, target.label(), &output.slot_type);
            let message = format!("`{input}` of {label} takes {input_type}, and is fed {given}.");
            doubts.push((ConnectRejected, message));
        }
        doubts.into_iter().for_each(|(kind, message)| self.warn(kind, message, UPDATE));
    }

    /// Adds the page's last touches to the last step on each graph, the innermost first.
    pub(super) fn finish_loading(&mut self) {
        let Ledger { mut moulds, twins } = std::mem::take(&mut self.loaded);
        moulds.retain(|key, _| !self.draft[*key].deleted);
        let draft = &self.draft;
        let around = |key: Key| {
            std::iter::successors(Some(draft[key].parent), |it| Some(draft[(*it)?].parent))
        };
        let mut last_steps = HashMap::<Option<Key>, usize>::new();
        for (&key, &step) in self.touched.iter().filter(|_| !moulds.is_empty()) {
            for graph in around(key) {
                last_steps.entry(graph).and_modify(|last| *last = step.max(*last)).or_insert(step);
            }
        }
        let mut ops = Vec::new();
        for (&key, &Mould { form, shape, insides }) in &moulds {
            let (node, depth) = (draft[key].id.clone(), around(key).count());
            if insides.is_some() {
                let built = draft[*twins.get(&key).unwrap_or(&key)].children.iter();
                let ids = built.filter_map(|it| {
                    Some((
                        moulds.get(it)?.shape.id.leaf().to_owned(),
                        draft[*it].id.leaf().to_owned(),
                    ))
                });
                let (saved, ids) = (form.saved.clone(), ids.collect());
                let step =
                    last_steps.get(&Some(key)).copied().or(Some(self.placement.step_of(key)));
                ops.push((step, 2 * depth + 1, Op::Enclose { node: node.clone(), saved, ids }));
            }
            let finish = Op::Finish {
                node,
                sockets: form.sockets.clone(),
                size: Some(draft[key].area.size).filter(|_| shape.area.size != [0.0; 2]),
                loose_links: form.loose_links.clone(),
            };
            ops.push((last_steps.get(&draft[key].parent).copied(), 2 * depth, finish));
        }
        ops.sort_by_key(|(_, depth, _)| Reverse(*depth));
        for (step, _, op) in ops {
            self.steps.entry(step.unwrap_or(self.step)).or_default().ops.push(op);
        }
    }
}
