//! An action of the `node_pack` tool. The files that it writes join its plan's remainder.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::kind::{Job, Kind, Refusal, Setback, Trial};
use crate::engine::Engine;
use crate::engine::claims::Resource;
use crate::engine::record::{Outcome, Sequel};
use crate::packs::{Answer, PackStep, Request, StepError};
use crate::plan::change::{HostChange, Scope, What, pack_of};
use crate::plan::outcome::Failure;
use crate::plan::token::Digest;

#[derive(Serialize, Deserialize)]
pub struct NodePack {
    step: Arc<PackStep>,
    /// If it runs the pack's code: of the writes that the person is shown.
    shown: Vec<Digest>,
}

#[derive(Serialize)]
struct Answered {
    #[serde(flatten)]
    answer: Answer,
    #[serde(skip_serializing_if = "Option::is_none")]
    restart_needed: Option<String>,
}

impl Kind for NodePack {
    const HELP: &str = "{that tool's arguments}";

    /// They are the node-pack layer's to read.
    type Args = Value;

    async fn prepare(args: &Value, trial: &mut Trial<'_>) -> Result<Self, Refusal> {
        let request = Request::parse(args).map_err(|error| trial.invalid(error.to_string()))?;
        let files = trial.files.take();
        let tried = trial.engine.with_packs(|packs| {
            let mut files = files.unwrap_or_else(|| packs.draft());
            (files.prepare(request), Some(files))
        });
        let step;
        (step, trial.files) = tried.await;
        let step = step.map_err(|error| trial.invalid(error.to_string()))?;
        let mut shown = Vec::new();
        for mut change in step.changes() {
            if let HostChange::Verify { pack, writes } = &mut change {
                *writes = trial.unseen_writes(Scope::Pack(pack)).await?;
                shown.extend(writes.iter().map(Digest::of));
            }
            trial.show(What::Host(change));
        }
        Ok(Self { step: step.into(), shown })
    }

    async fn check(steps: Vec<&Self>, engine: &Engine) -> Result<(), Failure> {
        let steps: Vec<_> = steps.into_iter().map(|it| it.step.clone()).collect();
        engine
            .with_packs(move |packs| packs.check(&Vec::from_iter(steps.iter().map(|it| &**it))))
            .await
    }

    async fn apply(&self, job: &mut Job<'_>) -> Result<Outcome, Setback> {
        let engine = job.engine;
        if let Some(pack) = self.step.runs_code_of() {
            engine.let_code_run(job.plan, Scope::Pack(&pack), &self.shown).await?;
        }
        let step = self.step.clone();
        let originals = engine.with_packs(move |packs| packs.undo_record(&step)).await?;
        if let Some(originals) = &originals {
            engine.keep_originals(job.plan, job.step, originals).await?;
        }
        let (step, cancellation) = (self.step.clone(), job.cancellation.clone());
        match engine.with_packs(move |packs| packs.apply(&step, &cancellation)).await {
            Ok(answer) => Ok(self.outcome(answer)),
            Err(StepError { failure, answer, keeps_earlier }) => {
                if let Some(originals) = originals {
                    engine.forget_unwritten(job.plan, job.step, originals).await;
                }
                job.check_not_stopped()?;
                let outcome = answer.map(|answer| Outcome::of(&answer)).unwrap_or_default().into();
                Err(Setback::Failed { failure, outcome, keeps_earlier })
            }
        }
    }

    fn packs(&self) -> Vec<Resource> {
        self.step.packs().iter().map(|pack| Resource::Pack(pack_of(pack))).collect()
    }

    fn can_be_undone(&self) -> bool {
        !self.step.is_irreversible()
    }
}

impl NodePack {
    fn outcome(&self, answer: Answer) -> Outcome {
        let packs = self.step.changed_packs().join(", ");
        let restart_needed = (!packs.is_empty()).then(|| {
            format!("ComfyUI must restart to load {packs}: propose a plan with a `restart` step.")
        });
        let advice = restart_needed.clone().map(Sequel::Advice);
        Outcome::of(&Answered { answer, restart_needed }).then(advice)
    }
}
