//! Imports a pack in a second start of ComfyUI, which goes no further than that.

mod scripts;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::answer::{Answer, Verdict};
use super::disk::{self, Hash, Overlay};
use super::error::{PackError, Result, StepError};
use super::jail::Place;
use super::process;
use super::python::Python;
use super::walk::Walk;
use crate::canvas::problem::ProblemKind;
use crate::plan::outcome::Failure;

const LIMIT: Duration = Duration::from_secs(180);
const MAX_TRACEBACK_BYTES: usize = 8_000;
const MAX_PROBLEMS: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verify {
    pub pack: Place,
    /// Of the pack's Python files: approval is for this code, not for what is written later.
    code: Hash,
}

impl Verify {
    pub fn prepare(files: &Overlay, pack: Place) -> Result<Self> {
        Ok(Self { code: hash_code(files, &pack)?, pack })
    }

    pub fn run(&self, python: &Python, stop: &CancellationToken) -> Verdict {
        let Report { node_types, mut problems, mut warnings, script_folders, traceback } =
            probe(python, &self.pack, stop).unwrap_or_else(|cause| Report {
                traceback: Some(format!("Cannot finish {}: {cause}.", python.program.display())),
                ..Report::default()
            });
        let folders = script_folders.iter().filter_map(|folder| self.pack.join(folder).ok());
        problems.extend(folders.flat_map(|folder| scripts::problems(&folder)));
        let traceback = traceback.map(|whole| {
            let start = whole.ceil_char_boundary(whole.len().saturating_sub(MAX_TRACEBACK_BYTES));
            whole[start..].trim_end().into()
        });
        warnings.truncate(MAX_PROBLEMS);
        Verdict { success: true, node_types, traceback, problems, warnings }
    }

    pub fn confirm(&self, files: &Overlay) -> Result<()> {
        if hash_code(files, &self.pack)? != self.code {
            let changed = format!("The code of {} changed after the plan was proposed.", self.pack);
            return Err(PackError::Stale(changed));
        }
        Ok(())
    }
}

fn hash_code(files: &Overlay, pack: &Place) -> Result<Hash> {
    let is_code = |path: &str| path.is_empty() || path.to_lowercase().ends_with(".py");
    let hash = |file: std::io::Result<cap_std::fs::File>| {
        let mut bytes = Vec::new();
        let read = file.and_then(|mut file| file.read_to_end(&mut bytes));
        read.map(|_| Hash::of(bytes)).map_err(PackError::cannot("read the code of", pack))
    };
    let mut hashes = BTreeMap::new();
    if disk::metadata(pack)?.is_some_and(|found| found.is_dir()) {
        for entry in Walk::new(pack, |name| !name.starts_with('.'))? {
            if entry.kind.is_file() && is_code(&entry.path) {
                hashes.insert(entry.path.clone(), hash(entry.open())?);
            }
        }
    } else if let Some((file, _)) = disk::open(pack)? {
        hashes.insert(String::new(), hash(Ok(file))?);
    }
    let is_walked = |path: &str| {
        let mut folders = path.rsplit('/').skip(1);
        folders.all(|name| !name.starts_with('.') && !super::walk::is_skipped(name))
    };
    for (path, file) in files.below(pack).filter(|(path, _)| is_code(path) && is_walked(path)) {
        match Hash::of_file(file) {
            Some(hash) => hashes.insert(path.into(), hash),
            None => hashes.remove(path),
        };
    }
    let listing = hashes.iter().flat_map(|(path, hash)| [path, "\0", hash.as_str(), "\0"]);
    Ok(Hash::of(String::from_iter(listing)))
}

#[derive(Serialize)]
struct Job<'a> {
    main: &'a Path,
    arguments: &'a [String],
    pack: &'a Path,
    scratch: &'a Path,
    report: &'a Path,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Report {
    node_types: Vec<String>,
    problems: Vec<String>,
    warnings: Vec<String>,
    /// Relative to the pack.
    script_folders: Vec<String>,
    traceback: Option<String>,
}

fn probe(python: &Python, pack: &Place, stop: &CancellationToken) -> std::io::Result<Report> {
    let scratch = tempfile::tempdir()?;
    let report = scratch.path().join("report.json");
    let (main, arguments, pack) = (&python.main, &python.launch.arguments, &pack.absolute());
    let job = Job { main, arguments, pack, scratch: scratch.path(), report: &report };
    let mut command = python.command();
    // `-B` leaves no __pycache__ in the pack.
    command.args(["-B", "-c", include_str!("probe.py")]);
    let output = process::run(&mut command, &serde_json::to_vec(&job)?, LIMIT, stop)?;
    let Ok(report) = std::fs::read(report) else {
        let (said, status) = (output.stderr.trim_end(), output.status);
        let traceback = Some(format!("{said}\nPython ended before the import did ({status})."));
        return Ok(Report { traceback, ..Report::default() });
    };
    Ok(serde_json::from_slice(&report)?)
}

impl Verdict {
    /// A pack that does not pass fails its step.
    pub fn judged(mut self, pack: &str) -> Result<Answer, StepError> {
        let cause = self.traceback.as_deref().and_then(|text| text.lines().last());
        let message = match (cause, &self.problems[..]) {
            (Some(cause), _) => {
                format!("{pack} does not import: {cause}. The step's result has the traceback.")
            }
            (None, [first, ..]) => {
                let count = self.problems.len();
                format!(
                    "{pack} imports, but has {count} problem(s), which the step's result lists. {first}"
                )
            }
            (None, []) => return Ok(Answer::Verify(self)),
        };
        self.success = false;
        self.problems.truncate(MAX_PROBLEMS);
        Err(StepError {
            failure: Failure::new(ProblemKind::StepFailed, message),
            answer: Some(Box::new(Answer::Verify(self))),
            keeps_earlier: true,
        })
    }
}
