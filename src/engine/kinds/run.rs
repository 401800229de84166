//! Queues the workflow, as the Run button does; or a part of it, or a sweep.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::kind::{Job, Kind, Refusal, Setback, Trial};
use crate::canvas::aim::Steering;
use crate::canvas::price::PaidNode;
use crate::canvas::problem::ProblemKind;
use crate::canvas::simulation::paid_nodes;
use crate::engine::page::frames::{self, Reply, Request};
use crate::engine::page::link::PROGRESS_PATIENCE;
use crate::engine::results::{Outcome, Sequel};
use crate::plan::change::{HostChange, What};
use crate::plan::error::Error;
use crate::plan::lenient;
use crate::plan::outcome::Failure;
use crate::plan::step::invalid;

const MOST_RUNS: u32 = 100;
const RUNS_KEPT: usize = 100;
const REFUSALS_TOLD: usize = 8;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Args {
    #[serde(default, deserialize_with = "lenient::number")]
    batch_count: Option<RunCount>,
    /// These two are the simulation's to read.
    #[serde(default)]
    pub to: Value,
    #[serde(default)]
    pub sweep: Value,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "u32")]
struct RunCount(u32);

#[derive(Serialize, Deserialize)]
pub struct Execute {
    count: u32,
    /// By type, since a node that the plan makes has no id yet.
    paid_types: Vec<String>,
    #[serde(default)]
    steering: Option<Steering>,
}

#[derive(Serialize)]
struct Queued<'a> {
    prompt_id: &'a str,
    prompt_ids: &'a [String],
}

impl TryFrom<u32> for RunCount {
    type Error = String;

    fn try_from(count: u32) -> Result<Self, String> {
        let within = (1..=MOST_RUNS).contains(&count).then_some(Self(count));
        within.ok_or_else(|| format!("it is {count}, and must be 1 to {MOST_RUNS}"))
    }
}

impl Kind for Execute {
    const HELP: &str = "{batch_count?, to?: [nodes], sweep?: [{NODE, widget, values}]}: runs the graph, up to `to`, \
        for each combination";
    const ON_PAGE: bool = true;

    type Args = Args;

    async fn prepare(args: &Args, trial: &mut Trial<'_>) -> Result<Self, Refusal> {
        let mut count = args.batch_count.map_or(1, |RunCount(count)| count);
        let steering = trial.steerings.remove(&trial.step);
        let aim = steering.as_ref().map(|it| it.aim.clone()).unwrap_or_default();
        if !aim.sweep.is_empty() {
            if count > 1 {
                let cause = "a sweep holds the seeds still, so `batch_count` would only repeat it";
                return Err(Refusal::Step(invalid(trial.step, cause).hint("Sweep the seed too.")));
            }
            count = aim.combinations().len() as u32;
        }
        let paid = trial.paid.remove(&trial.step).unwrap_or_default();
        let paid_types = types_of(&paid);
        trial.show(What::Host(HostChange::Run { count, paid, aim }));
        Ok(Self { count, paid_types, steering })
    }

    async fn apply(&self, job: &mut Job<'_>) -> Result<Outcome, Setback> {
        let (engine, (page, workflow)) = (job.engine, job.place.ok_or(Setback::NotShown)?);
        let catalog = job.unless_stopped(engine.comfy.catalog()).await?.map_err(Error::from)?;
        let sight = job.unless_stopped(engine.read_canvas(page)).await??;
        if sight.workflow.handle != *workflow {
            return Err(Setback::NotShown);
        }
        // The page holds the prompts of a steered run against what was shown.
        if self.steering.is_none() {
            self.check_paid_nodes(&paid_nodes(&sight.canvas, &catalog))?;
        }
        job.check_not_stopped()?;
        let (count, paid_types, steering) =
            (self.count, &self.paid_types[..], self.steering.as_ref());
        let request = Request::Queue { plan_id: job.plan, workflow, count, paid_types, steering };
        let call = engine.shared.edit(|state| state.pages.call(page, request));
        let setback = match call.reply(PROGRESS_PATIENCE).await {
            Ok(Reply::Queued { prompt_ids, refusals }) => {
                return queued(job, &prompt_ids, &refusals);
            }
            Ok(Reply::Halted) => Setback::Stopped,
            Ok(Reply::NotShown) => Setback::NotShown,
            Ok(Reply::Failed { failure }) => failure.into(),
            Ok(other) => other.into_error().into(),
            Err(_) => {
                let message =
                    "The page went away while queuing. See duddy_run_status before retrying.";
                Failure::new(ProblemKind::Interrupted, message).into()
            }
        };
        Err(setback.keeping_earlier(Outcome::default()))
    }
}

impl Execute {
    fn check_paid_nodes(&self, present: &[PaidNode]) -> Result<(), Setback> {
        let sorted = |mut types: Vec<String>| {
            types.sort_unstable();
            types
        };
        if sorted(types_of(present)) == sorted(self.paid_types.clone()) {
            return Ok(());
        }
        let now = present.iter().take(REFUSALS_TOLD).map(ToString::to_string).collect::<Vec<_>>();
        let now = if now.is_empty() { "none".into() } else { now.join(", ") };
        Err(Setback::stale(format!(
            "The graph's paid nodes changed after the proposal (now: {now}). Propose it again."
        )))
    }
}

fn types_of(nodes: &[PaidNode]) -> Vec<String> {
    nodes.iter().map(|paid| paid.node.node_type.clone()).collect()
}

fn queued(
    job: &Job,
    prompt_ids: &[String],
    refusals: &[frames::Refusal],
) -> Result<Outcome, Setback> {
    let mut outcome = Outcome::default();
    if let Some(prompt_id) = prompt_ids.first() {
        let follow = Sequel::FollowRun { prompt_id: prompt_id.clone() };
        outcome = Outcome::of(&Queued { prompt_id, prompt_ids }).then(follow);
        job.engine.shared.edit(|state| {
            state.runs.push_back((job.plan.clone(), prompt_ids.into()));
            state.runs.drain(..state.runs.len().saturating_sub(RUNS_KEPT));
        });
        if refusals.is_empty() {
            return Ok(outcome);
        }
    }
    let mut reasons: Vec<_> = refusals.iter().take(REFUSALS_TOLD).map(explain).collect();
    if refusals.len() > REFUSALS_TOLD {
        reasons.push(format!("and {} more", refusals.len() - REFUSALS_TOLD));
    }
    let verdict =
        if prompt_ids.is_empty() { "refused the run" } else { "runs only a part of the graph" };
    let message = format!(
        "ComfyUI {verdict}: {}. The graph stays as it was built; fix that and run it again.",
        job.engine.comfy.mask(&reasons.join("; "))
    );
    Err(Setback::from(Failure::new(ProblemKind::RunRefused, message)).keeping_earlier(outcome))
}

fn explain(frames::Refusal { node, node_type, input, message }: &frames::Refusal) -> String {
    let node = node.as_ref().map(|id| format!("{} #{id}", node_type.as_deref().unwrap_or("node")));
    let input = input.as_ref().map(|name| format!("input `{name}`"));
    let place = node.into_iter().chain(input).collect::<Vec<_>>().join(", ");
    let message = message.trim_end_matches('.');
    if place.is_empty() { message.into() } else { format!("{place}: {message}") }
}
