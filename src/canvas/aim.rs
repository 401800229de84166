//! A run that stops at some nodes, or is repeated over some values.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use super::change::NodeLabel;
use super::graph::{NodeId, Source, Target};
use super::op::Expectation;
use super::value::brief;

pub const MOST_COMBINATIONS: usize = 100;

/// As the person is shown it. With neither part, the run is the Run button's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct Aim {
    pub to: Vec<NodeLabel>,
    /// The last one changes fastest.
    pub sweep: Vec<Axis>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Axis {
    pub node: NodeLabel,
    pub widget: String,
    pub values: Vec<Value>,
}

/// What the page needs in order to queue such runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize, TS)]
pub struct Steering {
    pub aim: Aim,
    /// The output nodes to run, probes included. With none, all.
    pub outputs: Vec<NodeId>,
    pub probes: Vec<Probe>,
    pub expects: Vec<Expectation>,
}

/// A node that is added to the prompt alone, to show the result of one that shows none.
#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct Probe {
    pub id: NodeId,
    pub class_type: String,
    pub inputs: Vec<(String, Feed)>,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Feed {
    Output(Source),
    /// Whatever that input gets, which scripts may decide.
    AsInput(Target),
    Value(Value),
}

impl Aim {
    pub fn is_empty(&self) -> bool {
        self.to.is_empty() && self.sweep.is_empty()
    }

    /// For each run in order, a value of each axis. Without axes, one run with none.
    pub fn combinations(&self) -> Vec<Vec<Value>> {
        self.sweep.iter().fold(vec![Vec::new()], |starts, axis| {
            let longer = |start: &Vec<Value>| {
                Vec::from_iter(
                    axis.values
                        .iter()
                        .map(|value| [&start[..], std::slice::from_ref(value)].concat()),
                )
            };
            starts.iter().flat_map(longer).collect()
        })
    }

    /// Of the grid: a column for each value of the last axis, or for a lone axis about a square.
    pub fn columns(&self, runs: usize) -> usize {
        match &self.sweep[..] {
            [_, .., last] if last.values.len() > 1 => last.values.len(),
            _ if runs <= 3 => runs.max(1),
            _ => (runs - 1).isqrt() + 1,
        }
    }

    /// A widget's name, with its node's number where two axes share the name.
    pub fn axis_names(&self) -> Vec<String> {
        let name =
            |axis: &Axis| match self.sweep.iter().filter(|it| it.widget == axis.widget).count() {
                1 => axis.widget.clone(),
                _ => format!("#{} {}", axis.node.id, axis.widget),
            };
        self.sweep.iter().map(name).collect()
    }

    pub fn labels_mut(&mut self) -> impl Iterator<Item = &mut NodeLabel> {
        self.to.iter_mut().chain(self.sweep.iter_mut().map(|axis| &mut axis.node))
    }
}

/// What follows "Run the graph".
impl std::fmt::Display for Aim {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (at, node) in self.to.iter().take(10).enumerate() {
            write!(f, "{} {node}", if at == 0 { " up to" } else { "," })?;
        }
        self.sweep.iter().try_for_each(|Axis { node, widget, values }| {
            write!(f, "; {node}.{widget}: {}", brief(&values.clone().into()))
        })
    }
}
