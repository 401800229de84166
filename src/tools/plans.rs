//! The tools that propose plans and follow them. None of them approves.

use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::report::report;
use super::{Arguments, Call, Caller, Nature, Output, Tool, fit};
use crate::engine::kinds;
use crate::plan::error::Result;
use crate::plan::id::PlanId;
use crate::plan::proposal::{Proposal, parse_steps};

pub const TOOLS: &[Tool] = &[
    Tool::of::<PlanWorkflow>(),
    Tool::of::<PrecheckPlan>(),
    Tool::of::<PlanStatus>(),
    Tool::of::<ApplyStep>(),
    Tool::of::<ListPlans>(),
    Tool::of::<AbortPlan>(),
    Tool::of::<RollbackPlan>(),
];

/// Its arguments are read by [`Proposal::parse`], as they are over HTTP.
#[derive(Deserialize)]
struct PlanWorkflow(Value);

impl JsonSchema for PlanWorkflow {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        Self::NAME.into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": format!("{}{}", "Proposes a plan that changes the canvas. It is checked first, and all \
                problems come back at once. It then applies, or waits for the person's Approve. \
                NODE is `ref` (given by a step of this or an earlier plan) or `node_id` (\"12:5\" is \
                inside subgraph 12). A slot is a name or index; leave it out if one fits. Kinds and args:\
                \n- create_node {type | copy_of, ref?, widgets?: {name: value}, title?, color?, pos?, parent?}; a copy has the values and incoming links\
                \n- connect {from_ref | from_node_id, from_slot?, to_ref | to_node_id, to_slot?}\
                \n- splice {ref, after}: between `after` and all it feeds\
                \n- disconnect {to_ref | to_node_id, to_slot}\
                \n- set_widget {NODE, widget, value}: an object merges; the next of a series (lora_3) adds a row\
                \n- set_widget_text {NODE?, widget, text}; press {NODE, button}\
                \n- load_input {NODE, file, widget?}: output/x.png, input/…, or a whole path on your machine\
                \n- move_node {NODE, pos}; delete_node {NODE, bridge?}; update_node {NODE}: for an `outdated` one\
                \n- set_node {NODE, title?, color?, bgcolor?, size?, collapsed?, mode?: active|muted|bypassed, properties?}\
                \n- group {title, refs?, node_ids?, color?}; subgraph {title, refs?, node_ids?, ref?}; unpack_subgraph {NODE}\
                \n- set_group {group: title|id, mode?, title?, color?, pos?, add?: [nodes], fit?}; delete_group {group, with_nodes?}\
                \n- arrange {refs?, node_ids?, group?}: tidies these, or all\
                \n- get_selection {ref}: names the selected node", kinds::help()),
            "type": "object",
            "properties": {
                "title": {"type": "string"},
                "steps": {
                    "type": "array",
                    "items": {
                        "type": "object",
                        "properties": {
                            "kind": {"type": "string"},
                            "args": {"type": "object"},
                            "title": {"type": "string"},
                            "why": {"type": "string"},
                        },
                        "required": ["kind"],
                    },
                },
                "summary": {"type": "string"},
                "notes": {"type": "string"},
                "pace": {"type": "string", "enum": ["watch", "instant", "step"]},
                "on_failure": {"type": "string", "enum": ["rollback", "keep"]},
                "page": {"type": "string"},
                "workflow": {"type": "string", "description": "The handle from duddy_canvas_state."},
                "request_id": {"type": "string", "description": "A retry with the same id applies nothing twice."},
            },
            "required": ["title", "steps"],
        })
    }
}

impl Call for PlanWorkflow {
    const NAME: &'static str = "duddy_plan_workflow";
    const NATURE: Nature = Nature::Reaches;

    fn read(arguments: Arguments) -> Result<Self> {
        Ok(Self(Value::Object(arguments)))
    }

    async fn run(self, caller: &Caller) -> Result<Output> {
        Ok(report(caller.submit(Proposal::parse(self.0)?).await?, 0))
    }
}

/// Checks steps as duddy_plan_workflow would, and changes nothing. `waits`: it would need Approve.
#[derive(Deserialize, JsonSchema)]
struct PrecheckPlan {
    #[schemars(with = "Vec<Arguments>")]
    steps: Value,
}

impl Call for PrecheckPlan {
    const NAME: &'static str = "duddy_precheck_plan";
    const NATURE: Nature = Nature::Reads;

