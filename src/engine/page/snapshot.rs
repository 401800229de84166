//! A selection as a page publishes it. Snapshots live in memory only and are never logged.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::canvas::graph::{Reading, Widget};
use crate::plan::error::{Error, ErrorKind, Result};

pub const SCHEMA_VERSION: &str = "comfyui.ai-assistant.context/1";
pub const LARGEST_SNAPSHOT: usize = 128 << 10;

/// Not `Debug`, so that it cannot end up in a log. What the page says of nodes is passed on as it is.
#[derive(Clone, Serialize, Deserialize)]
pub struct Snapshot {
    schema_version: String,
    captured_at: String,
    pub revision: u64,
    workflow: Option<Map<String, Value>>,
    selection: Vec<Value>,
}

/// Why there is no text to read or write.
#[derive(Clone, Copy)]
pub enum Miss {
    NoSelection,
    NoNode,
    SeveralNodes,
    UnknownNode,
    UnknownWidget,
    NotText,
}

#[derive(Clone)]
pub struct Published {
    pub snapshot: Snapshot,
    pub received_at: Timestamp,
}

impl Miss {
    pub const FROM_PAGE: [Self; 5] =
        [Self::NoNode, Self::SeveralNodes, Self::UnknownNode, Self::UnknownWidget, Self::NotText];

    /// Scripts match on these, and the page answers with them.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::NoSelection => "no selection available",
            Self::NoNode => "no node selected",
            Self::SeveralNodes => "multiple nodes selected",
            Self::UnknownNode => "unknown node",
            Self::UnknownWidget => "unknown widget",
            Self::NotText => "widget is not text-like",
        }
    }
}

impl From<Miss> for Error {
    fn from(miss: Miss) -> Self {
        ErrorKind::NotFound.because(miss.phrase()).hint(match miss {
            Miss::NoSelection => "Ask the person to open ComfyUI and click the node.",
            Miss::NoNode | Miss::SeveralNodes => {
                "Ask the person to click the one node, then call get_selection."
            }
            Miss::UnknownNode => "Use a node id from duddy_canvas_state.",
            Miss::UnknownWidget => "Call get_selection for the selected node's widgets.",
            Miss::NotText => "get_selection shows its value, and a set_widget step changes it.",
        })
    }
}

impl Snapshot {
    pub fn workflow_title(&self) -> Option<&str> {
        self.workflow.as_ref()?.get("title")?.as_str()
    }

    /// What the snapshot shows in a text widget of the one selected node.
    pub fn text(&self, name: &str) -> std::result::Result<&str, Miss> {
        let stated = self.workflow.as_ref().and_then(|it| it.get("selected_count")?.as_u64());
        let node = match (stated, &self.selection[..]) {
            (Some(2..), _) | (_, [_, _, ..]) => return Err(Miss::SeveralNodes),
            (_, []) => return Err(Miss::NoNode),
            (_, [node]) => node,
        };
        let mut widgets = node["widgets"].as_array().into_iter().flatten();
        let row = widgets.find(|row| row["name"] == name).ok_or(Miss::UnknownWidget)?;
        let widget = Widget {
            label: None,
            name: name.into(),
            widget_type: row["type"].as_str().unwrap_or_default().into(),
            reading: Reading::Value(row["value"].clone()),
        };
        widget.is_text().then(|| row["value"].as_str().unwrap_or_default()).ok_or(Miss::NotText)
    }
}

impl Published {
    /// The errors quote nothing of the snapshot.
    pub fn parse(written: Value) -> Result<Self> {
        if written.to_string().len() > LARGEST_SNAPSHOT {
            let cause =
                "The snapshot is over 128 KiB, which is the limit. Send less of the selection.";
            return Err(ErrorKind::TooLarge.because(cause));
        }
        let refuse = |fault: &str| {
            ErrorKind::InvalidRequest.because(format!(
                "The snapshot is not valid: {fault}. Send {{schema_version: \"{SCHEMA_VERSION}\", \
                 captured_at, revision, workflow, selection: []}}."
            ))
        };
        if !written.is_object() {
            return Err(refuse("it is not an object"));
        }
        let snapshot: Snapshot = serde_path_to_error::deserialize(written).map_err(|error| {
            match error.path().iter().next() {
                Some(field) => refuse(&format!("`{field}` has the wrong type")),
                None => refuse(&error.inner().to_string()),
            }
        })?;
        if snapshot.schema_version != SCHEMA_VERSION {
            Err(refuse("`schema_version` is unknown"))
        } else if snapshot.captured_at.is_empty() {
            Err(refuse("`captured_at` is empty"))
        } else {
            Ok(Self { snapshot, received_at: Timestamp::now() })
        }
    }
}
