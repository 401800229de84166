//! A saved workflow as steps: a node at a time, each subgraph's insides right after its node.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::blueprint::{Feed, Look, Part, add_frame, sources_first};
use super::script::{Name, Script};
use super::{Decoded, Frame};
use crate::canvas::catalog::{Catalog, PRIMITIVE, REROUTE};
use crate::canvas::draft::{Draft, DraftNode, Inlet, Key, Outlet, Role};
use crate::canvas::graph::{Canvas, NodeId, Reading, Target, Widget};
use crate::canvas::op::Wire;
use crate::canvas::secret::is_secret_name;
use crate::canvas::specimen::{Form, Insides, Mould};
use crate::canvas::value::has_marker;

/// What steps call the type of a subgraph node. Its own is an id that means nothing to anyone.
const SUBGRAPH: &str = "Subgraph";
/// The properties of a subgraph node that name nodes inside by id. The page translates them.
const NAMING_INSIDES: [&str; 3] =
    ["previewExposures", "proxyWidgets", "proxyWidgetErrorQuarantine"];

struct Builder<'a> {
    draft: &'a Draft<'a>,
    catalog: &'a Catalog,
    script: &'a mut Script,
    untouched: HashSet<Target>,
    forms: HashMap<NodeId, Form>,
    wires: HashMap<Target, Wire>,
    definitions: HashMap<String, Value>,
    /// For each definition, the node through which its insides were built.
    first_hosts: HashMap<&'a str, Key>,
}

pub fn build(decoded: Decoded, catalog: &Catalog, script: &mut Script) {
    let Decoded { nodes, frames, untouched, forms, wires, definitions, .. } = decoded;
    let canvas = Canvas { nodes, ..Canvas::default() };
    let draft = &Draft::new(&canvas, catalog);
    let secrets = canvas.nodes.iter().flat_map(|node| &node.widgets).filter(|it| it.is_secret());
    secrets.filter_map(|it| it.reading.value()).for_each(|value| script.keep_secret(value));

    let roots = draft.all().filter(|(_, node)| node.parent.is_none()).map(|(key, _)| key);
    Builder {
        draft,
        catalog,
        script,
        untouched: untouched.into_iter().collect(),
        forms: forms.into_iter().collect(),
        wires: wires.into_iter().collect(),
        definitions: definitions.into_iter().collect(),
        first_hosts: HashMap::new(),
    }
    .graph(&Vec::from_iter(roots));
    for Frame { group, saved } in frames {
        script.moulds.frames.insert(script.steps.len(), saved);
        add_frame(&group, script);
    }
}

/// The ref that an import gives a node of the workflow.
pub fn ref_of(node: &DraftNode) -> String {
    match node.id.parent().filter(|_| node.is_edge()) {
        Some(host) => format!("{SUBGRAPH}_{host}:{}", node.id.leaf()),
        None => format!("{}_{}", type_of(node), node.id),
    }
}

fn type_of<'n>(node: &'n DraftNode) -> &'n str {
    if node.role == Role::Subgraph { SUBGRAPH } else { &node.node_type }
}

impl<'a> Builder<'a> {
    /// Each node comes after those that feed it, so that scripts know the types on their links.
    fn graph(&mut self, members: &[Key]) {
        let draft = self.draft;
        let (edges, nodes): (Vec<Key>, Vec<Key>) =
            members.iter().partition(|key| draft[**key].is_edge());
        let index: HashMap<_, _> = nodes.iter().enumerate().map(|(at, key)| (*key, at)).collect();
        let sources = |at: usize| {
            let links = draft[nodes[at]].inputs.iter().filter_map(|input| input.link);
            links.filter_map(|from| index.get(&from.node).copied())
        };
        let (mut made, mut postponed, mut primitives) = (HashSet::new(), Vec::new(), Vec::new());
        for key in sources_first(nodes.len(), sources).into_iter().map(|at| nodes[at]) {
            let part = self.node(key);
            made.insert(key);
            for (from, to) in draft.incoming(key) {
                // A Primitive is modelled on its first link, and a reroute takes one only once it
                // feeds a widget.
                let source = &draft[from.node];
                let must_wait = source.node_type == PRIMITIVE
                    && (part.node_type == REROUTE || source.feeds.len() > 1);
                match made.contains(&from.node) && !must_wait {
                    true => self.link(from, to),
                    false => postponed.push((from, to)),
                }
            }
            if draft[key].role == Role::Primitive && !draft[key].feeds.is_empty() {
                primitives.push(part);
            }
        }
        postponed.extend(edges.into_iter().flat_map(|edge| draft.incoming(edge)));
        // A promoted widget is modelled on the first of those that it feeds.
        postponed.sort_by_cached_key(|(from, to)| {
            let rank = self.wires.get(&self.target(to)).map(|wire| wire.rank);
            (draft[from.node].role == Role::Primitive, rank)
        });
        postponed.into_iter().for_each(|(from, to)| self.link(from, to));
        primitives.iter().for_each(|part| part.set_late_values(self.catalog, self.script));
    }

