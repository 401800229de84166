//! What a run was sent, as far as the canvas does not tell.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;

use super::{Budget, cut};
use crate::canvas::catalog::Catalog;
use crate::canvas::draft::{Draft, Inlet, Supply};
use crate::canvas::graph::{Canvas, NodeId};
use crate::canvas::prompt::Prompt;
use crate::canvas::secret::{is_secret_name, without_keys, words};
use crate::canvas::value::same;

const TEXT_CHARS: usize = 300;

/// By node and input.
pub type RunValues = IndexMap<NodeId, IndexMap<String, Value>>;

pub struct RunComparer<'a>(Draft<'a>);

impl<'a> RunComparer<'a> {
    pub fn new(canvas: &'a Canvas, catalog: &'a Catalog) -> Self {
        Self(Draft::new(canvas, catalog))
    }

    /// A run's seeds, and the values that differ from their widgets'. A secret is never among them.
    pub fn values(&self, prompt: &Prompt) -> RunValues {
        let keepers = secret_keepers(prompt);
        let nodes = prompt.iter().map(|(id, node)| {
            let told = node.inputs.iter().filter(|(name, value)| {
                if value.is_string() && keepers.contains(id) {
                    return false;
                }
                let is_seed = value.is_number() && words(name).iter().any(|word| word == "seed");
                is_seed || self.differs(id, node.class_type.as_deref(), name, value) == Some(true)
            });
            let short = |value: &Value| {
                value.as_str().map_or(value.clone(), |it| cut(&without_keys(it), TEXT_CHARS).into())
            };
            (
                id.clone(),
                IndexMap::from_iter(told.map(|(name, value)| (name.clone(), short(value)))),
            )
        });
        Budget(2_000).take(nodes.filter(|(_, values)| !values.is_empty()))
    }

    fn differs(&self, id: &NodeId, class: Option<&str>, name: &str, value: &Value) -> Option<bool> {
        let draft = &self.0;
        let node = draft.key(id).filter(|key| Some(&*draft[*key].node_type) == class)?;
        let own = Inlet { node, input: name.to_owned() };
        let at = match draft.supply(&own) {
            Some(Supply::Output(_)) => return None,
            Some(Supply::Widget(outer)) => outer,
            None => own,
        };
        let widget = draft[at.node].widget(&at.input).filter(|it| !draft.is_secret(at.node, it))?;
        Some(!value.is_array() && !value.is_object() && !same(widget.reading.value()?, value))
    }
}

/// The nodes that fed a secret input. The canvas cannot tell: it may have been rewired since the
/// run, or show another workflow.
fn secret_keepers(prompt: &Prompt) -> HashSet<NodeId> {
    let source = |value: &Value| value[0].as_str().map(|id| NodeId::new(id.to_owned()));
    let inputs = prompt.values().flat_map(|node| &node.inputs);
    let secret = inputs.filter(|(name, value)| value.is_array() && is_secret_name(name));
    let mut next: Vec<NodeId> = secret.filter_map(|(_, value)| source(value)).collect();
    let mut keepers = HashSet::new();
    while let Some(id) = next.pop() {
        let node = prompt.get(&id);
        if keepers.insert(id) {
            next.extend(node.into_iter().flat_map(|it| it.inputs.values()).filter_map(source));
        }
    }
    keepers
}
