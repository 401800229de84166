//! Has ComfyUI-Manager install a node pack, under its own security rules.

use serde::{Deserialize, Serialize};

use super::kind::{Job, Kind, Refusal, Setback, Trial};
use crate::canvas::problem::{Problem, ProblemKind};
use crate::comfyui::{CORE, Installed, Listed, Verdict};
use crate::engine::Engine;
use crate::engine::claims::Resource;
use crate::engine::fetched::{Fetched, FetchedPack, code_in};
use crate::engine::results::{Outcome, Sequel};
use crate::plan::change::{HostChange, What, pack_of};
use crate::plan::error::Error;
use crate::plan::outcome::Failure;

/// The head of the pack's repository.
const NIGHTLY: &str = "nightly";
const FORBIDDEN: &str = "ComfyUI-Manager's security rules forbid installing packs here. It needs a \
    security_level below strong in user/__manager/config.ini, and either a ComfyUI that listens on \
    this machine only or network_mode = personal_cloud. That is for the person to decide.";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Args {
    id: String,
    version: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct InstallPack {
    id: String,
    version: String,
    repository: String,
    names: Vec<String>,
}

#[derive(Serialize)]
struct Answer {
    installed: String,
    version: Option<String>,
    restart_needed: &'static str,
}

impl Kind for InstallPack {
    const HELP: &str = "{id,version?}";

    type Args = Args;

    async fn prepare(Args { id, version }: &Args, trial: &mut Trial<'_>) -> Result<Self, Refusal> {
        let step = trial.step;
        let refuse =
            |cause: String| Refusal::Step(Problem::new(step, ProblemKind::InvalidValue, cause));
        if id == CORE {
            return Err(refuse(format!(
                "`{CORE}` is ComfyUI itself. Ask the person to update it."
            )));
        }
        let manager = trial.engine.comfy.manager();
        let installed = manager.installed().await.map_err(|error| refuse(error.to_string()))?;
        let directory = manager.directory().await.map_err(Error::from)?;
        let pack = directory.find(id).map_err(|error| refuse(error.to_string()))?;
        if let Some(obstacle) = obstacle(trial.engine, &installed, &pack.names()) {
            return Err(refuse(obstacle));
        }
        let is_twin = |what: &What| matches!(what, What::Host(HostChange::Install { id, .. }) if *id == pack.id);
        if trial.changes.iter().any(|change| is_twin(&change.what)) {
            return Err(trial.invalid(format!("an earlier step installs {} already", pack.id)));
        }
        let version = version_of(&pack, version.as_deref()).map_err(refuse)?;
        let (names, Listed { id, repository, .. }) = (pack.names().map(str::to_owned).into(), pack);
        let shown = HostChange::Install {
            id: id.clone(),
            version: version.clone(),
            repository: repository.clone(),
        };
        trial.show(What::Host(shown));
        Ok(Self { id, version, repository, names })
    }

    async fn apply(&self, job: &mut Job<'_>) -> Result<Outcome, Setback> {
        self.install(job).await.map_err(|setback| setback.keeping_earlier(Outcome::default()))
    }

    fn packs(&self) -> Vec<Resource> {
        vec![Resource::Pack(pack_of(&self.id))]
    }

    fn can_be_undone(&self) -> bool {
        true
    }
}

impl InstallPack {
    async fn install(&self, job: &Job<'_>) -> Result<Outcome, Setback> {
        let (engine, manager) = (job.engine, job.engine.comfy.manager());
        let names = Vec::from_iter(self.names.iter().map(String::as_str));
        if let Some(obstacle) =
            obstacle(engine, &manager.installed().await.map_err(Error::from)?, &names)
        {
            return Err(Setback::stale(obstacle));
        }
        let now = manager.directory().await.map_err(Error::from)?.find(&self.id);
        if !now.is_ok_and(|now| now.repository == self.repository) {
            return Err(Setback::stale(
                "Manager no longer lists the pack as it was shown. Propose it again.",
            ));
        }
        let mut pack = FetchedPack { id: self.id.clone(), names: self.names.clone(), code: None };
        engine.keep_fetched(job.plan, job.step, Fetched::Pack(pack.clone())).await?;
        // Manager cannot be stopped in a task. It goes on by itself, and Undo then uninstalls.
        let verdict = job.unless_stopped(manager.install(&self.id, &self.version)).await?;

        let installed = manager.installed().await.map_err(Error::from)?;
        let installed = installed.into_iter().find(|it| it.is_one_of(&names));
        let roots = &engine.comfy.facts().custom_nodes;
        let folder = installed.as_ref().and_then(|pack| {
            roots.iter().map(|root| root.join(&pack.folder)).find(|folder| folder.exists())
        });
        match folder {
            Some(folder) => {
                pack.code =
                    Some(engine.with_packs(move |_| (folder.clone(), code_in(&folder))).await);
                engine.keep_fetched(job.plan, job.step, Fetched::Pack(pack)).await?;
            }
            None => engine.forget_fetched(job.plan, job.step),
        }
        let cause = match (verdict.map_err(Error::from)?, installed) {
            (Verdict::Done, Some(Installed { folder, ver, .. })) => {
                let advice =
                    "ComfyUI must restart to load it: propose a plan with a `restart` step.";
                let answer = Answer { installed: folder, version: ver, restart_needed: advice };
                return Ok(Outcome::of(&answer).then(Sequel::Advice(advice.into())));
            }
            (Verdict::Done, None) => {
                "ComfyUI-Manager reports success, but does not list the pack.".into()
            }
            (Verdict::Forbidden, _) => FORBIDDEN.into(),
            (Verdict::Failed(cause), _) => format!(
                "ComfyUI-Manager could not install {}: {}. duddy_get_logs has more.",
                self.id,
                engine.comfy.mask(cause.trim().trim_end_matches('.')),
            ),
        };
        Err(Failure::new(ProblemKind::StepFailed, cause).into())
    }
}

/// Why a pack must not be installed: undo would take the person's own copy with it.
pub fn obstacle(engine: &Engine, installed: &[Installed], names: &[&str]) -> Option<String> {
    let is_named = |folder: &String| names.iter().any(|name| name.eq_ignore_ascii_case(folder));
    let roots = engine.comfy.facts().custom_nodes.iter();
    let entries = roots.flat_map(|root| root.read_dir().into_iter().flatten().flatten());
    let unlisted =
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).find(is_named);
    let folder = match installed.iter().find(|pack| pack.is_one_of(names)) {
        Some(Installed { enabled: false, folder, .. }) => {
            return Some(format!(
                "{folder} is installed but disabled. Ask the person to enable it in Manager."
            ));
        }
        Some(pack) => pack.folder.clone(),
        None => unlisted?,
    };
    Some(match engine.comfy.pack_loaded(&folder) {
        true => format!(
            "{folder} is installed already. If it lacks a type, ask the person to update it."
        ),
        false => format!(
            "{folder} is installed, but not loaded. Restart, or see duddy_get_logs for why."
        ),
    })
}

/// The very version that Manager is to take, so that the toast can name it.
fn version_of(pack: &Listed, asked: Option<&str>) -> Result<String, String> {
    let is_release = |version: &str| {
        version.starts_with(|first: char| first.is_ascii_digit())
            && version.contains('.')
            && version.chars().all(|it| it.is_ascii_alphanumeric() || ".-+".contains(it))
    };
    match (asked.map(|it| it.trim().trim_start_matches('v')).unwrap_or_default(), &pack.latest) {
        ("" | "latest", Some(latest)) => Ok(latest.clone()),
        ("" | "latest" | NIGHTLY, _) => Ok(NIGHTLY.into()),
        (version, Some(_)) if is_release(version) => Ok(version.into()),
        (_, Some(latest)) => {
            Err(format!("`version` must be a release such as {latest}, or {NIGHTLY}."))
        }
        (_, None) => Err(format!("Manager knows no releases of {}. Leave `version` out.", pack.id)),
    }
}
