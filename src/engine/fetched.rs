//! What a step has brought onto this machine, as undo needs to know it. History stores these as they are.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::fetch::Stamp;
use crate::plan::token::Digest;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fetched {
    Model(FetchedModel),
    Pack(FetchedPack),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FetchedModel {
    pub folder: String,
    /// Within the folder, with forward slashes.
    pub name: String,
    pub path: PathBuf,
    pub partial: PathBuf,
    /// The innermost folder on the way that was there before.
    pub base: PathBuf,
    /// Absent until the file is whole.
    pub stamp: Option<Stamp>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FetchedPack {
    /// What Manager calls it.
    pub id: String,
    pub names: Vec<String>,
    /// Its folder and the [`code_in`] it, once Manager has finished.
    pub code: Option<(PathBuf, Digest)>,
}

/// Changes when someone edits a pack's Python. Packs write other files themselves as they run.
pub fn code_in(pack: &Path) -> Digest {
    let (mut files, mut folders) = (Vec::new(), vec![pack.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let (path, is_folder) = (entry.path(), entry.file_type().is_ok_and(|it| it.is_dir()));
            if is_folder && !entry.file_name().to_string_lossy().starts_with('.') {
                folders.push(path);
            } else if path.extension().is_some_and(|ending| ending == "py") {
                let content = std::fs::read(&path).unwrap_or_default();
                let content = Digest::of(&String::from_utf8_lossy(&content));
                files.push((path.to_string_lossy().into_owned(), content));
            }
        }
    }
    files.sort_by(|a, b| a.0.cmp(&b.0));
    Digest::of(&files)
}
