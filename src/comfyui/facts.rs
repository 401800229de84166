//! The first line that the pack writes to the server: where things are on this ComfyUI.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Deserialize;

use super::files::Folders;

/// Not `Debug`: it holds the secret.
#[derive(Clone, Deserialize)]
pub struct HostFacts {
    /// The pack sends this with every request that it relays; the server answers nobody else.
    pub secret: String,
    /// Where this machine reaches ComfyUI, without a final slash.
    pub url: String,
    pub port: u16,
    pub python: PathBuf,
    #[serde(default)]
    pub launch: Launch,
    /// The folder of ComfyUI's `main.py`.
    pub comfy_dir: PathBuf,
    /// `user/__duddy`, which ComfyUI never serves.
    pub data_dir: PathBuf,
    /// Duddy's own pack.
    pub pack_dir: PathBuf,
    pub custom_nodes: Vec<PathBuf>,
    pub model_folders: IndexMap<String, Vec<PathBuf>>,
    #[serde(default)]
    pub folders: Folders,
    /// The most bytes that ComfyUI takes in an upload.
    #[serde(default)]
    pub upload_limit: u64,
    /// Where the help pages of node types are.
    #[serde(default)]
    pub manual_folders: Vec<PathBuf>,
    /// The names of the packs whose code ComfyUI ran without an exception.
    #[serde(default)]
    pub imported_packs: Vec<String>,
    /// By their names under `/extensions`.
    #[serde(default)]
    pub script_folders: IndexMap<String, PathBuf>,
    /// Of `comfyui`, `python` and `frontend`.
    #[serde(default)]
    pub versions: IndexMap<String, String>,
    /// The Python package of ComfyUI-Manager, if that is turned on.
    #[serde(default)]
    pub manager_dir: Option<PathBuf>,
    /// Why the pack could not restart this ComfyUI, if so.
    #[serde(default)]
    pub restart_obstacle: Option<String>,
}

/// How ComfyUI was started.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Launch {
    /// The interpreter's own, such as `-s`.
    pub flags: Vec<String>,
    pub arguments: Vec<String>,
    /// What relative paths among the arguments are relative to.
    pub folder: PathBuf,
}
