//! What the frontend does by itself when a link comes or goes: autogrow inputs gain and close up
//! rows, matched slots and reroutes take on types, and a Primitive mirrors its target.

use std::collections::HashSet;

use super::node::controls;
use super::{Draft, Inlet, Key, Outlet, Role, Socket};
use crate::canvas::catalog::fields::Row;
use crate::canvas::catalog::spec::InputKind;
use crate::canvas::graph::Widget;
use crate::canvas::slot_type::{self, ANY};

impl<'a> Draft<'a> {
    pub fn connect(&mut self, from: Outlet, to: &Inlet, step: usize) {
        let replaced = self.detach(to);
        self.attach(from, to.clone(), Some(step));
        match replaced {
            Some(former) => self.refit_primitive(former.node),
            None => {
                self.grow(to);
                self[to.node].loosen(false);
            }
        }
        for end in [from.node, to.node] {
            self[end].stirring.is_relinked = true;
        }
        self.refit_primitive(from.node);
        if self[from.node].role == Role::Reroute {
            self.keep_one_type(from, to);
        }
        self.retype(to.node);
    }

    pub fn disconnect(&mut self, to: &Inlet) {
        if self.unplug(to) {
            self.retype(to.node);
        }
    }

    fn unplug(&mut self, to: &Inlet) -> bool {
        let Some(from) = self.detach(to) else { return false };
        self.refit_primitive(from.node);
        self.close_up(to);
        self[to.node].stirring.is_relinked = true;
        self[to.node].loosen(true);
        true
    }

    /// Drops links as the page would. Rows close up as they go, so the last goes first.
    fn lose(&mut self, mut inlets: Vec<Inlet>) {
        self.sort_for_removal(&mut inlets);
        for to in inlets {
            self.lost.extend(self.describe(&to).map(|link| (to.clone(), link)));
            self.unplug(&to);
        }
    }

    /// Orders inputs so that emptying one renames none of those after it.
    pub fn sort_for_removal(&self, inlets: &mut [Inlet]) {
        inlets.sort_by_cached_key(|to| {
            let row = self[to.node].field(&to.input).and_then(|field| field.row);
            (to.node, std::cmp::Reverse(row.map(|row| row.index)))
        });
    }

    /// Adds the rows up to this input's, as loading a workflow with a link into it does.
    pub fn grow_to(&mut self, to: &Inlet) {
        let Some(row) = self[to.node].field(&to.input).and_then(|field| field.row) else { return };
        (0..row.index).for_each(|index| self.grow_after(to.node, &row.at(index)));
    }

    fn grow(&mut self, to: &Inlet) {
        if let Some(row) = self[to.node].field(&to.input).and_then(|field| field.row) {
            self.grow_after(to.node, &row);
        }
    }

    fn grow_after(&mut self, key: Key, row: &Row<'a>) {
        let node = &mut self[key];
        let next: Vec<_> = row.at(row.index + 1).fields().collect();
        let is_last = next.iter().all(|field| node.input(&field.name).is_none());
        if is_last && row.index + 1 < row.autogrow.max {
            let prefix = format!("{}.", row.group);
            let last = node.inputs.iter().rposition(|input| input.name.starts_with(&prefix));
            node.insert_fields(next, last.map_or(0, |last| last + 1), node.widgets.len());
        }
    }

    fn close_up(&mut self, emptied: &Inlet) {
        let key = emptied.node;
        let Some(row) = self[key].field(&emptied.input).and_then(|field| field.row) else { return };
        if row.index + 1 < row.autogrow.min {
            return;
        }
        let inlets =
            |row: Row| row.fields().map(|it| Inlet { node: key, input: it.name }).collect();
        let rows = (0..row.autogrow.max).map(|index| inlets(row.at(index)));
        let exists = |row: &Vec<Inlet>| row.iter().all(|to| self[key].input(&to.input).is_some());
        let rows: Vec<Vec<Inlet>> = rows.take_while(exists).collect();
        for pair in rows.get(row.index..).unwrap_or_default().windows(2) {
            for (to, donor) in pair[0].iter().zip(&pair[1]) {
                self.detach(to);
                self.shifted.extend(self.describe(donor).map(|link| (link, to.input.clone())));
                if let Some(from) = self.detach(donor) {
                    self.attach(from, to.clone(), None);
                }
            }
        }
        let used = rows.iter().rposition(|row| row.iter().any(|to| self.source(to).is_some()));
        let kept = used.map_or(0, |last| last + 1).max(row.autogrow.min) + 1;
        for spare in rows.iter().skip(kept).flatten() {
            self[key].inputs.retain(|input| input.name != spare.input);
            self[key].widgets.to_mut().retain(|widget| widget.name != spare.input);
        }
    }

