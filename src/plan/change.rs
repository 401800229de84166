//! What a plan changes, on the canvas and beyond it, and the effects by which it is judged.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::filing::{Act, Filing};
use crate::canvas::aim::Aim;
use crate::canvas::change::CanvasChange;
use crate::canvas::net::Caused;
use crate::canvas::price::PaidNode;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Edit,
    /// Deletes a node that was there.
    Delete,
    Run,
    File,
    /// Runs a pack's code.
    Code,
    Git,
    /// Runs a node that costs money.
    Spend,
    /// Fetches a model or a pack.
    Download,
    /// Copies a file from outside ComfyUI's folders into them.
    Upload,
    /// Saves a workflow under a new name.
    Save,
}

impl Effect {
    pub const ALL: [Self; 10] = {
        use Effect::*;
        [Edit, Delete, Run, File, Code, Git, Spend, Download, Upload, Save]
    };

    /// Whether it goes beyond what ComfyUI's own routes let anyone do.
    pub fn needs_key(self) -> bool {
        match self {
            Self::Edit | Self::Delete | Self::Run | Self::Spend | Self::Save => false,
            Self::File | Self::Code | Self::Git | Self::Download | Self::Upload => true,
        }
    }
}

pub type Effects = BTreeSet<Effect>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Change {
    /// The step at which it is whole. A step keeps its index whichever others are applied.
    pub step: usize,
    /// The steps before that one which have a part in it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<Vec<usize>>", optional)]
    pub earlier_steps: Vec<usize>,
    pub what: What,
}

impl Change {
    pub fn new(step: usize, what: What) -> Self {
        Self { step, earlier_steps: Vec::new(), what }
    }
}

