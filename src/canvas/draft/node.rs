//! One node of the draft, and the shape that the frontend gives a node of its type.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::Value;

use super::scripts::Stirring;
use super::{Inlet, Key, Outlet};
use crate::canvas::catalog::fields::{self, Field};
use crate::canvas::catalog::spec::{Domain, InputSpec};
use crate::canvas::catalog::{NodeType, PRIMITIVE, REROUTE};
use crate::canvas::change::NodeLabel;
use crate::canvas::graph::{Mode, Node, NodeId, Reading, Rect, Widget};
use crate::canvas::op::{Property, Slot};

/// The widget that says how a run changes the one before it.
pub const CONTROL: &str = "control_after_generate";
const CONTROL_FILTER: &str = "control_filter_list";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    Reroute,
    Primitive,
    Subgraph,
    /// The edge of a subgraph, seen from inside, whose outputs are the subgraph's inputs.
    Entrance,
    Exit,
}

#[derive(Clone)]
pub struct Socket<'a> {
    pub name: Cow<'a, str>,
    pub slot_type: Cow<'a, str>,
    /// Always empty on an output.
    pub link: Option<Outlet>,
    /// Set where only the page can tell whether the slot exists: how the agent named it.
    pub guess: Option<Slot>,
}

/// It borrows what the plan has not changed, since most plans touch few of a canvas's nodes.
#[derive(Clone)]
pub struct DraftNode<'a> {
    pub id: NodeId,
    pub node_type: Cow<'a, str>,
    pub role: Role,
    pub spec: Option<&'a NodeType>,
    /// The node as it is on the canvas, unless the plan makes it.
    pub original: Option<&'a Node>,
    /// What the instances of one subgraph have in common.
    pub definition: Option<String>,
    pub deleted: bool,
    pub parent: Option<Key>,
    pub children: BTreeSet<Key>,
    pub title: Cow<'a, str>,
    pub area: Rect,
    pub mode: Mode,
    pub collapsed: bool,
    pub color: Option<String>,
    pub bgcolor: Option<String>,
    pub widgets: Cow<'a, [Widget]>,
    pub inputs: Vec<Socket<'a>>,
    pub outputs: Vec<Socket<'a>>,
    pub buttons: &'a [String],
    pub settings: Cow<'a, [(String, Reading)]>,
    pub is_virtual: bool,
    pub is_placeholder: bool,
    /// Whether its shape is the page's word, not the catalog's.
    pub is_observed: bool,
    /// The node of the canvas that it is, or is a copy of.
    pub model: Option<&'a Node>,
    pub stirring: Stirring,
    /// The inputs that it feeds, each with the output that does.
    pub feeds: BTreeSet<(usize, Inlet)>,
}

impl<'a> Socket<'a> {
    pub fn new(name: impl Into<Cow<'a, str>>, slot_type: impl Into<Cow<'a, str>>) -> Self {
        Self { name: name.into(), slot_type: slot_type.into(), link: None, guess: None }
    }
}

