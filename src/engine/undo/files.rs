//! The part of a remainder that is on disk. A file's earlier bytes are kept until it has them back.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tokio_util::sync::CancellationToken;

use super::{Steps, Undone};
use crate::engine::Engine;
use crate::engine::claims::Resource;
use crate::engine::record::Plan;
use crate::engine::remainder::Written;
use crate::engine::state::State;
use crate::packs::FileUndo;
use crate::plan::change::{HostChange, is_for_the_page, pack_of};
use crate::plan::error::{ErrorKind, Result};
use crate::plan::id::PlanId;
use crate::plan::outcome::{Cause, Kept, UndoReport};

/// Past this many later writes to a file, its lines are not followed through them.
const MOST_FOLLOWED: usize = 50;

/// A plan's files from some step on, by whether they can go back now.
#[derive(Default)]
struct Sorted {
    /// By step.
    free: BTreeMap<usize, FileUndo>,
    /// By path: the later plans that wrote it too, and have not been undone.
    later: BTreeMap<String, BTreeSet<PlanId>>,
    /// The paths where not even some lines can go back before those plans do.
    blocked: BTreeSet<String>,
}

fn writes<'a>(plan: &'a Plan, steps: Steps) -> impl Iterator<Item = (usize, u64, &'a String)> {
    let steps = plan.remainder.files.iter().filter(move |(step, _)| steps.contains(**step));
    steps.flat_map(|(step, it)| it.paths.iter().map(move |path| (*step, it.serial, path)))
}

impl State {
    /// A later write blocks even if it left the same bytes: its own undo expects to find them.
    fn sort_files(&self, id: &PlanId, steps: Steps<'_>) -> Result<Sorted> {
        let mut others: HashMap<_, Vec<_>> = HashMap::new();
        for other in self.plans().filter(|other| other.id != *id) {
            for (step, serial, path) in writes(other, Steps::ALL) {
                others.entry(path).or_default().push((serial, &other.id, step));
            }
        }
        let (plan, mut sorted) = (self.plan(id)?, Sorted::default());
        for (step, Written { serial, paths }) in
            plan.remainder.files.iter().filter(|(step, _)| steps.contains(**step))
        {
            let mut record = self.history.originals(id, *step)?;
            for path in paths {
                let later = others.get(path).into_iter().flatten().filter(|it| it.0 > *serial);
                for (count, (_, other, step)) in later.enumerate() {
                    sorted.later.entry(path.clone()).or_default().insert((*other).clone());
                    let is_apart = count < MOST_FOLLOWED
                        && !sorted.blocked.contains(path)
                        && self
                            .history
                            .originals(other, *step)
                            .is_ok_and(|it| record.lie_beneath(&it, path));
                    sorted.blocked.extend((!is_apart).then(|| path.clone()));
                }
            }
            sorted.free.insert(*step, record);
        }
        for (step, record) in std::mem::take(&mut sorted.free) {
            let paths = plan.remainder.files[&step].paths.iter().map(String::as_str);
            // A write of this plan that came after all the others still goes back.
            let is_last = |path: &str| {
                let serial = plan.remainder.files[&step].serial;
                others.get(&path.to_owned()).into_iter().flatten().all(|it| it.0 < serial)
            };
            let free =
                Vec::from_iter(paths.filter(|it| !sorted.blocked.contains(*it) || is_last(it)));
            if !free.is_empty() {
                sorted.free.insert(step, record.only(&free));
            }
        }
        Ok(sorted)
    }

    fn forget_files(&mut self, id: &PlanId, step: usize, is_restored: impl Fn(&String) -> bool) {
        let written = self.plan(id).ok().and_then(|plan| plan.remainder.files.get(&step));
        let Some(mut written) = written.cloned() else { return };
        written.paths.retain(|path| !is_restored(path));
        self.set_written(id, step, written);
    }

    fn set_written(&mut self, id: &PlanId, step: usize, written: Written) {
        self.history.keep_written(id, step, written.clone());
        self.amend(id, |plan| match written.paths[..] {
            [] => drop(plan.remainder.files.remove(&step)),
            _ => drop(plan.remainder.files.insert(step, written)),
        });
    }

    /// A folder that a plan made goes with the last file in it, whichever plan wrote that.
    fn hand_on_folders(&self, id: &PlanId, undone: &FileUndo) {
        for other in self.plans().filter(|other| other.id != *id) {
            let inside = writes(other, Steps::ALL).filter(|(.., path)| undone.made_folder_of(path));
            for step in BTreeSet::from_iter(inside.map(|(step, ..)| step)) {
                if let Ok(originals) = self.history.originals(&other.id, step) {
                    self.history.keep_originals(&other.id, step, &originals.inheriting(undone));
                }
            }
        }
    }
}

