//! What precheck refuses and doubts, as the agent is told it.

use duddy::canvas::graph::{NodeId, NodeIdentity, Reading};
use duddy::canvas::problem::ProblemKind;
use serde_json::json;

use crate::world::{World, assert_transcript};

#[test]
fn three_mistakes_are_three_problems() {
    assert_transcript!(
        World::wired(),
        r#"
        create_node {"type": "VAEDecoed", "ref": "decode"}
        connect {"from_node_id": 5, "to_ref": "decode"}
        connect {"from_ref": "decode", "to_node_id": 7}
        connect {"from_node_id": 1, "from_slot": "MODEL", "to_node_id": 2, "to_slot": "clip"}
        set_widget {"node_id": 5, "widget": "steps", "value": -5}
    "#
    );
}

#[test]
fn malformed_steps_name_the_field_and_cause_no_noise() {
    assert_transcript!(
        World::wired(),
        r#"
        create_node {"type": "Resize", "ref": "a", "widget": {}}
        set_widget {"ref": "a", "widget": "how", "value": "factor"}
        create_node {"type": "ImageInvert", "pos": [1]}
        connect {"from_ref": "ImageInvert", "to_ref": "a"}
        connect {"from_node_id": 1, "from_ref": "a", "to_node_id": 2}
        set_widget {"node_id": 5, "widget": "steps"}
        set_node {"node_id": 5, "mode": "off"}
        set_node {"node_id": 5, "color": "url(x)"}
        set_node {"node_id": 5}
        group {"title": "Empty"}
        delete_node [5]
    "#
    );
}

#[test]
fn wrong_names() {
    let mut world = World::wired();
    world.refs.insert("sampler".into(), NodeIdentity { id: NodeId::new("5"), birth: 1 });
    world.refs.insert("reused".into(), NodeIdentity { id: NodeId::new("6"), birth: 9 });
    assert_transcript!(
        world,
        r#"
        set_widget {"ref": "sampler", "widget": "step", "value": 1}
        set_widget {"ref": "smapler", "widget": "steps", "value": 1}
        set_widget {"ref": "sampler", "widget": "model", "value": 1}
        move_node {"ref": "reused", "pos": [0, 0]}
        move_node {"node_id": 99, "pos": [0, 0]}
        move_node {"ref": "5", "pos": [0, 0]}
        connect {"from_node_id": 1, "from_slot": "CLIPP", "to_node_id": 5, "to_slot": "postive"}
        connect {"from_node_id": 2, "to_node_id": 5}
        connect {"from_node_id": 4, "to_node_id": 7}
        delete_node {"node_id": 7}
        disconnect {"to_node_id": 7, "to_slot": "images"}
        disconnect {"to_node_id": 3, "to_slot": "text"}
        create_node {"type": "Number", "ref": "n"}
        create_node {"type": "Number", "ref": "n"}
        create_node {"type": "Load Checkpoint"}
        get_selection {"ref": "chosen"}
        set_widget_text {"node_id": 5, "widget": "steps", "text": "3"}
    "#
    );
}

#[test]
fn wrong_values() {
    assert_transcript!(
        World::wired(),
        r#"
        set_widget {"node_id": 5, "widget": "steps", "value": 20.5}
        set_widget {"node_id": 5, "widget": "steps", "value": "many"}
        set_widget {"node_id": 5, "widget": "denoise", "value": 1.5}
        set_widget {"node_id": 5, "widget": "seed", "value": 9007199254740993}
        set_widget {"node_id": 5, "widget": "seed", "value": "9007199254740993"}
        set_widget {"node_id": 5, "widget": "sampler_name", "value": "dpm++ 2m"}
        set_widget {"node_id": 5, "widget": "control_after_generate", "value": "random"}
        set_widget {"node_id": 1, "widget": "ckpt_name", "value": "base.safetensors"}
        set_widget {"node_id": 2, "widget": "text", "value": null}
        set_widget {"node_id": 2, "widget": "text", "value": "a red… <truncated>"}
        create_node {"type": "LoadImage", "widgets": {"image": "cta.png"}}
        create_node {"type": "Resize", "widgets": {"how.factor": 2}}
        create_node {"type": "Resize", "widgets": {"how": "fator", "how.factor": 2}}
        create_node {"type": "Number"}
        connect {"from_ref": "Number", "to_node_id": 5, "to_slot": "steps"}
        set_widget {"node_id": 5, "widget": "steps", "value": 4}
    "#
    );
}

