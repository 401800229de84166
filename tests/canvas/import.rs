//! Workflows as steps. The browser tests hold the saved format to the real frontend.

use duddy::canvas::graph::{Mode, Node, NodeId, Reading, Rect, Target};
use duddy::canvas::import::{self, Decoded, Script, Workflow};
use duddy::canvas::needs::Needs;
use duddy::canvas::op::Wire;
use duddy::canvas::specimen::Form;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::world::{CATALOG, World};

fn api(json: Value) -> Result<import::Patch, String> {
    match Workflow::read(json).map_err(|error| error.to_string())? {
        Workflow::Api(patch) => Ok(patch),
        Workflow::Saved(_) => Err("saved format".into()),
    }
}

fn add(json: Value) -> Result<Script, String> {
    import::add_api(&api(json)?, &CATALOG, &[]).map_err(|error| error.to_string())
}

fn merge(world: &World, json: Value) -> Result<Script, String> {
    import::merge(&api(json)?, &world.canvas, &CATALOG).map_err(|error| error.to_string())
}

fn lines(script: &Script) -> String {
    script.steps.iter().map(|step| format!("{} {}\n", step.kind, step.args)).collect()
}

/// The steps and the remarks. Precheck must pass them.
#[track_caller]
fn checked(mut world: World, script: Script) -> String {
    (world.importing, world.moulds) = (true, script.moulds.clone());
    let steps = lines(&script);
    assert_eq!(world.simulate(&steps).problems, [], "{steps}");
    script.remarks.iter().fold(steps, |text, remark| text + remark + "\n")
}

#[track_caller]
fn merged(world: World, patch: Value) -> String {
    let script = merge(&world, patch).unwrap();
    checked(world, script)
}

/// The wired world, and node 9: a subgraph that encodes and feeds the sampler, with `text` promoted.
fn nested() -> World {
    let mut world = World::wired();
    let socket = |name: &str, kind: &str| {
        serde_json::from_value(json!({"name": name, "type": kind})).unwrap()
    };
    let inputs = json!({"clip": ["CLIP", "1", 1], "text": ["STRING"]});
    let host = world.add("9", "0a1b", json!({"text": "outer"}), inputs);
    (host.subgraph, host.title) = (Some("0a1b".into()), "Prompts".into());
    host.outputs = vec![socket("out", "CONDITIONING")];
    world.add("9:in", "SubgraphInput", json!({}), json!({})).outputs =
        vec![socket("clip", "CLIP"), socket("text", "STRING")];
    for id in ["9:1", "9:2"] {
        let inputs = json!({"clip": ["CLIP", "9:in", 0], "text": ["STRING", "9:in", 1]});
        world.add(id, "CLIPTextEncode", json!({"text": "inner"}), inputs);
    }
    world.add("9:out", "SubgraphOutput", json!({}), json!({"out": ["CONDITIONING", "9:1", 0]}));
    world.canvas.nodes[4].inputs[1].link =
        serde_json::from_value(json!({"node": "9", "output": 0})).unwrap();
    world
}

/// As the page would have read it from a file.
fn loaded(world: World, taken: Option<Rect>) -> Script {
    let nodes = world.canvas.nodes;
    let forms = nodes.iter().map(|node| (node.id.clone(), Form::default())).collect();
    let inputs =
        nodes.iter().flat_map(|node| node.inputs.iter().map(|input| (&node.id, &input.name)));
    let wires = inputs.map(|(node, input)| {
        (Target { node: node.clone(), input: input.clone() }, Wire::default())
    });
    let decoded = Decoded { forms, wires: wires.collect(), nodes, ..Decoded::default() };
    import::add_saved(decoded, &CATALOG, &World::default().canvas, taken)
}

#[test]
fn api_format_is_built_from_its_sources_down() {
    let workflow = json!({
        "3": {"class_type": "Batch", "inputs": {
            "images.image2": ["2", 0], "images.image0": [1, 0], "images.image1": ["2", 0],
        }},
        "2": {"class_type": "ImageInvert", "inputs": {"image": ["1", 0], "upload": "image"}},
        "1": {"class_type": "LoadImage", "inputs": {"image": "猫.png"}, "_meta": {"title": "Кошка"}},
        "4": {"class_type": "Paid", "inputs": {"api_key": "<redacted>"}},
    });
    insta::assert_snapshot!(checked(World::default(), add(workflow).unwrap()));
}

#[test]
fn text_as_people_save_it_gives_the_same_steps() {
    let workflow = json!({"1": {"class_type": "KSampler", "_meta": {"title": "采样 // 器"}, "inputs": {
        "seed": 1_125_899_906_842_624_u64, "cfg": 7.123_456_789_012_345, "denoise": 1e-7,
    }}});
    let pretty = serde_json::to_string_pretty(&workflow).unwrap();
    let forms = [
        json!({"prompt": workflow, "client_id": "a"}),
        json!(format!("\u{feff}{}\r\n", pretty.replace('\n', "\r\n"))),
        json!(format!("// mine\n{}", pretty.replace("\n  }", ",\n  }"))),
    ];
    for form in forms {
        assert_eq!(lines(&add(form).unwrap()), lines(&add(workflow.clone()).unwrap()));
    }
}

