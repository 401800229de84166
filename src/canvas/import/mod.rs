//! Turns a whole workflow into ordinary steps, as an agent would have written them.

mod api;
mod arrange;
mod blueprint;
mod channels;
mod flatten;
mod merge;
mod script;
mod sent;
mod source;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

pub use self::api::Patch;
use self::blueprint::Blueprint;
pub use self::merge::merge;
pub use self::script::{Script, Written};
pub use self::sent::Sent;
pub use self::source::{Unreadable, Workflow, parse_json};
use super::catalog::Catalog;
use super::graph::{Canvas, Group, Node, NodeId, Rect, Target};

/// A saved workflow, as the frontend loads it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, TS)]
pub struct Decoded {
    /// As in a [`Canvas`], but each value is whole.
    pub nodes: Vec<Node>,
    pub frames: Vec<Frame>,
    /// The widgets that hold what they do in a new node.
    pub untouched: Vec<Target>,
    /// The texts in which a run draws from `{this|that}` and drops comments.
    pub dynamic_prompts: Vec<Target>,
    /// Each node that is loaded from its saved form, in the frontend's own format.
    pub saved: Vec<(NodeId, serde_json::Value)>,
}

/// A group, and the subgraph node that it is in.
#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct Frame {
    pub parent: Option<NodeId>,
    pub group: Group,
}

/// Builds a saved workflow as it was arranged, clear of what is `taken`.
pub fn add_saved(
    mut decoded: Decoded,
    catalog: &Catalog,
    page: &Canvas,
    taken: Option<Rect>,
) -> Script {
    let mut script = Script::default();
    channels::keep_apart(&mut decoded, page, catalog, &mut script);
    let is_known =
        |name: &str| catalog.get(name).is_some() || page.page_types.iter().any(|it| it == name);
    let mut blueprint = flatten::flatten(decoded, catalog, &is_known, &mut script);
    if let Some(taken) = taken {
        arrange::put_beside(&mut blueprint, taken);
    }
    blueprint.build(catalog, &mut script);
    script
}

/// Builds a workflow in API format, which has no positions, so the simulation lays it out.
pub fn add_api(patch: &Patch, catalog: &Catalog) -> Result<Script, Unreadable> {
    let mut script = Script::default();
    let parts =
        patch.whole()?.map(|(id, node_type, node)| node.part(id, node_type, catalog, &mut script));
    Blueprint { parts: parts.collect(), groups: Vec::new() }.build(catalog, &mut script);
    Ok(script)
}
