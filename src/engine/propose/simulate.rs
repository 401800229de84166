//! Runs a proposal's edits through the simulation, until nothing more can be learnt.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::parsed::Parsed;
use super::surroundings::surroundings;
use crate::canvas::catalog::Catalog;
use crate::canvas::graph::Canvas;
use crate::canvas::price::PaidNode;
use crate::canvas::simulation::{Context, Simulated, Simulation};
use crate::canvas::specimen::{Moulds, Specimens};
use crate::engine::Engine;
use crate::engine::kinds::Intent;
use crate::engine::page::sight::Sight;
use crate::plan::error::Result;

/// A widget that a value brings may bring others in turn.
const MOST_PASSES: usize = 5;

/// The simulation's outcome, and the paid nodes at each `execute` and at the end.
pub struct OnCanvas {
    pub simulated: Simulated,
    pub paid: BTreeMap<usize, Vec<PaidNode>>,
}

impl Engine {
    /// One pass may find that the catalog or the page could tell more: a model or a node type may have
    /// been added a moment ago, and a script decides what its node has. They are asked, and it runs again.
    pub(super) async fn simulate(
        &self,
        parsed: &Parsed<'_>,
        canvas: &Canvas,
        sight: Option<&Sight>,
        imported: Option<&Moulds>,
    ) -> Result<OnCanvas> {
        let needs_catalog = parsed.edits_or_runs() || canvas.auto_queue.is_some();
        let mut catalog = if needs_catalog { self.comfy.catalog().await? } else { Arc::default() };
        let (mut specimens, no_moulds) = (Specimens::new(), Moulds::default());
        let (mut passes, mut is_refreshed) = (0, false);
        loop {
            let (refs, reserved) = match &parsed.pins.surroundings {
                Some(pinned) => pinned.clone(),
                None => self.shared.read(|state| surroundings(state, sight))?,
            };
            let context = Context {
                refs: &refs,
                reserved: &reserved,
                as_loading: imported.is_some(),
                moulds: imported.unwrap_or(&no_moulds),
                specimens: &specimens,
            };
            let tried = parsed.simulate(canvas, &catalog, context);
            let Simulated { recipes, doubted_types, .. } = &tried.simulated;
            passes += 1;
            if let Some(sight) = sight.filter(|_| !recipes.is_empty() && passes < MOST_PASSES) {
                let made = self.specimens(&sight.page, Some(recipes)).await;
                let made = made.into_iter().chain(std::iter::repeat(None));
                specimens.extend(recipes.iter().cloned().zip(made));
            } else if !doubted_types.is_empty() && !is_refreshed {
                (catalog, is_refreshed) = (self.comfy.refresh_types(doubted_types).await, true);
            } else {
                return Ok(tried);
            }
        }
    }
}

impl Parsed<'_> {
    fn simulate(&self, canvas: &Canvas, catalog: &Catalog, context: Context<'_>) -> OnCanvas {
        let mut simulation = Simulation::new(canvas, catalog, context);
        simulation.amend(&self.pins.amended);
        let mut paid = BTreeMap::new();
        for (index, intent) in self.intents.iter().enumerate() {
            match intent {
                Some(Intent::Edit(edit)) => simulation.step(index, edit),
                Some(Intent::Execute(args)) => {
                    paid.insert(index, simulation.aim(index, &args.to, &args.sweep));
                    simulation.check_runnable(index);
                    simulation.run();
                }
                Some(Intent::OpenWorkflow(_)) => {}
                Some(intent) if intent.turns() && index + 1 < self.steps.len() => simulation.turn(),
                Some(Intent::InstallPack(_)) => simulation.expect_pack(),
                Some(Intent::DownloadModel(args)) => {
                    args.file().into_iter().for_each(|file| simulation.expect_model(file));
                }
                Some(_) => {}
                None => simulation.skip(index, &self.steps[index].args),
            }
        }
        if canvas.auto_queue.is_some() {
            paid.insert(self.steps.len(), simulation.paid_nodes());
        }
        OnCanvas { simulated: simulation.finish(), paid }
    }
}
