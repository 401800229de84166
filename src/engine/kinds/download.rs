//! Fetches a model into one of ComfyUI's model folders.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::kind::{Job, Kind, Refusal, Setback, Trial};
use crate::canvas::nearest::nearest;
use crate::canvas::problem::{Problem, ProblemKind};
use crate::comfyui::HostFacts;
use crate::engine::fetched::{Fetched, FetchedModel};
use crate::engine::results::Outcome;
use crate::fetch::{self, Error, Format, Remote};
use crate::packs::PackPath;
use crate::plan::change::{Download, HostChange, What};
use crate::plan::outcome::Failure;
use crate::plan::review::Fraction;

/// ComfyUI and history need some room too.
const SPARE_ROOM: u64 = 100_000_000;
const REPORT_EVERY: Duration = Duration::from_millis(500);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Args {
    url: String,
    folder: String,
    name: Option<String>,
    sha256: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct DownloadModel {
    url: String,
    remote: Remote,
    model: FetchedModel,
}

#[derive(Serialize)]
struct Downloaded<'a> {
    folder: &'a str,
    file: String,
    size: u64,
    sha256: &'a str,
}

impl Args {
    /// What loaders will call the file, if that can be told without asking its host.
    pub fn file(&self) -> Option<String> {
        let name = self.given_name().or_else(|| fetch::file_name(&self.url.trim().parse().ok()?));
        Some(as_listed(PackPath::parse(&name?).ok()?.as_str()))
    }

    fn given_name(&self) -> Option<String> {
        self.name.as_deref().map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned)
    }
}

impl Kind for DownloadModel {
    const HELP: &str = "{url,folder,name?,sha256?}";

    type Args = Args;

    async fn prepare(args: &Args, trial: &mut Trial<'_>) -> Result<Self, Refusal> {
        let (engine, step) = (trial.engine, trial.step);
        let refuse =
            |cause: String| Refusal::Step(Problem::new(step, ProblemKind::InvalidValue, cause));
        let failed = |error: Error| refuse(error.to_string());
        let address = engine.settings.hosts.address(&args.url).map_err(failed)?;
        let expected =
            args.sha256.as_deref().map(|it| it.trim().to_lowercase()).filter(|it| !it.is_empty());
        if expected.as_deref().is_some_and(|hash| !fetch::is_sha256(hash)) {
            return Err(trial.invalid("`sha256` must be 64 hexadecimal digits"));
        }
        let facts = engine.comfy.facts();
        let foreseen = || folder_to_come(facts, &args.folder).filter(|_| trial.is_foreseen);
        let (folder, roots) = model_folder(facts, &args.folder)
            .or_else(|cause| foreseen().ok_or_else(|| refuse(cause)))?;
        let named = |name: &str| place(name, &roots).map_err(refuse);
        // What can be refused without the host is.
        args.given_name().or_else(|| address.file_name()).map(|name| named(&name)).transpose()?;
        address.file_name().map(|name| Format::of(&name)).transpose().map_err(failed)?;

        let known = trial.remotes.get(&step).cloned();
        let mut remote = match known {
            Some(remote) => remote,
            None => Remote::look_up(&address).await.map_err(failed)?,
        };
        trial.remotes.insert(step, remote.clone());
        let own_name = remote.name.clone().unwrap_or_default();
        let (name, path) = named(&args.given_name().unwrap_or_else(|| own_name.clone()))?;
        if Format::of(&own_name).map_err(failed)? != Format::of(&name).map_err(failed)? {
            return Err(refuse(format!("`name` must end as `{own_name}` does.")));
        }
        if let Some(found) =
            remote.sha256.as_ref().filter(|it| expected.as_ref().is_some_and(|hash| hash != *it))
        {
            let host = address.host();
            return Err(refuse(format!(
                "The file on {host} has the SHA-256 {found}, not the one given."
            )));
        }
        remote.sha256 = remote.sha256.or(expected);

        let partial = fetch::partial_path(&path, &remote);
        let directory = path.parent().unwrap_or(&path);
        let (present, (free, capacity)) =
            (length_of(&partial), fetch::room(directory).map_err(failed)?);
        let mut needed = remote.size.saturating_sub(present);
        for change in &trial.changes {
            let What::Host(HostChange::Download { download: earlier }) = &change.what else {
                continue;
            };
            if earlier.folder == folder && earlier.name.eq_ignore_ascii_case(&name) {
                return Err(
                    trial.invalid(format!("step {} fetches `{name}` already", change.step + 1))
                );
            }
            if fetch::room(Path::new(&earlier.directory)).is_ok_and(|(_, other)| other == capacity)
            {
                needed = needed.saturating_add(earlier.size.saturating_sub(earlier.present));
            }
        }
        check_room(directory, needed, free).map_err(failed)?;

        let download = Download {
            host: address.host(),
            url: address.to_string(),
            folder: folder.to_owned(),
            name: name.clone(),
            directory: directory.display().to_string(),
            size: remote.size,
            present,
            free,
        };
        trial.show(What::Host(HostChange::Download { download }));
        let base = path.ancestors().find(|it| it.is_dir()).unwrap_or(directory).to_owned();
        let model =
            FetchedModel { folder: folder.to_owned(), name, path, partial, base, stamp: None };
        Ok(Self { url: args.url.clone(), remote, model })
    }

    async fn apply(&self, job: &mut Job<'_>) -> Result<Outcome, Setback> {
        let fetched = self.fetch(job).await;
        if fetched.is_err() && !self.model.partial.exists() {
            job.engine.forget_fetched(job.plan, job.step);
        }
        fetched.map_err(|setback| setback.keeping_earlier(Outcome::default()))
    }

