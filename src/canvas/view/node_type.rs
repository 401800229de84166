//! Node types: a line for each search result, and all that an agent needs to use one.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::{Budget, cut, is_default};
use crate::canvas::catalog::fields::{self, Field};
use crate::canvas::catalog::spec::{Domain, InputKind, Origin, Range};
use crate::canvas::catalog::{Catalog, NodeType, Query};
use crate::canvas::draft::CONTROL;
use crate::canvas::graph::Node;
use crate::canvas::secret::{REDACTED, is_secret_name};
use crate::canvas::value::LARGEST_EXACT;

#[derive(Serialize)]
pub struct SearchResults<'a> {
    nodes: Vec<Found<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    more: Option<String>,
}

#[derive(Serialize)]
struct Found<'a> {
    #[serde(flatten)]
    about: About<'a>,
    /// The sockets, as `name: TYPE`.
    inputs: Vec<String>,
    outputs: Vec<&'a str>,
}

#[derive(Serialize)]
struct About<'a> {
    #[serde(rename = "type")]
    name: &'a str,
    title: &'a str,
    category: &'a str,
    pack: &'a str,
    #[serde(skip_serializing_if = "String::is_empty")]
    description: String,
    #[serde(skip_serializing_if = "is_default")]
    paid: bool,
    #[serde(skip_serializing_if = "is_default")]
    deprecated: bool,
}

#[derive(Serialize)]
pub struct NodeInfo<'a> {
    #[serde(flatten)]
    about: About<'a>,
    inputs: Vec<FieldInfo<'a>>,
    widgets: Vec<FieldInfo<'a>>,
    outputs: Vec<OutputInfo<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    buttons: Vec<String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    properties: IndexMap<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    more: Option<&'static str>,
}

#[derive(Default, Serialize)]
struct FieldInfo<'a> {
    name: String,
    #[serde(rename = "type")]
    slot_type: &'a str,
    #[serde(skip_serializing_if = "is_default")]
    optional: bool,
    #[serde(skip_serializing_if = "Value::is_null")]
    default: Value,
    /// `min`, `max` and `step`.
    #[serde(flatten)]
    range: IndexMap<&'static str, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    options: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "is_default")]
    more_options: usize,
    /// The first value of a widget of this name, which follows this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    control_after_generate: Option<&'a str>,
    /// Connecting the last row adds the next, up to this many.
    #[serde(skip_serializing_if = "Option::is_none")]
    grows_to: Option<usize>,
    /// Slots with the same value here take on one type.
    #[serde(skip_serializing_if = "Option::is_none")]
    matches: Option<&'a str>,
    /// What each other option brings in place of the default's fields.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    brings: IndexMap<&'a str, Vec<FieldInfo<'a>>>,
    #[serde(skip_serializing_if = "String::is_empty")]
    tooltip: String,
}

#[derive(Serialize)]
struct OutputInfo<'a> {
    name: &'a str,
    #[serde(rename = "type")]
    slot_type: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    matches: Option<&'a str>,
}

/// How much is told of each field.
#[derive(Clone, Copy)]
struct Detail {
    option_bytes: usize,
    tooltip_chars: usize,
    variants: bool,
}

impl<'a> SearchResults<'a> {
    pub fn new(catalog: &'a Catalog, query: &Query, limit: usize) -> Self {
        let found = Vec::from_iter(catalog.search(query));
        let all = found.len();
        let nodes: Vec<_> = Budget::REPLY.take(found.iter().copied().take(limit).map(Found::of));
        let more = match (all, nodes.len()) {
            (0, _) => Some("Nothing matches. Try other or fewer words.".into()),
            _ if !found.iter().any(|it| query.is_met_by(it)) => Some(
                "None has all of these words. duddy_search_templates may have a whole workflow for it.".into(),
            ),
            (all, shown) if shown < all => Some(format!(
                "The best {shown} of {all}. Add words, input_type or output_type to narrow down."
            )),
            _ => None,
        };
        Self { nodes, more }
    }
}

impl<'a> Found<'a> {
    fn of(node_type: &'a NodeType) -> Self {
        let fields = fields::expand(&node_type.inputs, "", &|_| None);
        let sockets = fields.iter().filter(|field| field.spec.widget().is_none());
        Self {
            about: About::of(node_type, 140),
            inputs: Budget(400)
                .take(sockets.map(|it| format!("{}: {}", it.name, it.spec.slot_type))),
            outputs: Budget(300).take(node_type.outputs.iter().map(|it| it.slot_type.as_str())),
        }
    }
}

impl<'a> About<'a> {
    fn of(node_type: &'a NodeType, description_chars: usize) -> Self {
        Self {
            name: &node_type.name,
            title: &node_type.title,
            category: &node_type.category,
            pack: match &node_type.origin {
                Origin::Basic | Origin::Extra => "core",
                Origin::Page => "frontend",
                Origin::Pack(pack) => pack,
            },
            description: cut(&node_type.description, description_chars),
            paid: node_type.paid,
            deprecated: node_type.deprecated,
        }
    }
}

