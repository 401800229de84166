//! What the server keeps of a page's canvas, and the other things that only the page can tell of it.

use std::sync::Arc;
use std::time::Duration;

use super::frames::{Reply, Request};
use super::link::Mirror;
use super::pages::PageKey;
use super::sight::{READ_PATIENCE, Sight};
use crate::canvas::graph::{Canvas, NodeId};
use crate::canvas::prompt::Prompt;
use crate::canvas::specimen::{Recipe, Specimen};
use crate::engine::Engine;
use crate::plan::error::{ErrorKind, Result};

/// Making a node takes far longer than reading one.
const SPECIMEN_PATIENCE: Duration = Duration::from_secs(30);

impl Engine {
    pub async fn read_canvas(&self, page: &PageKey) -> Result<Sight> {
        self.update_mirror(page, false).await
    }

    /// The page then draws nothing for a moment, so that the steps find what was read.
    pub(in crate::engine) async fn read_canvas_for_steps(&self, page: &PageKey) -> Result<Sight> {
        self.update_mirror(page, true).await
    }

    async fn update_mirror(&self, page: &PageKey, for_steps: bool) -> Result<Sight> {
        let Mirror { revision: since, canvas: earlier, .. } =
            self.with_mirror(page, |it| it.clone());
        let request = Request::ReadCanvas { since, for_steps };
        let call = self.shared.edit(|state| state.pages.call(page, request));
        let (workflow, update) = match call.reply(READ_PATIENCE).await? {
            Reply::Canvas { workflow, update } => (workflow, update),
            other => return Err(other.into_error()),
        };
        let revision = update.revision;
        // With the mirror's hold on them gone, the nodes are moved rather than copied.
        self.with_mirror(page, |mirror| (mirror.revision, mirror.canvas) = Default::default());
        let canvas = update.applied_to(Arc::unwrap_or_clone(earlier).nodes).map(Arc::new);
        self.with_mirror(page, |mirror| {
            mirror.revision = canvas.as_ref().map(|_| revision);
            mirror.canvas = canvas.clone().unwrap_or_default();
        });
        let lost = || ErrorKind::StepFailed.because("The page's answer was out of date. Retry.");
        Ok(Sight { page: page.clone(), workflow, canvas: canvas.ok_or_else(lost)? })
    }

    /// What a run would send now.
    pub async fn read_prompt(&self, Sight { page, workflow, .. }: &Sight) -> Result<Arc<Prompt>> {
        let request = Request::ReadPrompt { workflow: &workflow.handle };
        let call = self.shared.edit(|state| state.pages.call(page, request));
        match call.reply(READ_PATIENCE).await? {
            Reply::Prompt { prompt } => Ok(prompt.into()),
            other => Err(other.into_error()),
        }
    }

    /// A base64 JPEG of the graph.
    pub async fn draw_graph(&self, sight: &Sight, nodes: &[NodeId]) -> Result<String> {
        let request = Request::Picture { workflow: &sight.workflow.handle, nodes };
        let call = self.shared.edit(|state| state.pages.call(&sight.page, request));
        match call.reply(READ_PATIENCE).await? {
            Reply::Picture { jpeg } => Ok(jpeg),
            other => Err(other.into_error()),
        }
    }

    /// The prompt for an agent, whose merge may repeat it.
    pub async fn tell_prompt(&self, sight: &Sight) -> Result<Arc<Prompt>> {
        let prompt = self.read_prompt(sight).await?;
        let told = (prompt.clone(), sight.canvas.clone());
        self.with_mirror(&sight.page, |mirror| mirror.told = Some(told));
        Ok(prompt)
    }

    pub(in crate::engine) fn told_prompt(
        &self,
        page: &PageKey,
    ) -> Option<(Arc<Prompt>, Arc<Canvas>)> {
        self.with_mirror(page, |mirror| mirror.told.clone())
    }

    /// One for each recipe, or without recipes for each type that only the page has. A page that
    /// cannot tell leaves the catalog's word to stand.
    pub async fn specimens(
        &self,
        page: &PageKey,
        recipes: Option<&[Recipe]>,
    ) -> Vec<Option<Specimen>> {
        let call = self.shared.edit(|state| state.pages.call(page, Request::Specimens { recipes }));
        match call.reply(SPECIMEN_PATIENCE).await {
            Ok(Reply::Specimens { specimens }) => specimens,
            _ => Vec::new(),
        }
    }

    fn with_mirror<T>(&self, page: &PageKey, act: impl FnOnce(&mut Mirror) -> T) -> T {
        self.shared.edit(|state| {
            let link = state.pages.get_mut(page).and_then(|page| page.link.as_mut());
            act(link.map_or(&mut Mirror::default(), |link| &mut link.mirror))
        })
    }
}
