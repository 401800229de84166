//! `node_pack`. What only looks is answered at once; anything else becomes a plan of one step.

use std::path::Path;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Value, json};

use super::report::report;
use super::{Call, Caller, Nature, Output, Tool};
use crate::engine::view::{PlanView, Sequel};
use crate::packs::{Answer, Args, PackError, Request};
use crate::plan::error::{ErrorKind, Result};
use crate::plan::proposal::Proposal;
use crate::plan::step::Step;

pub const TOOLS: &[Tool] = &[Tool::of::<NodePack>()];

const DESCRIPTION: &str = "Reads and changes the node packs in custom_nodes. Paths start with the \
    pack's name; comfyui:nodes.py reads ComfyUI's source. Actions:\
    \n- list_files {pack?, glob?, max_entries?}: without `pack`, the packs and whether each loaded\
    \n- read {path, start_line?, line_count?, max_chars?}\
    \n- search {query, path?, glob?, max_results?, case_sensitive?}\
    \n- write {path, content, overwrite?, create_dirs?}\
    \n- patch {patch}: all files or none; line numbers may be rough, context must be exact\
    \n- delete {path}; move {path, to}\
    \n- scaffold {name, display_name?, category?, description?, with_frontend?}: a new pack\
    \n- verify {pack}: imports it in a fresh Python; gives its node types, problems or traceback\
    \n- reload {pack}: loads its Python anew, with no restart\
    \n- install_requirements {pack}\
    \n- git {pack, git_action, message?, paths?, max_chars?}\
    \nAll but looking is a plan of one step. If `status` is \"proposed\", the person must approve \
    it. As steps, patch, reload, update_node and execute take one Approve.";

/// Its arguments are read by [`Request::parse`], as they are in a plan's step.
#[derive(Deserialize)]
struct NodePack(Value);

impl JsonSchema for NodePack {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        Self::NAME.into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = Args::json_schema(generator);
        schema.insert("description".into(), DESCRIPTION.into());
        schema
    }
}

impl Call for NodePack {
    const NAME: &'static str = "node_pack";
    const NATURE: Nature = Nature::Reaches;

    async fn run(self, caller: &Caller) -> Result<Output> {
        match Request::parse(&self.0) {
            Ok(request) if request.is_step() => propose(caller, request, self.0).await,
            Ok(request) => Ok(look(caller, request).await),
            Err(error) => Ok(error.into()),
        }
    }
}

impl From<PackError> for Output {
    fn from(error: PackError) -> Self {
        let is_an_answer = matches!(error, PackError::PatchRejected { .. });
        if is_an_answer { Self::of(&error.to_json()) } else { Self::error(error.to_json()) }
    }
}

async fn look(Caller { engine, .. }: &Caller, request: Request) -> Output {
    match engine.with_packs(move |packs| packs.query(&request)).await {
        Ok(Answer::Packs(mut list)) => {
            for pack in &mut list.packs {
                let folder = Path::new(&pack.name).file_name().unwrap_or_default();
                pack.loaded = Some(engine.comfy.pack_loaded(&folder.to_string_lossy()));
            }
            Output::of(&list)
        }
        Ok(answer) => Output::of(&answer),
        Err(error) => error.into(),
    }
}

async fn propose(caller: &Caller, request: Request, args: Value) -> Result<Output> {
    let proposal = Proposal::one_step(request.title(), Step::new(NodePack::NAME, args));
    match caller.submit(proposal).await {
        // Precheck keeps only a sentence of the refusal, and this tool's errors have a shape.
        Err(error) if error.kind == ErrorKind::InvalidSteps => {
            let refusal = caller.engine.with_packs(|packs| packs.draft().prepare(request).err());
            refusal.await.map(Output::from).ok_or(error)
        }
        submitted => submitted.map(outcome),
    }
}

/// The step's own answer if it has one, or else how its plan stands.
fn outcome(mut view: PlanView) -> Output {
    let (plan_id, state) = (view.brief.plan_id.clone(), view.brief.state);
    let answer = view.results.pop().filter(|step| step.ok || !step.detail.answer.is_empty());
    let mut output = match (answer, view.brief.error.take()) {
        (Some(step), _) => {
            let mut output = Output::of(&step.detail);
            match step.detail.sequel {
                Some(Sequel::Advice(next)) if !next.is_empty() => output.json["next"] = next.into(),
                _ => {}
            }
            if !view.warnings.is_empty() {
                output.json["warnings"] = json!(view.warnings);
            }
            output
        }
        (None, Some(failure)) => PackError::Refused(failure).into(),
        (None, None) => {
            let standing = json!({ "status": state, "next": report(view, 0).json["next"] });
            if state.has_ended() { Output::error(standing) } else { Output::of(&standing) }
        }
    };
    output.json["plan_id"] = json!(plan_id);
    output
}
