//! Time-outs and limits, on a simulated clock. The plans hold only notes, so the other end of the
//! socket needs no canvas.

use std::net::TcpListener;
use std::time::Duration;

use duddy::canvas::graph::Canvas;
use duddy::canvas::problem::ProblemKind;
use duddy::engine::page::link::{Outgoing, outbox};
use duddy::engine::store::history::MOST_PLANS;
use duddy::engine::view::Brief;
use duddy::engine::{Engine, LONGEST_WAIT, Session};
use duddy::plan::error::ErrorKind;
use duddy::plan::id::PlanId;
use duddy::plan::proposal::Proposal;
use duddy::plan::review::{PlanState, Waiting};
use duddy::settings::Settings;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::variables;

struct World {
    engine: Engine,
    _held: (tempfile::TempDir, TcpListener),
}

struct Peer {
    session: Session,
    frames: Outgoing,
}

impl World {
    fn new() -> Self {
        let (folder, silent) =
            (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let (path, address) = (folder.path(), silent.local_addr().unwrap());
        let facts = json!({
            "secret": "s", "url": format!("http://{address}"), "port": address.port(), "python": "python",
            "comfy_dir": path, "data_dir": path, "pack_dir": path, "custom_nodes": [], "model_folders": {},
        });
        let settings = Settings::load(path, variables(&[("DUDDY_HISTORY", "off")])).unwrap();
        let to_pack = tokio::sync::mpsc::unbounded_channel().0;
        let engine =
            Engine::start(serde_json::from_value(facts).unwrap(), settings, to_pack).unwrap();
        Self { engine, _held: (folder, silent) }
    }

    fn connect(&self) -> Peer {
        self.connect_as("ab12", false)
    }

    fn connect_as(&self, page_id: &str, ask_first: bool) -> Peer {
        let (outbox, frames) = outbox();
        let mut peer = Peer { session: Session::new(self.engine.clone(), outbox), frames };
        peer.say(json!({"type": "register", "page_id": page_id, "secret": "own"}));
        let preferences = json!({"ask_first": ask_first, "pace": "instant"});
        peer.say(json!({"type": "hello", "workflow": workflow(), "preferences": preferences}));
        peer
    }

    async fn propose(&self, peer: &mut Peer, steps: usize, pace: &str) -> PlanId {
        let steps = vec![json!({"kind": "note"}); steps];
        let proposal =
            Proposal::parse(json!({"title": "Notes", "steps": steps, "pace": pace})).unwrap();
        let show_canvas = async {
            let (id, _) = peer.asked("read_canvas").await;
            peer.reply(
                id,
                json!({"answer": "canvas", "workflow": workflow(), "canvas": Canvas::default()}),
            );
        };
        let (plan, ()) =
            tokio::join!(self.engine.propose(proposal, &self.engine.settings.policy), show_canvas);
        plan.unwrap().brief.plan_id
    }

    async fn after(&self, seconds: u64, plan: &PlanId) -> Brief {
        sleep(Duration::from_secs(seconds)).await;
        self.engine.plan(plan).unwrap().brief
    }
}

fn workflow() -> Value {
    json!({"handle": "w", "name": "Portrait"})
}

fn results(steps: std::ops::Range<usize>) -> Value {
    steps.map(|index| json!({"index": index, "adjusted": []})).collect()
}

impl Peer {
    fn say(&mut self, frame: Value) {
        self.session.receive(serde_json::from_value(frame).unwrap());
    }

    fn reply(&mut self, id: u64, reply: Value) {
        self.say(json!({"type": "reply", "id": id, "reply": reply}));
    }

    fn report(&mut self, id: u64, steps: std::ops::Range<usize>) {
        self.say(json!({"type": "results", "id": id, "results": results(steps)}));
    }

    /// The next frame of this type.
    async fn told(&mut self, frame_type: &str) -> Value {
        loop {
            let frame: Value = serde_json::from_str(&self.frames.next().await.unwrap()).unwrap();
            if frame["type"] == frame_type {
                return frame;
            }
        }
    }

