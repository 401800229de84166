//! The packs that Manager knows: its copy of the Comfy Registry, and its list of repositories.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// What saved nodes call ComfyUI itself.
pub const CORE: &str = "comfy-core";
const CORE_REPOSITORIES: [&str; 2] = ["comfyanonymous/ComfyUI", "Comfy-Org/ComfyUI"];
const GITHUB: &str = "https://github.com/";

#[derive(Default)]
pub struct Directory {
    registry: Vec<Registered>,
    /// Each with the short id that the list gives it, if any.
    repositories: IndexMap<String, Option<String>>,
    stars: HashMap<String, u64>,
}

/// A pack as Manager would install it.
#[derive(Debug, PartialEq, Eq)]
pub struct Listed {
    /// What Manager calls it.
    pub id: String,
    pub repository: String,
    /// Absent if the Registry has no release of it, so that it can only be cloned.
    pub latest: Option<String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unlisted {
    #[error(
        "ComfyUI-Manager lists no pack `{0}`. Take the `id` from `missing`, or ask the person to install it."
    )]
    Unknown(String),
    #[error(
        "ComfyUI-Manager knows several packs called `{0}` ({1}) and might take the wrong one. Ask \
         the person to install it."
    )]
    Ambiguous(String, String),
}

#[derive(Deserialize)]
struct Registry {
    nodes: Vec<Registered>,
}

#[derive(Deserialize)]
struct Registered {
    id: String,
    repository: Option<String>,
    latest_version: Option<Release>,
}

#[derive(Deserialize)]
struct Release {
    version: String,
}

#[derive(Deserialize)]
struct List {
    custom_nodes: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    id: Option<String>,
    #[serde(default)]
    files: Vec<String>,
}

#[derive(Deserialize)]
struct Stats {
    stars: u64,
}

/// By a pack's id or repository: its types, and how to tell more of them.
pub type Mappings = IndexMap<String, (Vec<String>, Claims)>;

#[derive(Deserialize)]
pub struct Claims {
    nodename_pattern: Option<String>,
    /// The types that are this pack's, whoever else has one of the name.
    #[serde(default)]
    preemptions: Vec<String>,
}

impl Directory {
    /// `package` holds the lists that Manager ships with, and `cache` those that it has fetched.
    pub fn read(package: &Path, cache: &Path) -> Self {
        let mut cached: Vec<_> = cache.read_dir().into_iter().flatten().flatten().collect();
        cached
            .sort_by_cached_key(|file| Reverse(file.metadata().and_then(|it| it.modified()).ok()));
        let copies = |name: &str| -> Vec<PathBuf> {
            let ending = format!("_{name}");
            let own =
                cached.iter().filter(|it| it.file_name().to_string_lossy().ends_with(&ending));
            own.map(|file| file.path()).chain([package.join(name)]).collect()
        };
        // Which list Manager uses depends on its channel, so a name must be clear in all of them.
        let lists = copies("custom-node-list.json").into_iter().filter_map(parse::<List>);
        let repositories = lists.flat_map(|list| list.custom_nodes).filter_map(|entry| {
            let [url] = <[String; 1]>::try_from(entry.files).ok()?;
            (!url.ends_with(".py") && !url.ends_with(".js")).then_some((url, entry.id))
        });
        let registry = copies("nodes.json").into_iter().find_map(parse::<Registry>);
        let stats =
            copies("github-stats.json").into_iter().find_map(parse::<HashMap<String, Stats>>);
        Self {
            registry: registry.map(|it| it.nodes).unwrap_or_default(),
            repositories: repositories.collect(),
            stars: stats.into_iter().flatten().map(|(url, it)| (key(&url), it.stars)).collect(),
        }
    }

    /// `name` is an id of the Registry, `user/repo`, a repository's address, or its bare name.
    pub fn find(&self, name: &str) -> Result<Listed, Unlisted> {
        let wanted = key(name);
        let registered = |test: &dyn Fn(&Registered) -> bool| {
            let pack = self.registry.iter().find(|it| it.repository.is_some() && test(it))?;
            let latest = pack.latest_version.as_ref().map(|release| release.version.clone());
            let latest = latest.filter(|version| version != "nightly");
            Some(Listed { id: pack.id.clone(), repository: pack.repository.clone()?, latest })
        };
        let is_at = |pack: &Registered, at: &str| {
            pack.repository.as_deref().is_some_and(|it| key(it) == at)
        };
        if let Some(pack) =
            registered(&|it| key(&it.id) == wanted).or_else(|| registered(&|it| is_at(it, &wanted)))
        {
            return Ok(pack);
        }
        let urls = || self.repositories.keys();
        let by_short_id = || {
            self.repositories
                .iter()
                .find(|(_, id)| id.as_deref().is_some_and(|it| key(it) == wanted))
        };
        let url = (urls().find(|url| key(url) == wanted || key(last_name(url)) == wanted))
            .or_else(|| by_short_id().map(|(url, _)| url))
            .ok_or_else(|| Unlisted::Unknown(name.to_owned()))?;

        // Manager is told only the last part of the address.
        let id = last_name(url);
        let namesakes = urls().filter(|other| last_name(other).eq_ignore_ascii_case(id)).cloned();
        let namesakes = namesakes
            .chain(registered(&|it| it.id.eq_ignore_ascii_case(id)).map(|it| it.repository));
        let namesakes: IndexSet<_> = namesakes.map(|url| key(&url)).collect();
        match registered(&|it| is_at(it, &key(url))) {
            Some(pack) if namesakes.len() == 1 => Ok(pack),
            _ if namesakes.len() == 1 => {
                Ok(Listed { id: id.to_owned(), repository: url.clone(), latest: None })
            }
            _ => Err(Unlisted::Ambiguous(id.to_owned(), Vec::from_iter(namesakes).join(", "))),
        }
    }

