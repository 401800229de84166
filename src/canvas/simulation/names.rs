//! From refs, ids and the selection to nodes.

use indexmap::IndexMap;
use serde_json::Value;

use super::{Checked, Refused, Search, Simulation};
use crate::canvas::draft::{Draft, Key};
use crate::canvas::edit::{Edit, NodeName};
use crate::canvas::graph::{NodeId, NodeIdentity};
use crate::canvas::nearest::nearest;
use crate::canvas::problem::ProblemKind::{InvalidStep, UnknownNode, UnknownRef};

const LOOK_AGAIN: &str = "Call duddy_canvas_state for the nodes that are there.";

#[derive(Clone, Copy)]
pub enum Given {
    Explicit(Key),
    /// The type's name, for its latest node without a ref.
    ByType(Key),
    /// Its step was refused.
    Lost,
}

impl Given {
    fn key(self) -> Option<Key> {
        match self {
            Self::Explicit(key) | Self::ByType(key) => Some(key),
            Self::Lost => None,
        }
    }
}

impl Simulation<'_> {
    /// A real node: not the edge of a subgraph.
    pub(super) fn node(&mut self, name: &NodeName) -> Checked<Key> {
        let key = self.node_or_edge(name)?;
        if self.draft[key].is_edge() {
            let message = format!("`{}` is the edge of a subgraph, not a node.", self.id(key));
            return Err(self.refuse(
                UnknownNode,
                message,
                "It can only be connected and disconnected.",
            ));
        }
        Ok(key)
    }

    pub(super) fn node_or_edge(&mut self, name: &NodeName) -> Checked<Key> {
        let key = match name {
            NodeName::Id(id) => self.by_id(id),
            NodeName::Either(name) if !self.is_ref(name) && self.looks_like_id(name) => {
                self.by_id(&NodeId::new(name))
            }
            NodeName::Ref(name) | NodeName::Either(name) => self.by_ref(name),
        }?;
        if self.draft[key].deleted {
            let message = format!("{} is deleted by an earlier step.", self.label(key));
            return Err(self.refuse(
                UnknownNode,
                message,
                "Put this step before that one, or drop it.",
            ));
        }
        self.expect_identity(key);
        self.work_on(key);
        let id = self.id(key);
        self.named.entry(self.step).or_default().push(id);
        Ok(key)
    }

    pub(super) fn selected_node(&mut self) -> Checked<Key> {
        let selected = self.canvas.selected.as_slice();
        let message = match selected {
            [_, _, ..] => format!("There are multiple nodes selected ({}).", selected.len()),
            _ => match selected.first().and_then(|id| self.draft.key(id)) {
                Some(key) => {
                    let names_existing_nodes = self.names_existing_nodes;
                    let found = self.node(&NodeName::Id(self.id(key)));
                    self.names_existing_nodes = names_existing_nodes;
                    return found;
                }
                None => "There is no node selected.".to_owned(),
            },
        };
        Err(self.refuse(
            UnknownNode,
            message,
            "Ask the person to select one node, or name it by its id.",
        ))
    }

    pub(super) fn name_selection(&mut self, name: &str) -> Checked {
        let selected = self.selected_node();
        self.give(name, selected)
    }

    /// Makes `name` stand for the node that a step made, or for its failure to.
    pub(super) fn give(&mut self, name: &str, node: Checked<Key>) -> Checked {
        if let Some(&Given::Explicit(other)) = self.refs.get(name)
            && !self.draft[other].deleted
        {
            self.refs.insert(name.to_owned(), Given::Lost);
            let message = format!("The ref `{name}` already names {}.", self.label(other));
            return Err(self.refuse(InvalidStep, message, "Give each node its own ref."));
        }
        self.refs.insert(
            name.to_owned(),
            node.as_ref().map_or(Given::Lost, |key| Given::Explicit(*key)),
        );
        node.map(drop)
    }

    pub(super) fn give_by_type(&mut self, node_type: &str, node: Checked<Key>) -> Checked {
        if !matches!(self.refs.get(node_type), Some(Given::Explicit(_))) {
            let given = node.as_ref().map_or(Given::Lost, |key| Given::ByType(*key));
            self.refs.insert(node_type.to_owned(), given);
        }
        node.map(drop)
    }

    /// Allows for what a step with these malformed arguments might have done.
    pub(super) fn excuse(&mut self, args: &Value) {
        let field = |field| Edit::salvage(args, field);
        let makes_a_node = ["type", "copy_of"].into_iter().any(|it| field(it).is_some());
        if let Some(name) = field("ref").or_else(|| field("type"))
            && (makes_a_node || !self.is_ref(&name))
        {
            self.refs.insert(name, Given::Lost);
        }
        let by_ref = ["ref", "to_ref", "from_ref"].into_iter().filter_map(field);
        let by_id = ["node_id", "to_node_id", "from_node_id"].into_iter().filter_map(field);
        self.unsettled.extend(by_ref.filter_map(|name| self.refs.get(&name)?.key()));
        self.unsettled.extend(by_id.filter_map(|id| self.draft.key(&NodeId::new(id))));
    }

    pub(super) fn given_refs(&self) -> IndexMap<String, NodeId> {
        let nodes =
            self.refs.iter().filter_map(|(name, given)| Some((name, &self.draft[given.key()?])));
        let alive = nodes.filter(|(_, node)| !node.deleted);
        alive.map(|(name, node)| (name.clone(), node.id.clone())).collect()
    }

    pub(super) fn given(&self, name: &str) -> Option<Key> {
        self.refs.get(name)?.key()
    }

    fn is_ref(&self, name: &str) -> bool {
        self.refs.contains_key(name) || self.context.refs.contains_key(name)
    }

    fn looks_like_id(&self, name: &str) -> bool {
        let head = name.split(':').next().unwrap_or_default();
        let is_known = self.draft.key(&NodeId::new(name)).is_some();
        !self.is_ref(head) && (is_known || head.parse::<u64>().is_ok())
    }

    fn by_id(&mut self, id: &NodeId) -> Checked<Key> {
        self.names_existing_nodes = true;
        self.draft.key(id).ok_or_else(|| {
            let is_ref = self.is_ref(id.as_str());
            let hint =
                if is_ref { "That is a ref: put it in the field for refs." } else { LOOK_AGAIN };
            self.refuse(UnknownNode, format!("There is no node {id} on the canvas."), hint)
        })
    }

    fn by_ref(&mut self, name: &str) -> Checked<Key> {
        if let Some(given) = self.refs.get(name) {
            return given.key().ok_or(Refused);
        }
        if let Some(NodeIdentity { id, birth }) = self.context.refs.get(name) {
            if id.makers().next().is_some() {
                let message = format!("The ref `{name}` names a node that the person left out.");
                let hint = "It was never made. Do without it, unless they ask for it.";
                return Err(self.refuse(UnknownRef, message, hint));
            }
            self.names_existing_nodes = true;
            let is_same =
                |key: &Key| self.draft[*key].original.is_some_and(|it| it.birth == *birth);
            return self.draft.key(id).filter(is_same).ok_or_else(|| {
                let message = format!("The ref `{name}` named node {id}, which is gone.");
                self.refuse(UnknownRef, message, LOOK_AGAIN)
            });
        }
        // An import's own refs hold paths, so the longest one counts.
        let mut splits = name.rmatch_indices(':').map(|(at, _)| (&name[..at], &name[at + 1..]));
        if let Some((head, path)) = splits.find(|(head, _)| self.is_ref(head)) {
            let outer = self.by_ref(head)?;
            return self.draft.key(&self.id(outer).child(path)).ok_or_else(|| {
                let message = format!("There is no node {path} inside {}.", self.label(outer));
                self.refuse(UnknownNode, message, LOOK_AGAIN)
            });
        }
        let message = format!("No earlier step or plan on this workflow gives the ref `{name}`.");
        if self.draft.key(&NodeId::new(name)).is_some() {
            return Err(self.refuse(
                UnknownRef,
                message,
                "That is a node id: put it in the field for ids.",
            ));
        }
        let known = self.refs.keys().chain(self.context.refs.keys());
        let known: Vec<_> = if self.hints_left > 0 { known.cloned().collect() } else { Vec::new() };
        Err(self.refuse(UnknownRef, message, Search(|_: &Draft| nearest(name, known))))
    }
}
