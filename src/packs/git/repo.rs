//! The user's `git`, held to one pack and kept from running anything or asking anyone.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::command::Git;
use crate::packs::error::{PackError, Result, refuse};
use crate::packs::jail::{Access, Jail, Place};
use crate::packs::list;

const SETTINGS: &[(&str, &str)] = &[
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("core.splitIndex", "false"),
    ("core.quotePath", "false"),
    ("color.ui", "never"),
    ("commit.gpgSign", "false"),
    ("log.showSignature", "false"),
    ("push.gpgSign", "false"),
    ("credential.interactive", "false"),
    ("protocol.ext.allow", "never"),
    ("safe.bareRepository", "explicit"),
    ("maintenance.auto", "false"),
    ("gc.auto", "0"),
];

const ENVIRONMENT: &[(&str, &str)] = &[
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("GCM_INTERACTIVE", "never"),
    // ssh then puts every question to a program that refuses, never to the terminal.
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("GIT_LITERAL_PATHSPECS", "1"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("LC_ALL", "C"),
];

/// Inherited, these would point git at another repository.
const REDIRECTIONS: &[&str] = &[
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_CONFIG_PARAMETERS",
];

/// For every command that prints a diff.
pub const PLAIN_DIFF: [&str; 4] =
    ["--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=all"];

#[derive(Clone, Debug)]
pub struct Repo {
    pub pack: Place,
    pub git_dir: PathBuf,
    pub objects: PathBuf,
    /// The configured content filters, such as `lfs`. All are turned off.
    filters: BTreeSet<String>,
    /// The hooks that the config defines, which `core.hooksPath` does not stop. All are turned off.
    hooks: BTreeSet<String>,
    variables: Vec<(&'static str, PathBuf)>,
}

impl Repo {
    pub fn open(pack: &Place) -> Result<Self> {
        let folder = pack.absolute();
        let not_a_repository = || {
            PackError::Refused(format!(
                "{pack} is not a repository: it has no .git of its own. Ask the person to run \
                 `git init` in {}.",
                folder.display()
            ))
        };
        if !list::holds(pack, ".git") || folder.join(".git").is_symlink() {
            return Err(not_a_repository());
        }
        let ceiling = folder.parent().unwrap_or(&folder).to_owned();
        let mut repo = Self {
            pack: pack.clone(),
            git_dir: PathBuf::new(),
            objects: PathBuf::new(),
            filters: BTreeSet::new(),
            hooks: BTreeSet::new(),
            variables: vec![("GIT_CEILING_DIRECTORIES", ceiling)],
        };
        let asked = ["--show-toplevel", "--absolute-git-dir", "--git-path", "objects"];
        let found = repo.git("rev-parse").args(asked).stdout()?;
        let [top, git_dir, objects] = found.lines().collect::<Vec<_>>()[..] else {
            return Err(not_a_repository());
        };
        if dunce::canonicalize(top).ok().as_ref() != Some(&folder) {
            return Err(not_a_repository());
        }
        (repo.git_dir, repo.objects) = (git_dir.into(), folder.join(objects));
        let asked = ["-z", "--name-only", "--get-regexp", r"^(filter|hook)\."];
        let keys = repo.git("config").args(asked).output()?.stdout;
        let named = |section: &str| {
            let names =
                keys.split('\0').filter_map(|key| key.strip_prefix(section)?.rsplit_once('.'));
            names.map(|(name, _)| name.to_owned()).collect()
        };
        (repo.filters, repo.hooks) = (named("filter."), named("hook."));
        Ok(repo)
    }

    /// The same repository, with a variable such as `GIT_INDEX_FILE` set.
    #[must_use]
    pub fn with(&self, variable: &'static str, path: &Path) -> Self {
        let mut repo = self.clone();
        repo.variables.push((variable, path.into()));
        repo
    }

    pub fn git(&self, verb: &'static str) -> Git {
        let mut command = Command::new("git");
        command.current_dir(self.pack.absolute());
        for (index, (key, value)) in self.settings().enumerate() {
            // `-c` would end a key at its first `=`, and a filter or a hook may have one in its name.
            if key.contains('=') {
                let variable = format!("DUDDY_GIT_SETTING_{index}");
                command.arg(format!("--config-env={key}={variable}")).env(variable, value);
            } else {
                command.args(["-c", &format!("{key}={value}")]);
            }
        }
        command.arg(verb);
        for name in REDIRECTIONS {
            command.env_remove(name);
        }
        command.envs(ENVIRONMENT.iter().copied()).envs(self.variables.iter().cloned());
        if let Some((_, tree)) = self.variables.iter().find(|(name, _)| *name == "GIT_WORK_TREE") {
            command.current_dir(tree).env("GIT_DIR", &self.git_dir);
        }
        Git::new(command, verb)
    }

    fn settings(&self) -> impl Iterator<Item = (String, &'static str)> {
        let off = [("clean", ""), ("smudge", ""), ("process", ""), ("required", "false")];
        let filters = self.filters.iter();
        let filters = filters
            .flat_map(move |name| off.map(|(key, off)| (format!("filter.{name}.{key}"), off)));
        let hooks = self.hooks.iter().map(|name| (format!("hook.{name}.enabled"), "false"));
        SETTINGS.iter().map(|&(key, value)| (key.into(), value)).chain(filters).chain(hooks)
    }

    pub fn config(&self, key: &str) -> Result<Option<String>> {
        self.git("config").args(["--get", key]).line()
    }

    /// The id of `HEAD` or `HEAD^{tree}`. `None` before the first commit.
    pub fn id(&self, revision: &str) -> Result<Option<String>> {
        self.git("rev-parse").args(["--quiet", "--verify", revision]).line()
    }

    pub fn branch(&self) -> Result<String> {
        let head = self.git("symbolic-ref").args(["--quiet", "HEAD"]).line()?;
        match head.as_deref().and_then(|head| head.strip_prefix("refs/heads/")) {
            Some(branch) => Ok(branch.into()),
            None => {
                refuse!("{} is on no branch. Ask the person to `git switch` to one.", self.pack)
            }
        }
    }

    /// With its filter off, such a file would be committed raw, or pushed without its content.
    pub fn refuse_filtered(&self, files: &[String]) -> Result<()> {
        if self.filters.is_empty() {
            return Ok(());
        }
        let listed =
            self.git("check-attr").args(["-z", "--stdin", "filter"]).files(files).names()?;
        for [file, _, filter] in listed.as_chunks().0 {
            if self.filters.contains(filter) {
                refuse!(
                    "{file} needs the git filter `{filter}`, and Duddy runs no filters. Ask the \
                     person to commit and push it with git."
                );
            }
        }
        Ok(())
    }

    /// `paths`, which are relative to the pack, through the jail.
    pub fn pathspecs(&self, jail: &Jail, paths: &[String]) -> Result<Vec<String>> {
        let mut specs = Vec::new();
        for path in paths {
            let place = match self.pack.join(path) {
                Ok(place) => jail.resolve(&place.absolute().to_string_lossy(), Access::Read)?,
                Err(_) => jail.resolve(path, Access::Read)?,
            };
            let Some(mut spec) = place.within(&self.pack) else {
                refuse!("{path:?} is not in the pack {}.", self.pack);
            };
            // The other actions' paths start with the pack's name, so these may too.
            let name = self.pack.path().as_str();
            if !list::holds(&self.pack, name) {
                spec = spec.strip_prefix(name).and_then(|s| s.strip_prefix('/')).unwrap_or(spec);
            }
            specs.push(if spec.is_empty() { ".".into() } else { spec.into() });
        }
        Ok(specs)
    }
}
