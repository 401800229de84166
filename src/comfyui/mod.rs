//! What the running ComfyUI tells us: its catalog, models, templates, runs, logs and file changes.

mod api;
mod catalog;
mod changes;
mod facts;
pub mod files;
mod imports;
mod lines;
mod logs;
mod manager;
mod manuals;
mod pack;
mod page_errors;
mod queue;
mod reload;
mod runs;
mod secrets;
mod templates;
#[cfg(test)]
mod tests;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde_json::value::RawValue;
use tokio::sync::{Notify, OnceCell, mpsc};

pub use api::Error;
pub use changes::{FileChange, FileChangeKind};
pub use facts::{HostFacts, Launch};
pub use imports::Unloaded;
pub use lines::{OutputFile, Tile};
pub use logs::{Level, LogLine, Source};
pub use manager::{CORE, Installed, Listed, Manager, Verdict};
pub use reload::Findings;
pub use runs::{Output, RunState, RunStatus};
pub use templates::{Template, TemplateSearch};
pub use watch::CUSTOM_NODES;

use crate::canvas::catalog::{Catalog, Manuals};
use crate::plan::token::Digest;
use api::Api;
use catalog::Loader;
use changes::Changes;
use lines::{Line, Request};
use logs::Logs;
use pack::Pack;
use runs::Runs;
use secrets::Secrets;

/// Serializes as the `data` of the event that [`Event::name`] names.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Event {
    RunProgress(Box<RunStatus>),
    LogLine(LogLine),
    FsChange(FileChange),
}

impl Event {
    pub fn name(&self) -> &'static str {
        match self {
            Self::RunProgress(_) => "duddy.run.progress",
            Self::LogLine(_) => "duddy.log.line",
            Self::FsChange(_) => "duddy.fs.change",
        }
    }
}

/// The ComfyUI that started this server. Clones share everything.
#[derive(Clone)]
pub struct Comfy(Arc<Shared>);

struct Shared {
    facts: HostFacts,
    api: Api,
    pack: Pack,
    catalog: Loader,
    manuals: OnceCell<Manuals>,
    heard: Mutex<Heard>,
    page_logs: Mutex<Logs>,
    started_up: Notify,
    changes: Mutex<Changes>,
    runs_changed: Notify,
    on_event: Box<dyn Fn(Event) + Send + Sync>,
}

#[derive(Default)]
struct Heard {
    runs: Runs,
    logs: Logs,
    secrets: Secrets,
}

impl Comfy {
    /// Begins loading the catalog and watching files, on the current Tokio runtime.
    ///
    /// Each line from `to_pack` belongs on stdout. `on_event` is called from any thread, and must
    /// not block.
    pub fn start(
        facts: HostFacts,
        to_pack: mpsc::UnboundedSender<String>,
        on_event: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let api = Api::new(&facts.url, &facts.secret)?;
        std::fs::remove_file(restart_marker(&facts.data_dir, facts.port)).ok();
        let comfy = Self(Arc::new(Shared {
            catalog: Loader::start(api.clone()),
            manuals: OnceCell::new(),
            pack: Pack::new(to_pack),
            heard: Mutex::default(),
            page_logs: Mutex::new(Logs::of_pages()),
            started_up: Notify::new(),
            changes: Mutex::default(),
            runs_changed: Notify::new(),
            on_event: Box::new(on_event),
            facts,
            api,
        }));
        let observer = comfy.clone();
        watch::start(&comfy.0.facts, move |seen| observer.notice(seen));
        Ok(comfy)
    }

    pub fn facts(&self) -> &HostFacts {
        &self.0.facts
    }

    /// Takes one of the lines that the pack writes after the facts.
    pub fn hear(&self, line: &str) {
        let line = match serde_json::from_str(line) {
            Ok(line) => line,
            // Serde's own message may quote an input, and so a secret.
            Err(_) => return tracing::debug!("a line from the pack was not understood"),
        };
        let mut heard = lock(&self.0.heard);
        let Heard { runs, logs, secrets } = &mut *heard;
        let events: Vec<_> = match line {
            Line::Log { at, text } => {
                logs.write(at, &text, secrets).into_iter().map(Event::LogLine).collect()
            }
            Line::StartedUp => {
                logs.end_startup();
                return self.0.started_up.notify_waiters();
            }
            Line::Preview(preview) => return self.0.pack.previews.deliver(preview.id, preview),
            Line::Pack { id, found } => return self.0.pack.findings.deliver(id, found),
            Line::Run(news) => {
                let changed = runs.hear(news, secrets);
                self.0.runs_changed.notify_waiters();
                changed.into_iter().map(|status| Event::RunProgress(status.into())).collect()
            }
        };
        drop(heard);
        events.into_iter().for_each(&self.0.on_event);
    }

    /// The catalog, waiting a while for it if ComfyUI has only just started.
    pub async fn catalog(&self) -> Result<Arc<Catalog>, Error> {
        self.0.catalog.get().await
    }

    /// Asks ComfyUI about these types again. Whatever it does not answer stays as it was.
    pub async fn refresh_types(&self, types: &[String]) -> Arc<Catalog> {
        self.0.catalog.refresh(types).await
    }

    pub fn model_folders(&self) -> impl Iterator<Item = &str> {
        self.0.facts.model_folders.keys().map(String::as_str)
    }

