//! Opens a saved workflow's subgraphs into groups, so that the same nodes run with the same inputs.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::blueprint::{Blueprint, Feed, Look, Part};
use super::script::{Name, Script};
use super::{Decoded, arrange};
use crate::canvas::catalog::Catalog;
use crate::canvas::draft::{Draft, Inlet, Key, Outlet, Role, Supply};
use crate::canvas::graph::{Canvas, Mode, Node, Reading, Source, Target, Widget};
use crate::canvas::secret::is_secret_name;
use crate::canvas::slot_type::fits;
use crate::canvas::specimen::Mould;
use crate::canvas::value::has_marker;

pub fn flatten(
    Decoded { nodes, frames, untouched, dynamic_prompts, saved }: Decoded,
    catalog: &Catalog,
    is_known: &dyn Fn(&str) -> bool,
    script: &mut Script,
) -> Blueprint {
    let canvas = Canvas { nodes, ..Canvas::default() };
    let nested = Draft::new(&canvas, catalog);
    let secrets = canvas.nodes.iter().flat_map(|node| &node.widgets).filter(|it| it.is_secret());
    secrets.filter_map(|it| it.reading.value()).for_each(|value| script.keep_secret(value));

    let real = nested.all().filter(|(_, node)| node.role != Role::Subgraph && !node.is_edge());
    // The frontend does not miss the type of a node that is switched off.
    let (kept, lacking): (Vec<_>, Vec<_>) = real.partition(|(key, node)| {
        is_known(&node.node_type) || mode_of(&nested, *key) == Mode::Active
    });
    for (_, node) in lacking {
        script.remark(format!(
            "Left out: {}, which is switched off and not installed.",
            node.node_type
        ));
    }
    let keys: Vec<_> = kept.into_iter().map(|(key, _)| key).collect();
    let flat = Canvas {
        nodes: keys.iter().filter_map(|key| opened(&nested, *key)).collect(),
        ..Canvas::default()
    };
    let opened = Draft::new(&flat, catalog);

    let (mut areas, groups) = arrange::open_up(&nested, frames, &keys);
    let untouched: HashSet<_> = untouched.into_iter().collect();
    let dynamic_prompts: HashSet<_> = dynamic_prompts.into_iter().collect();
    let mut saved: HashMap<_, _> = saved.into_iter().collect();
    let parts = keys.iter().zip(opened.all()).map(|(&key, (flat_key, node))| {
        let mut part = Part::new(node.id.clone(), &node.node_type, Some(node.title.clone()));
        for (name, value) in node.settings.iter().filter_map(|(name, it)| Some((name, it.value()?)))
        {
            if is_secret_name(name) {
                script.keep_secret(value);
            }
            if script.admits(&node.node_type, name, value) {
                part.settings.insert(name.clone(), value.clone());
            }
        }
        // Where the file withholds a value, the node is built from the others.
        let saved = saved.remove(&node.id).filter(|saved| !has_marker(saved));
        if let (Some((saved, shape)), Name::Ref(name)) = (saved.zip(node.original), part.name()) {
            script.moulds.insert(name, Mould { saved, shape: shape.clone() });
        }
        let target = |input: &str| Target { node: node.id.clone(), input: input.to_owned() };
        let is_touched = |widget: &&Widget| !untouched.contains(&target(&widget.name));
        for Widget { name, reading, .. } in node.widgets.iter().filter(is_touched) {
            match reading {
                Reading::Value(value) => {
                    part.inputs.push((name.clone(), Feed::Value(value.clone())))
                }
                _ => script.remark(format!(
                    "Left out: `{name}` of {}, which JSON cannot hold.",
                    node.title
                )),
            }
        }
        for (_, to) in nested.incoming(key) {
            let flat_to = Inlet { node: flat_key, input: to.input.clone() };
            if let Some(value) = promoted_value(&nested, &to) {
                // The frontend sends a promoted text as it is, and so it does one from a link.
                let would_change = dynamic_prompts.contains(&target(&to.input))
                    && value.as_str().is_some_and(has_dynamic_syntax);
                let needs_node = would_change || node.widget(&to.input).is_none();
                let feed = if needs_node { Feed::Constant } else { Feed::Value };
                part.inputs.retain(|(name, _)| *name != to.input);
                part.inputs.push((to.input, feed(value.clone())));
                continue;
            }
            let mut from = opened.source(&flat_to).map(|from| source(&opened, from));
            // A bypassed subgraph hands data on by its own slots, not as its nodes would.
            let wanted = giver(&nested, &to);
            if node.role == Role::Plain
                && node.mode == Mode::Active
                && giver(&opened, &flat_to) != wanted
            {
                script.remark(format!(
                    "`{}` of {} is linked past what is switched off.",
                    to.input, node.title
                ));
                from = wanted;
            }
            part.inputs.extend(from.map(|from| (to.input, Feed::Link(from))));
        }
        part.look = Some(Look::of(node, areas.remove(&key).unwrap_or(node.area)));
        part
    });
    Blueprint { parts: parts.collect(), groups }
}

/// The frontend runs the nodes of a subgraph unless the outermost one around them is switched off.
fn mode_of(draft: &Draft, key: Key) -> Mode {
    let outermost =
        std::iter::successors(Some(key), |key| draft[*key].parent).last().unwrap_or(key);
    if draft[key].mode == Mode::Active { draft[outermost].mode } else { draft[key].mode }
}

/// The node, linked straight to the nodes beyond any subgraph's edge.
fn opened(draft: &Draft, key: Key) -> Option<Node> {
    let mut node = Node { mode: mode_of(draft, key), ..draft[key].original?.clone() };
    for input in &mut node.inputs {
        let last = beyond_edges(draft, Inlet { node: key, input: input.name.clone() });
        input.link = draft.source(&last).map(|from| source(draft, from));
    }
    Some(node)
}

/// The last input on the way upstream that only edges part from this one.
fn beyond_edges(draft: &Draft, mut at: Inlet) -> Inlet {
    // Links may form a loop.
    let mut seen = HashSet::new();
    while let Some(next) =
        draft.source(&at).filter(|from| seen.insert(*from)).and_then(|from| draft.across_edge(from))
    {
        at = next;
    }
    at
}

/// The value that a subgraph node's widget gives this input.
fn promoted_value<'d>(draft: &'d Draft, to: &Inlet) -> Option<&'d Value> {
    let Supply::Widget(host) = draft.supply(to)? else { return None };
    // Bypassed nodes may hand on what was never meant for this input.
    let is_meant = draft[to.node].widget(&to.input).is_some()
        || draft[to.node].role == Role::Plain
            && fits(draft.input_type(&host), draft.input_type(to));
    let is_promoted = draft[host.node].role == Role::Subgraph;
    draft[host.node].widget(&host.input).filter(|_| is_promoted && is_meant)?.reading.value()
}

fn has_dynamic_syntax(text: &str) -> bool {
    ["{", "//", "/*", "\\}", "\\|"].into_iter().any(|syntax| text.contains(syntax))
}

/// The output whose data reaches this input in a run.
fn giver(draft: &Draft, to: &Inlet) -> Option<Source> {
    match draft.supply(to)? {
        Supply::Output(from) => Some(source(draft, from)),
        Supply::Widget(_) => None,
    }
}

fn source(draft: &Draft, from: Outlet) -> Source {
    Source { node: draft[from.node].id.clone(), output: from.output }
}
