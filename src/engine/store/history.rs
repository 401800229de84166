//! Plans on disk, in redb. Only their summaries stay in memory.

use std::io;
use std::panic::catch_unwind;
use std::path::Path;
use std::time::Duration;

use indexmap::IndexMap;
use jiff::Timestamp;
use redb::backends::InMemoryBackend;
use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::canvas::graph::NodeIdentity;
use crate::engine::record::Plan;
use crate::engine::view::Brief;
use crate::plan::change::FileChange;
use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::id::{PageId, PlanId, WorkflowHandle};
use crate::plan::proposal::MOST_STEPS;
use crate::plan::token::Digest;

pub const MOST_PLANS: usize = 1000;
/// Raised, with a migration, whenever what is stored changes shape.
const FORMAT: u32 = 1;
const CACHE_BYTES: usize = 1 << 20;
const MOST_WRITES: usize = 200;

/// Every value is JSON.
type Table = TableDefinition<'static, &'static str, &'static [u8]>;
const PLANS: Table = TableDefinition::new("plans");
/// What an unfinished plan has done since it was stored whole, by its id and a serial number.
const CHECKPOINTS: Table = TableDefinition::new("checkpoints");
const SUMMARIES: Table = TableDefinition::new("summaries");
/// By workflow handle.
const REFS: Table = TableDefinition::new("refs");
/// `format`, `writes` and `ask_first`.
const FACTS: Table = TableDefinition::new("facts");

type Stored<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
pub type Refs = IndexMap<String, NodeIdentity>;
/// What agents wrote to packs since a person last let those packs' code run.
pub type Writes = Vec<(PlanId, FileChange)>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    pub brief: Brief,
    pub page: Option<PageId>,
    pub request_id: Option<String>,
    pub fingerprint: Digest,
    pub unconfirmed: bool,
}

impl Summary {
    fn of(plan: &Plan) -> Self {
        Self {
            brief: Brief::of(plan),
            page: plan.page.as_ref().map(|page| page.id.clone()),
            request_id: plan.request_id.clone(),
            fingerprint: plan.fingerprint.clone(),
            unconfirmed: plan.is_unconfirmed(),
        }
    }
}

pub struct History {
    database: Database,
    /// Oldest first.
    summaries: IndexMap<PlanId, Summary>,
    /// Why earlier plans are missing, or new ones will not last.
    pub notice: Option<String>,
}

impl History {
    pub fn in_memory() -> Self {
        let database = builder().create_with_backend(InMemoryBackend::new());
        database
            .map_err(Into::into)
            .and_then(Self::read)
            .expect("memory is neither locked nor damaged")
    }

    /// Never fails: a file that cannot be read is set aside, and `notice` says so.
    pub fn open(path: &Path) -> Self {
        let cause = match Self::open_file(path) {
            Ok(history) => return history,
            Err(cause) => cause,
        };
        let shown = path.display();
        let aside =
            path.with_extension(format!("redb.set-aside-{}", Timestamp::now().as_millisecond()));
        let started_anew = || -> Stored<Self> {
            if is_out_of_reach(&*cause) {
                return Err("it is in use or out of reach".into());
            }
            std::fs::rename(path, &aside)?;
            Self::open_file(path)
        };
        let (history, outcome) = match started_anew() {
            Ok(history) => (history, format!("It was set aside as {}.", aside.display())),
            Err(_) => (Self::in_memory(), "Plans are kept in memory until the next start.".into()),
        };
        Self {
            notice: Some(format!("The history {shown} cannot be used: {cause}. {outcome}")),
            ..history
        }
    }

    fn open_file(path: &Path) -> Stored<Self> {
        path.parent().map(std::fs::create_dir_all).transpose()?;
        // redb trusts the pages of a file that it has opened, and may panic on damaged ones.
        let opened = catch_unwind(|| {
            // The server of a ComfyUI that has just restarted may hold the file a moment longer.
            for _ in 0..40 {
                match builder().create(path) {
                    Err(redb::DatabaseError::DatabaseAlreadyOpen) => {
                        std::thread::sleep(Duration::from_millis(50));
                    }
                    other => return Self::read(other?),
                }
            }
            Err(redb::DatabaseError::DatabaseAlreadyOpen.into())
        });
        opened.unwrap_or_else(|_| Err("it is damaged".into()))
    }

