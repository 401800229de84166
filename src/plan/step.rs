//! A step as the agent wrote it.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::lenient;
use super::review::Caption;
use crate::canvas::problem::{Problem, ProblemKind};
use crate::canvas::secret::{is_secret_name, redact};

const LONGEST_CAPTION: usize = 2000;

/// The tool whose rules a step of this kind obeys too.
pub fn wrapped_tool(kind: &str) -> Option<&str> {
    match kind {
        "node_pack" | "get_selection" | "set_widget_text" => Some(kind),
        "rollback" => Some("duddy_rollback_plan"),
        _ => None,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub kind: String,
    #[serde(default, deserialize_with = "lenient::object")]
    pub args: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

impl Step {
    pub fn new(kind: &str, args: Value) -> Self {
        Self { kind: kind.into(), args, title: None, why: None }
    }

    pub fn parse(index: usize, written: Value) -> Result<Self, Problem> {
        const SHAPE: &str = "A step is {kind, args, title?, why?}; its arguments go inside args.";
        if !written.is_object() {
            return Err(invalid(index, "it is not an object").hint(SHAPE));
        }
        let mut step: Self =
            lenient::parse(written).map_err(|cause| invalid(index, cause).hint(SHAPE))?;
        if step.args.is_null() {
            step.args = Value::Object(Map::new());
        }
        for (field, text) in [("title", &step.title), ("why", &step.why)] {
            lenient::within(field, text.as_deref(), LONGEST_CAPTION)
                .map_err(|cause| invalid(index, cause))?;
        }
        Ok(step)
    }

    pub fn caption(&self) -> Caption {
        Caption { kind: self.kind.clone(), title: self.title.clone(), why: self.why.clone() }
    }

    /// For a step that will never be applied.
    pub fn forget_file_text(&mut self) {
        if let Some(args) = self.args.as_object_mut() {
            args.retain(|name, _| name != "content" && name != "patch");
        }
    }

    /// The step as it may be stored and shown: without keys, texts under secret names, and `secrets`.
    #[must_use]
    pub fn redacted(mut self, secrets: &HashSet<String>) -> Self {
        let names_secret = self.args["widget"].as_str().is_some_and(is_secret_name);
        for (field, value) in self.args.as_object_mut().into_iter().flatten() {
            match (field.as_str(), value) {
                ("value" | "text", value) => {
                    redact(value, &|text| names_secret || secrets.contains(text))
                }
                ("widgets" | "properties", widgets) => {
                    *widgets = lenient::unquoted(widgets.take());
                    redact(widgets, &|text| secrets.contains(text));
                }
                _ => {}
            }
        }
        self
    }
}

pub fn invalid(index: usize, cause: impl Into<String>) -> Problem {
    Problem::new(index, ProblemKind::InvalidStep, cause)
}
