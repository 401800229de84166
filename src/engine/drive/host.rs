//! The steps that the server does itself: node packs, the restart, and undoing another plan.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::json;

use super::{Driver, Ending, Moved, Stepped};
use crate::canvas::problem::ProblemKind;
use crate::engine::propose::prepare::written;
use crate::engine::record::Action;
use crate::engine::state::Restart;
use crate::engine::store::history::Writes;
use crate::packs::{PackStep, StepError};
use crate::plan::change::{HostChange, What};
use crate::plan::error::Error;
use crate::plan::id::PlanId;
use crate::plan::outcome::Failure;

/// Lets the answers that say "done" get out before the server ends.
const RESTART_DELAY: Duration = Duration::from_millis(500);

fn pack_steps(actions: &[Action]) -> impl Iterator<Item = &PackStep> {
    actions.iter().filter_map(|action| match action {
        Action::Pack(step) => Some(&**step),
        _ => None,
    })
}

impl Driver {
    /// A plan whose files have changed fails before any of it is applied.
    pub(super) async fn check_files(&self) -> Moved {
        if pack_steps(&self.actions).next().is_none() {
            return Ok(());
        }
        let actions = self.actions.clone();
        let checked = self
            .engine
            .with_packs(move |packs| packs.check(&pack_steps(&actions).collect::<Vec<_>>()));
        Ok(checked.await?)
    }

    pub(super) async fn apply_pack_step(&self, index: usize, step: &PackStep) -> Stepped {
        let (engine, changed_packs) = (&self.engine, step.changed_packs());
        let _disk = engine.disk.lock().await;
        self.check_not_stopped()?;
        self.clear_code(index)?;
        let recorded = step.clone();
        if let Some(record) = engine.with_packs(move |packs| packs.undo_record(&recorded)).await? {
            engine.shared.edit(|state| {
                // All of the plan's writes are noted with its first, which keeps each later one cheap.
                let writes = state.update(&self.id, |plan| {
                    plan.traces.files.push((index, record));
                    Ok(if plan.traces.files.len() == 1 { self.writes() } else { Vec::new() })
                })?;
                state.save(&self.id)?;
                if writes.is_empty() {
                    Ok(())
                } else {
                    state.history.change_writes(|all| all.extend(writes))
                }
            })?;
        }
        let step = step.clone();
        match engine.with_packs(move |packs| packs.apply(&step)).await {
            Ok(answer) => {
                let mut detail = json!(answer);
                if !changed_packs.is_empty() {
                    let packs = changed_packs.join(", ");
                    detail["restart_needed"] = json!(format!(
                        "ComfyUI must restart to load {packs}: propose a plan with a `restart` step."
                    ));
                }
                Ok(detail)
            }
            Err(StepError { failure, answer, keeps_earlier }) => {
                let detail = answer.map_or(json!({}), |answer| json!(answer));
                Err(Ending::Failed { failure, detail, keeps_earlier })
            }
        }
    }

    fn writes(&self) -> Writes {
        let files =
            pack_steps(&self.actions).flat_map(PackStep::changes).filter_map(HostChange::into_file);
        files.map(|file| (self.id.clone(), file)).collect()
    }

    /// Before pack code runs: no agent may have written to it since the person was shown its writes.
    fn clear_code(&self, index: usize) -> Moved {
        let shown = self.look(|plan| {
            let runs_code = plan.changes_of(index).find_map(|what| match what {
                What::Host(HostChange::Verify { pack, writes }) => {
                    Some((Some(pack.clone()), writes.clone()))
                }
                What::Host(HostChange::Restart { writes }) => Some((None, writes.clone())),
                _ => None,
            });
            runs_code.filter(|_| plan.review.gated)
        });
        let Some((pack, shown)) = shown.flatten() else { return Ok(()) };
        self.engine.shared.edit(|state| {
            let mut writes = state.history.writes()?;
            writes.retain(|(plan, _)| *plan != self.id);
            let unseen =
                written(&writes, pack.as_deref()).into_iter().find(|file| !shown.contains(file));
            if let Some(file) = unseen {
                let message = format!(
                    "{} was written after this plan was shown. Propose it again.",
                    file.path
                );
                return Err(Failure::new(ProblemKind::Stale, message).into());
            }
            Ok(state
                .history
                .change_writes(|all| all.retain(|(_, file)| !file.is_in(pack.as_deref())))?)
        })
    }

    /// The plan is done, and stored as done, before ComfyUI goes down.
    pub(super) async fn restart(&self, index: usize) -> Moved {
        let comfy = &self.engine.comfy;
        let tell = |restart| self.engine.shared.edit(|state| state.restart = Some(restart));
        let _disk = self.engine.disk.lock().await;
        let stepped = self.alone(index, async {
            let refused = |error| Ending::from(Error::from(error)).keeping_earlier(json!({}));
            comfy.can_restart().map_err(refused)?;
            self.clear_code(index)?;
            tell(Restart::Imminent);
            Ok(json!({"restarting": "ComfyUI is restarting. Call duddy_ping until `connected` is true."}))
        });
        stepped.await.inspect_err(|_| self.engine.shared.edit(|state| state.restart = None))?;
        tokio::time::sleep(RESTART_DELAY).await;
        if let Err(error) = comfy.restart() {
            let notice = format!("ComfyUI was not restarted: {error}");
            tracing::warn!("{notice}");
            tell(Restart::CalledOff(notice));
        }
        Ok(())
    }

    /// It may undo less than was shown, where the person has edited since, but never anything else.
    pub(super) async fn undo_plan(&self, index: usize, target: &PlanId) -> Stepped {
        let engine = &self.engine;
        let sight = match &self.place {
            Some((page, _)) => Some(engine.read_canvas(page).await?),
            None => None,
        };
        let changes = engine.preview_undo(target, sight.as_ref()).await?;
        let unseen = self.look(|plan| {
            let shown: HashSet<_> = plan.changes_of(index).map(What::to_string).collect();
            changes.iter().map(What::to_string).find(|change| !shown.contains(change))
        });
        if let Some(change) = unseen.flatten() {
            let message =
                format!("Undoing would now do more than was shown ({change}). Propose it again.");
            return Err(Failure::new(ProblemKind::Stale, message).into());
        }
        if let Some((_, workflow)) = &self.place {
            engine.shared.edit(|state| state.overtake(&self.id, workflow));
        }
        let report = engine.undo(target, self.place.is_some(), Some(&self.id)).await?;
        Ok(json!({"plan_id": target, "rollback": report}))
    }
}
