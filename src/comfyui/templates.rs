//! The workflow templates that this ComfyUI serves: its own, and its packs' examples.

use std::cmp::Reverse;
use std::collections::HashSet;

use futures_util::future::join_all;
use indexmap::{IndexMap, IndexSet};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::api::{Api, Error};
use super::catalog::choices;
use super::shortened;
use crate::canvas::catalog::{Catalog, stems};
use crate::canvas::nearest::{likely, quoted};
use crate::canvas::secret::words;

const MODEL_ENDINGS: &[&str] = &[".safetensors", ".sft", ".ckpt", ".pt", ".pth", ".bin", ".gguf"];
const LONGEST_DESCRIPTION: usize = 200;
const MOST_WORDS: usize = 24;
const FETCHED_AT_ONCE: usize = 4;

#[derive(Debug)]
pub struct TemplateSearch {
    /// Best first.
    pub templates: Vec<Template>,
    pub matching: usize,
    pub installed: usize,
}

#[derive(Debug, Default, Serialize)]
pub struct Template {
    /// A pack's example is called `pack/example`.
    pub name: String,
    pub title: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    pub missing_nodes: IndexSet<String>,
    /// Each with its model folder, where the template names that.
    pub missing_models: IndexSet<String>,
    /// Running it costs money.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paid: bool,
    /// Why what it lacks is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

#[derive(Deserialize)]
struct Category {
    templates: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    name: String,
    title: String,
    description: String,
    tags: Vec<String>,
    models: Vec<String>,
    usage: u64,
    #[serde(rename = "openSource")]
    open_source: Option<bool>,
}

/// As much of a saved workflow, or of one of its subgraphs, as tells what it needs.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Saved {
    id: Option<String>,
    nodes: Vec<SavedNode>,
    definitions: Definitions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Definitions {
    subgraphs: Vec<Saved>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SavedNode {
    #[serde(rename = "type")]
    node_type: String,
    widgets_values: Value,
    properties: Properties,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Properties {
    models: Vec<ModelSource>,
}

#[derive(Deserialize)]
struct ModelSource {
    name: String,
    directory: String,
}

pub async fn search(
    api: &Api,
    catalog: &Catalog,
    query: &str,
    limit: usize,
) -> Result<TemplateSearch, Error> {
    let index = index(api).await?;
    let ranked = rank(&index, query, catalog);
    let mut templates = Vec::new();
    for entries in ranked[..limit.min(ranked.len())].chunks(FETCHED_AT_ONCE) {
        templates.extend(join_all(entries.iter().map(|it| describe(api, catalog, it))).await);
    }
    Ok(TemplateSearch { templates, matching: ranked.len(), installed: index.len() })
}

pub async fn fetch(api: &Api, name: &str) -> Result<Box<RawValue>, Error> {
    let name = name.strip_suffix(".json").unwrap_or(name);
    let index = index(api).await?;
    if let Some(entry) = index.iter().find(|entry| entry.name == name) {
        return read(api, entry).await;
    }
    let hint = match likely(name, index.iter().map(|entry| entry.name.as_str())) {
        names if names.is_empty() => "Find one with duddy_search_templates.".into(),
        names => format!("Did you mean {}?", quoted(names, " or ")),
    };
    Err(Error::UnknownTemplate { name: shortened(name, LONGEST_DESCRIPTION), hint })
}

/// Read for each use: searches are rare, and it is a megabyte that need not stay in memory.
async fn index(api: &Api) -> Result<Vec<Entry>, Error> {
    let own: Vec<Category> = or_none(api.json(&["templates", "index.json"]).await)?;
    let by_pack: IndexMap<String, Vec<String>> = or_none(api.json(&["workflow_templates"]).await)?;
    let examples = by_pack.into_iter().flat_map(|(pack, titles)| {
        let entry =
            move |title| Entry { name: format!("{pack}/{title}"), title, ..Entry::default() };
        titles.into_iter().map(entry)
    });
    Ok(own.into_iter().flat_map(|category| category.templates).chain(examples).collect())
}

fn or_none<T: Default>(answer: Result<T, Error>) -> Result<T, Error> {
    answer.or_else(|error| if error.is_not_found() { Ok(T::default()) } else { Err(error) })
}

async fn read<T: DeserializeOwned>(api: &Api, entry: &Entry) -> Result<T, Error> {
    let file = format!("{}.json", entry.name);
    match file.split_once('/') {
        Some((pack, file)) => api.json(&["api", "workflow_templates", pack, file]).await,
        None => api.json(&["templates", &file]).await,
    }
}

/// By how many of the query's words they have, and where; then the free, then the most used.
fn rank<'a>(index: &'a [Entry], query: &str, catalog: &Catalog) -> Vec<&'a Entry> {
    let labels = |entry: &'a Entry| {
        [&entry.name, &entry.title].into_iter().chain(&entry.tags).chain(&entry.models)
    };
    let texts = index.iter().map(|entry| {
        (
            HashSet::<_>::from_iter(labels(entry).flat_map(|it| stems(it))),
            HashSet::<_>::from_iter(stems(&entry.description)),
        )
    });
    let texts = Vec::from_iter(texts);
    let is_used = |word: &String| {
        texts.iter().any(|(named, told)| named.contains(word) || told.contains(word))
    };
    // A word that no template has may be what nodes are also called, as `hires` is for upscaling.
    let known = |word: String| if is_used(&word) { vec![word] } else { catalog.synonyms(&word) };
    let wanted: IndexSet<_> = stems(query).into_iter().take(MOST_WORDS).flat_map(known).collect();
    let (phrase, is_blank) = (words(query).concat(), stems(query).is_empty());
    let score =
        |(entry, (labelled, described)): (&'a Entry, &(HashSet<String>, HashSet<String>))| {
            let has_phrase = labels(entry).any(|label| words(label).concat().contains(&phrase));
            // As `FaceSwap` or `faceswap`, its words are all there.
            let is_named = |word: &&String| labelled.contains(*word) || has_phrase;
            let named = wanted.iter().filter(is_named).count();
            let found =
                wanted.iter().filter(|word| is_named(word) || described.contains(*word)).count();
            let is_free = entry.open_source != Some(false);
            let matches = found > 0 || has_phrase || is_blank;
            matches.then_some((Reverse((found, named, has_phrase, is_free, entry.usage)), entry))
        };
    let mut scored: Vec<_> = index.iter().zip(&texts).filter_map(score).collect();
    scored.sort_by_key(|(score, _)| *score);
    scored.into_iter().map(|(_, entry)| entry).collect()
}