    /// For each type the ids of the packs that have it: ComfyUI itself, then one that claims it,
    /// then the one with most stars.
    pub fn packs_with(&self, types: &[&str], mappings: &Mappings) -> Vec<Vec<String>> {
        let mut found = vec![Vec::new(); types.len()];
        for (pack, (own, Claims { nodename_pattern, preemptions })) in mappings {
            let pattern = nodename_pattern.as_ref().and_then(|it| regex::Regex::new(it).ok());
            for (name, found) in types.iter().zip(&mut found) {
                let has = |list: &[String]| list.iter().any(|it| it == name);
                let is_listed = has(own) || has(preemptions);
                if is_listed || pattern.as_ref().is_some_and(|it| it.is_match(name)) {
                    let is_core = CORE_REPOSITORIES.iter().any(|it| key(it) == key(pack));
                    let id = if is_core { CORE } else { pack.strip_prefix(GITHUB).unwrap_or(pack) };
                    found.push((
                        Reverse((is_core, has(preemptions), self.stars_of(pack), is_listed)),
                        id.to_owned(),
                    ));
                }
            }
        }
        let ranked = found.into_iter().map(|mut packs| {
            packs.sort();
            packs.into_iter().map(|(_, id)| id).collect()
        });
        ranked.collect()
    }

    fn stars_of(&self, pack: &str) -> u64 {
        let registered =
            self.registry.iter().find(|it| it.id == pack).and_then(|it| it.repository.as_deref());
        self.stars.get(&key(registered.unwrap_or(pack))).copied().unwrap_or_default()
    }
}

impl Listed {
    /// All that an installed copy may go by.
    pub fn names(&self) -> [&str; 3] {
        let path = self.repository.trim_end_matches('/').trim_end_matches(".git");
        [&self.id, path.strip_prefix(GITHUB).unwrap_or(path), last_name(path)]
    }
}

fn parse<T: DeserializeOwned>(file: PathBuf) -> Option<T> {
    serde_json::from_slice(&std::fs::read(file).ok()?).ok()
}

/// The same for each way to write one name or repository.
fn key(name: &str) -> String {
    let name = name.trim().trim_end_matches('/').trim_end_matches(".git").to_lowercase();
    name.strip_prefix(GITHUB).unwrap_or(&name).to_owned()
}

fn last_name(url: &str) -> &str {
    url.rsplit('/').next().unwrap_or(url)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn directory() -> Directory {
        let folder = tempfile::tempdir().unwrap();
        let at = |path: &str| format!("{GITHUB}{path}");
        let listed = ["ann/Blur", "bob/Sharp", "eve/sharp", "cat/Tint", "eve/ink"];
        let files = [
            (
                "custom-node-list.json",
                json!({"custom_nodes": listed.map(|it| json!({"files": [at(it)]}))}),
            ),
            (
                "github-stats.json",
                json!({at("ann/Blur"): {"stars": 5}, at("cat/Tint"): {"stars": 90}}),
            ),
            (
                "7_nodes.json",
                json!({"nodes": [
                    {"id": "tints", "repository": at("cat/Tint.git"), "latest_version": {"version": "1.2.0"}},
                    {"id": "ink", "repository": at("dan/InkNodes"), "latest_version": {"version": "nightly"}},
                ]}),
            ),
        ];
        for (name, json) in files {
            std::fs::write(folder.path().join(name), json.to_string()).unwrap();
        }
        Directory::read(folder.path(), folder.path())
    }

    #[test]
    fn a_pack_is_found_by_any_of_its_names_unless_manager_could_take_another() {
        let directory = directory();
        let found = |name| directory.find(name).map(|it| (it.id, it.latest));
        for name in ["TINTS", "cat/tint", "https://github.com/cat/Tint/", "Tint"] {
            assert_eq!(found(name), Ok(("tints".into(), Some("1.2.0".into()))), "{name}");
        }
        assert_eq!(found("blur"), Ok(("Blur".into(), None)));
        assert_eq!(found("ink"), Ok(("ink".into(), None)));
        for name in ["bob/Sharp", "eve/ink"] {
            assert!(matches!(found(name), Err(Unlisted::Ambiguous(..))), "{name}");
        }
        assert!(matches!(found("eve/Blur"), Err(Unlisted::Unknown(_))));
    }

    #[test]
    fn a_type_goes_to_comfyui_then_to_who_claims_it_then_to_the_best_known() {
        let mappings = json!({
            "https://github.com/ann/Blur": [["Soft", "Own", "KSampler"], {"preemptions": ["Own"]}],
            "tints": [["Soft", "Own"], {"nodename_pattern": " \\(tint\\)$"}],
            "https://github.com/comfyanonymous/ComfyUI": [["KSampler"], {}],
        });
        let types = ["Soft", "Own", "KSampler", "Hue (tint)", "None"];
        let found = directory().packs_with(&types, &serde_json::from_value(mappings).unwrap());
        let found: Vec<_> = found.iter().map(|packs| packs.join(" ")).collect();
        assert_eq!(found, ["tints ann/Blur", "ann/Blur tints", "comfy-core ann/Blur", "tints", ""]);
    }
}
