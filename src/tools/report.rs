//! The plan view as a tool result: cut to size, with what to tell the person and what to do next.

use serde_json::{Map, Value, json};
use tokio::time::Instant;

use super::{Caller, Output, Shown, fit};
use crate::canvas::problem::ProblemKind;
use crate::canvas::secret::TRUNCATED;
use crate::canvas::simulation::Amendment;
use crate::engine::view::{Brief, PlanView, Sequel, StepResult};
use crate::plan::change::Effect;
use crate::plan::choice::Decision;
use crate::plan::error::Result;
use crate::plan::id::PlanId;
use crate::plan::outcome::OnCanvas;
use crate::plan::proposal::Proposal;
use crate::plan::review::{PlanState, Waiting};

const LONGEST_PROSE: usize = 500;
const FOLLOW_RUN: &str = "The run is queued. Call duddy_run_status with prompt_id and wait_s, or for a \
    sweep or a batch with plan_id.";
const IN_THE_WAY: &str = "Later plans changed the same things, so it could not all be undone. If the \
    person wants those undone too, roll back each of `in_the_way` in that order, then this one.";
const CHOSEN: &str = "The person left out the steps in `declined` and set the values in `amended` \
    themselves; `reason` may say why. Do not propose those again unless they ask.";
const PART_UNDONE: &str = "The person undid the steps in `undone` and kept the rest. Do not propose \
    those again unless they ask.";

impl Caller {
    /// Proposes, and unless a person must approve first, waits for the plan to end or to need the agent.
    pub(super) async fn submit(&self, proposal: Proposal) -> Result<PlanView> {
        let began = Instant::now();
        self.follow(&self.engine.submit(proposal, &self.policy).await?, began).await
    }

    /// The [`report`] of a plan that may be someone else's.
    pub(super) fn report(&self, view: PlanView, offset: usize) -> Output {
        let Shown { view, withheld } = self.shown(view);
        let mut output = report(view, offset);
        if let Some(withheld) = withheld {
            output.json["withheld"] = withheld.into();
        }
        output
    }

    pub(super) async fn follow(&self, id: &PlanId, began: Instant) -> Result<PlanView> {
        let patience = crate::engine::LONGEST_WAIT.saturating_sub(began.elapsed());
        self.engine.outcome(id, patience).await
    }
}

