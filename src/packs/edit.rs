//! A change to one file: what it expects, how it is made, and how it is taken back.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::disk::{self, Hash, MAX_FILE_BYTES, Overlay, TextFile};
use super::error::{PackError, Result, refuse};
use super::jail::{Access, Jail, Place};
use super::text;
use crate::plan::change::{FileAction, FileChange};
use crate::plan::outcome::{Kept, UndoReport};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub place: Place,
    /// `None`, here and in `after`, is no file.
    pub before: Option<Hash>,
    pub after: Option<TextFile>,
    pub shown: FileChange,
}

impl Edit {
    pub fn new(files: &Overlay, place: Place, after: Option<TextFile>) -> Result<Self> {
        if let Some(TextFile { text, .. }) = &after {
            if text.len() > MAX_FILE_BYTES {
                refuse!("{place} would be over {} MiB, the limit.", MAX_FILE_BYTES >> 20);
            } else if text.contains('\0') {
                refuse!("The content for {place} has a NUL character. Duddy writes only text.");
            }
        }
        if files.is_folder(&place)? {
            refuse!("{place} is a folder. Name a file in it.");
        }
        for folder in std::iter::successors(place.parent(), Place::parent) {
            if files.is_file(&folder)? {
                refuse!("{folder} is a file, so it cannot hold {place}.");
            }
        }
        if disk::metadata(&place)?.is_some_and(|found| found.permissions().readonly()) {
            refuse!("{place} is marked read-only. Ask the person to make it writable.");
        }
        let before = files.load(&place)?;
        let shown = describe(&place, before.as_ref(), after.as_ref());
        Ok(Self { before: Hash::of_file(before.as_ref()), place, after, shown })
    }

    /// The file as it is now, if that is as this edit expects.
    pub fn expected(&self, jail: &Jail, files: &Overlay) -> Result<Option<TextFile>> {
        jail.confirm(&self.place, Access::Write)?;
        let stale = format!("{} changed after the plan was proposed.", self.place);
        match files.load(&self.place) {
            Ok(file) if Hash::of_file(file.as_ref()) == self.before => Ok(file),
            Ok(_) => Err(PackError::Stale(stale)),
            Err(cause) => Err(PackError::Stale(format!("{stale} {cause}"))),
        }
    }
}

fn describe(place: &Place, before: Option<&TextFile>, after: Option<&TextFile>) -> FileChange {
    let action = match (before, after) {
        (None, _) => FileAction::Create,
        (_, None) => FileAction::Delete,
        _ => FileAction::Modify,
    };
    let [before, after] = [before, after].map(|file| file.map_or("", |file| &file.text));
    FileChange { path: place.to_string(), action, diff: text::diff(before, after) }
}

/// Makes all of the edits or none.
pub fn apply(jail: &Jail, edits: &[Edit]) -> Result<()> {
    let record = FileUndo::record(jail, edits)?;
    let changing = edits.iter().filter(|edit| edit.before != Hash::of_file(edit.after.as_ref()));
    for edit in changing {
        if let Err(error) = disk::store(&edit.place, edit.after.as_ref()) {
            let kept = Reversal::new(jail, &[record]).apply(jail).kept;
            let left = kept.iter().map(|kept| format!(" {} stays changed.", kept.what));
            refuse!("{error}{}", String::from_iter(left));
        }
    }
    Ok(())
}

/// All that is needed to take back one step, whether it ran fully, partly or not at all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileUndo {
    files: Vec<Original>,
    new_folders: BTreeSet<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Original {
    place: Place,
    before: Option<TextFile>,
    after: Option<Hash>,
}

impl FileUndo {
    pub(super) fn record(jail: &Jail, edits: &[Edit]) -> Result<Self> {
        let mut record = Self { files: Vec::new(), new_folders: BTreeSet::new() };
        for edit in edits {
            record.files.push(Original {
                place: edit.place.clone(),
                before: edit.expected(jail, &Overlay::default())?,
                after: Hash::of_file(edit.after.as_ref()),
            });
            for folder in std::iter::successors(edit.place.parent(), Place::parent) {
                if disk::metadata(&folder)?.is_some() {
                    break;
                }
                record.new_folders.insert(folder);
            }
        }
        Ok(record)
    }

    /// As an undo's report names them.
    pub fn paths(&self) -> impl Iterator<Item = String> {
        self.files.iter().map(|file| file.place.to_string())
    }

    pub fn earlier(&self) -> impl Iterator<Item = Earlier> {
        self.files.iter().map(|it| Earlier { place: it.place.clone(), file: it.before.clone() })
    }

    #[must_use]
    pub fn only(mut self, paths: &[&str]) -> Self {
        self.files.retain(|file| paths.contains(&file.place.path().as_str()));
        self
    }

    pub fn made_folder_of(&self, path: &str) -> bool {
        let holds = |folder: &Place| path.strip_prefix(folder.path().as_str());
        self.new_folders.iter().filter_map(holds).any(|rest| rest.starts_with('/'))
    }

