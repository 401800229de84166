//! Rows of JSON in a redb file. A row that is put can be read at once, and is written at the next
//! commit that succeeds.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};

use redb::{CompactionMode, Database, ReadableDatabase, ReadableTable, TableDefinition};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::parts;
use super::sizes::Sizes;

pub type Table = TableDefinition<'static, &'static str, &'static [u8]>;
pub const FACTS: Table = TableDefinition::new("facts");
pub const ROWS: Table = TableDefinition::new("rows");

pub type Trouble = Box<dyn std::error::Error + Send + Sync>;
pub type Stored<T> = Result<T, Trouble>;
type Open = dyn Fn() -> Result<Database, redb::DatabaseError> + Send + Sync;

pub struct Disk {
    /// After one failed write redb refuses all else, until the file is opened again.
    reopen: Box<Open>,
    database: RwLock<Option<Database>>,
    unwritten: Mutex<Unwritten>,
    committing: Mutex<()>,
    sizes: Mutex<Sizes>,
}

#[derive(Clone, Default)]
struct Unwritten {
    /// `None` removes the row.
    rows: BTreeMap<String, Option<Arc<Vec<u8>>>>,
    /// Prefixes of keys that are never used again.
    dropped: Vec<String>,
    /// Why the last commit failed.
    trouble: Option<String>,
}

impl Disk {
    pub fn new(database: Database, reopen: Box<Open>) -> Self {
        let database = RwLock::new(Some(database));
        let (unwritten, committing, sizes) = Default::default();
        Self { reopen, database, unwritten, committing, sizes }
    }

    /// Reads every row once.
    pub fn measure(&self) -> Stored<()> {
        self.with_database(|database| {
            for row in database.begin_read()?.open_table(ROWS)?.iter()? {
                let (key, json) = row?;
                self.sizes().add(parts::row_of(key.value()), json.value().len());
            }
            Ok(())
        })
    }

    pub fn sizes(&self) -> MutexGuard<'_, Sizes> {
        self.sizes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Stored<Option<T>> {
        let unwritten = self.unwritten().rows.get(key).cloned();
        if let Some(row) = unwritten {
            return Ok(row.map(|json| serde_json::from_slice(&json)).transpose()?);
        }
        self.with_database(|database| parts::read(&database.begin_read()?.open_table(ROWS)?, key))
    }

    /// The written rows under a prefix, each with the rest of its key.
    pub fn scan<T: DeserializeOwned>(&self, prefix: &str) -> Stored<Vec<(String, T)>> {
        self.with_database(|database| {
            let (table, end) = (database.begin_read()?.open_table(ROWS)?, end_of(prefix));
            let mut rows = Vec::new();
            for entry in table.range(prefix..end.as_str())? {
                let key = entry?.0.value().to_owned();
                if parts::row_of(&key) == key {
                    let row = parts::read(&table, &key)?;
                    rows.extend(row.map(|row| (key[prefix.len()..].to_owned(), row)));
                }
            }
            Ok(rows)
        })
    }

    pub fn put(&self, key: String, value: &impl Serialize) {
        let json = serde_json::to_vec(value).expect("stored types serialise");
        self.sizes().set(&key, json.len());
        self.unwritten().rows.insert(key, Some(json.into()));
    }

    pub fn remove(&self, key: String) {
        self.sizes().set(&key, 0);
        self.unwritten().rows.insert(key, None);
    }

    pub fn remove_all(&self, prefix: String) {
        self.sizes().remove_all(&prefix);
        let mut unwritten = self.unwritten();
        unwritten.rows.retain(|key, _| !key.starts_with(&prefix));
        unwritten.dropped.push(prefix);
    }

    pub fn trouble(&self) -> Option<String> {
        self.unwritten().trouble.clone()
    }

    /// Blocks until all that was put so far would survive a crash.
    pub fn commit(&self) -> Stored<()> {
        let _alone = self.committing.lock().unwrap_or_else(PoisonError::into_inner);
        let batch = self.unwritten().clone();
        if batch.rows.is_empty() && batch.dropped.is_empty() {
            return Ok(());
        }
        let write = || self.with_database(|database| batch.write_to(database));
        let written = write().or_else(|_| {
            self.open_again();
            write().inspect_err(|_| self.open_again())
        });
        let mut unwritten = self.unwritten();
        unwritten.trouble = written.as_ref().err().map(ToString::to_string);
        if written.is_ok() {
            unwritten.rows.retain(|key, row| batch.rows.get(key) != Some(row));
            unwritten.dropped.drain(..batch.dropped.len());
        }
        written
    }

    /// Copies all that is written into an empty database, which then takes this one's place.
    /// `install` runs with the old one closed, and gives the copy back unless it is to be reopened.
    pub fn move_to(
        &self,
        mut copy: Database,
        install: impl FnOnce(Database) -> Stored<Option<Database>>,
    ) -> Stored<()> {
        let _alone = self.committing.lock().unwrap_or_else(PoisonError::into_inner);
        self.with_database(|database| {
            let (from, to) = (database.begin_read()?, copy.begin_write()?);
            for table in [FACTS, ROWS] {
                let mut rows = to.open_table(table)?;
                for row in from.open_table(table)?.iter()? {
                    let (key, json) = row?;
                    rows.insert(key.value(), json.value())?;
                }
            }
            Ok(to.commit()?)
        })?;
        copy.compact(CompactionMode::Balanced)?;
        let mut database = self.database.write().unwrap_or_else(PoisonError::into_inner);
        drop(database.take());
        let (installed, outcome) = match install(copy) {
            Ok(installed) => (installed, Ok(())),
            Err(trouble) => (None, Err(trouble)),
        };
        *database = installed.or_else(|| (self.reopen)().ok());
        outcome
    }

