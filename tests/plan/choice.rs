//! Parts, and the gate around a choice among them.

use duddy::canvas::graph::Canvas;
use duddy::engine::LONGEST_WAIT;
use duddy::engine::view::PlanView;
use duddy::plan::id::PlanId;
use duddy::plan::proposal::Proposal;
use duddy::plan::review::PlanState;
use serde_json::{Value, json};

use crate::world::{Peer, World, workflow, write};

/// A page on which every plan waits. It shows a checkpoint loader, 1, that feeds a sampler, 2.
struct Desk {
    world: World,
    page: Peer,
    nodes: Value,
}

struct Waiting {
    id: PlanId,
    token: Value,
    parts: Value,
}

fn node(id: &str, node_type: &str, widgets: Value, inputs: Value, outputs: &[&str]) -> Value {
    let outputs = Vec::from_iter(outputs.iter().map(|it| json!({"name": it, "type": it})));
    json!({
        "id": id, "birth": 0, "type": node_type, "title": node_type, "mode": "active", "collapsed": false,
        "area": {"pos": [0, 0], "size": [200, 100]}, "widgets": widgets, "inputs": inputs, "outputs": outputs,
    })
}

fn step(kind: &str, args: Value) -> Value {
    json!({"kind": kind, "args": args})
}

fn set(widget: &str, value: impl Into<Value>) -> Value {
    step("set_widget", json!({"node_id": 2, "widget": widget, "value": value.into()}))
}

fn create(node_type: &str, name: &str) -> Value {
    step("create_node", json!({"type": node_type, "ref": name}))
}

fn declining(steps: &[usize]) -> Value {
    json!({"declined": steps, "amended": [], "accepted": []})
}

fn amending(step: usize, widget: &str, value: impl Into<Value>) -> Value {
    let amended = json!([{"step": step, "widget": widget, "value": value.into()}]);
    json!({"declined": [], "amended": amended, "accepted": []})
}

impl Desk {
    fn new() -> Self {
        let world = World::new();
        world.serve_catalog();
        let widgets = json!([
            {"name": "steps", "type": "number", "reading": {"value": 20}},
            {"name": "sampler_name", "type": "combo", "reading": {"value": "euler"}},
        ]);
        let model = json!([{"name": "model", "type": "MODEL", "link": {"node": "1", "output": 0}}]);
        let nodes = json!([
            node("1", "CheckpointLoaderSimple", json!([]), json!([]), &["MODEL", "CLIP", "VAE"]),
            node("2", "KSampler", widgets, model, &["LATENT"]),
        ]);
        Self { page: world.connect_as("ab12", true), world, nodes }
    }

    /// Shows the canvas whenever it is asked for, until a frame of one of these types comes.
    async fn until(&mut self, types: &[&str]) -> Value {
        loop {
            let frame = self.page.next().await;
            if frame["request"]["ask"] == "read_canvas" {
                let mut canvas = json!(Canvas::default());
                canvas["nodes"] = self.nodes.clone();
                let update = json!({"revision": 1, "canvas": canvas, "kept": []});
                let reply = json!({"answer": "canvas", "workflow": workflow(), "update": update});
                self.page.reply(frame["id"].as_u64().unwrap(), reply);
            } else if types.iter().any(|it| frame["type"] == *it) {
                return frame;
            }
        }
    }

    async fn propose(&mut self, steps: Value) -> Waiting {
        let proposal = Proposal::parse(json!({"title": "Parts", "steps": steps})).unwrap();
        let engine = self.world.engine.clone();
        let proposed = async { engine.propose(proposal, &engine.settings.policy).await.unwrap() };
        let (plan, mut shown) = tokio::join!(proposed, self.until(&["review"]));
        let token = self.until(&["duddy.plan.proposed"]).await["data"]["token"].take();
        Waiting { id: plan.brief.plan_id, token, parts: shown["review"]["parts"].take() }
    }

    /// What the choice comes to, or the kind of its refusal.
    async fn choose(&mut self, plan: &Waiting, choice: Value) -> Value {
        let Waiting { id, token, .. } = plan;
        self.page.say(json!({"type": "choose", "plan_id": id, "token": token, "choice": choice}));
        let mut answer = self.until(&["chosen", "error"]).await;
        if answer["type"] == "error" { answer["kind"].take() } else { answer["chosen"].take() }
    }

