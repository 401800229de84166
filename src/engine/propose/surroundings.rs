//! What other plans on a workflow mean for a new one.

use crate::canvas::graph::Rect;
use crate::engine::page::sight::Sight;
use crate::engine::record::{Plan, Refs};
use crate::engine::state::State;
use crate::plan::error::Result;
use crate::plan::id::WorkflowHandle;

/// The refs of earlier plans on this workflow, and where unfinished ones will put their nodes.
pub fn surroundings(state: &State, sight: Option<&Sight>) -> Result<(Refs, Vec<Rect>)> {
    let Some(Sight { workflow, .. }) = sight else { return Ok(Default::default()) };
    let reserved = unfinished_on(state, &workflow.handle).flat_map(|plan| &plan.control.reserved);
    Ok((refs_on(state, &workflow.handle)?, reserved.copied().collect()))
}

fn refs_on(state: &State, workflow: &WorkflowHandle) -> Result<Refs> {
    // A full disk must not stop canvas work: a step that needs a lost ref is refused by itself.
    let mut refs = state.history.refs(workflow).unwrap_or_default();
    for plan in unfinished_on(state, workflow).filter(|plan| plan.cursor() > 0) {
        state.with_details(&plan.id, |_, details| {
            refs.extend(details.given_refs());
        })?;
    }
    Ok(refs)
}

fn unfinished_on<'a>(
    state: &'a State,
    workflow: &WorkflowHandle,
) -> impl Iterator<Item = &'a Plan> {
    state.unfinished().filter(move |plan| plan.handle() == Some(workflow))
}