/// Every list starts at `offset`.
pub fn report(view: PlanView, offset: usize) -> Output {
    let mut answer = json!(view.brief);
    let shorten =
        |text: Option<String>| text.map(|it| it.chars().take(LONGEST_PROSE).collect::<String>());
    answer["summary"] = json!(shorten(view.summary));
    answer["notes"] = json!(shorten(view.notes));
    answer["next_step"] = json!(view.next_step);
    answer["next"] = next(&view.brief).into();

    let (mut advice, mut run, mut restart) = (None, None, None);
    for sequel in view.results.iter().filter_map(|result| result.detail.sequel.as_ref()) {
        match sequel {
            Sequel::Advice(text) => advice = Some(text.as_str()).filter(|it| !it.is_empty()),
            Sequel::FollowRun { prompt_id } => {
                answer["prompt_id"] = json!(prompt_id);
                run = Some(FOLLOW_RUN);
            }
            Sequel::AwaitRestart => {
                advice = None;
                restart = Some(Sequel::RESTARTING).filter(|_| view.is_restarting);
            }
        }
    }
    let stands =
        view.brief.state == PlanState::Done && view.rollback.is_none() && is_whole(&view.brief);
    let next = Vec::from_iter(restart.into_iter().chain(run).chain(advice));
    if stands && !next.is_empty() {
        answer["next"] = next.join(" ").into();
    }
    if !view.in_the_way.is_empty() {
        answer["next"] = IN_THE_WAY.into();
    }
    let Decision { declined, amended, reason } = view.decision;
    let has_chosen = !declined.is_empty() || !amended.is_empty();
    let is_part_undone = !view.undone.is_empty() && view.brief.state != PlanState::RolledBack;
    let wishes = [(has_chosen, CHOSEN), (is_part_undone, PART_UNDONE)].into_iter();
    let wishes = wishes.filter_map(|(holds, wish)| holds.then_some(wish));
    answer["next"] =
        Vec::from_iter(answer["next"].as_str().into_iter().chain(wishes)).join(" ").into();
    let outputs = outputs(view.results);
    let narration = view.steps.iter().enumerate().map(|(index, step)| {
        let why = step.why.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
        let why = if declined.contains(&index) { " (left out)" } else { &why };
        format!("{}. {}{why}", index + 1, step.title.as_ref().unwrap_or(&step.kind))
    });

    let mut lists = Lists { offset, shortest_cut: None, cut: Vec::new() };
    let refs = lists.fit("refs", view.refs.into_iter().collect(), 1500);
    answer["refs"] = refs.into_iter().map(|(name, id)| (name, json!(id))).collect();
    let for_changes = if view.unplanned.is_empty() { 3500 } else { 2300 };
    answer["changes"] = json!(lists.fit("changes", view.changes, for_changes));
    answer["unplanned"] = json!(lists.fit("unplanned", view.unplanned, 1200));
    answer["warnings"] = json!(lists.fit("warnings", view.warnings, 1200));
    answer["narration"] = json!(lists.fit("narration", narration.collect(), 1000));
    answer["declined"] = json!(lists.fit("declined", Vec::from_iter(declined), 600));
    answer["amended"] =
        json!(lists.fit("amended", amended.into_iter().map(abridged).collect(), 1200));
    if let Some(reason) = reason {
        answer["reason"] = reason.into();
    }
    if !view.undone.is_empty() {
        answer["undone"] = json!(lists.fit("undone", Vec::from_iter(view.undone), 600));
    }
    if !outputs.is_empty() {
        answer["outputs"] = json!(lists.fit("outputs", outputs, 1200));
    }
    answer["rollback"] = view.rollback.map_or(Value::Null, |report| {
        json!({"restored": report.restored, "kept": lists.fit("rollback.kept", report.kept, 1000)})
    });
    if !view.in_the_way.is_empty() {
        answer["in_the_way"] = json!(lists.fit("in_the_way", view.in_the_way, 800));
    }
    if let Some(shown) = lists.shortest_cut {
        let (cut, offset) = (lists.cut.join(", "), offset + shown);
        answer["more"] =
            format!("Left out: {cut}. Call duddy_plan_status with offset={offset}.").into();
    }
    Output::of(&answer)
}

/// `get_widget_text` reads a long text whole.
fn abridged(mut amendment: Amendment) -> Amendment {
    if let Value::String(text) = &mut amendment.value
        && let Some((end, _)) = text.char_indices().nth(LONGEST_PROSE)
    {
        text.replace_range(end.., TRUNCATED);
    }
    amendment
}

/// What steps reported beyond the id of a new node, which `refs` has.
fn outputs(results: Vec<StepResult>) -> Vec<Map<String, Value>> {
    let outputs = results.into_iter().filter_map(|StepResult { index, detail, .. }| {
        let mut answer = detail.answer;
        let has_any = !answer.is_empty();
        answer.shift_insert(0, "step".into(), index.into());
        has_any.then_some(answer)
    });
    outputs.collect()
}

struct Lists {
    offset: usize,
    shortest_cut: Option<usize>,
    cut: Vec<String>,
}

impl Lists {
    fn fit<T: serde::Serialize>(&mut self, name: &str, mut items: Vec<T>, bytes: usize) -> Vec<T> {
        let left_out = fit::cut(&mut items, self.offset, bytes);
        if left_out > 0 {
            self.cut.push(format!("{left_out} {name}"));
            self.shortest_cut = Some(self.shortest_cut.unwrap_or(usize::MAX).min(items.len()));
        }
        items
    }
}

