//! What a workflow needs to run, and this ComfyUI lacks. What is switched off needs nothing.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::catalog::Catalog;
use super::catalog::spec::{Domain, Listing, Options};
use super::draft::{Draft, DraftNode, Inlet, Key, Role, Supply};
use super::graph::{Canvas, NodeId};
use super::import::{VALUES, ref_of};
use super::value::is_model_file;

/// Names that many different models have, which only their folders tell apart.
const COMMON_STEMS: &[&str] =
    &["model", "pytorch-model", "diffusion-pytorch-model", "pytorch-lora-weights", "adapter-model"];

#[derive(Debug, Default)]
pub struct Needs {
    pub types: IndexMap<String, Provenance>,
    /// By their names as the workflow spells them. One without a known list may be there after all.
    pub models: IndexMap<String, Model>,
    /// Every model that it names, lacking or not. No two of them are the same.
    pub named: HashSet<String>,
    /// Files of the input folder.
    pub inputs: IndexSet<String>,
    /// The installed types whose lists were looked at in vain. A fresh entry might have the file.
    pub doubted_types: IndexSet<String>,
}

/// What a saved node says of the pack that it is from.
#[derive(Clone, Debug, Default)]
pub struct Provenance {
    /// Its id in the Comfy Registry, or else `user/repo`.
    pub pack: Option<String>,
    pub version: Option<String>,
}

#[derive(Debug)]
pub struct Model {
    pub source: Option<ModelSource>,
    /// Absent if only a placeholder names it.
    pub loader: Option<Loader>,
    /// The widgets that hold the name.
    pub holders: Vec<Holder>,
}

/// The input that is to load a model.
#[derive(Debug)]
pub struct Loader {
    pub node_type: String,
    pub input: String,
    pub options: Option<Options>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Holder {
    pub id: NodeId,
    /// The ref that an import gives the node.
    pub imported_as: String,
    pub widget: String,
    /// Where the widget holds a row.
    pub field: Option<String>,
}

/// An entry of a node's or a workflow's `models`.
#[derive(Clone, Debug, Deserialize)]
pub struct ModelSource {
    pub name: String,
    pub url: Option<String>,
    pub directory: Option<String>,
    pub hash: Option<String>,
    pub hash_type: Option<String>,
}

impl ModelSource {
    /// Those that can be read.
    pub fn list(models: &Value) -> Vec<Self> {
        models
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|it| Self::deserialize(it).ok())
            .collect()
    }
}

impl Needs {
    /// `sources` are those that the workflow lists beside its nodes' own.
    pub fn of(canvas: &Canvas, catalog: &Catalog, sources: &[ModelSource]) -> Self {
        let draft = Draft::new(canvas, catalog);
        let all = draft.all().flat_map(|(_, node)| sources_of(node)).chain(sources.iter().cloned());
        let mut survey = Survey { draft: &draft, needs: Self::default(), sources: IndexMap::new() };
        for source in all {
            survey.sources.entry(file_name(&source.name).to_owned()).or_insert(source);
        }
        for (key, node) in
            draft.all().filter(|(key, it)| it.role == Role::Plain && draft.runs(*key))
        {
            if lacks_type(node, canvas, catalog) {
                survey.unknown_node(node);
            } else {
                survey.lists(key);
                survey.rows(key);
            }
        }
        survey.needs
    }

    /// Of `files`, the one that is `wanted` in another subfolder or spelling.
    pub fn stand_in<'f>(
        &self,
        wanted: &str,
        files: impl Iterator<Item = &'f str>,
    ) -> Option<&'f str> {
        let whole = |path: &str| path.to_lowercase().replace('\\', "/");
        let (path, name) = (whole(wanted), plain_name(wanted));
        let is_common = COMMON_STEMS.contains(&name.0.trim_end_matches("-fp16"));
        let unused = files.filter(|file| *file == wanted || !self.named.contains(*file));
        let alike: Vec<_> = unused.filter(|file| plain_name(file) == name).collect();
        let exact = alike.iter().find(|file| whole(file) == path);
        // Variants of a model often share a name, and differ by their subfolder.
        let nested = format!("/{path}");
        let deeper = alike.iter().find(|file| path.contains('/') && whole(file).ends_with(&nested));
        exact.or(deeper).or(alike.first().filter(|_| !is_common && alike.len() == 1)).copied()
    }
}

struct Survey<'a> {
    draft: &'a Draft<'a>,
    needs: Needs,
    /// By file name.
    sources: IndexMap<String, ModelSource>,
}

