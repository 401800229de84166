//! What a caller without the agent key is not told: anything that comes out of a node pack.

use serde::Serialize;
use serde_json::{Value, json};

use super::Caller;
use crate::comfyui::{CUSTOM_NODES, FileChange};
use crate::engine::events::Event;
use crate::engine::view::{Brief, PlanView};
use crate::plan::change::Effects;
use crate::plan::error::Result;
use crate::plan::id::PlanId;

const WITHHELD: &str = "The details need Duddy's agent key.";

#[derive(Serialize)]
pub struct Shown<T> {
    #[serde(flatten)]
    pub view: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withheld: Option<&'static str>,
}

impl Caller {
    pub fn shown(&self, mut view: PlanView) -> Shown<PlanView> {
        if self.may_see(&view) {
            return Shown { view, withheld: None };
        }
        view.steps.iter_mut().for_each(|step| step.args = json!({}));
        view.results.clear();
        view.warnings.clear();
        (view.decision.amended, view.decision.reason) = (Vec::new(), None);
        withhold_error(&mut view.brief);
        Shown { view, withheld: Some(WITHHELD) }
    }

    /// Whoever could not have proposed a plan for lack of the key may not end it either.
    pub fn check_may_end(&self, id: &PlanId) -> Result<()> {
        if self.policy.has_key() || self.may_see(&self.engine.plan(id)?) {
            return Ok(());
        }
        self.policy.check_key("Ending that plan")
    }

    pub fn plans(&self, offset: usize, limit: usize) -> (Vec<Brief>, usize) {
        let (mut plans, total) = self.engine.plans(offset, limit);
        plans.iter_mut().filter(|plan| self.hides(&plan.effects)).for_each(withhold_error);
        (plans, total)
    }

    pub fn events(&self, prefix: &str, since: Option<u64>, limit: usize) -> Vec<Event> {
        let mut events = self.engine.events(prefix, since, limit);
        for Event { data, .. } in events.iter_mut().filter(|_| !self.policy.has_key()) {
            let effects = serde_json::from_value(data["plan"]["effects"].clone());
            let guarded = match effects {
                Ok(effects) if self.hides(&effects) => data.pointer_mut("/plan/error"),
                _ if data["folder"] == CUSTOM_NODES => data.get_mut("path"),
                _ => None,
            };
            if let Some(Value::String(text)) = guarded {
                *text = WITHHELD.into();
            }
        }
        events
    }

    pub fn file_changes(&self) -> Vec<FileChange> {
        let mut changes = self.engine.comfy.file_changes();
        changes.retain(|change| self.policy.has_key() || change.folder != CUSTOM_NODES);
        changes
    }

    fn may_see(&self, view: &PlanView) -> bool {
        // A step that only reads a pack has no effect.
        let reads_packs = || view.steps.iter().any(|step| step.kind == "node_pack");
        self.policy.has_key() || !(self.hides(&view.brief.effects) || reads_packs())
    }

    fn hides(&self, effects: &Effects) -> bool {
        !self.policy.has_key() && effects.iter().any(|effect| effect.needs_key())
    }
}

/// It may quote a traceback, or what git said.
fn withhold_error(plan: &mut Brief) {
    plan.error = plan.error.take().map(|_| WITHHELD.into());
}
