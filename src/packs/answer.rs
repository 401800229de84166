//! What each action answers.

use serde::Serialize;

use crate::plan::change::Package;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Answer {
    Packs(PackList),
    Files(FileList),
    Read(Excerpt),
    Search(Matches),
    Write(Written),
    Patch(Patched),
    Git(GitOutput),
    Scaffold(Scaffolded),
    Shift { touched: Vec<String> },
    Verify(Verdict),
    Install { installed: Vec<Package> },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PackList {
    pub roots: Vec<String>,
    pub packs: Vec<PackInfo>,
    pub truncated: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PackInfo {
    /// Absolute when an earlier `custom_nodes` folder has a pack of the same name.
    pub name: String,
    /// Only the running ComfyUI knows, so whoever can ask it fills this in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loaded: Option<bool>,
    pub is_git_repo: bool,
    /// Why the pack is out of reach.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FileList {
    pub pack: String,
    pub root: String,
    pub entries: Vec<FileEntry>,
    pub truncated: bool,
    pub is_git_repo: bool,
    pub has_pyproject: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FileEntry {
    /// Relative to the pack.
    pub path: String,
    pub size: u64,
    pub dir: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Excerpt {
    pub path: String,
    pub content: String,
    pub start_line: usize,
    pub end_line: usize,
    pub total_lines: usize,
    pub size: u64,
    /// `max_chars` cut the lines that were asked for.
    pub truncated: bool,
    /// How `content` differs from the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Matches {
    pub engine: &'static str,
    pub matches: Vec<Match>,
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Match {
    pub file: String,
    pub line: u64,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Written {
    pub path: String,
    pub bytes: usize,
    pub created: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Patched {
    pub success: bool,
    pub stage: &'static str,
    pub touched: Vec<String>,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct GitOutput {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Scaffolded {
    pub pack: String,
    pub root: String,
    pub files: Vec<String>,
    pub node_types: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Verdict {
    pub success: bool,
    pub node_types: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceback: Option<String>,
    /// What would go wrong once it has loaded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<String>,
    /// What would go wrong only with an optional input in use.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}
