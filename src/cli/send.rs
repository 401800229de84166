//! Sends the files on this machine that a call names, ahead of the call.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use reqwest::Method;
use serde_json::Value;

use super::remote::Remote;
use crate::canvas::nearest::nearest;
use crate::comfyui::files::Lack;
use crate::media;
use crate::media::staging::{Piece, is_whole_path, neither_media_nor_workflow, unquoted};
use crate::plan::change::Effect;
use crate::plan::error::{ErrorKind, Result};
use crate::plan::proposal::Proposal;

const PIECE: u64 = 4 << 20;
const MOST_NEIGHBOURS: usize = 2000;

/// The whole paths in an import's arguments, or in a proposal's `load_input` steps.
pub fn named_files(arguments: &Value) -> Vec<String> {
    // Only the steps matter here, and a precheck has no title.
    let steps = serde_json::json!({"title": "-", "steps": arguments["steps"]});
    let steps = Proposal::parse(steps).map(|it| it.steps).unwrap_or_default();
    let holders = steps.iter().filter(|step| step.kind == "load_input").map(|step| &step.args);
    let files = holders.chain([arguments]).filter_map(|args| args["file"].as_str());
    let mut files =
        Vec::from_iter(files.filter(|it| is_whole_path(it)).map(|it| unquoted(it).to_owned()));
    files.sort();
    files.dedup();
    files
}

impl Remote {
    /// What is wrong with a file goes in its place, and comes back with the plan's other problems.
    pub async fn send_files(&self, files: Vec<String>) -> Result<()> {
        for path in files {
            self.policy.check_effects(&[Effect::Upload].into())?;
            let (mut file, size) = match open(&path) {
                Ok(opened) => opened,
                Err(Lack { message, hint }) => {
                    let piece = Piece { path, fault: Some(message), hint, ..Piece::default() };
                    self.send_piece(&piece, Vec::new()).await?;
                    continue;
                }
            };
            let mut piece = Piece { path, size: Some(size), ..Piece::default() };
            loop {
                let mut bytes = Vec::new();
                let read = file.by_ref().take(PIECE).read_to_end(&mut bytes).ok();
                let count = read.filter(|count| *count > 0).ok_or_else(|| {
                    ErrorKind::InvalidRequest
                        .because(format!("`{}` cannot be read to its end.", piece.path))
                })?;
                if !self.send_piece(&piece, bytes).await? {
                    break;
                }
                piece.offset += count as u64;
            }
        }
        Ok(())
    }

    async fn send_piece(&self, piece: &Piece, bytes: Vec<u8>) -> Result<bool> {
        let request = self.request(Method::POST, "duddy/files").query(piece).body(bytes);
        Ok(self.send::<Value>(request).await?["data"]["wants_more"] == true)
    }
}

/// Nothing but media and workflows leaves this machine, and no other file's name.
fn open(name: &str) -> std::result::Result<(File, u64), Lack> {
    let refuse = |fault: &str, hint: String| Lack::new(format!("`{name}` {fault}."), hint);
    let parts = Vec::from_iter(name.split(['/', '\\']));
    // Windows logs in to the host of a network path, which may also follow `\??\` or `~/`.
    let may_be_remote = matches!(parts[..], ["", "" | "??", ..] | ["~", "", ..]);
    if parts.contains(&"..") || may_be_remote {
        return Err(refuse(
            "has `..` in it, or is a network path",
            "Give a plain whole path.".into(),
        ));
    }
    let home =
        || Some(std::env::home_dir()?.join(name.strip_prefix('~')?.strip_prefix(['/', '\\'])?));
    let path = home().unwrap_or_else(|| PathBuf::from(name));
    if !path.is_file() {
        let wanted = parts.last().unwrap_or(&name);
        return Err(refuse(
            "is no file on your machine",
            nearest(wanted, neighbours(&path, wanted)),
        ));
    }
    let opened = || {
        let file = File::open(&path)?;
        let size = file.metadata()?.len();
        media::is_media_or_workflow(&path).map(|is_taken| is_taken.then_some((file, size)))
    };
    let opened = opened()
        .map_err(|error| refuse(&format!("cannot be read: {error}"), "Use another file.".into()))?;
    opened.ok_or_else(|| neither_media_nor_workflow(name))
}

/// Those with a name much like the wanted one, so that a miss does not list a folder.
fn neighbours(path: &Path, wanted: &str) -> Vec<String> {
    let entries = path.parent().into_iter().flat_map(Path::read_dir).flatten().flatten();
    let names = entries.take(MOST_NEIGHBOURS).filter_map(|entry| {
        let (name, path) = (entry.file_name().into_string().ok()?, entry.path());
        let is_near = strsim::normalized_damerau_levenshtein(&name, wanted) > 0.6;
        (is_near && path.is_file() && media::is_media_or_workflow(&path).ok()?).then_some(name)
    });
    names.collect()
}
