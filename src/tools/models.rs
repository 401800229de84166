//! The tools about files: the installed models, and what changed on disk.

use futures_util::future::join_all;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Call, Caller, Nature, Output, Tool, fit};
use crate::canvas::nearest::nearest;
use crate::comfyui::Comfy;
use crate::plan::error::{ErrorKind, Result};

pub const TOOLS: &[Tool] = &[Tool::of::<ListModels>(), Tool::of::<FsChanges>()];

/// The model folders with their file counts, or one folder's files, spelt as nodes take them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListModels {
    /// Such as `checkpoints` or `loras`.
    folder: Option<String>,
    /// Words in the file name. Without `folder`, all are searched.
    q: Option<String>,
    offset: Option<usize>,
}

impl Call for ListModels {
    const NAME: &'static str = "duddy_list_models";
    const NATURE: Nature = Nature::Reads;

    async fn run(self, caller: &Caller) -> Result<Output> {
        let comfy = &caller.engine.comfy;
        let (query, offset) = (self.q.unwrap_or_default(), self.offset.unwrap_or(0));
        let (mut answer, more) = match self.folder.filter(|folder| !folder.is_empty()) {
            Some(folder) => {
                let folder = known_folder(comfy, &folder)?;
                let mut files = matching(comfy.models(folder).await?, &query);
                let more = page(&mut files, offset);
                (json!({"folder": folder, "files": files}), more)
            }
            None if query.trim().is_empty() => {
                let folders = all_folders(comfy).await?;
                let counts = folders.iter().map(|(folder, files)| (folder, files.len()));
                (json!({"folders": IndexMap::<_, _>::from_iter(counts)}), None)
            }
            None => {
                let mut found = Vec::new();
                for (folder, files) in all_folders(comfy).await? {
                    let entry = |file| json!({"folder": folder, "file": file});
                    found.extend(matching(files, &query).into_iter().map(entry));
                }
                let more = page(&mut found, offset);
                (json!({"matches": found}), more)
            }
        };
        if let Some(more) = more {
            answer["more"] = more.into();
        }
        Ok(Output::of(&answer))
    }
}

fn known_folder<'a>(comfy: &'a Comfy, name: &str) -> Result<&'a str> {
    comfy.model_folders().find(|folder| folder.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let names = nearest(name, comfy.model_folders());
        ErrorKind::NotFound.because(format!("There is no model folder of that name. {names}"))
    })
}

/// Leaves out a folder that ComfyUI fails to list, unless it fails on all.
async fn all_folders(comfy: &Comfy) -> Result<IndexMap<&str, Vec<String>>> {
    let lists = join_all(comfy.model_folders().map(|folder| comfy.models(folder))).await;
    if let (Some(Err(error)), true) = (lists.first(), lists.iter().all(|list| list.is_err())) {
        return Err(error.clone().into());
    }
    let listed = comfy.model_folders().zip(lists);
    Ok(listed.filter_map(|(folder, files)| Some((folder, files.ok()?))).collect())
}

/// The files that hold every word of `query`, whatever the letter case and the slashes.
fn matching(mut files: Vec<String>, query: &str) -> Vec<String> {
    let plain = |text: &str| text.to_lowercase().replace('\\', "/");
    let query = plain(query);
    files.retain(|file| {
        let file = plain(file);
        query.split_whitespace().all(|word| file.contains(word))
    });
    files
}

fn page(items: &mut Vec<impl serde::Serialize>, offset: usize) -> Option<String> {
    let left_out = fit::cut(items, offset, fit::BUDGET);
    let next = offset.saturating_add(items.len());
    (left_out > 0).then(|| format!("{left_out} more; narrow with q, or call with offset={next}."))
}

/// Files lately created, modified or removed in custom_nodes and the model folders, newest first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FsChanges {
    /// Default 10.
    limit: Option<usize>,
}

impl Call for FsChanges {
    const NAME: &'static str = "duddy_fs_changes";
    const NATURE: Nature = Nature::Reads;

    async fn run(self, caller: &Caller) -> Result<Output> {
        let mut changes = caller.file_changes();
        let all = changes.len();
        changes.truncate(self.limit.unwrap_or(10));
        let is_full = fit::cut(&mut changes, 0, fit::BUDGET) > 0;
        let mut answer = json!({"changes": changes});
        if all > changes.len() {
            let way = if is_full { "no more fit in one result" } else { "raise limit to see them" };
            answer["more"] = format!("{} earlier changes; {way}.", all - changes.len()).into();
        }
        Ok(Output::of(&answer))
    }
}
