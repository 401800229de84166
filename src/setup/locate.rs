//! Finding ComfyUI's folder.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::machine::{Machine, System, join};
use super::{Error, Result, disk};

/// Where a client looks when its entry names no address.
pub const USUAL_URL: &str = "http://127.0.0.1:8188";
/// The first generation of the Desktop app listens here instead.
pub const DESKTOP_URL: &str = "http://127.0.0.1:8000";

#[derive(Clone, Debug, PartialEq)]
pub struct Comfy {
    /// The folder that holds `custom_nodes`.
    pub base: PathBuf,
    pub user_dir: PathBuf,
    /// Where it listens, if that is known.
    pub url: Option<String>,
}

impl Comfy {
    /// The ComfyUI in `folder`, or in the `ComfyUI` folder inside it, as in a portable build.
    pub fn at(folder: &Path) -> Option<Self> {
        let holds_nodes = |base: &PathBuf| base.join("custom_nodes").is_dir();
        let base = [folder.to_owned(), folder.join("ComfyUI")].into_iter().find(holds_nodes)?;
        let base = dunce::canonicalize(base).ok()?;
        Some(Self { user_dir: base.join("user"), base, url: None })
    }

    /// The ComfyUI in a folder that the user gave.
    pub fn named(folder: &Path) -> Result<Self> {
        Self::at(folder).ok_or_else(|| Error::NotComfy(folder.to_owned()))
    }

    /// The ComfyUI that `folder` is, or is inside of.
    pub fn around(folder: &Path) -> Option<Self> {
        let holder = || folder.ancestors().find(|above| above.join("custom_nodes").is_dir());
        Self::at(folder).or_else(|| Self::at(holder()?))
    }

    /// The ComfyUI that answers at `url`, from its command line and its `custom_nodes` folders.
    /// `None` if its files are not on this machine.
    pub fn running(url: &str, argv: &[String], custom_nodes: &[PathBuf]) -> Option<Self> {
        // A relative path is relative to a working folder that ComfyUI does not tell.
        let absolute = |path: &&Path| path.is_absolute();
        let holders = || custom_nodes.iter().filter_map(|folder| folder.parent());
        let base = match option(argv, "--base-directory") {
            Some(base) => Some(base).filter(absolute),
            None => (holders().find(|holder| holder.join("main.py").is_file()))
                .or_else(|| Path::new(argv.first()?).parent().filter(absolute)),
        };
        let mut comfy = base.into_iter().chain(holders()).find_map(Self::at)?;
        if let Some(user_dir) = option(argv, "--user-directory") {
            comfy.user_dir = comfy.base.join(user_dir);
        }
        comfy.url = Some(url.to_owned());
        Some(comfy)
    }
}

/// Every ComfyUI that shows itself, by how strongly it suggests that it is the one meant.
pub struct Sightings {
    /// Those that are running, then the one around the current folder.
    pub at_hand: Vec<Comfy>,
    pub installed: Vec<Comfy>,
}

impl Sightings {
    pub fn gather(running: Vec<Comfy>, machine: &Machine, current_dir: Option<&Path>) -> Self {
        let mut at_hand = running;
        at_hand.extend(current_dir.and_then(Comfy::around));
        Self { at_hand, installed: usual_places(machine) }
    }

    pub fn all(&self) -> impl Iterator<Item = &Comfy> {
        self.at_hand.iter().chain(&self.installed)
    }

    /// The one that was `named`, or else the only one that can be meant.
    pub fn choose(&self, named: Option<&Path>) -> Result<Comfy> {
        let chosen = match named {
            Some(folder) => Comfy::named(folder)?,
            None if self.at_hand.is_empty() => the_only(&self.installed)?,
            None => the_only(&self.at_hand)?,
        };
        // Another sighting of the same folder may know its address.
        let knows_more = |other: &&Comfy| other.base == chosen.base && other.url.is_some();
        Ok(self.all().find(knows_more).cloned().unwrap_or(chosen))
    }
}

fn the_only(found: &[Comfy]) -> Result<Comfy> {
    let mut bases: Vec<_> = found.iter().map(|comfy| comfy.base.clone()).collect();
    bases.sort();
    bases.dedup();
    if bases.len() > 1 {
        return Err(Error::SeveralComfys(bases));
    }
    found.first().cloned().ok_or(Error::NoComfy)
}

