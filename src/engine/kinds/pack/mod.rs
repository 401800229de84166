//! An action of the `node_pack` tool. The files that it writes join its plan's remainder.

mod reload;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::kind::{Job, Kind, Refusal, Setback, Trial};
use crate::engine::Engine;
use crate::engine::claims::Resource;
use crate::engine::needs::Need;
use crate::engine::results::{Outcome, Sequel};
use crate::packs::{Answer, PackStep, Request, StepError};
use crate::plan::change::{HostChange, Scope, What, pack_of};
use crate::plan::outcome::Failure;
use crate::plan::token::Digest;

type Done = Result<Answer, StepError>;

#[derive(Serialize, Deserialize)]
pub struct NodePack {
    step: Arc<PackStep>,
    /// If it runs the pack's code: of the writes that the person is shown.
    shown: Vec<Digest>,
}

impl Kind for NodePack {
    const HELP: &str = "{that tool's arguments}";

    /// They are the node-pack layer's to read.
    type Args = Value;

    fn turns(args: &Value) -> bool {
        args["action"] == "reload"
    }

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
        if step.is_reload() && !trial.is_foreseen {
            reload::refuse_early(&step, trial).await?;
        }
        let mut shown = Vec::new();
        for mut change in step.changes() {
            if let HostChange::Verify { pack, writes } | HostChange::Reload { pack, writes } =
                &mut change
            {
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
        if self.step.is_reload() {
            return reload::apply(self, job).await;
        }
        let step = self.step.clone();
        let originals = engine.with_packs(move |packs| packs.undo_record(&step)).await?;
        if let Some(originals) = &originals {
            engine.keep_originals(job.plan, job.step, originals).await?;
        }
        let (step, cancellation) = (self.step.clone(), job.cancellation.clone());
        let done = engine.with_packs(move |packs| packs.apply(&step, &cancellation)).await;
        match self.with_rivals(engine, done).await {
            Ok(answer) => Ok(Outcome::of(&answer).then(self.advice(job, &answer).await)),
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
        if self.step.is_install() {
            return vec![Resource::AllPacks];
        }
        self.step.packs().iter().map(|pack| Resource::Pack(pack_of(pack))).collect()
    }

    fn can_be_undone(&self) -> bool {
        !self.step.is_irreversible()
    }
}

impl NodePack {
    /// Only the running ComfyUI knows the names of other packs' nodes.
    async fn with_rivals(&self, engine: &Engine, done: Done) -> Done {
        let (Some(pack), Some(path)) = (self.step.runs_code_of(), self.step.path_of_code()) else {
            return done;
        };
        let answer = done.as_ref().map_or_else(|error| error.answer.as_deref(), Some);
        let mut verdict = match answer {
            Some(Answer::Verify(verdict)) if !verdict.node_types.is_empty() => verdict.clone(),
            _ => return done,
        };
        let rivals = engine.comfy.inspect_pack(&path, &verdict.node_types).await.rivals;
        verdict.problems.extend(rivals.iter().map(reload::clash));
        verdict.judged(&pack)
    }

    async fn advice(&self, job: &Job<'_>, answer: &Answer) -> Option<Sequel> {
        if let Answer::Install { installed } = answer {
            let replaced = installed.iter().filter(|it| it.replaces.is_some());
            job.engine.comfy.packages_replaced(replaced.map(|it| it.name.clone()));
            let pack = self.step.packs().pop()?;
            let met = job.engine.meet(job.plan, &Need::Requirements(pack.clone()));
            if installed.is_empty() {
                return Some(met);
            }
            return job.engine.advise_on(job.plan, &[format!("{pack}/__init__.py")]).await;
        }
        let paths = Some(self.step.paths()).filter(|paths| !paths.is_empty())?;
        job.engine.advise_on(job.plan, &paths).await
    }
}
