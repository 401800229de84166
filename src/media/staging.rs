//! Where files from the agent's machine wait for Approve: in a folder that ComfyUI does not serve.
//!
//! The server never reads the path that a step names. It is only the name of what was sent.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::comfyui::HostFacts;
use crate::comfyui::files::Lack;
use crate::plan::token::Digest;

/// Time enough to propose the plan that a file was sent for.
const KEPT_FOR: Duration = Duration::from_secs(300);

pub struct Staging {
    folder: PathBuf,
    limit: u64,
}

/// A piece of a file. With `fault`, why the sender could send none.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Piece {
    pub path: String,
    pub size: Option<u64>,
    pub offset: u64,
    pub fault: Option<String>,
    pub hint: String,
}

/// Without the quotes that file managers copy with a path.
pub fn unquoted(file: &str) -> &str {
    file.trim().trim_matches(['"', '\''])
}

/// Whether it names a file on the agent's machine, whichever system that has.
pub fn is_whole_path(file: &str) -> bool {
    matches!(unquoted(file).as_bytes(), [b'/' | b'\\' | b'~', ..] | [_, b':', b'/' | b'\\', ..])
}

pub fn neither_media_nor_workflow(file: &str) -> Lack {
    let message = format!("`{file}` is no picture, sound, video or workflow, by its content.");
    Lack::new(message, "No other file is taken.")
}

impl Staging {
    pub fn of(facts: &HostFacts) -> Self {
        let folder = facts.data_dir.join(format!("staged-{}", facts.port));
        Self { folder, limit: Some(facts.upload_limit).filter(|it| *it > 0).unwrap_or(100 << 20) }
    }

    /// Says whether more is wanted. What is wrong with the file is kept for [`Self::find`].
    pub fn receive(&self, piece: &Piece, bytes: &[u8]) -> io::Result<bool> {
        let file = unquoted(&piece.path);
        let [whole, part, lack] = ["", "part", "lack"].map(|ending| self.place(file, ending));
        let end = piece.offset.saturating_add(bytes.len() as u64);
        let size = piece.size.unwrap_or(end).max(end);
        fs::create_dir_all(&self.folder)?;
        let refuse = |Lack { message, hint }| {
            fs::remove_file(&part).ok();
            fs::write(&lack, serde_json::to_vec(&(message, hint))?).map(|()| false)
        };
        if let Some(fault) = &piece.fault {
            return refuse(Lack::new(fault, &piece.hint));
        }
        if size > self.limit {
            let [size, limit] = [size, self.limit].map(|bytes| bytes as f64 / f64::from(1 << 20));
            return refuse(Lack::new(
                format!("`{file}` has {size:.1} MB, and ComfyUI's upload limit is {limit:.1} MB."),
                "Use a smaller file, or ask the person to put it in the input folder.",
            ));
        }
        if piece.offset == 0 {
            fs::write(&part, [])?;
        }
        let mut growing = OpenOptions::new().append(true).open(&part)?;
        if growing.metadata()?.len() != piece.offset {
            return Err(io::Error::other("its pieces came out of order"));
        }
        growing.write_all(bytes)?;
        drop(growing);
        if end < size {
            return Ok(true);
        }
        if !super::is_media_or_workflow(&part)? {
            return refuse(neither_media_nor_workflow(file));
        }
        fs::remove_file(lack).ok();
        fs::rename(part, whole).map(|()| false)
    }

    pub fn find(&self, file: &str) -> Result<PathBuf, Lack> {
        let told = fs::read(self.place(file, "lack")).unwrap_or_default();
        if let Ok((message, hint)) = serde_json::from_slice::<(String, String)>(&told) {
            return Err(Lack { message, hint });
        }
        Some(self.place(file, "")).filter(|path| path.is_file()).ok_or_else(|| {
            Lack::new(
                format!("`{file}` is on your machine, and was not sent to ComfyUI."),
                "`duddy mcp` and `duddy plan` send it by themselves. Over HTTP, first POST its \
                 bytes to /duddy/files?path=, with the agent key.",
            )
        })
    }

    /// Where the small picture of this content is kept.
    pub fn thumbnail(&self, digest: &str) -> PathBuf {
        self.place(digest, "thumbnail")
    }

    pub fn sweep(&self) {
        for entry in self.folder.read_dir().into_iter().flatten().flatten() {
            let age = entry.metadata().ok().and_then(|it| it.modified().ok()?.elapsed().ok());
            if age > Some(KEPT_FOR) {
                fs::remove_file(entry.path()).ok();
            }
        }
    }

    fn place(&self, name: &str, ending: &str) -> PathBuf {
        self.folder.join(Digest::of(&name).as_str()).with_extension(ending)
    }
}
