//! What is on the canvas: an outline, or the chosen nodes with their values and links.

use std::cmp::Reverse;
use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::Value;

use super::{Budget, cut, is_default};
use crate::canvas::catalog::Catalog;
use crate::canvas::draft::{Draft, DraftNode, Key, Outlet, Role};
use crate::canvas::graph::{Canvas, Mode, NodeId, Widget};
use crate::canvas::op::Slot;
use crate::canvas::prompt::{Meta, Prompt, PromptNode};
use crate::canvas::secret::{REDACTED, TRUNCATED};

const TITLE_CHARS: usize = 80;

/// Which nodes to show, and how. With nothing set, the outline.
#[derive(Default)]
pub struct Focus<'a> {
    pub include_graph: bool,
    /// Words that must all be in a node's id, type, title, groups' titles, or widget names and values.
    pub query: Option<&'a str>,
    /// A subgraph node brings its insides.
    pub node_ids: &'a [NodeId],
    /// What a run would send, to show the nodes as they are in it.
    pub prompt: Option<&'a Prompt>,
    /// How many of the chosen nodes to pass over.
    pub offset: usize,
}

#[derive(Default, Serialize)]
pub struct CanvasView {
    /// In the root graph.
    node_count: usize,
    #[serde(skip_serializing_if = "is_default")]
    nodes_in_subgraphs: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    selected: Vec<NodeId>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    groups: Vec<String>,
    /// By each group's title, which has its id too where two share one.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    members: IndexMap<String, Vec<NodeId>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unknown_ids: Vec<NodeId>,
    /// Their type has changed since they were made: `update_node` brings each up to date.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    outdated: Vec<NodeId>,
    #[serde(flatten)]
    body: Option<Body>,
    #[serde(skip_serializing_if = "Option::is_none")]
    more: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Body {
    Outline(Vec<Heading>),
    /// How many nodes of each type, where the outline would be too long.
    Types(IndexMap<String, usize>),
    Nodes(Vec<NodeView>),
    Prompt(Prompt),
}

#[derive(Serialize)]
struct Heading {
    id: NodeId,
    #[serde(rename = "type")]
    node_type: String,
    /// Unless it is the type's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    mode: Mode,
}

#[derive(Serialize)]
struct NodeView {
    #[serde(flatten)]
    heading: Heading,
    pos: [i64; 2],
    size: [i64; 2],
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    widgets: IndexMap<String, Value>,
    /// What the person sees in place of a widget's name. Steps take either.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    labels: IndexMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    buttons: Vec<String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    properties: IndexMap<String, Value>,
    /// Each socket, and each linked widget, with the node and the output that feed it.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    inputs: IndexMap<String, Option<(NodeId, Slot)>>,
    /// Each output, with the nodes that it feeds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    outputs: Vec<(String, Vec<NodeId>)>,
    /// Whether it has more widgets or links than fit.
    #[serde(skip_serializing_if = "is_default")]
    truncated: bool,
}

impl Focus<'_> {
    /// What a picture should frame: the nodes asked for, or those inside a lone subgraph node.
    pub fn framed(&self, canvas: &Canvas, catalog: &Catalog) -> Vec<NodeId> {
        if self.query.is_none() && self.node_ids.is_empty() {
            return Vec::new();
        }
        let draft = Draft::new(canvas, catalog);
        let mut chosen = choose(&draft, self);
        let is_host =
            chosen.len() > 1 && chosen[1..].iter().all(|key| draft[*key].parent.is_some());
        chosen.drain(..usize::from(is_host && draft[chosen[0]].role == Role::Subgraph));
        chosen.into_iter().map(|key| draft[key].id.clone()).collect()
    }
}

impl CanvasView {
    pub fn new(canvas: &Canvas, catalog: &Catalog, focus: &Focus) -> Self {
        let draft = Draft::new(canvas, catalog);
        let real = || draft.alive().filter(|(_, node)| !node.is_edge());
        let roots: Vec<_> = real().map(|(_, node)| node).filter(|it| it.parent.is_none()).collect();
        let unknown_ids = focus.node_ids.iter().filter(|id| draft.key(id).is_none());
        let mut view = Self {
            node_count: roots.len(),
            nodes_in_subgraphs: real().count() - roots.len(),
            selected: Budget(200).take(canvas.selected.iter().cloned()),
            unknown_ids: Budget(200).take(unknown_ids.cloned()),
            outdated: Budget(400).take(canvas.outdated.iter().cloned()),
            ..Self::default()
        };
        if focus.include_graph
            || focus.prompt.is_some()
            || focus.query.is_some()
            || !focus.node_ids.is_empty()
        {
            let words = words_of(focus);
            let is_sought = |title: &str| !words.is_empty() && has_all(title, &words);
            view.members = Budget(700).take(members(&draft, is_sought));
            view.detail(&draft, focus);
        } else {
            let groups = canvas.groups.iter().filter(|group| group.parent.is_none());
            view.groups = Budget(800).take(groups.map(|group| cut(&group.title, TITLE_CHARS)));
            view.members = Budget(2_400).take(members(&draft, |_| true));
            view.outline(&roots);
        }
        view
    }

