//! "Allow this pack for an hour": which of a plan's changes that covers.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::change::{Change, Effects, HostChange, What};

const LIFETIME: Duration = Duration::from_secs(3600);

/// When each ends, by the pack's exact name.
#[derive(Clone, Debug, Default, Serialize, Deserialize, TS)]
pub struct Allowances(#[ts(type = "Record<string, string>")] BTreeMap<String, Timestamp>);

/// A plan's changes, split by what the person has allowed.
#[derive(Debug, Default)]
pub struct Coverage {
    /// The packs whose allowances it leans on.
    pub packs: BTreeSet<String>,
    /// Of the other changes.
    pub effects: Effects,
}

impl Allowances {
    pub fn grant(&mut self, pack: String, now: Timestamp) {
        self.0.retain(|_, end| now < *end);
        self.0.insert(pack, now + LIFETIME);
    }

    pub fn take_back(&mut self, pack: &str) {
        self.0.remove(pack);
    }

    /// A clock that was set back must not lengthen one.
    pub fn allow(&self, pack: &str, now: Timestamp) -> bool {
        self.0.get(pack).is_some_and(|end| now < *end && *end <= now + LIFETIME)
    }

    pub fn cover(&self, changes: &[Change], now: Timestamp) -> Coverage {
        let mut coverage = Coverage::default();
        // A restart runs every pack, so all that it would load anew must be allowed.
        let loaded: BTreeSet<_> = changes.iter().flat_map(|it| packs_of(&it.what)).collect();
        let any_allowed = self.0.keys().map(String::as_str).find(|pack| self.allow(pack, now));
        for Change { what, .. } in changes {
            let runs_all = matches!(
                what,
                What::Host(HostChange::Restart { .. } | HostChange::ReloadPage { .. })
            );
            let needed = match runs_all {
                true if loaded.is_empty() => Vec::from_iter(any_allowed),
                true => Vec::from_iter(loaded.iter().copied()),
                false => packs_of(what),
            };
            if !needed.is_empty() && needed.iter().all(|pack| self.allow(pack, now)) {
                coverage.packs.extend(needed.into_iter().map(str::to_owned));
            } else {
                coverage.effects.extend(what.effects());
            }
        }
        coverage
    }
}

/// The pack that the person can allow on approving these changes: the only one that they concern.
pub fn pack_to_allow(changes: &[Change]) -> Option<String> {
    let mut packs = changes.iter().flat_map(|change| packs_of(&change.what));
    packs.next().filter(|first| packs.all(|pack| pack == *first)).map(str::to_owned)
}

/// The packs whose new code a change writes or runs.
fn packs_of(what: &What) -> Vec<&str> {
    let paths = match what {
        What::Host(HostChange::File { file }) => vec![&file.path],
        What::Host(HostChange::Verify { pack, .. } | HostChange::Reload { pack, .. }) => vec![pack],
        What::Host(change) => change.writes().iter().map(|it| &it.path).collect(),
        What::Canvas(_) => Vec::new(),
    };
    paths.into_iter().filter_map(|path| path.split('/').next()).collect()
}
