//! The help pages that ComfyUI shows for its nodes and for packs'. Many types have no other description.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::canvas::catalog::Manuals;

/// The opening paragraph is within this.
const READ_BYTES: u64 = 1500;

/// Each folder holds `Type/en.md` or `Type.md`.
pub fn read(folders: &[PathBuf]) -> Manuals {
    let entries = folders.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
    let pages = entries.filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        match name.strip_suffix(".md") {
            Some(node_type) => Some((node_type.to_owned(), opening(&entry.path())?)),
            None => Some((name, opening(&entry.path().join("en.md"))?)),
        }
    });
    pages.collect()
}

fn opening(page: &Path) -> Option<String> {
    let mut start = Vec::new();
    std::fs::File::open(page).ok()?.take(READ_BYTES).read_to_end(&mut start).ok()?;
    let is_prose = |line: &&str| {
        line.trim_start_matches('\u{feff}')
            .starts_with(|it: char| it.is_alphabetic() || "`*".contains(it))
    };
    String::from_utf8_lossy(&start).lines().find(is_prose).map(str::to_owned)
}
