//! The chat clients: where each keeps its MCP servers and its skills, and what an entry looks like.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use ts_rs::TS;

use super::disk;
use super::machine::{Machine, System, join};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Client {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    #[value(name = "vscode", alias = "vs-code")]
    VsCode,
    Codex,
    #[value(name = "opencode")]
    OpenCode,
    #[value(name = "workbuddy")]
    WorkBuddy,
    #[value(name = "workbuddy-ai")]
    WorkBuddyAi,
    Hermes,
    #[value(name = "gemini", alias = "gemini-cli")]
    Gemini,
    #[value(alias = "lmstudio")]
    LmStudio,
}

pub(super) struct Places {
    /// Whether the client has been run by this user.
    pub is_present: bool,
    pub configs: Vec<PathBuf>,
    /// `None` for a client that reads no skills from disk.
    pub skills: Option<PathBuf>,
}

impl Client {
    pub fn all() -> &'static [Self] {
        clap::ValueEnum::value_variants()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeDesktop => "Claude Desktop",
            Self::ClaudeCode => "Claude Code",
            Self::Cursor => "Cursor",
            Self::VsCode => "VS Code",
            Self::Codex => "Codex",
            Self::OpenCode => "OpenCode",
            Self::WorkBuddy => "WorkBuddy",
            Self::WorkBuddyAi => "WorkBuddy AI",
            Self::Hermes => "Hermes",
            Self::Gemini => "Gemini CLI",
            Self::LmStudio => "LM Studio",
        }
    }

    pub fn is_present(self, machine: &Machine) -> bool {
        self.places(machine).is_present
    }

    pub(super) fn places(self, machine: &Machine) -> Places {
        let home = &machine.home;
        let within = |folder: PathBuf, config: &str| Places {
            is_present: folder.is_dir(),
            configs: vec![folder.join(config)],
            skills: Some(folder.join("skills")),
        };
        match self {
            Self::ClaudeDesktop => claude_desktop(machine),
            Self::ClaudeCode => match machine.named_folder("CLAUDE_CONFIG_DIR") {
                Some(folder) => within(folder, ".claude.json"),
                None => Places {
                    is_present: home.join(".claude.json").is_file()
                        || home.join(".claude").is_dir(),
                    configs: vec![home.join(".claude.json")],
                    skills: Some(join(home, &[".claude", "skills"])),
                },
            },
            Self::Cursor => within(home.join(".cursor"), "mcp.json"),
            Self::VsCode => Places {
                skills: Some(join(home, &[".copilot", "skills"])),
                ..within(join(&machine.app_settings(), &["Code", "User"]), "mcp.json")
            },
            Self::Codex => Places {
                skills: Some(join(home, &[".agents", "skills"])),
                ..within(machine.folder("CODEX_HOME", &[".codex"]), "config.toml")
            },
            Self::OpenCode => {
                let folder = machine.xdg_config().join("opencode");
                let mut configs = vec![folder.join("opencode.json"), folder.join("opencode.jsonc")];
                configs.retain(|config| config.is_file());
                let usual = within(folder, "opencode.json");
                if configs.is_empty() { usual } else { Places { configs, ..usual } }
            }
            Self::WorkBuddy => within(home.join(".workbuddy"), "mcp.json"),
            Self::WorkBuddyAi => within(home.join(".workbuddy-ai"), "mcp.json"),
            Self::Hermes => {
                let usual = match machine.system {
                    System::Windows => machine.app_data().join("hermes"),
                    System::MacOs | System::Linux => home.join(".hermes"),
                };
                within(machine.named_folder("HERMES_HOME").unwrap_or(usual), "config.yaml")
            }
            Self::Gemini => {
                within(machine.folder("GEMINI_CLI_HOME", &[]).join(".gemini"), "settings.json")
            }
            Self::LmStudio => Places { skills: None, ..within(lm_studio(home), "mcp.json") },
        }
    }

    /// The keys that lead to Duddy's entry.
    pub(super) fn entry_keys(self) -> [&'static str; 2] {
        let servers = match self {
            Self::ClaudeDesktop
            | Self::ClaudeCode
            | Self::Cursor
            | Self::WorkBuddy
            | Self::WorkBuddyAi
            | Self::Gemini
            | Self::LmStudio => "mcpServers",
            Self::VsCode => "servers",
            Self::Codex | Self::Hermes => "mcp_servers",
            Self::OpenCode => "mcp",
        };
        [servers, "duddy"]
    }

    /// The keys that lead to the entry's `COMFY_URL`.
    pub(super) fn url_keys(self) -> [&'static str; 4] {
        let [servers, entry] = self.entry_keys();
        let variables = if self == Self::OpenCode { "environment" } else { "env" };
        [servers, entry, variables, "COMFY_URL"]
    }

    /// An entry that starts `program mcp`.
    pub(super) fn entry(self, program: &Path) -> Value {
        let program = program.to_string_lossy();
        match self {
            Self::OpenCode => json!({"type": "local", "command": [program, "mcp"]}),
            Self::ClaudeCode | Self::Cursor | Self::VsCode => {
                json!({"type": "stdio", "command": program, "args": ["mcp"]})
            }
            Self::ClaudeDesktop
            | Self::Codex
            | Self::WorkBuddy
            | Self::WorkBuddyAi
            | Self::Hermes
            | Self::Gemini
            | Self::LmStudio => {
                json!({"command": program, "args": ["mcp"]})
            }
        }
    }
}

