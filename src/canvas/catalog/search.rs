//! Ranks node types for a few plain words.

use std::collections::HashMap;

use super::Catalog;
use super::spec::{InputKind, InputSpec, NodeType, Origin};
use crate::canvas::nearest::{likely, quoted};
use crate::canvas::secret::words;
use crate::canvas::slot_type::{fits, is_any};

const FILLERS: &[&str] = &["a", "an", "the", "to", "of", "for", "from", "with", "node", "nodes"];

#[derive(Default)]
pub struct Query<'a> {
    pub text: &'a str,
    pub input_type: Option<&'a str>,
    pub output_type: Option<&'a str>,
    pub manuals: Option<&'a Manuals>,
}

/// By type, the opening of its help page, as stems.
#[derive(Default)]
pub struct Manuals(HashMap<String, Box<str>>);

impl FromIterator<(String, String)> for Manuals {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(pages: I) -> Self {
        Self(pages.into_iter().map(|(name, text)| (name, spaced(&text).into())).collect())
    }
}

impl Query<'_> {
    /// Whether each of the words is somewhere in the type's texts.
    pub fn is_met_by(&self, node_type: &NodeType) -> bool {
        let found = |word: &String| node_type.keywords.weight(word, self.manual(node_type)) > 0.0;
        Phrase::new(self.text).words.iter().all(found)
    }

    fn manual(&self, node_type: &NodeType) -> &str {
        self.manuals.and_then(|manuals| manuals.0.get(&node_type.name)).map_or("", |text| text)
    }
}

impl<'a> From<&'a str> for Query<'a> {
    fn from(text: &'a str) -> Self {
        Self { text, ..Self::default() }
    }
}

/// A type's texts as stems, each between spaces, so that a search only looks for substrings.
#[derive(Debug, Default)]
pub struct Keywords {
    /// The type's name, then its title.
    names: [String; 2],
    /// Each alias between bars.
    aliases: String,
    category: String,
    description: String,
    /// The name in lower case, in which `ksampler` is found as well as `sampler`.
    joined: String,
}

impl Keywords {
    pub fn of(node_type: &NodeType) -> Self {
        let pack = if let Origin::Pack(pack) = &node_type.origin { pack } else { "" };
        let aliases: Vec<_> = node_type.aliases.iter().map(|alias| spaced(alias)).collect();
        Self {
            names: [spaced(&node_type.name), spaced(&node_type.title)],
            aliases: format!("|{}|", aliases.join("|")),
            category: spaced(&format!("{} {pack}", node_type.category)),
            description: spaced(&node_type.description),
            joined: [words(&node_type.name).concat(), words(&node_type.title).concat()].join(" "),
        }
    }

    /// `word` is a stem between spaces.
    fn weight(&self, word: &str, manual: &str) -> f64 {
        let (start, bare) = (word.trim_end(), word.trim());
        let in_names = |text: &str| self.names.iter().any(|name| name.contains(text));
        match () {
            () if in_names(word) => 10.0,
            () if self.aliases.contains(word) => 7.0,
            () if bare.len() > 2 && in_names(start) => 7.0,
            () if bare.len() > 3 && self.joined.contains(bare) => 6.0,
            () if self.category.contains(word) => 4.0,
            () if self.description.contains(word) => 2.5,
            () if manual.contains(word) => 2.0,
            () => 0.0,
        }
    }
}

struct Phrase {
    words: Vec<String>,
    spaced: String,
    as_alias: String,
    joined: String,
}

impl Phrase {
    const MOST_WORDS: usize = 12;

    fn new(text: &str) -> Self {
        let text: String = text.chars().take(200).collect();
        let spaced = spaced(&text);
        let stems = spaced.split_whitespace().take(Self::MOST_WORDS);
        Self {
            words: stems.map(|stem| format!(" {stem} ")).collect(),
            as_alias: format!("|{spaced}|"),
            joined: words(&text).concat(),
            spaced,
        }
    }

    /// Zero unless at least half of the words are found.
    fn score(&self, keywords: &Keywords, manual: &str) -> f64 {
        let (mut sum, mut found) = (0.0, 0.0);
        for weight in
            self.words.iter().map(|word| keywords.weight(word, manual)).filter(|it| *it > 0.0)
        {
            (sum, found) = (sum + weight, found + 1.0);
        }
        let asked = self.words.len() as f64;
        if found * 2.0 < asked {
            return 0.0;
        }
        // A name that says little beyond the words is more likely the one meant.
        let coverage = |name: &String| {
            let matched = self.words.iter().filter(|word| name.contains(*word)).count();
            matched as f64 / name.split_whitespace().count().max(matched).max(1) as f64
        };
        let coverage = keywords.names.iter().map(coverage).fold(0.0, f64::max);
        let exactness = match () {
            () if keywords.joined.split(' ').any(|name| name == self.joined) => 9.0,
            () if keywords.aliases.contains(&self.as_alias) => 7.0,
            () if keywords.names.iter().any(|name| name.contains(&self.spaced)) => 1.0,
            () => 0.0,
        };
        // Two words side by side in prose say more than each does alone.
        let is_said = |pair: &[String]| {
            let pair = format!("{}{}", pair[0].trim_end(), pair[1]);
            keywords.description.contains(&pair) || manual.contains(&pair)
        };
        let is_unnamed = sum < 7.0 * asked;
        let said = if is_unnamed && self.words.windows(2).any(is_said) { 3.0 } else { 0.0 };
        (sum / asked + 5.0 * coverage + exactness + said) * found / asked
    }
}

