//! The packs that did not load, and why, as ComfyUI's loader logs it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

const LONGEST_TRACEBACK: usize = 3000;

#[derive(Clone, Debug, Serialize)]
pub struct Unloaded {
    pub pack: String,
    pub traceback: String,
}

#[derive(Default)]
pub struct Imports {
    /// By the pack's name: the traceback, or else the loader's own words.
    pub failed: BTreeMap<String, String>,
    pub reloaded: BTreeSet<String>,
    pub replaced_packages: Vec<String>,
    /// The loader logs a traceback just before it names the pack.
    traceback: Option<String>,
}

impl Unloaded {
    /// The exception itself.
    pub fn cause(&self) -> &str {
        self.traceback.lines().last().unwrap_or_default().trim().trim_end_matches('.')
    }
}

impl Imports {
    pub fn reloaded(&mut self, pack: &str) {
        self.failed.remove(pack);
        self.reloaded.insert(pack.to_owned());
    }

    /// Takes one write to the console.
    pub fn hear(&mut self, text: &str) {
        let between = |start, end| Some(text.strip_prefix(start)?.split_once(end)?.0);
        let refused = between("Cannot import ", " module for custom nodes");
        let skipped = between("Skip ", " module for custom nodes")
            .or_else(|| between("Error while calling comfy_entrypoint in ", ": "));
        if text.starts_with("Traceback (most recent") {
            self.traceback = Some(tidied(text));
        } else if let Some(path) = refused.or(skipped) {
            let traceback = self.traceback.take().filter(|_| refused.is_some());
            self.failed.insert(name_of(path), traceback.unwrap_or_else(|| tidied(text)));
        } else if let Some((_, path)) = text.split_once("(IMPORT FAILED): ") {
            let unknown = || "Its import failed. ComfyUI's console says why.".into();
            self.failed.entry(name_of(path)).or_insert_with(unknown);
        }
    }
}

fn name_of(path: &str) -> String {
    path.trim_end().rsplit(['/', '\\']).next().unwrap_or_default().to_owned()
}

/// Without the frames of Python's import machinery, and only its end if it is long.
pub fn tidied(traceback: &str) -> String {
    let mut is_machinery = false;
    let lines = traceback.trim().lines().filter(|line| {
        if !line.starts_with("    ") {
            is_machinery =
                line.starts_with("  File \"<frozen ") || line.ends_with(", in load_custom_node");
        }
        !is_machinery
    });
    let whole = Vec::from_iter(lines).join("\n");
    whole[whole.ceil_char_boundary(whole.len().saturating_sub(LONGEST_TRACEBACK))..].to_owned()
}
