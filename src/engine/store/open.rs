//! Opening the history, whatever state its file is in.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use redb::backends::InMemoryBackend;
use redb::{CommitError, Database, DatabaseError, ReadableTable, StorageError, TableError};

use super::disk::{Disk, FACTS, ROWS, Stored};
use super::format::FORMAT;
use super::format1;
use super::history::{History, Plans};

const CACHE_BYTES: usize = 1 << 20;
/// What a file takes beside its large rows.
const SLACK_BYTES: usize = 16 << 20;

impl History {
    pub fn in_memory() -> (Self, Plans) {
        let open = || builder().create_with_backend(InMemoryBackend::new());
        Self::open_with(open).expect("memory is neither locked nor damaged")
    }

    /// Never fails: a file that cannot be read is set aside, and `notice` says so.
    pub fn open(path: &Path) -> (Self, Plans) {
        let cause = match Self::open_file(path) {
            Ok(opened) => return opened,
            Err(cause) => cause,
        };
        let shown = path.display();
        let aside =
            path.with_extension(format!("redb.set-aside-{}", Timestamp::now().as_millisecond()));
        let started_anew = || -> Stored<_> {
            if is_out_of_reach(&*cause) {
                return Err("it is in use or out of reach".into());
            }
            std::fs::rename(path, &aside)?;
            Self::open_file(path)
        };
        let ((mut history, plans), outcome) = match started_anew() {
            Ok(opened) => (opened, format!("It was set aside as {}.", aside.display())),
            Err(_) => (Self::in_memory(), "Plans are kept in memory until the next start.".into()),
        };
        history.notice = Some(format!("The history {shown} cannot be used: {cause}. {outcome}"));
        (history, plans)
    }

    fn open_file(path: &Path) -> Stored<(Self, Plans)> {
        path.parent().map(std::fs::create_dir_all).transpose()?;
        let (file, path) = (path, path.to_owned());
        let open = move || {
            // The server of a ComfyUI that has just restarted may hold the file a moment longer.
            for _ in 0..40 {
                match builder().create(&path) {
                    Err(DatabaseError::DatabaseAlreadyOpen) => {
                        std::thread::sleep(Duration::from_millis(50));
                    }
                    other => return other,
                }
            }
            Err(DatabaseError::DatabaseAlreadyOpen)
        };
        // redb trusts the pages of a file that it has opened, and may panic on damaged ones.
        let (mut history, plans) = catch_unwind(AssertUnwindSafe(|| Self::open_with(open)))
            .unwrap_or_else(|_| Err("it is damaged".into()))?;
        let length = usize::try_from(file.metadata()?.len())?;
        let mut sizes = history.disk.sizes();
        // redb doubles a file that is full; anything beyond that is waste.
        sizes.freed = length.saturating_sub(2 * sizes.total + SLACK_BYTES);
        drop(sizes);
        history.path = Some(file.to_owned());
        Ok((history, plans))
    }

    fn open_with(
        open: impl Fn() -> Result<Database, DatabaseError> + Send + Sync + 'static,
    ) -> Stored<(Self, Plans)> {
        let database = open()?;
        bring_up_to_date(&database)?;
        Self::read(Disk::new(database, Box::new(open)))
    }
}

fn bring_up_to_date(database: &Database) -> Stored<()> {
    let transaction = database.begin_write()?;
    let facts = transaction.open_table(FACTS)?;
    let format = facts.get("format")?.map(|json| serde_json::from_slice(json.value()));
    drop(facts);
    match format.transpose()? {
        Some(FORMAT) => return Ok(()),
        Some(1) => format1::migrate(&transaction)?,
        Some(newer) => return Err(format!("a newer Duddy wrote it (format {newer})").into()),
        None => drop(transaction.open_table(ROWS)?),
    }
    transaction.open_table(FACTS)?.insert("format", FORMAT.to_string().as_bytes())?;
    Ok(transaction.commit()?)
}

pub(super) fn builder() -> redb::Builder {
    let mut builder = Database::builder();
    builder.set_cache_size(CACHE_BYTES);
    builder
}

/// Whether the file may be perfectly sound.
fn is_out_of_reach(cause: &(dyn std::error::Error + 'static)) -> bool {
    let storage = match (cause.downcast_ref(), cause.downcast_ref(), cause.downcast_ref()) {
        (Some(DatabaseError::DatabaseAlreadyOpen), ..) => return true,
        (Some(DatabaseError::Storage(error)), ..)
        | (_, Some(CommitError::Storage(error)), _)
        | (.., Some(TableError::Storage(error))) => Some(error),
        _ => cause.downcast_ref(),
    };
    matches!(storage, Some(StorageError::Io(error))
        if !matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_newer_file_is_set_aside_with_all_that_it_holds() {
        let folder = tempfile::tempdir().unwrap();
        let (path, newer) = (folder.path().join("history-1.redb"), (FORMAT + 1).to_string());
        let database = Database::create(&path).unwrap();
        let transaction = database.begin_write().unwrap();
        transaction.open_table(FACTS).unwrap().insert("format", newer.as_bytes()).unwrap();
        transaction.commit().unwrap();
        drop(database);

        assert!(History::open(&path).0.notice().unwrap().contains("a newer Duddy wrote it"));
        assert_eq!(History::open(&path).0.notice(), None);
        let mut files =
            std::fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path());
        let aside = files.find(|file| *file != path).unwrap();
        let error = History::open_file(&aside).err().unwrap();
        assert!(error.to_string().contains(&format!("format {newer}")), "{error}");
    }
}
