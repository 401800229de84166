//! The record of what an install added, which is all that an uninstall may take away.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::pack::Approval;
use super::{Error, Result, disk, failed};

/// Paths in it are [`Receipt::key`]s.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Added {
    pub files: BTreeMap<PathBuf, Written>,
    /// Each is removed once it is empty.
    pub folders: BTreeSet<PathBuf>,
    /// Someone else's folders that were in the way, and where they are now.
    pub displaced: BTreeMap<PathBuf, PathBuf>,
    pub edited: BTreeMap<PathBuf, Backups>,
    /// Each settings file that `--approval` went to, and its value.
    pub approvals: BTreeMap<PathBuf, Approval>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roaming: Option<Roaming>,
}

/// An approval mode that was chosen with no way to know ComfyUI's user folder.
#[derive(Serialize, Deserialize)]
pub struct Roaming {
    pub approval: Approval,
    /// The settings files that have been given it.
    pub given_to: BTreeSet<PathBuf>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Written {
    Program,
    /// By its SHA-256, which tells whether someone has edited it since.
    Text(String),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Backups {
    /// The file before the first edit. `None` if that edit created it.
    pub original: Option<PathBuf>,
    /// The file before the latest edit, if there were several.
    pub previous: Option<PathBuf>,
}

pub struct Receipt {
    file: PathBuf,
    root: PathBuf,
    pub added: Added,
}

impl Receipt {
    /// Paths under `root` are kept relative to it, since people move portable installs around.
    pub fn open(file: PathBuf, root: &Path) -> Result<Self> {
        let added = read(&file)?.unwrap_or_default();
        let root = root.to_owned();
        Ok(Self { file, root, added })
    }

    /// Takes over what a zip has brought. It lists that in a file of its own, with paths relative
    /// to it, so that unpacking over an install leaves the receipt whole.
    pub fn adopt(&mut self, manifest: &Path) -> Result<()> {
        let (Some(files), Some(folder)) =
            (read::<BTreeMap<PathBuf, Written>>(manifest)?, manifest.parent())
        else {
            return Ok(());
        };
        let is_plain = |name: &Path| name.components().all(|it| matches!(it, Component::Normal(_)));
        for (name, written) in files.into_iter().filter(|(name, _)| is_plain(name)) {
            let path = folder.join(name.components().collect::<PathBuf>());
            for above in path.ancestors().skip(1).take_while(|it| it.starts_with(folder)) {
                self.added.folders.insert(self.key(above));
            }
            self.added.files.insert(self.key(&path), written);
        }
        Ok(())
    }

    pub fn key(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.root).unwrap_or(path).to_owned()
    }

    pub fn path(&self, key: &Path) -> PathBuf {
        self.root.join(key)
    }

    /// Makes the folders that `file` needs, noting each one that was not there.
    pub fn make_room_for(&mut self, file: &Path) -> Result<()> {
        let above = file.ancestors().skip(1);
        let missing: Vec<_> = above.take_while(|folder| !folder.exists()).collect();
        for folder in missing.into_iter().rev() {
            fs::create_dir(folder).map_err(failed("create", folder))?;
            self.added.folders.insert(self.key(folder));
        }
        Ok(())
    }

    /// Called before each write that it records, so that an interrupted install can be taken back.
    pub fn save(&mut self) -> Result<()> {
        let file = self.file.clone();
        self.make_room_for(&file)?;
        let json = serde_json::to_vec_pretty(&self.added);
        let json = json.map_err(|error| failed("write", &file)(error.into()))?;
        disk::write(&file, &json)
    }

    /// Ends an uninstall: removes the folders that are now empty, and puts back those that they
    /// displaced, which it returns. A receipt with nothing left to take back removes itself.
    pub fn settle(mut self) -> Result<Vec<PathBuf>> {
        let spent = self.added.files.is_empty() && self.added.edited.is_empty();
        if spent && self.file.is_file() {
            disk::remove(&self.file)?;
        }
        for key in self.added.folders.clone().iter().rev() {
            if fs::remove_dir(self.path(key)).is_ok() {
                self.added.folders.remove(key);
            }
        }
        let mut put_back = Vec::new();
        for (key, aside) in self.added.displaced.clone() {
            let (folder, aside) = (self.path(&key), self.path(&aside));
            if !disk::is_taken(&folder) && disk::is_taken(&aside) {
                disk::rename(&aside, &folder)?;
                self.added.displaced.remove(&key);
                put_back.push(folder);
            }
        }
        if !spent {
            self.save()?;
        }
        Ok(put_back)
    }
}

fn read<T: DeserializeOwned>(file: &Path) -> Result<Option<T>> {
    let damaged = |source| Error::Receipt { path: file.to_owned(), source };
    let bytes = file.is_file().then(|| fs::read(file)).transpose().map_err(failed("read", file))?;
    bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose().map_err(damaged)
}
