//! A commit of exactly the diff that was shown.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::MAX_STEP_CHARS;
use super::command::Git;
use super::rehearsal::{Planned, Rehearsal, no_scratch, stage};
use super::repo::{PLAIN_DIFF, Repo};
use crate::packs::answer::GitOutput;
use crate::packs::disk::Overlay;
use crate::packs::error::{PackError, Result, refuse};
use crate::packs::jail::{Jail, Place};
use crate::plan::change::HostChange;

/// A model that was downloaded into a pack is not to be hashed, let alone committed.
const MAX_COMMIT_BYTES: u64 = 100 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub pack: Place,
    message: String,
    branch: String,
    files: Vec<String>,
    /// The trees before and after, which pin the diff.
    base: Option<String>,
    tree: String,
    diff: String,
}

/// What a commit would take.
pub(super) struct Pending {
    files: Vec<String>,
    base: Option<String>,
    tree: String,
    empty_tree: String,
}

impl Pending {
    /// Every changed file under `paths` that is not ignored, as `git add --all` would find them.
    pub fn find(rehearsal: &Rehearsal, overlay: &Overlay, paths: &[String]) -> Result<Self> {
        let repo = &rehearsal.repo;
        let mut files = changed_files(repo, overlay, paths)?;
        let shadow = rehearsal.shadow(overlay, &files)?;
        // This command takes paths, and rejects the setting that makes pathspecs literal.
        let ignored = shadow.repo.git("check-ignore").env("GIT_LITERAL_PATHSPECS", "0");
        let dotted = files.iter().map(|file| format!("./{file}"));
        let ignored = ignored.args(["-z", "--stdin"]).files(dotted).output()?.stdout;
        let ignored: BTreeSet<_> =
            ignored.split('\0').filter_map(|f| f.strip_prefix("./")).collect();
        files.retain(|file| !ignored.contains(file.as_str()));
        shadow.repo.refuse_filtered(&files)?;
        refuse_bulk(&repo.pack, &files)?;

        let base = rehearsal.base()?;
        let tree = rehearsal.tree(base.as_deref(), &shadow, &files)?;
        Ok(Self { files, base, tree, empty_tree: repo.git("mktree").stdout()?.trim_end().into() })
    }

    /// With no attributes, since `-diff` in a .gitattributes would hide a file's lines.
    pub fn diff(&self, rehearsal: &Rehearsal) -> Git {
        let diff = rehearsal.repo.git("diff-tree").env("GIT_ATTR_SOURCE", &self.empty_tree);
        diff.args(["-p", "-M"]).args(PLAIN_DIFF).args([self.before(), &self.tree])
    }

    fn before(&self) -> &String {
        self.base.as_ref().unwrap_or(&self.empty_tree)
    }
}

impl Commit {
    pub fn prepare(
        jail: &Jail,
        rehearsal: &Rehearsal,
        overlay: &Overlay,
        message: String,
        paths: &[String],
    ) -> Result<Self> {
        let repo = &rehearsal.repo;
        let pack = repo.pack.clone();
        let paths = repo.pathspecs(jail, paths)?;
        let branch = ready_branch(repo)?;
        if message.contains('\0') {
            refuse!("`message` has a NUL character. Leave it out.");
        }

        let pending = Pending::find(rehearsal, overlay, &paths)?;
        if *pending.before() == pending.tree {
            refuse!(
                "There is nothing to commit in {pack}. `git_action: status` shows what changed."
            );
        }
        let diff = pending.diff(rehearsal).stdout()?;
        let Pending { files, base, tree, .. } = pending;
        Ok(Self { pack, message, branch, files, base, tree, diff })
    }

    /// Fails unless the same diff would be committed.
    pub fn confirm(&self, rehearsal: &Rehearsal, overlay: &Overlay) -> Result<()> {
        if ready_branch(&rehearsal.repo)? != self.branch || rehearsal.base()? != self.base {
            let pack = &self.pack;
            return Err(PackError::Stale(format!(
                "{pack} is no longer on the commit that was shown."
            )));
        }
        let shadow = rehearsal.shadow(overlay, &self.files)?;
        self.expect_tree(&rehearsal.tree(self.base.as_deref(), &shadow, &self.files)?)
    }

    fn expect_tree(&self, tree: &str) -> Result<()> {
        if tree != self.tree {
            let pack = &self.pack;
            return Err(PackError::Stale(format!(
                "The diff of {pack} changed after it was shown."
            )));
        }
        Ok(())
    }

    pub fn rehearse(&self, rehearsal: &mut Rehearsal) {
        rehearsal.planned.push(Planned {
            tree: self.tree.clone(),
            subject: self.message.trim_start().lines().next().unwrap_or_default().into(),
            files: self.files.clone(),
        });
    }

    /// Commits from an index of its own, so whatever else the person has staged stays staged.
    pub fn apply(&self) -> Result<GitOutput> {
        let repo = Repo::open(&self.pack)?;
        let scratch = tempfile::tempdir().map_err(no_scratch)?;
        let private = repo.with("GIT_INDEX_FILE", &scratch.path().join("index"));
        private.git("read-tree").args([self.base.as_deref().unwrap_or("--empty")]).stdout()?;
        stage(&private, &self.files)?;
        self.expect_tree(private.git("write-tree").stdout()?.trim_end())?;
        stage(&repo, &self.files)?;
        let commit = private.git("commit").args(["--cleanup=whitespace", "--file=-"]);
        commit.input(&self.message).answer(MAX_STEP_CHARS)
    }

    pub fn change(&self) -> HostChange {
        let (message, diff) = (self.message.clone(), self.diff.clone());
        HostChange::Commit { pack: self.pack.to_string(), message, diff }
    }
}

/// The branch, if a plain commit can be made on it.
fn ready_branch(repo: &Repo) -> Result<String> {
    let pack = &repo.pack;
    let marks = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];
    if marks.iter().any(|mark| repo.git_dir.join(mark).exists()) {
        refuse!("{pack} is in the middle of a merge or a rebase. Ask the person to finish it.");
    }
    if repo.git("var").args(["GIT_COMMITTER_IDENT"]).line()?.is_none() {
        refuse!(
            "Git does not know who commits in {pack}. Ask the person to set user.name and \
             user.email with `git config --global`."
        );
    }
    repo.branch()
}

fn changed_files(repo: &Repo, overlay: &Overlay, paths: &[String]) -> Result<Vec<String>> {
    let args = ["--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=all", "--"];
    let status = repo.git("status").args(args).args(paths).names()?;
    // A name that ends in a slash is another repository.
    let on_disk = status.iter().filter_map(|line| line.get(3..)).filter(|f| !f.ends_with('/'));
    let is_asked = |file: &&str| {
        paths.is_empty()
            || paths.iter().any(|path| path == "." || Path::new(file).starts_with(path))
    };
    let edited = overlay.below(&repo.pack).map(|(file, _)| file).filter(is_asked);
    Ok(BTreeSet::from_iter(on_disk.chain(edited)).into_iter().map(Into::into).collect())
}

fn refuse_bulk(pack: &Place, files: &[String]) -> Result<()> {
    let root = pack.root_dir()?;
    let size =
        |file| root.symlink_metadata(format!("{pack}/{file}")).map_or(0, |found| found.len());
    if files.iter().map(size).sum::<u64>() > MAX_COMMIT_BYTES
        && let Some(largest) = files.iter().max_by_key(|file| size(file))
    {
        refuse!(
            "The files to commit are over {} MiB; the largest is {largest}. Add it to .gitignore, \
             or give `paths`.",
            MAX_COMMIT_BYTES >> 20
        );
    }
    Ok(())
}
