//! Puts a subgraph's contents in place of its node, as the frontend's "Unpack Subgraph" does.

use indexmap::IndexMap;

use super::copy::unlinked;
use super::{Draft, Inlet, Key, Outlet, Role};
use crate::canvas::graph::NodeId;

impl Draft<'_> {
    /// Gives each inner node with its heir, whose id is `stem` and its own. The heirs have no links yet.
    pub fn copy_out(&mut self, host: Key, stem: &NodeId) -> IndexMap<Key, Key> {
        let inner = Vec::from_iter(self.contents(Some(host)).filter(|it| !self[*it].is_edge()));
        let heirs = inner.into_iter().map(|key| {
            let id = NodeId::new(format!("{stem}.{}", self[key].id.leaf()));
            let heir = self.add(unlinked(&self[key], id, self[host].parent));
            self.copy_insides(key, heir);
            (key, heir)
        });
        heirs.collect()
    }

    /// Links the heirs as their originals were, through the subgraph's edges too, and gives those
    /// links' ends. From then on an inner node's id names its heir.
    pub fn hand_over(&mut self, host: Key, heirs: &IndexMap<Key, Key>) -> Vec<Inlet> {
        let outside = |from: Outlet| match self[from.node].role {
            Role::Entrance => self.source(&self.across_edge(from)?),
            _ => Some(Outlet { node: *heirs.get(&from.node)?, ..from }),
        };
        let (mut links, mut values) = (Vec::new(), Vec::new());
        for (&key, &heir) in heirs {
            for (from, to) in self.incoming(key) {
                let to = Inlet { node: heir, ..to };
                let promoted = || self[host].widget(&self.across_edge(from)?.input);
                match outside(from) {
                    Some(from) => links.push((from, to)),
                    None => values.extend(promoted().map(|it| (to, it.reading.clone()))),
                }
            }
        }
        for (output, to) in &self[host].feeds {
            let exit = self.across_edge(Outlet { node: host, output: *output });
            links.extend(
                exit.and_then(|exit| outside(self.source(&exit)?)).map(|from| (from, to.clone())),
            );
        }
        for (to, reading) in values {
            let widgets =
                self[to.node].widgets.to_mut().iter_mut().filter(|it| it.name == to.input);
            widgets.for_each(|widget| widget.reading = reading.clone());
        }
        let fed = self[host].feeds.iter().map(|(_, to)| to.clone());
        for to in Vec::from_iter(fed.chain(self.incoming(host).into_iter().map(|(_, to)| to))) {
            self.detach(&to);
        }
        self.family(host).into_iter().for_each(|member| self[member].deleted = true);
        for (&key, &heir) in heirs {
            self.keys.insert(self[key].id.clone(), heir);
        }
        links.iter().for_each(|(from, to)| self.attach(*from, to.clone(), None));
        links.into_iter().map(|(_, to)| to).collect()
    }
}