    fn outline(&mut self, nodes: &[&DraftNode]) {
        let headings: Vec<_> = Budget(6_000).take(nodes.iter().map(|node| Heading::of(node)));
        self.more = (!nodes.is_empty())
            .then(|| "For values and links, pass node_ids, query or include_graph.".into());
        if headings.len() == nodes.len() {
            self.body = Some(Body::Outline(headings));
            return;
        }
        let mut counts = IndexMap::<_, usize>::new();
        nodes.iter().for_each(|node| *counts.entry(type_of(node)).or_default() += 1);
        counts.sort_by_key(|_, count| Reverse(*count));
        self.body = Some(Body::Types(Budget(6_000).take(counts)));
        self.more = Some("Too many nodes to list. Narrow down with query or node_ids.".into());
    }

    fn detail(&mut self, draft: &Draft, focus: &Focus) {
        let chosen = choose(draft, focus);
        let chars = |count: usize| if count <= 3 { 1_500 } else { 240 };
        let (all, shown, body) = if let Some(prompt) = focus.prompt {
            let ids: IndexSet<_> = chosen.iter().map(|key| &draft[*key].id).collect();
            // A script may add nodes of its own to the prompt.
            let is_whole = focus.query.is_none() && focus.node_ids.is_empty();
            let added = prompt.keys().filter(|id| is_whole && !ids.contains(id));
            let sent = ids.iter().copied().chain(added).filter_map(|id| prompt.get_key_value(id));
            let sent: Vec<_> = sent.collect();
            let rest = sent.iter().skip(focus.offset);
            let nodes = rest.map(|(id, node)| ((*id).clone(), abridged(node, chars(sent.len()))));
            let nodes: Prompt = Budget::REPLY.take(nodes);
            (sent.len(), nodes.len(), Body::Prompt(nodes))
        } else {
            let rest = chosen.iter().skip(focus.offset);
            let nodes: Vec<_> =
                Budget::REPLY.take(rest.map(|key| NodeView::of(draft, *key, chars(chosen.len()))));
            (chosen.len(), nodes.len(), Body::Nodes(nodes))
        };
        self.body = Some(body);
        let next = focus.offset.saturating_add(shown);
        self.more = (next < all).then(|| {
            format!(
                "{shown} of {all} nodes. Narrow down with query or node_ids, or pass offset {next}."
            )
        });
    }
}

fn choose(draft: &Draft, focus: &Focus) -> Vec<Key> {
    let candidates: IndexSet<_> = match focus.node_ids {
        [] => draft.alive().map(|(key, _)| key).collect(),
        ids => {
            let named: IndexSet<_> = ids.iter().filter_map(|id| draft.key(id)).collect();
            named.iter().copied().chain(named.iter().flat_map(|key| draft.family(*key))).collect()
        }
    };
    let words = words_of(focus);
    let mut groups = HashMap::<_, String>::new();
    for (index, group) in draft.standing_groups().filter(|_| !words.is_empty()) {
        for key in draft.members(index) {
            groups.entry(key).or_default().extend([" ", &group.frame.title]);
        }
    }
    let matches = |key: &Key| {
        let node = &draft[*key];
        let mut text = format!("#{} {} {}", node.id, node.node_type, node.title);
        text.extend(groups.get(key).map(String::as_str));
        for widget in node.widgets.iter().filter(|widget| !draft.is_secret(*key, widget)) {
            text.extend([" ", &widget.name, " ", widget.label.as_deref().unwrap_or_default(), " "]);
            text.extend(widget.reading.value().map(|it| match it {
                Value::String(text) => text.clone(),
                other => other.to_string(),
            }));
        }
        has_all(&text, &words)
    };
    candidates.into_iter().filter(|key| words.is_empty() || matches(key)).collect()
}

fn words_of(focus: &Focus) -> IndexSet<String> {
    focus.query.unwrap_or_default().split_whitespace().map(str::to_lowercase).collect()
}

fn has_all(text: &str, words: &IndexSet<String>) -> bool {
    let text = text.to_lowercase();
    words.iter().all(|word| text.contains(word))
}

