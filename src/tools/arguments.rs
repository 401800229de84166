//! Tool schemas kept flat enough for every client, and arguments read by them.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::Arguments;
use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::lenient;

pub struct Schema {
    pub description: String,
    pub input: Map<String, Value>,
}

impl Schema {
    pub(super) fn of<T: JsonSchema>() -> Self {
        let settings = SchemaSettings::draft07()
            .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None))
            .with_transform(RecursiveTransform(simplify));
        let mut schema = settings.into_generator().into_root_schema_for::<T>();
        let mut input = std::mem::take(schema.ensure_object());
        input.shift_remove("additionalProperties");
        input.entry("properties").or_insert(Value::Object(Map::new()));
        let description = input.shift_remove("description").unwrap_or_default();
        Self { description: description.as_str().unwrap_or_default().into(), input }
    }

    /// Takes `null` as absent, and `"20"` or `"[…]"` as what it spells where text is not wanted.
    pub(super) fn coerce(&self, arguments: Arguments) -> Arguments {
        let properties = &self.input["properties"];
        // Some clients must send something, so a tool that takes nothing ignores all.
        let takes_any = properties.as_object().is_some_and(|all| !all.is_empty());
        let given = arguments.into_iter().filter(|(_, value)| takes_any && !value.is_null());
        let coerced = given.map(|(name, value)| {
            let value = match (properties[&name]["type"].as_str(), value) {
                (Some("string") | None, value) => value,
                (Some(_), value) => lenient::unquoted(value),
            };
            (name, value)
        });
        coerced.collect()
    }
}

pub fn parse<T: DeserializeOwned>(arguments: Arguments) -> Result<T> {
    lenient::parse(Value::Object(arguments)).map_err(invalid)
}

pub fn invalid(cause: String) -> Error {
    ErrorKind::InvalidRequest.because(format!("invalid params: {cause}. Fix the call and retry."))
}

/// Drops what costs bytes or trips clients: an optional field is simply not `required`.
fn simplify(schema: &mut schemars::Schema) {
    let Some(object) = schema.as_object_mut() else { return };
    for keyword in ["title", "format", "minimum", "additionalProperties", "default"] {
        object.shift_remove(keyword);
    }
    if let Some(Value::Array(types)) = object.get("type") {
        let first = types.iter().find(|name| *name != "null").cloned();
        object["type"] = first.unwrap_or_default();
    }
    // Some clients read a bare object as one that takes nothing, and their models then send `{}`.
    if object.get("type").is_some_and(|it| it == "object") && !object.contains_key("properties") {
        object.insert("additionalProperties".into(), true.into());
    }
    if let Some(Value::Array(options)) = object.get_mut("enum") {
        options.retain(|option| !option.is_null());
    }
    // A doc comment is wrapped for the source file; only its lists need their line breaks.
    if let Some(Value::String(text)) = object.get_mut("description") {
        *text =
            text.split("\n- ").map(|item| item.replace('\n', " ")).collect::<Vec<_>>().join("\n- ");
    }
}
