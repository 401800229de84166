//! From slots as an agent names them, or leaves them out, to the two ends of a link.

use super::{Checked, Refused, Search, Simulation};
use crate::canvas::catalog::fields::brought_by;
use crate::canvas::draft::{Draft, DraftNode, Inlet, Key, Outlet, Role, Socket, Stirring};
use crate::canvas::nearest::{likely, nearest, quoted};
use crate::canvas::op::Slot;
use crate::canvas::problem::ProblemKind::{self, ConnectRejected, UnknownSlot};
use crate::canvas::remark::Remark;
use crate::canvas::series;
use crate::canvas::slot_type::{ANY, fits, is_any};

impl Simulation<'_> {
    pub(super) fn ends(
        &mut self,
        from: Checked<Key>,
        output: Option<&Slot>,
        to: Checked<Key>,
        input: Option<&Slot>,
    ) -> Checked<(Outlet, Inlet)> {
        if let (Ok(from), Ok(to)) = (&from, &to)
            && let Some(ends) = self.through_new_edge_slot(*from, output, *to, input)
        {
            return ends;
        }
        let outputs = from.and_then(|node| self.outlets(node, output));
        let inputs = to.and_then(|node| self.inlets(node, input));
        let (outputs, inputs) = (outputs?, inputs?);
        if let ([from], [to]) = (outputs.as_slice(), inputs.as_slice()) {
            return Ok((*from, to.clone()));
        }

        let mut pairs = Vec::new();
        for from in &outputs {
            let given = &self.draft.output(*from).slot_type;
            for to in inputs.iter().filter(|to| fits(given, self.draft.input_type(to))) {
                let is_vague = is_any(given) || is_any(self.draft.input_type(to));
                let is_widget = self.draft[to.node].widget(&to.input).is_some();
                pairs.push(((is_vague, is_widget), *from, to));
            }
        }
        let best = pairs.iter().map(|(rank, ..)| *rank).min();
        pairs.retain(|(rank, ..)| Some(*rank) == best);
        let (source, target) = (self.label(outputs[0].node), self.label(inputs[0].node));
        match pairs.as_slice() {
            [(_, from, to)] => Ok((*from, (*to).clone())),
            [] => {
                let given = types(outputs.iter().map(|from| &*self.draft.output(*from).slot_type));
                let taken = types(inputs.iter().map(|to| self.draft.input_type(to)));
                let message =
                    format!("Nothing fits: {source} gives {given}, and {target} takes {taken}.");
                let hint = "duddy_search_nodes finds a node to put between them by input_type and output_type.";
                Err(self.refuse(ConnectRejected, message, hint))
            }
            _ => {
                let pair = |(_, from, to): &(_, Outlet, &Inlet)| {
                    format!("`{}` → `{}`", self.draft.output(*from).name, to.input)
                };
                let pairs: Vec<_> = pairs.iter().take(8).map(pair).collect();
                let hint = format!("Give from_slot and to_slot: {}.", pairs.join(", or "));
                let message = format!("More than one link fits from {source} to {target}.");
                Err(self.refuse(UnknownSlot, message, &*hint))
            }
        }
    }

    /// The name of the input that `slot` stands for.
    pub(super) fn input(&mut self, key: Key, slot: &Slot) -> Checked<String> {
        if let (true, Slot::Name(name)) = (self.context.as_loading, slot)
            && self.draft[key].input(name).is_none()
        {
            self.draft.grow_to(&Inlet { node: key, input: name.clone() });
        }
        if matches!(slot, Slot::Name(name) if self.draft[key].input(name).is_none()) {
            self.rehearse(key);
        }
        let node = &self.draft[key];
        let found = match slot {
            Slot::Index(index) => input_at(node, *index),
            Slot::Name(name) => by_name(node.inputs.iter().map(|it| &*it.name), name)
                .map(|index| node.inputs[index].name.to_string())
                .or_else(|| self.free_row(key, name))
                .or_else(|| input_at(node, name.parse().ok()?))
                .or_else(|| renamed(node, node.sockets(), name).map(|(_, it)| it.name.to_string())),
        };
        if let Some(name) = found {
            return Ok(name);
        }
        let names: Vec<_> = node.inputs.iter().map(|input| input.name.to_string()).collect();
        let name = self.unlisted(key, UnknownSlot, "input", slot, &names)?;
        self.draft[key]
            .inputs
            .push(Socket { guess: Some(slot.clone()), ..Socket::new(name.clone(), ANY) });
        Ok(name)
    }

    /// The first empty input of an autogrow group.
    fn free_row(&self, key: Key, group: &str) -> Option<String> {
        let node = &self.draft[key];
        let in_group =
            |name: &str| node.field(name).and_then(|it| it.row).is_some_and(|it| it.group == group);
        let free = node.inputs.iter().find(|input| input.link.is_none() && in_group(&input.name));
        free.map(|input| input.name.to_string())
    }

    /// The inputs that a link could take, with one row for each autogrow group.
    pub(super) fn open_inlets(&self, key: Key) -> Vec<Inlet> {
        let node = &self.draft[key];
        let stands_for_its_group =
            |input: &&Socket| match node.field(&input.name).and_then(|it| it.row) {
                Some(row) => self.free_row(key, &row.group).is_some_and(|free| free == input.name),
                None => true,
            };
        let inputs = node.inputs.iter().filter(stands_for_its_group);
        inputs.map(|input| Inlet { node: key, input: input.name.to_string() }).collect()
    }

    /// Deals with a slot or widget that the node is not known to have. Where a script may add it,
    /// the step goes on with a warning, and gets the name to use.
    pub(super) fn unlisted(
        &mut self,
        key: Key,
        kind: ProblemKind,
        what: &str,
        slot: &Slot,
        known: &[String],
    ) -> Checked<String> {
        let name = match slot {
            Slot::Name(name) => name.clone(),
            Slot::Index(index) => index.to_string(),
        };
        let (node, label) = (&self.draft[key], self.label(key));
        let is_opaque = node.spec.is_none() && !node.is_observed && node.role == Role::Plain;
        if is_opaque {
            return Ok(name);
        }
        if self.foresight.is_on() && node.awaits_pack() {
            self.put_off(kind, &format!("{label} has no {what} `{name}`."));
            return Ok(name);
        }
        let may_come_later = node.field(&name).is_some_and(|field| field.row.is_some())
            || brought_by(node.specs(), &name).is_some();
        let may_change = may_come_later || node.spec.is_none() || node.role == Role::Primitive;
        if may_change && self.unsettled.contains(&key) {
            return Err(Refused);
        }
        let is_sibling = known.iter().any(|other| series::are_siblings(other, &name));
        let Stirring { is_relinked, is_pressed, .. } = node.stirring;
        if node.is_from_pack() && is_sibling && what != "widget" {
            // With no button to do it, a script adds the next socket as the last one is linked.
            if is_pressed || self.context.as_loading || is_relinked && node.buttons.is_empty() {
                return Ok(name);
            }
            if !node.buttons.is_empty() && !is_relinked {
                let buttons = quoted(node.buttons, " or ");
                let hint = format!("A `press` of {buttons} before this step may add it.");
                return Err(self.refuse(kind, format!("{label} has no {what} `{name}`."), &*hint));
            }
        }
        let is_slip = || {
            let near = likely(&name, known.iter().map(String::as_str));
            may_come_later
                || !near.is_empty() && !near.iter().any(|it| series::are_siblings(it, &name))
        };
        if node.is_from_pack() && is_pressed && !is_slip() {
            return Ok(name);
        }
        if self.context.as_loading
            || node.is_scripted() && self.touched.contains_key(&key) && !is_slip()
        {
            let message = format!("{label} has no {what} `{name}` unless its own script adds one.");
            let remark = Remark::Unlisted { node: label, name: name.clone() };
            self.warn(kind, message, ("The step fails if the page finds none.", remark));
            return Ok(name);
        }
        let message = match what {
            "widget" => format!("`{name}` is an unknown widget of {label}."),
            _ => format!("{label} has no {what} `{name}`."),
        };
        Err(self.refuse(
            kind,
            message,
            Search(|draft: &Draft| hint(&draft[key], what, &name, known)),
        ))
    }

    fn output(&mut self, key: Key, slot: &Slot) -> Checked<Outlet> {
        let outputs = &self.draft[key].outputs;
        if match slot {
            Slot::Index(index) => *index >= outputs.len(),
            Slot::Name(name) => outputs.iter().all(|output| output.name != *name),
        } {
            self.rehearse(key);
        }
        let outputs = &self.draft[key].outputs;
        let at = |index: usize| outputs.get(index).filter(|it| it.guess.is_none()).map(|_| index);
        let guessed = outputs.iter().position(|output| output.guess.as_ref() == Some(slot));
        let found = guessed.or_else(|| match slot {
            Slot::Index(index) => at(*index),
            Slot::Name(name) => by_name(outputs.iter().map(|it| &*it.name), name)
                .or_else(|| only(outputs.iter().map(|it| it.slot_type.eq_ignore_ascii_case(name))))
                .or_else(|| at(name.parse().ok()?))
                .or_else(|| renamed(&self.draft[key], outputs.iter(), name).map(|(at, _)| at)),
        });
        if let Some(output) = found {
            return Ok(Outlet { node: key, output });
        }
        let names: Vec<_> = outputs.iter().map(|output| output.name.to_string()).collect();
        let name = self.unlisted(key, UnknownSlot, "output", slot, &names)?;
        self.draft[key]
            .outputs
            .push(Socket { guess: Some(slot.clone()), ..Socket::new(name.clone(), ANY) });
        Ok(Outlet { node: key, output: names.len() })
    }

    /// At least one.
    fn outlets(&mut self, node: Key, slot: Option<&Slot>) -> Checked<Vec<Outlet>> {
        match (slot, self.draft[node].outputs.len()) {
            (None, count @ 1..) => Ok((0..count).map(|output| Outlet { node, output }).collect()),
            _ => Ok(vec![self.output(node, slot.unwrap_or(&Slot::Index(0)))?]),
        }
    }

    /// At least one.
    fn inlets(&mut self, node: Key, slot: Option<&Slot>) -> Checked<Vec<Inlet>> {
        let open = if slot.is_none() { self.open_inlets(node) } else { Vec::new() };
        if !open.is_empty() {
            return Ok(open);
        }
        Ok(vec![Inlet { node, input: self.input(node, slot.unwrap_or(&Slot::Index(0)))? }])
    }

    /// A name that the edge of a subgraph lacks gives the subgraph a new input or output.
    fn through_new_edge_slot(
        &mut self,
        from: Key,
        output: Option<&Slot>,
        to: Key,
        input: Option<&Slot>,
    ) -> Option<Checked<(Outlet, Inlet)>> {
        let new_name = |slot: Option<&Slot>, slots: &[Socket]| match slot? {
            Slot::Name(name) if name.parse::<usize>().is_err() => {
                slots.iter().all(|it| it.name != *name).then(|| name.clone())
            }
            _ => None,
        };
        let (source, target) = (&self.draft[from], &self.draft[to]);
        if let (Role::Entrance, Some(name)) = (source.role, new_name(output, &source.outputs)) {
            return Some(self.input(to, input.unwrap_or(&Slot::Index(0))).map(|input| {
                let to = Inlet { node: to, input };
                let from =
                    Outlet { node: from, output: self.draft.open_entrance(from, &name, &to) };

                (from, to)
            }));
        }
        let name = new_name(input, &target.inputs).filter(|_| target.role == Role::Exit)?;
        Some(self.output(from, output.unwrap_or(&Slot::Index(0))).map(|from| {
            self.draft.open_exit(to, &name, from);
            (from, Inlet { node: to, input: name })
        }))
    }
}

