//! The tool that turns a whole workflow into a plan.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::report::report;
use super::{Call, Caller, Nature, Output, Tool, fit};
use crate::engine::propose::import::{Import, Imported};
use crate::plan::error::Result;
use crate::plan::review::PlanState;

pub const TOOLS: &[Tool] = &[Tool::of::<ImportWorkflow>()];

const CANNOT_RUN: &str = "It is on the canvas, but lacks what `missing` lists. To fetch that, propose \
    `missing.steps` as a plan, with `execute` last to run it too. Tell the person what no step fetches.";

#[derive(Deserialize)]
struct ImportWorkflow(Import);

impl JsonSchema for ImportWorkflow {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        Self::NAME.into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "Proposes a workflow (API or saved format) or a template as a plan. `add` \
                builds it beside what is there. `merge` takes API format with the canvas's ids: only \
                the nodes and inputs given change, and null deletes. `missing`: keep makes unknown types placeholders.",
            "type": "object",
            "properties": {
                "workflow": {"type": "object"},
                "template": {"type": "string"},
                "file": {"type": "string", "description": "JSON, PNG, WebP, MP4 or WebM: listed, or a whole path."},
                "mode": {"type": "string", "enum": ["add", "merge"]},
                "missing": {"type": "string", "enum": ["refuse", "keep"]},
                "title": {"type": "string"},
                "pace": {"type": "string", "enum": ["watch", "instant", "step"]},
                "request_id": {"type": "string"},
            },
        })
    }
}

impl Call for ImportWorkflow {
    const NAME: &'static str = "duddy_import_workflow";
    const NATURE: Nature = Nature::Changes;

    async fn run(self, caller: &Caller) -> Result<Output> {
        let began = Instant::now();
        Ok(match caller.engine.import(self.0, &caller.policy).await? {
            Imported::Plan { plan, missing } => {
                let view = caller.follow(&plan.brief.plan_id, began).await?;
                let is_done = view.brief.state == PlanState::Done;
                let mut output = report(view, 0);
                if !missing.is_empty() {
                    make_room(&mut output.json, json!(missing).to_string().len());
                    if is_done {
                        output.json["next"] = CANNOT_RUN.into();
                    }
                }
                output.json["missing"] = json!(missing);
                output
            }
            Imported::Unchanged(unchanged) => Output::of(&unchanged),
        })
    }
}

/// What is missing matters more than the long lists, which duddy_plan_status gives too.
fn make_room(report: &mut Value, bytes: usize) {
    for list in ["narration", "changes", "warnings"] {
        if report.to_string().len() + bytes > fit::BUDGET {
            report[list] = json!([]);
            report["more"] = "Lists are left out. duddy_plan_status has them.".into();
        }
    }
}
