//! Replays what the pack wrote on ComfyUI 0.33, with its paths shortened. Runs 1 to 7 were:
//! a picture; a node that raises; a slow one, interrupted; one deleted from the queue; a picture;
//! a refusal; one with a bad output beside a good one. Last came an unknown node type.

use std::collections::HashMap;
use std::time::Duration;

use axum::http::{StatusCode, Uri};
use serde_json::{Value, json};

use super::*;

const RECORDING: &str = include_str!("../../tests/fixtures/comfyui-0.33-runs.jsonl");
const LONG: Duration = Duration::from_secs(30);

/// A `Comfy` whose HTTP requests go to canned answers.
struct Replay {
    comfy: Comfy,
    unheard: std::str::Lines<'static>,
    events: Arc<Mutex<Vec<Event>>>,
    to_pack: mpsc::UnboundedReceiver<String>,
    routes: Arc<Mutex<Routes>>,
}

#[derive(Default)]
struct Routes {
    answers: HashMap<String, String>,
    asked: Vec<String>,
}

impl Replay {
    async fn new() -> Self {
        let routes = Arc::<Mutex<Routes>>::default();
        let shared = routes.clone();
        let answer = async move |uri: Uri, body: String| {
            let mut routes = lock(&shared);
            routes.asked.push(format!("{uri}{body}"));
            (StatusCode::OK, routes.answers.get(uri.path()).cloned().unwrap_or("{}".into()))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());

        let mut unheard = RECORDING.lines();
        let facts: HostFacts = serde_json::from_str(unheard.next().unwrap()).unwrap();
        let (custom_nodes, model_folders) = Default::default();
        let facts = HostFacts { url, custom_nodes, model_folders, ..facts };
        let (events, (sender, to_pack)) =
            (Arc::<Mutex<Vec<_>>>::default(), mpsc::unbounded_channel());
        let sink = events.clone();
        let comfy = Comfy::start(facts, sender, move |event| lock(&sink).push(event)).unwrap();
        Self { comfy, unheard, events, to_pack, routes }
    }

    /// Plays up to and including the next line that holds `text`.
    fn play_to(&mut self, text: &str) {
        let mut heard = self.unheard.by_ref().inspect(|line| self.comfy.hear(line));
        assert!(heard.any(|line| line.contains(text)), "no line holds {text}");
    }

    fn play_rest(&mut self) {
        self.unheard.by_ref().for_each(|line| self.comfy.hear(line));
    }

    fn answer(&self, path: &str, body: impl ToString) {
        lock(&self.routes).answers.insert(path.to_owned(), body.to_string());
    }

    fn asked(&self, prefix: &str) -> Vec<String> {
        lock(&self.routes).asked.iter().filter(|it| it.starts_with(prefix)).cloned().collect()
    }

    async fn status(&self, run: u8) -> RunStatus {
        self.comfy.run_status(Some(&id(run)), Duration::ZERO).await.unwrap()
    }
}

fn id(run: u8) -> String {
    format!("00000000-0000-4000-8000-00000000000{run}")
}

#[tokio::test]
async fn every_run_is_told_from_its_start_to_its_end() {
    let mut replay = Replay::new().await;
    replay.play_rest();
    let events = lock(&replay.events).clone();
    let statuses = events.iter().filter(|event| event.name() == "duddy.run.progress");
    let lines: Vec<_> = statuses.map(|status| json!(status).to_string()).collect();
    insta::assert_snapshot!(
        lines.join("\n").replace("00000000-0000-4000-8000-00000000000", "run ")
    );
}

#[tokio::test]
async fn no_secret_is_in_an_event_or_the_log() {
    let mut replay = Replay::new().await;
    replay.play_rest();
    let told = json!([*lock(&replay.events), replay.comfy.logs(Level::Debug, None)]).to_string();
    for secret in ["sk-linked-secret", "sk-typed-secret"] {
        assert!(RECORDING.contains(secret) && !told.contains(secret), "{secret}");
        assert!(replay.comfy.logs(Level::Debug, Some(&secret[..6])).is_empty());
    }
    assert!(told.contains("It broke (key <redacted>)"));
}

