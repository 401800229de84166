//! ComfyUI's API format, whole or as a merge patch.

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::blueprint::{Feed, Part};
use super::script::Script;
use super::source::Unreadable;
use crate::canvas::catalog::spec::InputSpec;
use crate::canvas::catalog::{Catalog, fields};
use crate::canvas::draft::CONTROL;
use crate::canvas::graph::{NodeId, Source};
use crate::canvas::slot_type::fits;
use crate::canvas::value::{brief, has_marker};

pub struct Patch {
    /// `None` deletes the node.
    pub(super) nodes: IndexMap<NodeId, Option<ApiNode>>,
}

#[derive(Clone)]
pub struct ApiNode {
    pub node_type: Option<String>,
    pub title: Option<String>,
    pub inputs: IndexMap<String, Given>,
    /// What `_meta` says of the pack that it is from.
    pub origin: Map<String, Value>,
}

#[derive(Clone, PartialEq)]
pub enum Given {
    Value(Value),
    Link(Source),
    Null,
}

impl Patch {
    pub(super) fn is_node(json: &Value) -> bool {
        ["class_type", "inputs", "_meta"].into_iter().any(|field| json.get(field).is_some())
    }

    pub(super) fn read(fields: Map<String, Value>) -> Result<Self, Unreadable> {
        let nodes = fields.into_iter().map(|(id, node)| {
            let named = brief(&id.as_str().into());
            let node = (!node.is_null()).then(|| ApiNode::read(node)).transpose();
            let fault =
                |cause: &str| Unreadable::no_workflow(&format!("its entry {named} {cause}"));
            Ok((NodeId::new(id), node.map_err(fault)?))
        });
        nodes.collect::<Result<_, _>>().map(|nodes| Self { nodes })
    }

    /// Each node with its type, if the patch is a workflow by itself.
    pub(super) fn whole(
        &self,
    ) -> Result<impl Iterator<Item = (&NodeId, &str, &ApiNode)>, Unreadable> {
        let partial = |cause: String| {
            Unreadable(format!(
                "{cause}. Send the whole workflow, or change the canvas with mode \"merge\"."
            ))
        };
        let typed = self.nodes.iter().map(|(id, node)| {
            let typed = node.as_ref().and_then(|node| Some((node.node_type.as_deref()?, node)));
            let (node_type, node) =
                typed.ok_or_else(|| partial(format!("Node {id} has no `class_type`")))?;
            match node.links().find(|(_, from)| !self.nodes.contains_key(&from.node)) {
                Some((input, Source { node: from, .. })) => Err(partial(format!(
                    "`{input}` of node {id} is linked to node {from}, which is not in the workflow"
                ))),
                None => Ok((id, node_type, node)),
            }
        });
        typed.collect::<Result<Vec<_>, _>>().map(Vec::into_iter)
    }
}

impl ApiNode {
    fn read(mut json: Value) -> Result<Self, &'static str> {
        if !Patch::is_node(&json) {
            return Err("is not a node, with `class_type` or `inputs`");
        }
        let node_type = match json["class_type"].take() {
            Value::String(name) => Some(name),
            Value::Null => None,
            _ => return Err("has a `class_type` that is not text"),
        };
        let inputs = match json["inputs"].take() {
            Value::Object(inputs) => inputs,
            Value::Null => Map::new(),
            _ => return Err("has `inputs` that are not an object"),
        };
        let title = Some(&json["_meta"]["title"]).filter(|title| !has_marker(title));
        let origin = ["cnr_id", "aux_id", "ver"]
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), json["_meta"][name].as_str()?.into())));
        Ok(Self {
            node_type,
            origin: origin.collect(),
            title: title.and_then(Value::as_str).map(str::to_owned),
            inputs: inputs.into_iter().map(|(name, it)| (name, Given::read(it))).collect(),
        })
    }

    pub fn links(&self) -> impl Iterator<Item = (&String, &Source)> {
        self.inputs.iter().filter_map(|(name, given)| match given {
            Given::Link(from) => Some((name, from)),
            _ => None,
        })
    }

    pub fn value(&self, name: &str) -> Option<&Value> {
        match self.inputs.get(name)? {
            Given::Value(value) => Some(value),
            _ => None,
        }
    }

    /// ComfyUI ignores an input that the type does not have, and old exports hold many.
    pub fn part(
        &self,
        id: &NodeId,
        node_type: &str,
        catalog: &Catalog,
        script: &mut Script,
    ) -> Part {
        let spec = catalog.get(node_type);
        let mut part = Part::new(id.clone(), node_type, self.title.clone());
        let mut feeds = Vec::new();
        for (name, given) in &self.inputs {
            let field = spec.and_then(|it| fields::locate(&it.inputs, name, &|it| self.value(it)));
            let feed = match given {
                Given::Null => continue,
                Given::Link(from) => Feed::Link(from.clone()),
                Given::Value(value) if field.as_ref().is_some_and(|it| takes_constant(it.spec)) => {
                    Feed::Constant(value.clone())
                }
                Given::Value(value) => Feed::Value(value.clone()),
            };
            let may_exist = spec.is_none_or(|it| it.is_scripted()) || name.starts_with(CONTROL);
            if field.is_none() && !may_exist {
                script.remark(format!("Left out: {node_type} has no input `{name}`."));
                continue;
            }
            feeds.push((field.and_then(|it| it.row).map(|row| row.index), name.clone(), feed));
        }
        // Each autogrow row appears when the one before it is connected.
        feeds.sort_by_key(|(row, ..)| *row);
        part.inputs.extend(feeds.into_iter().map(|(_, name, feed)| (name, feed)));
        part
    }
}

/// Whether this is a socket for plain values, which the API format may fill with one.
pub fn takes_constant(spec: &InputSpec) -> bool {
    spec.widget().is_none() && fits(&spec.slot_type, "INT,FLOAT,BOOLEAN,STRING")
}

impl Given {
    pub(super) fn read(mut json: Value) -> Self {
        if let Some(from) = link(&json) {
            return Self::Link(from);
        }
        // The frontend wraps lists, which would look like links, and curves.
        if json["__value__"].is_array() || json["__type__"] == "CURVE" {
            json = json["__value__"].take();
        }
        if json.is_null() { Self::Null } else { Self::Value(json) }
    }
}

fn link(json: &Value) -> Option<Source> {
    let [node, output] = json.as_array()?.as_slice() else { return None };
    let node = node.as_str().map(str::to_owned).or_else(|| Some(node.as_u64()?.to_string()))?;
    Some(Source { node: NodeId::new(node), output: output.as_u64()?.try_into().ok()? })
}
