//! A proposal's steps, read but not yet tried.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::canvas::graph::Rect;
use crate::canvas::problem::Problem;
use crate::canvas::simulation::Amendment;
use crate::engine::kinds::Intent;
use crate::engine::record::Refs;
use crate::fetch::Remote;
use crate::plan::change::Effect;
use crate::plan::error::Result;
use crate::plan::id::PlanId;
use crate::plan::policy::{Policy, Terms};
use crate::plan::step::Step;

/// Steps whose arguments have been read. One that could not be has a problem and no intent.
pub struct Parsed<'a> {
    pub(super) steps: &'a [Step],
    pub(super) intents: Vec<Option<Intent>>,
    pub problems: Vec<Problem>,
    pub(super) terms: Terms,
    /// Set if these are the steps that a plan under way has left.
    pub plan: Option<&'a PlanId>,
    pub pins: Pins,
}

/// What is settled when a plan is tried again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pins {
    /// The `surroundings` as they were at the proposal.
    pub surroundings: Option<(Refs, Vec<Rect>)>,
    pub remotes: BTreeMap<usize, Remote>,
    pub amended: Vec<Amendment>,
    /// A note stands in for each of these steps.
    pub left_out: BTreeSet<usize>,
}

impl<'a> Parsed<'a> {
    pub fn read(steps: &'a [Step], policy: &Policy) -> Result<Self> {
        let mut problems = Vec::new();
        let mut intents = Vec::with_capacity(steps.len());
        for (index, step) in steps.iter().enumerate() {
            let intent = Intent::read(index, step).map_err(|problem| problems.push(problem)).ok();
            policy.check_step(&step.kind, &step.args).map_err(|error| {
                error.kind.because(format!("Step {}: {}", index + 1, error.message))
            })?;
            // Preparing it asks another host, which a caller that may not download must not cause.
            if matches!(intent, Some(Intent::DownloadModel(_))) {
                policy.check_effects(&[Effect::Download].into())?;
            }
            intents.push(intent);
        }
        Ok(Self {
            steps,
            intents,
            problems,
            terms: policy.terms(),
            plan: None,
            pins: Pins::default(),
        })
    }

    pub(in crate::engine) fn intents(&self) -> impl Iterator<Item = (usize, &Intent)> {
        self.intents
            .iter()
            .enumerate()
            .filter_map(|(index, intent)| Some((index, intent.as_ref()?)))
    }

    /// A plan of notes alone is narration for the person, so it needs their page too.
    pub fn needs_canvas(&self) -> bool {
        self.edits_or_runs() || self.intents().all(|(_, intent)| matches!(intent, Intent::Note(_)))
    }

    pub(super) fn edits_or_runs(&self) -> bool {
        self.intents().any(|(_, intent)| intent.is_on_page())
    }

    pub fn rollbacks(&self) -> impl Iterator<Item = &PlanId> {
        self.intents().filter_map(|(_, intent)| match intent {
            Intent::Rollback(args) => Some(&args.plan_id),
            _ => None,
        })
    }

    pub fn expected_selections(&self) -> impl Iterator<Item = (Option<u64>, Option<&str>)> {
        self.intents().filter_map(|(_, intent)| match intent {
            Intent::Edit(edit) => Some(edit.expected_selection()),
            _ => None,
        })
    }

    /// The step after the first turn, if there is one.
    pub(super) fn first_foreseen(&self) -> Option<usize> {
        let turn = self.intents().find(|(_, intent)| intent.turns());
        turn.map(|(index, _)| index + 1).filter(|next| *next < self.steps.len())
    }
}