    fn read(database: Database) -> Stored<Self> {
        let mut history = Self { database, summaries: IndexMap::new(), notice: None };
        match history.get::<u32>(FACTS, "format")? {
            None => history.put(FACTS, "format", &FORMAT)?,
            Some(FORMAT) => {}
            Some(newer) => return Err(format!("a newer Duddy wrote it (format {newer})").into()),
        }
        if let Some(table) = history.table(SUMMARIES)? {
            for row in table.iter()? {
                let summary: Summary = serde_json::from_slice(row?.1.value())?;
                history.summaries.insert(summary.brief.plan_id.clone(), summary);
            }
        }
        history.summaries.sort_by(|_, a, _, b| a.brief.proposed_at.cmp(&b.brief.proposed_at));
        Ok(history)
    }

    /// Newest first.
    pub fn summaries(&self) -> impl Iterator<Item = &Summary> {
        self.summaries.values().rev()
    }

    pub fn load(&self, id: &PlanId) -> Result<Plan> {
        let read = || -> Stored<Option<Plan>> {
            let Some(mut plan) = self.get::<Plan>(PLANS, id.as_str())? else { return Ok(None) };
            if let Some(table) = self.table(CHECKPOINTS)? {
                let (first, last) = (checkpoint_key(id, 0), checkpoint_key(id, u32::MAX));
                for row in table.range(first.as_str()..=last.as_str())? {
                    plan.catch_up(serde_json::from_slice(row?.1.value())?);
                }
            }
            Ok(Some(plan))
        };
        read().map_err(trouble)?.ok_or_else(|| {
            ErrorKind::NotFound.because(format!(
                "There is no such plan among the latest {MOST_PLANS}. See duddy_list_plans."
            ))
        })
    }

    /// Returns once the plan would survive a crash. Between its first storing and its end only
    /// what is new is written, so that a step does not cost as much as the whole plan.
    pub fn save(&mut self, plan: &mut Plan) -> Result<()> {
        let (id, summary) = (plan.id().clone(), Summary::of(plan));
        self.summaries.insert(id.clone(), summary.clone());
        let dropped = self.drop_oldest();
        let checkpoint = plan.checkpoint();
        let write = || -> Stored<()> {
            let transaction = self.database.begin_write()?;
            {
                let mut plans = transaction.open_table(PLANS)?;
                let mut checkpoints = transaction.open_table(CHECKPOINTS)?;
                let mut summaries = transaction.open_table(SUMMARIES)?;
                if let Some((serial, checkpoint)) = &checkpoint {
                    let json = serde_json::to_vec(checkpoint)?;
                    checkpoints.insert(checkpoint_key(&id, *serial).as_str(), &*json)?;
                } else {
                    plans.insert(id.as_str(), &*serde_json::to_vec(plan)?)?;
                    let (first, last) = (checkpoint_key(&id, 0), checkpoint_key(&id, u32::MAX));
                    checkpoints.retain_in(first.as_str()..=last.as_str(), |_, _| false)?;
                }
                summaries.insert(id.as_str(), &*serde_json::to_vec(&summary)?)?;
                if let Some(Brief { plan_id, workflow, .. }) = dropped {
                    plans.remove(plan_id.as_str())?;
                    summaries.remove(plan_id.as_str())?;
                    let in_use = self.summaries().any(|other| other.brief.workflow == workflow);
                    if let Some(workflow) = workflow.filter(|_| !in_use) {
                        transaction.open_table(REFS)?.remove(workflow.as_str())?;
                    }
                }
            }
            Ok(transaction.commit()?)
        };
        write().map_err(trouble)?;
        plan.mark_stored();
        Ok(())
    }

    fn drop_oldest(&mut self) -> Option<Brief> {
        if self.summaries.len() <= MOST_PLANS {
            return None;
        }
        let oldest = self.summaries.values().position(|old| old.brief.state.has_ended())?;
        self.summaries.shift_remove_index(oldest).map(|(_, summary)| summary.brief)
    }

    /// The refs that plans on this workflow gave, each by the latest.
    pub fn refs(&self, workflow: &WorkflowHandle) -> Result<Refs> {
        Ok(self.get(REFS, workflow.as_str()).map_err(trouble)?.unwrap_or_default())
    }

