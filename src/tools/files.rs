//! The tool that lists saved workflows, inputs and outputs.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Call, Caller, Nature, Output, Tool};
use crate::comfyui::files::{Listed, list};
use crate::comfyui::off_thread;
use crate::engine::files::saved;
use crate::plan::error::Result;

pub const TOOLS: &[Tool] = &[Tool::of::<ListFiles>()];

const MOST_FILES: usize = 30;

/// ComfyUI's files, newest first. Steps and tools take one as `file`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListFiles {
    kind: Kind,
    q: Option<String>,
    #[serde(default)]
    offset: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Workflows,
    Inputs,
    Outputs,
}

impl Call for ListFiles {
    const NAME: &'static str = "duddy_list_files";
    const NATURE: Nature = Nature::Reads;

    async fn run(self, Caller { engine, .. }: &Caller) -> Result<Output> {
        let folders = &engine.comfy.facts().folders;
        let (prefix, root) = match self.kind {
            Kind::Inputs => ("input/", folders.input.clone()),
            Kind::Outputs => ("output/", folders.output.clone()),
            Kind::Workflows => {
                let shelf = engine.shelf(engine.find_page(None, None).ok().as_ref()).await;
                (saved::FOLDER, shelf.path_of(saved::FOLDER))
            }
        };
        let words = self.q.unwrap_or_default().to_lowercase();
        let mut files = off_thread(move || list(&root)).await;
        files.retain(|it| {
            words.split_whitespace().all(|word| it.name.to_lowercase().contains(word))
        });
        let row = |Listed { name, bytes, modified }: &Listed| {
            let modified = Timestamp::try_from(*modified).ok().map(|it| format!("{it:.0}"));
            json!({"file": format!("{prefix}{name}"), "bytes": bytes, "modified": modified})
        };
        let shown = Vec::from_iter(files.iter().skip(self.offset).take(MOST_FILES).map(row));
        let next = self.offset.saturating_add(shown.len());
        let mut answer = json!({"files": shown, "total": files.len()});
        if next < files.len() {
            answer["more"] =
                format!("{} more; give offset {next}, or q.", files.len() - next).into();
        }
        Ok(Output::of(&answer))
    }
}
