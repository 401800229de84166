//! What a run would send, as the page builds it: ComfyUI's API format, with secrets masked.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::graph::NodeId;

pub type Prompt = IndexMap<NodeId, PromptNode>;

/// Scripts rewrite a prompt as they like, so no field is sure to be there.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PromptNode {
    pub class_type: Option<String>,
    pub inputs: IndexMap<String, Value>,
    #[serde(rename = "_meta")]
    pub meta: Meta,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Meta {
    pub title: Option<String>,
    /// In a view: it has more inputs than fit.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}