impl From<Caused> for Change {
    fn from(Caused { mut steps, change }: Caused) -> Self {
        let step = steps.pop().unwrap_or_default();
        Self { step, earlier_steps: steps, what: What::Canvas(change) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(untagged)]
pub enum What {
    Canvas(CanvasChange),
    Host(HostChange),
}

/// A change on the machine that runs ComfyUI.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum HostChange {
    File {
        file: FileChange,
    },
    /// Imports a pack. `writes` is what agents wrote to it since a person last let its code run.
    Verify {
        pack: String,
        writes: Vec<FileChange>,
    },
    /// Loads a pack's Python anew in the running ComfyUI, with `writes` as in `Verify`.
    Reload {
        pack: String,
        writes: Vec<FileChange>,
    },
    /// What pip will install for a pack's `requirements.txt`.
    Requirements {
        pack: String,
        packages: Vec<Package>,
    },
    Commit {
        pack: String,
        message: String,
        diff: String,
    },
    /// `commits` has a line for each outgoing one; `remote` has no credentials.
    Push {
        pack: String,
        remote: String,
        commits: Vec<String>,
    },
    Run {
        count: u32,
        paid: Vec<PaidNode>,
        #[serde(default)]
        aim: Aim,
    },
    Download {
        download: Download,
    },
    /// Through ComfyUI-Manager. `version` is a release, or `nightly` for the repository's head.
    Install {
        id: String,
        version: String,
        repository: String,
    },
    Filing {
        filing: Filing,
    },
    /// Whatever needs only a line. The toast has words for each `deed`; `sentence` is the agent's.
    Deed {
        deed: String,
        effect: Effect,
        subjects: Vec<String>,
        sentence: String,
    },
    /// Loads every pack anew, with `writes` as in `Verify`.
    Restart {
        writes: Vec<FileChange>,
    },
    /// Runs every pack's page scripts anew, with those among `writes`.
    ReloadPage {
        writes: Vec<FileChange>,
    },
}

impl HostChange {
    /// What agents wrote to the code that it runs.
    pub fn writes(&self) -> &[FileChange] {
        match self {
            Self::Verify { writes, .. }
            | Self::Reload { writes, .. }
            | Self::Restart { writes }
            | Self::ReloadPage { writes } => writes,
            _ => &[],
        }
    }
}

/// A model that is to be fetched. Sizes are in bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Download {
    pub host: String,
    pub url: String,
    /// The model folder, and the file's name in it.
    pub folder: String,
    pub name: String,
    /// Where that is on disk.
    pub directory: String,
    #[ts(type = "number")]
    pub size: u64,
    /// What an earlier try has left.
    #[ts(type = "number")]
    pub present: u64,
    #[ts(type = "number")]
    pub free: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Package {
    pub name: String,
    pub version: String,
    /// The version that is installed now.
    pub replaces: Option<String>,
    /// The host, or the folder, that has its wheel.
    pub source: String,
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)?;
        self.replaces.iter().try_for_each(|old| write!(f, " (in place of {old})"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct FileChange {
    /// Relative to `custom_nodes`, with forward slashes.
    pub path: String,
    pub action: FileAction,
    /// The hunks of a unified diff, whole.
    pub diff: Arc<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum FileAction {
    Create,
    Modify,
    Delete,
}

/// The pack of a path in `custom_nodes`. Windows and macOS take a name in any letter case.
pub fn pack_of(path: &str) -> String {
    path.split('/').next().unwrap_or_default().to_lowercase()
}

/// Whether it is a page that loads this file.
pub fn is_for_the_page(path: &str) -> bool {
    let ending = path.rsplit_once('.').unwrap_or_default().1;
    ["js", "mjs", "css", "html", "wasm"].iter().any(|it| it.eq_ignore_ascii_case(ending))
}

/// The code that a step runs.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Pack(&'a str),
    PageScripts,
    All,
}

impl Scope<'_> {
    pub fn holds(self, path: &str) -> bool {
        match self {
            Self::Pack(pack) => pack_of(path) == pack_of(pack),
            Self::PageScripts => is_for_the_page(path),
            Self::All => true,
        }
    }
}

impl What {
    pub fn act(&self) -> Option<Act> {
        match self {
            Self::Host(HostChange::Filing { filing }) => Some(filing.act),
            _ => None,
        }
    }

    pub fn effect(&self) -> Effect {
        match self {
            Self::Canvas(CanvasChange::DeleteNode { node }) if !node.id.is_planned() => {
                Effect::Delete
            }
            Self::Canvas(_) => Effect::Edit,
            Self::Host(HostChange::File { .. }) => Effect::File,
            Self::Host(HostChange::Verify { .. } | HostChange::Restart { .. }) => Effect::Code,
            Self::Host(HostChange::Reload { .. } | HostChange::ReloadPage { .. }) => Effect::Code,
            Self::Host(HostChange::Requirements { .. }) => Effect::Download,
            Self::Host(HostChange::Commit { .. } | HostChange::Push { .. }) => Effect::Git,
            Self::Host(HostChange::Run { paid, .. }) if paid.is_empty() => Effect::Run,
            Self::Host(HostChange::Run { .. }) => Effect::Spend,
            Self::Host(HostChange::Download { .. } | HostChange::Install { .. }) => {
                Effect::Download
            }
            Self::Host(HostChange::Filing { filing }) => match filing.act {
                _ if filing.is_upload => Effect::Upload,
                Act::Load | Act::Read | Act::Open => Effect::Edit,
                Act::Save => Effect::Save,
                Act::Remove => Effect::Delete,
                Act::Replace | Act::Restore => Effect::File,
            },
            Self::Host(HostChange::Deed { effect, .. }) => *effect,
        }
    }

    /// A paid run is a run too, and a package is code.
    pub fn effects(&self) -> impl Iterator<Item = Effect> {
        let effect = self.effect();
        let is_code = matches!(
            self,
            Self::Host(HostChange::Requirements { .. } | HostChange::Install { .. })
        );
        let also =
            (effect == Effect::Spend).then_some(Effect::Run).or(is_code.then_some(Effect::Code));
        [effect].into_iter().chain(also)
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A short sentence for the agent. The person sees the whole change.
impl fmt::Display for What {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let change = match self {
            Self::Canvas(change) => return change.fmt(f),
            Self::Host(change) => change,
        };
        match change {
            HostChange::File { file } => write!(f, "{:?} {}", file.action, file.path),
            HostChange::Verify { pack, .. } => write!(f, "Run the code of {pack} to verify it"),
            HostChange::Reload { pack, .. } => write!(f, "Reload {pack}"),
            HostChange::Requirements { pack, packages } => {
                write!(f, "Install {} package(s) for {pack}", packages.len())?;
                packages.iter().take(20).try_for_each(|package| write!(f, ", {package}"))
            }
            HostChange::Commit { pack, .. } => write!(f, "Commit in {pack}; cannot be undone"),
            HostChange::Push { pack, remote, commits } => {
                write!(
                    f,
                    "Push {} commit(s) of {pack} to {remote}; cannot be undone",
                    commits.len()
                )
            }
            HostChange::Run { count, paid, aim } => {
                f.write_str("Run the graph")?;
                if *count > 1 {
                    write!(f, " {count} times")?;
                }
                aim.fmt(f)?;
                paid.iter().take(10).try_for_each(|node| write!(f, ", with the paid node {node}"))
            }
            HostChange::Download { download: Download { url, folder, name, size, .. } } => {
                write!(f, "Download {folder}/{name} ({size} bytes) from {url}")
            }
            HostChange::Install { id, version, repository } => {
                write!(f, "Install the pack {id} {version} from {repository}")
            }
            HostChange::Filing { filing } => filing.fmt(f),
            HostChange::Deed { sentence, .. } => f.write_str(sentence),
            HostChange::Restart { .. } => f.write_str("Restart ComfyUI"),
            HostChange::ReloadPage { .. } => f.write_str("Reload the page"),
        }
    }
}