impl Engine {
    /// To be awaited before the step writes, so that even a crash can be undone.
    pub(in crate::engine) async fn keep_originals(
        &self,
        id: &PlanId,
        step: usize,
        originals: &FileUndo,
    ) -> Result<()> {
        self.shared.edit(|state| {
            let latest = state.plans().filter_map(|plan| plan.remainder.files.values().next_back());
            let serial = latest.map(|written| written.serial + 1).max().unwrap_or_default();
            state.history.keep_originals(id, step, originals);
            state.history.add_unseen(id, originals.earlier());
            state.has_new_scripts |= originals.paths().any(|path| is_for_the_page(&path));
            state.set_written(id, step, Written { serial, paths: originals.paths().collect() });
        });
        let forget = |_: &_| self.shared.edit(|state| state.forget_files(id, step, |_| true));
        self.shared.flush().await.inspect_err(forget)
    }

    /// A step that failed and left its files as they were is in no other plan's way.
    pub(in crate::engine) async fn forget_unwritten(
        &self,
        id: &PlanId,
        step: usize,
        originals: FileUndo,
    ) {
        if self.with_packs(move |packs| packs.preview_undo(&[originals]).is_empty()).await {
            self.shared.edit(|state| state.forget_files(id, step, |_| true));
        }
    }

    pub(super) async fn preview_files(&self, id: &PlanId) -> Result<Vec<HostChange>> {
        let free = self.shared.read(|state| state.sort_files(id, Steps::ALL))?.free;
        let records = Vec::from_iter(free.into_values());
        Ok(self.with_packs(move |packs| packs.preview_undo(&records)).await)
    }

    /// Whatever goes wrong is told as kept, since the canvas may have gone back already.
    pub(super) async fn undo_files(
        &self,
        id: &PlanId,
        steps: Steps<'_>,
        by: &PlanId,
        cancellation: &CancellationToken,
    ) -> Undone {
        let undone = self.restore_files(id, steps, by, cancellation).await;
        undone.unwrap_or_else(|error| Undone {
            report: UndoReport { restored: 0, kept: vec![Kept::new("The files", error.message)] },
            ..Undone::default()
        })
    }

    async fn restore_files(
        &self,
        id: &PlanId,
        steps: Steps<'_>,
        by: &PlanId,
        cancellation: &CancellationToken,
    ) -> Result<Undone> {
        let packs =
            |plan: &Plan| BTreeSet::from_iter(writes(plan, steps).map(|(.., path)| pack_of(path)));
        let packs = self.shared.read(|state| state.plan(id).map(packs))?;
        if packs.is_empty() {
            return Ok(Undone::default());
        }
        let claim = self.claim(by, packs.into_iter().map(Resource::Pack).collect(), cancellation);
        let stopped = || ErrorKind::WrongState.because("The undo was stopped before them.");
        let _packs = claim.await.ok_or_else(stopped)?;

        let Sorted { free, later, blocked } =
            self.shared.read(|state| state.sort_files(id, steps))?;
        let (steps, records): (Vec<_>, Vec<_>) = free.into_iter().unzip();
        let restoring = self.with_packs(move |packs| (packs.undo_leaving(&records), records));
        let ((mut report, left, replaced), records) = restoring.await;
        self.shared.edit(|state| {
            // What comes back may be another agent's code, which the person must see before it runs.
            state.has_new_scripts |= replaced.iter().any(|file| is_for_the_page(&file.path()));
            state.history.add_unseen(id, replaced);
            let kept = BTreeSet::from_iter(report.kept.iter().map(|kept| &kept.what));
            for ((step, record), left) in steps.into_iter().zip(&records).zip(&left) {
                if left.paths().any(|path| kept.contains(&path))
                    && let Ok(whole) = state.history.originals(id, step)
                {
                    state.history.keep_originals(id, step, &whole.reduced_to(left));
                }
                let tried = BTreeSet::from_iter(record.paths());
                state.hand_on_folders(id, record);
                state.forget_files(id, step, |path| tried.contains(path) && !kept.contains(path));
            }
        });
        let mut in_the_way = Vec::new();
        for (path, later) in later {
            let overlaps = report.kept.extract_if(.., |kept| kept.what == path).count() > 0;
            if !overlaps && !blocked.contains(&path) {
                continue;
            }
            let kept = Kept::new(path, "A later plan changed it too.");
            report.kept.push(kept.because(Cause::LaterPlan));
            in_the_way.extend(later);
        }
        Ok(Undone { report, in_the_way })
    }
}