    async fn run(self, Caller { engine, policy }: &Caller) -> Result<Output> {
        let mut found = match parse_steps(self.steps) {
            Ok(steps) => engine.precheck(&steps, policy).await?,
            Err(error) if error.problems.is_empty() => return Err(error),
            Err(error) => {
                crate::engine::Precheck { problems: error.problems, ..Default::default() }
            }
        };
        let passed = found.problems.is_empty();
        let for_problems = if passed { 0 } else { 6000 };
        let left_out = [
            fit::cut(&mut found.problems, 0, for_problems),
            fit::cut(&mut found.warnings, 0, 2000),
            fit::cut(&mut found.changes, 0, fit::BUDGET - 2000 - for_problems),
        ];
        let mut answer = json!(found);
        answer["passed"] = passed.into();
        if let [problems, warnings, changes] = left_out
            && left_out != [0; 3]
        {
            answer["more"] = json!(format!(
                "Left out: {problems} problems, {warnings} warnings, {changes} changes. Check fewer steps to see them."
            ));
        }
        Ok(Output::of(&answer))
    }
}

/// A plan's state, changes and outcome.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PlanStatus {
    plan_id: String,
    /// Wait up to this long (45 at most) for it to end or need you.
    wait_s: Option<f64>,
    /// Where long lists start.
    offset: Option<usize>,
}

impl Call for PlanStatus {
    const NAME: &'static str = "duddy_plan_status";
    const NATURE: Nature = Nature::Reads;

    async fn run(self, caller: &Caller) -> Result<Output> {
        let seconds = self.wait_s.unwrap_or_default().max(0.0);
        let patience = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        let view = caller.engine.follow(&PlanId::new(self.plan_id), patience).await?;
        Ok(caller.report(view, self.offset.unwrap_or_default()))
    }
}

/// Applies the next step of an approved plan whose pace is `step`. Of any other it reports progress.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ApplyStep {
    plan_id: String,
    /// The step you mean, from 0; guards against a retry.
    expected_index: Option<usize>,
}

impl Call for ApplyStep {
    const NAME: &'static str = "duddy_apply_step";
    const NATURE: Nature = Nature::Changes;

    async fn run(self, caller: &Caller) -> Result<Output> {
        Ok(Output::of(
            &caller
                .engine
                .apply_step(&PlanId::new(self.plan_id), self.expected_index, &caller.policy)
                .await?,
        ))
    }
}

/// The latest plans, newest first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListPlans {
    /// Default 10.
    limit: Option<usize>,
    offset: Option<usize>,
}

impl Call for ListPlans {
    const NAME: &'static str = "duddy_list_plans";
    const NATURE: Nature = Nature::Reads;

    async fn run(self, caller: &Caller) -> Result<Output> {
        // More than this cannot fit, so they are not read.
        let limit = self.limit.unwrap_or(10).min(30);
        let offset = self.offset.unwrap_or_default();
        let (mut plans, total) = caller.plans(offset, limit);
        fit::cut(&mut plans, 0, fit::BUDGET);
        let mut answer = json!({"plans": plans});
        let shown = offset.saturating_add(plans.len());
        if shown < total {
            answer["more"] =
                format!("{} older plans; call again with offset={shown}.", total - shown).into();
        }
        Ok(Output::of(&answer))
    }
}

/// Stops a plan, or withdraws one that waits. What was applied stays.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AbortPlan {
    plan_id: String,
    reason: Option<String>,
}

impl Call for AbortPlan {
    const NAME: &'static str = "duddy_abort_plan";
    const NATURE: Nature = Nature::Steers;

    async fn run(self, caller: &Caller) -> Result<Output> {
        let id = PlanId::new(self.plan_id);
        caller.check_may_end(&id)?;
        Ok(report(caller.engine.abort(&id, self.reason).await?, 0))
    }
}

/// Undoes a plan that has ended, keeping the person's later edits. It is a new plan, and may wait for approval.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RollbackPlan {
    plan_id: String,
}

impl Call for RollbackPlan {
    const NAME: &'static str = "duddy_rollback_plan";
    const NATURE: Nature = Nature::Changes;

    async fn run(self, caller: &Caller) -> Result<Output> {
        let id = PlanId::new(self.plan_id);
        let _permit = caller.engine.permit_for(&id).await;
        let proposal = caller.engine.rollback_proposal(&id)?;
        Ok(report(caller.submit(proposal).await?, 0))
    }
}
