//! Shows a saved workflow, or a blank one, in a tab of its own. The plan goes on there.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::kind::{Job, Kind, Refusal, Setback, Trial};
use crate::canvas::graph::Canvas;
use crate::comfyui::files::Lack;
use crate::engine::Engine;
use crate::engine::page::frames::{Reply, Request};
use crate::engine::page::sight::Sight;
use crate::engine::results::Outcome;
use crate::plan::change::{HostChange, What};
use crate::plan::error::Result as Answer;
use crate::plan::filing::{Act, Filing};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Args {
    name: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct OpenWorkflow {
    file: Option<String>,
}

impl Args {
    async fn file(&self, engine: &Engine, sight: Option<&Sight>) -> Result<Option<String>, Lack> {
        let Some(name) = self.name.as_deref().filter(|it| !it.trim().is_empty()) else {
            return Ok(None);
        };
        Ok(Some(engine.shelf(sight.map(|it| &it.page)).await.find(name).await?.0))
    }

    /// What the later steps will find. A name that gives no file is for the step itself to refuse.
    pub async fn foresee(&self, engine: &Engine, sight: &Sight) -> Answer<Option<Sight>> {
        let Sight { page, workflow, canvas } = sight;
        let canvas = match self.file(engine, Some(sight)).await {
            Ok(Some(file)) => engine.peek(page, &file, true).await?,
            Ok(None) => Canvas {
                view: canvas.view,
                auto_queue: canvas.auto_queue,
                vue_nodes: canvas.vue_nodes,
                page_types: canvas.page_types.clone(),
                ..Canvas::default()
            },
            Err(_) => return Ok(None),
        };
        Ok(Some(Sight { page: page.clone(), workflow: workflow.clone(), canvas: Arc::new(canvas) }))
    }
}

impl Kind for OpenWorkflow {
    const HELP: &str = "{name?}: in its own tab, blank without a name; put it before any edit";
    const ON_PAGE: bool = true;

    type Args = Args;

    fn turns(_: &Args) -> bool {
        true
    }

    async fn prepare(args: &Args, trial: &mut Trial<'_>) -> Result<Self, Refusal> {
        let file = args.file(trial.engine, trial.sight).await.map_err(|it| trial.lacking(it))?;
        let filing = Filing::new(Act::Open, file.clone().unwrap_or_default());
        trial.show(What::Host(HostChange::Filing { filing }));
        Ok(Self { file })
    }

    async fn apply(&self, job: &mut Job<'_>) -> Result<Outcome, Setback> {
        let (engine, (page, _)) = (job.engine, job.place.ok_or(Setback::NotShown)?);
        let request = Request::Open { plan_id: job.plan, file: self.file.as_deref() };
        let workflow = match engine.ask(page, request).await? {
            Reply::Opened { workflow } => workflow,
            other => return Err(other.into_error().into()),
        };
        engine.shared.edit(|state| {
            state.amend(job.plan, |plan| plan.workflow = Some(workflow.clone()));
            state.look_at(page, workflow.clone());
            state.revise(job.plan, |details| details.review.workflow = Some(workflow.clone()))
        })?;
        Ok(Outcome::of(&json!({"workflow": workflow.handle, "workflow_name": workflow.name})))
    }

    /// It changes nothing that undo would take back.
    fn can_be_undone(&self) -> bool {
        true
    }
}