impl<'a> NodeInfo<'a> {
    /// As much as fits. With `only`, just the fields whose names hold that text.
    pub fn new(node_type: &'a NodeType, only: Option<&str>) -> Self {
        let levels = [
            (7_000, 400, true),
            (1_500, 400, true),
            (1_200, 0, true),
            (150, 0, true),
            (600, 0, false),
        ];
        let mut attempts = levels.into_iter().skip(usize::from(only.is_none())).map(|level| {
            let (option_bytes, tooltip_chars, variants) = level;
            Self::at(node_type, only, Detail { option_bytes, tooltip_chars, variants })
        });
        attempts.find(|info| { Budget::REPLY }.admits(info)).unwrap_or_else(|| {
            let least = Detail { option_bytes: 60, tooltip_chars: 0, variants: false };
            let all = Self::at(node_type, only, least);
            let (inputs, widgets) =
                (Budget(1_500).take(all.inputs), Budget(5_500).take(all.widgets));
            Self { inputs, widgets, outputs: Budget(1_000).take(all.outputs), ..all }
        })
    }

    /// Adds what the type's script does to a new node. `observed` is the type of that `node`.
    pub fn with_script(mut self, observed: &'a NodeType, node: &Node, only: Option<&str>) -> Self {
        let seen = Self::new(observed, only);
        let known = self.inputs.iter().chain(&self.widgets).map(|field| field.name.clone());
        let known: Vec<_> = known.collect();
        let added = |fields: Vec<FieldInfo<'a>>| -> Vec<_> {
            let is_new =
                |it: &FieldInfo| !known.contains(&it.name) && !it.name.starts_with(CONTROL);
            Budget(400).take(fields.into_iter().filter(is_new))
        };
        self.inputs.extend(added(seen.inputs));
        self.widgets.extend(added(seen.widgets));
        let outputs = seen.outputs.into_iter().skip(self.outputs.len());
        self.outputs.extend(Budget(200).take::<_, Vec<_>>(outputs));
        self.buttons = Budget(200).take(node.buttons.iter().cloned());
        self.properties =
            Budget(400).take(node.settings.iter().map(|it| (it.0.clone(), it.1.shown())));
        self
    }

    fn at(node_type: &'a NodeType, only: Option<&str>, detail: Detail) -> Self {
        let mut fields = fields::expand(&node_type.inputs, "", &|_| None);
        fields.retain(|field| only.is_none_or(|only| field.name.contains(only)));
        let widgets = fields.split_off(fields.partition_point(|it| it.spec.widget().is_none()));
        let describe =
            |fields: Vec<_>| Vec::from_iter(fields.into_iter().map(|it| FieldInfo::of(it, detail)));
        let outputs = node_type.outputs.iter().map(|output| OutputInfo {
            name: &output.name,
            slot_type: &output.slot_type,
            matches: output.matches.as_deref(),
        });
        let widgets = describe(widgets);
        let is_cut = detail.tooltip_chars == 0 || widgets.iter().any(|it| it.more_options > 0);
        Self {
            about: About::of(node_type, 600),
            inputs: describe(fields),
            widgets,
            outputs: outputs.collect(),
            buttons: Vec::new(),
            properties: IndexMap::new(),
            more: is_cut.then_some("Cut to fit. Pass `widget` for more of one; duddy_list_models searches model files."),
        }
    }
}

impl<'a> FieldInfo<'a> {
    fn of(field: Field<'a>, detail: Detail) -> Self {
        let spec = field.spec;
        let mut info = Self {
            slot_type: &spec.slot_type,
            optional: field.is_optional(),
            grows_to: field.row.as_ref().map(|row| row.autogrow.max),
            matches: if let InputKind::Matched { group } = &spec.kind { Some(group) } else { None },
            tooltip: match detail.tooltip_chars {
                0 => String::new(),
                most => cut(&spec.tooltip, most),
            },
            name: field.name,
            ..Self::default()
        };
        let Some(widget) = spec.widget() else { return info };
        info.control_after_generate = widget.control.as_deref();
        info.default = match (&widget.domain, &widget.default) {
            (Domain::Text { .. }, text) if is_secret_name(&info.name) && *text != "" => {
                REDACTED.into()
            }
            (Domain::Text { .. }, Value::String(text)) => cut(text, 200).into(),
            (_, other) => other.clone(),
        };
        match &widget.domain {
            Domain::Int(range) | Domain::Float(range) => info.range = bounds(range),
            Domain::Choice { options, .. } => {
                let listed: Vec<_> = Budget(detail.option_bytes).take(options.iter().cloned());
                info.more_options = options.len() - listed.len();
                info.options = Some(listed);
            }
            Domain::Dynamic(variants) => {
                info.slot_type = "COMBO";
                info.options = Some(variants.iter().map(|it| it.key.as_str().into()).collect());
                let prefix = format!("{}.", info.name);
                for variant in variants.iter().skip(1).filter(|_| detail.variants) {
                    let fields = fields::expand(&variant.inputs, &prefix, &|_| None);
                    info.brings.insert(
                        &variant.key,
                        fields.into_iter().map(|it| Self::of(it, detail)).collect(),
                    );
                }
            }
            Domain::Boolean | Domain::Text { .. } | Domain::Custom(_) => {}
        }
        info
    }
}

/// A bound beyond what the page can hold is told as that limit.
fn bounds(range: &Range) -> IndexMap<&'static str, Value> {
    let plain = |number: f64| {
        let number = number.clamp(-(LARGEST_EXACT as f64), LARGEST_EXACT as f64);
        if number.fract() == 0.0 { Value::from(number as i64) } else { number.into() }
    };
    let named = [("min", range.min), ("max", range.max), ("step", range.step)];
    named.into_iter().filter_map(|(name, bound)| Some((name, plain(bound?)))).collect()
}