    /// Takes over the folders that `other` made and that hold this step's files.
    #[must_use]
    pub fn inheriting(mut self, other: &Self) -> Self {
        let is_used =
            |folder: &&Place| self.files.iter().any(|it| it.place.within(folder).is_some());
        self.new_folders.extend(other.new_folders.iter().filter(is_used).cloned());
        self
    }
}

/// A file as it once was.
#[derive(Serialize, Deserialize)]
pub struct Earlier {
    place: Place,
    file: Option<TextFile>,
}

impl Earlier {
    pub fn path(&self) -> String {
        self.place.to_string()
    }

    pub fn whole_path(&self) -> String {
        self.place.absolute().display().to_string()
    }

    pub(super) fn change_since(&self, jail: &Jail) -> Option<FileChange> {
        let place = jail.relocate(&self.place);
        match jail.confirm(&place, Access::Read).and_then(|()| disk::load(&place)) {
            Ok(now) if Hash::of_file(now.as_ref()) == Hash::of_file(self.file.as_ref()) => None,
            Ok(now) => Some(describe(&place, self.file.as_ref(), now.as_ref())),
            Err(cause) => {
                let diff = format!("(It cannot be shown. {cause})");
                Some(FileChange { path: self.path(), action: FileAction::Modify, diff })
            }
        }
    }
}

/// What undoing some steps would do to the disk as it is now.
pub struct Reversal {
    /// Each file as it is, and as it will be.
    files: BTreeMap<Place, [Option<TextFile>; 2]>,
    kept: BTreeMap<Place, String>,
    new_folders: BTreeSet<Place>,
}

impl Reversal {
    /// `records` are oldest first.
    pub fn new(jail: &Jail, records: &[FileUndo]) -> Self {
        let mut histories: BTreeMap<Place, Vec<&Original>> = BTreeMap::new();
        for original in records.iter().flat_map(|record| &record.files) {
            histories.entry(jail.relocate(&original.place)).or_default().push(original);
        }
        let (mut files, mut kept) = (BTreeMap::new(), BTreeMap::new());
        for (place, history) in &histories {
            let now = jail.confirm(place, Access::Write).and_then(|()| disk::load(place));
            match now.and_then(|now| Ok([now.clone(), rewind(now, history)?])) {
                Ok([now, then]) if Hash::of_file(now.as_ref()) == Hash::of_file(then.as_ref()) => {}
                Ok(pair) => drop(files.insert(place.clone(), pair)),
                Err(why) => drop(kept.insert(place.clone(), why.to_string())),
            }
        }
        let new_folders = records.iter().flat_map(|record| &record.new_folders);
        Self { files, kept, new_folders: new_folders.map(|folder| jail.relocate(folder)).collect() }
    }

    pub fn changes(&self) -> impl Iterator<Item = FileChange> {
        self.files.iter().map(|(place, [now, then])| describe(place, now.as_ref(), then.as_ref()))
    }

    pub fn replaced(self) -> impl Iterator<Item = Earlier> {
        self.files.into_iter().map(|(place, [file, _])| Earlier { place, file })
    }

    pub fn apply(mut self, jail: &Jail) -> UndoReport {
        let mut restored = 0;
        for (place, [_, then]) in self.files {
            match disk::store(&place, then.as_ref()) {
                Ok(()) => restored += 1,
                Err(why) => drop(self.kept.insert(place, why.to_string())),
            }
        }
        // Deepest first. A folder that now holds something else is the person's, and stays.
        for folder in self.new_folders.iter().rev() {
            if let Ok(root) = jail.confirm(folder, Access::Write).and_then(|()| folder.root_dir()) {
                remove_if_unused(&root, folder.path().as_str()).ok();
            }
        }
        let kept = self.kept.into_iter().map(|(place, why)| Kept::new(place.to_string(), why));
        UndoReport { restored, kept: kept.collect() }
    }
}

/// Takes one file back through its edits, newest first.
fn rewind(mut file: Option<TextFile>, history: &[&Original]) -> Result<Option<TextFile>> {
    let mut untouched = true;
    for original in history.iter().rev() {
        let hash = Hash::of_file(file.as_ref());
        if hash == original.after {
            file.clone_from(&original.before);
        }
        untouched = hash == original.after || hash == Hash::of_file(original.before.as_ref());
    }
    match file {
        _ if untouched => Ok(file),
        Some(_) => refuse!("It was edited after the plan wrote it."),
        None => refuse!("It was deleted after the plan wrote it."),
    }
}

/// Python's cache does not count as use: left alone in a pack, it would fail to load at each start.
fn remove_if_unused(root: &cap_std::fs::Dir, folder: &str) -> std::io::Result<()> {
    let is_cache = |entry: cap_std::fs::DirEntry| entry.file_name() == "__pycache__";
    if root.read_dir(folder)?.all(|entry| entry.is_ok_and(is_cache)) {
        root.remove_dir_all(format!("{folder}/__pycache__")).ok();
        root.remove_dir(folder)?;
    }
    Ok(())
}
