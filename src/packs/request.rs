//! The arguments of `node_pack`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::{PackError, Result, refuse};
use super::{patch, source, text};
use crate::canvas::nearest::nearest;
use crate::plan::lenient;

const MAX_TITLE_CHARS: usize = 200;
const ACTIONS: [&str; 12] = [
    "list_files",
    "read",
    "search",
    "write",
    "patch",
    "delete",
    "move",
    "git",
    "scaffold",
    "verify",
    "reload",
    "install_requirements",
];
const GIT_ACTIONS: [&str; 5] = ["status", "diff", "log", "commit", "push"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Query(Query),
    Write {
        path: String,
        content: String,
        overwrite: bool,
        create_dirs: bool,
    },
    Patch {
        patch: String,
        pack: Option<String>,
    },
    /// A move, or without `to` a delete.
    Shift {
        path: String,
        to: Option<String>,
        overwrite: bool,
    },
    Scaffold(Scaffold),
    Verify {
        pack: String,
    },
    Reload {
        pack: String,
    },
    InstallRequirements {
        pack: String,
    },
    Commit {
        pack: String,
        message: String,
        paths: Vec<String>,
    },
    Push {
        pack: String,
    },
}

/// An action that only looks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Query {
    ListFiles { pack: Option<String>, glob: Option<String>, max_entries: usize },
    Read { path: String, window: Window },
    Search(Search),
    Git { pack: String, report: GitReport, paths: Vec<String>, max_chars: usize },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub start_line: usize,
    pub line_count: usize,
    pub max_chars: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Search {
    pub query: String,
    pub path: String,
    pub glob: Option<String>,
    pub max_results: usize,
    pub case_sensitive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GitReport {
    Status,
    Diff,
    Log,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scaffold {
    pub name: String,
    pub display_name: Option<String>,
    pub category: Option<String>,
    pub description: Option<String>,
    pub with_frontend: bool,
}

/// The arguments as they are sent: one flat object for all actions. Agents read the fields' docs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with an `action`")]
pub struct Args {
    // Plain strings, since serde would take `{"read": null}` for an enum's variant too.
    #[schemars(extend("enum" = ACTIONS))]
    action: String,
    #[schemars(extend("enum" = GIT_ACTIONS))]
    git_action: Option<String>,
    /// A pack's folder name. Paths are then relative to it.
    pack: Option<String>,
    /// Such as MyPack/nodes.py.
    path: Option<String>,
    to: Option<String>,
    /// For git. Default: all changes.
    paths: Option<Vec<String>>,
    /// Such as *.py.
    glob: Option<String>,
    /// Default 500, at most 2000.
    max_entries: Option<usize>,
    /// From 1.
    start_line: Option<usize>,
    /// Default 240, at most 800.
    line_count: Option<usize>,
    /// Default 12000, at most 24000.
    max_chars: Option<usize>,
    /// A regular expression.
    query: Option<String>,
    /// Default 50, at most 100.
    max_results: Option<usize>,
    case_sensitive: Option<bool>,
    content: Option<String>,
    overwrite: Option<bool>,
    /// Default true.
    create_dirs: Option<bool>,
    /// A unified diff, with paths such as a/MyPack/nodes.py.
    patch: Option<String>,
    message: Option<String>,
    /// The new pack's folder name.
    name: Option<String>,
    display_name: Option<String>,
    category: Option<String>,
    description: Option<String>,
    with_frontend: Option<bool>,
}

impl Request {
    pub fn parse(args: &serde_json::Value) -> Result<Self> {
        let args: Args = lenient::parse(args.clone())
            .map_err(PackError::cannot("read", "the arguments of node_pack"))?;
        let action = args.action.as_str();
        let need = |value: Option<String>, field: &str| match value {
            Some(value) => Ok(value),
            None => refuse!("The action `{action}` needs `{field}`."),
        };
        let given = |value: Option<String>| value.filter(|text| !text.trim().is_empty());
        let max_chars = bounded(args.max_chars, 12_000, 24_000);
        let pack = given(args.pack);
        let [path, to] =
            [args.path, args.to].map(|it| given(it).map(|it| in_pack(pack.as_deref(), &it)));
        Ok(match action {
            "list_files" => Self::Query(Query::ListFiles {
                pack: path.or(pack).filter(|pack| pack != "."),
                glob: given(args.glob),
                max_entries: bounded(args.max_entries, 500, 2_000),
            }),
            "read" => Self::Query(Query::Read {
                path: need(path, "path")?,
                window: Window {
                    start_line: bounded(args.start_line, 1, usize::MAX),
                    line_count: bounded(args.line_count, 240, 800),
                    max_chars,
                },
            }),
            "search" => Self::Query(Query::Search(Search {
                query: need(args.query.filter(|query| !query.is_empty()), "query")?,
                path: path.or(pack).unwrap_or_else(|| ".".into()),
                glob: given(args.glob),
                max_results: bounded(args.max_results, 50, 100),
                case_sensitive: args.case_sensitive.unwrap_or(false),
            })),
            "write" => Self::Write {
                path: need(path, "path")?,
                content: need(args.content, "content")?,
                overwrite: args.overwrite.unwrap_or(false),
                create_dirs: args.create_dirs.unwrap_or(true),
            },
            "patch" => Self::Patch { patch: need(given(args.patch), "patch")?, pack },
            "delete" | "move" => Self::Shift {
                path: need(path, "path")?,
                to: (action == "move").then(|| need(to, "to")).transpose()?,
                overwrite: args.overwrite.unwrap_or(false),
            },
            "reload" => Self::Reload { pack: need(pack, "pack")? },
            "install_requirements" => Self::InstallRequirements { pack: need(pack, "pack")? },
            "scaffold" => Self::Scaffold(Scaffold {
                name: need(args.name.or(pack), "name")?,
                display_name: given(args.display_name),
                category: given(args.category),
                description: given(args.description),
                with_frontend: args.with_frontend.unwrap_or(false),
            }),
            "verify" => Self::Verify { pack: need(pack, "pack")? },
            "git" => {
                let pack = need(pack, "pack")?;
                let paths = args.paths.unwrap_or_default();
                let report = match need(args.git_action, "git_action")?.as_str() {
                    "status" => GitReport::Status,
                    "diff" => GitReport::Diff,
                    "log" => GitReport::Log,
                    "commit" => {
                        let message = need(given(args.message), "message")?;
                        return Ok(Self::Commit { pack, message, paths });
                    }
                    "push" => return Ok(Self::Push { pack }),
                    other => {
                        refuse!("Unknown `git_action` {other:?}. {}", nearest(other, GIT_ACTIONS))
                    }
                };
                Self::Query(Query::Git { pack, report, paths, max_chars })
            }
            other => refuse!("Unknown `action` {other:?}. {}", nearest(other, ACTIONS)),
        })
    }

    /// Whether it has an effect, and so runs only as a step of a plan.
    pub fn is_step(&self) -> bool {
        !matches!(self, Self::Query(_))
    }

    /// A title for the step, or for the plan that holds only it.
    pub fn title(&self) -> String {
        let whole: String = match self {
            Self::Query(Query::ListFiles { .. }) => "List files".into(),
            Self::Query(Query::Read { path, .. }) => format!("Read {path}"),
            Self::Query(Query::Search(_)) => "Search the node packs".into(),
            Self::Query(Query::Git { pack, .. }) => format!("Ask git about {pack}"),
            Self::Write { path, .. } => format!("Write {path}"),
            Self::Patch { patch, pack } => match &patch::names(patch, pack.as_deref())[..] {
                [] => "Patch a node pack".into(),
                [only] => format!("Patch {only}"),
                [first, more @ ..] => format!("Patch {first} and {} more", more.len()),
            },
            Self::Shift { path, to: None, .. } => format!("Delete {path}"),
            Self::Shift { path, to: Some(to), .. } => format!("Move {path} to {to}"),
            Self::Reload { pack } => format!("Reload {pack}"),
            Self::InstallRequirements { pack } => format!("Install the requirements of {pack}"),
            Self::Scaffold(scaffold) => format!("Create the pack {}", scaffold.name),
            Self::Verify { pack } => format!("Verify {pack}"),
            Self::Commit { pack, .. } => format!("Commit in {pack}"),
            Self::Push { pack } => format!("Push {pack}"),
        };
        text::head(&whole, MAX_TITLE_CHARS).into()
    }
}

/// `path` in `pack`, unless it is absolute or begins with that pack's name.
pub fn in_pack(pack: Option<&str>, path: &str) -> String {
    let is_whole = path.starts_with(['/', '\\']) || path.contains(':');
    let Some(pack) = pack.filter(|pack| !is_whole && *pack != ".") else { return path.into() };
    let pack = pack.trim_end_matches(['/', '\\']);
    let (name, path) = (pack.rsplit(['/', '\\']).next(), path.trim_start_matches("./"));
    match path.split_once(['/', '\\']).unwrap_or((path, "")) {
        (first, "") if Some(first) == name => pack.into(),
        (first, rest) if Some(first) == name => format!("{pack}/{rest}"),
        _ if pack == source::PREFIX => format!("{pack}{path}"),
        _ => format!("{pack}/{path}"),
    }
}

fn bounded(asked: Option<usize>, default: usize, most: usize) -> usize {
    asked.unwrap_or(default).clamp(1, most)
}