#[test]
fn what_is_no_workflow_is_told_what_was_expected() {
    let cases = [
        json!([1]),
        json!("{\"1\": "),
        json!("[".repeat(100_000)),
        json!({"name": "a package"}),
        json!({"nodes": [{"id": 1}]}),
        json!({"title": "t", "steps": []}),
        json!({"1": {"class_type": 5}}),
        json!({"1": {"inputs": {"steps": 4}}}),
        json!({"1": {"class_type": "ImageInvert", "inputs": {"image": ["2", 0]}}}),
    ];
    insta::assert_snapshot!(cases.map(|json| add(json).unwrap_err()).join("\n"));
}

#[test]
fn a_merge_makes_steps_only_of_what_differs() {
    let same = json!({
        "2": {"class_type": "CLIPTextEncode", "inputs": {"text": "a red…<truncated>", "clip": ["1", 1]}},
        "5": {"inputs": {"cfg": 8.0, "steps": 28, "seed": null, "model": [1, 0]}, "_meta": {"title": "KSampler"}},
        "99": null,
    });
    assert_eq!(merged(World::wired(), same), "");
    let patch = json!({
        "5": {"inputs": {"steps": 30, "stepz": 1, "model": ["new", 0], "negative": null}},
        "new": {"class_type": "LoraLoader", "inputs": {"model": ["1", 0], "clip": ["1", 1]}},
        "3": null,
        "7": {"_meta": {"title": "Final"}},
    });
    insta::assert_snapshot!(merged(World::wired(), patch));
}

#[test]
fn a_node_of_another_type_keeps_the_links_that_it_can() {
    let mut world = World::wired();
    world.add("8", "ControlNetApplyAdvanced", json!({}), json!({"image": ["IMAGE", "6", 0]}));
    world.canvas.nodes[6].inputs[0].link.as_mut().unwrap().node = NodeId::new("8");
    insta::assert_snapshot!(merged(world, json!({"8": {"class_type": "ImageInvert"}})));
}

#[test]
fn a_merge_writes_where_a_subgraph_keeps_its_values_and_links() {
    let same = json!({
        "5": {"inputs": {"positive": ["9:1", 0]}},
        "9:1": {"inputs": {"text": "outer", "clip": ["1", 1]}},
    });
    assert_eq!(merged(nested(), same), "");
    let both = json!({"inputs": {"text": "new", "clip": ["10", 1]}});
    let patch = json!({
        "9:1": both, "9:2": both,
        "10": {"class_type": "CheckpointLoaderSimple"},
        "5": {"inputs": {"negative": ["9:1", 0]}},
    });
    let only_one = json!({"9:2": {"inputs": {"text": "new"}}});
    insta::assert_snapshot!([patch, only_one].map(|it| merged(nested(), it)).join("\n"));
}

#[test]
fn a_secret_is_known_by_where_it_flows() {
    let workflow = json!({
        "1": {"class_type": "Text", "inputs": {"value": "sk-upstream"}},
        "2": {"class_type": "Paid", "inputs": {"api_key": ["1", 0]}},
        "3": {"class_type": "CLIPTextEncode", "inputs": {"text": "a fox"}},
    });
    for script in [add(workflow.clone()), merge(&World::default(), workflow)] {
        assert_eq!(Vec::from_iter(script.unwrap().secrets), ["sk-upstream"]);
    }
}

#[test]
fn a_subgraph_is_built_inside_its_node_and_then_given_its_values() {
    let mut world = nested();
    world.canvas.nodes.retain(|node| !["2", "3", "4", "6", "7"].contains(&node.id.as_str()));
    let taken = Rect { pos: [0.0; 2], size: [1000.0, 500.0] };
    insta::assert_snapshot!(checked(World::default(), loaded(world, Some(taken))));
}

#[test]
fn a_second_node_of_one_subgraph_shares_its_insides_and_has_refs_into_them() {
    let mut world = nested();
    let twins = serde_json::to_string(&world.canvas.nodes[7..]).unwrap().replace("\"9", "\"10");
    world.canvas.nodes.extend(serde_json::from_str::<Vec<Node>>(&twins).unwrap());
    let script = loaded(world, None);
    let world = World { importing: true, moulds: script.moulds.clone(), ..World::default() };
    let simulated = world.simulate(&lines(&script));
    assert_eq!((simulated.problems, simulated.warnings), (vec![], vec![]));
    assert_eq!(lines(&script).matches("\"parent\"").count(), 2);
    let id = |name: &str| &simulated.refs[name];
    assert_eq!(
        *id("CLIPTextEncode_10:2"),
        id("Subgraph_10").child(id("CLIPTextEncode_9:2").leaf())
    );
}

