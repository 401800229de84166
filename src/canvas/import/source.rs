//! Tells what kind of workflow some JSON is.

use std::sync::LazyLock;

use jsonc_parser::ParseOptions;
use regex::Regex;
use serde_json::Value;

use super::api::Patch;

const EXPECTED: &str = "Expected a workflow as ComfyUI saves it, {\"nodes\": [...], \"links\": [...]}, \
    or in API format, {\"3\": {\"class_type\": \"KSampler\", \"inputs\": {...}}}.";

/// ComfyUI saves this in the prompt for a node that runs every time, though JSON has no `NaN`.
static ALWAYS_CHANGED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""is_changed": *(?:NaN|\[(?:NaN,? *)+\])"#).expect("the pattern is valid")
});

pub enum Workflow {
    /// Only the frontend can read it.
    Saved(Value),
    Api(Patch),
}

/// Sentences that name the cause and the next move. They quote no value, which may be secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub(super) String);

impl Unreadable {
    pub(super) fn no_workflow(cause: &str) -> Self {
        Self(format!("This is no workflow: {cause}. {EXPECTED}"))
    }
}

impl Workflow {
    /// From a workflow, its JSON text, or the body of a request to `/prompt`.
    pub fn read(json: Value) -> Result<Self, Unreadable> {
        let json = match json {
            Value::String(text) => {
                parse_json(&text).map_err(|cause| Unreadable::no_workflow(&cause))?
            }
            other => other,
        };
        let Value::Object(mut fields) = json else {
            return Err(Unreadable::no_workflow("it is not a JSON object"));
        };
        if let Some(Value::Array(nodes)) = fields.get("nodes") {
            let is_node = |node: &Value| node["type"].is_string() && !node["id"].is_null();
            return match nodes.iter().position(|node| !is_node(node)) {
                Some(at) => Err(Unreadable::no_workflow(&format!(
                    "`nodes[{at}]` lacks an `id` or a `type`"
                ))),
                None => Ok(Self::Saved(fields.into())),
            };
        }
        if fields.get("steps").is_some_and(Value::is_array) {
            return Err(Unreadable::no_workflow("it is a plan, which duddy_plan_workflow takes"));
        }
        if let Some(Value::Object(nodes)) =
            fields.get_mut("prompt").filter(|it| !Patch::is_node(it))
        {
            fields = std::mem::take(nodes);
        }
        Patch::read(fields).map(Self::Api)
    }

    /// Those of subgraphs aside.
    pub fn node_count(&self) -> usize {
        match self {
            Self::Saved(saved) => saved["nodes"].as_array().map_or(0, Vec::len),
            Self::Api(patch) => patch.nodes.len(),
        }
    }
}

/// JSON as people save it: a BOM, comments and trailing commas change nothing.
pub fn parse_json(text: &str) -> Result<Value, String> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_non_finite_numbers: false,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_extended_string_escapes: false,
    };
    let text = ALWAYS_CHANGED.replace_all(text, r#""is_changed": null"#);
    jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &options)
        .map_err(|error| format!("it is not JSON ({error})"))
}