#[test]
fn unambiguous_values_are_taken() {
    assert_transcript!(
        World::wired(),
        r#"
        set_widget {"node_id": "5", "widget": "steps", "value": "20"}
        set_widget {"node_id": 5, "widget": "cfg", "value": 0}
        set_widget {"node_id": 5, "widget": "denoise", "value": 0.555}
        set_widget {"node_id": 5, "widget": "seed", "value": 9007199254740992}
        set_widget {"node_id": 4, "widget": "width", "value": 1027}
        set_widget {"node_id": 3, "widget": "text", "value": ""}
        set_widget {"node_id": 1, "widget": "ckpt_name", "value": "xl/base.safetensors"}
        create_node {"type": "Switch", "widgets": "{\"on\": \"false\"}", "pos": {"x": 0, "y": "9"}}
        create_node {"type": "LoadImage", "widgets": {"image": "pasted/dog.png"}}
    "#
    );
}

#[test]
fn what_a_script_may_add_is_left_to_the_page() {
    let mut world = World::wired();
    world.canvas.page_types.push("Bookmark".into());
    assert_transcript!(
        world,
        r##"
        create_node {"type": "PackNode", "widgets": {"style": "ink", "colour": "#fff"}}
        connect {"from_node_id": 6, "to_ref": "PackNode", "to_slot": "image1"}
        connect {"from_node_id": 6, "to_ref": "PackNode", "to_slot": "image2"}
        create_node {"type": "Bookmark", "widgets": {"zoom": 2}}
        connect {"from_ref": "Bookmark", "from_slot": 3, "to_node_id": 7}
    "##
    );
}

#[test]
fn only_the_link_that_closes_a_cycle_is_refused() {
    assert_transcript!(
        World::wired(),
        r#"
        create_node {"type": "LatentUpscaleBy", "ref": "up"}
        connect {"from_node_id": 5, "to_ref": "up"}
        connect {"from_ref": "up", "to_node_id": 5}
        connect {"from_ref": "up", "to_node_id": 6}
        connect {"from_node_id": 5, "to_node_id": 5}
    "#
    );
}

#[test]
fn turning_a_link_round_is_no_cycle() {
    let simulated = World::default().simulate(
        r#"
        create_node {"type": "ImageInvert", "ref": "a"}
        create_node {"type": "ImageInvert", "ref": "b"}
        connect {"from_ref": "a", "to_ref": "b"}
        disconnect {"to_ref": "b"}
        connect {"from_ref": "b", "to_ref": "a"}
    "#,
    );
    assert_eq!(simulated.problems, []);
}

#[test]
fn a_primitive_feeds_a_reroute_only_once_that_leads_to_a_widget() {
    let simulated = World::wired().simulate(
        r#"
        create_node {"type": "PrimitiveNode", "ref": "value"}
        create_node {"type": "Reroute", "ref": "near"}
        create_node {"type": "Reroute", "ref": "far"}
        connect {"from_ref": "near", "to_ref": "far"}
        connect {"from_ref": "value", "to_ref": "near"}
        connect {"from_ref": "far", "to_node_id": 5, "to_slot": "steps"}
        connect {"from_ref": "value", "to_ref": "near"}
    "#,
    );
    let problems = Vec::from_iter(simulated.problems.iter().map(|it| (it.step, it.kind)));
    assert_eq!(problems, [(4, ProblemKind::ConnectRejected)]);
}