    fn node(&mut self, key: Key) -> Part {
        let node = &self.draft[key];
        let mut mould = self.mould(node);
        let mut part = self.part(key, mould.is_some());
        let first = node.definition.as_deref().map(|it| *self.first_hosts.entry(it).or_insert(key));
        if let Some((mould, first)) = mould.as_mut().zip(first) {
            mould.insides = Some(self.insides(key, first));
        }
        self.script.moulds.nodes.extend(mould.map(|mould| (ref_of(node), mould)));

        // A subgraph node has its widgets only once its insides are linked.
        let promoted = if first.is_some() { std::mem::take(&mut part.inputs) } else { Vec::new() };
        part.create(self.catalog, self.script);
        if first == Some(key) {
            self.graph(&Vec::from_iter(node.children.iter().copied()));
        }
        for (name, feed) in promoted {
            if let Feed::Value(value) = feed
                && self.script.admits(&node.title, &name, &value)
            {
                self.script.set_widget(&part.name(), &name, &value);
            }
        }
        part
    }

    /// Where the file withholds a value, a node that has a type is built from its other values.
    fn mould(&mut self, node: &DraftNode) -> Option<Mould> {
        let (mut form, shape) = (self.forms.remove(&node.id)?, node.original?.clone());
        if has_marker(&form.saved) {
            if !shape.is_placeholder && node.role != Role::Subgraph {
                return None;
            }
            self.script
                .remark(format!("Left blank: the workflow withholds values of {}.", node.title));
            blank_markers(&mut form.saved);
        }
        Some(Mould { form, shape, insides: None })
    }

    fn part(&mut self, key: Key, is_loaded: bool) -> Part {
        let (draft, script) = (self.draft, &mut *self.script);
        let node = &draft[key];
        let mut part = Part::new(node.id.clone(), type_of(node), Some(node.title.to_string()));
        part.parent = node.parent.map(|host| Name::Ref(ref_of(&draft[host])));
        part.look = Some(Look::of(node, node.area));
        for (name, value) in node.settings.iter().filter_map(|(name, it)| Some((name, it.value()?)))
        {
            if is_secret_name(name) {
                script.keep_secret(value);
            }
            let names_insides = node.role == Role::Subgraph && NAMING_INSIDES.contains(&&**name);
            if !names_insides && script.admits(&part.node_type, name, value) {
                part.settings.insert(name.clone(), value.clone());
            }
        }
        for Widget { name, reading, .. } in node.widgets.iter().filter(|_| !node.is_placeholder) {
            // Loading brings the value of a linked widget too, but no run uses it.
            let at = Inlet { node: key, input: name.clone() };
            let is_idle = is_loaded && draft.supply(&at).is_some();
            if is_idle
                || self.untouched.contains(&Target { node: node.id.clone(), input: at.input })
            {
                continue;
            }
            match reading {
                Reading::Value(value) => {
                    part.inputs.push((name.clone(), Feed::Value(value.clone())))
                }
                _ if is_loaded => {}
                _ => script.remark(format!(
                    "Left out: `{name}` of {}, which JSON cannot hold.",
                    node.title
                )),
            }
        }
        part
    }

    fn insides(&self, host: Key, first: Key) -> Insides {
        let draft = self.draft;
        let definition = draft[host].definition.as_ref().and_then(|id| self.definitions.get(id));
        let edges = [Role::Entrance, Role::Exit].into_iter().filter_map(|it| draft.edge(host, it));
        let pairs = draft.family(host).into_iter().zip(draft.family(first));
        let twins = pairs.filter(|(own, twin)| own != twin && !draft[*own].is_edge());
        Insides {
            definition: definition.cloned().unwrap_or_default(),
            edges: edges.filter_map(|edge| draft[edge].original.cloned()).collect(),
            twins: twins.map(|(own, twin)| (ref_of(&draft[own]), ref_of(&draft[twin]))).collect(),
        }
    }

    fn link(&mut self, from: Outlet, to: Inlet) {
        let (source, target) = (&self.draft[from.node], &self.draft[to.node]);
        if from.node == to.node || source.is_edge() && target.is_edge() {
            let (input, title) = (&to.input, &target.title);
            let remark =
                format!("Left out: the link into `{input}` of {title}, which passes no node.");
            return self.script.remark(remark);
        }
        let (step, wire) = (self.script.steps.len(), self.wires.remove(&self.target(&to)));
        self.script.moulds.wires.extend(wire.map(|wire| (step, wire)));
        let [source, target] = [source, target].map(|node| Name::Ref(ref_of(node)));
        self.script.connect(&source, from.output, &target, &to.input);
    }

    fn target(&self, to: &Inlet) -> Target {
        Target { node: self.draft[to.node].id.clone(), input: to.input.clone() }
    }
}

fn blank_markers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(blank_markers),
        Value::Object(fields) => fields.values_mut().for_each(blank_markers),
        text if has_marker(text) => *text = json!(""),
        _ => {}
    }
}
