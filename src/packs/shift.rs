//! `delete` and `move`, of a file of any kind or of a folder in a pack.

use std::collections::BTreeSet;

use super::disk::{self, MAX_OPAQUE_BYTES, Overlay};
use super::edit::{Edit, remove_if_unused};
use super::error::{Result, refuse};
use super::jail::{Access, Jail, Place};
use super::walk::Walk;

const MAX_FILES: usize = 1_000;

/// The edits that take `from` away, to `to` if that is given, and how many bytes they hold.
pub fn edits(
    files: &Overlay,
    from: &Place,
    to: Option<&Place>,
    overwrite: bool,
) -> Result<(Vec<Edit>, usize)> {
    if to.is_some_and(|to| to.within(from).is_some()) {
        refuse!("{from} cannot be moved onto or into itself.");
    }
    let (mut edits, mut bytes) = (Vec::new(), 0);
    for rest in contents(files, from)? {
        let old = from.join(&rest)?;
        let file = files.load_any(&old)?;
        bytes += file.as_ref().map_or(0, |file| file.bytes().len());
        if bytes > MAX_OPAQUE_BYTES {
            refuse!(
                "{from} holds over {} MiB, the most that Duddy can put back.",
                MAX_OPAQUE_BYTES >> 20
            );
        }
        if let Some(new) = to.map(|to| to.join(&rest)).transpose()? {
            if new.within(from).is_some() && files.is_file(&new)? {
                refuse!("{new} is itself among the files to move. Rename {from} first.");
            }
            if !overwrite && files.is_file(&new)? {
                refuse!("{new} exists already. Pass `overwrite: true` to replace it.");
            }
            edits.push(Edit::new(files, new, file)?);
        }
        edits.push(Edit::new(files, old, None)?);
    }
    Ok((edits, bytes))
}

/// The files at or below `place`, by their paths relative to it.
fn contents(files: &Overlay, place: &Place) -> Result<BTreeSet<String>> {
    if files.is_file(place)? {
        return Ok([String::new()].into());
    } else if place.path().as_str() == place.path().pack() && files.is_folder(place)? {
        refuse!("{place} is a whole pack. Ask the person to remove or rename it.");
    }
    let mut found = BTreeSet::new();
    if disk::metadata(place)?.is_some_and(|it| it.is_dir()) {
        let entries = Walk::new(place, |_| true)?.filter(|entry| !entry.kind.is_dir());
        for entry in entries.take(MAX_FILES + 1) {
            if !entry.kind.is_file() {
                refuse!("{place}/{} is a link. Duddy does not remove or rename links.", entry.path);
            }
            found.insert(entry.path);
        }
    }
    if found.len() > MAX_FILES {
        refuse!("{place} has over {MAX_FILES} files, the most that one step takes.");
    }
    for (path, file) in files.below(place) {
        if file.is_some() {
            found.insert(path.into())
        } else {
            found.remove(path)
        };
    }
    if found.is_empty() {
        refuse!("There is no file at {place}. Paths start with the pack's name; see list_files.");
    }
    Ok(found)
}

/// Removes what is now empty of a folder that was taken away.
pub fn tidy(jail: &Jail, folder: &Place) -> Result<()> {
    jail.confirm(folder, Access::Remove)?;
    let (root, walk) = (folder.root_dir()?, Walk::new(folder, |_| true)?);
    let inner = walk.filter(|it| it.kind.is_dir()).map(|it| format!("{folder}/{}", it.path));
    for path in Vec::from_iter([folder.to_string()].into_iter().chain(inner)).iter().rev() {
        remove_if_unused(&root, path).ok();
    }
    Ok(())
}
