//! The steps of an import as they are written, and what must be said or withheld about them.

use std::collections::HashSet;

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use crate::canvas::graph::NodeId;
use crate::canvas::specimen::Moulds;
use crate::canvas::value::has_marker;

const LONGEST_TITLE: usize = 120;

#[derive(Debug, Default)]
pub struct Script {
    pub steps: Vec<Written>,
    /// Sentences on what is left out, or built otherwise than the workflow has it.
    pub remarks: IndexSet<String>,
    /// Texts that the steps write and nobody may be shown.
    pub secrets: HashSet<String>,
    pub moulds: Moulds,
}

#[derive(Debug)]
pub struct Written {
    pub kind: &'static str,
    pub args: Value,
    pub title: String,
}

/// How steps name a node.
#[derive(Clone, Debug)]
pub enum Name {
    Ref(String),
    Id(NodeId),
}

impl Name {
    /// A bare id as a ref would hide the canvas's node of that id from later plans.
    pub fn new(node_type: &str, id: &NodeId) -> Self {
        Self::Ref(format!("{node_type}_{id}"))
    }

    /// The argument that names it, among those that start with `prefix`.
    pub fn arg(&self, prefix: &str) -> (String, Value) {
        match self {
            Self::Ref(name) => (format!("{prefix}ref"), json!(name)),
            Self::Id(id) => (format!("{prefix}node_id"), json!(id)),
        }
    }
}

impl Script {
    pub(super) fn push(&mut self, kind: &'static str, args: Value, title: &str) {
        self.steps.push(Written { kind, args, title: title.chars().take(LONGEST_TITLE).collect() });
    }

    /// A step on one node, which `prefix` names in its arguments.
    pub(super) fn push_on(
        &mut self,
        kind: &'static str,
        node: (String, Value),
        args: Value,
        title: &str,
    ) {
        let mut all = Map::from_iter([node]);
        if let Value::Object(args) = args {
            all.extend(args);
        }
        self.push(kind, all.into(), title);
    }

    pub(super) fn connect(&mut self, from: &Name, output: usize, to: &Name, input: &str) {
        let args = [
            from.arg("from_"),
            ("from_slot".into(), json!(output)),
            to.arg("to_"),
            ("to_slot".into(), json!(input)),
        ];
        self.push("connect", Map::from_iter(args).into(), format!("Connect {input}").trim_end());
    }

    pub(super) fn set_widget(&mut self, node: &Name, widget: &str, value: &Value) {
        let args = json!({"widget": widget, "value": value});
        self.push_on("set_widget", node.arg(""), args, &format!("Set {widget}"));
    }

    pub(super) fn remark(&mut self, sentence: String) {
        self.remarks.insert(sentence);
    }

    pub(super) fn keep_secret(&mut self, value: &Value) {
        self.secrets.extend(value.as_str().filter(|text| !text.is_empty()).map(str::to_owned));
    }

    /// Whether this is a value, not a marker that stands for one.
    pub(super) fn admits(&mut self, node_type: &str, widget: &str, value: &Value) -> bool {
        if has_marker(value) {
            self.remark(format!("Left out: the workflow withholds `{widget}` of {node_type}."));
        }
        !has_marker(value)
    }
}
