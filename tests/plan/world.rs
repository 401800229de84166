//! An engine in a folder of its own, and the page's end of a socket.

use std::net::TcpListener;
use std::path::PathBuf;
use std::time::Duration;

use duddy::canvas::graph::Canvas;
use duddy::engine::page::link::{Outgoing, outbox};
use duddy::engine::view::{Brief, PlanView};
use duddy::engine::{Engine, LONGEST_WAIT, Session};
use duddy::plan::id::PlanId;
use duddy::plan::proposal::Proposal;
use duddy::plan::review::PlanState;
use duddy::settings::Settings;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::sleep;

use crate::variables;

pub struct World {
    pub engine: Engine,
    pub folder: TempDir,
    silent: TcpListener,
}

pub struct Peer {
    session: Session,
    frames: Outgoing,
}

impl World {
    pub fn new() -> Self {
        Self::with(&[])
    }

    pub fn with(settings: &[(&str, &str)]) -> Self {
        let settings = [settings, &[("DUDDY_HISTORY", "off")]].concat();
        Self::in_folder(tempfile::tempdir().unwrap(), &settings)
    }

    /// Its history is `history-1.redb` there.
    pub fn in_folder(folder: TempDir, settings: &[(&str, &str)]) -> Self {
        Self::with_facts(folder, settings, &json!({}))
    }

    /// `own` replaces some of what the pack would tell of its ComfyUI.
    pub fn with_facts(mut folder: TempDir, settings: &[(&str, &str)], own: &Value) -> Self {
        // Wine never finishes removing a folder that is watched. `tests/windows` clears up.
        folder.disable_cleanup(cfg!(windows));
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        let (path, address) = (folder.path(), silent.local_addr().unwrap());
        std::fs::create_dir_all(path.join("custom_nodes")).unwrap();
        let mut facts = json!({
            "secret": "s", "url": format!("http://{address}"), "port": 1, "python": path.join("python"),
            "comfy_dir": path, "data_dir": path, "pack_dir": path.join("duddy"),
            "custom_nodes": [path.join("custom_nodes")], "model_folders": {},
            "launch": {"flags": [], "arguments": [], "folder": path},
        });
        facts.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
        let settings = Settings::load(path, variables(settings)).unwrap();
        let to_pack = tokio::sync::mpsc::unbounded_channel().0;
        let engine =
            Engine::start(serde_json::from_value(facts).unwrap(), settings, to_pack).unwrap();
        Self { engine, folder, silent }
    }

    /// From now on ComfyUI answers with the catalog of the canvas tests.
    pub fn serve_catalog(&self) {
        let listener = self.silent.try_clone().unwrap();
        listener.set_nonblocking(true).unwrap();
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        let catalog = async || include_str!("../canvas/object_info.json");
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(catalog)).into_future());
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join("custom_nodes").join(file)
    }

    pub fn put(&self, file: &str, text: &str) {
        std::fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        std::fs::write(self.path(file), text).unwrap();
    }

    pub fn get(&self, file: &str) -> Option<String> {
        std::fs::read_to_string(self.path(file)).ok()
    }

    /// Proposes steps that need no canvas.
    pub async fn submit(&self, steps: Value) -> PlanId {
        let proposal = Proposal::parse(json!({"title": "Files", "steps": steps})).unwrap();
        self.engine.propose(proposal, &self.engine.settings.policy).await.unwrap().brief.plan_id
    }

    pub async fn run(&self, steps: Value) -> PlanView {
        self.engine.follow(&self.submit(steps).await, LONGEST_WAIT).await.unwrap()
    }

    pub fn connect(&self) -> Peer {
        self.connect_as("ab12", false)
    }

    pub fn connect_as(&self, page_id: &str, ask_first: bool) -> Peer {
        let (outbox, frames) = outbox();
        let mut peer = Peer { session: Session::new(self.engine.clone(), outbox), frames };
        peer.say(json!({"type": "register", "page_id": page_id, "secret": "own"}));
        let preferences = json!({"ask_first": ask_first, "pace": "instant"});
        peer.say(json!({"type": "hello", "workflow": workflow(), "preferences": preferences}));
        peer
    }

    pub async fn propose(&self, peer: &mut Peer, steps: usize, pace: &str) -> PlanId {
        let steps = vec![json!({"kind": "note"}); steps];
        let proposal =
            Proposal::parse(json!({"title": "Notes", "steps": steps, "pace": pace})).unwrap();
        let show_canvas = async {
            let (id, _) = peer.asked("read_canvas").await;
            peer.reply(
                id,
                json!({"answer": "canvas", "workflow": workflow(), "update": {"revision": 1, "canvas": Canvas::default(), "kept": []}}),
            );
        };
        let (plan, ()) =
            tokio::join!(self.engine.propose(proposal, &self.engine.settings.policy), show_canvas);
        plan.unwrap().brief.plan_id
    }

    pub async fn after(&self, seconds: u64, plan: &PlanId) -> Brief {
        sleep(Duration::from_secs(seconds)).await;
        self.engine.plan(plan).unwrap().brief
    }
}

pub fn workflow() -> Value {
    json!({"handle": "w", "name": "Portrait", "file": "id/portrait.json"})
}

pub fn pack_step(args: Value) -> Value {
    json!({"kind": "node_pack", "args": args})
}

pub fn write(path: &str, content: &str) -> Value {
    pack_step(json!({
        "action": "write", "path": path, "content": content, "overwrite": true, "create_dirs": true,
    }))
}

pub fn results(steps: std::ops::Range<usize>) -> Value {
    steps.map(|index| json!({"index": index, "adjusted": []})).collect()
}

impl Peer {
    pub fn say(&mut self, frame: Value) {
        self.session.receive(serde_json::from_value(frame).unwrap());
    }

    pub fn reply(&mut self, id: u64, reply: Value) {
        self.say(json!({"type": "reply", "id": id, "reply": reply}));
    }

    pub fn report(&mut self, id: u64, steps: std::ops::Range<usize>) {
        self.say(json!({"type": "results", "id": id, "results": results(steps)}));
    }

    /// Returns once the plan has ended.
    pub async fn approve_if_asked(&mut self, world: &World, plan: &PlanId) {
        while world.after(1, plan).await.state == PlanState::Proposed {
            let token = self.told("duddy.plan.proposed").await["data"]["token"].take();
            self.say(json!({"type": "approve", "plan_id": plan, "token": token}));
        }
    }

    pub async fn next(&mut self) -> Value {
        serde_json::from_str(&self.frames.next().await.unwrap()).unwrap()
    }

    /// The next frame of this type.
    pub async fn told(&mut self, frame_type: &str) -> Value {
        loop {
            let frame = self.next().await;
            if frame["type"] == frame_type {
                return frame;
            }
        }
    }

    /// The next request, which must be this one.
    pub async fn asked(&mut self, ask: &str) -> (u64, Value) {
        let mut frame = self.told("request").await;
        assert_eq!(frame["request"]["ask"], ask);
        (frame["id"].as_u64().unwrap(), frame["request"].take())
    }
}
