//! What each kind of step changes, and what it expects to find.

use duddy::canvas::graph::{Mode, NodeId};
use duddy::canvas::simulation::paid_nodes;
use serde_json::{Value, json};

use crate::world::{CATALOG, TEXT_TO_IMAGE, World, assert_transcript};

#[test]
fn text_to_image() {
    assert_transcript!(World::default(), TEXT_TO_IMAGE);
}

#[test]
fn a_lora_is_two_steps_and_one_to_take_out() {
    assert_transcript!(
        World::wired(),
        r#"
        create_node {"type": "LoraLoader", "ref": "lora"}
        splice {"ref": "lora", "after": 1}
        execute {}
        delete_node {"ref": "lora", "bridge": true}
    "#
    );
}

#[test]
fn a_splice_follows_the_names_in_use() {
    assert_transcript!(
        World::wired(),
        r#"
        create_node {"type": "ControlNetApplyAdvanced", "ref": "control"}
        splice {"ref": "control", "after": 3}
        splice {"ref": "control", "after": 2}
        create_node {"type": "Resize"}
        splice {"ref": "Resize", "after": 6}
    "#
    );
}

#[test]
fn a_hires_pass_retypes_no_setting() {
    assert_transcript!(
        World::wired(),
        r#"
        create_node {"type": "LatentUpscaleBy", "ref": "up"}
        splice {"ref": "up", "after": 5}
        create_node {"copy_of": 5, "ref": "second", "widgets": {"denoise": 0.5}}
        connect {"from_ref": "up", "to_ref": "second"}
        connect {"from_ref": "second", "to_node_id": 6}
    "#
    );
}

#[test]
fn a_spliced_copy_gives_up_the_links_that_it_came_with() {
    assert_transcript!(
        World::wired(),
        r#"
        create_node {"copy_of": 5, "ref": "second"}
        splice {"ref": "second", "after": 5}
    "#
    );
}

#[test]
fn a_spliced_copy_is_fed_by_the_output_in_use_not_by_its_twin() {
    assert_transcript!(
        World::wired(),
        r#"
        create_node {"type": "Refiner", "ref": "first"}
        splice {"ref": "first", "after": 5}
        create_node {"copy_of": "first", "ref": "second"}
        splice {"ref": "second", "after": "first"}
    "#
    );
}

#[test]
fn autogrow_rows_come_and_close_up() {
    assert_transcript!(
        World::wired(),
        r#"
        create_node {"type": "Batch"}
        create_node {"type": "LoadImage"}
        connect {"from_node_id": 6, "to_ref": "Batch"}
        connect {"from_node_id": 6, "to_ref": "Batch", "to_slot": "image1"}
        connect {"from_ref": "LoadImage", "to_ref": "Batch", "to_slot": "images"}
        execute {}
        delete_node {"node_id": 6}
        disconnect {"to_ref": "Batch", "to_slot": "images.image0"}
    "#
    );
}

#[test]
fn a_dynamic_combo_keeps_the_links_that_still_have_a_place() {
    assert_transcript!(
        World::default(),
        r#"
        create_node {"type": "Number"}
        create_node {"type": "Resize", "widgets": {"factor": 2, "how": "factor"}}
        set_widget {"ref": "Resize", "widget": "how", "value": "size"}
        connect {"from_ref": "Number", "to_ref": "Resize", "to_slot": "how.width"}
        connect {"from_ref": "Number", "to_ref": "Resize", "to_slot": "how.height"}
        execute {}
        set_widget {"ref": "Resize", "widget": "how", "value": "width only"}
    "#
    );
}

#[test]
fn a_new_type_travels_downstream_and_drops_what_no_longer_fits() {
    assert_transcript!(
        World::wired(),
        r#"
        create_node {"type": "LoadImage"}
        create_node {"type": "Resize"}
        create_node {"type": "Reroute"}
        connect {"from_ref": "LoadImage", "from_slot": "IMAGE", "to_ref": "Resize"}
        connect {"from_ref": "Resize", "to_ref": "Reroute"}
        connect {"from_ref": "Reroute", "to_node_id": 7}
        execute {}
        connect {"from_ref": "LoadImage", "from_slot": "MASK", "to_ref": "Resize"}
    "#
    );
}

#[test]
fn folded_nodes_are_reached_through_their_subgraph() {
    let plan = r#"
        subgraph {"title": "Sampling", "node_ids": [4, 5], "ref": "part"}
        set_widget {"ref": "part", "widget": "seed", "value": 3}
        set_widget {"node_id": 5, "widget": "control_after_generate", "value": "fixed"}
        create_node {"type": "LatentUpscaleBy", "parent": "part", "ref": "up"}
        splice {"ref": "up", "after": "part:5"}
        connect {"from_ref": "part:in", "from_slot": "scale", "to_ref": "up", "to_slot": "scale_by"}
        set_widget {"ref": "part", "widget": "scale", "value": 2}
        set_node {"ref": "part", "color": "green", "mode": "bypassed"}
        group {"title": "Output", "refs": ["part"], "node_ids": [6, 7]}
    "#;
    assert_transcript!(World::wired(), plan);
    let simulated = World::wired().simulate(plan);
    assert_eq!(simulated.refs["up"].as_str(), "+0:+3");
    assert!(simulated.steps[&2].expects.is_empty(), "node 5 has another id by then");
    assert!(json!(simulated.steps[&0].expects).to_string().contains("randomize"));
}

