//! Node types as a specimen shows them: those that only the page has, and what scripts add to others.

use std::sync::Arc;

use super::Catalog;
use super::search::Keywords;
use super::spec::{
    Domain, InputKind, InputSpec, Listing, NodeType, Origin, OutputSpec, Range, WidgetSpec,
};
use crate::canvas::graph::{Input, Widget};
use crate::canvas::specimen::{Limits, Specimen};

impl Catalog {
    /// Adds the types that are not there yet.
    pub fn learn<'s>(&mut self, specimens: impl IntoIterator<Item = &'s Specimen>) {
        for specimen in specimens {
            if self.get(&specimen.node.node_type).is_none() {
                let node_type = NodeType::observed(specimen);
                self.types.insert(node_type.name.as_str().into(), Arc::new(node_type));
            }
        }
    }
}

impl NodeType {
    pub fn observed(specimen: &Specimen) -> Self {
        let node = &specimen.node;
        let is_socket = |input: &&Input| node.widgets.iter().all(|it| it.name != input.name);
        let sockets = node.inputs.iter().filter(is_socket).map(|input| InputSpec {
            name: input.name.clone(),
            slot_type: input.slot_type.clone(),
            optional: true,
            tooltip: String::new(),
            kind: InputKind::Socket,
        });
        let widgets = node.widgets.iter().map(|widget| {
            widget_spec(widget, specimen.limits.iter().find(|it| it.widget == widget.name))
        });
        let outputs = node.outputs.iter().map(|output| OutputSpec {
            name: output.name.clone(),
            slot_type: output.slot_type.clone(),
            matches: None,
        });
        let node_type = Self {
            name: node.node_type.clone(),
            title: node.title.clone(),
            description: specimen.description.clone(),
            category: specimen.category.clone(),
            origin: Origin::Page,
            inputs: sockets.chain(widgets).collect(),
            outputs: outputs.collect(),
            ..Self::default()
        };
        Self { keywords: Keywords::of(&node_type), ..node_type }
    }
}

fn widget_spec(widget: &Widget, limits: Option<&Limits>) -> InputSpec {
    let range = limits.map_or(Range { min: None, max: None, step: None }, |it| Range {
        min: it.min,
        max: it.max,
        step: it.step,
    });
    let (slot_type, domain) = match widget.widget_type.as_str() {
        "number" | "slider" => ("FLOAT", Domain::Float(range)),
        "toggle" => ("BOOLEAN", Domain::Boolean),
        "combo" => {
            let options = limits.iter().flat_map(|it| &it.options).cloned().collect();
            ("COMBO", Domain::Choice { options: Arc::new(options), listing: Listing::InPage })
        }
        kind if widget.is_text() => ("STRING", Domain::Text { multiline: kind == "customtext" }),
        kind => (kind, Domain::Custom(kind.to_owned())),
    };
    let spec = WidgetSpec {
        domain,
        default: widget.shown(),
        has_socket: false,
        hidden: false,
        control: None,
    };
    InputSpec {
        name: widget.name.clone(),
        slot_type: slot_type.to_owned(),
        optional: false,
        tooltip: widget.label.clone().unwrap_or_default(),
        kind: InputKind::Widget(Box::new(spec)),
    }
}
