//! `duddy doctor`.

mod clients;
mod server;

use std::process::ExitCode;

use self::clients::Entries;
use super::remote::Remote;
use crate::setup::chart::{Chart, Link};
use crate::setup::locate::USUAL_URL;
use crate::setup::machine::Machine;

/// Check each link from your chat client to the canvas, and say how to fix a broken one
///
/// It checks the ComfyUI at COMFY_URL, or else the one that your chat clients use. It changes
/// nothing, and exits with 1 if a link is broken.
#[derive(clap::Args)]
pub struct Args {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> super::Outcome {
    let entries = Entries::read(&Machine::this()?);
    let remote = match Remote::named()? {
        Some(remote) => remote,
        None => Remote::at(entries.agreed_url().unwrap_or(USUAL_URL))?,
    };

    let mut chart = Chart::default();
    let ping = server::check(&remote, &mut chart).await;
    entries.check(&remote, &mut chart);
    if let Some(ping) = ping {
        chart.add(Link::Versions, ping.versions());
        chart.add(Link::Mode, ping.mode());
    }
    if args.json {
        println!("{}", serde_json::to_string(&chart)?);
    } else {
        print!("{chart}");
    }
    Ok(ExitCode::from(u8::from(chart.is_broken())))
}
