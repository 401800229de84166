//! The file that a download grows in, under a name that no loader lists.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ring::digest::{Context, SHA256, digest};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::error::Error;
use super::format::Format;
use super::remote::Remote;

const BLOCK: usize = 1 << 20;

/// Tells that a file has not been written to, without reading gigabytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    size: u64,
    modified: SystemTime,
}

pub(super) struct Partial {
    path: PathBuf,
    /// Locked, so that two plans never write one file.
    file: File,
    hash: Context,
    length: u64,
}

/// A download that has passed every check, and has yet to get its name.
pub struct Whole {
    partial: Partial,
    pub sha256: String,
    pub stamp: Stamp,
}

impl Stamp {
    pub fn of(path: &Path) -> io::Result<Self> {
        let facts = fs::symlink_metadata(path)?;
        Ok(Self { size: facts.len(), modified: facts.modified()? })
    }
}

/// The same for each try at the same content, and another once the host has other content.
pub fn partial_path(target: &Path, remote: &Remote) -> PathBuf {
    let name = target.file_name().unwrap_or_default().to_string_lossy();
    let content = remote.sha256.as_ref().or(remote.version.as_ref());
    let mark =
        hex(digest(&SHA256, format!("{name} {} {content:?}", remote.size).as_bytes()).as_ref());
    let start: String = name.chars().take(60).collect();
    target.with_file_name(format!("{start}.{}.duddy-part", &mark[..12]))
}

/// Leaves one that a download is writing to.
pub fn remove_partial(path: &Path) -> Result<(), Error> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Ok(file) if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) => {
            return Err(Error::Busy);
        }
        _ => {}
    }
    fs::remove_file(path).map_err(|error| Error::on_disk(path, error))
}

/// The free and the whole bytes of the disk on which `path` is, or will be.
pub fn room(path: &Path) -> Result<(u64, u64), Error> {
    let there = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(path);
    let disk = fs4::statvfs(there).map_err(|error| Error::on_disk(there, error))?;
    Ok((disk.available_space(), disk.total_space()))
}

impl Partial {
    /// Takes up what an earlier try left.
    pub fn open(path: &Path, stop: &CancellationToken) -> Result<Self, Error> {
        let failed = |error| Error::on_disk(path, error);
        path.parent().map_or(Ok(()), fs::create_dir_all).map_err(failed)?;
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path);
        let mut file = file.map_err(failed)?;
        // Some network drives have no locks.
        if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            return Err(Error::Busy);
        }
        let (mut hash, mut length, mut block) = (Context::new(&SHA256), 0, vec![0; BLOCK]);
        while let count @ 1.. = file.read(&mut block).map_err(failed)? {
            if stop.is_cancelled() {
                return Err(Error::Stopped);
            }
            hash.update(&block[..count]);
            length += count as u64;
        }
        Ok(Self { path: path.into(), file, hash, length })
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.file.write_all(bytes).map_err(|error| Error::on_disk(&self.path, error))?;
        self.hash.update(bytes);
        self.length += bytes.len() as u64;
        Ok(())
    }

    pub fn clear(&mut self) -> Result<(), Error> {
        (self.hash, self.length) = (Context::new(&SHA256), 0);
        let cleared = self.file.set_len(0).and_then(|()| self.file.rewind());
        cleared.map_err(|error| Error::on_disk(&self.path, error))
    }

    /// A second handle, through which what has been written can go to the disk meanwhile.
    pub fn handle(&self) -> Result<File, Error> {
        self.file.try_clone().map_err(|error| Error::on_disk(&self.path, error))
    }

    pub fn discard(self) {
        drop(self.file);
        fs::remove_file(self.path).ok();
    }

    /// A file that fails is deleted, since going on with it could never mend it.
    pub fn verify(mut self, format: Format, expected: Option<&str>) -> Result<Whole, Error> {
        let sha256 = hex(self.hash.clone().finish().as_ref());
        self.file.rewind().map_err(|error| Error::on_disk(&self.path, error))?;
        let verdict = match expected.filter(|expected| *expected != sha256) {
            Some(expected) => {
                Err(Error::WrongHash { expected: expected.into(), found: sha256.clone() })
            }
            None => format.check(&self.file, self.length),
        };
        if let Err(error) = verdict {
            self.discard();
            return Err(error);
        }
        // Or a power cut could leave the final name on a file with holes.
        let stamp = self.file.sync_all().and_then(|()| self.file.metadata()?.modified());
        let modified = stamp.map_err(|error| Error::on_disk(&self.path, error))?;
        Ok(Whole { stamp: Stamp { size: self.length, modified }, sha256, partial: self })
    }
}

impl Whole {
    pub fn size(&self) -> u64 {
        self.stamp.size
    }

    /// Never over a file, however late that came.
    pub fn rename(self, target: &Path) -> Result<(), Error> {
        let Partial { path, file, .. } = self.partial;
        drop(file);
        let mut partial = tempfile::TempPath::try_from_path(&path)
            .map_err(|error| Error::on_disk(&path, error))?;
        partial.disable_cleanup(true);
        partial.persist_noclobber(target).map_err(|failure| match failure.error.kind() {
            io::ErrorKind::AlreadyExists => Error::Exists(target.into()),
            _ => Error::on_disk(target, failure.error),
        })
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
