//! Watches `custom_nodes` and the model folders, within a budget of the system's watches.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use jiff::Timestamp;
use notify::event::{ModifyKind, RenameMode};
use notify::{Config, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::changes::{FileChange, FileChangeKind};
use super::facts::HostFacts;

pub const CUSTOM_NODES: &str = "custom_nodes";

/// Linux takes one of the user's watches for each folder. Elsewhere one watch covers a tree, and
/// on Windows a watch inside a pack would keep it from being renamed.
const WATCH_PER_FOLDER: bool = cfg!(target_os = "linux");
const MOST_WATCHES: usize = 2048;
const MOST_WAITING_EVENTS: usize = 1024;
const IGNORED: &[&str] = &["__pycache__", "node_modules", "site-packages", "venv"];

/// Does all its work on a thread, so a large tree delays nothing.
pub fn start(facts: &HostFacts, on_change: impl Fn(FileChange) + Send + 'static) {
    let packs = facts.custom_nodes.iter().map(|path| (CUSTOM_NODES, path));
    let models = facts.model_folders.iter();
    let models = models.flat_map(|(name, paths)| paths.iter().map(|path| (name.as_str(), path)));
    let roots = models.chain(packs).map(|(name, path)| (name.to_owned(), path.clone())).collect();
    std::thread::spawn(move || {
        let (sender, events) = mpsc::sync_channel(MOST_WAITING_EVENTS);
        match Tree::watch(roots, sender) {
            Ok(mut tree) => events.iter().flat_map(|it| tree.changes(it)).for_each(on_change),
            Err(error) => tracing::warn!("File changes cannot be followed: {error}"),
        }
    });
}

struct Tree {
    /// Each folder with ComfyUI's name for it.
    roots: Vec<(String, PathBuf)>,
    watcher: RecommendedWatcher,
    watched: BTreeSet<PathBuf>,
}

impl Tree {
    fn watch(
        roots: Vec<(String, PathBuf)>,
        events: mpsc::SyncSender<notify::Event>,
    ) -> notify::Result<Self> {
        let kinds = EventKindMask::CORE - EventKindMask::MODIFY_META;
        let forward = move |event: notify::Result<_>| drop(event.map(|it| events.try_send(it)));
        let watcher = RecommendedWatcher::new(forward, Config::default().with_event_kinds(kinds))?;
        let (present, absent): (Vec<_>, Vec<_>) = outermost(&roots).partition(|root| root.is_dir());
        let mut tree = Self { roots, watcher, watched: BTreeSet::new() };
        tree.cover(present.into());
        for parent in absent.iter().filter_map(|root| root.parent()) {
            if !tree.watched.contains(parent) {
                tree.watcher.watch(parent, RecursiveMode::NonRecursive).ok();
            }
        }
        Ok(tree)
    }

    /// Breadth first, so that the budget goes to the shallow folders of every root.
    fn cover(&mut self, mut folders: VecDeque<PathBuf>) {
        let mode =
            if WATCH_PER_FOLDER { RecursiveMode::NonRecursive } else { RecursiveMode::Recursive };
        while let Some(folder) = folders.pop_front().filter(|_| self.watched.len() < MOST_WATCHES) {
            if self.watched.contains(&folder) || self.watcher.watch(&folder, mode).is_err() {
                continue;
            }
            if WATCH_PER_FOLDER {
                let room = MOST_WATCHES.saturating_sub(self.watched.len() + folders.len());
                folders.extend(subfolders(&folder).take(room));
            }
            self.watched.insert(folder);
        }
    }

    fn uncover(&mut self, gone: &Path) {
        let from_there = self.watched.range(gone.to_owned()..);
        let inside: Vec<_> = from_there.take_while(|it| it.starts_with(gone)).cloned().collect();
        for folder in inside {
            self.watcher.unwatch(&folder).ok();
            self.watched.remove(&folder);
        }
    }

    fn changes(&mut self, event: notify::Event) -> Vec<FileChange> {
        let mut changes = Vec::new();
        for path in &event.paths {
            let Some(kind) = kind_of(event.kind, path) else { continue };
            let places: Vec<_> = self.places(path).collect();
            let is_root = outermost(&self.roots).any(|root| root == *path);
            let needs_watch = is_root || WATCH_PER_FOLDER && !places.is_empty();
            match kind {
                FileChangeKind::Removed => self.uncover(path),
                FileChangeKind::Created if needs_watch && path.is_dir() => {
                    self.cover([path.clone()].into());
                }
                _ => {}
            }
            let ts = Timestamp::now();
            let change = |(folder, path)| FileChange { ts, kind, folder, path };
            changes.extend(places.into_iter().map(change));
        }
        changes
    }

    /// The roots that hold `path`, each with the path inside it. Two may share a folder.
    fn places(&self, path: &Path) -> impl Iterator<Item = (String, String)> {
        self.roots.iter().filter_map(move |(name, root)| {
            let inside = path.strip_prefix(root).ok()?.iter();
            let parts: Vec<_> = inside.map(|part| part.to_string_lossy()).collect();
            (!parts.iter().any(|part| is_ignored(part))).then(|| (name.clone(), parts.join("/")))
        })
    }
}

/// The roots that need a watch of their own. A model folder that a pack keeps inside itself is
/// covered by the watch on `custom_nodes`.
fn outermost(roots: &[(String, PathBuf)]) -> impl Iterator<Item = PathBuf> {
    let packs = roots.iter().filter(|(name, _)| name == CUSTOM_NODES).map(|(_, root)| root);
    let is_in_a_pack =
        move |root: &&PathBuf| packs.clone().any(|it| root.starts_with(it) && *root != it);
    roots.iter().map(|(_, root)| root).filter(move |root| !is_in_a_pack(root)).cloned()
}

fn kind_of(event: EventKind, path: &Path) -> Option<FileChangeKind> {
    match event {
        EventKind::Create(_) => Some(FileChangeKind::Created),
        EventKind::Remove(_) => Some(FileChangeKind::Removed),
        // Each of its two ends has had an event of its own.
        EventKind::Modify(ModifyKind::Name(RenameMode::Both)) => None,
        EventKind::Modify(ModifyKind::Name(_)) if path.exists() => Some(FileChangeKind::Created),
        EventKind::Modify(ModifyKind::Name(_)) => Some(FileChangeKind::Removed),
        EventKind::Modify(_) if !path.is_dir() => Some(FileChangeKind::Modified),
        _ => None,
    }
}

/// Follows links, as people link packs and models in, but not one that leads back up the tree.
fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let real = folder.canonicalize().unwrap_or_default();
    folder.read_dir().into_iter().flatten().flatten().filter_map(move |entry| {
        let (path, kind) = (entry.path(), entry.file_type().ok()?);
        let leads_on = || path.canonicalize().is_ok_and(|to| to.is_dir() && !real.starts_with(to));
        let is_folder = kind.is_dir() || kind.is_symlink() && leads_on();
        (is_folder && !is_ignored(&entry.file_name().to_string_lossy())).then_some(path)
    })
}