fn is_whole(plan: &Brief) -> bool {
    plan.on_canvas.is_none_or(|there| there == OnCanvas::All)
}

fn next(plan: &Brief) -> String {
    let page = plan.page.as_deref().unwrap_or_default();
    let workflow = plan.workflow_name.as_deref().unwrap_or_default();
    let wrote_and_ran_code =
        plan.effects.contains(&Effect::File) && plan.effects.contains(&Effect::Code);
    match (plan.state, plan.waiting) {
        (PlanState::Proposed, _) if plan.cursor > 0 => format!(
            "The rest would now do more than was shown; see `warnings`. Ask the person to click \
             Approve again in ComfyUI (tab {page}), then call duddy_plan_status with wait_s."
        ),
        (PlanState::Proposed, Some(_)) => format!(
            "Nothing has changed yet, and its tab ({page}) is closed. Ask the person to open \
             \"{workflow}\" in ComfyUI and review it there, then call duddy_plan_status with wait_s."
        ),
        (PlanState::Proposed, _) => format!(
            "Nothing has changed yet. Ask the person to click Approve in ComfyUI (tab {page}), then \
             call duddy_plan_status with wait_s."
        ),
        (PlanState::Approved | PlanState::Applying, waiting) => match waiting {
            Some(Waiting::Next) => "Call duddy_apply_step for the next step.".into(),
            Some(Waiting::Workflow) => {
                format!("It goes on when the person shows \"{workflow}\" again.")
            }
            Some(Waiting::Page) => format!("It goes on when the tab {page} connects again."),
            Some(Waiting::Turn) => {
                "It goes on after the plan `waiting_for`. Call duddy_plan_status with wait_s."
                    .into()
            }
            Some(Waiting::Restart) => {
                "ComfyUI is restarting, and the plan goes on afterwards. Call \
                duddy_plan_status with wait_s, and again if ComfyUI does not answer yet."
                    .into()
            }
            None => "It is under way. Call duddy_plan_status with wait_s.".into(),
        },
        (PlanState::Done, _) if !is_whole(plan) => {
            "It was applied, but Ctrl+Z, an undo or later edits took some or all of it off the \
             canvas; see `on_canvas`. Look at the canvas before building on it."
                .into()
        }
        (PlanState::Done, _) => {
            "Done. Tell the person what changed, with any warnings, `unplanned` and `outputs`."
                .into()
        }
        (PlanState::Rejected, _) => {
            "The person said no. If `reject_reason` asks for a part or a change, send that; else ask \
             what they want. Do not send it again as it is.".into()
        }
        (PlanState::Expired, _) => {
            "Nobody approved it in time. Ask before proposing it again.".into()
        }
        (PlanState::Failed, _) if plan.error_kind == Some(ProblemKind::Stale) => {
            "Something changed after the proposal. Look again, then propose a new plan.".into()
        }
        (PlanState::Failed, _) => {
            "Read `error`, and `rollback` for what was taken back; then propose a corrected plan."
                .into()
        }
        (PlanState::Aborted, _) if plan.approved_by.is_none() => {
            "It ended before it was approved; `reject_reason` says why. Ask before proposing it again.".into()
        }
        (PlanState::Aborted, _) => format!(
            "It was stopped with {} step(s) applied, which stay. Ask the person how to go on.",
            plan.cursor
        ),
        (PlanState::RolledBack, _) if plan.can_undo => {
            "It was undone, but not all of it is gone: see `rollback.kept` and `on_canvas`. What \
             remains can be rolled back later."
                .into()
        }
        (PlanState::RolledBack, _) if wrote_and_ran_code => {
            "It was undone; `rollback.kept` lists what stays. Pack code that it loaded stays in use \
             until the next `reload` or `restart`."
                .into()
        }
        (PlanState::RolledBack, _) => "It was undone; `rollback.kept` lists what stays.".into(),
    }
}
