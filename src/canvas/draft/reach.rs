//! Which nodes a run needs, and which make what others only hand on.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::{Channel, Draft, Inlet, Key, Outlet, Role, Supply};

/// Senders and receivers may form a loop.
const MOST_HANDS: usize = 64;

impl Draft<'_> {
    /// These nodes and at least all that they need. `None` where scripts make links as a run starts.
    pub fn upstream(&self, mut pending: Vec<Key>) -> Option<HashSet<Key>> {
        let mut needed = HashSet::new();
        while let Some(key) = pending.pop() {
            if !needed.insert(key) {
                continue;
            }
            let node = &self[key];
            pending.extend(self.incoming(key).into_iter().map(|(from, _)| from.node));
            match (node.role, node.channel()) {
                (Role::Subgraph, _) => pending.extend(self.edge(key, Role::Exit)),
                (Role::Entrance, _) => {
                    let outside = node.parent.into_iter().flat_map(|host| self.incoming(host));
                    pending.extend(outside.map(|(from, _)| from.node));
                }
                (_, Some((Channel::Receiver, name))) => {
                    pending.extend(self.on_channel(Channel::Sender, name))
                }
                _ => {}
            }
        }
        self.broadcast_types().is_empty().then_some(needed)
    }

    /// The output of a node in the prompt that this one is, or stands for.
    pub fn maker(&self, mut from: Outlet) -> Option<Outlet> {
        for _ in 0..MOST_HANDS {
            let node = &self[from.node];
            let first_input = |key: Key| Some(self.incoming(key).into_iter().next()?.1);
            let before = match (node.role, node.channel()) {
                (Role::Subgraph, _) => self.across_edge(from),
                (_, Some((Channel::Receiver, name))) => {
                    self.on_channel(Channel::Sender, name).find_map(first_input)
                }
                (Role::Plain, _) if !node.is_virtual => return Some(from),
                _ => first_input(from.node),
            };
            let Supply::Output(earlier) = self.supply(&before?)? else { return None };
            from = earlier;
        }
        None
    }

    /// An input that gets the VAE for this node's latent: the nearest downstream, or else any.
    pub fn vae_for(&self, key: Key) -> Option<Inlet> {
        let (mut nodes, mut next) = (IndexSet::from([key]), 0);
        while let Some(&node) = nodes.get_index(next) {
            nodes.extend(self[node].feeds.iter().map(|(_, to)| to.node));
            next += 1;
        }
        nodes.extend(self.alive().map(|(key, _)| key));
        let is_sent =
            |key: &Key| self[*key].role == Role::Plain && !self[*key].is_virtual && self.runs(*key);
        let mut inputs = nodes.into_iter().filter(is_sent).flat_map(|key| self.incoming(key));
        inputs.find(|(_, to)| self.input_type(to) == "VAE").map(|(_, to)| to)
    }
}
