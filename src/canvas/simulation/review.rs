//! What can be told only of the finished graph.

use std::collections::HashMap;

use super::Simulation;
use crate::canvas::draft::{CONTROL, Channel, Inlet, Key, is_broadcast};
use crate::canvas::graph::Mode;
use crate::canvas::nearest::quoted;
use crate::canvas::problem::ProblemKind::{
    ConnectRejected, InvalidStep, InvalidValue, UnknownSlot,
};
use crate::canvas::remark::Remark;
use crate::canvas::series::are_siblings;

const MOST_NAMED: usize = 10;

impl Simulation<'_> {
    pub(super) fn review(&mut self) {
        for (step, from, to) in self.draft.cycles() {
            self.step = step;
            let (from, to) = (self.label(from), self.label(to));
            let message = format!(
                "A link from {from} to {to} would close a cycle: {to} already feeds {from}."
            );
            let hint = "Disconnect the path back first, or feed a copy of the node (`copy_of`).";
            _ = self.object(ConnectRejected, message, (hint, Remark::Cycle { from, to }));
        }
        let mut touched: Vec<_> = self.touched.iter().map(|(key, step)| (*step, *key)).collect();
        touched.sort_unstable();
        for &(step, key) in &touched {
            self.step = step;
            self.warn_of_silenced_channel(key);
        }
        touched.retain(|(_, key)| !self.draft[*key].deleted);
        self.warn_of_shared_subgraphs(&touched);
        if self.context.as_loading {
            return;
        }
        for (at, step) in std::mem::take(&mut self.values_set) {
            self.step = step;
            self.warn_of_changing_value(&at);
        }
        // After a refused step, open inputs are most likely its doing.
        if self.problems.is_empty() && !self.skipped_a_step {
            let broadcast = self.draft.broadcast_types().into_iter().map(str::to_owned);
            let broadcast: Vec<_> = broadcast.collect();
            for (step, key) in touched {
                self.step = step;
                self.warn_of_open_inputs(key, &broadcast);
            }
        }
    }

    /// No link shows what a sender feeds, so the person would not see what losing it breaks.
    fn warn_of_silenced_channel(&mut self, key: Key) {
        let (draft, node) = (&self.draft, &self.draft[key]);
        let Some((Channel::Sender, name)) = node.channel() else { return };
        let sent = node.original.is_some_and(|it| {
            it.mode == Mode::Active && it.inputs.iter().any(|input| input.link.is_some())
        });
        let sends = |key: Key| draft.runs(key) && !draft.incoming(key).is_empty();
        if !sent || draft.on_channel(Channel::Sender, name).any(sends) {
            return;
        }
        let receivers = draft.on_channel(Channel::Receiver, name).take(MOST_NAMED);
        let receivers: Vec<_> = receivers.map(|key| self.label(key)).collect();
        if !receivers.is_empty() {
            let names = Vec::from_iter(receivers.iter().map(ToString::to_string)).join(", ");
            let message = format!("{names} will lose its source, `{name}` of {}.", node.label());
            let remark = Remark::Sourceless { node: node.label(), receivers };
            self.warn(UnknownSlot, message, ("Give it another source, or delete it too.", remark));
        }
    }

    fn warn_of_changing_value(&mut self, at: &Inlet) {
        if !self.draft[at.node].deleted && self.draft.changes_by_itself(at.node, &at.input) {
            let message =
                format!("The next run changes `{}` of {} again.", at.input, self.label(at.node));
            let is_own = self.draft[at.node].control_mode(&at.input).is_some();
            let owner = if is_own { at.node } else { self.draft.behind(at.node, &at.input).node };
            let hint = format!(
                "To keep the value, set `{CONTROL}` of node {} to \"fixed\".",
                self.id(owner)
            );
            let remark = Remark::Fleeting { thing: self.widget_thing(at) };
            self.warn(InvalidValue, message, (&*hint, remark));
        }
    }

    /// Only those that the plan leaves open: on its own nodes, or by taking a link away.
    fn warn_of_open_inputs(&mut self, key: Key, broadcast: &[String]) {
        let node = &self.draft[key];
        let was_open = |name: &str| {
            let mut before = node.original.iter().flat_map(|original| &original.inputs);
            before.any(|input| input.name == name && input.link.is_none())
        };
        let is_required = |name: &str| node.field(name).is_some_and(|field| !field.is_optional());
        // A script that adds sockets to a series may also move their links up to close a gap.
        let may_close = |name: &str| {
            let mut added = node.sockets().filter(|it| node.field(&it.name).is_none());
            node.is_from_pack() && added.any(|it| it.link.is_some() && are_siblings(&it.name, name))
        };
        let open = node.sockets().filter(|it| it.link.is_none() && !is_broadcast(broadcast, it));
        let open = open.map(|input| &input.name);
        let open: Vec<_> = open
            .filter(|name| is_required(name) && !was_open(name))
            .map(ToString::to_string)
            .collect();
        if !open.is_empty() && self.draft.runs(key) {
            let may_close = open.iter().all(|name| may_close(name));
            let unless = if may_close { ", unless its script closes the gap" } else { "" };
            let (label, names) = (node.label(), quoted(&open, ", "));
            let message = format!("{label} is left without a link into {names}{unless}.");
            let remark = Remark::OpenInputs { node: label, inputs: open, may_close };
            self.warn(
                UnknownSlot,
                message,
                ("It cannot run until each required input is connected.", remark),
            );
        }
    }

    fn warn_of_shared_subgraphs(&mut self, touched: &[(usize, Key)]) {
        let definition = |key: Key| self.draft[key].definition.as_deref();
        let mut instances = HashMap::<_, usize>::new();
        for definition in self.draft.alive().filter_map(|(key, _)| definition(key)) {
            *instances.entry(definition).or_default() += 1;
        }
        let shared = touched.iter().filter_map(|&(step, key)| {
            let parent = self.draft[key].parent.filter(|host| !self.loaded.has(*host))?;
            let others = instances.remove(definition(parent)?)? - 1;
            (others > 0).then_some((step, parent, others))
        });
        for (step, parent, others) in shared.collect::<Vec<_>>() {
            self.step = step;
            let message = format!(
                "{} shares its insides with {others} more, which change too.",
                self.label(parent)
            );
            self.warn(
                InvalidStep,
                message,
                (
                    "Only the values on the subgraph node itself are its own.",
                    Remark::Shared { node: self.label(parent), others },
                ),
            );
        }
    }
}
