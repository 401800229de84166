//! The commands, one file each.

mod doctor;
mod install;
mod key;
mod mcp;
mod plan;
mod remote;
mod send;
mod serve;
mod uninstall;

use std::process::ExitCode;

use clap::Parser;

/// A command's error is printed as it is, so it names the cause and the next move.
type Outcome = Result<ExitCode, Box<dyn std::error::Error + Send + Sync>>;

/// Plan and apply for the ComfyUI canvas
#[derive(Parser)]
#[command(name = "duddy", version)]
enum Command {
    Install(install::Args),
    Uninstall(uninstall::Args),
    Doctor(doctor::Args),
    Mcp(mcp::Args),
    Plan(plan::Args),
    Key(key::Args),
    Serve(serve::Args),
}

pub fn main() -> ExitCode {
    run(Command::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Outcome {
    // Everything slow is a wait, or goes to a blocking thread.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Install(args) => install::run(args).await,
            Command::Uninstall(args) => uninstall::run(args).await,
            Command::Doctor(args) => doctor::run(args).await,
            Command::Mcp(args) => mcp::run(args).await,
            Command::Plan(args) => plan::run(args).await,
            Command::Key(args) => key::run(args).await,
            Command::Serve(args) => serve::run(args).await,
        }
    });
    // A read of stdin cannot be cancelled, and must not keep the process alive.
    runtime.shutdown_background();
    outcome
}
