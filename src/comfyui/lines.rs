//! The JSON lines between the pack and the server. `install/pack/feed.py` is the other end.

use std::collections::HashMap;
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::reload::Findings;

/// Seconds since 1970, by the pack's clock.
pub type Seconds = f64;

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Line {
    /// One write to ComfyUI's console, which need not be whole lines.
    Log {
        at: Seconds,
        text: String,
    },
    /// All the log so far is from ComfyUI's start-up.
    StartedUp,
    Preview(Preview),
    /// Answers `inspect` and `reload`.
    Pack {
        id: u64,
        found: Findings,
    },
    #[serde(untagged)]
    Run(RunNews),
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum RunNews {
    /// A prompt arrived and is yet to be checked.
    Submitted {
        nodes: Prompt,
    },
    /// ComfyUI turned down the last prompt, or some of its outputs.
    Refused {
        answer: Refusal,
    },
    /// The whole queue. A pending run comes with its rank, and the lowest runs first.
    Queue {
        running: Vec<String>,
        pending: Vec<(f64, String)>,
    },
    Began {
        at: Seconds,
        prompt_id: String,
        nodes: Prompt,
    },
    Progress(Progress),
    Ended {
        at: Seconds,
        prompt_id: String,
        status: Option<Ending>,
        outputs: Outputs,
    },
}

#[derive(Clone, Deserialize)]
pub struct Progress {
    pub at: Seconds,
    pub prompt_id: String,
    pub node: String,
    pub value: f64,
    pub max: f64,
    pub nodes_done: usize,
}

pub type Prompt = HashMap<String, PromptNode>;

#[derive(Deserialize)]
pub struct PromptNode {
    pub class_type: Option<String>,
    #[serde(rename = "_meta")]
    pub meta: Option<Meta>,
    /// Widgets' values, and links as `[node, slot]`.
    #[serde(default)]
    pub inputs: HashMap<String, Value>,
}

#[derive(Deserialize)]
pub struct Meta {
    pub title: Option<String>,
}

#[derive(Deserialize)]
pub struct Refusal {
    /// Present if the prompt's other outputs were queued.
    pub prompt_id: Option<String>,
    pub error: Option<Complaint>,
    #[serde(default)]
    pub node_errors: IndexMap<String, NodeComplaints>,
}

#[derive(Deserialize)]
pub struct NodeComplaints {
    pub class_type: Option<String>,
    pub errors: Vec<Complaint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Complaint {
    pub message: String,
    pub details: String,
    pub extra_info: ComplaintInfo,
}

#[derive(Default, Deserialize)]
pub struct ComplaintInfo {
    pub input_name: Option<String>,
}

#[derive(Deserialize)]
pub struct Ending {
    pub completed: bool,
    pub messages: Vec<(String, Message)>,
}

/// The fields that `execution_error` and `execution_interrupted` may have.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message {
    pub node_id: Option<String>,
    pub node_type: Option<String>,
    pub exception_type: String,
    pub exception_message: String,
    pub traceback: Vec<String>,
    /// Read only to learn what to mask.
    pub current_inputs: Value,
}

/// By node, what it showed: lists under names of its own choosing, such as `images` or `text`.
pub type Outputs = IndexMap<String, IndexMap<String, Shown>>;

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Shown {
    /// First, since serde would also read a list of three texts as a file's fields.
    List(Vec<Shown>),
    File(OutputFile),
    Text(String),
    Other(IgnoredAny),
}

/// As ComfyUI's `/view` takes it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct OutputFile {
    pub filename: String,
    #[serde(default)]
    pub subfolder: String,
    #[serde(rename = "type")]
    pub folder: String,
}

impl OutputFile {
    /// Within its folder, with forward slashes.
    pub fn path(&self) -> String {
        match self.subfolder.trim_matches(['/', '\\']) {
            "" => self.filename.clone(),
            subfolder => format!("{}/{}", subfolder.replace('\\', "/"), self.filename),
        }
    }

    /// As steps and tools take it.
    pub fn name(&self) -> String {
        format!("{}/{}", self.folder, self.path())
    }
}

/// One cell of a picture that the pack makes. A video fills as many as it has `frames`.
#[derive(Serialize)]
pub struct Tile {
    pub path: Option<PathBuf>,
    pub label: String,
    pub frames: usize,
}

/// A run with its id and all that it was sent.
type Sent = (IgnoredAny, String, crate::canvas::prompt::Prompt, IgnoredAny, IgnoredAny);

#[derive(Default, Deserialize)]
pub struct Queue {
    pub queue_running: Vec<Sent>,
    pub queue_pending: Vec<Sent>,
}

pub type SentHistory = HashMap<String, SentEntry>;

#[derive(Deserialize)]
pub struct SentEntry {
    pub prompt: Sent,
}

/// The body of `/history/{id}`.
pub type History = HashMap<String, HistoryEntry>;

#[derive(Deserialize)]
pub struct HistoryEntry {
    pub prompt: (IgnoredAny, IgnoredAny, Prompt, IgnoredAny, IgnoredAny),
    pub status: Option<Ending>,
    pub outputs: Outputs,
}

#[derive(Deserialize)]
pub struct Preview {
    pub id: u64,
    pub jpeg: Option<String>,
    #[serde(default)]
    pub problem: String,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Request<'a> {
    Restart,
    Preview { id: u64, tiles: &'a [Tile], columns: usize, side: u32 },
    Inspect { id: u64, pack: &'a str, names: &'a [String] },
    Reload { id: u64, pack: &'a str },
}
