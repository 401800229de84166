//! What the sidebar's first-run guide shows, and what its buttons do.

use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::chart::{Chart, Finding, Link};
use super::clients::Client;
use super::locate::USUAL_URL;
use super::machine::Machine;
use super::pack::{Approval, Pack};
use super::register::{Registrar, Registration, registrations};
use super::report::Report;
use super::{Options, Result};
use crate::plan::policy::APPROVAL;
use crate::settings::from_environment;

#[derive(Clone, Copy, Deserialize, TS)]
#[serde(tag = "to", rename_all = "snake_case")]
pub enum Wish {
    Look,
    Connect { client: Client },
    Choose { approval: Approval },
}

#[derive(Serialize, TS)]
pub struct Guide {
    /// Those that this user has run.
    clients: Vec<FoundClient>,
    /// ComfyUI's environment sets the mode, which wins over a choice.
    is_approval_fixed: bool,
    checks: Chart,
    /// Why the wish was not granted.
    troubles: Vec<String>,
}

#[derive(Serialize, TS)]
struct FoundClient {
    client: Client,
    name: &'static str,
    /// To this very ComfyUI.
    is_connected: bool,
}

/// The ComfyUI that this server belongs to.
pub struct Host<'a> {
    pub pack: Pack,
    pub url: &'a str,
    pub data_dir: &'a Path,
}

impl Host<'_> {
    /// Gives what went wrong.
    pub fn grant(&self, wish: Wish) -> Vec<String> {
        let options = Options::default();
        let mut report = Report::new(options);
        match wish {
            Wish::Look => {}
            Wish::Connect { client } => {
                if let Err(error) = self.connect(client, &mut report) {
                    report.add(client.name(), Err(error));
                }
            }
            Wish::Choose { approval } => {
                let saved = self.pack.set_approval(approval, self.data_dir, options);
                report.add("approval", saved);
            }
        }
        report.troubles()
    }

    fn connect(&self, client: Client, report: &mut Report) -> Result<()> {
        let machine = Machine::this()?;
        let mut registrar = Registrar::open(&machine, Options::default())?;
        registrar.add(client, &self.pack, Some(self.url), report);
        Ok(())
    }

    pub fn guide(&self, troubles: Vec<String>) -> Guide {
        Guide {
            clients: Machine::this().map(|machine| self.clients(&machine)).unwrap_or_default(),
            is_approval_fixed: from_environment(APPROVAL).is_some_and(|it| !it.trim().is_empty()),
            checks: self.checks().unwrap_or_else(|cause| {
                let mut chart = Chart::default();
                chart
                    .add(Link::Pack, Finding::Broken(format!("Its program does not run: {cause}")));
                chart
            }),
            troubles,
        }
    }

    fn clients(&self, machine: &Machine) -> Vec<FoundClient> {
        let leads_here = |entry: Result<Option<Registration>>| {
            entry.ok().flatten().is_some_and(|Registration { program, url }| {
                program == Some(self.pack.program())
                    && url.as_deref().unwrap_or(USUAL_URL) == self.url
            })
        };
        let found = |&client: &Client| FoundClient {
            client,
            name: client.name(),
            is_connected: registrations(client, machine).into_iter().all(leads_here),
        };
        Client::all().iter().filter(|client| client.is_present(machine)).map(found).collect()
    }

    /// Made by the program that the clients start, from where they stand.
    fn checks(&self) -> std::io::Result<Chart> {
        let mut doctor = Command::new(self.pack.program());
        let output = doctor.args(["doctor", "--json"]).env("COMFY_URL", self.url).output()?;
        let complaint = |_| std::io::Error::other(String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).map_err(complaint)
    }
}