impl Survey<'_> {
    fn model(&mut self, name: &str, node: &DraftNode) -> &mut Model {
        self.needs.named.insert(name.to_owned());
        self.needs.models.entry(name.to_owned()).or_insert_with(|| {
            let own =
                sources_of(node).into_iter().find(|it| file_name(&it.name) == file_name(name));
            let source = own.or_else(|| self.sources.get(file_name(name)).cloned());
            Model { source, loader: None, holders: Vec::new() }
        })
    }

    fn unknown_node(&mut self, node: &DraftNode) {
        self.needs.doubted_types.insert(node.node_type.to_string());
        let known = self.needs.types.entry(node.node_type.to_string()).or_default();
        if known.pack.is_none() {
            *known = Provenance::of(node);
        }
        let by_name =
            setting(node, VALUES).and_then(Value::as_object).into_iter().flat_map(|it| it.values());
        let values = node.widgets.iter().filter_map(|it| it.reading.value()).chain(by_name);
        let saved = node.original.iter().flat_map(|it| &it.saved_models).map(String::as_str);
        let named = values
            .flat_map(|it| it.as_str().into_iter().chain(row_files(it).map(|(_, file)| file)));
        let mut files: Vec<_> =
            saved.chain(named).filter(|it| is_model_file(it)).map(str::to_owned).collect();
        // A node's `models` stay as they are when another is chosen, so its values count first.
        if files.is_empty() {
            files.extend(sources_of(node).into_iter().map(|source| source.name));
        }
        // Packs fetch their small helper models by themselves.
        let is_helper =
            |file: &str| !matches!(&*plain_name(file).1, "safetensors" | "gguf" | "ckpt");
        files.retain(|file| !is_helper(file) || self.sources.contains_key(file_name(file)));
        files.iter().for_each(|file| _ = self.model(file, node));
    }

    /// Each list of the node that lacks the name which a run would send.
    fn lists(&mut self, key: Key) {
        let (draft, node) = (self.draft, &self.draft[key]);
        for widget in node.widgets.iter() {
            let spec = node.field(&widget.name).and_then(|field| field.spec.widget());
            let Some(Domain::Choice { options, listing }) = spec.map(|it| &it.domain) else {
                continue;
            };
            let own = Inlet { node: key, input: widget.name.clone() };
            let holder = match draft.supply(&own) {
                Some(Supply::Output(_)) => continue,
                Some(Supply::Widget(outer)) => outer,
                None => own,
            };
            let value = draft[holder.node].widget(&holder.input).and_then(|it| it.reading.value());
            let file = value.and_then(Value::as_str).filter(|name| is_model_file(name));
            self.needs.named.extend(file.map(str::to_owned));
            let unlisted = value.filter(|value| !options.contains(*value)).and_then(Value::as_str);
            match (unlisted.filter(|name| !name.is_empty()), listing) {
                // ComfyUI lists no input of a subfolder, nor one marked as an output, and takes both.
                (Some(name), Listing::Uploads) if !name.contains(['/', '\\', '[']) => {
                    self.needs.inputs.insert(name.to_owned());
                }
                (Some(name), Listing::Complete) if is_model_file(name) => {
                    let (input, options) = (widget.name.clone(), Some(options.clone()));
                    let loader = Loader { node_type: node.node_type.to_string(), input, options };
                    self.model(name, node)
                        .add(loader, Holder::of(&draft[holder.node], &holder.input, None));
                }
                _ => continue,
            }
            self.needs.doubted_types.insert(node.node_type.to_string());
        }
    }

    /// A row of a stack names its file in a field, for which no list is known.
    fn rows(&mut self, key: Key) {
        let node = &self.draft[key];
        for widget in node.widgets.iter() {
            for (field, file) in widget.reading.value().into_iter().flat_map(row_files) {
                let loader = Loader {
                    node_type: node.node_type.to_string(),
                    input: field.into(),
                    options: None,
                };
                self.model(file, node).add(loader, Holder::of(node, &widget.name, Some(field)));
            }
        }
    }
}

impl Model {
    fn add(&mut self, loader: Loader, holder: Holder) {
        if self.loader.as_ref().is_none_or(|known| known.options.is_none()) {
            self.loader = Some(loader);
        }
        if !self.holders.contains(&holder) {
            self.holders.push(holder);
        }
    }
}

impl Holder {
    fn of(node: &DraftNode, widget: &str, field: Option<&str>) -> Self {
        let (widget, field) = (widget.to_owned(), field.map(str::to_owned));
        Self { id: node.id.clone(), imported_as: ref_of(node), widget, field }
    }
}

impl Provenance {
    fn of(node: &DraftNode) -> Self {
        let text =
            |name| setting(node, name)?.as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        let version = text("ver").filter(|version| version != "unknown");
        Self { pack: text("cnr_id").or_else(|| text("aux_id")), version }
    }
}

/// Whether neither ComfyUI nor the page has the node's type.
pub(super) fn lacks_type(node: &DraftNode, canvas: &Canvas, catalog: &Catalog) -> bool {
    let name = &node.node_type;
    node.role == Role::Plain
        && catalog.get(name).is_none()
        && !canvas.page_types.iter().any(|it| it == name)
        && catalog.skipped().all(|(skipped, _)| skipped != name)
}

fn setting<'n>(node: &'n DraftNode, name: &str) -> Option<&'n Value> {
    node.settings.iter().find(|(known, _)| known == name)?.1.value()
}

fn sources_of(node: &DraftNode) -> Vec<ModelSource> {
    setting(node, "models").map(ModelSource::list).unwrap_or_default()
}

/// The fields of a row that name a model, unless its one switch is off.
fn row_files(value: &Value) -> impl Iterator<Item = (&str, &str)> {
    let is_off = |row: &&Map<_, Value>| row.values().filter_map(Value::as_bool).eq([false]);
    let fields = value.as_object().filter(|row| !is_off(row)).into_iter().flatten();
    fields
        .filter_map(|(name, it)| Some((name.as_str(), it.as_str().filter(|it| is_model_file(it))?)))
}

pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// The stem and the ending, without letter case, the kind of separator, or a browser's " (1)".
fn plain_name(path: &str) -> (String, String) {
    let name = file_name(path).to_lowercase();
    let (stem, ending) = name.rsplit_once('.').unwrap_or((&name, ""));
    let numbered = stem.strip_suffix(')').and_then(|it| it.rsplit_once('('));
    let stem = numbered.filter(|(_, count)| count.parse::<u8>().is_ok()).map_or(stem, |it| it.0);
    let words: Vec<_> = stem.split([' ', '_', '-', '.']).filter(|word| !word.is_empty()).collect();
    (words.join("-"), if ending == "sft" { "safetensors" } else { ending }.to_owned())
}