/// The program that an entry of any client starts.
pub(super) fn program_of(entry: &Value) -> Option<&Path> {
    let command = entry.get("command")?;
    command.get(0).unwrap_or(command).as_str().map(Path::new)
}

fn claude_desktop(machine: &Machine) -> Places {
    let usual = machine.app_settings().join("Claude");
    let mut folders = vec![usual.clone()];
    if machine.system == System::Windows {
        // The packaged app, from the Store or not, has its own private copy of AppData.
        for package in disk::children(&machine.app_data().join("Packages")) {
            let name = package.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with("Claude_") {
                folders.push(join(&package, &["LocalCache", "Roaming", "Claude"]));
            }
        }
    }
    folders.retain(|folder| folder.is_dir());
    let is_present = !folders.is_empty();
    if !is_present {
        folders.push(usual);
    }
    let config = |folder: PathBuf| folder.join("claude_desktop_config.json");
    Places { is_present, configs: folders.into_iter().map(config).collect(), skills: None }
}

/// As its own command finds it.
fn lm_studio(home: &Path) -> PathBuf {
    let pointer = std::fs::read_to_string(home.join(".lmstudio-home-pointer")).unwrap_or_default();
    [PathBuf::from(pointer.trim()), join(home, &[".cache", "lm-studio"])]
        .into_iter()
        .find(|folder| folder.is_absolute() && folder.is_dir())
        .unwrap_or_else(|| home.join(".lmstudio"))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_manual_names_every_place() {
        let manual = include_str!("../../docs/install.md");
        for system in [System::Windows, System::MacOs, System::Linux] {
            let machine = Machine::bare(system, Path::new("~"));
            for client in Client::all() {
                let row = format!("| {} |", client.name());
                let row = manual.lines().find(|line| line.starts_with(&row)).unwrap();
                let row = row
                    .replace("%APPDATA%", "~/AppData/Roaming")
                    .replace("%LOCALAPPDATA%", "~/AppData/Local")
                    .replace('\\', "/");
                let places = client.places(&machine);
                for place in places.configs.iter().chain(&places.skills) {
                    let place = format!("`{}`", place.display()).replace('\\', "/");
                    assert!(row.contains(&place), "{place} is not in {row}");
                }
            }
        }
    }

    #[test]
    fn lm_studio_is_found_where_it_points() {
        let home = tempfile::tempdir().unwrap();
        let machine = Machine::bare(System::Linux, home.path());
        let moved = home.path().join("big disk");
        fs::create_dir(&moved).unwrap();
        assert!(!Client::LmStudio.is_present(&machine));
        let pointer = format!("{}\r\n", moved.display());
        fs::write(home.path().join(".lmstudio-home-pointer"), pointer).unwrap();
        assert_eq!(Client::LmStudio.places(&machine).configs, [moved.join("mcp.json")]);
    }

    #[test]
    fn the_packaged_claude_desktop_is_found() {
        let home = tempfile::tempdir().unwrap();
        let machine = Machine::bare(System::Windows, home.path());
        assert!(!Client::ClaudeDesktop.is_present(&machine));

        let private = "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude";
        let private = home.path().join(private);
        fs::create_dir_all(&private).unwrap();
        let places = Client::ClaudeDesktop.places(&machine);
        assert!(places.is_present);
        assert_eq!(places.configs, [private.join("claude_desktop_config.json")]);
    }
}