    fn open_again(&self) {
        let mut database = self.database.write().unwrap_or_else(PoisonError::into_inner);
        // The old handle holds the file's lock.
        drop(database.take());
        *database = (self.reopen)().ok();
    }

    fn with_database<T>(&self, work: impl FnOnce(&Database) -> Stored<T>) -> Stored<T> {
        let database = self.database.read().unwrap_or_else(PoisonError::into_inner);
        work(database.as_ref().ok_or("its file cannot be opened for writing")?)
    }

    fn unwritten(&self) -> MutexGuard<'_, Unwritten> {
        self.unwritten.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Unwritten {
    fn write_to(&self, database: &Database) -> Stored<()> {
        let transaction = database.begin_write()?;
        let mut table = transaction.open_table(ROWS)?;
        for prefix in &self.dropped {
            table.retain_in(prefix.as_str()..end_of(prefix).as_str(), |_, _| false)?;
        }
        for (key, row) in &self.rows {
            parts::write(&mut table, key, row.as_deref().map(Vec::as_slice))?;
        }
        drop(table);
        Ok(transaction.commit()?)
    }
}

fn end_of(prefix: &str) -> String {
    format!("{prefix}{}", char::MAX)
}

#[cfg(test)]
mod tests {
    use std::io;
    use std::sync::atomic::{AtomicBool, Ordering};

    use redb::backends::InMemoryBackend;
    use redb::{BackendError, StorageBackend};

    use super::*;

    #[derive(Clone, Debug, Default)]
    struct Volume(Arc<Drive>);

    #[derive(Debug, Default)]
    struct Drive {
        bytes: InMemoryBackend,
        is_full: AtomicBool,
        /// Then whatever holds [`BAD_SECTOR`] cannot be read.
        is_worn: AtomicBool,
    }

    const BAD_SECTOR: &str = "a bad sector";

    impl Volume {
        fn open(&self) -> Disk {
            let volume = self.clone();
            let open =
                move || Database::builder().set_cache_size(0).create_with_backend(volume.clone());
            Disk::new(open().unwrap(), Box::new(open))
        }

        fn set_full(&self, is_full: bool) {
            self.0.is_full.store(is_full, Ordering::Relaxed);
        }

        fn with_room(&self) -> io::Result<&InMemoryBackend> {
            let Drive { bytes, is_full, .. } = &*self.0;
            let full = io::ErrorKind::StorageFull.into();
            (!is_full.load(Ordering::Relaxed)).then_some(bytes).ok_or(full)
        }
    }

    impl StorageBackend for Volume {
        fn len(&self) -> Result<u64, BackendError> {
            self.0.bytes.len()
        }

        fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
            self.0.bytes.read(offset, out)?;
            let is_worn = self.0.is_worn.load(Ordering::Relaxed);
            match is_worn && String::from_utf8_lossy(out).contains(BAD_SECTOR) {
                true => Err(io::Error::from(io::ErrorKind::TimedOut).into()),
                false => Ok(()),
            }
        }

        fn set_len(&self, len: u64) -> Result<(), BackendError> {
            self.with_room()?.set_len(len)
        }

        fn sync_data(&self) -> Result<(), BackendError> {
            Ok(())
        }

        fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
            self.with_room()?.write(offset, data)
        }
    }

    #[test]
    fn a_long_row_comes_back_whole_and_leaves_nothing_behind() {
        let volume = Volume::default();
        for length in [1 << 20, (63 << 10) - 2, 200_000, 3] {
            let (disk, text) = (volume.open(), "0123456789".repeat(length)[..length].to_owned());
            disk.put("a/1".into(), &text);
            disk.put("a/10".into(), &"next");
            disk.commit().unwrap();
            drop(disk);
            let disk = volume.open();
            disk.measure().unwrap();
            assert_eq!(disk.sizes().total, if length > 3 { length + 2 } else { 0 });
            assert_eq!(
                disk.scan("a/").unwrap(),
                [("1".into(), text), ("10".into(), "next".to_owned())]
            );
        }
    }

    #[test]
    fn a_later_part_that_cannot_be_read_is_a_fault_of_the_disk_and_not_of_the_row() {
        let volume = Volume::default();
        let disk = volume.open();
        disk.put("long".into(), &("0".repeat(200_000) + BAD_SECTOR + &"0".repeat(200_000)));
        disk.commit().unwrap();
        drop(disk);
        let disk = volume.open();
        volume.0.is_worn.store(true, Ordering::Relaxed);
        let trouble = disk.get::<serde::de::IgnoredAny>("long").unwrap_err();
        assert!(matches!(trouble.downcast_ref(), Some(redb::StorageError::Io(_))), "{trouble}");
    }

    #[test]
    fn what_a_full_disk_refused_is_written_once_it_has_room() {
        let volume = Volume::default();
        let disk = volume.open();
        disk.put("a/before".into(), &1);
        disk.put("b/dropped".into(), &0);
        disk.commit().unwrap();

        volume.set_full(true);
        disk.put("a/during".into(), &2);
        disk.remove_all("b/".into());
        assert!(disk.commit().is_err() && disk.commit().is_err() && disk.trouble().is_some());
        assert_eq!(disk.get("a/during").unwrap(), Some(2));

        volume.set_full(false);
        disk.put("a/later".into(), &3);
        disk.commit().unwrap();
        assert_eq!(disk.trouble(), None);
        drop(disk);
        let rows: Vec<(String, u8)> = volume.open().scan("").unwrap();
        assert_eq!(rows, [("a/before".into(), 1), ("a/during".into(), 2), ("a/later".into(), 3)]);
    }
}
