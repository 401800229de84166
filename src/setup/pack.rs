//! The pack in `custom_nodes`, and the one setting that the installer writes.

use std::collections::{BTreeMap, BTreeSet};
use std::env::{self, consts::EXE_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use super::config::ConfigFile;
use super::folder::{self, Content};
use super::locate::Comfy;
use super::machine::join;
use super::receipt::{Receipt, Roaming};
use super::report::{Done, Report};
use super::{Error, FOLDER_NAME, Options, Result, disk, failed};
use crate::plan::policy::APPROVAL;
use crate::settings;

/// Each file of `install/pack`, by its relative path.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/pack.rs"));
const RECEIPT: &str = ".duddy-receipt.json";
/// What a release's zip holds. `install/release` writes it.
const MANIFEST: &str = ".duddy-unpacked.json";

#[derive(Clone, Copy, clap::ValueEnum, Serialize, Deserialize, TS)]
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
    /// Unpacking has put a folder around it.
    TooDeep(Error),
}

/// Duddy's pack in one ComfyUI, whether or not it is installed.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pack {
    folder: PathBuf,
}

impl Pack {
    pub fn at(folder: &Path) -> Self {
        Self { folder: folder.to_owned() }
    }

    /// ComfyUI loads a folder of any name, and someone who unpacks a zip may choose another.
    pub fn of(comfy: &Comfy) -> Self {
        let shelf = comfy.base.join("custom_nodes");
        let usual = Self::at(&shelf.join(FOLDER_NAME));
        let is_loaded = |it: &PathBuf| it.extension().is_none_or(|ending| ending != "disabled");
        let others = disk::children(&shelf).into_iter().filter(is_loaded);
        let mut packs = [usual.clone()].into_iter().chain(others.map(|folder| Self { folder }));
        packs.find(Self::is_installed).unwrap_or(usual)
    }

    pub fn in_folder(folder: &Path) -> Result<Self> {
        Comfy::named(folder).map(|comfy| Self::of(&comfy))
    }

