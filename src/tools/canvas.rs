//! The tool that reads the canvas.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Call, Caller, Nature, Output, Tool};
use crate::canvas::graph::NodeId;
use crate::canvas::view::{CanvasView, Focus};
use crate::engine::missing::Naming;
use crate::plan::error::{ErrorKind, Result};

pub const TOOLS: &[Tool] = &[Tool::of::<CanvasState>()];

/// An outline of the open workflow, or chosen nodes with values and links. Look before you edit.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CanvasState {
    /// All nodes, as far as they fit.
    #[serde(default)]
    include_graph: bool,
    /// Words in a type, title, value or group.
    query: Option<String>,
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    node_ids: Vec<Id>,
    /// What a run would send.
    format: Option<Format>,
    /// Also draw it, or the chosen nodes.
    #[serde(default)]
    picture: bool,
    /// Reads this saved workflow instead.
    saved: Option<String>,
    #[serde(default)]
    offset: usize,
    page: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a node id, such as 5 or \"12:5\"")]
enum Id {
    Number(i64),
    Path(NodeId),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    Api,
}

impl Call for CanvasState {
    const NAME: &'static str = "duddy_canvas_state";
    const NATURE: Nature = Nature::Reads;

    async fn run(self, Caller { engine, .. }: &Caller) -> Result<Output> {
        // The catalog only trims the view, so the canvas can be read without it.
        let catalog = engine.comfy.catalog().await.unwrap_or_default();
        let node_ids = self.node_ids.into_iter().map(|id| match id {
            Id::Number(number) => NodeId::new(number.to_string()),
            Id::Path(path) => path,
        });
        let focus = Focus {
            include_graph: self.include_graph,
            query: self.query.as_deref().filter(|query| !query.trim().is_empty()),
            node_ids: &Vec::from_iter(node_ids),
            prompt: None,
            offset: self.offset,
        };
        if let Some(name) = self.saved.as_deref().filter(|name| !name.trim().is_empty()) {
            if self.picture || self.format.is_some() {
                let cause =
                    "`format` and `picture` need the workflow open. Leave them out with `saved`.";
                return Err(ErrorKind::InvalidRequest.because(cause));
            }
            let page = engine.find_page(self.page.as_deref(), None)?;
            let (file, _) = engine.shelf(Some(&page)).await.find(name).await?;
            let canvas = engine.peek(&page, &file, false).await?;
            let mut answer = json!(CanvasView::new(&canvas, &catalog, &focus));
            answer["file"] = file.into();
            return Ok(Output::of(&answer));
        }
        let sight = engine.look(self.page.as_deref()).await?;
        let prompt = match self.format {
            Some(Format::Api) => Some(engine.tell_prompt(&sight).await?),
            None => None,
        };
        let focus = Focus { prompt: prompt.as_deref(), ..focus };
        let mut answer = json!(CanvasView::new(&sight.canvas, &catalog, &focus));
        let mut images = Vec::new();
        if self.picture {
            images.push(engine.draw_graph(&sight, &focus.framed(&sight.canvas, &catalog)).await?);
        }
        if focus.node_ids.is_empty()
            && focus.query.is_none()
            && focus.offset == 0
            && !catalog.is_empty()
        {
            let missing =
                engine.missing(&engine.needs(&sight.canvas, &[]).await, Naming::ById).await;
            if !missing.is_empty() {
                answer["missing"] = json!(missing);
            }
        }
        answer["workflow"] = json!(sight.workflow.handle);
        answer["workflow_name"] = sight.workflow.name.into();
        answer["page"] = sight.page.id.label().into();
        Ok(Output { images, ..Output::of(&answer) })
    }
}
