//! A pack's repository as a plan's earlier steps would leave it. Git does the work, with its
//! index and new objects in a temporary folder, so the pack itself is not touched.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use tempfile::TempDir;

use super::repo::Repo;
use crate::packs::disk::{self, Overlay, TextFile};
use crate::packs::error::{PackError, Result};
use crate::packs::jail::Place;

pub struct Rehearsal {
    /// Writes only to `scratch`.
    pub(super) repo: Repo,
    scratch: TempDir,
    /// The commits that the plan has made so far, oldest first.
    pub(super) planned: Vec<Planned>,
}

pub(super) struct Planned {
    pub tree: String,
    pub subject: String,
    pub files: Vec<String>,
}

/// A temporary work tree of the plan's edited files, and the rule files that bear on them.
pub(super) struct Shadow {
    pub repo: Repo,
    edited: BTreeSet<String>,
    _folder: TempDir,
}

impl Rehearsal {
    pub fn new(pack: &Place) -> Result<Self> {
        let real = Repo::open(pack)?;
        let scratch = tempfile::tempdir().map_err(no_scratch)?;
        let objects = scratch.path().join("objects");
        let alternates = objects.join("info").join("alternates");
        write(&alternates, real.objects.as_os_str().as_encoded_bytes())?;
        Ok(Self { repo: real.with("GIT_OBJECT_DIRECTORY", &objects), scratch, planned: Vec::new() })
    }

    /// The tree that the next commit would change. `None` before the first commit.
    pub(super) fn base(&self) -> Result<Option<String>> {
        match self.planned.last() {
            Some(commit) => Ok(Some(commit.tree.clone())),
            None => self.repo.id("HEAD^{tree}"),
        }
    }

    pub(super) fn shadow(&self, overlay: &Overlay, files: &[String]) -> Result<Shadow> {
        let pack = &self.repo.pack;
        let edited: BTreeMap<&str, Option<&TextFile>> = overlay.below(pack).collect();
        let folder = tempfile::tempdir_in(&self.scratch).map_err(no_scratch)?;
        let parents = files.iter().flat_map(|file| Path::new(file).ancestors().skip(1));
        for parent in BTreeSet::from_iter(parents) {
            for name in [".gitignore", ".gitattributes"] {
                let rules = parent.join(name);
                let place = pack.join(&rules.to_string_lossy());
                if let Ok(Some(file)) = place.and_then(|place| overlay.load(&place)) {
                    write(&folder.path().join(rules), file.text.as_bytes())?;
                }
            }
        }
        for (path, file) in &edited {
            let Some(file) = file else { continue };
            let path = folder.path().join(path);
            write(&path, &file.bytes())?;
            let copy = std::fs::File::open(path).map(cap_std::fs::File::from_std);
            copy.and_then(|copy| disk::mode::set(&copy, file.mode)).map_err(no_scratch)?;
        }
        Ok(Shadow {
            repo: self.repo.with("GIT_WORK_TREE", folder.path()),
            edited: edited.into_keys().map(Into::into).collect(),
            _folder: folder,
        })
    }

    /// The tree of `base` with `files` as the plan would have them.
    pub(super) fn tree(
        &self,
        base: Option<&str>,
        shadow: &Shadow,
        files: &[String],
    ) -> Result<String> {
        let index = self.scratch.path().join("index");
        let repo = self.repo.with("GIT_INDEX_FILE", &index);
        let (edited, on_disk): (Vec<_>, Vec<_>) =
            files.iter().cloned().partition(|file| shadow.edited.contains(file));
        repo.git("read-tree").args([base.unwrap_or("--empty")]).stdout()?;
        stage(&repo, &on_disk)?;
        stage(&shadow.repo.with("GIT_INDEX_FILE", &index), &edited)?;
        Ok(repo.git("write-tree").stdout()?.trim_end().into())
    }
}

/// Makes the index hold `files` as the work tree has them, or lacks them.
pub(super) fn stage(repo: &Repo, files: &[String]) -> Result<()> {
    let args = ["--add", "--remove", "--replace", "-z", "--stdin"];
    repo.git("update-index").args(args).files(files).stdout().map(drop)
}

fn write(path: &Path, content: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder).and_then(|()| std::fs::write(path, content)).map_err(no_scratch)
}

pub fn no_scratch(cause: std::io::Error) -> PackError {
    PackError::cannot("use", "the temporary folder")(cause)
}
