//! Turns a patch into edits, without git.

mod hunks;
mod parse;

use indexmap::IndexMap;

use self::parse::{FilePatch, Sign};
use super::disk::{Overlay, TextFile};
use super::edit::Edit;
use super::error::{PackError, Result, refuse};
use super::jail::{Access, Jail, Place};
use super::request::in_pack;
use super::text::Text;

const MAX_FILES: usize = 1_000;

/// One edit for each file that the patch touches. Every path is judged before any file is read.
pub fn edits(jail: &Jail, files: &Overlay, patch: &str, pack: Option<&str>) -> Result<Vec<Edit>> {
    let parts = parts(patch, pack)?;
    if parts.len() > MAX_FILES {
        refuse!("A patch may touch at most {MAX_FILES} files. Split it.");
    }
    let places = parts.iter().map(|part| places(jail, files, part)).collect::<Result<Vec<_>>>()?;
    let mut patched = Patched { files, changed: IndexMap::new() };
    for (part, [old, new]) in parts.into_iter().zip(&places) {
        patched.apply(part, old.as_ref(), new.as_ref()).map_err(|error| {
            let touched = places.iter().flatten().flatten().map(Place::to_string);
            let touched = indexmap::IndexSet::<_>::from_iter(touched).into_iter().collect();
            PackError::PatchRejected { touched, reason: error.to_string() }
        })?;
    }
    let mut edits = Vec::new();
    for (place, after) in patched.changed {
        if after.is_some() || files.is_file(&place)? {
            edits.push(Edit::new(files, place, after)?);
        }
    }
    Ok(edits)
}

/// The files that it says it touches.
pub fn names(patch: &str, pack: Option<&str>) -> Vec<String> {
    let parts = parts(patch, pack).unwrap_or_default().into_iter();
    parts.filter_map(|part| part.new.or(part.old)).collect()
}

fn parts<'a>(patch: &'a str, pack: Option<&str>) -> Result<Vec<FilePatch<'a>>> {
    let mut parts = parse::parse(patch)?;
    for name in parts.iter_mut().flat_map(|part| part.old.iter_mut().chain(&mut part.new)) {
        *name = in_pack(pack, name);
    }
    Ok(parts)
}

/// The file that is read, and the file that is written.
fn places(jail: &Jail, files: &Overlay, part: &FilePatch) -> Result<[Option<Place>; 2]> {
    let resolve = |name: &Option<String>, access| {
        name.as_deref().map(|name| jail.resolve(name, access)).transpose()
    };
    let leaves = if part.old == part.new { Access::Write } else { Access::Remove };
    Ok(match [resolve(&part.old, leaves)?, resolve(&part.new, Access::Write)?] {
        // As in `diff -u nodes.py.orig nodes.py`: two names, of which one is the file.
        [Some(old), Some(new)] if !part.renames && !part.hunks.is_empty() => {
            let file = if files.is_file(&new)? { new } else { old };
            [Some(file.clone()), Some(file)]
        }
        pair => pair,
    })
}

/// The files as the patch has left them so far, in the order that it names them.
struct Patched<'a> {
    files: &'a Overlay,
    changed: IndexMap<Place, Option<TextFile>>,
}

impl Patched<'_> {
    fn load(&self, place: &Place) -> Result<Option<TextFile>> {
        self.changed.get(place).map_or_else(|| self.files.load(place), |file| Ok(file.clone()))
    }

    fn apply(
        &mut self,
        mut part: FilePatch,
        old: Option<&Place>,
        new: Option<&Place>,
    ) -> Result<()> {
        let Some(named) = old.or(new) else { refuse!("Both sides of a file are /dev/null.") };
        if old == new && part.hunks.is_empty() {
            refuse!("{named}: the patch has no added or removed line for it.");
        }
        if let Some(new) = new.filter(|_| old != new)
            && self.load(new)?.is_some()
        {
            refuse!("{new} exists already. Patch it in place, or choose another name.");
        }
        let starts_empty = matches!(&part.hunks[..], [only] if only.header.starts_with("@@ -0,0 "));
        let mut file = match old.map(|old| self.load(old)).transpose()?.flatten() {
            Some(file) => file,
            None if old.is_none() || (starts_empty && old == new) => {
                // A new file has no context: a blank line there lost its `+`.
                for line in part.hunks.iter_mut().flat_map(|hunk| &mut hunk.lines) {
                    if *line == (Sign::Keep, "") {
                        line.0 = Sign::Add;
                    }
                }
                TextFile::new(String::new())
            }
            None => refuse!("There is no file {named}. Paths start with the pack's name."),
        };
        file.text = hunks::apply(&file.text, &part.hunks)
            .map_err(|why| PackError::Refused(format!("{named}: {why}")))?
            .into();
        if new.is_none() && !part.hunks.is_empty() && !Text::new(&file.text).lines.is_empty() {
            refuse!("{named} has lines that the patch which deletes it does not remove.");
        }
        self.changed.extend(old.map(|old| (old.clone(), None)));
        self.changed.extend(new.map(|new| (new.clone(), Some(file))));
        Ok(())
    }
}