    /// `unlock`, or the kind of the refusal.
    async fn approve(&mut self, Waiting { id, token, .. }: &Waiting, seal: &Value) -> Value {
        self.page.say(json!({"type": "approve", "plan_id": id, "token": token, "seal": seal}));
        let answer = self.until(&["unlock", "error"]).await;
        answer.get("kind").unwrap_or(&answer["type"]).clone()
    }

    async fn ended(&self, plan: &Waiting) -> PlanView {
        self.world.engine.follow(&plan.id, LONGEST_WAIT).await.unwrap()
    }

    /// Each part's steps, and after `<` the parts that it needs.
    async fn split(&mut self, steps: Value) -> Vec<String> {
        let Waiting { parts, .. } = self.propose(steps).await;
        let line = |part: &Value| format!("{}<{}", part["steps"], part["needs"]).replace("<[]", "");
        parts.as_array().unwrap().iter().map(line).collect()
    }
}

#[tokio::test]
async fn a_part_is_what_makes_sense_alone() {
    let mut desk = Desk::new();
    let splice = |name, after: Value| step("splice", json!({"ref": name, "after": after}));
    let loras = json!([
        create("LoraLoader", "a"),
        splice("a", json!(1)),
        step("note", json!({})),
        create("LoraLoader", "b"),
        splice("b", json!("a")),
        set("steps", 30),
        set("sampler_name", "heun"),
        set("steps", 40),
        step("execute", json!({})),
    ]);
    assert_eq!(desk.split(loras).await, ["[0,1]", "[3,4]<[0]", "[5,7]", "[6]", "[8]"]);

    let replacement = json!([
        step("delete_node", json!({"node_id": 1})),
        create("CheckpointLoaderSimple", "new"),
        step("connect", json!({"from_ref": "new", "to_node_id": 2})),
        step("group", json!({"title": "Models", "refs": ["new"]})),
    ]);
    assert_eq!(desk.split(replacement).await, ["[0]<[1]", "[1,2]", "[3]<[1]"]);

    let files = json!([write("p/a.py", "1"), write("p/b.py", "1"), write("p/a.py", "2")]);
    assert_eq!(desk.split(files).await, ["[0]", "[1]", "[2]<[0]"]);
}

#[tokio::test]
async fn a_choice_that_the_toast_could_not_make_changes_nothing() {
    let mut desk = Desk::new();
    let other =
        desk.propose(json!([set("steps", 1), set("steps", 2), create("KSampler", "k")])).await;
    let plan = desk.propose(json!([set("steps", 50), set("sampler_name", "heun")])).await;
    let before = json!(desk.world.engine.plan(&plan.id).unwrap());
    let invalid = [
        declining(&[2]),
        amending(0, "steps", 0),
        amending(0, "steps", "30"),
        amending(1, "sampler_name", "no such"),
        amending(0, "sampler_name", "euler"),
        amending(2, "steps", 30),
    ];
    for choice in invalid {
        assert_eq!(desk.choose(&plan, choice.clone()).await, "invalid_request", "{choice}");
    }
    for token in [json!(""), other.token.clone()] {
        let forged = Waiting { id: plan.id.clone(), token, parts: Value::Null };
        assert_eq!(desk.choose(&forged, declining(&[1])).await, "forbidden");
    }
    let of_other = desk.choose(&other, declining(&[2])).await;
    let outdated = desk.choose(&plan, declining(&[1])).await;
    let latest = desk.choose(&plan, amending(0, "steps", 30)).await;
    for seal in [&of_other["seal"], &outdated["seal"], &json!("made up")] {
        assert_eq!(desk.approve(&plan, seal).await, "stale");
    }
    let forged = Waiting { id: plan.id.clone(), token: other.token.clone(), parts: Value::Null };
    assert_eq!(desk.approve(&forged, &latest["seal"]).await, "forbidden");
    assert_eq!(json!(desk.world.engine.plan(&plan.id).unwrap()), before);

    assert_eq!(desk.approve(&plan, &latest["seal"]).await, "unlock");
    let sent = desk.until(&["request"]).await;
    assert_eq!(sent["request"]["steps"][0]["ops"][0]["value"], 30);
    assert_eq!(desk.choose(&plan, declining(&[1])).await, "forbidden");
}

