//! What a linked input gets when the graph runs, by the frontend's own rules.

use std::collections::HashSet;

use super::{Draft, Inlet, Key, Outlet, Role};
use crate::canvas::graph::Mode;
use crate::canvas::slot_type::{fits, is_any};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Supply {
    Output(Outlet),
    /// The widget of a subgraph node or of a Primitive.
    Widget(Inlet),
}

impl Draft<'_> {
    /// Follows a link past reroutes, bypassed nodes and the edges of subgraphs.
    pub fn supply(&self, to: &Inlet) -> Option<Supply> {
        let (mut at, mut wanted) = (to.clone(), self.input_type(to));
        let mut seen = HashSet::new();
        loop {
            let from = self.source(&at).filter(|from| seen.insert(*from))?;
            let node = &self[from.node];
            let keeps_type = matches!(node.role, Role::Reroute | Role::Subgraph);
            at = match (node.mode, node.role) {
                (_, Role::Primitive) => return self.widget_at(from.node, "value"),
                (Mode::Muted, _) => return None,
                (Mode::Bypassed, _) => self.nth_input(from.node, self.bypass(from, wanted)?)?,
                (_, Role::Reroute) => self.nth_input(from.node, 0)?,
                (_, Role::Entrance | Role::Subgraph) => self.across_edge(from)?,
                _ => return Some(Supply::Output(from)),
            };
            if node.role == Role::Entrance && self.source(&at).is_none() {
                return self.widget_at(at.node, &at.input);
            }
            if !keeps_type || node.mode == Mode::Bypassed {
                wanted = self.input_type(&at);
            }
        }
    }

    /// The input on the other side of a subgraph's edge, if this output is on one.
    pub fn across_edge(&self, from: Outlet) -> Option<Inlet> {
        let other_side = match self[from.node].role {
            Role::Entrance => self[from.node].parent,
            Role::Subgraph => self.edge(from.node, Role::Exit),
            _ => None,
        };
        self.nth_input(other_side?, from.output)
    }

    fn nth_input(&self, node: Key, index: usize) -> Option<Inlet> {
        Some(Inlet { node, input: self[node].inputs.get(index)?.name.to_string() })
    }

    fn widget_at(&self, node: Key, name: &str) -> Option<Supply> {
        self[node].widget(name).map(|_| Supply::Widget(Inlet { node, input: name.to_owned() }))
    }

    /// The input that a bypassed node hands on: the one opposite if it fits, else the first that does.
    fn bypass(&self, from: Outlet, wanted: &str) -> Option<usize> {
        let (inputs, given) = (&self[from.node].inputs, &self.output(from).slot_type);
        let suits = |slot_type: &str| fits(slot_type, wanted) && fits(slot_type, given);
        match inputs.get(from.output) {
            Some(opposite) if is_any(wanted) || suits(&opposite.slot_type) => Some(from.output),
            _ if is_any(wanted) => Some(0),
            _ => (inputs.iter().position(|input| input.slot_type == wanted))
                .or_else(|| inputs.iter().position(|input| suits(&input.slot_type))),
        }
    }
}
