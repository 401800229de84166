//! The part of a remainder that came from elsewhere: models, and packs that Manager installed.

use std::io::ErrorKind::NotFound;

use tokio_util::sync::CancellationToken;

use super::Steps;
use crate::comfyui::Verdict;
use crate::engine::Engine;
use crate::engine::claims::Resource;
use crate::engine::fetched::{Fetched, FetchedModel, FetchedPack, code_in};
use crate::engine::page::frames::ToPage;
use crate::fetch::{Stamp, remove_partial};
use crate::plan::change::{Effect, HostChange, pack_of};
use crate::plan::error::Result;
use crate::plan::id::PlanId;
use crate::plan::outcome::{Cause, Kept, UndoReport};

const CHANGED: &str = "It was changed after the plan.";

impl Fetched {
    fn name(&self) -> String {
        match self {
            Self::Model(FetchedModel { folder, name, .. }) => format!("{folder}/{name}"),
            Self::Pack(FetchedPack { id, .. }) => id.clone(),
        }
    }
}

impl Engine {
    /// To be awaited before the step changes anything, so that even a crash can be undone.
    pub(in crate::engine) async fn keep_fetched(
        &self,
        id: &PlanId,
        step: usize,
        fetched: Fetched,
    ) -> Result<()> {
        self.shared.edit(|state| {
            state.amend(id, |plan| drop(plan.remainder.fetched.insert(step, fetched)))
        });
        self.shared.flush().await
    }

    pub(in crate::engine) fn forget_fetched(&self, id: &PlanId, step: usize) {
        self.shared
            .edit(|state| state.amend(id, |plan| drop(plan.remainder.fetched.remove(&step))));
    }

    /// Brings the catalog and every page's lists up to date with a model that came or went.
    pub(in crate::engine) async fn relist(&self, model: &FetchedModel) {
        let file = &model.name.replace('/', std::path::MAIN_SEPARATOR_STR);
        let inputs = &self.comfy.relist(&model.folder, file).await;
        let frame = ToPage::Model { file, inputs, is_there: model.path.exists() };
        self.shared.read(|state| state.pages.iter().for_each(|page| page.send(&frame)));
    }

    fn fetched_by(&self, id: &PlanId, steps: Steps<'_>) -> Vec<(usize, Fetched)> {
        self.shared.read(|state| {
            let all = state.plan(id).into_iter().flat_map(|plan| &plan.remainder.fetched);
            let all = all.filter(|(step, _)| steps.contains(**step));
            all.rev().map(|(step, fetched)| (*step, fetched.clone())).collect()
        })
    }

    pub(super) fn preview_fetched(&self, id: &PlanId) -> Vec<HostChange> {
        let change = |(_, fetched): (usize, Fetched)| {
            let (deed, verb) = match fetched {
                Fetched::Model(_) => ("remove_model", "Delete the model"),
                Fetched::Pack(_) => ("uninstall_pack", "Uninstall the pack"),
            };
            let (sentence, subjects) = (format!("{verb} {}", fetched.name()), vec![fetched.name()]);
            HostChange::Deed { deed: deed.into(), effect: Effect::File, subjects, sentence }
        };
        self.fetched_by(id, Steps::ALL).into_iter().map(change).collect()
    }

    pub(super) async fn undo_fetched(
        &self,
        (id, steps): (&PlanId, Steps<'_>),
        by: &PlanId,
        cancellation: &CancellationToken,
    ) -> UndoReport {
        let is_failing =
            self.shared.read(|state| state.plan(id).is_ok_and(|it| !it.state().has_ended()));
        let mut report = UndoReport::default();
        for (step, fetched) in self.fetched_by(id, steps) {
            let kept = |why: &str| Kept::new(fetched.name(), why);
            let undone = match &fetched {
                // Nobody asked for this undo, and the next try would need the same gigabytes.
                Fetched::Model(_) if is_failing => {
                    Err(kept("It stays for the next try. Undo removes it.").because(Cause::Fetched))
                }
                Fetched::Model(model) => self.remove_model(model).await.map_err(|why| kept(&why)),
                Fetched::Pack(pack) => {
                    let claim =
                        self.claim(by, vec![Resource::Pack(pack_of(&pack.id))], cancellation);
                    match claim.await {
                        Some(_pack) => self.uninstall(pack).await.map_err(|why| kept(&why)),
                        None => Err(kept("The undo was stopped before it.")),
                    }
                }
            };
            match undone {
                Ok(left) => {
                    self.forget_fetched(id, step);
                    report.absorb(UndoReport { restored: 1, kept: Vec::from_iter(left) });
                }
                Err(kept) => report.kept.push(kept),
            }
        }
        report
    }

    async fn remove_model(
        &self,
        model: &FetchedModel,
    ) -> std::result::Result<Option<Kept>, String> {
        let FetchedModel { path, partial, base, stamp, .. } = model.clone();
        let remove = move || {
            remove_partial(&partial).map_err(|error| error.to_string())?;
            match stamp.map(|stamp| Stamp::of(&path).map(|now| now == stamp)) {
                Some(Ok(false)) => return Err(CHANGED.to_owned()),
                Some(Err(error)) if error.kind() == NotFound => {}
                Some(found) => {
                    found.and_then(|_| std::fs::remove_file(&path)).map_err(|error| {
                        format!("It cannot be deleted ({error}). ComfyUI may have it loaded.")
                    })?
                }
                None => {}
            }
            // Only an empty folder goes.
            let made = path.ancestors().skip(1).take_while(|folder| *folder != base);
            made.for_each(|folder| drop(std::fs::remove_dir(folder)));
            Ok(())
        };
        self.with_packs(move |_| remove()).await?;
        self.relist(model).await;
        Ok(None)
    }

    async fn uninstall(&self, pack: &FetchedPack) -> std::result::Result<Option<Kept>, String> {
        if let Some((folder, code)) = pack.code.clone()
            && self.with_packs(move |_| folder.exists() && code_in(&folder) != code).await
        {
            return Err(format!("{CHANGED} ComfyUI-Manager can still uninstall it."));
        }
        let (manager, names) =
            (self.comfy.manager(), Vec::from_iter(pack.names.iter().map(|it| &**it)));
        let is_there = async || {
            let installed = manager.installed().await.map_err(|error| error.to_string())?;
            Ok::<_, String>(installed.iter().any(|it| it.is_one_of(&names)))
        };
        // Whether Manager counts it among the Registry's can change with each start.
        for is_unknown in [false, true] {
            // An install that was not waited for may still be under way, and this task queues behind it.
            let may_come = pack.code.is_none() && !is_unknown;
            if !may_come && !is_there().await? {
                break;
            }
            match manager
                .uninstall(&pack.id, is_unknown)
                .await
                .map_err(|error| error.to_string())?
            {
                Verdict::Done => {}
                Verdict::Forbidden => {
                    return Err("ComfyUI-Manager's security level forbids it.".into());
                }
                Verdict::Failed(cause) => return Err(format!("ComfyUI-Manager says: {cause}")),
            }
        }
        if is_there().await? {
            return Err(
                "ComfyUI-Manager could not remove it yet. Restart ComfyUI, then undo again.".into(),
            );
        }
        let why = "The Python packages that it brought stay, and its nodes until ComfyUI restarts.";
        Ok(Some(Kept::new(&pack.id, why).because(Cause::Packages)))
    }
}
