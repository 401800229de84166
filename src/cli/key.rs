use std::path::PathBuf;
use std::process::ExitCode;

use super::install::look_around;
use crate::server::keys::{CODE_LIFETIME, Keys};
use crate::setup::machine::Machine;

/// Show the agent key, for HTTP clients and other machines, and a pairing code for a browser
///
/// Run it on the machine that runs ComfyUI. What it makes or revokes holds at once.
#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds custom_nodes [default: found as by `duddy install`]
    #[arg(long, value_name = "DIR")]
    comfy: Option<PathBuf>,
    /// If you start ComfyUI with this same option
    #[arg(long, value_name = "DIR")]
    user_directory: Option<PathBuf>,
    /// Take access back instead
    #[arg(long, value_name = "WHAT", num_args = 0..=1, default_missing_value = "all", ignore_case = true)]
    revoke: Option<Revoked>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Revoked {
    Agent,
    Browsers,
    All,
}

pub async fn run(args: Args) -> super::Outcome {
    let named = args.comfy.as_deref();
    let user_dir = match args.user_directory {
        Some(folder) => folder,
        None => look_around(&Machine::this()?, named).await?.choose(named)?.user_dir,
    };
    let keys = Keys::in_folder(&user_dir.join("__duddy"));
    let Some(revoked) = args.revoke else {
        println!("Agent key:    {}", keys.agent_key()?.reveal());
        println!(
            "              Give it to `duddy mcp` as DUDDY_KEY, or send it in the header `Duddy-Key`."
        );
        println!("Pairing code: {}", keys.new_code()?.reveal());
        let minutes = CODE_LIFETIME.as_secs() / 60;
        println!(
            "              Enter it in Duddy's toast in the browser. It is good once, for {minutes} minutes."
        );
        return Ok(ExitCode::SUCCESS);
    };
    if revoked != Revoked::Browsers {
        keys.revoke_agent_key()?;
        println!("The agent key is revoked. `duddy key` makes a new one.");
    }
    if revoked != Revoked::Agent {
        keys.revoke_browsers()?;
        println!("Every browser is unpaired, and every pairing code is void.");
    }
    Ok(ExitCode::SUCCESS)
}
