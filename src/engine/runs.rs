//! The runs that a plan queued, and what came of them.

use futures_util::StreamExt;
use futures_util::stream::iter;

use super::Engine;
use super::record::Details;
use crate::canvas::aim::Aim;
use crate::comfyui::{Output, RunState, RunStatus};
use crate::plan::change::{HostChange, What};
use crate::plan::error::Result;
use crate::plan::gallery::{Cell, Exhibit, Gallery};
use crate::plan::id::PlanId;

const ASKED_AT_ONCE: usize = 16;

/// The runs of one `execute`.
pub struct Batch {
    pub aim: Aim,
    pub prompt_ids: Vec<String>,
}

impl Engine {
    pub fn batches(&self, id: &PlanId) -> Result<Vec<Batch>> {
        let batches = |details: &Details| {
            let runs = details.review.changes.iter().filter_map(|change| {
                let What::Host(HostChange::Run { .. }) = change.what else { return None };
                let queued = details.results.iter().rfind(|it| it.index == change.step)?;
                let prompt_ids =
                    serde_json::from_value(queued.detail.answer.get("prompt_ids")?.clone()).ok()?;
                let What::Host(HostChange::Run { aim, .. }) = details.with_real_ids(change).what
                else {
                    return None;
                };
                Some(Batch { aim, prompt_ids })
            });
            runs.collect()
        };
        self.shared.read(|state| state.with_details(id, |_, details| batches(details)))
    }

    /// One that ComfyUI no longer knows is `idle`.
    pub async fn statuses(&self, prompt_ids: &[String]) -> Vec<RunStatus> {
        let status = |id: String| async move {
            let known = self.comfy.run_status(Some(&id), std::time::Duration::ZERO).await;
            known.unwrap_or_else(|_| RunStatus::of(&id, RunState::Idle))
        };
        iter(prompt_ids.to_vec()).map(status).buffered(ASKED_AT_ONCE).collect().await
    }

    /// For each step that swept, or ran a part of the graph.
    pub(super) async fn galleries(&self, id: &PlanId) -> Result<Vec<Gallery>> {
        let mut galleries = Vec::new();
        for Batch { aim, prompt_ids } in
            self.batches(id)?.into_iter().filter(|it| !it.aim.is_empty())
        {
            galleries.push(gallery(aim, &self.statuses(&prompt_ids).await));
        }
        Ok(galleries)
    }
}

/// A lone run shows all its outputs. Of several, each shows that of the node whose results differ.
pub fn gallery(aim: Aim, runs: &[RunStatus]) -> Gallery {
    let cells = match runs {
        [only] if aim.sweep.is_empty() && !only.outputs.is_empty() => only
            .outputs
            .iter()
            .map(|it| Cell { values: Vec::new(), exhibit: exhibit(it) })
            .collect(),
        _ => {
            let node = telling_node(runs);
            let values = aim.combinations().into_iter().chain(std::iter::repeat(Vec::new()));
            let cell = |(run, values)| Cell { values, exhibit: exhibit_of(run, node) };
            Vec::from_iter(runs.iter().zip(values).map(cell))
        }
    };
    Gallery { names: aim.axis_names(), columns: aim.columns(cells.len()), cells, aim }
}

/// A result that was cached is the same file in every run. Of the others: a saved one, and the last made.
fn telling_node(runs: &[RunStatus]) -> Option<&str> {
    let first = runs.iter().find(|run| run.state == RunState::Success)?;
    let worth = |output: &&Output| {
        let node = Some(output.node_id());
        let mut others = runs.iter().filter(|run| run.state == RunState::Success);
        (others.any(|run| exhibit_of(run, node) != exhibit_of(first, node)), output.worth())
    };
    first.outputs.iter().max_by_key(worth).map(Output::node_id)
}

fn exhibit_of(run: &RunStatus, node: Option<&str>) -> Exhibit {
    let own = run.outputs.iter().find(|output| Some(output.node_id()) == node);
    match (run.state, own.or(run.outputs.first())) {
        (RunState::Queued | RunState::Running, _) => Exhibit::Awaited,
        (RunState::Error | RunState::Interrupted, _) => Exhibit::Failed,
        (_, output) => output.map_or(Exhibit::Nothing, exhibit),
    }
}

fn exhibit(output: &Output) -> Exhibit {
    match output {
        Output::File { file, .. } => {
            Exhibit::File { folder: file.folder.clone(), path: file.path() }
        }
        Output::Text { text, .. } => Exhibit::Text { text: text.clone() },
    }
}
