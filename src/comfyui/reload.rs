//! Loading one pack's Python anew. `install/pack/reload.py` does the work.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use tokio::time::timeout;

use super::imports::tidied;
use super::lines::Request;
use super::{Comfy, Error, lock};

const INSPECT_PATIENCE: Duration = Duration::from_secs(5);
/// A pack may load a model as it is imported.
const RELOAD_PATIENCE: Duration = Duration::from_secs(600);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Findings {
    /// A run came in between, so nothing was done.
    pub is_busy: bool,
    /// Why only a restart can be trusted. Each ends a sentence on the pack.
    pub obstacles: Vec<String>,
    /// Of an import that failed.
    pub traceback: Option<String>,
    /// Present if the new code has taken the place of the old.
    pub node_types: Option<Vec<String>>,
    pub gone: Vec<String>,
    /// By the name of one of its nodes: who else has a node of that name.
    pub rivals: BTreeMap<String, String>,
}

impl Comfy {
    /// What can be told without running the pack's code: the rivals for `names`, or if there are
    /// none, the obstacles to a reload. Nothing, if ComfyUI does not answer soon.
    pub async fn inspect_pack(&self, pack: &str, names: &[String]) -> Findings {
        let asked = self.ask_about(INSPECT_PATIENCE, |id| Request::Inspect { id, pack, names });
        self.with_own_obstacles(asked.await.unwrap_or_default())
    }

    /// Resolves once no run is under way or queued.
    pub async fn idle(&self) {
        loop {
            let changed = self.0.runs_changed.notified();
            if !self.is_busy() {
                return;
            }
            changed.await;
        }
    }

    /// The catalog has the new types when this returns.
    pub async fn reload_pack(&self, pack: &str) -> Result<Findings, Error> {
        let refusal = self.with_own_obstacles(Findings::default());
        if !refusal.obstacles.is_empty() {
            return Ok(refusal);
        }
        let mut found = self.ask_about(RELOAD_PATIENCE, |id| Request::Reload { id, pack }).await?;
        found.traceback = found.traceback.map(|it| self.mask(&tidied(&it)));
        if let Some(types) = &found.node_types {
            let name = Path::new(pack).file_name().unwrap_or_default().to_string_lossy();
            lock(&self.0.heard).logs.imports.reloaded(&name);
            self.0.catalog.replace(types, &found.gone).await?;
        }
        Ok(found)
    }

    /// Python goes on using what it has imported of these.
    pub fn packages_replaced(&self, names: impl IntoIterator<Item = String>) {
        lock(&self.0.heard).logs.imports.replaced_packages.extend(names);
    }

    fn with_own_obstacles(&self, mut found: Findings) -> Findings {
        let replaced = lock(&self.0.heard).logs.imports.replaced_packages.join(", ");
        if !replaced.is_empty() {
            found.obstacles.push(format!("may use packages that pip has replaced ({replaced})"));
        }
        found
    }

    async fn ask_about<'a>(
        &self,
        patience: Duration,
        request: impl FnOnce(u64) -> Request<'a>,
    ) -> Result<Findings, Error> {
        let (id, answer) = self.0.pack.findings.expect();
        self.0.pack.ask(&request(id))?;
        let answer = timeout(patience, answer).await.ok().and_then(Result::ok);
        answer.ok_or_else(|| Error::Slow("the reload".into()))
    }
}
