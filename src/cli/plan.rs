use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::remote::Remote;
use super::send::named_files;
use crate::canvas::import::Workflow;
use crate::canvas::problem::Problem;
use crate::media;
use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::id::PlanId;
use crate::plan::review::{PlanState, Waiting};

/// Submit a plan or a workflow, and follow it
///
/// FILE is a plan, {"title", "steps"}; a workflow, as ComfyUI saves it or in API format; or a picture
/// or video that ComfyUI saved. It goes to the ComfyUI at COMFY_URL. Ctrl+C stops the plan.
#[derive(clap::Args)]
pub struct Args {
    file: PathBuf,
    /// Change the canvas to match a workflow in API format, instead of adding beside it
    #[arg(long)]
    merge: bool,
    /// How the steps are applied [default: the file's, or the one set in ComfyUI]
    #[arg(long, value_parser = ["watch", "instant", "step"])]
    pace: Option<String>,
    /// Print the plan and exit, without waiting for it to end
    #[arg(long)]
    no_wait: bool,
}

const POLL: Duration = Duration::from_millis(200);
/// A plan outlives a restart of ComfyUI, which it may ask for itself.
const MOST_MISSED_POLLS: u32 = 600;

#[derive(Deserialize)]
struct Answer<T> {
    data: T,
}

/// What a submitted plan will do. A merge that changes nothing has no id.
#[derive(Deserialize)]
struct Proposed {
    plan_id: Option<PlanId>,
    notes: Option<String>,
    changes: Vec<Change>,
    #[serde(default)]
    warnings: Vec<Problem>,
}

#[derive(Deserialize)]
struct Change {
    text: String,
}

#[derive(Deserialize)]
struct Progress {
    state: PlanState,
    cursor: u64,
    step_count: u64,
    page: Option<String>,
    waiting: Option<Waiting>,
    error: Option<String>,
    reject_reason: Option<String>,
}

pub async fn run(args: Args) -> super::Outcome {
    let (route, body) =
        request(&args).map_err(|cause| format!("{}: {cause}", args.file.display()))?;
    let remote = Remote::from_environment()?;
    remote.send_files(named_files(&body)).await.map_err(explained)?;
    let submitted = remote.send(remote.request(Method::POST, route).json(&body)).await;
    let Answer::<Proposed> { data: plan } = submitted.map_err(explained)?;
    plan.changes.iter().for_each(|change| println!("{}", plain(&change.text)));
    let warnings = plan.warnings.iter().map(|warning| warning.message.as_str());
    for remark in warnings.chain(plan.notes.iter().flat_map(|notes| notes.lines())) {
        eprintln!("note: {}", plain(remark));
    }
    let Some(id) = plan.plan_id else {
        eprintln!("Nothing differs from the canvas.");
        return Ok(ExitCode::SUCCESS);
    };
    if args.no_wait {
        eprintln!("Submitted plan {id}.");
        return Ok(ExitCode::SUCCESS);
    }
    let ended = tokio::select! {
        ended = follow(&remote, &id) => ended?,
        _ = tokio::signal::ctrl_c() => progress(&remote, Method::POST, &format!("{id}/abort")).await?,
    };
    let Progress { cursor, step_count, .. } = ended;
    let why = ended
        .error
        .or(ended.reject_reason)
        .map(|why| format!(" {}", plain(&why)))
        .unwrap_or_default();
    let verdict = match ended.state {
        PlanState::Done => {
            eprintln!("Applied {step_count} step(s) as plan {id}.");
            return Ok(ExitCode::SUCCESS);
        }
        PlanState::Rejected => "was rejected".into(),
        PlanState::Expired => "was not approved in time".into(),
        PlanState::Failed => "failed".into(),
        PlanState::RolledBack => "was undone".into(),
        _ => format!("was stopped after {cursor} of {step_count} steps"),
    };
    Err(format!("Plan {id} {verdict}.{why}").into())
}

/// The route that takes the file, and the body for it.
fn request(args: &Args) -> std::result::Result<(&'static str, Value), String> {
    let json = media::json_in(&args.file, args.merge).map_err(|cause| cause + ".")?;
    let name = args.file.file_name().unwrap_or_default().to_string_lossy();
    let (route, mut body) = match json {
        Value::Array(steps) if steps.iter().any(|step| step.get("kind").is_some()) => {
            ("duddy/plan", json!({"title": name, "steps": steps}))
        }
        plan if plan.get("steps").is_some() => ("duddy/plan", plan),
        workflow => {
            Workflow::read(workflow.clone())
                .map_err(|error| format!("{error} A plan is {{\"title\", \"steps\"}}."))?;
            let (mode, verb) = if args.merge { ("merge", "Merge") } else { ("add", "Import") };
            (
                "duddy/import",
                json!({"title": format!("{verb} {name}"), "workflow": workflow, "mode": mode}),
            )
        }
    };
    if args.merge && route == "duddy/plan" {
        return Err("it is a plan, and --merge is for workflows. Leave --merge out.".into());
    }
    if let Some(pace) = &args.pace {
        body["pace"] = json!(pace);
    }
    Ok((route, body))
}

async fn progress(remote: &Remote, method: Method, path: &str) -> Result<Progress> {
    let request = remote.request(method, &format!("duddy/plan/{path}"));
    remote.send(request).await.map(|Answer { data }| data)
}

async fn follow(remote: &Remote, id: &PlanId) -> Result<Progress> {
    let style =
        ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}").expect("a valid template");
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    let mut missed = 0;
    loop {
        match progress(remote, Method::GET, id.as_str()).await {
            Ok(plan) if plan.state.has_ended() => return Ok(plan),
            Ok(plan) => {
                missed = 0;
                let awaited = plan.awaited();
                if bar.is_hidden() && !awaited.is_empty() && awaited != bar.message() {
                    eprintln!("{awaited}");
                }
                bar.set_length(plan.step_count);
                bar.set_position(plan.cursor);
                bar.set_message(awaited);
            }
            Err(error) if error.kind == ErrorKind::Unavailable && missed < MOST_MISSED_POLLS => {
                missed += 1
            }
            Err(error) => return Err(error),
        }
        tokio::time::sleep(POLL).await;
    }
}

impl Progress {
    fn awaited(&self) -> String {
        let what = match (self.state, self.waiting) {
            (PlanState::Proposed, _) => "Approve",
            (_, Some(Waiting::Next)) => "Next",
            (_, Some(Waiting::Workflow)) => "the workflow to be shown again",
            (_, Some(Waiting::Page)) => "the page to connect again",
            (_, Some(Waiting::Turn)) => "another plan to end",
            (_, Some(Waiting::Restart)) => "the restart",
            (_, None) => return String::new(),
        };
        format!("Waiting for {what} in ComfyUI (tab {}).", self.page.as_deref().unwrap_or_default())
    }
}

/// The error, then each of its problems on a line.
fn explained(error: Error) -> String {
    let problems = error.problems.iter().map(|problem| {
        format!(
            "\n  {} {}",
            plain(&problem.sentence()),
            plain(problem.hint.as_deref().unwrap_or_default())
        )
    });
    plain(&error.message) + &problems.collect::<String>()
}

/// Text from a file must not steer the terminal.
fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}
