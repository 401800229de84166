//! Narration. In a plan that has a page it goes there with the edits, and is shown in its turn.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::kind::{Job, Kind, Refusal, Setback, Trial};
use crate::engine::record::Outcome;

#[derive(Serialize, Deserialize)]
pub struct Note;

impl Kind for Note {
    const HELP: &str = "{}";

    /// It does nothing, so no argument can be a mistake.
    type Args = IgnoredAny;

    async fn prepare(_: &IgnoredAny, _: &mut Trial<'_>) -> Result<Self, Refusal> {
        Ok(Self)
    }

    async fn apply(&self, _: &mut Job<'_>) -> Result<Outcome, Setback> {
        Ok(Outcome::default())
    }

    fn can_be_undone(&self) -> bool {
        true
    }
}