fn usual_places(machine: &Machine) -> Vec<Comfy> {
    let home = &machine.home;
    let mut folders = comfy_cli_workspaces(machine);
    folders.extend(desktop_installs(machine));
    // Clones and portable builds, wherever people unpack them.
    let mut parents = vec![home.clone()];
    parents.extend(["Documents", "Desktop", "Downloads"].map(|name| home.join(name)));
    parents.extend(drives(machine));
    for folder in parents.iter().flat_map(|parent| disk::children(parent)) {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        if name.to_lowercase().starts_with("comfy") {
            // Unpacking an archive often adds one level.
            folders.push(folder.join("ComfyUI_windows_portable"));
            folders.push(folder);
        }
    }
    let found = folders.iter().filter_map(|folder| Comfy::at(folder));
    first_desktop(machine).into_iter().chain(found).collect()
}

fn drives(machine: &Machine) -> impl Iterator<Item = PathBuf> {
    let letters = ('C'..='H').filter(|_| machine.system == System::Windows);
    letters.map(|drive| PathBuf::from(format!(r"{drive}:\")))
}

/// The Desktop app keeps a folder for each of its installs, and a list of them.
fn desktop_installs(machine: &Machine) -> Vec<PathBuf> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Record {
        install_dir: Option<PathBuf>,
        install_path: Option<PathBuf>,
    }
    let on_drives = drives(machine).chain([machine.app_data()]).map(|it| it.join("Comfy-Desktop"));
    let roots = on_drives.chain([machine.home.clone()]);
    let mut parents: Vec<_> = roots.map(|root| root.join("ComfyUI-Installs")).collect();
    let mut installs = Vec::new();
    for name in ["Comfy Desktop", "comfyui-desktop-2"] {
        let settings = machine.app_settings().join(name);
        let data = match machine.system {
            System::Linux => machine.app_data().join(name),
            System::Windows | System::MacOs => settings.clone(),
        };
        let chosen: Record = read_json(&settings.join("settings.json")).unwrap_or_default();
        parents.extend(chosen.install_dir);
        let listed: Vec<Record> = read_json(&data.join("installations.json")).unwrap_or_default();
        installs.extend(listed.into_iter().filter_map(|record| record.install_path));
    }
    installs.extend(parents.iter().flat_map(|parent| disk::children(parent)));
    installs.retain(|folder| folder.is_absolute());
    installs
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn first_desktop(machine: &Machine) -> Option<Comfy> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Config {
        base_path: PathBuf,
    }
    let config: Config = read_json(&join(&machine.app_settings(), &["ComfyUI", "config.json"]))?;
    Some(Comfy { url: Some(DESKTOP_URL.to_owned()), ..Comfy::at(&config.base_path)? })
}

fn comfy_cli_workspaces(machine: &Machine) -> Vec<PathBuf> {
    let settings = match machine.system {
        System::Linux => machine.home.join(".config"),
        System::Windows | System::MacOs => machine.app_data(),
    };
    let ini = fs::read_to_string(join(&settings, &["comfy-cli", "config.ini"])).unwrap_or_default();
    let pairs = ini.lines().filter_map(|line| line.split_once('='));
    pairs
        .filter(|(key, _)| matches!(key.trim(), "default_workspace" | "recent_workspace"))
        .map(|(_, folder)| PathBuf::from(folder.trim()))
        .filter(|folder| folder.is_absolute())
        .collect()
}

/// The last `--name value` or `--name=value`, which is the one that ComfyUI heeds.
fn option<'a>(argv: &'a [String], name: &str) -> Option<&'a Path> {
    let value = |(index, argument): (usize, &'a String)| match argument.strip_prefix(name)? {
        "" => argv.get(index + 1).map(String::as_str),
        rest => rest.strip_prefix('='),
    };
    argv.iter().enumerate().rev().find_map(value).map(Path::new)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn comfy_in(parent: &Path, name: &str) -> PathBuf {
        let base = parent.join(name);
        fs::create_dir_all(base.join("custom_nodes")).unwrap();
        dunce::canonicalize(base).unwrap()
    }

    fn found(system: System, home: &Path) -> Comfy {
        let machine = Machine::bare(system, home);
        Sightings::gather(Vec::new(), &machine, None).choose(None).unwrap()
    }

    fn write(path: PathBuf, text: String) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    #[test]
    fn the_usual_places_are_searched() {
        for (system, place) in [
            (System::Linux, "ComfyUI"),
            (System::Linux, "comfy/ComfyUI"),
            (System::MacOs, "Documents/comfy/ComfyUI"),
            (System::MacOs, "ComfyUI-Installs/Mine/ComfyUI"),
            (System::Windows, "AppData/Local/Comfy-Desktop/ComfyUI-Installs/ComfyUI (1)/ComfyUI"),
            (System::Windows, "Desktop/ComfyUI_windows_portable/ComfyUI"),
            (
                System::Windows,
                "Downloads/ComfyUI_windows_portable_nvidia/ComfyUI_windows_portable/ComfyUI",
            ),
        ] {
            let home = tempfile::tempdir().unwrap();
            let base = comfy_in(home.path(), place);
            assert_eq!(found(system, home.path()).base, base);
        }
    }

    #[test]
    fn desktop_and_comfy_cli_say_where_they_put_it() {
        let home = tempfile::tempdir().unwrap();
        let base = comfy_in(home.path(), "我的 AI");
        write(
            home.path().join("AppData/Roaming/ComfyUI/config.json"),
            serde_json::json!({"basePath": base}).to_string(),
        );
        write(
            home.path().join(".config/comfy-cli/config.ini"),
            format!("[DEFAULT]\r\ndefault_workspace = {}\r\n", base.display()),
        );
        let desktop = found(System::Windows, home.path());
        assert_eq!((&desktop.base, desktop.url.as_deref()), (&base, Some(DESKTOP_URL)));
        let cli = found(System::Linux, home.path());
        assert_eq!((cli.base, cli.url), (base, None));
    }

    #[test]
    fn desktop_is_followed_to_the_folder_that_was_chosen_in_it() {
        let drive = tempfile::tempdir().unwrap();
        let base = comfy_in(drive.path(), "Installs/Mine/ComfyUI");
        let chosen = serde_json::json!({"installDir": drive.path().join("Installs")});
        let listed = serde_json::json!([{"id": "cloud"}, {"installPath": base.parent()}]);
        for (system, file, json) in [
            (System::Windows, "AppData/Roaming/Comfy Desktop/settings.json", &chosen),
            (
                System::MacOs,
                "Library/Application Support/Comfy Desktop/installations.json",
                &listed,
            ),
            (System::Linux, ".local/share/comfyui-desktop-2/installations.json", &listed),
        ] {
            let home = tempfile::tempdir().unwrap();
            write(home.path().join(file), json.to_string());
            assert_eq!(found(system, home.path()).base, base);
        }
    }

    #[test]
    fn a_running_comfy_is_placed_by_its_command_line_and_folders() {
        let root = tempfile::tempdir().unwrap();
        let [code, data, extra] = ["code", "data", "extra"].map(|name| comfy_in(root.path(), name));
        write(code.join("main.py"), String::new());
        let running = |argv: &[&str], holders: &[&PathBuf]| {
            let argv: Vec<_> = argv.iter().map(ToString::to_string).collect();
            let folders: Vec<_> = holders.iter().map(|base| base.join("custom_nodes")).collect();
            Comfy::running("url", &argv, &folders).map(|comfy| (comfy.base, comfy.user_dir))
        };
        let plain = |base: &PathBuf| Some((base.clone(), base.join("user")));
        let main = code.join("main.py").display().to_string();
        let moved = format!("--base-directory={}", data.display());

        assert_eq!(running(&["main.py"], &[&extra, &code]), plain(&code));
        assert_eq!(running(&[&main], &[]), plain(&code));
        assert_eq!(running(&[&main, &moved], &[&code, &data]), plain(&data));
        assert_eq!(running(&[&main, "--base-directory", "../data"], &[&data]), plain(&data));
        assert_eq!(
            running(&[&main, "--user-directory", extra.to_str().unwrap()], &[]),
            Some((code, extra))
        );
        assert_eq!(running(&["main.py"], &[&root.path().join("elsewhere")]), None);
    }
}