impl<'a> DraftNode<'a> {
    /// A node without slots or widgets.
    pub fn bare(id: NodeId, node_type: impl Into<Cow<'a, str>>, parent: Option<Key>) -> Self {
        let node_type = node_type.into();
        let role = match &*node_type {
            REROUTE => Role::Reroute,
            PRIMITIVE => Role::Primitive,
            "SubgraphInput" if id.leaf() == "in" => Role::Entrance,
            "SubgraphOutput" if id.leaf() == "out" => Role::Exit,
            _ => Role::Plain,
        };
        Self {
            id,
            node_type: node_type.clone(),
            role,
            spec: None,
            original: None,
            definition: None,
            deleted: false,
            parent,
            children: BTreeSet::new(),
            title: node_type,
            area: Rect::default(),
            mode: Mode::Active,
            collapsed: false,
            color: None,
            bgcolor: None,
            widgets: Cow::default(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            buttons: &[],
            settings: Cow::default(),
            is_virtual: false,
            is_placeholder: false,
            is_observed: false,
            model: None,
            stirring: Stirring::default(),
            feeds: BTreeSet::new(),
        }
    }

    pub fn of_type(id: NodeId, spec: &'a NodeType, parent: Option<Key>) -> Self {
        let mut node = Self {
            spec: Some(spec),
            title: Cow::from(&spec.title),
            outputs: spec.outputs.iter().map(|it| Socket::new(&it.name, &it.slot_type)).collect(),
            ..Self::bare(id, &spec.name, parent)
        };
        node.insert_fields(fields::expand(&spec.inputs, "", &|_| None), 0, 0);
        node
    }

    /// A node with the sockets and widgets of `shape`, which the page has read.
    pub fn observed(
        id: NodeId,
        shape: &'a Node,
        spec: Option<&'a NodeType>,
        parent: Option<Key>,
    ) -> Self {
        // Some frontends keep a hidden socket for an autogrow input as a whole.
        let inputs = shape.inputs.iter().filter(|input| input.slot_type != "COMFY_AUTOGROW_V3");
        Self {
            spec,
            title: Cow::from(&shape.title),
            widgets: Cow::from(&shape.widgets),
            inputs: inputs.map(|it| Socket::new(&it.name, &it.slot_type)).collect(),
            outputs: shape.outputs.iter().map(|it| Socket::new(&it.name, &it.slot_type)).collect(),
            buttons: &shape.buttons,
            settings: Cow::from(&shape.settings),
            is_virtual: shape.is_virtual,
            is_placeholder: shape.is_placeholder,
            is_observed: true,
            ..Self::bare(id, &shape.node_type, parent)
        }
    }

    pub fn existing(node: &'a Node, spec: Option<&'a NodeType>) -> Self {
        let observed = Self::observed(node.id.clone(), node, spec, None);
        Self {
            role: if node.subgraph.is_some() { Role::Subgraph } else { observed.role },
            original: Some(node),
            model: Some(node),
            definition: node.subgraph.clone(),
            area: node.area,
            mode: node.mode,
            collapsed: node.collapsed,
            color: node.color.clone(),
            bgcolor: node.bgcolor.clone(),
            ..observed
        }
    }

    /// The person's node keeps the name that they know it by, or a rename could disguise a deletion.
    pub fn label(&self) -> NodeLabel {
        let title = self.original.map_or(&*self.title, |original| &original.title).to_owned();
        let untitled = self.original.is_none() && self.spec.is_some_and(|it| it.title == title);
        NodeLabel { id: self.id.clone(), title, node_type: self.node_type.to_string(), untitled }
    }

    pub fn is_edge(&self) -> bool {
        matches!(self.role, Role::Entrance | Role::Exit)
    }

    pub fn input(&self, name: &str) -> Option<&Socket<'a>> {
        self.inputs.iter().find(|input| input.name == name)
    }