impl Catalog {
    /// A hint for a type that does not exist: one spelt nearly so, or else one that the words find.
    pub fn nearest(&self, name: &str, page_types: &[String]) -> String {
        let names = self.iter().map(|it| &it.name).chain(page_types).map(String::as_str);
        let titled = self.iter().filter(|it| it.title.eq_ignore_ascii_case(name));
        let mut near: Vec<_> = titled.take(3).map(|it| it.name.as_str()).collect();
        if near.is_empty() {
            near = likely(name, names);
        }
        if !near.is_empty() {
            return format!("Did you mean {}?", quoted(near, " or "));
        }
        near.extend(self.search(&name.into()).take(3).map(|it| it.name.as_str()));
        let guess = if near.is_empty() {
            String::new()
        } else {
            format!("Perhaps {}. ", quoted(near, " or "))
        };
        format!(
            "{guess}Look for it with duddy_search_nodes; its pack may not be installed, or may need a restart."
        )
    }

    /// What else ComfyUI calls that which it calls by this word: the first alias of each such type.
    pub fn synonyms(&self, stem: &str) -> Vec<String> {
        let alias = format!("| {stem} |");
        let called = self.iter().filter(|it| it.keywords.aliases.contains(&alias));
        called.filter_map(|it| it.aliases.first()).flat_map(|alias| stems(alias)).collect()
    }

    /// Best first. Without words, all that pass the filters, the common ones first.
    pub fn search(&self, query: &Query) -> impl ExactSizeIterator<Item = &NodeType> + use<'_> {
        let phrase = Phrase::new(query.text);
        let passing = self.iter().filter(|node_type| {
            let gives = |wanted| node_type.outputs.iter().any(|it| is_typed(&it.slot_type, wanted));
            query.input_type.is_none_or(|wanted| takes(&node_type.inputs, wanted))
                && query
                    .output_type
                    .is_none_or(|wanted| gives(wanted) || passes_on(node_type, wanted))
        });
        let scored = passing.map(|node_type| {
            let (keywords, manual) = (&node_type.keywords, query.manual(node_type));
            let score = if phrase.words.is_empty() { 1.0 } else { phrase.score(keywords, manual) };
            (score * standing(node_type), node_type)
        });
        let mut found: Vec<_> = scored.filter(|(score, _)| *score > 0.0).collect();
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        found.into_iter().map(|(_, node_type)| node_type)
    }
}

fn standing(node_type: &NodeType) -> f64 {
    let factor = |applies: bool, factor: f64| if applies { factor } else { 1.0 };
    factor(node_type.origin == Origin::Basic, 1.2)
        * factor(node_type.essential, 1.1)
        * factor(node_type.experimental, 0.9)
        * factor(node_type.paid, 0.6)
        * factor(node_type.deprecated, 0.5)
}

/// A slot that takes anything says nothing of what the node is for.
fn is_typed(slot_type: &str, wanted: &str) -> bool {
    !is_any(slot_type) && fits(slot_type, wanted)
}

fn takes(inputs: &[InputSpec], wanted: &str) -> bool {
    inputs.iter().any(|input| match &input.kind {
        InputKind::Autogrow(autogrow) => takes(&autogrow.row, wanted),
        _ => {
            is_typed(&input.slot_type, wanted)
                || input.variants().iter().any(|it| takes(&it.inputs, wanted))
        }
    })
}

fn passes_on(node_type: &NodeType, wanted: &str) -> bool {
    node_type.outputs.iter().any(|output| output.matches.is_some())
        && node_type.inputs.iter().any(|input| {
            matches!(input.kind, InputKind::Matched { .. }) && is_typed(&input.slot_type, wanted)
        })
}

pub fn stems(text: &str) -> Vec<String> {
    spaced(text).split_whitespace().map(str::to_owned).collect()
}

fn spaced(text: &str) -> String {
    let words = words(&text.replace("LoRA", "Lora"));
    let meaningful = words.iter().filter(|word| !FILLERS.contains(&word.as_str()));
    meaningful.fold(" ".to_owned(), |spaced, word| spaced + stem(word) + " ")
}

/// Makes one word of `upscale`, `upscaler` and `upscaling`.
fn stem(word: &str) -> &str {
    let endings = ["ers", "ing", "er", "es", "ed", "e", "s"];
    let mut stems = endings.into_iter().filter_map(|ending| word.strip_suffix(ending));
    stems.find(|stem| stem.len() >= 3).unwrap_or(word)
}