#[tokio::test]
async fn a_conflict_withholds_the_seal_until_it_is_decided() {
    let mut desk = Desk::new();
    let plan = desk.propose(json!([set("steps", 50), create("KSampler", "new")])).await;
    assert_eq!(desk.choose(&plan, declining(&[])).await, Value::Null);
    assert_eq!(desk.choose(&plan, declining(&[0, 1])).await["seal"], Value::Null);

    desk.nodes[1]["widgets"][0]["reading"]["value"] = json!(25);
    let open = desk.choose(&plan, declining(&[])).await;
    assert_eq!((&open["seal"], &open["changes"][0]["what"]["old"]), (&Value::Null, &json!(25)));
    assert_eq!(open["conflicts"][0]["things"][0]["name"], "steps");
    let taken = json!({"declined": [], "amended": [], "accepted": [open["conflicts"][0]["seal"]]});
    assert!(desk.choose(&plan, taken.clone()).await["seal"].is_string());
    desk.nodes[1]["widgets"][0]["reading"]["value"] = json!(26);
    assert_eq!(desk.choose(&plan, taken).await["seal"], Value::Null);

    desk.nodes.as_array_mut().unwrap().pop();
    let gone = desk.choose(&plan, declining(&[])).await;
    assert_eq!(gone["conflicts"][0]["things"][0]["kind"], "deletion");
    assert_eq!((&gone["declined"], gone["seal"].is_string()), (&json!([0]), true));
}

#[tokio::test]
async fn a_corrected_part_goes_with_one_that_it_cannot_do_without() {
    let mut desk = Desk::new();
    let fed = json!({"name": "steps", "type": "INT", "link": {"node": "1", "output": 0}});
    desk.nodes[1]["inputs"].as_array_mut().unwrap().push(fed);
    let free = step("disconnect", json!({"to_node_id": 2, "to_slot": "steps"}));
    let plan = desk.propose(json!([free, set("steps", 50), set("sampler_name", "heun")])).await;
    let mut choice = amending(1, "steps", 30);
    choice["declined"] = json!([0]);
    assert_eq!(desk.choose(&plan, choice).await["declined"], json!([0, 1]));
}

#[tokio::test]
async fn files_are_left_out_and_undone_one_by_one() {
    let mut desk = Desk::new();
    desk.world.put("p/mine.py", "old\n");
    let again = write("p/a.py", "newer\n");
    let writes = ["a", "b", "c", "mine"].map(|name| write(&format!("p/{name}.py"), "new\n"));
    let plan = desk.propose(json!([writes[0], writes[1], writes[2], writes[3], again])).await;
    desk.world.put("p/mine.py", "edited\n");
    let chosen = desk.choose(&plan, declining(&[0])).await;
    assert_eq!(chosen["conflicts"][0]["things"], json!([{"kind": "file", "path": "p/mine.py"}]));
    let chosen = desk.choose(&plan, declining(&[0, 3])).await;
    assert_eq!(desk.approve(&plan, &chosen["seal"]).await, "unlock");
    let done = desk.ended(&plan).await;
    assert_eq!(
        (done.brief.state, json!(done.decision.declined)),
        (PlanState::Done, json!([0, 3, 4]))
    );
    assert_eq!(done.steps[0].args["content"], Value::Null);
    let files = |desk: &Desk| {
        ["a", "b", "c", "mine"].map(|it| desk.world.get(&format!("p/{it}.py")).unwrap_or_default())
    };
    assert_eq!(files(&desk), ["", "new\n", "new\n", "edited\n"]);

    for (step, state, left) in [(2, "done", "new\n"), (1, "rolled_back", "")] {
        desk.page.say(json!({"type": "undo_parts", "plan_id": plan.id, "steps": [step]}));
        let progress = loop {
            let progress = desk.until(&["progress"]).await["progress"].take();
            if progress["undone"].as_array().unwrap().contains(&json!(step)) {
                break progress;
            }
        };
        assert_eq!(progress["state"], state);
        assert_eq!(files(&desk), ["", left, "", "edited\n"]);
    }
}
