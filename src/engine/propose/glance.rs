//! A plan that only sets values needs only its own nodes, however large the canvas is.

use std::collections::HashSet;

use super::prepare::{Parsed, refs_on};
use crate::canvas::catalog::PRIMITIVE;
use crate::canvas::edit::{Edit, NodeName};
use crate::canvas::graph::{Canvas, NodeId};
use crate::canvas::op::Op;
use crate::canvas::simulation::Simulated;
use crate::engine::Engine;
use crate::engine::kinds::Intent;
use crate::engine::page::pages::PageKey;
use crate::engine::page::sight::Sight;
use crate::plan::error::Result;

impl Engine {
    /// Reads as much of the canvas as these steps depend on.
    pub(in crate::engine) async fn read_for(
        &self,
        parsed: &Parsed<'_>,
        page: &PageKey,
    ) -> Result<Sight> {
        if let Some(around) = self.nodes_given_values(parsed, page)? {
            let glance = self.read(page, Some(&around)).await?;
            let tried = self.simulate(parsed, &glance.canvas, Some(&glance), false).await?;
            if is_enough(&glance.canvas, &tried.simulated) {
                return Ok(glance);
            }
        }
        self.read_canvas(page).await
    }

    /// The ids that the steps' names may stand for. `None` if any step does more than set a value.
    fn nodes_given_values(&self, parsed: &Parsed, page: &PageKey) -> Result<Option<Vec<NodeId>>> {
        let mut names = Vec::new();
        for (_, intent) in parsed.intents() {
            let edit = match intent {
                Intent::Edit(edit) => &**edit,
                Intent::Note(_) => continue,
                _ => return Ok(None),
            };
            match edit {
                Edit::SetWidget { node, .. } => names.push(node),
                Edit::SetWidgetText { node, .. } => names.extend(node),
                Edit::GetSelection { .. } => {}
                _ => return Ok(None),
            }
        }
        let refs = self.shared.read(|state| {
            let shown = state.pages.get(page).and_then(|page| page.workflow.as_ref());
            shown.map(|workflow| refs_on(state, &workflow.handle)).transpose()
        })?;
        let id = |name: &NodeName| match name {
            NodeName::Id(id) => id.clone(),
            NodeName::Ref(name) | NodeName::Either(name) => {
                let given = refs.as_ref().and_then(|refs| refs.get(name));
                given.map_or_else(|| NodeId::new(name), |node| node.id.clone())
            }
        };
        Ok(Some(names.into_iter().map(id).collect()))
    }
}

/// Whether nothing that was left unread could matter. A problem may be for want of the rest; a
/// changed link, a Primitive and a subgraph node reach further; auto-queue runs all of it.
fn is_enough(part: &Canvas, simulated: &Simulated) -> bool {
    let passing_on =
        part.nodes.iter().filter(|it| it.subgraph.is_some() || it.node_type == PRIMITIVE);
    let passing_on: HashSet<_> = passing_on.map(|node| &node.id).collect();
    let stays_put =
        |op: &Op| matches!(op, Op::SetWidget { node, .. } if !passing_on.contains(node));
    simulated.problems.is_empty()
        && part.auto_queue.is_none()
        && simulated.steps.values().flat_map(|step| &step.ops).all(stays_put)
}