#[tokio::test]
async fn a_pack_that_failed_to_import_is_known_with_its_cause() {
    let mut replay = Replay::new().await;
    replay.play_rest();
    let loaded = ["test-pack", "BrokenPack", "Later"].map(|pack| replay.comfy.pack_loaded(pack));
    assert_eq!(loaded, [true, false, false]);
    let errors = replay.comfy.logs(Level::Error, Some("brokenpack"));
    assert!(errors.iter().any(|line| line.text.ends_with("No module named 'a_missing_module'")));
}

#[tokio::test]
async fn a_waiting_run_has_a_place_and_can_be_cancelled() {
    let mut replay = Replay::new().await;
    replay.play_to(r#""value": 3,"#);
    assert_eq!(replay.status(5).await.queue_position, Some(2));
    let current = replay.comfy.run_status(None, Duration::ZERO).await.unwrap();
    assert_eq!((current.prompt_id, current.eta_s), (Some(id(3)), Some(8.5)));

    assert!(!replay.comfy.interrupt(&id(1)).await.unwrap());
    assert!(replay.comfy.interrupt(&id(4)).await.unwrap());
    assert_eq!(replay.asked("/queue"), [format!(r#"/queue{{"delete":["{}"]}}"#, id(4))]);
    replay.play_to("Interrupting");
    assert_eq!(replay.status(4).await.state, RunState::Interrupted);
    assert_eq!(replay.status(5).await.queue_position, Some(1));
}

#[tokio::test]
async fn a_wait_ends_with_the_run_that_it_began_on() {
    let mut replay = Replay::new().await;
    replay.play_to(r#""value": 3,"#);
    let comfy = replay.comfy.clone();
    let (status, ()) =
        tokio::join!(biased; comfy.run_status(None, LONG), async { replay.play_rest() });
    let status = status.unwrap();
    assert_eq!((status.prompt_id, status.state), (Some(id(3)), RunState::Interrupted));
}

#[tokio::test]
async fn a_run_whose_ending_was_lost_is_looked_up_in_history() {
    let mut replay = Replay::new().await;
    replay.play_to(r#""nodes_done": 1, "node": "2""#);
    let lost = replay.unheard.find(|line| line.contains(r#""kind": "ended""#)).unwrap();
    let mut entry: Value = serde_json::from_str(lost).unwrap();
    entry["prompt"] = json!([0, id(1), {}, {}, ["3"]]);
    replay.answer(&format!("/history/{}", id(1)), json!({ id(1): entry }));
    replay.play_to(r#""kind": "queue""#);

    assert!(!replay.comfy.is_busy());
    let status = replay.status(1).await;
    assert_eq!((status.state, status.outputs.len()), (RunState::Success, 1));
    let unknown = replay.comfy.run_status(Some("../queue"), LONG).await.unwrap_err();
    assert!(matches!(unknown, Error::UnknownRun(_)));
}

#[tokio::test]
async fn a_restart_is_asked_for_only_when_nothing_runs() {
    let mut replay = Replay::new().await;
    replay.play_to(r#""kind": "began""#);
    assert!(matches!(replay.comfy.restart(), Err(Error::Busy)));
    replay.play_rest();
    replay.comfy.restart().unwrap();
    assert_eq!(replay.to_pack.try_recv().unwrap(), r#"{"kind":"restart"}"#);
    assert!(replay.to_pack.is_empty());
}

#[tokio::test]
async fn the_catalog_is_asked_for_again_only_after_a_failure() {
    let replay = Replay::new().await;
    replay.answer("/object_info", "<html>");
    assert!(matches!(replay.comfy.catalog().await, Err(Error::Unreadable { .. })));
    replay.answer("/object_info", json!({ "Old": { "input": {} } }));
    assert_eq!(replay.comfy.catalog().await.unwrap().len(), 1);

    replay.answer("/object_info/New%2F%231", json!({ "New/#1": { "input": {} } }));
    let names = ["New/#1", "..", "", "New/#1"].map(str::to_owned);
    assert!(replay.comfy.refresh_types(&names).await.get("New/#1").is_some());
    assert_eq!(replay.comfy.catalog().await.unwrap().len(), 2);
    assert_eq!(replay.asked("/"), ["/object_info", "/object_info", "/object_info/New%2F%231"]);
}
