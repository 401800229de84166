//! A ComfyUI folder with two `custom_nodes`, and the way of a plan through it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use duddy::comfyui::HostFacts;
use duddy::packs::{FileUndo, PackError, PackStep, Packs, Request};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Comfy {
    pub base: PathBuf,
    pub facts: HostFacts,
    pub packs: Packs,
    _folder: TempDir,
}

impl Comfy {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let base = dunce::canonicalize(folder.path()).unwrap();
        for name in ["custom_nodes/Pack", "custom_nodes/duddy-comfyui", "more_nodes"] {
            fs::create_dir_all(base.join(name)).unwrap();
        }
        let facts: HostFacts = serde_json::from_value(json!({
            "secret": "", "url": "", "port": 0, "python": "python3", "model_folders": {},
            "comfy_dir": base,
            "data_dir": base.join("user/__duddy"),
            "pack_dir": base.join("custom_nodes/duddy-comfyui"),
            "custom_nodes": [base.join("custom_nodes"), base.join("more_nodes"), base.join("gone")],
        }))
        .unwrap();
        Self { packs: Packs::new(&facts, true), facts, base, _folder: folder }
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let comfy = Self::new();
        for (path, content) in files {
            comfy.put(path, content);
        }
        comfy
    }

    /// `path`, here and below, is relative to the first `custom_nodes`.
    pub fn path(&self, path: &str) -> PathBuf {
        match path.strip_prefix("../") {
            Some(path) => self.base.join(path),
            None => self.base.join("custom_nodes").join(path),
        }
    }

    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn get(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Every file, folder and link, with its content and permissions.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, String> {
        let mut found = BTreeMap::new();
        let mut pending = vec![self.base.clone()];
        while let Some(path) = pending.pop() {
            let metadata = path.symlink_metadata().unwrap();
            let content = if metadata.is_file() { fs::read(&path).unwrap() } else { Vec::new() };
            if metadata.is_dir() {
                pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            }
            found.insert(path, format!("{:?} {}", metadata.permissions(), content.escape_ascii()));
        }
        found
    }

    /// Also checks that preparing touches nothing.
    pub fn prepare(&self, requests: &[Value]) -> Result<Vec<PackStep>, PackError> {
        let before = self.snapshot();
        let mut draft = self.packs.draft();
        let prepare = |args| draft.prepare(stored(&Request::parse(args)?));
        let steps = requests.iter().map(prepare).collect();
        assert_eq!(self.snapshot(), before, "preparing changed the disk");
        steps
    }

    pub fn apply(&self, steps: &[PackStep]) -> (Vec<Value>, Vec<FileUndo>) {
        let steps = &Vec::from_iter(steps.iter().map(stored));
        self.packs.check(&Vec::from_iter(steps)).unwrap();
        let (mut answers, mut records) = (Vec::new(), Vec::new());
        for step in steps {
            records.extend(stored(&self.packs.undo_record(step).unwrap()));
            answers.push(json!(self.packs.apply(step, &Default::default()).unwrap()));
        }
        (answers, records)
    }

    /// Applies a plan, and gives its last answer. If it can be undone, that is checked on the way.
    pub fn run(&self, requests: &[Value]) -> Value {
        let before = self.snapshot();
        let steps = self.prepare(requests).unwrap();
        if steps.iter().all(|step| !step.is_irreversible() && step.runs_code_of().is_none()) {
            let report = self.packs.undo(&self.apply(&steps).1);
            assert_eq!(report.kept, []);
            assert_eq!(self.snapshot(), before, "undo did not restore the disk");
        }
        self.apply(&steps).0.pop().unwrap()
    }

    pub fn query(&self, args: Value) -> Value {
        json!(self.packs.query(&Request::parse(&args).unwrap()).unwrap())
    }

    /// Why a call is refused.
    #[track_caller]
    pub fn refusal(&self, args: Value) -> String {
        let outcome = Request::parse(&args).and_then(|request| match request.is_step() {
            true => self.prepare(std::slice::from_ref(&args)).map(|steps| json!(steps)),
            false => self.packs.query(&request).map(|answer| json!(answer)),
        });
        match outcome {
            Ok(answer) => panic!("{args} was not refused: {answer}"),
            Err(error) => error.to_string(),
        }
    }
}

/// The value after a trip through history.
fn stored<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

pub fn write(path: &str, content: &str) -> Value {
    json!({ "action": "write", "path": path, "content": content, "overwrite": true })
}

pub fn patch(patch: &str) -> Value {
    json!({ "action": "patch", "patch": patch })
}

/// The person's own git.
pub fn git(folder: &Path, args: &str) -> String {
    let output = Command::new("git").current_dir(folder).args(args.split(' ')).output().unwrap();
    assert!(output.status.success(), "git {args}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{:?} lacks {part:?}", text.as_ref());
}