/// The exact name; else the only one in another letter case, or without its group's prefix.
pub(super) fn by_name<'n>(
    names: impl Iterator<Item = &'n str> + Clone,
    name: &str,
) -> Option<usize> {
    let is_short_for =
        |full: &str| full.strip_suffix(name).is_some_and(|group| group.ends_with('.'));
    (names.clone().position(|known| known == name))
        .or_else(|| only(names.clone().map(|known| known.eq_ignore_ascii_case(name))))
        .or_else(|| only(names.map(is_short_for)).filter(|_| !name.is_empty()))
}

/// A script that passes data on calls its one socket by the type that it carries, or else `*`.
fn renamed<'s>(
    node: &DraftNode,
    sockets: impl Iterator<Item = &'s Socket<'s>>,
    name: &str,
) -> Option<(usize, &'s Socket<'s>)> {
    let is_stirred = node.stirring.is_relinked || node.stirring.is_retyped;
    let is_type = name == ANY || !name.is_empty() && !name.contains(char::is_lowercase);
    let mut sockets = sockets.enumerate().filter(|_| node.is_from_pack() && is_stirred && is_type);
    sockets.next().filter(|_| sockets.next().is_none())
}

fn only(matches: impl Iterator<Item = bool>) -> Option<usize> {
    let mut found = matches.enumerate().filter_map(|(index, matches)| matches.then_some(index));
    found.next().filter(|_| found.next().is_none())
}

