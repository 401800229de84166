//! What a run needs that no edit of the canvas can give: node types, and models that are on their way.

use indexmap::IndexSet;

use super::Simulation;
use crate::canvas::draft::Role;
use crate::canvas::nearest::quoted;
use crate::canvas::needs::lacks_type;
use crate::canvas::problem::ProblemKind::UnknownNodeType;

const MOST_NAMED: usize = 20;

impl Simulation<'_> {
    /// Later steps may choose this file, which a step of the plan fetches.
    pub fn expect_model(&mut self, file: String) {
        self.coming_models.insert(file);
    }

    /// Which types it brings is known only after the restart.
    pub fn expect_pack(&mut self) {
        self.awaits_pack = true;
    }

    /// ComfyUI refuses a whole run for one placeholder that is not switched off.
    pub fn check_runnable(&mut self, step: usize) {
        self.step = step;
        if self.awaits_pack && self.foresight.is_on() {
            return;
        }
        let running =
            self.draft.alive().filter(|(key, it)| it.role == Role::Plain && self.draft.runs(*key));
        let placeholders = running.map(|(_, node)| node).filter(|node| node.is_placeholder);
        let (lacking, outdated): (Vec<_>, Vec<_>) =
            placeholders.partition(|node| lacks_type(node, self.canvas, self.catalog));
        let [lacking, outdated] = [lacking, outdated].map(|nodes| {
            IndexSet::<_>::from_iter(nodes.into_iter().map(|node| node.node_type.to_string()))
        });
        let named = |types: &IndexSet<String>| quoted(types.iter().take(MOST_NAMED), ", ");
        if !lacking.is_empty() {
            let message =
                format!("The graph cannot run: ComfyUI lacks the node types {}.", named(&lacking));
            let hint = "`missing` in duddy_canvas_state names their packs, and either the steps to put before this one or why none would help.";
            self.refuse(UnknownNodeType, message, hint);
            self.doubted_types.extend(lacking);
        } else if !outdated.is_empty() {
            let message = format!(
                "The graph cannot run: the page still shows {} as placeholders.",
                named(&outdated)
            );
            self.refuse(UnknownNodeType, message, "Put a `reload_page` step before this one.");
        }
    }
}
