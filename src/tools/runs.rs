//! The tools that tell what ComfyUI ran and printed.

use std::time::Duration;

use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Call, Caller, Nature, Output, Tool, fit};
use crate::comfyui::{Level, OutputFile, Source};
use crate::plan::error::Result;

pub const TOOLS: &[Tool] = &[Tool::of::<RunStatus>(), Tool::of::<GetLogs>()];

/// Leaves time for the previews within the 45 s that a call may take.
const LONGEST_WAIT_S: f64 = 40.0;
const MOST_PREVIEWS: usize = 4;
const PREVIEW_SIDE: u32 = 512;

/// A run queued by anyone: state, node, progress, error, outputs. Default: the current or latest.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RunStatus {
    prompt_id: Option<String>,
    /// Wait for its end, at most 40.
    wait_s: Option<f64>,
    /// Also return small previews.
    images: Option<bool>,
}

impl Call for RunStatus {
    const NAME: &'static str = "duddy_run_status";
    const NATURE: Nature = Nature::Reads;

    async fn run(self, caller: &Caller) -> Result<Output> {
        let comfy = &caller.engine.comfy;
        let wait = Duration::from_secs_f64(self.wait_s.unwrap_or(0.0).clamp(0.0, LONGEST_WAIT_S));
        let id = self.prompt_id.as_deref().filter(|id| !id.is_empty());
        let status = comfy.run_status(id, wait).await?;
        let mut output = Output::of(&status);
        if self.images != Some(true) {
            return Ok(output);
        }

        let pictures: Vec<&OutputFile> = status.pictures().collect();
        let shown = &pictures[..pictures.len().min(MOST_PREVIEWS)];
        let previews = join_all(shown.iter().map(|file| comfy.preview(file, PREVIEW_SIDE))).await;
        let mut captions = Vec::new();
        for (file, preview) in shown.iter().zip(previews) {
            captions.push(match preview {
                Ok(jpeg) => {
                    output.images.push(jpeg);
                    file.filename.clone()
                }
                Err(error) => error.to_string(),
            });
        }
        if pictures.len() > MOST_PREVIEWS {
            captions.push(format!("Only the first {MOST_PREVIEWS} pictures are shown."));
        }
        output.json["previews"] = captions.into();
        Ok(output)
    }
}

/// The end of ComfyUI's console, from its start, and errors of page scripts. Oldest first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GetLogs {
    /// Default 80.
    limit: Option<usize>,
    /// The lowest shown: info, warning or error.
    #[schemars(with = "Option<String>")]
    level: Option<Level>,
    contains: Option<String>,
    /// server or page.
    #[schemars(with = "Option<String>")]
    source: Option<Source>,
    /// Skip this many of the latest.
    offset: Option<usize>,
}

impl Call for GetLogs {
    const NAME: &'static str = "duddy_get_logs";
    const NATURE: Nature = Nature::Reads;

    async fn run(self, caller: &Caller) -> Result<Output> {
        let comfy = &caller.engine.comfy;
        let (level, contains) = (self.level.unwrap_or_default(), self.contains.as_deref());
        let mut all = [comfy.logs(level, contains), comfy.page_logs(level, contains)].concat();
        all.retain(|line| self.source.is_none_or(|source| source == line.source));
        all.sort_by_key(|line| line.ts);
        let offset = self.offset.unwrap_or(0).min(all.len());
        let mut lines: Vec<_> =
            all.iter().rev().skip(offset).take(self.limit.unwrap_or(80)).collect();
        fit::cut(&mut lines, 0, fit::BUDGET);
        lines.reverse();
        let mut answer = json!({"lines": lines});
        let next = offset + lines.len();
        if next < all.len() {
            let earlier = all.len() - next;
            let way = format!("narrow with level or contains, or call with offset={next}");
            answer["more"] = format!("{earlier} earlier lines; {way}.").into();
        }
        Ok(Output::of(&answer))
    }
}
