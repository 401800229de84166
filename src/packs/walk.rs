//! Walks a folder in name order, through its handle, and never follows a link.

use std::sync::Arc;

use cap_std::fs::{Dir, FileType};
use globset::{GlobBuilder, GlobMatcher};

use super::error::{PackError, Result};
use super::jail::{Jail, Place};
use super::path::is_git;
use super::source;

pub struct Entry {
    folder: Arc<Dir>,
    /// Relative to where the walk began, with forward slashes.
    pub path: String,
    pub kind: FileType,
}

impl Entry {
    pub fn name(&self) -> &str {
        self.path.rsplit_once('/').map_or(&self.path, |(_, name)| name)
    }

    pub fn open(&self) -> std::io::Result<cap_std::fs::File> {
        self.folder.open(self.name())
    }

    pub fn size(&self) -> u64 {
        self.folder.symlink_metadata(self.name()).map_or(0, |found| found.len())
    }
}

/// Yields a folder before its content. What cannot be read is passed over.
pub struct Walk {
    pending: Vec<Entry>,
    enters: fn(&str) -> bool,
}

impl Walk {
    /// `enters` says by its name whether a folder's content is walked too.
    pub fn new(folder: &Place, enters: fn(&str) -> bool) -> Result<Self> {
        let dir = folder.root_dir()?.open_dir(folder.to_string());
        let mut walk = Self { pending: Vec::new(), enters };
        walk.enter(dir.map_err(PackError::cannot("open the folder", folder))?, "");
        Ok(walk)
    }

    /// A walk of what an agent may read there.
    pub fn readable(
        jail: &Jail,
        folder: &Place,
        enters: fn(&str) -> bool,
    ) -> Result<impl Iterator<Item = Entry> + use<>> {
        let (mut walk, is_source) = (Self::new(folder, enters)?, jail.is_source(folder));
        if is_source && folder.path().is_root() {
            walk.pending.retain(|entry| source::includes(&folder.absolute(), &entry.path));
        }
        Ok(walk.filter(move |it| !is_source || it.kind.is_dir() || source::is_python(&it.path)))
    }

    fn enter(&mut self, folder: Dir, prefix: &str) {
        let folder = Arc::new(folder);
        let first = self.pending.len();
        for entry in folder.entries().into_iter().flatten().flatten() {
            let Ok(name) = entry.file_name().into_string() else { continue };
            if is_skipped(&name) {
                continue;
            }
            // Some network file systems leave the kind out of a listing.
            let listed = entry.file_type().ok().filter(|kind| *kind != FileType::unknown());
            if let Some(kind) = listed.or_else(|| Some(entry.metadata().ok()?.file_type())) {
                let path = [prefix, &name].concat();
                self.pending.push(Entry { folder: Arc::clone(&folder), path, kind });
            }
        }
        self.pending[first..].sort_unstable_by(|a, b| b.path.cmp(&a.path));
    }
}

impl Iterator for Walk {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        let entry = self.pending.pop()?;
        if entry.kind.is_dir()
            && (self.enters)(entry.name())
            && let Ok(folder) = entry.folder.open_dir(entry.name())
        {
            self.enter(folder, &format!("{}/", entry.path));
        }
        Some(entry)
    }
}

pub fn is_skipped(name: &str) -> bool {
    is_git(name) || name == "__pycache__" || name == "node_modules"
}

/// A glob that may match from any folder down, so `*.py` finds them all. `!` turns it round.
pub struct Glob(Option<(GlobMatcher, bool)>);

impl Glob {
    pub fn new(pattern: Option<&str>) -> Result<Self> {
        let Some(pattern) = pattern else { return Ok(Self(None)) };
        let wanted = !pattern.starts_with('!');
        let pattern = pattern.trim_start_matches('!').replace('\\', "/");
        let glob = GlobBuilder::new(&format!("**/{}", pattern.trim_start_matches("./")))
            .literal_separator(true)
            .case_insensitive(true)
            .build()
            .map_err(PackError::cannot("read", "`glob`"))?;
        Ok(Self(Some((glob.compile_matcher(), wanted))))
    }

    pub fn allows(&self, path: &str) -> bool {
        self.0.as_ref().is_none_or(|(glob, wanted)| glob.is_match(path) == *wanted)
    }
}
