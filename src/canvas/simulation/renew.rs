//! `update_node`.

use super::{Checked, Simulation};
use crate::canvas::change::{CanvasChange, LinkLoss};
use crate::canvas::draft::{DraftNode, Inlet, Key, Role, Socket};
use crate::canvas::edit::NodeName;
use crate::canvas::graph::{Node, Widget};
use crate::canvas::op::Op;
use crate::canvas::problem::ProblemKind::{InvalidStep, UnknownNodeType, UnknownWidget};
use crate::canvas::secret::REDACTED;
use crate::canvas::slot_type::fits;
use crate::canvas::specimen::Recipe;
use crate::canvas::value::brief;

impl Simulation<'_> {
    pub(super) fn update_node(&mut self, node: &NodeName) -> Checked {
        let key = self.node(node)?;
        let (node, label) = (&self.draft[key], self.label(key));
        if node.role != Role::Plain {
            let message = format!("{label} takes its shape from its links, not from a type.");
            return Err(self.refuse(InvalidStep, message, "Name a node of a pack."));
        }
        if self.foresight.is_on() {
            self.expect_values(key);
            self.touch(key);
            self.show(CanvasChange::Reshape { node: label, added: vec![], removed: vec![] });
            return Ok(());
        }
        if node.spec.is_none() && !self.canvas.page_types.iter().any(|it| *it == node.node_type) {
            self.doubted_types.insert(node.node_type.to_string());
            let message = format!("The type of {label} is not loaded.");
            let hint = "Put a `reload` of its pack, or a `restart`, before this step.";
            return Err(self.refuse(UnknownNodeType, message, hint));
        }
        // One that the plan makes from its type is up to date.
        let Some(model) = node.model else { return Ok(()) };
        let recipe = Recipe {
            like: Some(model.id.clone()),
            renewed: true,
            ..Recipe::plain(&node.node_type)
        };
        let Some(specimen) = self.specimen(recipe) else {
            let message = format!("The page could not make {label} anew.");
            let hint = "duddy_get_logs with source \"page\" may say why.";
            return Err(self.refuse(InvalidStep, message, hint));
        };
        let (id, spec) = (self.id(key), self.draft[key].spec);
        let mut heir = DraftNode::observed(id, &specimen.node, spec, None);
        self.expect_values(key);
        self.expect_inputs(key);
        self.expect_feeds(key);
        self.touch(key);
        self.hand_on_values(key, model, &mut heir);
        let outputs = heirs_of(&self.draft[key].outputs, &heir.outputs);
        self.cut_misfits(key, &heir, &outputs);
        self.show_new_shape(key, &heir);
        self.op(Op::Update { node: self.id(key), outputs: outputs.clone() });
        self.draft.renew(key, heir, &outputs);
        Ok(())
    }

    /// `heir` has the values that the page made of `model`, which earlier steps may have changed.
    fn hand_on_values(&mut self, key: Key, model: &Node, heir: &mut DraftNode) {
        let label = self.label(key);
        for old in self.draft[key].widgets.to_vec() {
            let is_secret = self.draft.is_secret(key, &old);
            let shown = |widget: &Widget| if is_secret { REDACTED.into() } else { widget.shown() };
            let modelled = model.widgets.iter().find(|it| it.name == old.name);
            match heir.widgets.to_mut().iter_mut().find(|it| it.name == old.name) {
                Some(new) if is_secret || modelled.is_none_or(|it| it.reading == new.reading) => {
                    new.reading = old.reading;
                }
                Some(new) => {
                    let (node, new) = (label.clone(), shown(new));
                    let (old, widget) = (Some(shown(&old)), old.name);
                    self.show(CanvasChange::SetValue { node, widget, old, new, words: Vec::new() });
                }
                None => {
                    let (name, value) = (&old.name, brief(&shown(&old)));
                    let message = format!("{label} has no place for `{name}` ({value}) any more.");
                    self.warn(UnknownWidget, message, ());
                }
            }
        }
    }

    fn cut_misfits(&mut self, key: Key, heir: &DraftNode, outputs: &[Option<usize>]) {
        let draft = &self.draft;
        let into = draft.incoming(key).into_iter().filter(|(from, to)| {
            let given = &draft.output(*from).slot_type;
            heir.input(&to.input).is_none_or(|input| !fits(given, &input.slot_type))
        });
        let out = draft[key].feeds.iter().filter(|(output, to)| {
            let given = outputs[*output].map(|index| &heir.outputs[index].slot_type);
            given.is_none_or(|given| !fits(given, draft.input_type(to)))
        });
        let mut lost: Vec<Inlet> =
            into.map(|(_, to)| to).chain(out.map(|(_, to)| to.clone())).collect();
        draft.sort_for_removal(&mut lost);
        lost.iter().for_each(|to| self.unlink(to, LinkLoss::Lost));
    }

    fn show_new_shape(&mut self, key: Key, heir: &DraftNode) {
        let names = |node: &DraftNode| -> indexmap::IndexSet<String> {
            let sockets = node.inputs.iter().chain(&node.outputs).map(|it| it.name.to_string());
            node.widgets.iter().map(|it| it.name.clone()).chain(sockets).collect()
        };
        let (had, has) = (names(&self.draft[key]), names(heir));
        self.show(CanvasChange::Reshape {
            node: self.label(key),
            added: has.difference(&had).cloned().collect(),
            removed: had.difference(&has).cloned().collect(),
        });
    }
}

/// For each old output, its namesake among the new; or else the one of its type that has its place
/// under a new name.
fn heirs_of(old: &[Socket], new: &[Socket]) -> Vec<Option<usize>> {
    let heir = |(at, output): (usize, &Socket)| {
        let nth = old[..at].iter().filter(|it| it.name == output.name).count();
        let namesake = (0..new.len()).filter(|index| new[*index].name == output.name).nth(nth);
        let is_renamed = |it: &Socket| {
            it.slot_type == output.slot_type && old.iter().all(|old| old.name != it.name)
        };
        namesake.or(new.get(at).is_some_and(is_renamed).then_some(at))
    };
    old.iter().enumerate().map(heir).collect()
}
