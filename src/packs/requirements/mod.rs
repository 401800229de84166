//! Installs a pack's `requirements.txt`: exactly the wheels that were shown.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::disk::{Hash, Overlay};
use super::error::{PackError, Result, refuse};
use super::git::{no_scratch, without_credentials};
use super::jail::Place;
use super::process;
use super::python::Python;
use super::text::{self, BOM};
use crate::plan::change::{HostChange, Package};

const RESOLVE_LIMIT: Duration = Duration::from_secs(180);
const INSTALL_LIMIT: Duration = Duration::from_secs(3600);
const COMMON: [&str; 4] = ["--only-binary", ":all:", "--no-input", "--disable-pip-version-check"];
const MAX_SAID_LINES: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requirements {
    pub pack: Place,
    file: Hash,
    wheels: Vec<Wheel>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Wheel {
    package: Package,
    sha256: Option<String>,
}

impl Requirements {
    pub fn prepare(python: &Python, files: &Overlay, pack: Place) -> Result<Self> {
        let text = load(files, &pack)?;
        let wanted = plain_lines(&pack, &text)?;
        let wheels = if wanted.is_empty() { Vec::new() } else { resolve(python, &wanted)? };
        Ok(Self { pack, file: Hash::of(text), wheels })
    }

    pub fn confirm(&self, files: &Overlay) -> Result<()> {
        if Hash::of(load(files, &self.pack)?) != self.file {
            let changed =
                format!("{}/requirements.txt changed after the plan was proposed.", self.pack);
            return Err(PackError::Stale(changed));
        }
        Ok(())
    }

    pub fn change(&self) -> HostChange {
        HostChange::Requirements { pack: self.pack.to_string(), packages: self.packages() }
    }

    /// `stop` ends the download, but not the install that follows it.
    pub fn install(&self, python: &Python, stop: &CancellationToken) -> Result<Vec<Package>> {
        if self.wheels.is_empty() {
            return Ok(Vec::new());
        }
        let scratch = tempfile::tempdir().map_err(no_scratch)?;
        // Pip takes a hash for every wheel, or for none.
        let has_hashes = self.wheels.iter().all(|wheel| wheel.sha256.is_some());
        let pins = self.wheels.iter().map(|Wheel { package, sha256 }| {
            let hash =
                sha256.iter().filter(|_| has_hashes).map(|it| format!(" --hash=sha256:{it}"));
            format!("{}=={}{}", package.name, package.version, String::from_iter(hash))
        });
        let (list, folder) =
            (write_list(scratch.path(), &Vec::from_iter(pins))?, scratch.path().join("wheels"));
        let pip = |verb: &str| {
            let mut command = python.command();
            command.current_dir(scratch.path()).args(["-m", "pip", verb, "--no-deps", "-r"]);
            command.arg(&list).args(COMMON);
            command
        };
        run(pip("download").arg("--dest").arg(&folder), INSTALL_LIMIT, stop)?;
        run(
            pip("install").args(["--no-index", "--find-links"]).arg(&folder),
            INSTALL_LIMIT,
            &CancellationToken::new(),
        )?;
        Ok(self.packages())
    }

    fn packages(&self) -> Vec<Package> {
        self.wheels.iter().map(|wheel| wheel.package.clone()).collect()
    }
}

fn load(files: &Overlay, pack: &Place) -> Result<String> {
    match files.load(&pack.join("requirements.txt")?)? {
        Some(file) => Ok(file.text.to_string()),
        None => refuse!("{pack} has no requirements.txt."),
    }
}

/// Only names, versions and markers. Pip reads this before anyone has approved it, so it must not
/// say where to look.
fn plain_lines(pack: &Place, text: &str) -> Result<Vec<String>> {
    let joined = text.trim_start_matches(BOM).replace("\r\n", "\n").replace("\\\n", " ");
    let lines = joined.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    let lines = Vec::from_iter(lines.filter(|line| !line.is_empty()).map(str::to_owned));
    let is_plain = |line: &&String| {
        let is_allowed =
            |c: char| c.is_ascii_alphanumeric() || " \t._-[],<>=!~*+();'\"".contains(c);
        line.starts_with(|c: char| c.is_ascii_alphanumeric())
            && line.chars().all(is_allowed)
            && !line.split_whitespace().any(|word| word.starts_with('-'))
    };
    if let Some(line) = lines.iter().find(|line| !is_plain(line)) {
        refuse!(
            "{pack}/requirements.txt has the line {:?}. Duddy installs only named packages, from the \
             index that pip is set up with: no URLs, paths or options. Ask the person to run pip.",
            text::head(&without_credentials(line), 200)
        );
    }
    Ok(lines)
}

fn resolve(python: &Python, wanted: &[String]) -> Result<Vec<Wheel>> {
    let scratch = tempfile::tempdir().map_err(no_scratch)?;
    let list = write_list(scratch.path(), wanted)?;
    let mut command = python.command();
    command.current_dir(scratch.path()).args(["-c", include_str!("resolve.py")]);
    command.arg(scratch.path()).arg("-r").arg(list).args(COMMON);
    run(&mut command, RESOLVE_LIMIT, &CancellationToken::new())?;
    let wheels = std::fs::read(scratch.path().join("wheels.json")).map_err(no_scratch)?;
    serde_json::from_slice(&wheels).map_err(PackError::cannot("read", "what pip would install"))
}

fn write_list(folder: &Path, lines: &[String]) -> Result<std::path::PathBuf> {
    let path = folder.join("requirements.txt");
    std::fs::write(&path, lines.join("\n")).map(|()| path).map_err(no_scratch)
}

fn run(command: &mut Command, limit: Duration, stop: &CancellationToken) -> Result<()> {
    let output =
        process::run(command, b"", limit, stop).map_err(PackError::cannot("finish", "pip"))?;
    if output.status.success() {
        return Ok(());
    } else if output.stderr.contains("No module named pip") {
        refuse!("ComfyUI's Python has no pip. Ask the person to install the requirements.");
    }
    let conflict = output.stdout.split_once("The conflict is caused by:").map(|(_, rest)| rest);
    let causes = conflict.and_then(|rest| rest.trim().split("\n\n").next()).unwrap_or_default();
    if causes.contains("(constraint) torch") {
        refuse!(
            "These requirements would replace PyTorch, which Duddy never does: {}. Loosen them, or \
             ask the person.",
            Vec::from_iter(causes.lines().map(str::trim)).join("; ")
        );
    }
    let said = Vec::from_iter(
        causes.lines().chain(output.stderr.lines()).map(|it| text::head(it.trim(), 300)),
    );
    let end = said[said.len().saturating_sub(MAX_SAID_LINES)..].join("\n");
    refuse!(
        "pip failed. Duddy installs only wheels, so a package that has none is not found.\n{}",
        without_credentials(&end)
    )
}