    fn can_be_undone(&self) -> bool {
        true
    }
}

impl DownloadModel {
    async fn fetch(&self, job: &Job<'_>) -> Result<Outcome, Setback> {
        let Self { url, remote, model: model @ FetchedModel { folder, name, path, partial, .. } } =
            self;
        let engine = job.engine;
        let address = engine.settings.hosts.address(url)?;
        if path.symlink_metadata().is_ok() {
            return Err(Error::Exists(path.clone()).into());
        }
        let (directory, present) = (path.parent().unwrap_or(path), length_of(partial));
        check_room(directory, remote.size.saturating_sub(present), fetch::room(directory)?.0)?;
        engine.keep_fetched(job.plan, job.step, Fetched::Model(model.clone())).await?;

        let meter = Mutex::new(Meter::default());
        let on_progress = |done: u64| {
            if let Some(speed) = meter.lock().ok().and_then(|mut meter| meter.read(done)) {
                job.report_fraction(Fraction {
                    done,
                    total: remote.size,
                    bytes_per_s: Some(speed),
                });
            }
        };
        let format = Format::of(name)?;
        let whole =
            fetch::download((&address, remote), format, partial, job.cancellation, &on_progress)
                .await?;
        job.check_not_stopped()?;

        let named = FetchedModel { stamp: Some(whole.stamp), ..model.clone() };
        engine.keep_fetched(job.plan, job.step, Fetched::Model(named)).await?;
        let (size, sha256) = (whole.size(), whole.sha256.clone());
        if let Err(error) = whole.rename(path) {
            engine.keep_fetched(job.plan, job.step, Fetched::Model(model.clone())).await?;
            return Err(error.into());
        }
        engine.relist(model).await;
        Ok(Outcome::of(&Downloaded { folder, file: as_listed(name), size, sha256: &sha256 }))
    }
}

/// The speed over the last few seconds.
#[derive(Default)]
struct Meter {
    last: Option<(Instant, u64)>,
    speed: f64,
}

impl Meter {
    /// Nothing while the last reading is fresh.
    fn read(&mut self, done: u64) -> Option<u64> {
        if let Some((then, before)) = self.last {
            let passed = Some(then.elapsed()).filter(|passed| *passed >= REPORT_EVERY)?;
            let now = done.saturating_sub(before) as f64 / passed.as_secs_f64();
            self.speed = if self.speed == 0.0 { now } else { 0.8 * self.speed + 0.2 * now };
        }
        self.last = Some((Instant::now(), done));
        Some(self.speed as u64)
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        match error {
            Error::Stopped => Self::Stopped,
            Error::Exists(_) | Error::Changed(_) => Self::stale(error.to_string()),
            _ => Failure::new(ProblemKind::StepFailed, error.to_string()).into(),
        }
    }
}

/// A model folder's name as ComfyUI has it, and its places on disk with the one for new files first.
pub fn model_folder<'f>(
    facts: &'f HostFacts,
    name: &str,
) -> Result<(&'f str, Vec<PathBuf>), String> {
    let name = match name.trim().trim_start_matches("models/").trim_end_matches('/') {
        "unet" => "diffusion_models",
        "clip" => "text_encoders",
        name => name,
    };
    let folders = || facts.model_folders.iter().filter(|(_, roots)| !roots.is_empty());
    let Some((folder, roots)) = folders().find(|(known, _)| known.eq_ignore_ascii_case(name))
    else {
        let names = nearest(name, folders().map(|(known, _)| known));
        return Err(format!("ComfyUI has no model folder `{name}`. {names}"));
    };
    // ComfyUI lists a folder's old name, such as `unet`, before its own.
    let mut roots = roots.clone();
    if let Some(own) = roots.iter().position(|root| *root == roots[0].with_file_name(folder)) {
        roots.swap(0, own);
    }
    Ok((folder, roots))
}

/// Where a pack will most likely put a model folder of its own.
fn folder_to_come<'n>(facts: &HostFacts, name: &'n str) -> Option<(&'n str, Vec<PathBuf>)> {
    PackPath::parse(name).ok().filter(|path| !path.is_root())?;
    Some((name, vec![facts.model_folders.values().flatten().next()?.with_file_name(name)]))
}

/// The name with forward slashes, and where the file goes.
fn place(name: &str, roots: &[PathBuf]) -> Result<(String, PathBuf), String> {
    let name = PackPath::parse(name).ok().filter(|name| !name.is_root()).ok_or(
        "`name` must be a plain file name that Windows allows too, at most with subfolders before it.",
    )?;
    Format::of(name.as_str()).map_err(|error| error.to_string())?;
    let paths: Vec<_> = roots.iter().map(|root| root.join(as_listed(name.as_str()))).collect();
    match paths.iter().find(|path| path.symlink_metadata().is_ok()) {
        Some(taken) => Err(Error::Exists(taken.clone()).to_string()),
        None => Ok((name.to_string(), paths.into_iter().next().unwrap_or_default())),
    }
}

pub fn as_listed(name: &str) -> String {
    name.replace(['/', '\\'], std::path::MAIN_SEPARATOR_STR)
}

fn length_of(file: &Path) -> u64 {
    file.metadata().map_or(0, |facts| facts.len())
}

fn check_room(folder: &Path, needed: u64, free: u64) -> Result<(), Error> {
    match needed.saturating_add(SPARE_ROOM) <= free {
        true => Ok(()),
        false => Err(Error::NoRoom { folder: folder.into(), needed, free }),
    }
}
