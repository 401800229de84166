//! ComfyUI-Manager, which knows the packs and installs them under its own rules.

mod directory;

use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::directory::{CORE, Directory, Listed};
use super::api::{Api, Error};
use super::facts::HostFacts;

const POLL: Duration = Duration::from_millis(400);

pub struct Manager<'a> {
    pub(super) api: &'a Api,
    pub(super) facts: &'a HostFacts,
}

#[derive(Deserialize)]
pub struct Installed {
    #[serde(skip)]
    pub folder: String,
    pub ver: Option<String>,
    cnr_id: Option<String>,
    aux_id: Option<String>,
    pub enabled: bool,
}

/// What Manager said of a task, in its own words.
pub enum Verdict {
    Done,
    /// Its security level, or the address that ComfyUI listens on, rules the task out.
    Forbidden,
    Failed(String),
}

#[derive(Deserialize)]
struct History {
    history: Entry,
}

/// Empty until the task has ended.
#[derive(Deserialize)]
struct Entry {
    result: Option<String>,
}

#[derive(Deserialize)]
struct Queue {
    total_count: usize,
    done_count: usize,
}

impl Installed {
    /// `names` are ids in the Registry, `user/repo`s or folders.
    pub fn is_one_of(&self, names: &[&str]) -> bool {
        let folder = self.folder.split('@').next().map(|it| it.trim_end_matches(".disabled"));
        let own = [folder, self.cnr_id.as_deref(), self.aux_id.as_deref()].into_iter().flatten();
        own.into_iter().any(|own| names.iter().any(|name| name.eq_ignore_ascii_case(own)))
    }
}

impl Manager<'_> {
    /// Fails with how to turn Manager on, if it is off.
    pub async fn installed(&self) -> Result<Vec<Installed>, Error> {
        self.package()?;
        let packs: IndexMap<String, Installed> =
            self.api.json(&["v2", "customnode", "installed"]).await?;
        Ok(packs.into_iter().map(|(folder, pack)| Installed { folder, ..pack }).collect())
    }

    /// Manager has no route that tells where it would take a pack from, so its own files are read.
    pub async fn directory(&self) -> Result<Directory, Error> {
        let (package, cache) =
            (self.package()?, self.facts.data_dir.with_file_name("__manager/cache"));
        let read = tokio::task::spawn_blocking(move || Directory::read(&package, &cache));
        read.await.map_err(|_| Error::ShuttingDown)
    }

    /// For each of `types`, the packs that have it, the likeliest first.
    pub async fn packs_with(
        &self,
        types: &[&str],
        directory: &Directory,
    ) -> Result<Vec<Vec<String>>, Error> {
        let mappings =
            self.api.query(&["v2", "customnode", "getmappings"], &[("mode", "local")]).await?;
        Ok(directory.packs_with(types, &mappings))
    }

    pub async fn install(&self, id: &str, version: &str) -> Result<Verdict, Error> {
        let params = json!({
            "id": id, "version": version, "selected_version": version,
            "mode": "cache", "channel": "default",
        });
        self.run("install", params).await
    }

    /// Manager looks for a pack that its Registry lacks in a list of their own.
    pub async fn uninstall(&self, id: &str, is_unknown: bool) -> Result<Verdict, Error> {
        self.run("uninstall", json!({"node_name": id, "is_unknown": is_unknown})).await
    }

    fn package(&self) -> Result<PathBuf, Error> {
        let is_legacy =
            self.facts.launch.arguments.iter().any(|it| it == "--enable-manager-legacy-ui");
        match &self.facts.manager_dir {
            Some(_) if is_legacy => Err(Error::LegacyManager),
            Some(package) => Ok(package.clone()),
            None => Err(Error::NoManager),
        }
    }

    /// Queues a task and waits for its end, which for an install with large packages takes minutes.
    async fn run(&self, kind: &str, params: Value) -> Result<Verdict, Error> {
        let route = |last| ["v2", "manager", "queue", last];
        let id = format!("duddy-{}", uuid::Uuid::new_v4());
        let task = json!({"ui_id": id, "client_id": id, "kind": kind, "params": params});
        self.api.post_to(&route("task"), &task).await?;
        loop {
            let look = async {
                // Each time, since a worker that was just ending takes no notice.
                self.api.post_to(&route("start"), &json!({})).await?;
                tokio::time::sleep(POLL).await;
                let queue: Queue = self.api.query(&route("status"), &[("client_id", &id)]).await?;
                let history: History = self.api.query(&route("history"), &[("ui_id", &id)]).await?;
                Ok((history.history.result, queue.total_count + queue.done_count))
            };
            return Ok(match look.await {
                Err(Error::Slow(_)) | Ok((None, 1..)) => continue,
                Err(error) => return Err(error),
                Ok((None, _)) => Verdict::Failed("its queue was cleared".into()),
                Ok((Some(result), _)) => match result.as_str() {
                    "success" | "skip" => Verdict::Done,
                    "failed" => Verdict::Forbidden,
                    _ => Verdict::Failed(super::shortened(&result, 600)),
                },
            });
        }
    }
}
