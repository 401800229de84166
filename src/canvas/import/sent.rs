//! The parts of a merge patch that only repeat what a run sends.
//!
//! A prompt differs from the canvas wherever scripts have a say: links by name are resolved, and
//! `{this|that}` is drawn. An agent that sends those back must not overwrite the canvas with them.

use super::api::{Given, Patch};
use crate::canvas::graph::{Canvas, Node, NodeId, Reading};
use crate::canvas::prompt::Prompt;

/// A prompt, with the canvas that it was made from.
#[derive(Clone, Copy)]
pub struct Sent<'a> {
    pub prompt: &'a Prompt,
    pub canvas: &'a Canvas,
}

impl Patch {
    /// Drops what repeats the prompt as it is `now`, or a value as the agent was last `told` it.
    pub fn leave_out_repeats(&mut self, now: Sent, told: Option<Sent>) {
        fn index(canvas: &Canvas) -> std::collections::HashMap<&NodeId, &Node> {
            canvas.nodes.iter().map(|node| (&node.id, node)).collect()
        }
        fn reading<'n>(node: Option<&&'n Node>, name: &str) -> Option<&'n Reading> {
            node?.widgets.iter().find(|widget| widget.name == name).map(|it| &it.reading)
        }
        let (present, earlier) = (index(now.canvas), told.map(|it| index(it.canvas)));
        self.nodes.retain(|id, node| {
            let (Some(node), Some(sent)) = (node, now.prompt.get(id)) else { return true };
            if node.node_type.is_some() && node.node_type != sent.class_type {
                return true;
            }
            node.node_type = None;
            node.inputs.retain(|name, given| {
                let repeats = |prompt: &Prompt| {
                    let input = prompt.get(id).and_then(|it| it.inputs.get(name));
                    input.is_some_and(|it| Given::read(it.clone()) == *given)
                };
                let held = reading(present.get(id), name);
                let was_held = earlier.as_ref().map(|nodes| reading(nodes.get(id), name));
                // A text may be drawn anew for each prompt, and match by chance.
                let is_text = matches!(&*given, Given::Value(value) if value.is_string());
                let is_told = held.is_some() && was_held == Some(held) && is_text;
                let is_derived = held.and_then(Reading::value).is_none_or(|it| !it.is_string());
                let is_repeat = repeats(now.prompt) && (!is_text || is_derived)
                    || is_told && told.is_some_and(|told| repeats(told.prompt));
                // Inputs that share a Primitive are compared with each other, so theirs stay.
                let is_fed = present.get(id).is_some_and(|node| {
                    node.inputs.iter().any(|input| input.name == *name && input.link.is_some())
                });
                !is_repeat || is_fed && matches!(given, Given::Value(_))
            });
            // A script may add nodes of its own to the prompt.
            present.contains_key(id) || !node.inputs.is_empty()
        });
    }
}