    /// A model folder's files, spelt as nodes list them.
    pub async fn models(&self, folder: &str) -> Result<Vec<String>, Error> {
        self.0.api.json(&["models", folder]).await
    }

    /// Takes in a model that came or went, and gives each type and input that lists it or did.
    pub async fn relist(&self, folder: &str, file: &str) -> Vec<(String, String)> {
        self.0.catalog.relist(folder, file).await
    }

    pub fn manager(&self) -> Manager<'_> {
        Manager { api: &self.0.api, facts: &self.0.facts }
    }

    /// Whether this folder or file of `custom_nodes` has loaded.
    pub fn pack_loaded(&self, name: &str) -> bool {
        let module = |imported: &String| name.strip_suffix(".py") == Some(imported);
        let imported = self.0.facts.imported_packs.iter().any(|it| it == name || module(it));
        let imports = &lock(&self.0.heard).logs.imports;
        imports.reloaded.contains(name) || imported && !imports.failed.contains_key(name)
    }

    /// The packs whose import failed.
    pub fn unloaded_packs(&self) -> Vec<Unloaded> {
        let Heard { logs, secrets, .. } = &*lock(&self.0.heard);
        let unloaded = |(pack, why): (&String, &String)| Unloaded {
            pack: pack.clone(),
            traceback: secrets.mask(why),
        };
        logs.imports.failed.iter().map(unloaded).collect()
    }

    /// Resolves once all that ComfyUI printed as it started has been heard.
    pub async fn started_up(&self) {
        let heard = self.0.started_up.notified();
        if !lock(&self.0.heard).logs.has_started_up() {
            heard.await;
        }
    }

    /// Tells this start of ComfyUI from any other.
    pub fn this_start(&self) -> Digest {
        Digest::of(&self.0.facts.secret)
    }

    pub async fn search_templates(&self, q: &str, limit: usize) -> Result<TemplateSearch, Error> {
        templates::search(&self.0.api, &*self.catalog().await?, q, limit).await
    }

    /// The saved workflow of the template with this name.
    pub async fn template(&self, name: &str) -> Result<Box<RawValue>, Error> {
        templates::fetch(&self.0.api, name).await
    }

    /// A base64 JPEG of the tiles in a grid, about `side` pixels wide or tall. `name` is for errors.
    pub async fn picture(
        &self,
        name: &str,
        tiles: &[Tile],
        columns: usize,
        side: u32,
    ) -> Result<String, Error> {
        self.0.pack.preview(name, tiles, columns, side).await
    }

    pub async fn locate(&self, file: &str) -> Result<files::Located, files::Lack> {
        let (folders, file) = (self.0.facts.folders.clone(), file.to_owned());
        off_thread(move || folders.locate(&file)).await
    }

    /// Read at the first search.
    pub async fn manuals(&self) -> &Manuals {
        let folders = self.0.facts.manual_folders.clone();
        self.0.manuals.get_or_init(|| off_thread(move || manuals::read(&folders))).await
    }

    /// Fails with the reason if [`Self::restart`] would.
    pub fn can_restart(&self) -> Result<(), Error> {
        match &self.0.facts.restart_obstacle {
            Some(obstacle) => Err(Error::CannotRestart(obstacle.clone())),
            None if self.is_busy() => Err(Error::Busy),
            None => Ok(()),
        }
    }

    /// Has the pack close this server's stdin, wait for it to exit, and restart ComfyUI.
    pub fn restart(&self) -> Result<(), Error> {
        self.can_restart()?;
        std::fs::write(restart_marker(&self.0.facts.data_dir, self.0.facts.port), "").ok();
        self.0.pack.ask(&Request::Restart)
    }

    /// What ComfyUI has printed at `least` or above, oldest first.
    pub fn logs(&self, least: Level, contains: Option<&str>) -> Vec<LogLine> {
        let heard = lock(&self.0.heard);
        heard.logs.read(least, contains, &heard.secrets)
    }

    pub fn startup_troubles(&self) -> Vec<LogLine> {
        let heard = lock(&self.0.heard);
        heard.logs.startup_troubles(&heard.secrets)
    }

    /// `text` without the secrets that runs were given.
    pub fn mask(&self, text: &str) -> String {
        lock(&self.0.heard).secrets.mask(text)
    }

    /// The latest changes under `custom_nodes` and the model folders, newest first.
    pub fn file_changes(&self) -> Vec<FileChange> {
        lock(&self.0.changes).newest_first()
    }

    fn notice(&self, change: FileChange) {
        if change.kind != FileChangeKind::Modified && change.folder != CUSTOM_NODES {
            self.0.catalog.model_changed(&change.folder, &change.path);
        }
        let is_news = lock(&self.0.changes).record(&change);
        if is_news {
            (self.0.on_event)(Event::FsChange(change));
        }
    }
}

/// A file that is there from a restart until the next server starts, for commands that find none.
pub fn restart_marker(data_dir: &Path, port: u16) -> PathBuf {
    data_dir.join(format!("restarting-{port}"))
}

/// For work on the disk, which must not hold up the thread that serves requests.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// These locks guard only records of what was heard, which a panic cannot leave unsafe to read.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The start of a text that is longer than `most` characters, marked as cut.
fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
