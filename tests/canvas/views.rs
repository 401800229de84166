//! `duddy_canvas_state`.

use duddy::canvas::graph::NodeId;
use duddy::canvas::view::{CanvasView, Focus};
use serde_json::{Value, json};

use crate::world::{CATALOG, World};

fn view(world: &World, focus: &Focus) -> Value {
    json!(CanvasView::new(&world.canvas, &CATALOG, focus))
}

#[test]
fn the_outline_then_one_node() {
    let world = World::wired();
    let by_id = Focus { node_ids: &[NodeId::new("2"), NodeId::new("99")], ..Focus::default() };
    insta::assert_snapshot!(format!(
        "{}\n{}",
        view(&world, &Focus::default()),
        view(&world, &by_id)
    ));
}

#[test]
fn a_query_reads_values_but_never_secrets() {
    let mut world = World::wired();
    world.add("8", "Paid", json!({"api_key": "fox"}), json!({}));
    let found = view(&world, &Focus { query: Some("FOX"), ..Focus::default() });
    assert_eq!(
        Vec::from_iter(found["nodes"].as_array().unwrap().iter().map(|it| &it["id"])),
        ["2"]
    );
    let all = view(&world, &Focus { include_graph: true, ..Focus::default() });
    assert_eq!(all["nodes"][7]["widgets"]["api_key"], "<redacted>");
}

#[test]
fn the_api_format_has_the_chosen_nodes_of_the_prompt_and_those_that_a_script_added() {
    let node = |class: &str| json!({"class_type": class, "inputs": {}});
    let sent = json!({"5": node("KSampler"), "6": node("VAEDecode"), "added": node("Extra")});
    let (world, sent) = (World::wired(), serde_json::from_value(sent).unwrap());
    let ids = |query| {
        let view = view(&world, &Focus { prompt: Some(&sent), query, ..Focus::default() });
        Vec::from_iter(view["prompt"].as_object().unwrap().keys().cloned())
    };
    assert_eq!(ids(None), ["5", "6", "added"]);
    assert_eq!(ids(Some("decode")), ["6"]);
}

#[test]
fn any_view_of_a_huge_canvas_fits_in_10_kb_and_says_how_to_go_on() {
    let mut world = World::wired();
    let values = Value::from_iter((0..300).map(|n| (format!("text{n}"), "長".repeat(3000))));
    world.add("8", "Wall", values, json!({})).title = "x".repeat(50_000);
    for id in 9..2000 {
        let inputs = json!({"clip": ["CLIP", "1", 1]});
        world.add(&id.to_string(), "CLIPTextEncode", json!({"text": "word ".repeat(200)}), inputs);
        world.canvas.selected.push(NodeId::new(id.to_string()));
    }
    let all = Focus { include_graph: true, offset: 7, ..Focus::default() };
    let inputs = json!({"text": "word ".repeat(200)});
    let sent = Value::from_iter((1..2000).map(|id| (id.to_string(), json!({"inputs": inputs}))));
    let sent = serde_json::from_value(sent).unwrap();
    let prompt = Focus { prompt: Some(&sent), ..Focus::default() };
    for focus in [Focus::default(), all, prompt, Focus { query: Some("word"), ..Focus::default() }]
    {
        let view = view(&world, &focus);
        assert!(view.to_string().len() < 10_000);
        assert!(view["more"].as_str().unwrap().contains("query or node_ids"));
    }
    let wall = view(&world, &Focus { node_ids: &[NodeId::new("8")], ..Focus::default() });
    assert_eq!(wall["nodes"][0]["truncated"], true);
}
