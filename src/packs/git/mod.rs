//! Git in a pack: reports, and commits and pushes that are shown before they are made.

mod command;
mod commit;
mod push;
mod rehearsal;
mod repo;

pub use self::command::without_credentials;
pub use self::commit::Commit;
use self::commit::Pending;
pub use self::push::Push;
pub use self::rehearsal::{Rehearsal, no_scratch};
use self::repo::{PLAIN_DIFF, Repo};
use super::answer::GitOutput;
use super::disk::Overlay;
use super::error::Result;
use super::jail::{Jail, Place};
use super::request::GitReport;

/// How much of a commit's or a push's output is answered.
const MAX_STEP_CHARS: usize = 4_000;

pub fn report(
    jail: &Jail,
    pack: &Place,
    report: GitReport,
    paths: &[String],
    max_chars: usize,
) -> Result<GitOutput> {
    let repo = Repo::open(pack)?;
    let paths = repo.pathspecs(jail, paths)?;
    let git = match report {
        GitReport::Status => {
            repo.git("status").args(["--short", "--branch", "--ignore-submodules=all"])
        }
        GitReport::Diff => return diff(&repo, &paths, max_chars),
        GitReport::Log => repo.git("log").args(["-20", "--format=%h %as %an: %s"]),
    };
    git.args(["--"]).args(paths).answer(max_chars)
}

/// All that a commit would take, new files included. Where Duddy cannot commit, the tracked files.
fn diff(repo: &Repo, paths: &[String], max_chars: usize) -> Result<GitOutput> {
    let rehearsal = Rehearsal::new(&repo.pack)?;
    match Pending::find(&rehearsal, &Overlay::default(), paths) {
        Ok(pending) => pending.diff(&rehearsal).answer(max_chars),
        Err(why) => {
            let against = repo.id("HEAD")?.unwrap_or_else(|| "--cached".into());
            let tracked = repo.git("diff").args(PLAIN_DIFF).args([&against, "--"]).args(paths);
            let mut output = tracked.answer(max_chars)?;
            output.stderr +=
                &format!("New files are left out, and a commit would be refused: {why}");
            Ok(output)
        }
    }
}
