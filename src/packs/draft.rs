//! Tries a plan's pack steps in order, each on what the earlier ones would leave, in memory.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::disk::{Overlay, TextFile, check_lines};
use super::edit::Edit;
use super::error::{PackError, Result, refuse};
use super::git::{Commit, Push, Rehearsal};
use super::jail::{Access, Place};
use super::request::{Query, Request, Scaffold, Search};
use super::requirements::Requirements;
use super::step::{PackStep, Work};
use super::verify::Verify;
use super::{Packs, list, patch, scaffold, shift, text};

/// Each edit holds its whole file, and so does its undo record.
const MAX_PLAN_BYTES: usize = 16 << 20;
const MAX_SHIFTED_BYTES: usize = 64 << 20;

pub struct Draft {
    packs: Packs,
    files: Overlay,
    repos: BTreeMap<Place, Rehearsal>,
    bytes: usize,
    shifted_bytes: usize,
}

impl Draft {
    pub(super) fn new(packs: Packs) -> Self {
        Self {
            packs,
            files: Overlay::default(),
            repos: BTreeMap::new(),
            bytes: 0,
            shifted_bytes: 0,
        }
    }

    /// A request that is refused leaves the draft as it was.
    pub fn prepare(&mut self, request: Request) -> Result<PackStep> {
        let jail = &self.packs.jail;
        let step = PackStep(match request {
            Request::Query(query) => {
                if let Some(path) = path_of(&query) {
                    jail.readable(path)?;
                }
                Work::Query(query)
            }
            Request::Write { path, content, overwrite, create_dirs } => {
                Work::Write(self.write(&path, content, overwrite, create_dirs)?)
            }
            Request::Patch { patch, pack } => {
                check_lines("The patch", &patch)?;
                Work::Patch(patch::edits(jail, &self.files, &patch, pack.as_deref())?)
            }
            Request::Shift { path, to, overwrite } => {
                self.shift(&path, to.as_deref(), overwrite)?
            }
            Request::Reload { pack } => {
                Work::Reload(Verify::prepare(&self.files, self.pack(&pack)?)?)
            }
            Request::InstallRequirements { pack } => Work::Requirements(Requirements::prepare(
                &self.packs.python,
                &self.files,
                self.pack(&pack)?,
            )?),
            Request::Scaffold(scaffold) => self.scaffold(&scaffold)?,
            Request::Verify { pack } => {
                Work::Verify(Verify::prepare(&self.files, self.pack(&pack)?)?)
            }
            Request::Commit { pack, message, paths } => {
                self.packs.may_write_git()?;
                let pack = self.pack(&pack)?;
                let rehearsal = rehearsal(&mut self.repos, &pack)?;
                Work::Commit(Commit::prepare(jail, rehearsal, &self.files, message, &paths)?)
            }
            Request::Push { pack } => {
                self.packs.may_write_git()?;
                let pack = self.pack(&pack)?;
                Work::Push(Push::prepare(rehearsal(&mut self.repos, &pack)?)?)
            }
        });
        let size = |edit: &Edit| {
            let text = edit.after.as_ref().filter(|file| !file.is_opaque);
            edit.diff.len().max(text.map_or(0, |file| file.text.len()))
        };
        let bytes = self.bytes + step.edits().iter().map(size).sum::<usize>();
        if bytes > MAX_PLAN_BYTES {
            refuse!("A plan may edit at most {} MiB of files. Split it.", MAX_PLAN_BYTES >> 20);
        }
        self.bytes = bytes;
        self.advance(&step)?;
        Ok(step)
    }

    /// Fails if what `step` touches is not as it was when the step was prepared.
    pub(super) fn confirm(&mut self, step: &PackStep) -> Result<()> {
        let jail = &self.packs.jail;
        for edit in step.edits() {
            edit.expected(jail, &self.files)?;
        }
        match &step.0 {
            Work::Requirements(requirements) => requirements.confirm(&self.files),
            Work::Verify(verify) | Work::Reload(verify) => {
                jail.confirm(&verify.pack, Access::Write)?;
                verify.confirm(&self.files)
            }
            Work::Commit(commit) => {
                self.packs.may_write_git()?;
                jail.confirm(&commit.pack, Access::Write)?;
                commit.confirm(rehearsal(&mut self.repos, &commit.pack)?, &self.files)
            }
            Work::Push(push) => {
                self.packs.may_write_git()?;
                jail.confirm(&push.pack, Access::Write)?;
                push.confirm(rehearsal(&mut self.repos, &push.pack)?).map(drop)
            }
            Work::Query(_)
            | Work::Write(_)
            | Work::Patch(_)
            | Work::Scaffold { .. }
            | Work::Shift { .. } => Ok(()),
        }
    }

