//! What the scripts of packs do, as far as a node's shape gives it away. No pack is known by name.

use serde_json::Value;

use super::{Draft, DraftNode, Key, Role, Socket};
use crate::canvas::catalog::spec::Origin;
use crate::canvas::slot_type::{ANY, fits, is_any};

/// What the plan has done so far that a node's script may have answered.
#[derive(Clone, Default)]
pub struct Stirring {
    /// The choices, switches and numbers that were set.
    pub values: Vec<(String, Value)>,
    /// How many of them the node's shape accounts for.
    pub rehearsed: usize,
    pub is_relinked: bool,
    pub is_retyped: bool,
    pub is_pressed: bool,
}

/// A pair of nodes that exist only in the page, and pass data by a name in place of a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Sender,
    Receiver,
}

impl DraftNode<'_> {
    pub fn is_scripted(&self) -> bool {
        self.has_code() && self.spec.is_none_or(|spec| spec.is_scripted())
    }

    /// Whether a pack supplies it. The frontend's own scripts do less, and always the same.
    pub fn is_from_pack(&self) -> bool {
        self.has_code() && self.spec.is_none_or(|it| matches!(it.origin, Origin::Pack(_)))
    }

    /// Whether loading the packs anew may change its shape.
    pub fn awaits_pack(&self) -> bool {
        self.is_from_pack() || self.is_placeholder
    }

    fn has_code(&self) -> bool {
        self.role == Role::Plain && !self.is_placeholder
    }

    /// Its end of a channel, and the channel's name.
    pub fn channel(&self) -> Option<(Channel, &str)> {
        let widget = self.widgets.first().filter(|_| self.is_virtual && self.is_from_pack())?;
        let name = widget.reading.value()?.as_str().filter(|name| !name.is_empty())?;
        match (widget.widget_type.as_str(), self.sockets().count(), self.outputs.len()) {
            ("text", 1, _) => Some((Channel::Sender, name)),
            ("text" | "combo", 0, 1) => Some((Channel::Receiver, name)),
            _ => None,
        }
    }

    /// Whether its script may give its sockets the types of what they are linked to.
    fn follows_types(&self) -> bool {
        let has_wildcard = self.spec.is_some_and(|spec| {
            let inputs = spec.inputs.iter().map(|it| &it.slot_type);
            inputs.chain(spec.outputs.iter().map(|it| &it.slot_type)).any(|it| is_any(it))
        });
        self.is_from_pack() && (self.is_virtual || has_wildcard)
    }

    /// Lets the outputs, and if asked the empty inputs, take any type that the catalog allows them.
    pub fn loosen(&mut self, inputs_too: bool) {
        if !self.follows_types() {
            return;
        }
        let declared = self.spec.map_or(&[][..], |spec| &spec.outputs);
        for (index, output) in self.outputs.iter_mut().enumerate() {
            if declared.get(index).is_none_or(|it| is_any(&it.slot_type)) {
                output.slot_type = ANY.into();
            }
        }
        let is_loose = |input: &Socket| {
            let is_free = self.field(&input.name).is_none_or(|it| is_any(&it.spec.slot_type));
            inputs_too && input.link.is_none() && is_free && self.widget(&input.name).is_none()
        };
        let loose: Vec<_> = self.inputs.iter().map(is_loose).collect();
        for (input, _) in self.inputs.iter_mut().zip(loose).filter(|(_, is_loose)| *is_loose) {
            input.slot_type = ANY.into();
        }
    }
}

impl Draft<'_> {
    pub fn on_channel(&self, end: Channel, name: &str) -> impl Iterator<Item = Key> {
        self.alive().filter(move |(_, it)| it.channel() == Some((end, name))).map(|(key, _)| key)
    }

    /// Gives a receiver the type of what its sender is fed.
    pub fn tune(&mut self, key: Key) {
        let Some((Channel::Receiver, name)) = self[key].channel() else { return };
        let mut fed = self.on_channel(Channel::Sender, name).flat_map(|it| self.incoming(it));
        let slot_type = fed.next().map(|(from, _)| self.output(from).slot_type.clone());
        drop(fed);
        self[key].outputs[0].slot_type = slot_type.unwrap_or_else(|| ANY.into());
    }

    /// The types that scripts hand to open inputs as a run starts. A node of a pack that takes
    /// anything, gives nothing and shows nothing can have no other use.
    pub fn broadcast_types(&self) -> Vec<&str> {
        let broadcasts = |(key, node): &(Key, &DraftNode)| {
            let is_silent = node.is_virtual || node.spec.is_some_and(|it| !it.is_output);
            let takes_anything = node.is_virtual
                || node.specs().iter().all(|it| it.widget().is_some() || it.optional);
            node.is_from_pack()
                && node.outputs.is_empty()
                && node.channel().is_none()
                && is_silent
                && takes_anything
                && self.runs(*key)
        };
        let links = self.alive().filter(broadcasts).flat_map(|(key, _)| self.incoming(key));
        links.map(|(from, _)| &*self.output(from).slot_type).collect()
    }
}

/// Whether one of `types`, as [`Draft::broadcast_types`] gives them, would fill this input.
pub fn is_broadcast(types: &[String], input: &Socket) -> bool {
    types.iter().any(|given| !is_any(given) && fits(given, &input.slot_type))
}
