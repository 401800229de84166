//! Node packs on disk: reading them, and changing them as steps of a plan.
//!
//! A [`Request`] that only looks is answered by [`Packs::query`]. Any other is first tried on a
//! [`Draft`], which gives a [`PackStep`]: what will change, and what must still hold when it is
//! applied. Every path goes through `jail`. Every call blocks.

pub mod answer;
mod disk;
mod draft;
mod edit;
mod error;
mod git;
mod hunks;
mod jail;
mod list;
mod patch;
mod path;
mod process;
mod python;
mod read;
mod request;
mod requirements;
mod scaffold;
mod search;
mod shift;
mod source;
mod step;
mod text;
mod verify;
mod walk;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use self::answer::Answer;
use self::answer::{GitOutput, Patched, Scaffolded, Written};
pub use self::draft::Draft;
pub use self::edit::{Earlier, FileUndo};
use self::edit::{Edit, Reversal};
use self::error::refuse;
pub use self::error::{PackError, StepError};
use self::jail::{Access, Jail};
pub use self::path::PackPath;
use self::python::Python;
pub use self::request::{Args, Query, Request};
pub use self::step::PackStep;
use self::step::Work;
use self::walk::Glob;
use crate::canvas::problem::ProblemKind;
use crate::comfyui::HostFacts;
use crate::plan::change::{FileChange, HostChange};
use crate::plan::outcome::{Failure, UndoReport};

#[derive(Clone, Debug)]
pub struct Packs {
    jail: Arc<Jail>,
    python: Arc<Python>,
    git_writes: bool,
}

impl Packs {
    pub fn new(facts: &HostFacts, git_writes: bool) -> Self {
        let jail =
            Jail::new(facts.custom_nodes.clone(), facts.pack_dir.clone(), facts.comfy_dir.clone());
        Self { jail: jail.into(), python: Python::new(facts).into(), git_writes }
    }

    pub fn query(&self, request: &Request) -> Result<Answer, PackError> {
        match request {
            Request::Query(query) => self.look(query),
            _ => refuse!("That action changes something, so it runs only as a step of a plan."),
        }
    }

    pub fn draft(&self) -> Draft {
        Draft::new(self.clone())
    }

    /// Whether all that a plan's steps touch is still as it was when they were prepared.
    pub fn check(&self, steps: &[&PackStep]) -> Result<(), Failure> {
        let mut draft = self.draft();
        for step in steps {
            draft.confirm(step)?;
            draft.advance(step)?;
        }
        Ok(())
    }

    /// To be stored before [`Self::apply`], so that even a crash can be undone.
    pub fn undo_record(&self, step: &PackStep) -> Result<Option<FileUndo>, Failure> {
        let edits = Some(step.edits()).filter(|edits| !edits.is_empty());
        Ok(edits.map(|edits| FileUndo::record(&self.jail, edits)).transpose()?)
    }

    /// Only `verify` and a download are cut short by `stop`: nothing is ever left half changed.
    pub fn apply(&self, step: &PackStep, stop: &CancellationToken) -> Result<Answer, StepError> {
        self.draft().confirm(step)?;
        edit::apply(&self.jail, step.edits())?;
        let paths = |edits: &[Edit]| edits.iter().map(|edit| edit.place.to_string()).collect();
        Ok(match &step.0 {
            Work::Query(query) => self.look(query)?,
            Work::Write(edit) => Answer::Write(Written {
                path: self.jail.spell(&edit.place),
                bytes: edit.after.as_ref().map_or(0, |file| file.text.len()),
                created: edit.before.is_none(),
            }),
            Work::Patch(edits) => Answer::Patch(Patched {
                success: true,
                stage: "apply",
                touched: paths(edits),
                stdout: String::new(),
                stderr: String::new(),
            }),
            Work::Scaffold { pack, node_type, edits } => Answer::Scaffold(Scaffolded {
                pack: pack.to_string(),
                root: pack.absolute().display().to_string(),
                files: paths(edits),
                node_types: vec![node_type.clone()],
            }),
            Work::Shift { from, edits } => {
                shift::tidy(&self.jail, from).ok();
                Answer::Shift { touched: paths(edits) }
            }
            Work::Verify(verify) => {
                verify.run(&self.python, stop).judged(&verify.pack.to_string())?
            }
            Work::Reload(_) => {
                Err(PackError::Refused("Only the running ComfyUI can reload.".into()))?
            }
            Work::Requirements(it) => {
                Answer::Install { installed: it.install(&self.python, stop)? }
            }
            Work::Commit(commit) => succeeded("commit", commit.apply()?)?,
            Work::Push(push) => succeeded("push", push.apply()?)?,
        })
    }

    /// Takes back what is still as the steps left it. `records` are oldest first.
    pub fn undo(&self, records: &[FileUndo]) -> UndoReport {
        self.undo_leaving(records).0
    }

    /// Also gives, for each record, what is left of it in the files that have changed, and those
    /// files as they were.
    pub fn undo_leaving(&self, records: &[FileUndo]) -> (UndoReport, Vec<FileUndo>, Vec<Earlier>) {
        let reversal = Reversal::new(&self.jail, records);
        let replaced = reversal.replaced().collect();
        let (report, left) = reversal.apply(&self.jail);
        (report, left, replaced)
    }

    /// What [`Self::undo`] would change now.
    pub fn preview_undo(&self, records: &[FileUndo]) -> Vec<HostChange> {
        Reversal::new(&self.jail, records).changes().map(|file| HostChange::File { file }).collect()
    }

    /// `None` if the file is as it was.
    pub fn changed_since(&self, earlier: &Earlier) -> Option<FileChange> {
        earlier.change_since(&self.jail)
    }

    fn look(&self, query: &Query) -> Result<Answer, PackError> {
        let jail = &self.jail;
        Ok(match query {
            Query::ListFiles { pack, glob, max_entries } => {
                let glob = Glob::new(glob.as_deref())?;
                match pack {
                    Some(pack) => Answer::Files(list::files(jail, pack, &glob, *max_entries)?),
                    None => Answer::Packs(list::packs(jail, &glob, *max_entries)?),
                }
            }
            Query::Read { path, window } => Answer::Read(read::read(jail, path, *window)?),
            Query::Search(search) => Answer::Search(search::search(jail, search)?),
            Query::Git { pack, report, paths, max_chars } => {
                let pack = jail.pack(pack, Access::Read)?;
                if disk::metadata(&pack)?.is_none() {
                    return Err(list::no_such_pack(jail, &pack));
                }
                Answer::Git(git::report(jail, &pack, *report, paths, *max_chars)?)
            }
        })
    }

    fn may_write_git(&self) -> Result<(), PackError> {
        if self.git_writes { Ok(()) } else { Err(PackError::GitWritesOff) }
    }
}

fn succeeded(verb: &str, output: GitOutput) -> Result<Answer, StepError> {
    if output.success {
        return Ok(Answer::Git(output));
    }
    let said = if output.stderr.is_empty() { &output.stdout } else { &output.stderr };
    let failure =
        Failure::new(ProblemKind::StepFailed, format!("git {verb} failed: {}", said.trim()));
    Err(StepError { failure, answer: Some(Box::new(Answer::Git(output))), keeps_earlier: false })
}
