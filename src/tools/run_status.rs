//! The tool that tells what ComfyUI ran, and shows what came of it.

use std::time::Duration;

use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{Call, Caller, Nature, Output, fit};
use crate::canvas::view::RunComparer;
use crate::comfyui::{self, Comfy, RunState, RunStatus, Tile};
use crate::engine::Engine;
use crate::engine::runs::{Batch, gallery};
use crate::plan::error::{ErrorKind, Result};
use crate::plan::gallery::{Cell, Exhibit, Gallery};
use crate::plan::id::PlanId;

/// Leaves time for the previews within the 45 s that a call may take.
const LONGEST_WAIT_S: f64 = 40.0;
/// A run's status must not hang on a page that sleeps.
const CANVAS_PATIENCE: Duration = Duration::from_secs(2);
const MOST_PREVIEWS: usize = 4;
/// More cannot fit in one answer.
const MOST_RUNS: usize = 40;
const SMALL: u32 = 512;
/// Models scale a larger picture down again.
const LARGE: u32 = 1536;

/// A run queued by anyone: state, progress, error, outputs, and `values`: its seeds and what differs
/// from the canvas. Default: the current or latest.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AskRunStatus {
    prompt_id: Option<String>,
    /// All its runs; a sweep's images are one grid.
    plan_id: Option<String>,
    /// Wait for its end, at most 40.
    wait_s: Option<f64>,
    /// Also return small previews.
    images: Option<bool>,
    /// Only show this one, large.
    file: Option<String>,
    offset: Option<usize>,
}

impl Call for AskRunStatus {
    const NAME: &'static str = "duddy_run_status";
    const NATURE: Nature = Nature::Reads;

    async fn run(self, Caller { engine, .. }: &Caller) -> Result<Output> {
        let wait = Duration::from_secs_f64(self.wait_s.unwrap_or(0.0).clamp(0.0, LONGEST_WAIT_S));
        let [prompt_id, plan_id, file] =
            [self.prompt_id, self.plan_id, self.file].map(|it| it.filter(|it| !it.is_empty()));
        let images = self.images == Some(true);
        if let Some(file) = file {
            let jpeg = preview(&engine.comfy, &file, 3, LARGE).await?;
            return Ok(Output { images: vec![jpeg], ..Output::of(&json!({"file": file})) });
        }
        if let Some(plan) = plan_id.filter(|_| prompt_id.is_none()) {
            return of_plan(engine, &PlanId::new(plan), wait, images, self.offset.unwrap_or(0))
                .await;
        }
        let status = engine.comfy.run_status(prompt_id.as_deref(), wait).await?;
        let mut output = Output::of(&told(engine, std::slice::from_ref(&status)).await.pop());
        if images {
            add_previews(&engine.comfy, &status, &mut output).await;
        }
        Ok(output)
    }
}

async fn of_plan(
    engine: &Engine,
    plan: &PlanId,
    wait: Duration,
    images: bool,
    offset: usize,
) -> Result<Output> {
    let batches = engine.batches(plan)?;
    let Some(last) = batches.iter().flat_map(|batch| &batch.prompt_ids).next_back() else {
        let cause = "That plan has queued no run. duddy_plan_status tells how far it is.";
        return Err(ErrorKind::NotFound.because(cause));
    };
    engine.comfy.run_status(Some(last), wait).await.ok();
    let (mut statuses, mut swept, mut galleries) = (Vec::new(), Vec::new(), Vec::new());
    for Batch { aim, prompt_ids } in batches {
        let runs = engine.statuses(&prompt_ids).await;
        let named = |values: Vec<Value>| {
            Vec::from_iter(
                aim.sweep
                    .iter()
                    .zip(values)
                    .map(|(it, value)| (it.node.id.clone(), it.widget.clone(), value)),
            )
        };
        swept.extend(aim.combinations().into_iter().map(named).cycle().take(runs.len()));
        galleries.push(gallery(aim, &runs));
        statuses.extend(runs);
    }
    let shown = offset.min(statuses.len())..offset.saturating_add(MOST_RUNS).min(statuses.len());
    let mut runs = told(engine, &statuses[shown.clone()]).await;
    for (run, swept) in runs.iter_mut().zip(swept.drain(shown.clone())) {
        swept
            .into_iter()
            .for_each(|(node, widget, value)| run["values"][node.as_str()][widget] = value);
        run.as_object_mut().map(|run| run.shift_remove("queue_remaining"));
    }
    fit::cut(&mut runs, 0, fit::BUDGET - 1000);
    let has = |state: &RunState| statuses.iter().any(|run| run.state == *state);
    let states = [
        RunState::Running,
        RunState::Queued,
        RunState::Error,
        RunState::Interrupted,
        RunState::Success,
    ];
    let (state, next) =
        (states.into_iter().find(has).unwrap_or_default(), shown.start + runs.len());
    let mut output =
        Output::of(&json!({"state": state, "run_count": statuses.len(), "runs": runs}));
    if next < statuses.len() {
        output.json["more"] = format!("Call again with offset={next}.").into();
    }
    match &statuses[..] {
        _ if !images => {}
        [only] => add_previews(&engine.comfy, only, &mut output).await,
        _ => {
            let grids =
                galleries.iter().rev().take(MOST_PREVIEWS).rev().map(|it| grid(&engine.comfy, it));
            let caption = |grid: Result<String>| match grid {
                Ok(jpeg) => {
                    output.images.push(jpeg);
                    "One step's runs, in order from left to right. `file` shows one large."
                        .to_owned()
                }
                Err(error) => error.message,
            };
            output.json["previews"] = join_all(grids).await.into_iter().map(caption).collect();
        }
    }
    Ok(output)
}