    pub fn input_mut(&mut self, name: &str) -> Option<&mut Socket<'a>> {
        self.inputs.iter_mut().find(|input| input.name == name)
    }

    pub fn widget(&self, name: &str) -> Option<&Widget> {
        self.widgets.iter().find(|widget| widget.name == name)
    }

    /// The inputs that are drawn as sockets, not as widgets.
    pub fn sockets(&self) -> impl Iterator<Item = &Socket<'a>> {
        self.inputs.iter().filter(|input| self.widget(&input.name).is_none())
    }

    pub fn specs(&self) -> &'a [InputSpec] {
        self.spec.map_or(&[], |spec| &spec.inputs)
    }

    /// What the catalog says of an input or a widget.
    pub fn field(&self, name: &str) -> Option<Field<'a>> {
        fields::locate(self.specs(), name, &|name| self.widget(name)?.reading.value())
    }

    /// The fields in the order in which an index counts them.
    pub fn listed_fields(&self) -> Vec<Field<'a>> {
        fields::expand(self.specs(), "", &|name| self.widget(name)?.reading.value())
    }

    /// Whether a dynamic combo holds an option that the catalog lacks, and so has no children.
    pub fn has_unknown_option(&self) -> bool {
        self.widgets.iter().any(|widget| {
            let variants = self.field(&widget.name).map_or(&[][..], |it| it.spec.variants());
            let is_unknown = |value: &Value| variants.iter().all(|it| *value != it.key);
            !variants.is_empty() && widget.reading.value().is_some_and(is_unknown)
        })
    }

    /// How a run changes the widget, if it does.
    pub fn control_mode(&self, name: &str) -> Option<&str> {
        let control = self.widgets.iter().skip_while(|widget| widget.name != name).nth(1)?;
        let mode = control.reading.value()?.as_str()?;
        (control.name.starts_with(CONTROL) && mode != "fixed").then_some(mode)
    }

    /// Sets a property and gives what it was.
    pub fn replace(&mut self, property: Property) -> Property {
        use std::mem::replace;
        match property {
            Property::Title(title) => Property::Title(replace(self.title.to_mut(), title)),
            Property::Color(color) => Property::Color(replace(&mut self.color, color)),
            Property::Bgcolor(color) => Property::Bgcolor(replace(&mut self.bgcolor, color)),
            Property::Size(size) => Property::Size(replace(&mut self.area.size, size)),
            Property::Collapsed(on) => Property::Collapsed(replace(&mut self.collapsed, on)),
            Property::Mode(mode) => Property::Mode(replace(&mut self.mode, mode)),
        }
    }

    /// Stores a value. A dynamic combo swaps its children, whose links must be gone by now.
    pub fn store(&mut self, name: &str, reading: Reading) {
        let Some(at) = self.widgets.iter().position(|widget| widget.name == name) else { return };
        if self.widgets[at].reading == reading {
            return;
        }
        let dynamic = self.field(name).filter(|field| !field.spec.variants().is_empty());
        if let Some((field, value)) = dynamic.zip(reading.value()) {
            let prefix = format!("{name}.");
            let is_child =
                |it: &Widget| it.name.starts_with(&prefix) || it.name.starts_with(CONTROL);
            let children = self.widgets[at + 1..].iter().take_while(|it| is_child(it)).count();
            self.widgets.to_mut().drain(at + 1..at + 1 + children);
            self.inputs.retain(|input| !input.name.starts_with(&prefix));
            let fields = fields::expand(field.spec.inputs_for(value), &prefix, &|_| None);
            self.insert_fields(fields, self.inputs.len(), at + 1);
        }
        self.widgets.to_mut()[at].reading = reading;
    }

    pub(super) fn insert_fields(
        &mut self,
        fields: Vec<Field<'a>>,
        input_at: usize,
        widget_at: usize,
    ) {
        let (mut inputs, mut widgets) = (Vec::new(), Vec::<Widget>::new());
        for Field { name, spec, .. } in fields {
            if spec.widget().is_none_or(|widget| widget.has_socket) {
                inputs.push(Socket::new(name.clone(), &spec.slot_type));
            }
            let Some(widget) = spec.widget() else { continue };
            widgets.push(widget_of(name, widget.domain.widget_type(), widget.default.clone()));
            if let Some(mode) = &widget.control {
                let others = self.widgets.iter().chain(&widgets);
                let nth = others.filter(|other| other.name.starts_with(CONTROL)).count() + 1;
                widgets.extend(controls(mode, matches!(widget.domain, Domain::Choice { .. }), nth));
            }
        }
        self.inputs.splice(input_at..input_at, inputs);
        self.widgets.to_mut().splice(widget_at..widget_at, widgets);
    }
}

/// The widgets that follow a node's `nth` controlled one.
pub(super) fn controls(mode: &str, of_combo: bool, nth: usize) -> impl Iterator<Item = Widget> {
    let name = |name: &str| if nth == 1 { name.to_owned() } else { format!("{name}#{nth}") };
    let filter = of_combo.then(|| widget_of(name(CONTROL_FILTER), "string", "".into()));
    [widget_of(name(CONTROL), "combo", mode.into())].into_iter().chain(filter)
}

fn widget_of(name: String, widget_type: &str, value: Value) -> Widget {
    Widget::new(&name, widget_type, Reading::Value(value))
}
