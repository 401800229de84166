//! The action `reload`, which the running ComfyUI carries out.

use std::time::Duration;

use serde::Serialize;

use super::NodePack;
use crate::canvas::problem::{Problem, ProblemKind};
use crate::comfyui::{self, Findings};
use crate::engine::Engine;
use crate::engine::kinds::kind::{Job, Kind, Refusal, Setback, Trial};
use crate::engine::needs::Need;
use crate::engine::page::frames::ToPage;
use crate::engine::results::Outcome;
use crate::packs::PackStep;
use crate::plan::error::Error;
use crate::plan::outcome::Failure;

/// News of the run that came in between is on its way.
const RETRY_PAUSE: Duration = Duration::from_millis(100);

#[derive(Serialize)]
struct Reloaded<'a> {
    success: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    node_types: Option<&'a [String]>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    gone: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    traceback: Option<&'a str>,
}

/// So that nobody approves a plan that is known to stop there.
pub async fn refuse_early(step: &PackStep, trial: &mut Trial<'_>) -> Result<(), Refusal> {
    let (Some(pack), Some(path)) = (step.runs_code_of(), step.path_of_code()) else {
        return Ok(());
    };
    // It may be this plan that makes the pack.
    if !std::path::Path::new(&path).exists() {
        return Ok(());
    }
    match trial.engine.comfy.inspect_pack(&path, &[]).await.obstacles.as_slice() {
        [] => Ok(()),
        obstacles => Err(trial.invalid(refusal(&pack, obstacles))),
    }
}

pub async fn apply(action: &NodePack, job: &mut Job<'_>) -> Result<Outcome, Setback> {
    let (engine, step) = (job.engine, &action.step);
    let (pack, path) = step.runs_code_of().zip(step.path_of_code()).unwrap_or_default();
    let found = loop {
        job.unless_stopped(engine.comfy.idle()).await?;
        NodePack::check(vec![action], engine).await?;
        job.check_not_stopped()?;
        match reload(engine, &path).await.map_err(Error::from)? {
            Findings { is_busy: true, .. } => tokio::time::sleep(RETRY_PAUSE).await,
            found => break found,
        }
    };
    for rival in &found.rivals {
        let warning = Problem::new(job.step, ProblemKind::StepFailed, clash(rival));
        engine.shared.edit(|state| {
            state.warn(job.plan, warning.hint("That one stays loaded. Rename this one."))
        });
    }
    let failure = failure(&pack, &found);
    let outcome = Outcome::of(&Reloaded {
        success: failure.is_none(),
        node_types: found.node_types.as_deref(),
        gone: &found.gone,
        traceback: found.traceback.as_deref(),
    });
    match failure.map(|message| Failure::new(ProblemKind::StepFailed, message)) {
        Some(failure) => Err(Setback::from(failure).keeping_earlier(outcome)),
        None => Ok(outcome.then(engine.meet(job.plan, &Need::Reload(pack)))),
    }
}

pub fn clash((name, rival): (&String, &String)) -> String {
    format!("{name}: {rival} has a node of this name.")
}

/// Every page is told of the new types before it is asked anything else.
async fn reload(engine: &Engine, path: &str) -> Result<Findings, comfyui::Error> {
    let found = engine.comfy.reload_pack(path).await?;
    if let Some(types) = &found.node_types {
        let names = [&types[..], &found.gone].concat();
        engine.shared.edit(|state| {
            state.types_stamp = state.types_stamp.wrapping_add(1);
            let news = ToPage::Types { names: &names, stamp: state.types_stamp };
            state.pages.iter().for_each(|page| page.send(&news));
        });
    }
    Ok(found)
}

fn failure(pack: &str, found: &Findings) -> Option<String> {
    Some(match (&found.traceback, found.obstacles.as_slice()) {
        (Some(traceback), []) => format!(
            "{pack} does not import: {}. Its old nodes stay. The step's result has the traceback.",
            traceback.lines().last().unwrap_or_default().trim_end_matches('.')
        ),
        (None, []) => return None,
        (_, obstacles) if found.node_types.is_none() => format!("{}.", refusal(pack, obstacles)),
        (_, obstacles) => format!(
            "The nodes of {pack} are loaded anew, but not all of it is: it {}. Use a `restart` step.",
            obstacles.join("; it ")
        ),
    })
}

fn refusal(pack: &str, obstacles: &[String]) -> String {
    format!("{pack} cannot be reloaded: it {}. Use a `restart` step", obstacles.join("; it "))
}
