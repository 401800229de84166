//! What the person makes of a plan before approving it: parts left out, and values corrected.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::mem::discriminant;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::change::{Change, Effects, What};
use super::error::{ErrorKind, Result};
use super::review::{Review, Warning};
use super::token::Digest;
use crate::canvas::change::CanvasChange;
use crate::canvas::remark::Thing;
use crate::canvas::simulation::Amendment;

#[derive(Clone, Debug, Default, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    /// Steps. Each takes its part with it, and all that needs that part.
    pub declined: BTreeSet<usize>,
    pub amended: Vec<Amendment>,
    /// The seals of the conflicts in spite of which the person takes the part.
    pub accepted: Vec<Digest>,
}

/// A plan as a choice leaves it, on the canvas as it is now.
#[derive(Debug, Serialize, TS)]
pub struct Chosen {
    /// Approve names it. Absent while a conflict is open, and if no part is left.
    pub seal: Option<Digest>,
    pub declined: BTreeSet<usize>,
    pub changes: Vec<Change>,
    #[ts(as = "Vec<super::change::Effect>")]
    pub effects: Effects,
    pub warnings: Vec<Warning>,
    pub conflicts: Vec<Conflict>,
}

/// Something that a part touches has changed since the proposal.
#[derive(Debug, Serialize, TS)]
pub struct Conflict {
    pub part: usize,
    /// As far as they have names.
    pub things: Vec<Thing>,
    /// Of how they are now, so that one more change is a new conflict.
    pub seal: Digest,
}

/// What the person approved, as the agent is told.
#[derive(Clone, Debug, Default, Serialize, Deserialize, TS)]
pub struct Decision {
    pub declined: BTreeSet<usize>,
    /// Without secrets.
    pub amended: Vec<Amendment>,
    pub reason: Option<String>,
}

impl Choice {
    pub fn is_whole(&self) -> bool {
        self.declined.is_empty() && self.amended.is_empty()
    }

    /// Refuses what the toast could not have offered. The simulation judges the values.
    pub fn check(&self, review: &Review) -> Result<()> {
        let refuse = |cause: String| {
            Err(ErrorKind::InvalidRequest.because(format!("{cause}. Choose again in the toast.")))
        };
        let steps: HashSet<_> = review.parts.iter().flat_map(|part| &part.steps).collect();
        if let Some(step) = self.declined.iter().find(|step| !steps.contains(step)) {
            return refuse(format!("No part of this plan has the step with index {step}"));
        }
        let proposed = values_set(&review.changes);
        let values = review.parts.iter().flat_map(|part| &part.values);
        let mut open: HashSet<_> = values.map(|(step, widget)| (*step, &**widget)).collect();
        for Amendment { step, widget, value } in &self.amended {
            let old = proposed.get(&(*step, widget)).filter(|_| open.remove(&(*step, widget)));
            if old.is_none_or(|old| discriminant(*old) != discriminant(value)) {
                return refuse(format!("The step with index {step} sets no such value"));
            }
        }
        Ok(())
    }
}

/// The new values among these changes, by step and widget.
pub fn values_set(changes: &[Change]) -> HashMap<(usize, &str), &serde_json::Value> {
    let values = changes.iter().filter_map(|change| match &change.what {
        What::Canvas(CanvasChange::SetValue { widget, new, .. }) => {
            Some(((change.step, &**widget), new))
        }
        _ => None,
    });
    values.collect()
}
