use std::io::Write;
use std::net::Ipv4Addr;
use std::process::ExitCode;

use axum::serve::ListenerExt;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use crate::comfyui::HostFacts;
use crate::engine::Engine;
use crate::settings::{Settings, from_environment};
use crate::setup::pack::Pack;
use crate::{VERSION, server};

/// Run the server. The pack in ComfyUI does this; there is no need to by hand
///
/// It reads facts about ComfyUI from the first line of its input, prints its private port, and
/// ends when its input closes. DUDDY_LOG=debug makes it say more on stderr.
#[derive(clap::Args)]
pub struct Args {}

const NOT_BY_HAND: &str =
    "`duddy serve` is started by Duddy's pack. Run `duddy install`, then start ComfyUI.";

pub async fn run(_: Args) -> super::Outcome {
    if std::io::IsTerminal::is_terminal(&std::io::stdin()) {
        return Err(NOT_BY_HAND.into());
    }
    start_tracing();
    let mut from_pack = BufReader::new(tokio::io::stdin()).lines();
    let first_line = from_pack.next_line().await?.unwrap_or_default();
    let facts: HostFacts = serde_json::from_str(&first_line).map_err(|_| NOT_BY_HAND)?;

    let (to_pack, mut requests) = mpsc::unbounded_channel();
    let engine = match start(facts, to_pack) {
        Ok(engine) => engine,
        Err(error) => {
            tell_pack(&json!({"error": format!("Duddy did not start: {error}")}))?;
            return Ok(ExitCode::FAILURE);
        }
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let mode = engine.policy().approval().mode();
    let banner = format!("Duddy {VERSION}, {mode} mode, MCP at {}/mcp", engine.address());
    let port = listener.local_addr()?.port();
    tell_pack(&json!({"port": port, "banner": banner}))?;

    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    tokio::spawn(axum::serve(listener, server::router(engine.clone(), port)).into_future());
    loop {
        tokio::select! {
            line = from_pack.next_line() => match line? {
                Some(line) => engine.comfy.hear(&line),
                None => break,
            },
            Some(request) = requests.recv() => tell_pack(&request)?,
        }
    }
    engine.close().await;
    Ok(ExitCode::SUCCESS)
}

fn start(
    facts: HostFacts,
    to_pack: mpsc::UnboundedSender<String>,
) -> Result<Engine, Box<dyn std::error::Error>> {
    Pack::at(&facts.pack_dir).carry_approval(&facts.data_dir)?;
    let settings = Settings::load(&facts.data_dir, from_environment)?;
    Ok(Engine::start(facts, settings, to_pack)?)
}

fn tell_pack(line: &impl std::fmt::Display) -> std::io::Result<()> {
    writeln!(std::io::stdout(), "{line}")
}

/// Only Duddy's own lines: a library's could quote a request, and with it a key.
fn start_tracing() {
    use tracing_subscriber::prelude::*;
    let level = from_environment("DUDDY_LOG").and_then(|level| level.parse().ok());
    let own = tracing_subscriber::filter::Targets::new()
        .with_target("duddy", level.unwrap_or(tracing::Level::INFO));
    let lines = tracing_subscriber::fmt::layer().without_time().with_writer(std::io::stderr);
    tracing_subscriber::registry().with(lines).with(own).init();
}
