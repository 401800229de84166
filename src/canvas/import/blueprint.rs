//! One flat graph that is to be built, and the order in which the frontend lets it be.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::script::{Name, Script};
use crate::canvas::catalog::spec::{Domain, InputSpec};
use crate::canvas::catalog::{Catalog, NodeType, PRIMITIVE, REROUTE, fields};
use crate::canvas::draft::DraftNode;
use crate::canvas::edit::is_color;
use crate::canvas::graph::{Group, Mode, NodeId, Rect, Source};
use crate::canvas::secret::is_secret_name;
use crate::canvas::slot_type::fits;

pub struct Blueprint {
    pub parts: Vec<Part>,
}

/// A node that is to be made.
pub struct Part {
    /// Its id in the workflow.
    pub id: NodeId,
    pub node_type: String,
    pub title: Option<String>,
    /// The subgraph node that it goes into.
    pub parent: Option<Name>,
    /// A linked widget is here twice: it keeps its own value.
    pub inputs: Vec<(String, Feed)>,
    pub settings: Map<String, Value>,
    pub look: Option<Look>,
}

pub enum Feed {
    Value(Value),
    Link(Source),
    /// A value for an input that has no widget.
    Constant(Value),
}

pub struct Look {
    pub area: Rect,
    pub mode: Mode,
    pub collapsed: bool,
    pub color: Option<String>,
    pub bgcolor: Option<String>,
}

impl Blueprint {
    /// Each node comes after those that feed it, so that types which follow a link are known in time.
    pub fn build(&self, catalog: &Catalog, script: &mut Script) {
        let index = self.index();
        let mut made = vec![false; self.parts.len()];
        let mut postponed = Vec::new();
        let sources = |at: usize| {
            self.parts[at].links().filter_map(|(_, from)| index.get(&from.node).copied())
        };
        for at in sources_first(self.parts.len(), sources) {
            let part = &self.parts[at];
            part.create(catalog, script);
            made[at] = true;
            for (input, feed) in &part.inputs {
                match feed {
                    Feed::Link(from) => {
                        let Some(&source) = index.get(&from.node) else { continue };
                        // A reroute takes a Primitive only once it feeds a widget.
                        let must_wait =
                            part.node_type == REROUTE && self.parts[source].node_type == PRIMITIVE;
                        let link = (self.parts[source].name(), from.output, part.name(), input);
                        match made[source] && !must_wait {
                            true => script.connect(&link.0, link.1, &link.2, link.3),
                            false => postponed.push(link),
                        }
                    }
                    Feed::Constant(value) => {
                        feed_constant(&part.name(), &part.id, input, value, script)
                    }
                    Feed::Value(_) => {}
                }
            }
        }
        for (from, output, to, input) in postponed {
            script.connect(&from, output, &to, input);
        }
        let feeding: HashSet<_> =
            self.parts.iter().flat_map(Part::links).map(|(_, from)| &from.node).collect();
        for part in self
            .parts
            .iter()
            .filter(|part| part.node_type != PRIMITIVE || feeding.contains(&part.id))
        {
            part.set_late_values(catalog, script);
        }
    }

    fn index(&self) -> HashMap<&NodeId, usize> {
        self.parts.iter().enumerate().map(|(at, part)| (&part.id, at)).collect()
    }

    /// A text is secret if its input's name says so, or if it flows into such an input.
    pub fn find_secrets(&self, catalog: &Catalog, script: &mut Script) {
        let index = self.index();
        let inputs =
            |at: usize| self.parts[at].inputs.iter().map(move |(name, feed)| (at, name, feed));
        let mut pending: Vec<_> = (0..self.parts.len())
            .flat_map(inputs)
            .filter(|(_, name, _)| is_secret_name(name))
            .collect();
        let mut seen = HashSet::new();
        while let Some((at, name, feed)) = pending.pop() {
            let field = self.parts[at].field(catalog, name);
            if field.is_some_and(|field| !fits(&field.spec.slot_type, "STRING")) {
                continue;
            }
            match feed {
                Feed::Value(value) | Feed::Constant(value) => script.keep_secret(value),
                Feed::Link(from) => {
                    let source = index.get(&from.node).filter(|source| seen.insert(**source));
                    pending.extend(source.into_iter().flat_map(|source| inputs(*source)));
                }
            }
        }
    }
}

/// The numbers below `count`, each after its `sources` unless they form a loop.
pub fn sources_first<I: Iterator<Item = usize>>(
    count: usize,
    sources: impl Fn(usize) -> I,
) -> Vec<usize> {
    let (mut order, mut seen) = (Vec::new(), HashSet::new());
    for start in 0..count {
        let mut path = Vec::from_iter(seen.insert(start).then(|| (start, sources(start))));
        while let Some((at, rest)) = path.last_mut() {
            match rest.find(|source| seen.insert(*source)) {
                Some(source) => path.push((source, sources(source))),
                None => {
                    order.push(*at);
                    path.pop();
                }
            }
        }
    }
    order
}

pub fn add_frame(Group { title, area, color, .. }: &Group, script: &mut Script) {
    // A file may hold a group that has no extent.
    let size = area.size.map(|side| side.max(1.0));
    let mut args = json!({"title": title, "pos": area.pos, "size": size});
    set_color(&mut args, "color", color.as_deref());
    script.push("group", args, &format!("Frame {title}"));
}

