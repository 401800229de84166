//! Narration. In a plan that has a page it goes there with the edits, and is shown in its turn.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::kind::{Job, Kind, Refusal, Setback, Trial};
use crate::engine::results::Outcome;
use crate::plan::change::{HostChange, What};
use crate::plan::filing::Act;

#[derive(Serialize, Deserialize)]
pub struct Note;

impl Kind for Note {
    const HELP: &str = "{}";

    /// It does nothing, so no argument can be a mistake.
    type Args = Value;

    /// An import ends with one that shows the file which it was `read_from`.
    async fn prepare(args: &Value, trial: &mut Trial<'_>) -> Result<Self, Refusal> {
        if let Some(file) = args["read_from"].as_str() {
            let described =
                async { trial.engine.describe(Act::Read, &trial.engine.source(file).await?).await };
            let (filing, _) = described.await.map_err(|lack| trial.lacking(lack))?;
            trial.show(What::Host(HostChange::Filing { filing }));
        }
        Ok(Self)
    }

    async fn apply(&self, _: &mut Job<'_>) -> Result<Outcome, Setback> {
        Ok(Outcome::default())
    }

    fn can_be_undone(&self) -> bool {
        true
    }
}
