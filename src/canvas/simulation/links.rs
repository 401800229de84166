//! `connect` and `disconnect`, and the making and breaking of links for other steps.

use std::collections::HashSet;

use super::{Checked, Mark, Refused, Search, Simulation};
use crate::canvas::change::{CanvasChange, LinkLoss};
use crate::canvas::draft::{Draft, Inlet, Key, Outlet, Role, Socket};
use crate::canvas::edit::NodeName;
use crate::canvas::nearest::quoted;
use crate::canvas::op::{Op, Slot};
use crate::canvas::problem::ProblemKind::{ConnectRejected, InvalidStep, UnknownSlot};
use crate::canvas::remark::Remark;
use crate::canvas::slot_type::fits;

impl Simulation<'_> {
    pub(super) fn connect(
        &mut self,
        from: &NodeName,
        output: Option<&Slot>,
        to: &NodeName,
        input: Option<&Slot>,
    ) -> Checked {
        let (from, to) = (self.node_or_edge(from), self.node_or_edge(to));
        let ends: Vec<_> = from.iter().chain(&to).copied().collect();
        let linked = self.ends(from, output, to, input).and_then(|(from, to)| self.link(from, &to));
        if linked.is_err() {
            self.unsettled.extend(ends);
        }
        linked
    }

    pub(super) fn disconnect(&mut self, to: &NodeName, input: Option<&Slot>) -> Checked {
        let node = self.node_or_edge(to)?;
        let linked: Vec<_> = self.draft.incoming(node).into_iter().map(|(_, to)| to).collect();
        let hint = match linked.is_empty() {
            true => "None of its inputs is linked.".to_owned(),
            false => format!("Linked are {}.", quoted(linked.iter().map(|to| &to.input), ", ")),
        };
        let to = match (input, linked.as_slice()) {
            (Some(slot), _) => Inlet { node, input: self.input(node, slot)? },
            (None, [only]) => only.clone(),
            (None, _) => {
                let message = format!("`disconnect` needs `to_slot` for {}.", self.label(node));
                return Err(self.refuse(UnknownSlot, message, &*hint));
            }
        };
        if !linked.contains(&to) {
            if self.unsettled.contains(&node) {
                return Err(Refused);
            }
            let message = format!("`{}` of {} has no link to remove.", to.input, self.label(node));
            return Err(self.refuse(InvalidStep, message, &*hint));
        }
        self.unlink(&to, LinkLoss::Disconnected);
        Ok(())
    }

    pub(super) fn link(&mut self, from: Outlet, to: &Inlet) -> Checked {
        let wire = self.wire(from, to);
        match wire {
            Some(_) => self.doubt_wire(from, to),
            None => self.check_link(from, to)?,
        }
        self.expect_identity(from.node);
        self.expect_input(to);
        if self.draft.source(to) == Some(from) {
            return Ok(());
        }
        self.touch(from.node);
        self.touch(to.node);
        let Socket { name, guess, .. } = self.draft.output(from).clone();
        // Some frontends reorder a subgraph's inputs as they are linked.
        let source = &self.draft[from.node];
        let is_unique = || source.outputs.iter().filter(|it| it.name == name).count() == 1;
        let by_name =
            (source.role == Role::Entrance && is_unique()).then_some(Slot::Name(name.into()));
        let output = guess.or(by_name).unwrap_or(Slot::Index(from.output));
        let connect = Op::Connect {
            from: self.id(from.node),
            output,
            to: self.id(to.node),
            input: self.slot(to),
            verbatim: self.context.as_loading,
            replaces: self.draft.source(to).is_some(),
            wire: wire.cloned(),
        };
        if let Some(link) = self.draft.describe(to) {
            self.show(CanvasChange::RemoveLink { link, cause: LinkLoss::Replaced });
        }
        match wire {
            Some(_) => self.draft.attach(from, to.clone(), Some(self.step)),
            None => self.draft.connect(from, to, self.step),
        }
        // Frontends differ in which unfit links they drop by themselves, so each is cut first.
        for lost in self.draft.lost.iter().map(|(to, _)| to.clone()).collect::<Vec<_>>() {
            self.op(Op::Disconnect { to: self.id(lost.node), input: self.slot(&lost) });
        }
        self.op(connect);
        if let Some(link) = self.draft.describe(to) {
            self.show(CanvasChange::AddLink { link });
        }
        self.show_lost_links();
        Ok(())
    }

    pub(super) fn unlink(&mut self, to: &Inlet, cause: LinkLoss) {
        self.op(Op::Disconnect { to: self.id(to.node), input: self.slot(to) });
        self.drop_link(to, cause);
    }

    /// For a link that the page removes as part of something else.
    pub(super) fn drop_link(&mut self, to: &Inlet, cause: LinkLoss) {
        let Some(link) = self.draft.describe(to) else { return };
        self.expect_input(to);
        self.touch(to.node);
        self.show(CanvasChange::RemoveLink { link, cause });
        self.draft.disconnect(to);
        self.show_lost_links();
    }

    fn show_lost_links(&mut self) {
        for (link, input) in std::mem::take(&mut self.draft.shifted) {
            self.mark(Mark::Shift(link.into(), input));
        }
        for (to, link) in std::mem::take(&mut self.draft.lost) {
            self.expect_input(&to);
            self.touch(to.node);
            self.show(CanvasChange::RemoveLink { link, cause: LinkLoss::Lost });
        }
    }

    fn slot(&self, to: &Inlet) -> Slot {
        let guess = self.draft[to.node].input(&to.input).and_then(|input| input.guess.clone());
        guess.unwrap_or_else(|| Slot::Name(to.input.clone()))
    }

    fn check_link(&mut self, from: Outlet, to: &Inlet) -> Checked {
        let (source, target) = (&self.draft[from.node], &self.draft[to.node]);
        let (output, input_type) = (self.draft.output(from), self.draft.input_type(to));
        let fault = if from.node == to.node {
            Some(("a node cannot feed itself", "Put another node of its kind after it."))
        } else if source.parent != target.parent {
            Some((
                "they are in different graphs",
                "Links cross into a subgraph only through the slots of its node. \
                 Inside node 12, those are the outputs of `12:in` and the inputs of `12:out`.",
            ))
        } else if source.role == Role::Primitive && !self.takes_primitive(to) {
            let hint = "Connect it to a widget's input, or to a reroute that already feeds one.";
            Some(("a Primitive feeds only widgets", hint))
        } else {
            None
        };
        if fault.is_none() && fits(&output.slot_type, input_type) {
            return Ok(());
        }
        let attempt = format!(
            "`{}` of {} cannot feed `{}` of {}",
            output.name,
            source.label(),
            to.input,
            target.label()
        );
        // The frontend loads such a node with its links on the wrong inputs.
        let is_newer = target.original.is_none() && target.has_unknown_option();
        if fault.is_none() && is_newer && self.context.as_loading {
            let message = format!("{attempt} in a run: the workflow is for a newer version of it.");
            let hint = "Update ComfyUI, then import the workflow again.";
            self.warn(ConnectRejected, message, (hint, Remark::Newer { node: target.label() }));
            return Ok(());
        }
        Err(match fault {
            Some((fault, hint)) => {
                self.refuse(ConnectRejected, format!("{attempt}: {fault}."), hint)
            }
            None => {
                let message = format!("{attempt}: {} does not fit {input_type}.", output.slot_type);
                self.refuse(
                    ConnectRejected,
                    message,
                    Search(|draft: &Draft| better_ends(draft, from, to)),
                )
            }
        })
    }

    fn takes_primitive(&self, to: &Inlet) -> bool {
        let node = &self.draft[to.node];
        // An import makes its links in any order, as loading does.
        if node.role == Role::Reroute {
            return self.context.as_loading || self.leads_to_widget(to.node);
        }
        let widget_types = ["INT", "FLOAT", "STRING", "BOOLEAN", "COMBO"];
        node.widget(&to.input).is_some()
            || node.spec.is_none()
            || widget_types.contains(&self.draft.input_type(to))
    }

    fn leads_to_widget(&self, reroute: Key) -> bool {
        let (mut pending, mut seen) = (vec![reroute], HashSet::from([reroute]));
        while let Some(node) = pending.pop() {
            for to in self.draft.targets(Outlet { node, output: 0 }) {
                let target = &self.draft[to.node];
                if target.widget(&to.input).is_some() {
                    return true;
                }
                if target.role == Role::Reroute && seen.insert(to.node) {
                    pending.push(to.node);
                }
            }
        }
        false
    }
}

fn better_ends(draft: &Draft, from: Outlet, to: &Inlet) -> String {
    let (given, wanted) = (&draft.output(from).slot_type, draft.input_type(to));
    let outputs = draft[from.node].outputs.iter().filter(|it| fits(&it.slot_type, wanted));
    let inputs = draft[to.node].inputs.iter().filter(|it| fits(given, &it.slot_type));
    let outputs = outputs.map(|output| format!("from_slot `{}`", output.name));
    let options: Vec<_> =
        outputs.chain(inputs.map(|it| format!("to_slot `{}`", it.name))).take(6).collect();
    if options.is_empty() {
        let search = format!("duddy_search_nodes with input_type {given} and output_type {wanted}");
        return format!("Call {search} for a node to put between them.");
    }
    format!("Use {}.", options.join(" or "))
}
