//! The packs, and the files of one.

use super::answer::{FileEntry, FileList, PackInfo, PackList};
use super::disk;
use super::error::{PackError, Result, refuse};
use super::jail::{Access, Jail, Place};
use super::walk::{Glob, Walk};
use crate::canvas::nearest::nearest;

pub fn packs(jail: &Jail, glob: &Glob, max_entries: usize) -> Result<PackList> {
    let roots = jail.roots();
    let mut packs = Vec::new();
    for root in &roots {
        for entry in Walk::new(root, |_| false)? {
            let is_pack = !entry.kind.is_file() || entry.path.ends_with(".py");
            if !is_pack || entry.path.starts_with('.') || !glob.allows(&entry.path) {
                continue;
            }
            let name = root.join(&entry.path).map_or(entry.path, |place| jail.spell(&place));
            let reached = jail.resolve(&name, Access::Read);
            packs.push(PackInfo {
                name,
                loaded: None,
                is_git_repo: reached.as_ref().is_ok_and(|pack| holds(pack, ".git")),
                notice: reached.err().map(|why| why.to_string()),
            });
        }
    }
    let truncated = packs.len() > max_entries;
    packs.truncate(max_entries);
    let roots = roots.iter().map(|root| root.absolute().display().to_string()).collect();
    Ok(PackList { roots, packs, truncated })
}

pub fn files(jail: &Jail, pack: &str, glob: &Glob, max_entries: usize) -> Result<FileList> {
    let pack = jail.readable(pack)?;
    match disk::metadata(&pack)? {
        Some(found) if found.is_dir() => {}
        Some(_) => refuse!("{pack} is a single file. Use read."),
        None => return Err(no_such_pack(jail, &pack)),
    }
    let mut listed =
        Walk::readable(jail, &pack, |_| true)?.filter(|entry| glob.allows(&entry.path));
    let entries = listed.by_ref().take(max_entries).map(|entry| {
        let size = if entry.kind.is_file() { entry.size() } else { 0 };
        FileEntry { size, dir: entry.kind.is_dir(), path: entry.path }
    });
    let entries = entries.collect();
    let truncated = listed.next().is_some();
    Ok(FileList {
        pack: jail.spell(&pack),
        root: pack.absolute().display().to_string(),
        entries,
        truncated,
        is_git_repo: holds(&pack, ".git"),
        has_pyproject: holds(&pack, "pyproject.toml"),
        notice: truncated
            .then(|| "There are more. Narrow with `glob`, or raise `max_entries` (2000).".into()),
    })
}

pub fn holds(folder: &Place, name: &str) -> bool {
    folder.root_dir().is_ok_and(|root| root.exists(format!("{folder}/{name}")))
}

pub fn no_such_pack(jail: &Jail, pack: &Place) -> PackError {
    let roots = jail.roots();
    let entries = roots.iter().flat_map(|root| Walk::new(root, |_| false)).flatten();
    let hint = nearest(pack.path().as_str(), entries.map(|entry| entry.path));
    PackError::Refused(format!("There is no pack {pack}. {hint}"))
}
