//! The chat clients' end of the chain.

use crate::cli::remote::Remote;
use crate::setup::Result;
use crate::setup::chart::{Chart, Finding, Link};
use crate::setup::clients::Client;
use crate::setup::locate::USUAL_URL;
use crate::setup::machine::Machine;
use crate::setup::register::{Registration, registrations};

/// What each client on this machine says of Duddy.
pub(super) struct Entries(Vec<(Client, Result<Option<Registration>>)>);

impl Entries {
    pub fn read(machine: &Machine) -> Self {
        let mut entries = Vec::new();
        for &client in Client::all().iter().filter(|client| client.is_present(machine)) {
            entries.extend(registrations(client, machine).into_iter().map(|entry| (client, entry)));
        }
        Self(entries)
    }

    /// The address that all the entries use, if they agree.
    pub fn agreed_url(&self) -> Option<&str> {
        let mut urls =
            self.0.iter().filter_map(|(_, entry)| entry.as_ref().ok()?.as_ref()).map(url_of);
        let first = urls.next()?;
        urls.all(|url| url == first).then_some(first)
    }

    pub(super) fn check(&self, remote: &Remote, chart: &mut Chart) {
        let mut ready = Vec::new();
        let mut troubles = Vec::new();
        for (client, entry) in &self.0 {
            let name = client.name();
            let trouble = match entry {
                Err(error) => Some(Finding::Broken(format!(
                    "{name}: {error} Mend the file, then run `duddy install`."
                ))),
                Ok(None) => Some(Finding::Note(format!(
                    "{name} has no entry for Duddy. Connect it in Duddy's sidebar tab, or run `duddy install`."
                ))),
                Ok(Some(entry)) => trouble_with(name, entry, remote),
            };
            match trouble {
                Some(trouble) => troubles.push(trouble),
                None => ready.push(name),
            }
        }
        ready.dedup();
        if !ready.is_empty() {
            chart.add(Link::Clients, Finding::Fine(ready.join(", ")));
        } else if troubles.is_empty() {
            let address = remote.address();
            let none = format!("None that Duddy knows is here. Any other can use {address}/mcp.");
            chart.add(Link::Clients, Finding::Note(none));
        }
        for trouble in troubles {
            chart.add(Link::Clients, trouble);
        }
    }
}

fn trouble_with(name: &str, entry: &Registration, remote: &Remote) -> Option<Finding> {
    // Without a program it is an entry for HTTP, which has no address of ours to compare.
    let program = entry.program.as_ref()?;
    if program.is_absolute() && !program.is_file() {
        let program = program.display();
        return Some(Finding::Broken(format!(
            "{name} starts {program}, which is gone. Run `duddy install`."
        )));
    }
    match Remote::at(url_of(entry)) {
        Err(error) => Some(Finding::Broken(format!("{name}: {error}"))),
        Ok(theirs) if is_same_place(&theirs, remote) => None,
        Ok(theirs) => Some(Finding::Note(format!(
            "{name} uses the ComfyUI at {}. To change that, run `duddy install` with COMFY_URL set.",
            theirs.address()
        ))),
    }
}

fn url_of(entry: &Registration) -> &str {
    entry.url.as_deref().unwrap_or(USUAL_URL)
}

fn is_same_place(one: &Remote, other: &Remote) -> bool {
    let place = |remote: &Remote| remote.address().replace("//localhost", "//127.0.0.1");
    place(one) == place(other)
}