    pub fn keep_refs(&mut self, plan: &Plan) -> Result<()> {
        let given: Refs = plan.resolved_refs().map(|(name, node)| (name.clone(), node)).collect();
        let Some(workflow) = plan.workflow().filter(|_| !given.is_empty()) else { return Ok(()) };
        let mut refs = self.refs(workflow)?;
        refs.retain(|name, _| !given.contains_key(name));
        refs.extend(given);
        refs.drain(..refs.len().saturating_sub(MOST_STEPS));
        self.put(REFS, workflow.as_str(), &refs).map_err(trouble)
    }

    pub fn writes(&self) -> Result<Writes> {
        Ok(self.get(FACTS, "writes").map_err(trouble)?.unwrap_or_default())
    }

    pub fn change_writes(&mut self, change: impl FnOnce(&mut Writes)) -> Result<()> {
        let mut writes = self.writes()?;
        change(&mut writes);
        // Old writes lose their diff first: a flood of new ones must not hide that a file changed.
        let old = writes.len().saturating_sub(MOST_WRITES);
        let mut paths = std::collections::HashSet::new();
        let mut kept: Writes =
            writes.drain(..old).filter(|(_, it)| paths.insert(it.path.clone())).collect();
        for (_, file) in &mut kept {
            file.diff = "(written long ago; open the file to see it)".into();
        }
        kept.append(&mut writes);
        self.put(FACTS, "writes", &kept).map_err(trouble)
    }

    /// A record that cannot be read counts as yes.
    pub fn asks_first(&self) -> bool {
        self.get(FACTS, "ask_first").map_or(true, Option::unwrap_or_default)
    }

    pub fn keep_ask_first(&mut self, asks: bool) -> Result<()> {
        if asks != self.asks_first() {
            self.put(FACTS, "ask_first", &asks).map_err(trouble)?;
        }
        Ok(())
    }

    fn table(
        &self,
        table: Table,
    ) -> Stored<Option<redb::ReadOnlyTable<&'static str, &'static [u8]>>> {
        match self.database.begin_read()?.open_table(table) {
            Err(redb::TableError::TableDoesNotExist(_)) => Ok(None),
            other => Ok(Some(other?)),
        }
    }

    fn get<T: DeserializeOwned>(&self, table: Table, key: &str) -> Stored<Option<T>> {
        let Some(table) = self.table(table)? else { return Ok(None) };
        Ok(table.get(key)?.map(|json| serde_json::from_slice(json.value())).transpose()?)
    }

    fn put(&self, table: Table, key: &str, value: &impl Serialize) -> Stored<()> {
        let transaction = self.database.begin_write()?;
        transaction.open_table(table)?.insert(key, &*serde_json::to_vec(value)?)?;
        Ok(transaction.commit()?)
    }
}

fn checkpoint_key(id: &PlanId, serial: u32) -> String {
    format!("{id}/{serial:010}")
}

fn builder() -> redb::Builder {
    let mut builder = Database::builder();
    builder.set_cache_size(CACHE_BYTES);
    builder
}

/// Whether the file may be perfectly sound.
fn is_out_of_reach(cause: &(dyn std::error::Error + 'static)) -> bool {
    match cause.downcast_ref() {
        Some(redb::DatabaseError::DatabaseAlreadyOpen) => true,
        Some(redb::DatabaseError::Storage(redb::StorageError::Io(error))) => {
            !matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof)
        }
        _ => false,
    }
}

fn trouble(cause: Box<dyn std::error::Error + Send + Sync>) -> Error {
    ErrorKind::Unavailable.because(format!(
        "Duddy's history cannot be used: {cause}. Check the disk of ComfyUI's user folder."
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_file_is_set_aside_with_all_that_it_holds() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("history-1.redb");
        History::open(&path).put(FACTS, "format", &(FORMAT + 1)).unwrap();

        let history = History::open(&path);
        assert!(history.notice.as_ref().unwrap().contains("a newer Duddy wrote it"));
        assert_eq!(history.get(FACTS, "format").unwrap(), Some(FORMAT));
        let mut files =
            std::fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path());
        let aside = files.find(|file| *file != path).unwrap();
        let error = History::read(Database::open(aside).unwrap()).err().unwrap();
        assert!(error.to_string().contains(&format!("format {}", FORMAT + 1)), "{error}");
    }
}
