//! A change to one file: what it expects, how it is made, and how it is taken back.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::disk::{self, Hash, MAX_FILE_BYTES, Overlay, TextFile};
use super::error::{PackError, Result, refuse};
use super::hunks::Hunks;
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
    /// It is not stored, since history has it among the plan's changes.
    #[serde(skip)]
    pub diff: Arc<String>,
}

impl Edit {
    pub fn new(files: &Overlay, place: Place, after: Option<TextFile>) -> Result<Self> {
        if let Some(TextFile { text, is_opaque: false, .. }) = &after {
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
        let before = files.load_any(&place)?;
        let diff = diff(before.as_ref(), after.as_ref());
        Ok(Self { before: Hash::of_file(before.as_ref()), place, after, diff })
    }

    pub fn shown(&self) -> FileChange {
        let action = action(self.before.is_some(), self.after.is_some());
        FileChange { path: self.place.to_string(), action, diff: self.diff.clone() }
    }

    /// The file as it is now, if that is as this edit expects.
    pub fn expected(&self, jail: &Jail, files: &Overlay) -> Result<Option<TextFile>> {
        jail.confirm(&self.place, Access::Write)?;
        let stale = format!("{} changed after the plan was proposed.", self.place);
        match files.load_any(&self.place) {
            Ok(file) if Hash::of_file(file.as_ref()) == self.before => Ok(file),
            Ok(_) => Err(PackError::Stale(stale)),
            Err(cause) => Err(PackError::Stale(format!("{stale} {cause}"))),
        }
    }
}

fn describe(place: &Place, before: Option<&TextFile>, after: Option<&TextFile>) -> FileChange {
    let action = action(before.is_some(), after.is_some());
    FileChange { path: place.to_string(), action, diff: diff(before, after) }
}

fn action(is_before: bool, is_after: bool) -> FileAction {
    match (is_before, is_after) {
        (false, _) => FileAction::Create,
        (_, false) => FileAction::Delete,
        _ => FileAction::Modify,
    }
}

fn diff(before: Option<&TextFile>, after: Option<&TextFile>) -> Arc<String> {
    let [before, after] = [before, after].map(|file| match file {
        Some(file) if file.is_opaque => {
            let bytes = file.bytes();
            format!("(not text: {} bytes, {:.12})\n", bytes.len(), Hash::of(&bytes).as_str()).into()
        }
        file => Cow::from(file.map_or("", |file| &file.text)),
    });
    text::diff(&before, &after).into()
}

/// Makes all of the edits or none.
pub fn apply(jail: &Jail, edits: &[Edit]) -> Result<()> {
    let record = FileUndo::of_whole_files(jail, edits)?;
    let changing = edits.iter().filter(|edit| edit.before != Hash::of_file(edit.after.as_ref()));
    for edit in changing {
        if let Err(error) = disk::store(&edit.place, edit.after.as_ref()) {
            let kept = Reversal::new(jail, &[record]).apply(jail).0.kept;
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
    /// If it was text before and after.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hunks: Option<Hunks>,
    /// The file before and after each later plan's write that still stands.
    #[serde(skip)]
    later: Vec<[String; 2]>,
}

impl Original {
    /// The text before the step, and what the step did to it.
    fn lines(&self) -> Option<(&str, &Hunks)> {
        Some((&self.before.as_ref()?.text, self.hunks.as_ref()?))
    }
}

impl FileUndo {
    pub(super) fn record(jail: &Jail, edits: &[Edit]) -> Result<Self> {
        let mut record = Self::of_whole_files(jail, edits)?;
        for (original, edit) in record.files.iter_mut().zip(edits) {
            let both = original.before.as_ref().zip(edit.after.as_ref());
            let texts = both.filter(|(old, new)| !old.is_opaque && !new.is_opaque);
            original.hunks = texts.map(|(old, new)| Hunks::between(&old.text, &new.text));
        }
        Ok(record)
    }

    /// Enough for an undo that nothing else can come before.
    fn of_whole_files(jail: &Jail, edits: &[Edit]) -> Result<Self> {
        let mut record = Self { files: Vec::new(), new_folders: BTreeSet::new() };
        for edit in edits {
            record.files.push(Original {
                place: edit.place.clone(),
                before: edit.expected(jail, &Overlay::default())?,
                after: Hash::of_file(edit.after.as_ref()),
                hunks: None,
                later: Vec::new(),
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

    /// Notes that `later` wrote to `path` too. Says whether the two can be undone apart, which
    /// takes that both changed lines of it.
    pub fn lie_beneath(&mut self, later: &Self, path: &str) -> bool {
        let is_it = |it: &Original| it.place.path().as_str() == path;
        let own = self.files.iter_mut().find(|it| is_it(it)).filter(|it| it.hunks.is_some());
        match (own, later.files.iter().find(|it| is_it(it)).and_then(Original::lines)) {
            (Some(own), Some((before, hunks))) if !hunks.is_empty() => {
                own.later.push([before.to_owned(), hunks.applied_to(before)]);
                true
            }
            _ => false,
        }
    }

    /// With what an undo has `left` of some of its files in their place.
    #[must_use]
    pub fn reduced_to(mut self, left: &Self) -> Self {
        for file in &mut self.files {
            if let Some(rest) = left.files.iter().find(|it| it.place == file.place) {
                file.clone_from(rest);
            }
        }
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
                let diff = format!("(It cannot be shown. {cause})").into();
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
    /// The records, less the hunks that go back in files that do not go back whole.
    left: Vec<FileUndo>,
    new_folders: BTreeSet<Place>,
}

impl Reversal {
    /// `records` are oldest first.
    pub fn new(jail: &Jail, records: &[FileUndo]) -> Self {
        let mut left = records.to_vec();
        let mut histories: BTreeMap<Place, Vec<&mut Original>> = BTreeMap::new();
        for original in left.iter_mut().flat_map(|record| &mut record.files) {
            histories.entry(jail.relocate(&original.place)).or_default().push(original);
        }
        let (mut files, mut kept) = (BTreeMap::new(), BTreeMap::new());
        for (place, mut history) in histories {
            let now = match jail.confirm(&place, Access::Write).and_then(|()| disk::load(&place)) {
                Ok(now) => now,
                Err(why) => {
                    kept.insert(place, why.to_string());
                    continue;
                }
            };
            let mut then = now.clone();
            let is_whole = rewind(&mut then, &mut history);
            let differs = Hash::of_file(now.as_ref()) != Hash::of_file(then.as_ref());
            if !is_whole {
                let why = match (&now, differs) {
                    (None, _) => "It was deleted after the plan wrote it.",
                    (_, false) => "It was edited after the plan wrote it.",
                    (_, true) => {
                        "Some of the plan's lines were edited since. The others went back."
                    }
                };
                kept.insert(place.clone(), why.into());
            }
            if differs {
                files.insert(place, [now, then]);
            }
        }
        let new_folders = records.iter().flat_map(|record| &record.new_folders);
        let new_folders = new_folders.map(|folder| jail.relocate(folder)).collect();
        Self { files, kept, left, new_folders }
    }

    pub fn changes(&self) -> impl Iterator<Item = FileChange> {
        self.files.iter().map(|(place, [now, then])| describe(place, now.as_ref(), then.as_ref()))
    }

    pub fn replaced(&self) -> impl Iterator<Item = Earlier> {
        self.files.iter().map(|(at, [now, _])| Earlier { place: at.clone(), file: now.clone() })
    }

    /// Also gives, for each record, what is left of it in the files that have changed.
    pub fn apply(mut self, jail: &Jail) -> (UndoReport, Vec<FileUndo>) {
        let mut restored = BTreeSet::new();
        for (place, [_, then]) in self.files {
            match disk::store(&place, then.as_ref()) {
                Ok(()) => drop(restored.insert(place)),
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
        for record in &mut self.left {
            record.files.retain(|file| restored.contains(&jail.relocate(&file.place)));
        }
        (UndoReport { restored: restored.len(), kept: kept.collect() }, self.left)
    }
}

/// Takes one file back through its edits, newest first. Says whether nothing of them is left.
fn rewind(file: &mut Option<TextFile>, history: &mut [&mut Original]) -> bool {
    let goes_by_lines = history.iter().all(|original| original.hunks.is_some());
    let (found, mut is_whole) = (file.clone(), true);
    for original in history.iter_mut().rev() {
        let (hash, is_latest) = (Hash::of_file(file.as_ref()), original.later.is_empty());
        let left = if is_latest && hash == original.after {
            file.clone_from(&original.before);
            is_whole = true;
            Hunks::default()
        } else if is_latest && hash == Hash::of_file(original.before.as_ref()) {
            is_whole = true;
            Hunks::default()
        } else if let Some(((before, hunks), now)) = original.lines().zip(file.as_mut())
            && goes_by_lines
            && !now.is_opaque
        {
            let left = hunks.take_back(before, Arc::make_mut(&mut now.text), &original.later);
            is_whole &= left.is_empty();
            left
        } else {
            is_whole = false;
            continue;
        };
        if let Some((before, _)) = original.lines().filter(|_| goes_by_lines) {
            (original.after, original.hunks) =
                (Some(Hash::of(left.applied_to(before))), Some(left));
        }
    }
    if !is_whole && !goes_by_lines {
        *file = found;
    }
    is_whole
}

/// Python's cache does not count as use: left alone in a pack, it would fail to load at each start.
pub fn remove_if_unused(root: &cap_std::fs::Dir, folder: &str) -> std::io::Result<()> {
    let is_cache = |entry: cap_std::fs::DirEntry| entry.file_name() == "__pycache__";
    if root.read_dir(folder)?.all(|entry| entry.is_ok_and(is_cache)) {
        root.remove_dir_all(format!("{folder}/__pycache__")).ok();
        root.remove_dir(folder)?;
    }
    Ok(())
}
