//! The steps after a restart or a reload, as they wait to be checked again.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::canvas::graph::NodeId;
use crate::canvas::op::{CanvasStep, Expectation, Fact};
use crate::canvas::simulation::Amendment;
use crate::plan::policy::Terms;
use crate::plan::step::Step;

#[derive(Serialize, Deserialize)]
pub struct Rest {
    /// As they were submitted.
    pub steps: Vec<Step>,
    /// What they expected of the canvas that was shown.
    pub expects: Vec<Expectation>,
    /// The person's choice among them.
    pub amended: Vec<Amendment>,
    pub left_out: BTreeSet<usize>,
    /// At the proposal.
    pub selected: Vec<NodeId>,
    pub terms: Terms,
}

impl Rest {
    /// Checking again must not pass off an edit that the person made meanwhile as what was shown.
    pub fn hold_to_the_proposal<'a>(&self, steps: impl Iterator<Item = &'a mut CanvasStep>) {
        let earlier = self.expects.iter().filter_map(|it| Some((subject_of(it)?, &it.fact)));
        let earlier: HashMap<_, _> = earlier.collect();
        for expectation in steps.flat_map(|step| &mut step.expects) {
            if let Some(fact) = subject_of(expectation).and_then(|it| earlier.get(&it)) {
                expectation.fact = (*fact).clone();
            }
        }
    }
}

/// Links are left out: one that a step would cut is a change, and those are compared.
fn subject_of(Expectation { node, fact }: &Expectation) -> Option<(NodeId, String)> {
    let subject = match fact {
        Fact::Identity { .. } => String::new(),
        Fact::Widget { name, .. } => format!("widget {name}"),
        Fact::Setting { name, .. } => format!("setting {name}"),
        _ => return None,
    };
    Some((node.clone(), subject))
}