fn members(
    draft: &Draft,
    is_sought: impl Fn(&str) -> bool,
) -> impl Iterator<Item = (String, Vec<NodeId>)> {
    let mut counts = HashMap::<_, usize>::new();
    draft
        .standing_groups()
        .for_each(|(_, it)| *counts.entry(it.frame.title.trim()).or_default() += 1);
    draft.standing_groups().filter(move |(_, it)| is_sought(&it.frame.title)).map(
        move |(index, group)| {
            let title = group.frame.title.trim();
            let name = match counts[title] == 1 && title.chars().count() <= TITLE_CHARS {
                true => title.to_owned(),
                false => format!("{} #{}", cut(title, TITLE_CHARS), draft.group_path(index)),
            };
            (name, draft.members(index).into_iter().map(|key| draft[key].id.clone()).collect())
        },
    )
}

impl Heading {
    fn of(node: &DraftNode) -> Self {
        let is_own =
            node.title == node.node_type || node.spec.is_some_and(|it| it.title == node.title);
        let title = (!is_own).then(|| cut(&node.title, TITLE_CHARS));
        Self { id: node.id.clone(), node_type: type_of(node), title, mode: node.mode }
    }
}

impl NodeView {
    fn of(draft: &Draft, key: Key, chars: usize) -> Self {
        let node = &draft[key];
        let values = node.widgets.iter().map(|it| (it.name.clone(), shown(draft, key, it, chars)));
        let widgets: IndexMap<_, _> = Budget(4_200).take(values);
        let labels =
            node.widgets.iter().filter_map(|it| Some((it.name.clone(), it.label.as_ref()?)));
        let settings =
            node.settings.iter().map(|(name, it)| (name.clone(), fitted(it.shown(), chars)));
        let properties: IndexMap<_, _> = Budget(800).take(settings);
        let is_listed = |name: &str| node.widget(name).is_none() && name != "upload";
        let listed = node.inputs.iter().filter(|it| it.link.is_some() || is_listed(&it.name));
        let sources =
            listed.clone().map(|it| (it.name.to_string(), it.link.map(|from| source(draft, from))));
        let inputs: IndexMap<_, _> = Budget(1_500).take(sources);
        let mut truncated = widgets.len() < node.widgets.len() || inputs.len() < listed.count();
        let outputs = node.outputs.iter().enumerate().map(|(output, socket)| {
            let fed: IndexSet<_> =
                draft.targets(Outlet { node: key, output }).map(|to| to.node).collect();
            let ids: Vec<_> = Budget(300).take(fed.iter().map(|key| draft[*key].id.clone()));
            truncated |= ids.len() < fed.len();
            (socket.name.to_string(), ids)
        });
        let outputs: Vec<_> = Budget(1_200).take(outputs);
        let whole = |point: [f64; 2]| point.map(|it| it.round() as i64);
        Self {
            heading: Heading::of(node),
            pos: whole(node.area.pos),
            size: whole(node.area.size),
            truncated: truncated
                || outputs.len() < node.outputs.len()
                || properties.len() < node.settings.len(),
            labels: Budget(900).take(labels.map(|(name, label)| (name, cut(label, TITLE_CHARS)))),
            buttons: Budget(300).take(node.buttons.iter().cloned()),
            properties,
            widgets,
            inputs,
            outputs,
        }
    }
}

/// A widget's value with a secret withheld and a long one cut.
fn shown(draft: &Draft, key: Key, widget: &Widget, chars: usize) -> Value {
    if draft.is_secret(key, widget) { REDACTED.into() } else { fitted(widget.shown(), chars) }
}

fn fitted(value: Value, chars: usize) -> Value {
    match value {
        Value::String(text) => cut(&text, chars).into(),
        other if !Budget(chars).admits(&other) => TRUNCATED.into(),
        other => other,
    }
}

fn abridged(node: &PromptNode, chars: usize) -> PromptNode {
    let inputs = node.inputs.iter().map(|(name, it)| (name.clone(), fitted(it.clone(), chars)));
    let inputs: IndexMap<_, _> = Budget(8_000).take(inputs);
    let title = node.meta.title.as_ref().map(|title| cut(title, TITLE_CHARS));
    PromptNode {
        class_type: node.class_type.as_ref().map(|name| cut(name, 200)),
        meta: Meta { title, truncated: inputs.len() < node.inputs.len() },
        inputs,
    }
}

/// A subgraph node's own type is an id that means nothing to anyone.
fn type_of(node: &DraftNode) -> String {
    if node.role == Role::Subgraph { "Subgraph".into() } else { cut(&node.node_type, 200) }
}

/// The output by its name, if that tells it from the others.
fn source(draft: &Draft, from: Outlet) -> (NodeId, Slot) {
    let (node, name) = (&draft[from.node], &draft.output(from).name);
    let is_unique =
        !name.is_empty() && node.outputs.iter().filter(|it| it.name == *name).count() == 1;
    (
        node.id.clone(),
        if is_unique { Slot::Name(name.to_string()) } else { Slot::Index(from.output) },
    )
}
