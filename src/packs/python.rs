//! ComfyUI's Python, started as ComfyUI was.

use std::path::PathBuf;
use std::process::Command;

use crate::comfyui::{HostFacts, Launch};

#[derive(Debug)]
pub struct Python {
    pub program: PathBuf,
    pub main: PathBuf,
    pub launch: Launch,
}

impl Python {
    pub fn new(facts: &HostFacts) -> Self {
        let main = facts.comfy_dir.join("main.py");
        Self { program: facts.python.clone(), main, launch: facts.launch.clone() }
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        let Launch { flags, folder, .. } = &self.launch;
        command.args(flags).current_dir(folder).env("PYTHONIOENCODING", "utf-8");
        command
    }
}
