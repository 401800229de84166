//! Puts a node into the flow (`splice`), and closes the gap that one leaves (`bridge`).

use std::cmp::Reverse;

use super::{Checked, Simulation};
use crate::canvas::draft::{Inlet, Key, Outlet};
use crate::canvas::edit::NodeName;
use crate::canvas::problem::ProblemKind::ConnectRejected;
use crate::canvas::remark::Remark;
use crate::canvas::slot_type::{fits, is_any};

impl Simulation<'_> {
    pub(super) fn splice(&mut self, node: &NodeName, after: &NodeName) -> Checked {
        let (node, after) = (self.node(node), self.node_or_edge(after));
        let (node, after) = (node?, after?);
        self.expect_feeds(after);
        self.placement.note_splice(node, after);
        let outputs = (0..self.draft[after].outputs.len()).map(|output| {
            let from = Outlet { node: after, output };
            (from, self.draft.targets(from).filter(|to| to.node != node).cloned().collect())
        });
        let mut outputs: Vec<(Outlet, Vec<Inlet>)> = outputs.collect();
        // Where one input could take either, what is in use goes first.
        outputs.sort_by_key(|(_, targets)| targets.is_empty());

        let way_through = |this: &Self, from, targets: &[Inlet], used: &[Outlet], spare: &[_]| {
            let way_in = this.way_in(node, from, targets, spare)?;
            this.way_out(node, from, &way_in, used).map(|_| way_in)
        };
        let has_free_way =
            outputs.iter().any(|(from, to)| way_through(self, *from, to, &[], &[]).is_some());
        // A copy comes with the links of its original, which are not the person's to lose.
        let replaces = !has_free_way && self.draft[node].original.is_none();
        let mut spare = if replaces { self.open_inlets(node) } else { Vec::new() };

        let mut used = Vec::new();
        for (from, targets) in outputs {
            let Some(way_in) = way_through(self, from, &targets, &used, &spare) else { continue };
            spare.retain(|inlet| *inlet != way_in);
            self.link(from, &way_in)?;
            // A matched output has its type only now.
            let Some(way_out) = self.way_out(node, from, &way_in, &used) else { continue };
            used.push(way_out);
            targets.iter().try_for_each(|to| self.link(way_out, to))?;
        }
        if used.is_empty() {
            let (node, after) = (self.label(node), self.label(after));
            let message = format!("No output of {after} passes through {node}.");
            let hint =
                "A spliced node needs a free input and an output of the same type. Use `connect`.";
            return Err(self.refuse(ConnectRejected, message, hint));
        }
        Ok(())
    }

    pub(super) fn bridge(&mut self, key: Key) {
        let incoming = self.draft.incoming(key);
        for (output, to) in self.draft[key].feeds.clone() {
            let output = self.draft.output(Outlet { node: key, output });
            let passes = |(from, _): &&(Outlet, Inlet)| {
                let given = &self.draft.output(*from).slot_type;
                from.node != to.node
                    && fits(given, &output.slot_type)
                    && fits(given, self.draft.input_type(&to))
            };
            let likeness = |(_, inlet): &&(Outlet, Inlet)| {
                let is_namesake = inlet.input.eq_ignore_ascii_case(&output.name);
                let is_socket = self.draft[key].widget(&inlet.input).is_none();
                Reverse((is_namesake, is_socket, self.draft.input_type(inlet) == output.slot_type))
            };
            let is_still_fed = self.draft.source(&to).is_some_and(|from| from.node == key);
            match incoming.iter().filter(passes).min_by_key(likeness) {
                Some((from, _)) if is_still_fed => _ = self.link(*from, &to),
                Some(_) => {}
                None => {
                    let (node, target) = (self.label(key), self.label(to.node));
                    let message =
                        format!("Nothing that feeds {node} fits `{}` of {target}.", to.input);
                    let remark = Remark::OpenInputs {
                        node: target,
                        inputs: vec![to.input],
                        may_close: false,
                    };
                    self.warn(
                        ConnectRejected,
                        message,
                        ("That input is left without a link.", remark),
                    );
                }
            }
        }
    }

    /// The input of `node` that is most like the way that `from` is used now: a free one, or one
    /// whose link is `spare`.
    fn way_in(&self, node: Key, from: Outlet, targets: &[Inlet], spare: &[Inlet]) -> Option<Inlet> {
        let output = self.draft.output(from);
        let is_widget = |to: &Inlet| self.draft[node].widget(&to.input).is_some();
        let is_free = |to: &Inlet| self.draft.source(to).is_none_or(|source| source == from);
        let candidates = self.open_inlets(node).into_iter().filter(|to| {
            let wanted = self.draft.input_type(to);
            let is_needless = targets.is_empty() && is_widget(to);
            (spare.contains(to) || is_free(to)) && fits(&output.slot_type, wanted) && !is_needless
        });
        candidates.min_by_key(|to| {
            Reverse((
                self.draft.source(to) == Some(from),
                !is_widget(to),
                to.input.eq_ignore_ascii_case(&output.name),
                targets.iter().any(|target| target.input == to.input),
                !is_any(self.draft.input_type(to)),
            ))
        })
    }

    fn way_out(&self, node: Key, from: Outlet, way_in: &Inlet, used: &[Outlet]) -> Option<Outlet> {
        let given = &self.draft.output(from).slot_type;
        let outlets = (0..self.draft[node].outputs.len()).map(|output| Outlet { node, output });
        let fitting = outlets
            .filter(|it| !used.contains(it) && fits(&self.draft.output(*it).slot_type, given));
        fitting.min_by_key(|outlet| {
            let output = self.draft.output(*outlet);
            Reverse((output.name.eq_ignore_ascii_case(&way_in.input), output.slot_type == *given))
        })
    }
}
