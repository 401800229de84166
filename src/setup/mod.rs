//! Putting the pack and the client entries in place, and taking them back.
//!
//! Everything that is written goes through a [`receipt::Receipt`], so that uninstalling takes back
//! that and nothing else.

pub mod chart;
pub mod clients;
mod config;
mod disk;
mod folder;
pub mod guide;
pub mod locate;
pub mod machine;
pub mod pack;
mod receipt;
pub mod register;
pub mod report;

use std::io;
use std::path::{Path, PathBuf};

/// The name of the pack's folder, and of the skill's.
const FOLDER_NAME: &str = "duddy-comfyui";

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Report what would change, and write nothing.
    pub dry_run: bool,
    /// Set aside a folder or an entry that has Duddy's name but is not Duddy's.
    pub force: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot {action} {}: {source}. Check its permissions, and that no program holds it.",
        path.display()
    )]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("cannot find your home folder. Set HOME (USERPROFILE on Windows).")]
    NoHome,
    #[error("{} holds no custom_nodes folder. Give --comfy the folder that does.", .0.display())]
    NotComfy(PathBuf),
    #[error(
        "found no ComfyUI. Start it and try again, or name the folder that holds custom_nodes with --comfy DIR."
    )]
    NoComfy,
    #[error("found more than one ComfyUI. Choose one with --comfy DIR:{}", listed(.0))]
    SeveralComfys(Vec<PathBuf>),
    #[error(
        "{} was not made by `duddy install`. Move it, or pass --force to have it set aside until you uninstall.",
        .0.display()
    )]
    ForeignFolder(PathBuf),
    #[error(
        "{} is one folder too deep for ComfyUI to see. Put it in place of {}, the folder around it, then restart ComfyUI.",
        inner.display(),
        outer.display()
    )]
    TooDeep { inner: PathBuf, outer: PathBuf },
    #[error(
        "{} already has another server named \"duddy\". Rename it, or pass --force to replace it until you uninstall.",
        .0.display()
    )]
    ForeignEntry(PathBuf),
    #[error("cannot edit {}: {why}.", path.display())]
    Config { path: PathBuf, why: String },
    #[error("{} is damaged ({source}). Delete it, then install with --force.", path.display())]
    Receipt { path: PathBuf, source: serde_json::Error },
    #[error(
        "cannot delete {} ({source}). Close ComfyUI and your chat clients, then try again.",
        path.display()
    )]
    InUse { path: PathBuf, source: io::Error },
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// For `map_err`: says what was being done, and to which file.
fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Io { action, path: path.to_owned(), source }
}

fn listed(paths: &[PathBuf]) -> String {
    let line = |path: &PathBuf| format!("\n  {}", path.display());
    paths.iter().map(line).collect()
}
