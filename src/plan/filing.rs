//! What a plan does with input files and saved workflows.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::id::WorkflowHandle;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Filing {
    pub act: Act,
    /// As agents name it. Empty for a blank workflow.
    pub file: String,
    /// Whether it is on the agent's machine.
    pub is_upload: bool,
    /// The name that its copy gets in the input folder.
    pub copy: Option<String>,
    /// A data URL, for a file that ComfyUI does not serve.
    pub thumbnail: Option<String>,
    pub digest: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    Load,
    Read,
    Open,
    Save,
    Replace,
    Remove,
    Restore,
}

/// A workflow tab of a page.
#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct Tab {
    /// Such as `workflows/portrait.json`. An unsaved one has such a name too.
    pub file: String,
    /// Absent until its workflow is loaded.
    pub handle: Option<WorkflowHandle>,
    pub is_saved: bool,
    pub is_modified: bool,
}

/// A file that a step put in one of ComfyUI's folders, as history stores it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Placed {
    pub file: String,
    pub path: PathBuf,
    /// Of what the step left there.
    pub digest: Option<String>,
    /// History holds the text that was there.
    pub replaces: bool,
    /// For a workflow: its tab before the step.
    pub tab: Option<Tab>,
}

impl Filing {
    pub fn new(act: Act, file: impl Into<String>) -> Self {
        Self { act, file: file.into(), is_upload: false, copy: None, thumbnail: None, digest: None }
    }
}

impl fmt::Display for Filing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = &self.file;
        match (self.act, &self.copy) {
            (Act::Load, Some(name)) => write!(f, "Copy {file} to input/{name}"),
            (Act::Load, None) => write!(f, "Use {file}"),
            (Act::Read, _) => write!(f, "Read {file}"),
            (Act::Open, _) if file.is_empty() => f.write_str("Open a blank workflow"),
            (Act::Open, _) => write!(f, "Open {file}"),
            (Act::Save, _) => write!(f, "Save as {file}"),
            (Act::Replace, _) => write!(f, "Save over {file}"),
            (Act::Remove, _) => write!(f, "Remove {file}"),
            (Act::Restore, _) => write!(f, "Restore {file}"),
        }
    }
}
