//! Loads the catalog once and keeps it fresh type by type, since `/object_info` stalls ComfyUI.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use indexmap::IndexSet;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::api::{self, Api, Error};
use super::lock;
use crate::canvas::catalog::spec::{Domain, InputSpec, Listing, Options};
use crate::canvas::catalog::{Catalog, NodeType};

const OBJECT_INFO: &str = "object_info";
/// With hundreds of packs on a slow disk, ComfyUI takes minutes.
const LOAD_PATIENCE: Duration = Duration::from_secs(600);
const CALLER_PATIENCE: Duration = Duration::from_secs(20);
const REFRESH_PATIENCE: Duration = Duration::from_secs(5);
/// The pack starts this server just before ComfyUI begins to listen.
const CONNECT_TRIES: usize = 100;
const CONNECT_PAUSE: Duration = Duration::from_millis(100);
/// A copy of many files is followed in a few goes.
const SETTLE: Duration = Duration::from_millis(300);
const MOST_REFRESHED: usize = 256;
const MOST_CHANGED_NAMES: usize = 4096;

/// `None` while loading.
type Loaded = Option<Result<Arc<Catalog>, Error>>;

#[derive(Clone)]
pub struct Loader(Arc<Shared>);

struct Shared {
    api: Api,
    loaded: watch::Sender<Loaded>,
    /// By model folder, the paths that came or went since the last refresh.
    changed: Mutex<HashMap<String, HashSet<String>>>,
    change: Notify,
}

impl Loader {
    pub fn start(api: Api) -> Self {
        let (loaded, changed) = (watch::Sender::new(None), Mutex::default());
        let loader = Self(Arc::new(Shared { api, loaded, changed, change: Notify::new() }));
        tokio::spawn(loader.clone().load());
        tokio::spawn(loader.clone().follow_models());
        loader
    }

    /// After a failure, the next caller starts another attempt.
    pub async fn get(&self) -> Result<Arc<Catalog>, Error> {
        if self.0.loaded.send_if_modified(|loaded| loaded.take_if(|it| it.is_err()).is_some()) {
            tokio::spawn(self.clone().load());
        }
        let loaded = timeout(CALLER_PATIENCE, self.attempt_ended()).await.ok().flatten();
        loaded.unwrap_or_else(|| Err(Error::Slow(format!("/{OBJECT_INFO}"))))
    }

    pub async fn refresh(&self, types: &[String]) -> Arc<Catalog> {
        let types: IndexSet<_> = types.iter().cloned().collect();
        let refreshes = stream::iter(types.into_iter().take(MOST_REFRESHED));
        timeout(REFRESH_PATIENCE, refreshes.for_each(|name| self.refresh_type(name))).await.ok();
        self.0.loaded.borrow().clone().and_then(Result::ok).unwrap_or_default()
    }

    /// After a reload. Unlike a refresh, it leaves none of `types` as it was.
    pub async fn replace(&self, types: &[String], gone: &[String]) -> Result<(), Error> {
        self.attempt_ended().await;
        let mut bodies = Vec::new();
        for name in types {
            bodies.push(self.0.api.bytes(&[OBJECT_INFO, name], CALLER_PATIENCE).await);
        }
        self.0.loaded.send_modify(|loaded| {
            let Some(Ok(catalog)) = loaded else { return };
            let catalog = Arc::make_mut(catalog);
            types.iter().chain(gone).for_each(|name| catalog.remove(name));
            bodies.iter().flatten().for_each(|body| drop(catalog.update(body)));
        });
        bodies.into_iter().try_for_each(|body| body.map(drop))
    }

    pub fn model_changed(&self, folder: &str, path: &str) {
        let mut changed = lock(&self.0.changed);
        let paths = changed.entry(folder.to_owned()).or_default();
        if paths.len() < MOST_CHANGED_NAMES {
            paths.insert(path.to_owned());
        }
        self.0.change.notify_one();
    }

    pub async fn relist(&self, folder: &str, file: &str) -> Vec<(String, String)> {
        let Ok(before) = self.get().await else { return Vec::new() };
        let files: Vec<String> = self.0.api.json(&["models", folder]).await.unwrap_or_default();
        let stale = types_to_refresh(&before, &files, &HashSet::from([file.to_owned()]));
        let (after, file) = (self.refresh(&stale).await, file.into());
        let mut inputs = IndexSet::new();
        for node_type in stale.iter().flat_map(|name| [before.get(name), after.get(name)]).flatten()
        {
            let listing = choices(node_type)
                .into_iter()
                .filter(|(_, it)| it.contains::<serde_json::Value>(&file));
            inputs.extend(listing.map(|(input, _)| (node_type.name.clone(), input.name.clone())));
        }
        inputs.into_iter().collect()
    }

    async fn attempt_ended(&self) -> Loaded {
        self.0.loaded.subscribe().wait_for(Option::is_some).await.ok()?.clone()
    }