#[test]
fn a_path_through_a_subgraph_is_a_cycle_only_if_its_insides_make_it_one() {
    let fold = r#"subgraph {"title": "Ends", "node_ids": [4, 6], "ref": "ends"}"#;
    let through = r#"
        create_node {"type": "LatentUpscaleBy", "ref": "up"}
        splice {"ref": "up", "after": 5}"#;
    assert_eq!(World::wired().simulate(&format!("{fold}{through}")).problems, []);
    let round = r#"
        connect {"from_ref": "ends:in", "from_slot": "samples", "to_ref": "ends:out", "to_slot": "LATENT"}"#;
    assert_eq!(World::wired().simulate(&format!("{fold}{round}")).problems.len(), 1);
}

fn expectations(plan: &str) -> Vec<String> {
    let simulated = World::wired().simulate(plan);
    let expects = json!(simulated.steps.values().last().unwrap().expects);
    let brief =
        |it: &Value| format!("{} {} {}", it["node"], it["fact"], it["name"].as_str().unwrap_or(""));
    expects.as_array().unwrap().iter().map(|it| brief(it).replace('"', "").trim().into()).collect()
}

#[test]
fn a_step_expects_what_it_touches_and_no_more() {
    let set = r#"set_widget {"node_id": 5, "widget": "steps", "value": 9}"#;
    assert_eq!(expectations(set), ["5 identity", "5 widget steps", "5 input steps"]);
    let connect = r#"connect {"from_node_id": 3, "to_node_id": 5, "to_slot": "positive"}"#;
    assert_eq!(expectations(connect), ["3 identity", "5 identity", "5 input positive"]);

    let of_delete = expectations(r#"delete_node {"node_id": 5}"#);
    for held in ["5 widget cfg", "5 input model", "5 feeds", "6 input samples"] {
        assert!(of_delete.contains(&held.into()), "{held} is not in {of_delete:?}");
    }
    assert!(!of_delete.contains(&"5 widget seed".into()), "each run changes the seed");
}

#[test]
fn only_ids_and_earlier_refs_name_existing_nodes() {
    let mut world = World::wired();
    world.canvas.selected = vec![NodeId::new("2")];
    let by_selection = world.simulate(r#"set_widget_text {"widget": "text", "text": "an owl"}"#);
    assert!(by_selection.problems.is_empty() && !by_selection.names_existing_nodes);
    assert!(!world.simulate(TEXT_TO_IMAGE).names_existing_nodes);
    assert!(world.simulate(r#"delete_node {"node_id": 99}"#).names_existing_nodes);
}

#[test]
fn a_paid_node_counts_while_it_and_its_subgraph_are_active() {
    let mut world = World::default();
    world.add("1", "Paid", json!({}), json!({}));
    world.add("2", "Paid", json!({}), json!({})).mode = Mode::Bypassed;
    world.add("3", "Part", json!({}), json!({})).mode = Mode::Muted;
    world.add("3:1", "Paid", json!({}), json!({}));
    let paid = paid_nodes(&world.canvas, &CATALOG);
    assert_eq!(Vec::from_iter(paid.iter().map(|it| it.node.id.as_str())), ["1"]);
}

#[test]
fn a_rename_does_not_disguise_a_deletion() {
    assert_transcript!(
        World::wired(),
        r#"
        set_node {"node_id": 2, "title": "Empty note"}
        delete_node {"node_id": 2}
    "#
    );
}

#[test]
fn only_the_net_difference_is_shown() {
    assert_transcript!(
        World::wired(),
        r#"
        create_node {"type": "LoraLoader", "ref": "lora"}
        splice {"ref": "lora", "after": 1}
        set_widget {"node_id": 3, "widget": "text", "value": "ugly"}
        delete_node {"node_id": 3}
        set_widget {"node_id": 5, "widget": "steps", "value": 30}
        set_widget {"node_id": 5, "widget": "steps", "value": 40}
        set_widget {"node_id": 5, "widget": "cfg", "value": 4}
        set_widget {"node_id": 5, "widget": "cfg", "value": 8}
        create_node {"type": "ImageInvert", "ref": "passing"}
        splice {"ref": "passing", "after": 6}
        delete_node {"ref": "passing", "bridge": true}
        create_node {"type": "Batch"}
        connect {"from_node_id": 6, "to_ref": "Batch"}
        create_node {"type": "LoadImage"}
        connect {"from_ref": "LoadImage", "to_ref": "Batch", "to_slot": "images"}
        disconnect {"to_ref": "Batch", "to_slot": "images.image0"}
        "#
    );
}

#[test]
fn a_change_that_a_run_uses_is_shown_though_it_is_taken_back() {
    let set =
        |steps| format!(r#"set_widget {{"node_id": 5, "widget": "steps", "value": {steps}}}"#);
    let told = World::wired().transcript(&[&set(4), "execute {}", &set(28)].join("\n"));
    assert_eq!(told, "0 set KSampler #5.steps: 28 → 4\n2 set KSampler #5.steps: 4 → 28\n");
}
