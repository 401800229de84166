//! Saves the workflow that is shown, as ComfyUI's Save and Save As do. The tab stays the same one.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::kind::{Job, Kind, Refusal, Setback, Trial};
use crate::engine::files::placed::digest_at;
use crate::engine::files::saved::file_named;
use crate::engine::page::frames::{Reply, Request};
use crate::engine::results::Outcome;
use crate::plan::change::{HostChange, What};
use crate::plan::filing::{Act, Filing, Placed};
use crate::plan::lenient;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Args {
    name: Option<String>,
    #[serde(default, deserialize_with = "lenient::number")]
    overwrite: bool,
}

#[derive(Serialize, Deserialize)]
pub struct SaveWorkflow {
    file: String,
    path: PathBuf,
    /// The digest of the file that it replaces.
    replaced: Option<String>,
}

impl Kind for SaveWorkflow {
    const HELP: &str = "{name?, overwrite?}";
    const ON_PAGE: bool = true;

    type Args = Args;

    async fn prepare(args: &Args, trial: &mut Trial<'_>) -> Result<Self, Refusal> {
        let shelf = trial.engine.shelf(trial.sight.map(|sight| &sight.page)).await;
        let handle = trial.sight.map(|sight| &sight.workflow.handle);
        let earlier =
            Vec::from_iter(trial.changes.iter().filter_map(|change| match &change.what {
                What::Host(HostChange::Filing { filing }) if filing.act != Act::Read => {
                    Some(filing)
                }
                _ => None,
            }));
        let tab = shelf.tabs.iter().find(|tab| tab.handle.as_ref() == handle);
        let own =
            earlier.last().map(|it| &it.file).or(tab.filter(|it| it.is_saved).map(|it| &it.file));
        let own = own.filter(|file| !file.is_empty());
        let file = match (args.name.as_deref().filter(|name| !name.trim().is_empty()), own) {
            (Some(name), _) => file_named(name).map_err(|lack| trial.lacking(lack))?,
            (None, Some(own)) => own.clone(),
            (None, None) => {
                return Err(trial.invalid("`name` is needed: this workflow has no file yet"));
            }
        };
        let (path, is_own) = (shelf.path_of(&file), own == Some(&file));
        let replaced = digest_at(&path).await;
        let is_other = |other: &&_| !is_own && tab.is_none_or(|tab| !std::ptr::eq(tab, *other));
        let fault = if earlier.iter().any(|it| it.act != Act::Open && it.file == file) {
            "is saved by an earlier step. Save it once, after the last edit"
        } else if shelf.tab(&file).filter(is_other).is_some_and(|it| it.is_modified || !it.is_saved)
        {
            "is the name of another tab, which has unsaved work. Use another name"
        } else if replaced.is_some() && !is_own && !args.overwrite {
            "is there already. Use another name, or `overwrite: true` if the person wants it replaced"
        } else {
            let filing =
                Filing::new(if replaced.is_some() { Act::Replace } else { Act::Save }, &file);
            trial.show(What::Host(HostChange::Filing {
                filing: Filing { digest: replaced.clone(), ..filing },
            }));
            return Ok(Self { file, path, replaced });
        };
        Err(trial.invalid(format!("`{file}` {fault}")))
    }

    async fn apply(&self, job: &mut Job<'_>) -> Result<Outcome, Setback> {
        let (engine, (page, workflow)) = (job.engine, job.place.ok_or(Setback::NotShown)?);
        let (Self { file, path, replaced }, replaces) = (self, self.replaced.is_some());
        let tabs = engine.shelf(Some(page)).await.tabs;
        let tab = tabs.into_iter().find(|tab| tab.handle.as_ref() == Some(workflow));
        let text = tokio::fs::read_to_string(path).await.ok();
        if digest_at(path).await != *replaced || text.is_some() != replaces {
            return Err(Setback::stale(format!(
                "`{file}` changed after the proposal. Propose it again."
            )));
        }
        let tab = Some(tab.ok_or(Setback::NotShown)?);
        let placed = Placed { file: file.clone(), path: path.clone(), digest: None, replaces, tab };
        job.check_not_stopped()?;
        engine
            .shared
            .read(|state| state.history.keep_replaced(job.plan, job.step, text.as_deref()));
        let saving = async {
            engine.keep_placed(job.plan, job.step, placed.clone()).await?;
            engine.ask(page, Request::Save { plan_id: job.plan, workflow, file, replaces }).await
        };
        let (reply, digest) = (saving.await, digest_at(path).await);
        if digest == *replaced && !matches!(reply, Ok(Reply::Finished)) {
            engine.forget_placed(job.plan, job.step);
        } else {
            engine.keep_placed(job.plan, job.step, Placed { digest, ..placed }).await.ok();
        }
        match reply? {
            Reply::Finished => Ok(Outcome::of(&json!({"file": file}))),
            Reply::NotShown => Err(Setback::NotShown),
            other => Err(other.into_error().into()),
        }
    }

    fn can_be_undone(&self) -> bool {
        true
    }
}
