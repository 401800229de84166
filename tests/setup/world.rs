//! A home folder, a ComfyUI folder and an address, all of the test's own.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;
use tempfile::TempDir;

pub const DUDDY: &str = env!("CARGO_BIN_EXE_duddy");
pub const COMFY: &str = "我的 AI/ComfyUI";
pub const PACK: &str = "我的 AI/ComfyUI/custom_nodes/duddy-comfyui";

type Routes = Arc<Mutex<BTreeMap<String, (u16, Value)>>>;

pub struct World {
    root: TempDir,
    pub url: String,
    routes: Routes,
}

impl World {
    /// With a ComfyUI folder, no client, and an address that answers 404.
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let world = Self {
            root: tempfile::tempdir().unwrap(),
            url: format!("http://{}", listener.local_addr().unwrap()),
            routes: Routes::default(),
        };
        let routes = world.routes.clone();
        thread::spawn(move || serve(&listener, &routes));
        world.make_dir("home");
        world.make_dir(&format!("{COMFY}/custom_nodes"));
        world
    }

    pub fn answer(&self, path: &str, status: u16, body: Value) {
        self.routes.lock().unwrap().insert(path.to_owned(), (status, body));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        dunce::canonicalize(self.root.path()).unwrap().join(name)
    }

    pub fn make_dir(&self, name: &str) {
        fs::create_dir_all(self.path(name)).unwrap();
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        self.masked(&fs::read_to_string(self.path(name)).unwrap())
    }

    pub fn replace(&self, name: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.path(name)).unwrap();
        assert!(text.contains(old), "{text}");
        self.write(name, text.replacen(old, new, 1));
    }

    /// Every folder, link and file, with its mode and its content (of a program, its size).
    pub fn tree(&self) -> BTreeMap<PathBuf, String> {
        let mut tree = BTreeMap::new();
        let mut folders = vec![self.path("")];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).unwrap() {
                let entry = entry.unwrap();
                let (path, file) = (entry.path(), entry.metadata().unwrap());
                let content = if file.is_dir() {
                    folders.push(path.clone());
                    String::new()
                } else if file.len() > 1 << 20 {
                    file.len().to_string()
                } else {
                    fs::read(&path).unwrap_or_default().escape_ascii().to_string()
                };
                tree.insert(path, format!("{:?} {content}", file.permissions()));
            }
        }
        tree
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .env_clear()
            .envs(std::env::vars().filter(|(name, _)| is_the_systems(name)))
            .env(if cfg!(windows) { "USERPROFILE" } else { "HOME" }, self.path("home"))
            .env("COMFY_URL", &self.url)
            .current_dir(self.path(""));
        command
    }

    /// What the user sees of a command.
    pub fn transcript(&self, command: &mut Command) -> String {
        let output = command.output().unwrap();
        let args: Vec<_> = command.get_args().map(|arg| arg.to_string_lossy()).collect();
        self.masked(&format!(
            "$ duddy {}\n{}{}[exit status: {}]\n",
            args.join(" "),
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr),
            output.status.code().unwrap_or(-1),
        ))
    }

    pub fn run(&self, args: &[&str]) -> String {
        self.transcript(self.command(DUDDY).args(args))
    }

    pub fn install(&self, args: &[&str]) -> String {
        self.run(&[&["install", "--comfy", COMFY], args].concat())
    }

    fn masked(&self, text: &str) -> String {
        text.replace(self.path("").to_str().unwrap(), "/")
            .replace(&self.url, "URL")
            .replace(duddy::VERSION, "VERSION")
    }
}

/// Windows opens no socket, and has no temporary folder, without these.
fn is_the_systems(variable: &str) -> bool {
    ["SystemRoot", "TEMP"].iter().any(|name| name.eq_ignore_ascii_case(variable))
}

#[track_caller]
pub fn ok(transcript: String) -> String {
    assert!(transcript.ends_with("[exit status: 0]\n"), "{transcript}");
    transcript
}

fn serve(listener: &TcpListener, routes: &Routes) {
    for mut stream in listener.incoming().flatten() {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let path = head.first().and_then(|line| line.split(' ').nth(1));
        let route = routes.lock().unwrap().get(path.unwrap_or_default()).cloned();
        let (status, body) = route.map_or((404, "404: Not Found".to_owned()), |(status, body)| {
            (status, body.to_string())
        });
        let length = body.len();
        let head = format!("HTTP/1.1 {status} -\r\nContent-Length: {length}\r\nConnection: close");
        write!(stream, "{head}\r\n\r\n{body}").ok();
    }
}
