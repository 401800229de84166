//! The names of plans, pages and workflows.

use std::fmt;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, TS)]
        pub struct $name(String);

        impl $name {
            pub fn new(text: impl Into<String>) -> Self {
                Self(text.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

text_id!(PlanId);
text_id!(
    /// A browser tab. The tab chooses it and keeps it across reloads.
    PageId
);
text_id!(
    /// A workflow tab in a page. It survives saving and renaming.
    WorkflowHandle
);

impl PlanId {
    pub fn random() -> Self {
        Self(uuid::Uuid::new_v4().simple().to_string())
    }
}

impl PageId {
    /// What the person sees: `AI-` and the first four hex digits.
    pub fn label(&self) -> String {
        let digits: String = self.0.chars().filter(char::is_ascii_hexdigit).take(4).collect();
        format!("AI-{}", digits.to_ascii_uppercase())
    }

    /// Whether `name` is this id or its label.
    pub fn is_called(&self, name: &str) -> bool {
        self.0 == name || self.label().eq_ignore_ascii_case(name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Workflow {
    pub handle: WorkflowHandle,
    pub name: String,
    /// The same in every browser tab that has it open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub file: Option<String>,
}

/// A plan as another's status names it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct PlanName {
    pub plan_id: PlanId,
    pub title: String,
}
