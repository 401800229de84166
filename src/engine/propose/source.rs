//! All that it takes to try a waiting plan again, so that its steps mean what they meant at first.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::import::withhold;
use super::parsed::{Parsed, Pins};
use super::prepare::{Expects, Prepared};
use super::surroundings::surroundings;
use crate::canvas::graph::{Canvas, NodeId, Rect};
use crate::canvas::op::{Expectation, Fact};
use crate::canvas::simulation::Amendment;
use crate::canvas::specimen::Moulds;
use crate::engine::Engine;
use crate::engine::page::sight::Sight;
use crate::engine::record::Details;
use crate::engine::state::State;
use crate::plan::error::Result;
use crate::plan::policy::{Policy, Terms};
use crate::plan::step::Step;

/// It is stored beside the plan's prepared steps, and goes with them.
#[derive(Serialize, Deserialize)]
pub(super) struct Source {
    /// The steps that history has otherwise, since they hold secrets.
    unredacted: BTreeMap<usize, Step>,
    secrets: HashSet<String>,
    /// Absent unless it is an import.
    moulds: Option<Moulds>,
    selected: Vec<NodeId>,
    view: Rect,
    pins: Pins,
    terms: Terms,
    pub expects: Expects,
}

impl Source {
    pub fn of(
        state: &State,
        (steps, policy): (&[Step], &Policy),
        prepared: &Prepared,
        sight: Option<&Sight>,
        moulds: Option<Moulds>,
    ) -> Result<Self> {
        let secrets = prepared.secrets.clone();
        let differs = |(_, step): &(_, &Step)| (*step).clone().redacted(&secrets) != **step;
        let unredacted = steps.iter().enumerate().filter(differs);
        let unredacted = unredacted.map(|(index, step)| (index, step.clone())).collect();
        let named = prepared.traits.iter().flat_map(|traits| &traits.named);
        let around = |node: &NodeId| std::iter::successors(Some(node.clone()), NodeId::parent);
        // A fold renames what it holds.
        let named: HashSet<_> = named.flat_map(around).map(|it| it.leaf().to_owned()).collect();
        let (mut refs, reserved) = surroundings(state, sight)?;
        refs.retain(|_, node| named.contains(node.id.leaf()));
        Ok(Self {
            unredacted,
            secrets,
            moulds,
            selected: sight.map(|it| it.canvas.selected.clone()).unwrap_or_default(),
            view: sight.map(|it| it.canvas.view).unwrap_or_default(),
            pins: Pins {
                surroundings: Some((refs, reserved)),
                remotes: prepared.remotes.clone(),
                ..Pins::default()
            },
            terms: policy.terms(),
            expects: prepared.expects().map(|(step, it)| (step, it.to_vec())).collect(),
        })
    }

    /// That of the agent who proposed it.
    pub fn policy(&self) -> Policy {
        self.terms.clone().into()
    }

    /// The canvas as it is now, with the selection and the view that the plan was proposed on.
    pub fn refocus(&self, mut sight: Sight) -> Sight {
        if sight.canvas.selected != self.selected || sight.canvas.view != self.view {
            let canvas = Arc::make_mut(&mut sight.canvas);
            (canvas.selected, canvas.view) = (self.selected.clone(), self.view);
        }
        sight
    }

    /// Each tab counts births for itself, so in another a node is known by its id and type alone.
    pub fn adopt_births(&mut self, canvas: &Canvas) {
        let births: HashMap<_, _> = canvas.nodes.iter().map(|it| (&it.id, it.birth)).collect();
        let adopt = |node: &NodeId, birth: &mut u32| *birth = *births.get(node).unwrap_or(birth);
        for Expectation { node, fact } in self.expects.values_mut().flatten() {
            if let Fact::Identity { birth, .. } = fact {
                adopt(node, birth);
            }
        }
        let refs = self.pins.surroundings.iter_mut().flat_map(|(refs, _)| refs.values_mut());
        refs.for_each(|node| adopt(&node.id, &mut node.birth));
    }

    /// Prepares the plan without the steps that are `left_out`. The others keep their indexes.
    pub async fn prepare(
        &self,
        engine: &Engine,
        (details, sight): (&Details, Option<&Sight>),
        left_out: &BTreeSet<usize>,
        amended: &[Amendment],
    ) -> Result<Prepared> {
        let step = |(index, stored): (usize, &Step)| match left_out.contains(&index) {
            true => Step::new("note", json!({})),
            false => self.unredacted.get(&index).unwrap_or(stored).clone(),
        };
        let steps = match left_out.is_empty() && self.unredacted.is_empty() {
            true => Cow::from(&details.steps),
            false => details.steps.iter().enumerate().map(step).collect(),
        };
        let mut parsed = Parsed::read(&steps, &self.policy())?;
        parsed.pins =
            Pins { amended: amended.to_vec(), left_out: left_out.clone(), ..self.pins.clone() };
        let mut prepared = engine.prepare(parsed, sight, self.moulds.as_ref()).await?;
        withhold(self.secrets.clone(), &mut prepared);
        Ok(prepared)
    }
}