#[test]
fn an_import_is_warned_and_written_as_it_is() {
    let simulated = World { importing: true, ..World::default() }.simulate(
        r#"
        create_node {"type": "CheckpointLoaderSimple", "widgets": {"ckpt_name": "absent.ckpt"}}
        create_node {"type": "EmptyLatentImage", "widgets": {"width": 515, "height": 0}}
        create_node {"type": "CLIPTextEncode", "widgets": {"text": 0.75}}
    "#,
    );
    assert_eq!(simulated.problems, []);
    let kinds = Vec::from_iter(simulated.warnings.iter().map(|warning| warning.kind));
    assert_eq!(kinds, [ProblemKind::MissingModel, ProblemKind::InvalidValue]);
    assert_eq!(simulated.doubted_types, ["CheckpointLoaderSimple"]);
    let ops = json!(simulated.steps[&1].ops);
    assert_eq!([&ops[1]["value"], &ops[2]["value"]], [515, 0]);
    assert_eq!(ops[1]["verbatim"], true);
    assert_eq!(json!(simulated.steps[&2].ops)[1]["value"], 0.75);
}

#[test]
fn no_secret_is_in_a_change_or_a_message() {
    let mut world = World::default();
    world.add("1", "Paid", json!({"api_key": ""}), json!({"api_key": ["STRING"]})).widgets[0]
        .reading = Reading::Secret(5);
    let simulated = world.simulate(
        r#"
        set_widget {"node_id": 1, "widget": "api_key", "value": "hunter2 and more words"}
        set_widget_text {"node_id": 1, "widget": "api_key", "text": "hunter2 or other words"}
        create_node {"type": "Paid", "widgets": {"api_key": "hunter2", "max_output_tokens": 77}}
        create_node {"copy_of": "Paid"}
        create_node {"type": "PrimitiveNode"}
        connect {"from_ref": "PrimitiveNode", "to_ref": "Paid", "to_slot": "api_key"}
        set_widget {"ref": "PrimitiveNode", "widget": "value", "value": "hunter2"}
        create_node {"copy_of": 1, "widgets": {"api_key": ["hunter2"]}}
        set_widget {"node_id": 1, "widget": "api_key", "value": "<redacted>"}
        create_node {"type": "Text", "widgets": {"value": "hunter2"}}
        connect {"from_ref": "Text", "to_node_id": 1, "to_slot": "api_key"}
    "#,
    );
    assert_eq!(Vec::from_iter(simulated.problems.iter().map(|problem| problem.step)), [7, 8]);
    let told = json!([
        Vec::from_iter(simulated.changes.iter().map(|it| &it.change)),
        simulated.problems,
        simulated.warnings
    ])
    .to_string();
    assert!(!told.contains("hunter2") && told.contains("77"), "{told}");
    assert!(simulated.secrets.contains("hunter2"));
}

#[test]
fn a_plan_that_would_grow_without_bound_meets_a_named_limit() {
    let first = |plan: String| World::wired().simulate(&plan).problems.swap_remove(0).message;
    let fold =
        |n: usize| format!(r#"subgraph {{"title": "T", "refs": ["s{n}"], "ref": "s{}"}}"#, n + 1);
    let start = format!(
        r#"create_node {{"type": "Note", "ref": "s0", "widgets": {{"text": "{}"}}}}"#,
        "x".repeat(16_000)
    );
    let nested = Vec::from_iter((0..40).map(fold)).join("\n");
    assert_eq!(first(format!("{start}\n{nested}")), "A plan may nest subgraphs 32 deep.");
    let copies = "\ncreate_node {\"copy_of\": \"s0\"}".repeat(600);
    assert_eq!(first(format!("{start}{copies}")), "A plan may copy 8 MiB of nodes and values.");
    let inside = r#"create_node {"copy_of": "s1", "parent": "s1"}"#;
    assert_eq!(
        first(format!("{start}\n{}\n{inside}", fold(0))),
        "T #+1 cannot hold a copy of itself."
    );
}
