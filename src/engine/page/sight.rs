//! Finding the page that an agent means, and reading what it shows.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::frames::{Reply, Request};
use super::pages::{Page, PageKey};
use crate::canvas::graph::Canvas;
use crate::canvas::import::Decoded;
use crate::engine::Engine;
use crate::engine::state::State;
use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::id::{Workflow, WorkflowHandle};

pub const READ_PATIENCE: Duration = Duration::from_secs(20);
/// Loading makes every node, which takes far longer than reading them.
const DECODE_PATIENCE: Duration = Duration::from_secs(35);

/// A page's canvas at one moment.
pub struct Sight {
    pub page: PageKey,
    pub workflow: Workflow,
    pub canvas: Arc<Canvas>,
}

impl State {
    pub(in crate::engine) fn look_at(&mut self, page: &PageKey, workflow: Workflow) {
        if let Some(page) = self.pages.get_mut(page) {
            page.looked_at = Some(workflow.clone());
        }
        self.looked_at = Some(workflow);
    }
}

impl Engine {
    /// Reads the canvas for an agent, whose next plan is then taken to be for this workflow.
    pub async fn look(&self, page: Option<&str>) -> Result<Sight> {
        let sight = self.read_canvas(&self.find_page(page, None)?).await?;
        self.shared.edit(|state| state.look_at(&sight.page, sight.workflow.clone()));
        Ok(sight)
    }

    /// Has a page read a saved workflow, which only the frontend can, without touching its canvas.
    pub async fn decode(&self, page: &PageKey, workflow: &Value) -> Result<Decoded> {
        let call = self.shared.edit(|state| state.pages.call(page, Request::Decode { workflow }));
        match call.reply(DECODE_PATIENCE).await? {
            Reply::Decoded { decoded } => Ok(decoded),
            Reply::Failed { failure } => Err(ErrorKind::InvalidRequest.because(failure.message)),
            other => Err(other.into_error()),
        }
    }

    /// The page called `name`; else the one that has the workflow; else the one focused last.
    pub fn find_page(
        &self,
        name: Option<&str>,
        workflow: Option<&WorkflowHandle>,
    ) -> Result<PageKey> {
        self.shared.read(|state| {
            let ready =
                |test: &dyn Fn(&Page) -> bool| state.pages.latest(|it| it.is_ready() && test(it));
            let found = match (name, workflow) {
                (Some(name), _) => ready(&|page| page.key.id.is_called(name)),
                (None, Some(handle)) => {
                    ready(&|page| page.has_shown(handle).is_some()).or_else(|| ready(&|_| true))
                }
                (None, None) => ready(&|_| true),
            };
            found.map(|page| page.key.clone()).ok_or_else(|| {
                let open = state.pages.iter().filter(|page| page.is_ready());
                match open.map(|page| page.key.id.label()).collect::<Vec<_>>().join(", ") {
                    open if open.is_empty() => self.no_page("No ComfyUI page is open"),
                    open => ErrorKind::NoFrontend.because(format!(
                        "No open page goes by that name. Use one of {open}, or leave `page` out."
                    )),
                }
            })
        })
    }

    pub(in crate::engine) fn no_page(&self, cause: &str) -> Error {
        let address = self.address();
        ErrorKind::NoFrontend.because(format!("{cause}. Open {address} in a browser, then retry."))
    }

    /// Refuses a plan that was made for another workflow than the one in `sight`.
    pub(in crate::engine) fn check_workflow(
        &self,
        sight: &Sight,
        meant: &WorkflowHandle,
    ) -> Result<()> {
        if sight.workflow.handle == *meant {
            return Ok(());
        }
        let name = self.shared.read(|state| {
            let known = state.pages.iter().find_map(|page| page.has_shown(meant));
            known
                .map_or("a workflow that is no longer open".into(), |it| format!("\"{}\"", it.name))
        });
        Err(ErrorKind::Stale.because(format!(
            "The plan is for {name}, but page {} shows \"{}\". Ask the person to switch back, or \
             read duddy_canvas_state and plan again.",
            sight.page.id.label(),
            sight.workflow.name
        )))
    }
}