    /// The pack that `program` belongs to. One that is gone is known by its name.
    pub fn holding(program: &Path) -> Option<Self> {
        let pack = Self::at(program.ancestors().nth(2)?);
        let is_pack = pack.folder.ends_with(FOLDER_NAME) || pack.is_installed();
        (is_pack && pack.program() == program).then_some(pack)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What the pack and the chat clients start. One copy serves both, so their versions agree.
    pub fn program(&self) -> PathBuf {
        join(&self.folder, &["bin", &format!("duddy{EXE_SUFFIX}")])
    }

    pub fn state(&self) -> State {
        let within = |outer: PathBuf| {
            let inner = outer.join(FOLDER_NAME);
            inner.join(MANIFEST).is_file().then_some(Error::TooDeep { inner, outer })
        };
        if self.is_installed() {
            State::Installed
        } else if let Some(trouble) = disk::children(self.shelf()).into_iter().find_map(within) {
            State::TooDeep(trouble)
        } else if disk::children(&self.folder).is_empty() {
            State::Absent
        } else {
            State::Foreign
        }
    }

    fn is_installed(&self) -> bool {
        [RECEIPT, MANIFEST].iter().any(|name| self.folder.join(name).is_file())
    }

    /// Its `custom_nodes`.
    fn shelf(&self) -> &Path {
        self.folder.parent().unwrap_or(&self.folder)
    }

    /// Writes the pack's files, and this very program among them.
    pub fn install(&self, options: Options, report: &mut Report) -> Result<()> {
        if let State::TooDeep(trouble) = self.state() {
            return Err(trouble);
        }
        let this = env::current_exe().map_err(failed("find", Path::new("duddy")))?;
        let bytes = fs::read(&this).map_err(failed("read", &this))?;
        let metadata = fs::metadata(&this).map_err(failed("read", &this))?;

        let mut files = BTreeMap::new();
        for (name, text) in FILES {
            let parts: Vec<_> = name.split('/').collect();
            files.insert(join(&self.folder, &parts), Content::Text(text));
        }
        let program = Content::Program(&bytes, metadata.permissions());
        files.insert(self.program(), program);

        let mut receipt = self.receipt_to_change(options)?;
        report.add(
            "pack",
            Ok(folder::place(&mut receipt, &self.folder, &files, self.shelf(), options)?),
        );
        Ok(())
    }

    /// Writes the approval mode into the settings in `data_dir`, which is `user/__duddy`.
    pub fn set_approval(
        &self,
        approval: Approval,
        data_dir: &Path,
        options: Options,
    ) -> Result<Done> {
        let mut receipt = self.receipt()?;
        receipt.added.roaming = None;
        write_approval(approval, data_dir, &mut receipt, options)
    }

    /// The same where `data_dir` is a guess. [`Self::carry_approval`] then mends a wrong one.
    pub fn set_roaming_approval(
        &self,
        approval: Approval,
        data_dir: &Path,
        options: Options,
    ) -> Result<Done> {
        let mut receipt = self.receipt()?;
        receipt.added.roaming = Some(Roaming { approval, given_to: BTreeSet::new() });
        write_approval(approval, data_dir, &mut receipt, options)
    }

    /// Gives the mode that the installer was told to the folder that ComfyUI really uses, once.
    pub fn carry_approval(&self, data_dir: &Path) -> Result<()> {
        let mut receipt = self.receipt()?;
        let settings = receipt.key(&data_dir.join(settings::FILE_NAME));
        match &receipt.added.roaming {
            Some(Roaming { approval, given_to }) if !given_to.contains(&settings) => {
                write_approval(*approval, data_dir, &mut receipt, Options::default()).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Takes back the pack and the setting. History and keys are the user's, and stay.
    pub fn uninstall(&self, options: Options, report: &mut Report) {
        if let Some(result) = self.take_back(options, report).transpose() {
            report.add("pack", result);
        }
    }

    fn take_back(&self, options: Options, report: &mut Report) -> Result<Option<Done>> {
        let mut receipt = self.receipt_to_change(options)?;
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
        let Some(mut done) = folder::take_back(&mut receipt, folder, options)? else {
            return Ok(None);
        };
        if !options.dry_run && receipt.settle()?.is_empty() && !disk::children(folder).is_empty() {
            let note = "The folder stays, since it holds files that Duddy did not write";
            done.notes.push(note.to_owned());
        }
        Ok(Some(done))
    }

    fn receipt(&self) -> Result<Receipt> {
        let base = self.shelf().parent().unwrap_or(self.shelf());
        let mut receipt = Receipt::open(self.folder.join(RECEIPT), base)?;
        receipt.adopt(&self.folder.join(MANIFEST))?;
        Ok(receipt)
    }

    /// A manifest would be untrue once the files change, so the receipt takes its place.
    fn receipt_to_change(&self, options: Options) -> Result<Receipt> {
        let (mut receipt, manifest) = (self.receipt()?, self.folder.join(MANIFEST));
        if !options.dry_run && manifest.is_file() {
            receipt.save()?;
            disk::remove(&manifest)?;
        }
        Ok(receipt)
    }
}

fn write_approval(
    approval: Approval,
    data_dir: &Path,
    receipt: &mut Receipt,
    options: Options,
) -> Result<Done> {
    let path = data_dir.join(settings::FILE_NAME);
    let mut settings = ConfigFile::open(&path)?;
    settings.put(&[&approval_key(&settings)], Some(&approval.setting()))?;
    let key = receipt.key(&path);
    receipt.added.approvals.insert(key.clone(), approval);
    let done = settings.save(receipt, options)?;
    if let Some(roaming) = &mut receipt.added.roaming {
        roaming.given_to.insert(key);
    }
    if !options.dry_run {
        receipt.save()?;
    }
    Ok(done)
}

/// The setting's name as this file spells it. The server refuses a file that has it twice.
fn approval_key(settings: &ConfigFile) -> String {
    let is_approval = |key: &&str| settings::setting_name(key) == Some(APPROVAL);
    settings.keys().find(is_approval).unwrap_or(APPROVAL).to_owned()
}
