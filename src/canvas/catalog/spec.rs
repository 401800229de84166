//! One node type, in the terms by which the frontend builds a node from it.

use std::sync::Arc;

use indexmap::IndexSet;
use serde_json::Value;

use super::search::Keywords;
use crate::canvas::price::Tariff;

#[derive(Debug, Default)]
pub struct NodeType {
    pub name: String,
    /// The title of a new node.
    pub title: String,
    pub description: String,
    pub category: String,
    pub aliases: Vec<String>,
    pub origin: Origin,
    pub inputs: Vec<InputSpec>,
    pub outputs: Vec<OutputSpec>,
    /// A run works towards nodes of this type.
    pub is_output: bool,
    /// Running it costs the user money.
    pub paid: bool,
    pub tariff: Option<Box<Tariff>>,
    pub deprecated: bool,
    pub experimental: bool,
    /// ComfyUI offers it to beginners.
    pub essential: bool,
    pub(super) keywords: Keywords,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// ComfyUI's `nodes.py`, which holds the nodes that nearly every workflow uses.
    Basic,
    /// The rest of what ships with ComfyUI.
    #[default]
    Extra,
    /// The frontend, whose nodes are no part of a run.
    Page,
    /// This folder of `custom_nodes`.
    Pack(String),
}

#[derive(Debug)]
pub struct InputSpec {
    pub name: String,
    pub slot_type: String,
    pub optional: bool,
    pub tooltip: String,
    pub kind: InputKind,
}

#[derive(Debug)]
pub enum InputKind {
    Socket,
    /// A socket that must agree in type with the others of its group.
    Matched {
        group: String,
    },
    Autogrow(Box<Autogrow>),
    Widget(Box<WidgetSpec>),
}

/// A run of inputs that gains a row when its last one is connected.
#[derive(Debug)]
pub struct Autogrow {
    /// The inputs of one row; nearly always a single one.
    pub row: Vec<InputSpec>,
    /// The rows' names. Without them a row is called by `prefix` and its number.
    pub names: Vec<String>,
    pub prefix: String,
    pub min: usize,
    pub max: usize,
}

#[derive(Debug)]
pub struct WidgetSpec {
    pub domain: Domain,
    pub default: Value,
    /// Whether a link can feed it.
    pub has_socket: bool,
    pub hidden: bool,
    /// The first value of the widget beside it that changes it after each run.
    pub control: Option<String>,
}

/// The values that a widget takes.
#[derive(Debug)]
pub enum Domain {
    Int(Range),
    Float(Range),
    Boolean,
    Text {
        multiline: bool,
    },
    Choice {
        options: Options,
        listing: Listing,
    },
    /// A choice that decides which further inputs the node has.
    Dynamic(Vec<Variant>),
    /// A widget of this type, whose values only the page can judge.
    Custom(String),
}

#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub step: Option<f64>,
}

/// Shared between inputs, since many nodes list the same thousands of model files.
pub type Options = Arc<IndexSet<Value>>;

/// How far a choice's options can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    Complete,
    /// Files of the input folder. Those in its subfolders are valid and unlisted.
    Uploads,
    /// The page fetches or fills the list.
    InPage,
}

#[derive(Debug)]
pub struct Variant {
    pub key: String,
    pub inputs: Vec<InputSpec>,
}

#[derive(Debug)]
pub struct OutputSpec {
    pub name: String,
    pub slot_type: String,
    /// The group of matched inputs whose type it takes.
    pub matches: Option<String>,
}

impl NodeType {
    /// Whether it offers the files of the input folder, which come and go unannounced.
    pub fn lists_uploads(&self) -> bool {
        let mut widgets = self.inputs.iter().filter_map(InputSpec::widget);
        widgets.any(|it| matches!(it.domain, Domain::Choice { listing: Listing::Uploads, .. }))
    }

    /// Whether a script may give its nodes widgets, slots or options that the catalog lacks.
    pub fn is_scripted(&self) -> bool {
        const SCRIPTED: &[&str] =
            &["CustomCombo", "Preview3D", "PreviewAny", "SaveGLB", "SaveText"];
        let needs_script = |widget: &WidgetSpec| {
            matches!(
                widget.domain,
                Domain::Custom(_) | Domain::Choice { listing: Listing::InPage, .. }
            )
        };
        matches!(self.origin, Origin::Pack(_))
            || SCRIPTED.contains(&self.name.as_str())
            || self.inputs.iter().filter_map(InputSpec::widget).any(needs_script)
    }
}

impl InputSpec {
    pub fn widget(&self) -> Option<&WidgetSpec> {
        match &self.kind {
            InputKind::Widget(widget) => Some(widget),
            _ => None,
        }
    }

    pub fn variants(&self) -> &[Variant] {
        match self.widget() {
            Some(WidgetSpec { domain: Domain::Dynamic(variants), .. }) => variants,
            _ => &[],
        }
    }

    /// The inputs that a dynamic combo brings while it has this value.
    pub fn inputs_for(&self, value: &Value) -> &[InputSpec] {
        let chosen = self.variants().iter().find(|variant| *value == variant.key);
        chosen.map_or(&[], |variant| &variant.inputs)
    }
}

impl Autogrow {
    /// How many rows a new node has.
    pub fn first_rows(&self) -> usize {
        self.min.saturating_add(1).min(self.max)
    }

    /// The name of one input of a row, without the group's.
    pub fn name(&self, row: usize, input: &InputSpec) -> String {
        match self.names.get(row) {
            Some(name) => name.clone(),
            None if self.row.len() == 1 => format!("{}{row}", self.prefix),
            None => format!("{}{row}", input.name),
        }
    }

    /// The inverse of [`Self::name`].
    pub fn locate(&self, name: &str) -> Option<(usize, &InputSpec)> {
        if !self.names.is_empty() {
            return self.names.iter().position(|known| known == name).zip(self.row.first());
        }
        self.row.iter().find_map(|input| {
            let stem = if self.row.len() == 1 { &self.prefix } else { &input.name };
            let row = name.strip_prefix(stem)?.parse().ok()?;
            (row < self.max).then_some((row, input))
        })
    }
}

impl Domain {
    /// The `type` of the page's widget.
    pub fn widget_type(&self) -> &str {
        match self {
            Self::Int(_) | Self::Float(_) => "number",
            Self::Boolean => "toggle",
            Self::Text { multiline: true } => "customtext",
            Self::Text { multiline: false } => "text",
            Self::Choice { .. } | Self::Dynamic(_) => "combo",
            Self::Custom(widget_type) => widget_type,
        }
    }
}
