//! The tool that turns a whole workflow into a plan.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use tokio::time::Instant;

use super::report::report;
use super::{Call, Caller, Nature, Output, Tool};
use crate::engine::propose::import::{Import, Imported};
use crate::plan::error::Result;

pub const TOOLS: &[Tool] = &[Tool::of::<ImportWorkflow>()];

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
                the nodes and inputs given change, and null deletes.",
            "type": "object",
            "properties": {
                "workflow": {"type": "object"},
                "template": {"type": "string"},
                "mode": {"type": "string", "enum": ["add", "merge"]},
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
            Imported::Plan(view) => report(caller.follow(*view, began).await?, 0),
            Imported::Unchanged(unchanged) => Output::of(&unchanged),
        })
    }
}
