//! The pack in `custom_nodes`, and the one setting that the installer writes.

use std::collections::BTreeMap;
use std::env::{self, consts::EXE_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::config::ConfigFile;
use super::folder::{self, Content};
use super::locate::Comfy;
use super::machine::join;
use super::receipt::Receipt;
use super::report::{Done, Report};
use super::{FOLDER_NAME, Options, Result, disk, failed};
use crate::plan::policy::APPROVAL;
use crate::settings;

/// Each file of `install/pack`, by its relative path.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/pack.rs"));
const RECEIPT: &str = ".duddy-receipt.json";

#[derive(Clone, Copy, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    /// Canvas edits and free runs apply at once; pack writes, pack code, git and paid runs wait
    Auto,
    /// Every plan waits for Approve
    Manual,
    /// A plan that does more than edit the canvas waits for Approve
    Risky,
}

impl Approval {
    fn setting(self) -> Value {
        Value::from(match self {
            Self::Auto => "auto",
            Self::Manual => "1",
            Self::Risky => "risky",
        })
    }
}

pub enum State {
    Absent,
    Installed,
    /// Someone else's folder has the pack's name.
    Foreign,
}

/// Duddy's pack in one ComfyUI, whether or not it is installed.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pack {
    /// The folder that holds `custom_nodes`.
    base: PathBuf,
}

impl Pack {
    pub fn of(comfy: &Comfy) -> Self {
        let base = comfy.base.clone();
        Self { base }
    }

    pub fn in_folder(folder: &Path) -> Result<Self> {
        Comfy::named(folder).map(|comfy| Self::of(&comfy))
    }

    /// The pack that `program` belongs to, judging by its path.
    pub fn holding(program: &Path) -> Option<Self> {
        let base = program.ancestors().nth(4)?.to_owned();
        Some(Self { base }).filter(|pack| pack.program() == program)
    }

    pub fn folder(&self) -> PathBuf {
        join(&self.base, &["custom_nodes", FOLDER_NAME])
    }

    /// What the pack and the chat clients start. One copy serves both, so their versions agree.
    pub fn program(&self) -> PathBuf {
        join(&self.folder(), &["bin", &format!("duddy{EXE_SUFFIX}")])
    }

    pub fn state(&self) -> State {
        if self.folder().join(RECEIPT).is_file() {
            State::Installed
        } else if disk::children(&self.folder()).is_empty() {
            State::Absent
        } else {
            State::Foreign
        }
    }

    /// Writes the pack's files, and this very program among them.
    pub fn install(&self, options: Options, report: &mut Report) -> Result<()> {
        let this = env::current_exe().map_err(failed("find", Path::new("duddy")))?;
        let bytes = fs::read(&this).map_err(failed("read", &this))?;
        let metadata = fs::metadata(&this).map_err(failed("read", &this))?;

        let folder = self.folder();
        let mut files = BTreeMap::new();
        for (name, text) in FILES {
            let parts: Vec<_> = name.split('/').collect();
            files.insert(join(&folder, &parts), Content::Text(text));
        }
        let program = Content::Program(&bytes, metadata.permissions());
        files.insert(self.program(), program);

        let shelf = self.base.join("custom_nodes");
        let done = folder::place(&mut self.receipt()?, &folder, &files, &shelf, options)?;
        report.add("pack", Ok(done));
        Ok(())
    }

    /// Writes the approval mode into the settings under ComfyUI's `user_dir`.
    pub fn set_approval(
        &self,
        approval: Approval,
        user_dir: &Path,
        options: Options,
        report: &mut Report,
    ) {
        let path = join(user_dir, &["__duddy", settings::FILE_NAME]);
        let set = || {
            let mut receipt = self.receipt()?;
            let mut settings = ConfigFile::open(&path)?;
            settings.put(&[&approval_key(&settings)], Some(&approval.setting()))?;
            receipt.added.approvals.insert(receipt.key(&path), approval);
            settings.save(&mut receipt, options)
        };
        report.add("approval", set());
    }

    /// Takes back the pack and the setting. History and keys are the user's, and stay.
    pub fn uninstall(&self, options: Options, report: &mut Report) {
        if let Some(result) = self.take_back(options, report).transpose() {
            report.add("pack", result);
        }
    }

    fn take_back(&self, options: Options, report: &mut Report) -> Result<Option<Done>> {
        let mut receipt = self.receipt()?;
        for (key, approval) in receipt.added.approvals.clone() {
            let settings = ConfigFile::open(&receipt.path(&key))?;
            let name = approval_key(&settings);
            if settings.get(&[&name]) == Some(&approval.setting()) {
                let done = settings.take_back(&[&name], &mut receipt, options)?;
                report.add("approval", Ok(done));
            } else {
                // The user has chosen another mode since, which makes the line theirs.
                settings.forget(&mut receipt, options)?;
            }
            receipt.added.approvals.remove(&key);
        }
        let folder = self.folder();
        let Some(mut done) = folder::take_back(&mut receipt, &folder, options)? else {
            return Ok(None);
        };
        if !options.dry_run && receipt.settle()?.is_empty() && !disk::children(&folder).is_empty() {
            let note = "The folder stays, since it holds files that Duddy did not write";
            done.notes.push(note.to_owned());
        }
        Ok(Some(done))
    }

    fn receipt(&self) -> Result<Receipt> {
        Receipt::open(self.folder().join(RECEIPT), &self.base)
    }
}

/// The setting's name as this file spells it. The server refuses a file that has it twice.
fn approval_key(settings: &ConfigFile) -> String {
    let is_approval = |key: &&str| settings::setting_name(key) == Some(APPROVAL);
    settings.keys().find(is_approval).unwrap_or(APPROVAL).to_owned()
}