    /// The next request, which must be this one.
    async fn asked(&mut self, ask: &str) -> (u64, Value) {
        let mut frame = self.told("request").await;
        assert_eq!(frame["request"]["ask"], ask);
        (frame["id"].as_u64().unwrap(), frame["request"].take())
    }
}

#[tokio::test(start_paused = true)]
async fn a_page_times_out_only_without_progress_and_corrects_the_count_when_it_wakes() {
    let world = World::new();
    let mut page = world.connect();
    let plan = world.propose(&mut page, 6, "instant").await;
    let (id, _) = page.asked("apply").await;
    for step in 0..3 {
        assert_eq!(world.after(50, &plan).await.state, PlanState::Applying);
        page.report(id, step..step + 1);
    }
    let asleep = world.after(61, &plan).await;
    assert_eq!((asleep.state, asleep.cursor), (PlanState::Failed, 3));
    assert_eq!(asleep.error_kind, Some(ProblemKind::FrontendTimeout));

    sleep(Duration::from_secs(8 * 3600)).await;
    let (id, _) = page.asked("recall").await;
    page.reply(id, json!({"answer": "recalled", "results": results(0..5), "reloaded": false}));
    let awake = world.after(1, &plan).await;
    assert_eq!((awake.state, awake.cursor, awake.failed_step), (PlanState::Failed, 5, Some(5)));
}

#[tokio::test(start_paused = true)]
async fn after_a_dropped_socket_only_what_was_not_applied_goes_out_again() {
    let world = World::new();
    let mut page = world.connect();
    let plan = world.propose(&mut page, 6, "instant").await;
    let (id, _) = page.asked("apply").await;
    page.report(id, 0..2);
    drop(page);
    assert_eq!(world.after(29, &plan).await.waiting, Some(Waiting::Page));

    let mut page = world.connect();
    let (id, _) = page.asked("recall").await;
    page.reply(id, json!({"answer": "recalled", "results": results(0..4), "reloaded": false}));
    let (id, batch) = page.asked("apply").await;
    assert_eq!((&batch["first"], batch["steps"].as_array().unwrap().len()), (&json!(4), 2));
    page.report(id, 4..6);
    page.reply(id, json!({"answer": "finished"}));
    assert_eq!(world.after(1, &plan).await.state, PlanState::Done);
}

#[tokio::test(start_paused = true)]
async fn a_plan_does_not_hang_on_a_page_that_never_comes_back() {
    let world = World::new();
    let mut page = world.connect();
    let plan = world.propose(&mut page, 2, "instant").await;
    page.asked("apply").await;
    drop(page);
    let ended = world.after(31, &plan).await;
    assert_eq!(
        (ended.state, ended.error_kind),
        (PlanState::Failed, Some(ProblemKind::Interrupted))
    );
}

#[tokio::test(start_paused = true)]
async fn no_call_waits_past_its_limit_and_a_paused_plan_yields_its_turn() {
    let world = World::new();
    let mut page = world.connect();
    let paused = world.propose(&mut page, 2, "step").await;
    let running = world.propose(&mut page, 3, "instant").await;
    assert_eq!(page.asked("apply").await.1["plan_id"], json!(running));

    let began = tokio::time::Instant::now();
    let view = world.engine.settled(&running, Duration::from_secs(600)).await.unwrap();
    assert_eq!((view.brief.state, began.elapsed()), (PlanState::Applying, LONGEST_WAIT));
    assert_eq!(world.after(600, &paused).await.waiting, Some(Waiting::Next));
    assert_eq!(world.after(1200, &paused).await.state, PlanState::Aborted);
}

#[tokio::test(start_paused = true)]
async fn status_follows_a_plan_that_is_approved_ten_minutes_later() {
    let world = World::new();
    let mut page = world.connect_as("ab12", true);
    let plan = world.propose(&mut page, 1, "instant").await;
    let waited = world.engine.settled(&plan, Duration::MAX).await.unwrap();
    assert_eq!(waited.brief.state, PlanState::Proposed);
    assert_eq!(world.after(600, &plan).await.state, PlanState::Proposed);

    let token = page.told("duddy.plan.proposed").await["data"]["token"].take();
    page.say(json!({"type": "approve", "plan_id": plan, "token": token}));
    let (id, _) = page.asked("apply").await;
    page.report(id, 0..1);
    page.reply(id, json!({"answer": "finished"}));
    let done = world.engine.settled(&plan, Duration::MAX).await.unwrap().brief;
    assert_eq!((done.state, done.approved_by.as_deref()), (PlanState::Done, Some("AI-AB12")));
}

#[tokio::test(start_paused = true)]
async fn ask_first_in_one_tab_holds_in_another_and_after_both_have_closed() {
    let world = World::new();
    let asking = world.connect_as("cd34", true);
    let mut other = world.connect();
    other.say(json!({"type": "activate", "page_id": "ab12"}));
    let plan = world.propose(&mut other, 1, "instant").await;
    assert_eq!(world.after(1, &plan).await.state, PlanState::Proposed);
    drop((asking, other));
    assert!(world.engine.asks_first());
}

#[tokio::test(start_paused = true)]
async fn history_keeps_the_latest_plans_and_every_unfinished_one() {
    let world = World::new();
    let mut page = world.connect();
    let unfinished = world.propose(&mut page, 2, "step").await;
    let mut ended = Vec::new();
    for _ in 0..MOST_PLANS {
        let plan = world.propose(&mut page, 1, "step").await;
        ended.push(world.engine.abort(&plan, None).await.unwrap().brief.plan_id);
    }
    assert_eq!(world.engine.health().plans.stored, MOST_PLANS);
    assert_eq!(world.engine.plan(&ended[0]).unwrap_err().kind, ErrorKind::NotFound);
    assert!(world.engine.plan(&ended[1]).is_ok() && world.engine.plan(&unfinished).is_ok());
}
