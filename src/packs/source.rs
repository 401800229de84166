//! ComfyUI's own Python source, which tracebacks point into. It can only be read.

use std::path::Path;

pub const PREFIX: &str = "comfyui:";

/// Beside those whose names begin with `comfy`. The others hold the person's files.
const FOLDERS: [&str; 5] = ["alembic_db", "api_server", "app", "middleware", "utils"];

pub fn is_python(name: &str) -> bool {
    name.ends_with(".py")
}

/// Whether this entry of ComfyUI's own folder, `root`, is part of its source.
pub fn includes(root: &Path, name: &str) -> bool {
    let is_package = name.starts_with("comfy") || FOLDERS.contains(&name);
    let folder = root.join(name);
    is_python(name) || is_package && folder.is_dir() && !folder.join("pyvenv.cfg").exists()
}