    /// Goes on as if `step` had been applied.
    pub(super) fn advance(&mut self, step: &PackStep) -> Result<()> {
        for edit in step.edits() {
            self.files.store(edit.place.clone(), edit.after.clone());
        }
        if let Work::Commit(commit) = &step.0 {
            commit.rehearse(rehearsal(&mut self.repos, &commit.pack)?);
        }
        Ok(())
    }

    fn pack(&self, name: &str) -> Result<Place> {
        let pack = self.packs.jail.pack(name, Access::Write)?;
        if !self.files.exists(&pack)? {
            return Err(list::no_such_pack(&self.packs.jail, &pack));
        }
        Ok(pack)
    }

    fn write(
        &self,
        path: &str,
        content: String,
        overwrite: bool,
        create_dirs: bool,
    ) -> Result<Edit> {
        let place = self.packs.jail.resolve(path, Access::Write)?;
        check_lines("The content", &content)?;
        if !overwrite && self.files.is_file(&place)? {
            refuse!("{place} exists already. Patch it, or pass `overwrite: true` to replace it.");
        }
        if let Some(folder) = place.parent().filter(|_| !create_dirs)
            && !self.files.is_folder(&folder)?
        {
            refuse!("There is no folder {folder}. Pass `create_dirs: true` to create it.");
        }
        let file = match self.files.load(&place)? {
            Some(old) => TextFile { text: text::restyle(&old.text, &content).into(), ..old },
            None => TextFile::new(content),
        };
        Edit::new(&self.files, place, Some(file))
    }

    fn shift(&mut self, path: &str, to: Option<&str>, overwrite: bool) -> Result<Work> {
        let jail = &self.packs.jail;
        let from = jail.resolve(path, Access::Remove)?;
        let to = to.map(|to| jail.resolve(to, Access::Write)).transpose()?;
        let (edits, bytes) = shift::edits(&self.files, &from, to.as_ref(), overwrite)?;
        edits.iter().try_for_each(|edit| jail.confirm(&edit.place, Access::Write))?;
        if self.shifted_bytes + bytes > MAX_SHIFTED_BYTES {
            refuse!("A plan may delete or move at most {} MiB. Split it.", MAX_SHIFTED_BYTES >> 20);
        }
        self.shifted_bytes += bytes;
        Ok(Work::Shift { from, edits })
    }

    fn scaffold(&self, scaffold: &Scaffold) -> Result<Work> {
        let pack = self.packs.jail.pack(&scaffold.name, Access::Write)?;
        let scaffold::NewPack { node_type, files } = scaffold::new_pack(scaffold)?;
        if self.files.exists(&pack)? {
            refuse!("The pack {pack} exists already. Choose another `name`.");
        }
        let edits = files.into_iter().map(|(path, content)| {
            Edit::new(&self.files, pack.join(path)?, Some(TextFile::new(content)))
        });
        Ok(Work::Scaffold { edits: edits.collect::<Result<_>>()?, pack, node_type })
    }
}

fn path_of(query: &Query) -> Option<&str> {
    match query {
        Query::ListFiles { pack, .. } => pack.as_deref(),
        Query::Read { path, .. } | Query::Search(Search { path, .. }) => Some(path),
        Query::Git { pack, .. } => Some(pack),
    }
}

fn rehearsal<'a>(
    repos: &'a mut BTreeMap<Place, Rehearsal>,
    pack: &Place,
) -> Result<&'a mut Rehearsal, PackError> {
    Ok(match repos.entry(pack.clone()) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(new) => new.insert(Rehearsal::new(pack)?),
    })
}
