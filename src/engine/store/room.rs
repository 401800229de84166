//! History's size: what it holds at most, what it lets go of, and giving the room back.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use redb::backends::InMemoryBackend;

use super::disk::{Disk, Stored};
use super::format::{Body, key};
use super::history::History;
use super::open::builder;
use super::sizes::Sizes;
use crate::engine::record::Plan;
use crate::plan::change::{Effect, HostChange, What};
use crate::plan::id::PlanId;
use crate::plan::step::Step;

/// For the plans that have ended, and as much again for those that wait.
pub const ROOM_ON_DISK: usize = 256 << 20;
const ROOM_IN_MEMORY: usize = 8 << 20;
/// A plan above this is sent to a page only when it asks. Some hundreds of steps are below it.
const LARGE: usize = 256 << 10;
/// A file that holds no more than this is written anew in a moment.
const QUICK: usize = 16 << 20;

impl History {
    pub fn room(&self) -> usize {
        if self.path.is_some() { ROOM_ON_DISK } else { ROOM_IN_MEMORY }
    }

    /// Of all plans.
    pub fn bytes(&self) -> usize {
        self.disk.sizes().under(key::PLANS)
    }

    pub fn bytes_of(&self, id: &PlanId) -> usize {
        self.disk.sizes().under(&key::bulk(id))
    }

    pub fn is_large(&self, id: &PlanId) -> bool {
        self.disk.sizes().under(&key::body(id)) > LARGE
    }

    /// Of a plan that has ended: the text of the files that it never came to write or run, and
    /// all of a large plan that never began.
    pub fn drop_unapplied(&self, plan: &Plan) {
        let (key, reached) = (key::body(&plan.id), plan.machine.course().sent);
        if reached == 0 && self.is_large(&plan.id) {
            self.disk.remove(key);
            return self.has_residue.store(true, Ordering::Relaxed);
        }
        let has_files =
            [Effect::File, Effect::Code, Effect::Git].iter().any(|it| plan.effects.contains(it));
        if reached == plan.step_count() || !has_files {
            return;
        }
        let Ok(Some(mut body)) = self.disk.get::<Body>(&key) else { return };
        body.steps.iter_mut().skip(reached).for_each(Step::forget_file_text);
        for change in body.changes.iter_mut().filter(|change| change.step >= reached) {
            match &mut change.what {
                What::Host(HostChange::File { file }) => file.diff = Arc::default(),
                What::Host(HostChange::Commit { diff, .. }) => diff.clear(),
                What::Host(
                    HostChange::Verify { writes, .. }
                    | HostChange::Reload { writes, .. }
                    | HostChange::Restart { writes }
                    | HostChange::ReloadPage { writes },
                ) => {
                    writes.iter_mut().for_each(|file| file.diff = Arc::default());
                }
                _ => {}
            }
        }
        self.disk.put(key, &body);
        self.has_residue.store(true, Ordering::Relaxed);
    }

    /// Writes the file anew once a third of it is waste, which keeps the cost in proportion.
    pub fn tidy(&self) -> impl Future<Output = ()> + use<> {
        let Sizes { total, freed, .. } = *self.disk.sizes();
        let is_due = freed > (total / 2).max(LARGE)
            || total < QUICK && self.has_residue.load(Ordering::Relaxed);
        let (disk, path) = (self.disk.clone(), self.path.clone());
        let work = is_due.then(|| {
            self.has_residue.store(false, Ordering::Relaxed);
            // Even after a failure, so that a full disk is not tried again and again.
            disk.sizes().freed = 0;
            self.runtime.spawn_blocking(move || rewrite(&disk, path.as_deref()))
        });
        async {
            if let Some(work) = work
                && let Ok(Err(cause)) = work.await
            {
                tracing::warn!("Duddy's history could not be made smaller: {cause}");
            }
        }
    }
}

/// Unlike redb's own compaction, a copy blocks no reader and keeps nothing that was removed.
fn rewrite(disk: &Disk, path: Option<&Path>) -> Stored<()> {
    disk.commit()?;
    let Some(path) = path else {
        let copy = builder().create_with_backend(InMemoryBackend::new())?;
        return disk.move_to(copy, |copy| Ok(Some(copy)));
    };
    let spare = path.with_extension("redb.new");
    std::fs::File::create(&spare)?;
    let moved = builder().create(&spare).map_err(Into::into).and_then(|copy| {
        disk.move_to(copy, |copy| {
            drop(copy);
            Ok(std::fs::rename(&spare, path).map(|()| None)?)
        })
    });
    moved.inspect_err(|_| drop(std::fs::remove_file(&spare)))
}
