//! Imports a pack in a second start of ComfyUI, which goes no further than that.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::answer::Verdict;
use super::disk::{self, Hash, Overlay};
use super::error::{PackError, Result};
use super::jail::Place;
use super::process;
use super::walk::Walk;
use crate::comfyui::{HostFacts, Launch};

const LIMIT: Duration = Duration::from_secs(180);
const MAX_TRACEBACK_BYTES: usize = 8_000;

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

/// ComfyUI's Python, and how it was started.
#[derive(Debug)]
pub struct Python {
    program: PathBuf,
    main: PathBuf,
    launch: Launch,
}

#[derive(Serialize)]
struct Job<'a> {
    main: &'a Path,
    arguments: &'a [String],
    pack: &'a Path,
    scratch: &'a Path,
    report: &'a Path,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Report {
    NodeTypes(Vec<String>),
    Traceback(String),
}

impl Python {
    pub fn new(facts: &HostFacts) -> Self {
        let main = facts.comfy_dir.join("main.py");
        Self { program: facts.python.clone(), main, launch: facts.launch.clone() }
    }

    pub fn import(&self, pack: &Place, stop: &CancellationToken) -> Verdict {
        let report = self.probe(pack, stop).unwrap_or_else(|cause| {
            Report::Traceback(format!("Cannot finish {}: {cause}.", self.program.display()))
        });
        match report {
            Report::NodeTypes(node_types) => Verdict { success: true, node_types, traceback: None },
            Report::Traceback(whole) => {
                let start =
                    whole.ceil_char_boundary(whole.len().saturating_sub(MAX_TRACEBACK_BYTES));
                let traceback = Some(whole[start..].trim_end().into());
                Verdict { success: false, node_types: Vec::new(), traceback }
            }
        }
    }

    fn probe(&self, pack: &Place, stop: &CancellationToken) -> std::io::Result<Report> {
        let scratch = tempfile::tempdir()?;
        let report = scratch.path().join("report.json");
        let Launch { flags, arguments, folder } = &self.launch;
        let (main, pack) = (&self.main, &pack.absolute());
        let job = Job { main, arguments, pack, scratch: scratch.path(), report: &report };
        let mut command = Command::new(&self.program);
        command.args(flags).current_dir(folder).env("PYTHONIOENCODING", "utf-8");
        // `-B` leaves no __pycache__ in the pack.
        command.args(["-B", "-c", include_str!("probe.py")]);
        let output = process::run(&mut command, &serde_json::to_vec(&job)?, LIMIT, stop)?;
        Ok(match std::fs::read(report) {
            Ok(report) => serde_json::from_slice(&report)?,
            Err(_) => Report::Traceback(format!(
                "{}\nPython ended before the import did ({}).",
                output.stderr.trim_end(),
                output.status
            )),
        })
    }
}