    async fn load(self) {
        let loaded = self.fetch().await;
        match &loaded {
            Ok(catalog) => catalog.skipped().for_each(|(name, why)| {
                tracing::warn!("Plans cannot use the node type {name}: {why}");
            }),
            Err(error) => tracing::warn!("The catalog did not load. {error}"),
        }
        self.0.loaded.send_replace(Some(loaded));
    }

    async fn fetch(&self) -> Result<Arc<Catalog>, Error> {
        let mut tries = 1..CONNECT_TRIES;
        let body = loop {
            match self.0.api.bytes(&[OBJECT_INFO], LOAD_PATIENCE).await {
                Err(Error::Unreachable(_)) if tries.next().is_some() => sleep(CONNECT_PAUSE).await,
                answer => break answer?,
            }
        };
        let parsed = tokio::task::spawn_blocking(move || Catalog::parse(&body)).await;
        let parsed = parsed.map_err(|_| Error::ShuttingDown)?;
        parsed.map(Arc::new).map_err(|error| api::unreadable(&[OBJECT_INFO], &error))
    }

    async fn refresh_type(&self, name: String) {
        let Ok(body) = self.0.api.bytes(&[OBJECT_INFO, &name], REFRESH_PATIENCE).await else {
            return;
        };
        self.0.loaded.send_if_modified(|loaded| match loaded {
            Some(Ok(catalog)) => Arc::make_mut(catalog).update(&body).is_ok(),
            _ => false,
        });
    }

    async fn follow_models(self) {
        loop {
            self.0.change.notified().await;
            sleep(SETTLE).await;
            let Some(Ok(catalog)) = self.attempt_ended().await else { continue };
            let changed = std::mem::take(&mut *lock(&self.0.changed));
            let mut stale = IndexSet::new();
            for (folder, paths) in changed {
                let files: Vec<String> =
                    self.0.api.json(&["models", &folder]).await.unwrap_or_default();
                stale.extend(types_to_refresh(&catalog, &files, &paths));
            }
            drop(catalog);
            stream::iter(stale).for_each(|name| self.refresh_type(name)).await;
        }
    }
}

/// The types that list a model folder, which now holds `files`, after `changed` came or went.
///
/// No type says which folder it lists, so its options must tell.
fn types_to_refresh(catalog: &Catalog, files: &[String], changed: &HashSet<String>) -> Vec<String> {
    let files: HashSet<&Path> = files.iter().map(Path::new).collect();
    let changed: HashSet<&Path> = changed.iter().map(Path::new).collect();
    let is_changed = |file: &Path| file.ancestors().any(|path| changed.contains(path));
    let any_arrived = files.iter().any(|file| is_changed(file));
    let was_empty = any_arrived && files.iter().all(|file| is_changed(file));
    let is_stale = |(input, options): (&InputSpec, &Options)| {
        let mut listed = options.iter().filter_map(|option| option.as_str()).map(Path::new);
        // Some loaders offer built-in choices, such as `pixel_space`, beside the files.
        let awaits_files = options.is_empty()
            || input.name.contains("name") && listed.clone().all(|it| it.extension().is_none());
        was_empty && awaits_files
            || listed.any(|file| is_changed(file) || any_arrived && files.contains(file))
    };
    let stale = catalog.iter().filter(|node_type| choices(node_type).into_iter().any(is_stale));
    stale.map(|node_type| node_type.name.clone()).collect()
}

/// The inputs whose options ComfyUI lists in full, those under a dynamic combo included.
pub fn choices(node_type: &NodeType) -> Vec<(&InputSpec, &Options)> {
    let (mut found, mut unseen) = (Vec::new(), Vec::from_iter(&node_type.inputs));
    while let Some(input) = unseen.pop() {
        unseen.extend(input.variants().iter().flat_map(|variant| &variant.inputs));
        if let Some(Domain::Choice { options, listing: Listing::Complete }) =
            input.widget().map(|widget| &widget.domain)
        {
            found.push((input, options));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refreshed(files: &[&str], changed: &str) -> Vec<String> {
        let node = |name: &str, options: &[&str]| json!({"input": {"required": {name: [options]}}});
        let info = json!({
            "Checkpoint": node("ckpt_name", &["a.ckpt", "xl/b.ckpt"]),
            "Lora": node("lora_name", &[]),
            "Vae": node("vae_name", &["pixel_space"]),
            "Crop": node("crop", &["center"]),
        });
        let catalog = Catalog::parse(info.to_string().as_bytes()).unwrap();
        let files: Vec<_> = files.iter().map(|file| file.to_string()).collect();
        types_to_refresh(&catalog, &files, &HashSet::from([changed.to_owned()]))
    }

    #[test]
    fn only_the_types_that_may_list_the_folder_are_asked_for() {
        assert_eq!(refreshed(&["a.ckpt", "new.ckpt"], "new.ckpt"), ["Checkpoint"]);
        assert_eq!(refreshed(&[], "xl"), ["Checkpoint"]);
        assert_eq!(refreshed(&["first.pt"], "first.pt"), ["Lora", "Vae"]);
        assert!(refreshed(&["a.ckpt"], "download.part").is_empty());
    }
}
