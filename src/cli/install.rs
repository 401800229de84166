//! `duddy install`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use futures_util::future::join_all;

use super::remote::Remote;
use crate::plan::error::Result;
use crate::setup::Options;
use crate::setup::clients::Client;
use crate::setup::locate::{DESKTOP_URL, Sightings, USUAL_URL};
use crate::setup::machine::Machine;
use crate::setup::pack::{Approval, Pack};
use crate::setup::register::Registrar;
use crate::setup::report::Report;

/// In ComfyUI's user folder.
const DATA_DIR: &str = "__duddy";

/// Put Duddy into ComfyUI, and register it with your chat clients
///
/// Run it again to upgrade; ComfyUI may be running. Client configs keep their comments and other
/// servers, and are backed up first. `duddy uninstall` takes everything back.
#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds custom_nodes, or a portable build's folder above it [default: the
    /// ComfyUI that is running, around the current folder, or in a usual place]
    #[arg(long, value_name = "DIR")]
    comfy: Option<PathBuf>,
    /// Say what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Install the pack only, and leave chat clients alone
    #[arg(long, conflicts_with = "client")]
    no_mcp: bool,
    /// Set aside a folder or a server entry that has Duddy's name but was not made by this command
    #[arg(long)]
    force: bool,
    /// Register with this client only, even if it is not found; may be repeated
    #[arg(long, value_name = "NAME", ignore_case = true, value_delimiter = ',')]
    client: Vec<Client>,
    /// Which plans wait for your click [default: as it is; auto on a first install]
    #[arg(long, value_name = "MODE", ignore_case = true)]
    approval: Option<Approval>,
    /// Save --approval for this user folder only [default: whichever ComfyUI starts with]
    #[arg(long, value_name = "DIR", requires = "approval")]
    user_directory: Option<PathBuf>,
}

pub async fn run(args: Args) -> super::Outcome {
    let options = Options { dry_run: args.dry_run, force: args.force };
    let machine = Machine::this()?;
    let named = args.comfy.as_deref();
    let comfy = look_around(&machine, named).await?.choose(named)?;
    let url = Remote::named()?.map(|remote| remote.as_setting().to_owned()).or(comfy.url.clone());
    let pack = Pack::of(&comfy);
    let clients = clients(&args, &machine);
    // Opened first, so that a damaged receipt stops the install before it begins.
    let registrar = (!clients.is_empty()).then(|| Registrar::open(&machine, options));
    let registrar = registrar.transpose()?;

    let mut report = Report::new(options);
    pack.install(options, &mut report)?;
    if let Some(approval) = args.approval {
        let saved = match &args.user_directory {
            Some(folder) => {
                pack.set_approval(approval, &std::path::absolute(folder)?.join(DATA_DIR), options)
            }
            None => pack.set_roaming_approval(approval, &comfy.user_dir.join(DATA_DIR), options),
        };
        report.add("approval", saved);
    }
    if let Some(mut registrar) = registrar {
        for &client in &clients {
            registrar.add(client, &pack, url.as_deref(), &mut report);
        }
    }

    print!("{report}");
    if clients.is_empty() && !args.no_mcp {
        println!(
            "\nFound no chat client. Name one with --client, or give yours this command:\n  \"{}\" mcp",
            pack.program().display()
        );
    }
    let restart = if clients.is_empty() { "ComfyUI" } else { "ComfyUI and your chat clients" };
    conclude(&report, &format!("Restart {restart}, then check with `duddy doctor`."))
}

fn clients(args: &Args, machine: &Machine) -> Vec<Client> {
    let is_wanted = |client: &Client| match args.client.as_slice() {
        [] => !args.no_mcp && client.is_present(machine),
        named => named.contains(client),
    };
    Client::all().iter().copied().filter(is_wanted).collect()
}

/// With a folder named there is nothing to search for, so only `COMFY_URL` is asked.
pub(super) async fn look_around(machine: &Machine, named: Option<&Path>) -> Result<Sightings> {
    let remotes = match Remote::named()? {
        Some(remote) => vec![remote],
        None if named.is_some() => Vec::new(),
        None => vec![Remote::at(USUAL_URL)?, Remote::at(DESKTOP_URL)?],
    };
    let running =
        join_all(remotes.iter().map(Remote::local_comfy)).await.into_iter().flatten().collect();
    Ok(Sightings::gather(running, machine, std::env::current_dir().ok().as_deref()))
}

/// Prints the last line of an install or uninstall.
pub(super) fn conclude(report: &Report, next: &str) -> super::Outcome {
    if report.is_dry_run() {
        println!("\nThis was a dry run: nothing was written.");
    } else if report.changed_anything() {
        println!("\n{next}");
    } else if !report.has_failures() {
        println!("\nNothing needed changing.");
    }
    Ok(ExitCode::from(u8::from(report.has_failures())))
}