async fn describe(api: &Api, catalog: &Catalog, entry: &Entry) -> Template {
    let mut template = Template {
        name: entry.name.clone(),
        title: entry.title.clone(),
        description: shortened(&entry.description, LONGEST_DESCRIPTION),
        ..Template::default()
    };
    match read(api, entry).await {
        Ok(saved) => template.note_needs(&saved, catalog),
        Err(error) => template.problem = Some(error.to_string()),
    }
    template
}

impl Template {
    fn note_needs(&mut self, saved: &Saved, catalog: &Catalog) {
        let (mut graphs, mut unseen) = (Vec::new(), vec![saved]);
        while let Some(graph) = unseen.pop() {
            unseen.extend(&graph.definitions.subgraphs);
            graphs.push(graph);
        }
        let subgraphs: HashSet<_> = graphs.iter().filter_map(|graph| graph.id.as_ref()).collect();
        let nodes = graphs.iter().flat_map(|graph| &graph.nodes);
        for node in nodes.filter(|node| !subgraphs.contains(&node.node_type)) {
            let Some(node_type) = catalog.get(&node.node_type) else {
                self.missing_nodes.insert(node.node_type.clone());
                continue;
            };
            self.paid |= node_type.paid;
            let choices = choices(node_type);
            let options = || choices.iter().flat_map(|(_, options)| options.iter());
            for model in node.models().filter(|_| !choices.is_empty()) {
                if !options().filter_map(Value::as_str).any(|it| file_name(it) == file_name(model))
                {
                    self.missing_models.insert(node.path_of(model));
                }
            }
        }
    }
}

impl SavedNode {
    fn models(&self) -> impl Iterator<Item = &str> {
        let values = self.widgets_values.as_array().into_iter().flatten().filter_map(Value::as_str);
        values.filter(|text| MODEL_ENDINGS.iter().any(|ending| text.ends_with(ending)))
    }

    fn path_of(&self, model: &str) -> String {
        match self.properties.models.iter().find(|source| source.name == file_name(model)) {
            Some(source) => format!("{}/{model}", source.directory),
            None => model.to_owned(),
        }
    }
}

/// People sort their models into subfolders, and a model kept in one is not missing.
fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn the_best_match_comes_first_and_free_before_paid() {
        let index: Vec<Entry> = from_value(json!([
            {"name": "mention", "description": "Turns text into an image.", "usage": 900},
            {"name": "reverse", "title": "Image to Text", "usage": 800},
            {"name": "paid", "tags": ["Text to Image"], "openSource": false, "usage": 700},
            {"name": "free", "title": "SDXL: Text to Image"},
            {"name": "song", "title": "Music"},
        ]))
        .unwrap();
        let names: Vec<_> =
            rank(&index, "text to image", &Catalog::default()).iter().map(|it| &it.name).collect();
        assert_eq!(names, ["free", "paid", "reverse", "mention"]);
    }

    #[test]
    fn words_are_found_in_other_forms_and_through_the_aliases_of_nodes() {
        let index: Vec<Entry> = from_value(json!([
            {"name": "larger", "title": "Image Upscaling"},
            {"name": "swap", "title": "Quick Faceswap"},
            {"name": "cut", "description": "Gives the picture with its background removed."},
        ]))
        .unwrap();
        let catalog =
            Catalog::parse(br#"{"Big": {"search_aliases": ["upscale", "hires"]}}"#).unwrap();
        for (query, name) in
            [("hires fix", "larger"), ("face swap", "swap"), ("remove backgrounds", "cut")]
        {
            assert_eq!(
                Vec::from_iter(rank(&index, query, &catalog).iter().map(|it| &it.name)),
                [name]
            );
        }
    }

    #[test]
    fn needs_are_found_inside_subgraphs_too() {
        let info = json!({"Load": {"input": {"required": {"name": [["sd\\here.ckpt"]]}}}});
        let catalog = Catalog::parse(info.to_string().as_bytes()).unwrap();
        let source = json!({"models": [{"name": "gone.ckpt", "directory": "checkpoints"}]});
        let saved = json!({
            "nodes": [{"type": "inner"}, {"type": "Note", "widgets_values": ["get a.ckpt"]}],
            "definitions": {"subgraphs": [{"id": "inner", "nodes": [
                {"type": "Load", "widgets_values": ["here.ckpt"]},
                {"type": "Load", "widgets_values": ["gone.ckpt"], "properties": source},
                {"type": "Unknown"},
            ]}]},
        });
        let mut template = Template::default();
        template.note_needs(&from_value(saved).unwrap(), &catalog);
        assert_eq!(Vec::from_iter(template.missing_nodes), ["Unknown"]);
        assert_eq!(Vec::from_iter(template.missing_models), ["checkpoints/gone.ckpt"]);
    }
}