/// Counts in the catalog's order, which is the same on every frontend, then the inputs beyond it.
fn input_at(node: &DraftNode, index: usize) -> Option<String> {
    let fields = node.listed_fields();
    let listed: Vec<_> = fields.iter().map(|field| &*field.name).collect();
    let known = node.inputs.iter().filter(|input| input.guess.is_none()).map(|input| &*input.name);
    let name = listed.iter().copied().chain(known.filter(|name| !listed.contains(name))).nth(index);
    let guessed = || node.inputs.iter().find(|input| input.guess == Some(Slot::Index(index)));
    name.and_then(|name| node.input(name)).or_else(guessed).map(|input| input.name.to_string())
}

fn hint(node: &DraftNode, what: &str, name: &str, known: &[String]) -> String {
    if what == "widget" && node.is_placeholder {
        "It is a placeholder, whose values cannot be set until its pack is installed.".into()
    } else if what == "widget" && node.input(name).is_some() {
        format!("`{name}` is a socket: connect something to it.")
    } else if what == "widget" && node.role == Role::Primitive && known.is_empty() {
        "A Primitive gets its widget from what it feeds: connect it first.".into()
    } else if what != "output" && node.field(name).is_some_and(|field| field.row.is_some()) {
        format!("Each row appears when the one before is connected. {}", nearest("", known))
    } else if let Some((combo, option)) =
        brought_by(node.specs(), name).filter(|_| what != "output")
    {
        format!("Set `{combo}` first, to an option that has it, such as {option:?}.")
    } else {
        nearest(name, known)
    }
}

fn types<'t>(types: impl Iterator<Item = &'t str>) -> String {
    let distinct: indexmap::IndexSet<_> = types.collect();
    Vec::from_iter(distinct).join(" or ")
}
