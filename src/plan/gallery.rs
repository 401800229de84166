//! The results of one step's runs, side by side. The toast and the agent get the same.

use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

use crate::canvas::aim::Aim;

#[derive(Debug, Serialize, TS)]
pub struct Gallery {
    pub aim: Aim,
    /// A name for each axis of the sweep.
    pub names: Vec<String>,
    pub columns: usize,
    pub cells: Vec<Cell>,
}

#[derive(Debug, Serialize, TS)]
pub struct Cell {
    /// One for each axis.
    pub values: Vec<Value>,
    pub exhibit: Exhibit,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Exhibit {
    Awaited,
    Failed,
    /// The run has ended, and ComfyUI has nothing of it.
    Nothing,
    /// `folder` is `output` or `temp`.
    File {
        folder: String,
        path: String,
    },
    Text {
        text: String,
    },
}
