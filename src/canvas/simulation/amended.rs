//! Values that the person has put in place of the plan's.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use super::{Checked, Simulation};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct Amendment {
    pub step: usize,
    /// As the step's change names it.
    pub widget: String,
    pub value: Value,
}

impl Simulation<'_> {
    /// Each takes the place of the value that its step writes to its widget, whatever the step's kind.
    pub fn amend(&mut self, amendments: &[Amendment]) {
        let entry = |it: &Amendment| ((it.step, it.widget.clone()), it.value.clone());
        self.amended.extend(amendments.iter().map(entry));
    }

    pub(super) fn take_amendment(&mut self, widget: &str) -> Option<Value> {
        self.amended.remove(&(self.step, widget.to_owned()))
    }

    /// An import may bring a value that is out of range. The person may not type one.
    pub(super) fn strictly(&mut self, write: impl FnOnce(&mut Self) -> Checked) -> Checked {
        let as_loading = std::mem::replace(&mut self.context.as_loading, false);
        let written = write(self);
        self.context.as_loading = as_loading;
        written
    }
}
