//! The files in ComfyUI's input, output and temp folders, and its saved workflows.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Deserialize;

use crate::canvas::nearest::nearest;

/// A folder of frames may hold millions.
const MOST_LISTED: usize = 100_000;

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Folders {
    pub input: PathBuf,
    pub output: PathBuf,
    pub temp: PathBuf,
}

/// Why a name gives no file, and what to try.
#[derive(Clone, Debug)]
pub struct Lack {
    pub message: String,
    pub hint: String,
}

pub struct Listed {
    /// From the listed folder, with forward slashes.
    pub name: String,
    pub bytes: u64,
    pub modified: SystemTime,
}

/// A file that is there.
pub struct Located {
    /// `input`, `output` or `temp`.
    pub folder: &'static str,
    pub name: String,
    pub path: PathBuf,
}

impl Lack {
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: hint.into() }
    }
}

impl std::fmt::Display for Lack {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.message, self.hint)
    }
}

impl Folders {
    /// `file` is as agents write it: `output/sub/x.png`. It reads the disk.
    pub fn locate(&self, file: &str) -> Result<Located, Lack> {
        let tidy = relative_name(file);
        let found = self.all().into_iter().find_map(|(folder, root)| {
            let (head, name) = tidy.as_ref().ok()?.split_once('/')?;
            let located = Located { folder, name: name.to_owned(), path: root.join(name) };
            (head.eq_ignore_ascii_case(folder) && root.is_absolute()).then_some(located)
        });
        let message = match (found, tidy) {
            (Some(found), _) if found.path.is_file() => return Ok(found),
            (Some(_), _) => format!("ComfyUI has no file `{file}`."),
            (None, Ok(_)) => {
                format!("`{file}` starts with none of `input/`, `output/` and `temp/`.")
            }
            (None, Err(fault)) => format!("`{file}` {fault}."),
        };
        let all = self.all().into_iter().flat_map(|(folder, root)| {
            list(root).into_iter().map(move |it| format!("{folder}/{}", it.name))
        });
        Err(Lack::new(message, nearest(file, all)))
    }

    fn all(&self) -> [(&'static str, &Path); 3] {
        [("output", &self.output), ("input", &self.input), ("temp", &self.temp)]
    }
}

/// With forward slashes, if it stays inside the folder that it is joined to on every system.
pub fn relative_name(name: &str) -> Result<String, &'static str> {
    let name = name.trim().replace('\\', "/");
    let name = name.strip_prefix("./").unwrap_or(&name);
    // Windows drops the dots and spaces that end a name.
    let leads_out = |part: &str| part.trim_end_matches(['.', ' ']).is_empty();
    match () {
        () if name.split('/').any(|part| part == "..") => {
            Err("has `..` in it, which may lead out of the folder")
        }
        () if name.split('/').any(leads_out) => Err("has an empty part"),
        () if name.contains(char::is_control) || cfg!(windows) && name.contains(':') => {
            Err("has a character that no file's name has")
        }
        () => Ok(name.to_owned()),
    }
}

/// Newest first, subfolders included. Hidden files and links to folders are passed over.
pub fn list(root: &Path) -> Vec<Listed> {
    let (mut files, mut folders) = (Vec::new(), vec![(String::new(), root.to_owned())]);
    while let Some((prefix, folder)) = folders.pop().filter(|_| files.len() < MOST_LISTED) {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let Some(own) = entry.file_name().into_string().ok().filter(|it| !it.starts_with('.'))
            else {
                continue;
            };
            if entry.file_type().is_ok_and(|it| it.is_dir()) {
                folders.push((format!("{prefix}{own}/"), entry.path()));
            } else if let Some(found) =
                entry.path().metadata().ok().filter(|it| it.is_file() && it.len() > 0)
            {
                let modified = found.modified().unwrap_or(SystemTime::UNIX_EPOCH);
                files.push(Listed { name: format!("{prefix}{own}"), bytes: found.len(), modified });
            }
        }
    }
    files.sort_by(|a, b| (b.modified, &b.name).cmp(&(a.modified, &a.name)));
    files
}