#[test]
fn what_a_run_lacks_is_found_through_subgraphs_and_not_in_what_is_switched_off() {
    let mut world = nested();
    let source =
        json!([{"name": "new.safetensors", "url": "https://hub/new", "directory": "loras"}]);
    let inputs = json!({"lora_name": ["COMBO", "9:in", 1]});
    world.add("9:3", "LoraLoader", json!({"lora_name": "stale.safetensors"}), inputs).settings =
        vec![("models".into(), Reading::Value(source))];
    world.canvas.nodes[7].widgets[0].reading = Reading::Value("xl/new.safetensors".into());
    world.add("10", "LoadImage", json!({"image": "dog.png"}), json!({}));
    world.add("11", "Off", json!({}), json!({})).mode = Mode::Bypassed;
    let fancy = world.add("12", "Fancy", json!({}), json!({}));
    (fancy.is_placeholder, fancy.settings) =
        (true, vec![("aux_id".into(), Reading::Value("ann/fancy".into()))]);
    fancy.settings.push(("models".into(), Reading::Value(json!([{"name": "former.gguf"}]))));
    fancy.saved_models = vec!["chosen.gguf".into(), "helper.onnx".into()];
    let rows = json!({"a": {"on": true, "lora": "row.safetensors"}, "b": {"on": false, "lora": "off.safetensors"}});
    world.add("13", "PackNode", rows, json!({}));

    let Needs { types, models, inputs, .. } = Needs::of(&world.canvas, &CATALOG, &[]);
    assert_eq!(
        Vec::from_iter(types.iter().map(|(name, it)| (&**name, it.pack.as_deref()))),
        [("Fancy", Some("ann/fancy"))]
    );
    assert_eq!(Vec::from_iter(inputs), ["dog.png"]);
    assert_eq!(
        Vec::from_iter(models.keys()),
        ["xl/new.safetensors", "chosen.gguf", "row.safetensors"]
    );
    assert_eq!(models[0].source.as_ref().unwrap().url.as_deref(), Some("https://hub/new"));
    let holder = &models[0].holders[0];
    assert_eq!((&*holder.imported_as, &*holder.widget), ("Subgraph_9", "text"));
}

fn any_json() -> impl Strategy<Value = Value> {
    const WORDS: &[&str] = &[
        "nodes",
        "prompt",
        "id",
        "type",
        "class_type",
        "inputs",
        "_meta",
        "title",
        "__value__",
        "1",
        "5",
        "9",
        "9:1",
        "9:in",
        "",
        "KSampler",
        "Batch",
        "Resize",
        "Reroute",
        "text",
        "clip",
        "steps",
        "api_key",
        "images.image3",
    ];
    let word = || prop::sample::select(WORDS).prop_map(str::to_owned);
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        word().prop_map(Value::from),
        (word(), 0..4).prop_map(|link| json!(link)),
    ];
    let object = move |of: BoxedStrategy<Value>| {
        prop::collection::vec((word(), of), 0..5).prop_map(Value::from_iter)
    };
    let any = leaf.prop_recursive(4, 40, 5, move |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from), object(inner)]
    });
    let node = (prop::option::of(word()), object(any.clone().boxed()))
        .prop_map(|(class_type, inputs)| json!({"class_type": class_type, "inputs": inputs}));
    prop_oneof![any, object(prop::option::weighted(0.9, node).prop_map(Value::from).boxed())]
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::with_cases(400) })]

    #[test]
    fn any_json_gives_well_formed_steps_or_a_sentence(json in any_json()) {
        let world = World { importing: true, ..nested() };
        let as_text = json!(json.to_string());
        for outcome in [add(json.clone()), add(as_text), merge(&world, json)] {
            match outcome {
                Ok(script) => {
                    for step in &script.steps {
                        prop_assert!(duddy::canvas::edit::Edit::parse(0, step.kind, &step.args).is_ok(), "{step:?}");
                    }
                    world.simulate(&lines(&script));
                }
                Err(message) => prop_assert!(message.ends_with('.') || message == "saved format"),
            }
        }
    }
}

#[test]
fn a_prompt_that_comfyui_saved_with_nan_is_read() {
    for mark in ["NaN", "[NaN]", "[NaN, NaN]"] {
        let text = r#"{"1": {"inputs": {"text": "\"is_changed\": NaN"}, "is_changed": MARK}}"#;
        let read = import::parse_json(&text.replace("MARK", mark)).unwrap();
        assert_eq!(read["1"]["inputs"]["text"], r#""is_changed": NaN"#);
    }
}

#[test]
fn of_models_with_one_name_that_in_the_same_subfolder_is_meant() {
    let files = ["wan/i2v/high_noise.safetensors", "wan/t2v/high_noise.safetensors"];
    let mut needs = Needs::default();
    assert_eq!(needs.stand_in("T2V\\high_noise.safetensors", files.into_iter()), Some(files[1]));
    let other = "vace/high_noise.safetensors";
    assert_eq!(needs.stand_in(other, files.into_iter()), None, "either might be meant");
    assert_eq!(needs.stand_in(other, files.into_iter().take(1)), Some(files[0]));
    needs.named.insert(files[0].into());
    assert_eq!(needs.stand_in(other, files.into_iter().take(1)), None, "the workflow uses both");
}
