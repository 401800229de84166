//! Reads `object_info` one entry at a time. Packs write it by hand, so a field of the wrong type
//! counts as absent; only an entry that no node could be built from is refused.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::RawValue;

use super::search::Keywords;
use super::spec::{
    Autogrow, Domain, InputKind, InputSpec, Listing, NodeType, Options, Origin, OutputSpec, Range,
    Variant, WidgetSpec,
};

const MATCHED: &str = "COMFY_MATCHTYPE_V3";

/// Types beyond the plain ones that the frontend shows as a widget.
const CUSTOM_WIDGETS: &[&str] = &[
    "AUDIO_RECORD",
    "AUDIO_UI",
    "BOUNDING_BOX",
    "BOUNDING_BOXES",
    "CHART",
    "COLOR",
    "COLORS",
    "COMFY_DYNAMICGROUP_V3",
    "COMPOSITOR",
    "CURVE",
    "GALLERIA",
    "IMAGECOMPARE",
    "LOAD_3D",
    "PAINTER",
    "RANGE",
    "VIDEO_EDIT",
    "WEBCAM",
];

/// No real node needs more rows at its start, and a wild number must not exhaust memory.
const MOST_FIRST_ROWS: usize = 1000;

type Read<T> = Result<T, String>;

pub fn entries(json: &[u8]) -> serde_json::Result<impl Iterator<Item = (String, Read<NodeType>)>> {
    let entries: IndexMap<String, &RawValue> = serde_json::from_slice(json)?;
    let mut reader = Reader::default();
    Ok(entries.into_iter().map(move |(name, text)| {
        let entry = serde_json::from_str(text.get()).map_err(|error| error.to_string());
        let node_type = entry.and_then(|entry| reader.node_type(&name, &entry));
        (name, node_type)
    }))
}

#[derive(Default)]
struct Reader {
    option_lists: HashMap<Vec<Value>, Options>,
}

impl Reader {
    fn node_type(&mut self, name: &str, entry: &Value) -> Read<NodeType> {
        if !entry.is_object() {
            return Err("the entry is not an object".into());
        }
        let title = entry["display_name"].as_str().filter(|title| !title.is_empty());
        let node_type = NodeType {
            name: name.to_owned(),
            title: title.unwrap_or(name).to_owned(),
            description: text(&entry["description"]),
            category: text(&entry["category"]),
            aliases: texts(&entry["search_aliases"]),
            origin: origin(entry["python_module"].as_str().unwrap_or_default()),
            inputs: self.inputs(&entry["input"], &entry["input_order"], "")?,
            outputs: outputs(entry)?,
            is_output: entry["output_node"] == true,
            paid: entry["api_node"] == true,
            tariff: serde::Deserialize::deserialize(&entry["price_badge"]).ok(),
            deprecated: entry["deprecated"] == true,
            experimental: entry["experimental"] == true,
            essential: entry["essentials_category"].is_string(),
            keywords: Keywords::default(),
        };
        Ok(NodeType { keywords: Keywords::of(&node_type), ..node_type })
    }

    fn inputs(&mut self, sections: &Value, order: &Value, path: &str) -> Read<Vec<InputSpec>> {
        if !(sections.is_object() || sections.is_null()) {
            return Err("its inputs are not an object".into());
        }
        let mut inputs = Vec::new();
        for (section, optional) in [("required", false), ("optional", true)] {
            let mut specs: Vec<_> = match &sections[section] {
                Value::Object(specs) => specs.iter().collect(),
                Value::Null => continue,
                _ => return Err(format!("its {section} inputs are not an object")),
            };
            let order = list(&order[section]);
            specs.sort_by_cached_key(|(name, _)| {
                order.iter().position(|listed| listed == *name).unwrap_or(order.len())
            });
            for (name, spec) in specs {
                inputs.push(self.input(name, spec, optional, &format!("{path}{name}"))?);
            }
        }
        inputs.shrink_to_fit();
        Ok(inputs)
    }

    /// `path` is the name that the input has on a node: `format.codec` under a dynamic combo.
    fn input(&mut self, name: &str, spec: &Value, optional: bool, path: &str) -> Read<InputSpec> {
        let settings = &spec[1];
        let (mut slot_type, options) = match &spec[0] {
            Value::String(slot_type) => (slot_type.as_str(), &settings["options"]),
            Value::Array(_) => ("COMBO", &spec[0]),
            _ => return Err(format!("input `{path}` has no type")),
        };
        let template = &settings["template"];
        let kind = match slot_type {
            "COMFY_AUTOGROW_V3" => InputKind::Autogrow(Box::new(self.autogrow(template, path)?)),
            MATCHED => {
                slot_type = template["allowed_types"].as_str().unwrap_or("*");
                InputKind::Matched { group: text(&template["template_id"]) }
            }
            _ if settings["forceInput"] == true => InputKind::Socket,
            _ => {
                let widget_type = settings["widgetType"].as_str().unwrap_or(slot_type);
                match self.domain(widget_type, settings, list(options), path)? {
                    Some(domain) => InputKind::Widget(Box::new(widget(domain, settings, path))),
                    None => InputKind::Socket,
                }
            }
        };
        // A socket with a default is most likely a widget of its pack's own kind, and needs no link.
        let is_own_widget = matches!(kind, InputKind::Socket)
            && settings["forceInput"] != true
            && !settings["default"].is_null();
        let (name, slot_type, optional) =
            (name.to_owned(), slot_type.to_owned(), optional || is_own_widget);
        Ok(InputSpec { name, slot_type, optional, tooltip: text(&settings["tooltip"]), kind })
    }

