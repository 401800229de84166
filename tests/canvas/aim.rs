//! `to` and `sweep` of `execute`, and what a run is said to have been sent.

use duddy::canvas::simulation::{Context, Simulation};
use duddy::canvas::view::RunComparer;
use serde_json::{Value, json};

use crate::world::{CATALOG, World, assert_transcript};

#[test]
fn a_sweep_is_checked_as_its_values_would_be_set() {
    let mut world = World::wired();
    world.add("8", "Unknown", json!({"api_key": "hush"}), json!({}));
    assert_transcript!(
        world,
        r#"execute {"sweep": [{"node_id": 5, "widget": "cfg", "values": [4, -1]}]}
        execute {"sweep": [{"node_id": 5, "widget": "sampler_name", "values": ["huen"]}]}
        execute {"sweep": [{"node_id": 5, "widget": "cfgs", "values": [1]}, {"node_id": 9, "widget": "x", "values": [1]}]}
        execute {"sweep": [{"node_id": 5, "widget": "cfg", "values": [1]}, {"node_id": 5, "widget": "cfg", "values": [2]}]}
        execute {"sweep": [{"node_id": 5, "widget": "cfg", "values": []}]}
        execute {"sweep": [{"node_id": 8, "widget": "api_key", "values": ["a", "b"]}]}
        execute {"to": [8]}
        set_node {"node_id": 7, "mode": "muted"}
        execute {"to": 7}"#
    );
}

#[test]
fn a_hundred_combinations_pass_and_one_more_does_not() {
    let sweep = |count: u32| {
        let axis = json!({"node_id": 5, "widget": "steps", "values": Vec::from_iter(1..=count)});
        World::wired().simulate(&format!("execute {}", json!({"sweep": [axis]})))
    };
    let passed = sweep(100);
    assert_eq!((passed.steerings[&0].aim.combinations().len(), passed.edits), (100, false));
    assert!(sweep(101).problems[0].message.contains("101 combinations"));
}

#[test]
fn only_the_paid_nodes_that_a_part_needs_are_paid_for() {
    let mut world = World::wired();
    world.add("8", "Paid", json!({}), json!({}));
    world.add("9", "SaveImage", json!({}), json!({"images": ["IMAGE", "8", 0]}));
    let World { canvas, refs, moulds, specimens, .. } = &world;
    let context = Context { refs, reserved: &[], as_loading: false, moulds, specimens };
    let paid =
        |to: Value| Simulation::new(canvas, &CATALOG, context).aim(0, &to, &Value::Null).len();
    assert_eq!([paid(json!([7])), paid(json!([9])), paid(Value::Null)], [0, 1, 1]);
}

#[test]
fn a_run_tells_its_seeds_and_what_differs_but_no_secret() {
    let mut world = World::wired();
    world.add("8", "Unknown", json!({"api_key": "new"}), json!({}));
    let prompt = json!({
        "2": {"class_type": "CLIPTextEncode", "inputs": {"text": "a cat", "clip": ["1", 1]}},
        "3": {"class_type": "OfAnotherWorkflow", "inputs": {"text": "private"}},
        "5": {"class_type": "KSampler", "inputs": {"seed": 7, "steps": 28, "cfg": 4.0, "denoise": 1.0}},
        "8": {"class_type": "Unknown", "inputs": {"api_key": "old"}},
    });
    let values =
        RunComparer::new(&world.canvas, &CATALOG).values(&serde_json::from_value(prompt).unwrap());
    assert_eq!(json!(values), json!({"2": {"text": "a cat"}, "5": {"seed": 7, "cfg": 4.0}}));
}

#[test]
fn a_text_that_fed_a_key_in_the_run_is_not_told_whatever_it_feeds_now() {
    let mut world = World::wired();
    world.add("8", "Text", json!({"value": "a dog"}), json!({}));
    let told = |input: &str| {
        let prompt = json!({
            "8": {"class_type": "Text", "inputs": {"value": "hush"}},
            "9": {"class_type": "Trim", "inputs": {"text": ["8", 0]}},
            "10": {"class_type": "Ask", "inputs": {input: ["9", 0]}},
        });
        let prompt = serde_json::from_value(prompt).unwrap();
        json!(RunComparer::new(&world.canvas, &CATALOG).values(&prompt))
    };
    assert_eq!([told("prompt"), told("api_key")], [json!({"8": {"value": "hush"}}), json!({})]);
}
