//! The tools that find and describe node types.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Caller, Nature, Output, Tool};
use crate::canvas::catalog::spec::Origin;
use crate::canvas::catalog::{NodeType, Query};
use crate::canvas::specimen::{Recipe, Specimen};
use crate::canvas::view::{NodeInfo, SearchResults};
use crate::plan::error::{ErrorKind, Result};

pub const TOOLS: &[Tool] = &[Tool::of::<SearchNodes>(), Tool::of::<DescribeNode>()];

/// Finds installed node types by plain words, best first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SearchNodes {
    #[serde(default)]
    q: String,
    limit: Option<usize>,
    /// Such as LATENT.
    input_type: Option<String>,
    output_type: Option<String>,
}

impl Call for SearchNodes {
    const NAME: &'static str = "duddy_search_nodes";
    const NATURE: Nature = Nature::Reads;

    async fn run(self, caller: &Caller) -> Result<Output> {
        let mut catalog = caller.engine.comfy.catalog().await?;
        let in_page = specimens(caller, None).await;
        if !in_page.is_empty() {
            Arc::make_mut(&mut catalog).learn(&in_page);
        }
        let [input_type, output_type] = [&self.input_type, &self.output_type]
            .map(|it| it.as_deref().filter(|it| !it.is_empty()));
        let manuals = Some(caller.engine.comfy.manuals().await);
        let query = Query { text: &self.q, input_type, output_type, manuals };
        Ok(Output::of(&SearchResults::new(&catalog, &query, self.limit.unwrap_or(15))))
    }
}

/// A node type's inputs, widgets with ranges and options, and outputs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DescribeNode {
    node_type: String,
    /// Only this one, with more options.
    widget: Option<String>,
}

impl Call for DescribeNode {
    const NAME: &'static str = "duddy_node_info";
    const NATURE: Nature = Nature::Reads;

    async fn run(self, caller: &Caller) -> Result<Output> {
        let (comfy, name) = (&caller.engine.comfy, self.node_type);
        let mut catalog = comfy.catalog().await?;
        if catalog.get(&name).is_none_or(NodeType::lists_uploads) {
            catalog = comfy.refresh_types(std::slice::from_ref(&name)).await;
        }
        let is_stock = catalog.get(&name).is_some_and(|it| !matches!(it.origin, Origin::Pack(_)));
        let specimen = match is_stock {
            true => None,
            false => specimens(caller, Some(&[Recipe::plain(&name)])).await.pop(),
        };
        let observed = specimen.as_ref().map(NodeType::observed);
        let Some(node_type) = catalog.get(&name).or(observed.as_ref()) else {
            Arc::make_mut(&mut catalog).learn(&specimens(caller, None).await);
            let why = match catalog.skipped().find(|(skipped, _)| *skipped == name) {
                Some((_, reason)) => format!(
                    "ComfyUI's entry for it is malformed: {reason}. Create one, then read it with duddy_canvas_state."
                ),
                None => format!("There is no such node type. {}", catalog.nearest(&name, &[])),
            };
            return Err(ErrorKind::NotFound.because(why));
        };
        let only = self.widget.as_deref();
        let info = NodeInfo::new(node_type, only);
        Ok(Output::of(&match observed.as_ref().zip(specimen) {
            Some((observed, specimen)) => info.with_script(observed, &specimen.node, only),
            None => info,
        }))
    }
}

/// With no page open, only the catalog can tell.
async fn specimens(Caller { engine, .. }: &Caller, recipes: Option<&[Recipe]>) -> Vec<Specimen> {
    let Ok(page) = engine.find_page(None, None) else { return Vec::new() };
    engine.specimens(&page, recipes).await.into_iter().flatten().collect()
}
