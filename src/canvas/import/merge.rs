//! A merge patch in API format, against the canvas: only what differs becomes a step.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::api::{ApiNode, Given, Patch, takes_constant};
use super::blueprint::{Feed, Look, Part, feed_constant};
use super::script::{Name, Script};
use super::source::Unreadable;
use crate::canvas::catalog::{Catalog, fields};
use crate::canvas::draft::{Draft, Inlet, Key, Outlet, Role, Supply};
use crate::canvas::graph::{Canvas, NodeId, Rect, Source};
use crate::canvas::nearest::nearest;
use crate::canvas::secret::is_secret_name;
use crate::canvas::series;
use crate::canvas::value::{has_marker, laid_over, same};

struct Merge<'a> {
    patch: &'a Patch,
    draft: &'a Draft<'a>,
    script: Script,
    /// The nodes that the patch adds, or gives another type.
    made: HashMap<&'a NodeId, Name>,
    /// The inputs that each Primitive or promoted widget gives its value to.
    readers: HashMap<Inlet, Vec<Inlet>>,
    /// The inputs and widgets that a step has dealt with.
    settled: HashSet<Inlet>,
    unlinked: Vec<Inlet>,
}

pub fn merge(patch: &Patch, canvas: &Canvas, catalog: &Catalog) -> Result<Script, Unreadable> {
    let draft = &Draft::new(canvas, catalog);
    let mut merge = Merge {
        patch,
        draft,
        script: Script::default(),
        made: HashMap::new(),
        readers: readers(draft),
        settled: HashSet::new(),
        unlinked: Vec::new(),
    };
    let (mut parts, mut kept, mut gone) = (Vec::new(), Vec::new(), Vec::new());
    for (id, node) in &patch.nodes {
        let key = draft.key(id);
        let Some(node) = node else {
            gone.extend(key);
            continue;
        };
        let new_type = node
            .node_type
            .as_deref()
            .filter(|it| key.is_none_or(|key| draft[key].node_type != *it));
        match (new_type, key) {
            (None, Some(key)) => kept.push((key, node)),
            (None, None) => {
                return Err(Unreadable(format!(
                    "There is no node {id} on the canvas. Give its `class_type` to add it, or call \
                     duddy_canvas_state with format \"api\" for the ids."
                )));
            }
            (Some(node_type), old) => {
                let part = merge.part(id, node_type, node, old, catalog);
                merge.made.insert(id, part.name());
                parts.push(part);
                gone.extend(old);
            }
        }
    }

    parts.iter().for_each(|part| part.create(catalog, &mut merge.script));
    parts.iter().for_each(|part| merge.feed(part, catalog));
    kept.into_iter().for_each(|(key, node)| merge.patch_node(key, node));
    merge.remove(&gone);
    merge.find_secrets();
    Ok(merge.script)
}

fn readers(draft: &Draft) -> HashMap<Inlet, Vec<Inlet>> {
    let mut readers = HashMap::<_, Vec<_>>::new();
    let nodes = draft.all().filter(|(key, node)| node.role == Role::Plain && draft.runs(*key));
    for (_, to) in nodes.flat_map(|(key, _)| draft.incoming(key)) {
        if let Some(Supply::Widget(owner)) = draft.supply(&to) {
            readers.entry(owner).or_default().push(to);
        }
    }
    readers
}

impl<'a> Merge<'a> {
    fn name(&self, id: &NodeId) -> Name {
        self.made.get(id).cloned().unwrap_or_else(|| Name::Id(id.clone()))
    }

    fn name_of(&self, key: Key) -> Name {
        self.name(&self.draft[key].id)
    }

