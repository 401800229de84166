//! Having a page load itself anew.

use std::time::Duration;

use tokio::time::timeout;

use super::frames::{Reply, Request};
use super::link::Silence;
use super::pages::PageKey;
use crate::engine::Engine;
use crate::engine::state::State;
use crate::plan::error::Result;
use crate::plan::id::PlanId;

/// With many packs a page takes minutes to load, and a hidden tab tries to connect once a minute.
pub const RETURN_PATIENCE: Duration = Duration::from_secs(180);

impl Engine {
    /// Returns once the page has ComfyUI's node types and scripts. Unless `is_needed`, it reloads
    /// only if the list of scripts has changed.
    pub(in crate::engine) async fn reload_page(
        &self,
        key: &PageKey,
        plan_id: &PlanId,
        step: usize,
        is_needed: bool,
    ) -> Result<()> {
        let connection = |state: &State| state.pages.get(key).map(|page| page.connection);
        let request = Request::Reload { plan_id, step, is_needed };
        let (old, call) = self.shared.edit(|it| (connection(it), it.pages.call(key, request)));
        match call.reply(RETURN_PATIENCE).await? {
            Reply::Finished => return Ok(()),
            Reply::Reloading => {}
            other => return Err(other.into_error()),
        }
        let is_back = |it: &State| (connection(it) != old && it.pages.is_ready(key)).then_some(());
        timeout(RETURN_PATIENCE, self.shared.until(is_back))
            .await
            .map_err(|_| Silence::Disconnected)?;
        // What its scripts threw as they loaded comes ahead of any answer.
        self.read_canvas(key).await.map(drop)
    }
}