    fn autogrow(&mut self, template: &Value, path: &str) -> Read<Autogrow> {
        let row = self.inputs(&template["input"], &Value::Null, &format!("{path}."))?;
        let count = |key| template[key].as_u64().and_then(|count| usize::try_from(count).ok());
        let (names, min) = (texts(&template["names"]), count("min").unwrap_or(1));
        if row.is_empty() || min > MOST_FIRST_ROWS {
            return Err(format!("input `{path}` has no usable template"));
        }
        let max = if names.is_empty() { count("max").unwrap_or(100) } else { names.len() };
        Ok(Autogrow { row, names, prefix: text(&template["prefix"]), min, max })
    }

    fn domain(
        &mut self,
        widget_type: &str,
        settings: &Value,
        options: &[Value],
        path: &str,
    ) -> Read<Option<Domain>> {
        let [min, max, step] = ["min", "max", "step"].map(|key| settings[key].as_f64());
        let range = Range { min, max, step: step.filter(|step| *step > 0.0) };
        Ok(Some(match widget_type {
            "INT" => Domain::Int(range),
            "FLOAT" => Domain::Float(range),
            "BOOLEAN" => Domain::Boolean,
            "STRING" => Domain::Text { multiline: settings["multiline"] == true },
            "MARKDOWN" | "TEXTAREA" => Domain::Text { multiline: true },
            "COMBO" if settings["multi_select"].is_object() => Domain::Custom("multiselect".into()),
            "COMBO" => Domain::Choice { options: self.share(options), listing: listing(settings) },
            "COMFY_DYNAMICCOMBO_V3" => {
                let variants = options.iter().map(|option| {
                    let inputs =
                        self.inputs(&option["inputs"], &Value::Null, &format!("{path}."))?;
                    Ok(Variant { key: text(&option["key"]), inputs })
                });
                Domain::Dynamic(variants.collect::<Read<_>>()?)
            }
            custom if CUSTOM_WIDGETS.contains(&custom) => Domain::Custom(custom.to_lowercase()),
            _ => return Ok(None),
        }))
    }

    fn share(&mut self, options: &[Value]) -> Options {
        if let Some(shared) = self.option_lists.get(options) {
            return Arc::clone(shared);
        }
        let shared: Options = Arc::new(options.iter().cloned().collect());
        self.option_lists.insert(options.to_vec(), Arc::clone(&shared));
        shared
    }
}

fn widget(domain: Domain, settings: &Value, path: &str) -> WidgetSpec {
    let given = Some(&settings["default"]).filter(|default| !default.is_null()).cloned();
    let default = match &domain {
        Domain::Int(_) | Domain::Float(_) => given.or(Some(0.into())),
        Domain::Boolean => given.or(Some(false.into())),
        Domain::Text { .. } => given.or(Some("".into())),
        Domain::Choice { options, .. } => {
            given.filter(|default| *default != "" && *default != 0).or(options.first().cloned())
        }
        Domain::Dynamic(variants) => variants.first().map(|variant| variant.key.as_str().into()),
        Domain::Custom(_) => given,
    };
    let control = match (&domain, &settings["control_after_generate"]) {
        (Domain::Int(_), Value::Null) if matches!(path, "seed" | "noise_seed") => Some("randomize"),
        (Domain::Int(_) | Domain::Choice { .. }, Value::Bool(true)) => Some("randomize"),
        (Domain::Int(_) | Domain::Choice { .. }, Value::String(mode)) => Some(mode.as_str()),
        (Domain::Float(_), Value::Bool(true) | Value::String(_)) => Some("fixed"),
        _ => None,
    };
    // The frontend gives most widgets a socket whatever their entry says.
    let heeds_socketless = matches!(domain.widget_type(), "bounding_boxes" | "colors");
    WidgetSpec {
        default: default.unwrap_or_default(),
        has_socket: !(heeds_socketless && settings["socketless"] == true),
        hidden: settings["hidden"] == true,
        control: control.map(str::to_owned),
        domain,
    }
}

fn listing(settings: &Value) -> Listing {
    let mut flags = settings.as_object().into_iter().flatten();
    if settings["remote"].is_object() {
        Listing::InPage
    } else if flags.any(|(flag, on)| flag.ends_with("_upload") && *on == true) {
        Listing::Uploads
    } else {
        Listing::Complete
    }
}

fn outputs(entry: &Value) -> Read<Vec<OutputSpec>> {
    if !(entry["output"].is_array() || entry["output"].is_null()) {
        return Err("its outputs are not a list".into());
    }
    let outputs = list(&entry["output"]).iter().enumerate().map(|(index, declared)| {
        let declared = match declared {
            Value::String(declared) => declared,
            Value::Array(_) => "COMBO",
            _ => return Err(format!("output {index} has no type")),
        };
        Ok(OutputSpec {
            name: entry["output_name"][index].as_str().unwrap_or(declared).to_owned(),
            slot_type: if declared == MATCHED { "*" } else { declared }.to_owned(),
            matches: entry["output_matchtypes"][index].as_str().map(str::to_owned),
        })
    });
    outputs.collect()
}

fn origin(python_module: &str) -> Origin {
    match python_module.strip_prefix("custom_nodes.") {
        Some(pack) => Origin::Pack(pack.to_owned()),
        None if python_module == "nodes" => Origin::Basic,
        None => Origin::Extra,
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn texts(value: &Value) -> Vec<String> {
    list(value).iter().filter_map(Value::as_str).map(str::to_owned).collect()
}