    fn given(&self, at: &Inlet) -> Option<&'a Given> {
        self.patch.nodes.get(&self.draft[at.node].id)?.as_ref()?.inputs.get(&at.input)
    }

    /// A node of another type takes the old one's place, and those of its inputs that it has too.
    fn part(
        &mut self,
        id: &NodeId,
        node_type: &str,
        node: &ApiNode,
        old: Option<Key>,
        catalog: &Catalog,
    ) -> Part {
        let (draft, mut node) = (self.draft, node.clone());
        let specs = catalog.get(node_type).map_or(&[][..], |spec| &spec.inputs);
        if let Some(key) = old {
            let values =
                draft[key].widgets.iter().map(|it| (it.name.clone(), Given::Value(it.shown())));
            let links = draft.incoming(key).into_iter().map(|(from, to)| {
                (
                    to.input,
                    Given::Link(Source { node: draft[from.node].id.clone(), output: from.output }),
                )
            });
            for (name, had) in links.chain(values) {
                if fields::locate(specs, &name, &|it| node.value(it)).is_some() {
                    node.inputs.entry(name).or_insert(had);
                }
            }
        }
        let mut part = node.part(id, node_type, catalog, &mut self.script);
        part.parent = id.parent().filter(|parent| draft.key(parent).is_some()).map(Name::Id);
        part.look =
            old.map(|key| Look::of(&draft[key], Rect { size: [0.0; 2], ..draft[key].area }));
        part
    }

    fn feed(&mut self, part: &Part, catalog: &Catalog) {
        for (input, feed) in &part.inputs {
            match feed {
                Feed::Link(from) => {
                    let graph = part.id.parent().and_then(|parent| self.draft.key(&parent));
                    self.connect(from, graph, &part.name(), input);
                }
                Feed::Constant(value) => {
                    feed_constant(&part.name(), &part.id, input, value, &mut self.script)
                }
                Feed::Value(_) => {}
            }
        }
        part.set_late_values(catalog, &mut self.script);
    }

    fn patch_node(&mut self, key: Key, node: &'a ApiNode) {
        let old = &self.draft[key];
        if let Some(title) = node.title.as_ref().filter(|title| **title != old.title) {
            self.script.push_on(
                "set_node",
                self.name_of(key).arg(""),
                json!({"title": title}),
                &format!("Rename {}", old.title),
            );
        }
        let now = |name: &str| node.value(name).or_else(|| old.widget(name)?.reading.value());
        let field = |name: &str| fields::locate(old.specs(), name, &now);
        // A dynamic combo comes before its children, and an autogrow row before the next.
        let mut inputs: Vec<_> = node.inputs.iter().collect();
        inputs.sort_by_cached_key(|(name, _)| {
            let row = field(name).and_then(|it| it.row).map(|it| it.index);
            let scripted = field(name).is_none().then(|| series::split(name).map(|it| it.1));
            (name.matches('.').count(), row, scripted)
        });
        let mut switched = Vec::<String>::new();
        for (name, given) in inputs {
            let at = Inlet { node: key, input: name.clone() };
            let is_new = switched.iter().any(|prefix| name.starts_with(prefix));
            let field = field(name);
            // Its script may add a row, a socket, or a widget for one of the other values.
            let may_come = old.is_from_pack()
                && old.widget(name).is_none()
                && (node.inputs.len() > 1 || series::split(name).is_some());
            if field.is_none()
                && !may_come
                && (is_new || old.input(name).is_none() && old.widget(name).is_none())
            {
                let known =
                    old.widgets.iter().map(|it| &*it.name).chain(old.sockets().map(|it| &*it.name));
                let hint = nearest(name, known);
                self.script
                    .remark(format!("Left out: {} has no input `{name}`. {hint}", old.label()));
                continue;
            }
            match given {
                Given::Value(value) if has_marker(value) => {}
                Given::Value(value) if is_new => {
                    self.script.set_widget(&self.name_of(key), name, value)
                }
                Given::Value(value) => {
                    let is_socket = old.widget(name).is_none()
                        && field.as_ref().is_some_and(|it| takes_constant(it.spec));
                    if self.patch_value(&at, value, is_socket)
                        && field.is_some_and(|it| !it.spec.variants().is_empty())
                    {
                        switched.push(format!("{name}."));
                    }
                }
                Given::Link(from) => self.patch_link(at, from),
                Given::Null if matches!(self.draft.supply(&at), Some(Supply::Output(_))) => {
                    self.settled.insert(at.clone());
                    self.unlinked.push(at);
                }
                Given::Null => {}
            }
        }
    }

    /// Writes the value where the input gets it from. Tells whether it differs.
    fn patch_value(&mut self, at: &Inlet, value: &Value, is_socket: bool) -> bool {
        let draft = self.draft;
        let holds = |it: &Inlet| {
            draft[it.node]
                .widget(&it.input)
                .and_then(|it| it.reading.value())
                .is_some_and(|old| same(old, &laid_over(Some(old), value)))
        };
        let supply = draft.supply(at);
        let owner = match &supply {
            Some(Supply::Widget(owner)) if holds(owner) => return false,
            None if holds(at) => return false,
            // Others that get their value there, and are not given this one, must keep theirs.
            Some(Supply::Widget(owner)) => {
                let mut readers = self.readers.get(owner).into_iter().flatten();
                Some(owner).filter(|_| readers.all(|other| self.given(other) == self.given(at)))
            }
            _ => None,
        };
        let written = owner.unwrap_or(at);
        if !self.settled.insert(written.clone()) {
            return true;
        }
        let (node, name) = (&draft[written.node], self.name_of(written.node));
        if node.widget(&written.input).is_some_and(|it| draft.is_secret(written.node, it)) {
            self.script.keep_secret(value);
        }
        if owner.is_none() && is_socket {
            feed_constant(&name, &node.id, &at.input, value, &mut self.script);
            return true;
        }
        if owner.is_none() && supply.is_some() {
            self.disconnect(at);
        }
        if !holds(written) {
            self.script.set_widget(&name, &written.input, value);
        }
        true
    }

    fn patch_link(&mut self, mut at: Inlet, from: &Source) {
        let draft = self.draft;
        let outlet = draft.key(&from.node).map(|node| Outlet { node, output: from.output });
        if outlet.is_some_and(|it| {
            draft.source(&at) == Some(it) || draft.supply(&at) == Some(Supply::Output(it))
        }) {
            return;
        }
        // From outside, the link goes to the subgraph node, unless that input serves others too.
        let given = self.given(&at);
        while let Some(edge) = draft.source(&at).filter(|it| draft[it.node].role == Role::Entrance)
            && let Some(outer) = draft.across_edge(edge)
            && !from.node.as_str().starts_with(&format!("{}:", draft[outer.node].id))
            && draft.targets(edge).all(|other| *other == at || self.given(other) == given)
        {
            at = outer;
        }
        if self.settled.insert(at.clone()) {
            self.connect(from, draft[at.node].parent, &self.name_of(at.node), &at.input);
        }
    }

    /// The API format links across subgraphs; the canvas only through their slots.
    fn connect(&mut self, from: &Source, graph: Option<Key>, to: &Name, input: &str) {
        let draft = self.draft;
        let foreign = draft.key(&from.node).filter(|node| draft[*node].parent != graph);
        let slot = foreign.and_then(|node| {
            let doors = draft.all().filter(|(_, it)| {
                it.parent == graph && matches!(it.role, Role::Entrance | Role::Subgraph)
            });
            let mut slots = doors.flat_map(|(node, it)| {
                (0..it.outputs.len()).map(move |output| Outlet { node, output })
            });
            let wanted = Some(Supply::Output(Outlet { node, output: from.output }));
            slots
                .find(|slot| draft.across_edge(*slot).is_some_and(|it| draft.supply(&it) == wanted))
        });
        match slot {
            Some(slot) => self.script.connect(&self.name_of(slot.node), slot.output, to, input),
            None => self.script.connect(&self.name(&from.node), from.output, to, input),
        }
    }

    fn disconnect(&mut self, at: &Inlet) {
        let (node, title) = (self.name_of(at.node).arg("to_"), format!("Disconnect {}", at.input));
        self.script.push_on("disconnect", node, json!({"to_slot": at.input}), &title);
    }

    /// Last, since autogrow rows close up and change their names.
    fn remove(&mut self, gone: &[Key]) {
        let draft = self.draft;
        let all: HashSet<_> = gone.iter().copied().collect();
        for &key in gone {
            let Some(heir) = self.made.get(&draft[key].id) else { continue };
            let fed = draft[key]
                .feeds
                .iter()
                .filter(|(_, to)| !all.contains(&to.node) && !self.settled.contains(to));
            for (output, to) in fed {
                self.script.connect(heir, *output, &Name::Id(draft[to.node].id.clone()), &to.input);
            }
        }
        let mut unlinked = std::mem::take(&mut self.unlinked);
        draft.sort_for_removal(&mut unlinked);
        unlinked.iter().for_each(|at| self.disconnect(at));
        for node in gone.iter().map(|key| &draft[*key]) {
            let mut around = std::iter::successors(node.parent, |key| draft[*key].parent);
            if !around.any(|host| all.contains(&host)) {
                self.script.push(
                    "delete_node",
                    json!({"node_id": node.id}),
                    &format!("Delete {}", node.title),
                );
            }
        }
    }

    /// The texts of the patch that are in, or flow into, an input with a secret-like name.
    fn find_secrets(&mut self) {
        let nodes = self.patch.nodes.values().flatten();
        let mut pending: Vec<_> =
            nodes.flat_map(|node| &node.inputs).filter(|(name, _)| is_secret_name(name)).collect();
        let mut seen = HashSet::new();
        while let Some((_, given)) = pending.pop() {
            match given {
                Given::Value(value) => self.script.keep_secret(value),
                Given::Link(from) if seen.insert(&from.node) => {
                    pending.extend(
                        self.patch
                            .nodes
                            .get(&from.node)
                            .into_iter()
                            .flatten()
                            .flat_map(|it| &it.inputs),
                    );
                }
                _ => {}
            }
        }
    }
}
