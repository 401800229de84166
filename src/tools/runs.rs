//! The tools that tell what ComfyUI ran and printed.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::run_status::AskRunStatus;
use super::{Call, Caller, Nature, Output, Tool, fit};
use crate::comfyui::{Level, Source};
use crate::plan::error::Result;

pub const TOOLS: &[Tool] = &[Tool::of::<AskRunStatus>(), Tool::of::<GetLogs>()];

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
