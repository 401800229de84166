//! What a workflow lacks here, where each thing can be had, and the steps that would fetch it.

use futures_util::future::join_all;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::Engine;
use super::kinds::download::{as_listed, model_folder};
use super::kinds::install::obstacle;
use crate::canvas::graph::Canvas;
use crate::canvas::needs::{Holder, Loader, Model, ModelSource, Needs, Provenance};
use crate::comfyui::CORE;
use crate::fetch::{Format, is_sha256};

/// Of each list. A result must stay small, and the rest shows once these are there.
const MOST_LISTED: usize = 12;

/// The folders of ComfyUI's own loaders, by type or by input without `_name`, for when a list is empty and so cannot tell.
const USUAL_FOLDERS: &[(&str, &str)] = &[
    ("CLIPVisionLoader", "clip_vision"),
    ("UpscaleModelLoader", "upscale_models"),
    ("ckpt", "checkpoints"),
    ("clip", "text_encoders"),
    ("control_net", "controlnet"),
    ("lora", "loras"),
    ("style_model", "style_models"),
    ("unet", "diffusion_models"),
    ("vae", "vae"),
];

#[derive(Default, Serialize)]
pub struct Missing {
    pub packs: Vec<Pack>,
    pub models: Vec<MissingModel>,
    pub inputs: Vec<String>,
    steps: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    more: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Pack {
    /// Null for the types whose pack nobody knows.
    pub id: Option<String>,
    /// That the workflow was saved with.
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    pub types: Vec<String>,
    /// Other packs with types of these names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    also_in: Vec<String>,
    /// Why no step installs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

#[derive(Serialize)]
pub struct MissingModel {
    pub name: String,
    folder: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    /// What seems to be the same model.
    #[serde(skip_serializing_if = "Option::is_none")]
    installed_as: Option<String>,
    /// Why no step fetches it.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

/// How steps can name the workflow's nodes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    ById,
    ByImportedRef,
    /// They are on no canvas.
    NotAtAll,
}

impl Missing {
    pub fn is_empty(&self) -> bool {
        self.packs.is_empty() && self.models.is_empty() && self.inputs.is_empty()
    }
}

impl Engine {
    /// What is lacking may have come since the catalog was read, so ComfyUI is asked about it again.
    pub async fn needs(&self, canvas: &Canvas, sources: &[ModelSource]) -> Needs {
        let Ok(catalog) = self.comfy.catalog().await else { return Needs::default() };
        let needs = Needs::of(canvas, &catalog, sources);
        if needs.doubted_types.is_empty() {
            return needs;
        }
        Needs::of(
            canvas,
            &*self.comfy.refresh_types(&Vec::from_iter(needs.doubted_types)).await,
            sources,
        )
    }

    /// Asks no other host.
    pub async fn missing(&self, needs: &Needs, naming: Naming) -> Missing {
        let mut missing =
            Missing { inputs: needs.inputs.iter().cloned().collect(), ..Missing::default() };
        self.find_packs(&needs.types, &mut missing).await;
        let restarts = !missing.steps.is_empty();
        missing.steps.extend(restarts.then(|| json!({"kind": "restart", "args": {}})));

        let folders =
            Vec::from_iter(self.comfy.model_folders().filter(|_| !needs.models.is_empty()));
        let lists = join_all(folders.iter().map(|folder| self.comfy.models(folder))).await;
        let installed: IndexMap<_, _> =
            folders.into_iter().zip(lists.into_iter().map(Result::unwrap_or_default)).collect();
        let (mut choices, mut left_out) = (Vec::new(), 0);
        for (name, model) in &needs.models {
            let Some((entry, download, file)) = self.find_model(name, needs, &installed, restarts)
            else {
                continue;
            };
            if missing.models.len() == MOST_LISTED {
                left_out += 1;
                continue;
            }
            let file = file.filter(|file| file != name);
            choices
                .extend(model.holders.iter().filter_map(|it| choice(it, file.as_deref()?, naming)));
            missing.steps.extend(download);
            missing.models.push(entry);
        }
        missing.steps.extend(choices);

        left_out += missing.inputs.len().saturating_sub(MOST_LISTED);
        missing.inputs.truncate(MOST_LISTED);
        missing.more =
            (left_out > 0).then(|| format!("{left_out} more files show once these are there."));
        missing
    }

    /// A node's own word counts first, and Manager is asked about the others.
    async fn find_packs(&self, types: &IndexMap<String, Provenance>, missing: &mut Missing) {
        if types.is_empty() {
            return;
        }
        let manager = self.comfy.manager();
        let (installed, directory) =
            (manager.installed().await, manager.directory().await.unwrap_or_default());
        let is_vague = |it: &Provenance| {
            it.pack.as_ref().is_none_or(|id| id != CORE && directory.find(id).is_err())
        };
        let vague = Vec::from_iter(
            types.iter().filter(|(_, it)| is_vague(it)).map(|(name, _)| name.as_str()),
        );
        let candidates = match installed.is_ok() && !vague.is_empty() {
            true => manager.packs_with(&vague, &directory).await.unwrap_or_default(),
            false => Vec::new(),
        };
        let candidates: IndexMap<_, _> = vague.into_iter().zip(candidates).collect();

        // By what Manager calls it, so that two names for one pack make one entry.
        let mut packs = IndexMap::<Option<String>, Pack>::new();
        let identity =
            |id: &String| directory.find(id).map_or_else(|_| id.to_lowercase(), |pack| pack.id);
        let mut types = Vec::from_iter(types);
        types.sort_by_key(|(name, _)| candidates.get(name.as_str()).map_or(0, Vec::len));
        for (name, Provenance { pack, version }) in types {
            let candidates = candidates.get(name.as_str()).map_or(&[][..], Vec::as_slice);
            let needed_anyway =
                candidates.iter().find(|id| packs.contains_key(&Some(identity(id))));
            let guess = needed_anyway.or(candidates.first());
            // A pack of another name is no stand-in for the one that the node names.
            let named = |id: &&String| {
                candidates.iter().find(|it| it.to_lowercase().ends_with(&id.to_lowercase()))
            };
            let id = pack.as_ref().map(|id| named(&id).unwrap_or(id)).or(guess);
            let entry = packs
                .entry(id.map(identity))
                .or_insert_with(|| Pack { id: id.cloned(), ..Pack::default() });
            entry.version = entry.version.take().or_else(|| version.clone());
            entry.types.push(name.clone());
            let others =
                candidates.iter().filter(|other| Some(*other) != id && needed_anyway.is_none());
            for other in others.take(3) {
                if !entry.also_in.contains(other) && entry.also_in.len() < 3 {
                    entry.also_in.push(other.clone());
                }
            }
        }

        for mut pack in packs.into_values() {
            pack.note = match (pack.id.as_deref(), &installed) {
                (Some(CORE), _) => {
                    Some("These come with a newer ComfyUI. Ask the person to update it.".into())
                }
                (_, Err(error)) => Some(error.to_string()),
                (None, _) => Some("Neither the workflow nor Manager knows their pack.".into()),
                (Some(id), Ok(installed)) => match directory.find(id) {
                    Ok(listed) => obstacle(self, installed, &listed.names()),
                    Err(unlisted) => {
                        obstacle(self, installed, &[id]).or(Some(unlisted.to_string()))
                    }
                },
            };
            match &pack.note {
                None => {
                    missing.steps.push(json!({"kind": "install_pack", "args": {"id": pack.id}}))
                }
                // It is the same for all.
                Some(_)
                    if installed.is_err()
                        && missing.packs.iter().any(|it| it.note == pack.note) =>
                {
                    pack.note = None
                }
                Some(_) => {}
            }
            missing.packs.push(pack);
        }
    }

    /// Its entry, the step that fetches it, and what its loader will then call it. Nothing if it is there.
    fn find_model(
        &self,
        name: &str,
        needs: &Needs,
        installed: &IndexMap<&str, Vec<String>>,
        restarts: bool,
    ) -> Option<(MissingModel, Option<Value>, Option<String>)> {
        let (facts, Model { source, loader, .. }) = (self.comfy.facts(), &needs.models[name]);
        let named =
            source.as_ref().and_then(|it| it.directory.as_deref()).filter(|it| !it.is_empty());
        let folder = named.or_else(|| folder_of(loader.as_ref()?, installed));
        let known = folder.and_then(|folder| Some(model_folder(facts, folder).ok()?.0));
        let mut entry = MissingModel {
            name: name.to_owned(),
            folder: known.or(folder).map(str::to_owned),
            url: source
                .as_ref()
                .and_then(|it| it.url.clone())
                .filter(|url| !url.contains("token=")),
            installed_as: None,
            note: None,
        };
        let among = |files: &'_ [String]| {
            needs.stand_in(name, files.iter().map(String::as_str)).map(str::to_owned)
        };
        let listed = match (loader.as_ref().and_then(|it| it.options.as_ref()), known) {
            (Some(options), _) => {
                needs.stand_in(name, options.iter().filter_map(Value::as_str)).map(str::to_owned)
            }
            (None, Some(folder)) => installed.get(folder).and_then(|files| among(files)),
            (None, None) => among(&installed.values().flatten().cloned().collect::<Vec<_>>()),
        };
        if let Some(file) = listed {
            entry.installed_as = Some(file.clone());
            return (file != *name).then_some((entry, None, Some(file)));
        }
        let others = installed.iter().filter(|(other, _)| Some(**other) != known);
        if let Some(path) =
            others.into_iter().find_map(|(other, files)| Some(format!("{other}/{}", among(files)?)))
        {
            entry.installed_as = Some(path);
            entry.note = Some(
                "It is in a folder that its loader does not read. Ask the person to move it."
                    .into(),
            );
            return Some((entry, None, None));
        }

        let hindrance = match (&entry.url, &entry.folder) {
            (None, _) => Some("The workflow does not say where it is from.".into()),
            (_, None) => Some("The workflow does not say in which folder it belongs.".into()),
            // A new pack may bring the folder.
            (_, Some(folder)) if known.is_none() && !restarts => {
                Some(format!("ComfyUI has no model folder {folder}."))
            }
            (Some(url), _) => Format::of(name)
                .and(self.settings.hosts.address(url))
                .err()
                .map(|it| it.to_string()),
        };
        if hindrance.is_some() {
            return Some((MissingModel { note: hindrance, ..entry }, None, None));
        }
        let mut args =
            json!({"url": entry.url, "folder": entry.folder, "name": name.replace('\\', "/")});
        let is_sha = |it: &&ModelSource| {
            it.hash_type.as_ref().is_none_or(|kind| kind.eq_ignore_ascii_case("sha256"))
        };
        if let Some(hash) = source
            .as_ref()
            .filter(is_sha)
            .and_then(|it| it.hash.as_ref())
            .filter(|it| is_sha256(it))
        {
            args["sha256"] = json!(hash);
        }
        Some((entry, Some(json!({"kind": "download_model", "args": args})), Some(as_listed(name))))
    }
}

/// No type says which folder it lists, so its options must tell, or else its name.
fn folder_of<'f>(loader: &Loader, installed: &IndexMap<&'f str, Vec<String>>) -> Option<&'f str> {
    let is_listed =
        |file: &&String| loader.options.as_ref().is_some_and(|it| it.contains(&json!(file)));
    let shared = |files: &[String]| files.iter().filter(is_listed).count();
    let counts = installed.iter().rev().map(|(folder, files)| (*folder, shared(files)));
    let by_options = counts.filter(|(_, count)| *count > 0).max_by_key(|(_, count)| *count);
    let input =
        loader.input.trim_end_matches(|last: char| last.is_ascii_digit()).trim_end_matches("_name");
    let usual =
        || USUAL_FOLDERS.iter().find(|(name, _)| *name == loader.node_type || *name == input);
    by_options.map(|(folder, _)| folder).or_else(|| Some(usual()?.1))
}

fn choice(
    Holder { id, imported_as, widget, field }: &Holder,
    file: &str,
    naming: Naming,
) -> Option<Value> {
    let value = field.as_ref().map_or_else(|| json!(file), |field| json!({field: file}));
    let (by, node) = match naming {
        Naming::ById => ("node_id", id.as_str()),
        Naming::ByImportedRef => ("ref", imported_as.as_str()),
        Naming::NotAtAll => return None,
    };
    Some(json!({"kind": "set_widget", "args": {by: node, "widget": widget, "value": value}}))
}