fn is_ignored(name: &str) -> bool {
    name.starts_with('.') || IGNORED.contains(&name)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;
    use std::time::Duration;

    use super::*;

    struct Watched {
        tree: Tree,
        events: mpsc::Receiver<notify::Event>,
        seen: BTreeSet<String>,
    }

    impl Watched {
        fn new(base: &Path) -> Self {
            let roots = [CUSTOM_NODES, "loras"].map(|name| (name.to_owned(), base.join(name)));
            let (sender, events) = mpsc::sync_channel(MOST_WAITING_EVENTS);
            Self { tree: Tree::watch(roots.into(), sender).unwrap(), events, seen: BTreeSet::new() }
        }

        /// The next change that is neither a write nor a repeat.
        fn next(&mut self) -> String {
            loop {
                let event = self.events.recv_timeout(Duration::from_secs(30)).unwrap();
                let changes = self.tree.changes(event);
                if let Some(it) = changes.iter().find(|it| it.kind != FileChangeKind::Modified) {
                    let change = format!("{:?} {}:{}", it.kind, it.folder, it.path);
                    if self.seen.insert(change.clone()) {
                        return change;
                    }
                }
            }
        }
    }

    #[test]
    fn linked_packs_and_folders_made_later_are_followed() {
        let base = tempfile::tempdir().unwrap();
        let at = |path: &str| base.path().join(path);
        fs::create_dir_all(at("elsewhere/__pycache__")).unwrap();
        fs::create_dir(at(CUSTOM_NODES)).unwrap();
        std::os::unix::fs::symlink(at("elsewhere"), at("custom_nodes/Linked")).unwrap();
        std::os::unix::fs::symlink(base.path(), at("elsewhere/loop")).unwrap();
        let mut watched = Watched::new(base.path());

        fs::write(at("elsewhere/__pycache__/nodes.pyc"), "").unwrap();
        fs::write(at("elsewhere/nodes.py"), "").unwrap();
        assert_eq!(watched.next(), "Created custom_nodes:Linked/nodes.py");
        fs::create_dir_all(at("loras")).unwrap();
        assert_eq!(watched.next(), "Created loras:");
        fs::create_dir(at("loras/xl")).unwrap();
        assert_eq!(watched.next(), "Created loras:xl");
        fs::rename(at("loras/xl"), at("loras/sdxl")).unwrap();
        assert_eq!([watched.next(), watched.next()], ["Removed loras:xl", "Created loras:sdxl"]);
        fs::write(at("loras/sdxl/a.pt"), "").unwrap();
        assert_eq!(watched.next(), "Created loras:sdxl/a.pt");
    }

    #[test]
    fn a_model_folder_inside_a_pack_gets_no_watch_that_would_pin_the_pack() {
        let roots =
            [("fonts", "/c/nodes/Pack/fonts"), ("loras", "/c/loras"), (CUSTOM_NODES, "/c/nodes")];
        let roots = roots.map(|(name, root)| (name.to_owned(), PathBuf::from(root)));
        assert_eq!(Vec::from_iter(outermost(&roots)), ["/c/loras", "/c/nodes"].map(PathBuf::from));
    }

    #[test]
    fn a_huge_pack_leaves_watches_for_the_others() {
        let base = tempfile::tempdir().unwrap();
        let at = |path: &str| base.path().join(path);
        for n in 0..MOST_WATCHES + 10 {
            fs::create_dir_all(at(&format!("custom_nodes/Huge/data/{n}"))).unwrap();
        }
        fs::create_dir_all(at("custom_nodes/Small/web")).unwrap();
        fs::create_dir_all(at("loras/xl")).unwrap();
        let Watched { tree, .. } = Watched::new(base.path());
        assert!(tree.watched.len() <= MOST_WATCHES);
        assert!(tree.watched.contains(&at("custom_nodes/Small/web")));
        assert!(tree.watched.contains(&at("loras/xl")));
    }
}
