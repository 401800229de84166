//! A text that flows into a secret input is as secret as one typed there.

use std::collections::HashSet;

use serde_json::Value;

use super::Simulation;
use crate::canvas::change::CanvasChange;
use crate::canvas::draft::{Channel, Key, Role, Socket};
use crate::canvas::graph::Widget;
use crate::canvas::secret::{REDACTED, is_secret_name, may_carry_text, redact};
use crate::canvas::slot_type::fits;

#[derive(Default)]
pub(super) struct Ledger {
    /// The texts that the plan writes where nobody may be shown them.
    secret: HashSet<String>,
    /// The others, each with its node: the link may come after the value.
    written: Vec<(Key, String)>,
    /// The nodes whose texts reach a secret input.
    carriers: HashSet<Key>,
}

impl Ledger {
    pub(super) fn note(&mut self, node: Key, widget: &Widget, value: &Value, is_secret: bool) {
        match value.as_str().filter(|text| !text.is_empty() && widget.widget_type != "combo") {
            Some(text) if is_secret => drop(self.secret.insert(text.into())),
            Some(text) => self.written.push((node, text.into())),
            None => {}
        }
    }
}

impl Simulation<'_> {
    /// For each time that the graph runs, and the end.
    pub(super) fn find_carriers(&mut self) {
        let draft = &self.draft;
        let inputs = draft.alive().flat_map(|(_, node)| &node.inputs);
        let is_secret = |it: &&Socket| {
            it.link.is_some() && may_carry_text(&it.slot_type) && is_secret_name(&it.name)
        };
        let source = |input: &Socket| Some((input.link?.node, input.slot_type.to_string()));
        let mut pending: Vec<_> = inputs.filter(is_secret).filter_map(source).collect();
        let mut seen = HashSet::new();
        while let Some((key, slot_type)) = pending.pop() {
            if !seen.insert(key) {
                continue;
            }
            let node = &draft[key];
            let carries = |it: &&Socket| fits(&it.slot_type, "STRING") || it.slot_type == slot_type;
            pending.extend(node.inputs.iter().filter(carries).filter_map(source));
            let mut beyond = Vec::from_iter(draft.edge(key, Role::Exit));
            beyond.extend(node.parent.filter(|_| node.role == Role::Entrance));
            // A channel's name is no part of what it passes.
            match node.channel() {
                Some((Channel::Receiver, name)) => {
                    beyond.extend(draft.on_channel(Channel::Sender, name))
                }
                Some((Channel::Sender, _)) => {}
                None => drop(self.secrets.carriers.insert(key)),
            }
            pending.extend(beyond.into_iter().map(|key| (key, slot_type.clone())));
        }
    }

    /// Takes the secrets out of the changes, and gives those that the plan writes.
    pub(super) fn withhold_secrets(&mut self) -> HashSet<String> {
        self.find_carriers();
        let Ledger { mut secret, written, carriers } = std::mem::take(&mut self.secrets);
        secret.extend(written.into_iter().filter(|(key, _)| carriers.contains(key)).map(|it| it.1));
        for (_, change) in self.changes.iter_mut().flatten() {
            let CanvasChange::SetValue { node, old, new, words, .. } = change else { continue };
            let is_carrier = self.draft.key(&node.id).is_some_and(|key| carriers.contains(&key));
            for value in old.iter_mut().chain([new]) {
                redact(value, &|text| is_carrier || secret.contains(text));
                if *value == REDACTED {
                    words.clear();
                }
            }
        }
        secret
    }
}