impl Part {
    pub fn new(id: NodeId, node_type: &str, title: Option<String>) -> Self {
        Self {
            id,
            node_type: node_type.to_owned(),
            title,
            parent: None,
            inputs: Vec::new(),
            settings: Map::new(),
            look: None,
        }
    }

    pub fn name(&self) -> Name {
        Name::new(&self.node_type, &self.id)
    }

    pub fn links(&self) -> impl Iterator<Item = (&String, &Source)> {
        self.inputs.iter().filter_map(|(name, feed)| match feed {
            Feed::Link(from) => Some((name, from)),
            _ => None,
        })
    }

    fn values(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.inputs.iter().filter_map(|(name, feed)| match feed {
            Feed::Value(value) => Some((name, value)),
            _ => None,
        })
    }

    fn field<'a>(&self, catalog: &'a Catalog, name: &str) -> Option<fields::Field<'a>> {
        let value = |name: &str| self.values().find(|(known, _)| *known == name).map(|(_, it)| it);
        fields::locate(&catalog.get(&self.node_type)?.inputs, name, &value)
    }

    /// Whether the widget is there only once links are.
    fn is_late(&self, catalog: &Catalog, widget: &str) -> bool {
        self.node_type == PRIMITIVE
            || self.field(catalog, widget).is_some_and(|it| it.row.is_some())
    }

    pub fn create(&self, catalog: &Catalog, script: &mut Script) {
        let spec = catalog.get(&self.node_type);
        let mut values: Vec<_> =
            self.values().filter(|(name, _)| !self.is_late(catalog, name)).collect();
        values.retain(|(name, value)| script.admits(&self.node_type, name, value));
        if spec.is_some_and(fills_its_own_list) {
            values.sort_by_key(|(name, value)| {
                self.field(catalog, name).is_some() || !value.is_string()
            });
        }

        let mut args = json!({"type": self.node_type});
        let title = self.title.as_ref().filter(|title| spec.is_none_or(|it| it.title != **title));
        if let Some(title) = title {
            args["title"] = json!(title);
        }
        if let Some(parent) = &self.parent {
            args["parent"] = parent.arg("").1;
        }
        if !values.is_empty() {
            args["widgets"] =
                Map::from_iter(values.into_iter().map(|(name, it)| (name.clone(), it.clone())))
                    .into();
        }
        if !self.settings.is_empty() {
            args["properties"] = self.settings.clone().into();
        }
        if let Some(look) = &self.look {
            look.write(&mut args);
        }
        let shown = self.title.as_ref().or(spec.map(|it| &it.title)).unwrap_or(&self.node_type);
        script.push_on("create_node", self.name().arg(""), args, &format!("Add {shown}"));
    }

    pub fn set_late_values(&self, catalog: &Catalog, script: &mut Script) {
        for (name, value) in self.values().filter(|(name, _)| self.is_late(catalog, name)) {
            if script.admits(&self.node_type, name, value) {
                script.set_widget(&self.name(), name, value);
            }
        }
    }
}

impl Look {
    pub fn of(node: &DraftNode, area: Rect) -> Self {
        let (color, bgcolor) = (node.color.clone(), node.bgcolor.clone());
        Self { area, mode: node.mode, collapsed: node.collapsed, color, bgcolor }
    }

    fn write(&self, args: &mut Value) {
        args["pos"] = json!(self.area.pos);
        if self.area.size.iter().all(|side| *side > 0.0) {
            args["size"] = json!(self.area.size);
        }
        if self.mode != Mode::Active {
            args["mode"] = json!(self.mode);
        }
        if self.collapsed {
            args["collapsed"] = true.into();
        }
        set_color(args, "color", self.color.as_deref());
        set_color(args, "bgcolor", self.bgcolor.as_deref());
    }
}

/// A colour that no step can give is not worth refusing the workflow for.
fn set_color(args: &mut Value, field: &str, color: Option<&str>) {
    if let Some(color) = color.filter(|color| is_color(color)) {
        args[field] = color.into();
    }
}

/// Such a script makes the options out of texts that it adds, so those are written first.
fn fills_its_own_list(spec: &NodeType) -> bool {
    let mut widgets = spec.inputs.iter().filter_map(InputSpec::widget);
    spec.is_scripted()
        && widgets
            .any(|it| matches!(&it.domain, Domain::Choice { options, .. } if options.is_empty()))
}

/// On the canvas, only a node can give a value to an input without a widget.
pub fn feed_constant(to: &Name, id: &NodeId, input: &str, value: &Value, script: &mut Script) {
    let node_type = match value {
        Value::Bool(_) => "PrimitiveBoolean",
        Value::Number(number) if number.is_f64() => "PrimitiveFloat",
        Value::Number(_) => "PrimitiveInt",
        Value::String(_) => "PrimitiveStringMultiline",
        _ => {
            return script
                .remark(format!("Left out: `{input}` of node {id} takes a link, not a value."));
        }
    };
    if !script.admits(node_type, input, value) {
        return;
    }
    let name = Name::new(node_type, &NodeId::new(format!("{id}_{input}")));
    let mut args = json!({"type": node_type, "title": input, "widgets": {"value": value}});
    if let Name::Id(existing) = to
        && let Some(parent) = existing.parent()
    {
        args["parent"] = json!(parent);
    }
    script.push_on("create_node", name.arg(""), args, &format!("Add {input}"));
    script.connect(&name, 0, to, input);
}