    /// Passes a change of type downstream, dropping the links that no longer fit.
    fn retype(&mut self, start: Key) {
        let mut pending = vec![start];
        // Types could chase each other round a loop of links.
        let mut taken = HashSet::new();
        while let Some(node) = pending.pop() {
            for (output, new_type) in self.derive_types(node) {
                let from = Outlet { node, output };
                if self.output(from).slot_type == new_type
                    || !taken.insert((from, new_type.clone()))
                {
                    continue;
                }
                pending.extend(self.targets(from).map(|to| to.node));
                let misfits = self
                    .targets(from)
                    .filter(|to| !slot_type::fits(&new_type, self.input_type(to)));
                self.lose(misfits.cloned().collect());
                self[node].outputs[output].slot_type = new_type.into();
            }
        }
    }

    /// Narrows the node's matched inputs, and gives the types that its outputs should have.
    fn derive_types(&mut self, key: Key) -> Vec<(usize, String)> {
        let node = &self[key];
        let fed = |input: &Socket| input.link.map_or(ANY, |from| &self.output(from).slot_type);
        if node.role == Role::Reroute {
            let through = node.inputs.first().filter(|_| !node.outputs.is_empty());
            return through.map(|input| (0, fed(input).to_owned())).into_iter().collect();
        }
        let matched = node.inputs.iter().enumerate().filter_map(|(index, input)| {
            let spec = node.field(&input.name)?.spec;
            let InputKind::Matched { group } = &spec.kind else { return None };
            Some((index, group, spec.slot_type.as_str(), fed(input)))
        });
        let matched: Vec<_> = matched.collect();
        let fed_to = |group: &String, except: Option<usize>| {
            let members = matched.iter().filter(|it| it.1 == group && Some(it.0) != except);
            members.map(|it| it.3).collect::<Vec<_>>()
        };
        let narrowed = matched.iter().filter_map(|&(index, group, allowed, _)| {
            Some((
                index,
                slot_type::common(fed_to(group, Some(index)).into_iter().chain([allowed]))?,
            ))
        });
        let narrowed: Vec<_> = narrowed.collect();
        let specs = node.spec.iter().flat_map(|spec| &spec.outputs).take(node.outputs.len());
        let outputs = specs.enumerate().filter_map(|(index, output)| {
            Some((index, slot_type::common(fed_to(output.matches.as_ref()?, None))?))
        });
        let outputs = outputs.collect();
        for (index, slot_type) in narrowed {
            self[key].inputs[index].slot_type = slot_type.into();
        }
        outputs
    }

    /// A reroute that nothing feeds takes any target, and lets go of those of another type.
    fn keep_one_type(&mut self, from: Outlet, newest: &Inlet) {
        let wanted = self.input_type(newest);
        if !slot_type::is_any(&self.output(from).slot_type) || slot_type::is_any(wanted) {
            return;
        }
        // A link into a matched input has its source's type, which here is any.
        let is_matched = |to: &Inlet| {
            self[to.node]
                .field(&to.input)
                .is_some_and(|it| matches!(it.spec.kind, InputKind::Matched { .. }))
        };
        let differs = |other: &str| !slot_type::is_any(other) && other != wanted;
        if self.targets(from).any(|to| differs(self.input_type(to)) && !is_matched(to)) {
            let others: Vec<_> = self.targets(from).filter(|to| *to != newest).cloned().collect();
            self.lose(others.clone());
            others.iter().for_each(|to| self.retype(to.node));
        }
    }

    /// A Primitive has widgets only while it feeds something, and takes them from its first target.
    fn refit_primitive(&mut self, key: Key) {
        if self[key].role != Role::Primitive {
            return;
        }
        let Some(first) = self.targets(Outlet { node: key, output: 0 }).next() else {
            self[key].widgets.to_mut().clear();
            self[key].outputs = vec![Socket::new("connect to widget input", ANY)];
            return;
        };
        if !self[key].widgets.is_empty() {
            return;
        }
        let inner = self.behind(first.node, &first.input);
        let slot_type = self.input_type(&inner);
        let output = Socket::new(slot_type.to_owned(), slot_type.to_owned());
        let mirrored =
            self[first.node].widget(&first.input).or(self[inner.node].widget(&inner.input));
        let mut widgets: Vec<_> =
            mirrored.iter().map(|it| Widget { name: "value".into(), ..(*it).clone() }).collect();
        if let Some(kind @ ("number" | "combo")) = mirrored.map(|it| it.widget_type.as_str()) {
            let field = self[inner.node].field(&inner.input);
            let mode = field.and_then(|field| field.spec.widget()?.control.as_deref());
            widgets.extend(controls(mode.unwrap_or("fixed"), kind == "combo", 1));
        }
        (self[key].outputs, self[key].widgets) = (vec![output], widgets.into());
    }
}