/// Each status with its `values`, and each of its files under the name that steps take.
async fn told(engine: &Engine, statuses: &[RunStatus]) -> Vec<Value> {
    let prompts = engine.comfy.prompts(statuses).await;
    let canvas = async {
        let page = engine.find_page(None, None).ok().filter(|_| !prompts.is_empty())?;
        Some(engine.read_canvas(&page).await.ok()?.canvas)
    };
    let canvas = timeout(CANVAS_PATIENCE, canvas).await.ok().flatten().unwrap_or_default();
    let catalog = Default::default();
    let comparer = RunComparer::new(&canvas, &catalog);
    let tell = |status: &RunStatus| {
        let mut json = json!(status);
        for (at, output) in status.outputs.iter().enumerate() {
            if let comfyui::Output::File { file, .. } = output {
                json["outputs"][at]["file"] = file.name().into();
            }
        }
        let prompt = status.prompt_id.as_ref().and_then(|id| prompts.get(id));
        let mut values = prompt.map(|prompt| comparer.values(prompt)).unwrap_or_default();
        for value in values.values_mut().flat_map(|node| node.values_mut()) {
            if let Value::String(text) = value {
                *text = engine.comfy.mask(text);
            }
        }
        if !values.is_empty() {
            json["values"] = json!(values);
        }
        json
    };
    statuses.iter().map(tell).collect()
}

async fn add_previews(comfy: &Comfy, status: &RunStatus, output: &mut Output) {
    let pictures = Vec::from_iter(status.pictures());
    let shown = &pictures[..pictures.len().min(MOST_PREVIEWS)];
    let previews = shown.iter().map(async |file| preview(comfy, &file.name(), 2, SMALL).await);
    let mut captions = Vec::new();
    for (file, preview) in shown.iter().zip(join_all(Vec::from_iter(previews)).await) {
        captions.push(match preview {
            Ok(jpeg) => {
                output.images.push(jpeg);
                file.filename.clone()
            }
            Err(error) => error.message,
        });
    }
    if pictures.len() > MOST_PREVIEWS {
        captions.push(format!(
            "Only the first {MOST_PREVIEWS} pictures are shown. Ask for any by `file`."
        ));
    }
    output.json["previews"] = captions.into();
}

/// A video comes as a square of frames, `across` wide.
async fn preview(comfy: &Comfy, file: &str, across: usize, side: u32) -> Result<String> {
    let found =
        comfy.locate(file).await.map_err(|lack| ErrorKind::NotFound.because(lack.to_string()))?;
    let tile = Tile { path: Some(found.path), label: String::new(), frames: across * across };
    Ok(comfy.picture(file, &[tile], across, side).await?)
}

async fn grid(comfy: &Comfy, Gallery { names, columns, cells, .. }: &Gallery) -> Result<String> {
    let mut tiles = Vec::new();
    for (number, Cell { values, exhibit }) in (1..).zip(cells) {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let mut lines = Vec::from_iter(
            names.iter().zip(values).map(|(name, it)| format!("{name} {}", text(it))),
        );
        lines.extend(lines.is_empty().then(|| format!("run {number}")));
        let mut path = None;
        match exhibit {
            Exhibit::File { folder, path: name } => {
                path = comfy.locate(&format!("{folder}/{name}")).await.ok().map(|found| found.path);
            }
            Exhibit::Text { text } => lines.push(text.clone()),
            Exhibit::Awaited => lines.push("(not done yet)".into()),
            Exhibit::Failed => lines.push("(failed)".into()),
            Exhibit::Nothing => {}
        }
        let lines =
            lines.iter().map(|line| line.replace(char::is_control, " ").chars().take(80).collect());
        tiles.push(Tile { path, label: lines.collect::<Vec<String>>().join("\n"), frames: 1 });
    }
    Ok(comfy.picture("the grid", &tiles, *columns, LARGE).await?)
}
