//! Steps on groups, and new nodes that join one.

use duddy::canvas::change::CanvasChange;
use duddy::canvas::graph::{Group, Rect};
use duddy::canvas::view::{CanvasView, Focus};
use serde_json::{Value, json};

use crate::arrange::{applied, members, overlap};
use crate::world::{CATALOG, World, assert_transcript};

/// Three tight frames side by side: 1 to 4, 5 and 6, and 7.
fn framed() -> World {
    let mut world = World::wired();
    for (id, (title, first, count)) in (1..).zip([("Load", 0, 4), ("Sample", 4, 2), ("Save", 6, 1)])
    {
        let area = Rect {
            pos: [f64::from(350 * first - 10), 20.0],
            size: [f64::from(350 * count - 60), 290.0],
        };
        world.canvas.groups.push(Group { id, title: title.into(), area, ..Group::default() });
    }
    world
}

fn view(world: &World, query: Option<&str>) -> Value {
    json!(CanvasView::new(&world.canvas, &CATALOG, &Focus { query, ..Focus::default() }))
}

#[test]
fn the_summary_lists_members_and_a_query_finds_a_group() {
    let mut world = framed();
    world.canvas.groups[2].title = "Load".into();
    let expected = json!({"Load #1": ["1", "2", "3", "4"], "Sample": ["5", "6"], "Load #3": ["7"]});
    assert_eq!(view(&world, None)["members"], expected);
    world.canvas.groups[1].title = "Upscaling".into();
    let found = view(&world, Some("upscal"));
    assert_eq!(found["members"], json!({"Upscaling": ["5", "6"]}));
    assert_eq!(found["nodes"].as_array().unwrap().len(), 2);
}

#[test]
fn a_new_group_names_the_nodes_that_lie_between_its_own() {
    let warnings = |node_ids: &str| {
        let steps = format!("group {{\"title\": \"Ends\", \"node_ids\": {node_ids}}}");
        let warnings = World::wired().simulate(&steps).warnings;
        Vec::from_iter(warnings.into_iter().map(|it| it.message))
    };
    assert_eq!(warnings("[5, 6]"), [""; 0]);
    assert_eq!(warnings("[5, 7]"), ["The group `Ends` also holds VAE Decode #6."]);
}

#[test]
fn a_group_is_switched_moved_and_deleted_with_its_members() {
    assert_transcript!(
        framed(),
        r#"set_group {"group": "sample", "mode": "bypassed", "title": "Off", "color": "red"}
        set_group {"group": 2, "pos": [0, 1000]}
        set_group {"group": "Off", "add": [7]}
        delete_group {"group": "Save"}
        delete_group {"group": "Load", "with_nodes": true}"#
    );
}

#[test]
fn a_wrong_group_gets_the_choices() {
    let mut world = framed();
    world.canvas.groups[2].title = "Load".into();
    assert_transcript!(
        world,
        r#"set_group {"group": "Load", "mode": "muted"}
        set_group {"group": "Load #3", "mode": "muted"}
        delete_group {"group": "Sampling"}
        arrange {"group": 9}
        set_group {"group": "Sample"}
        unpack_subgraph {"node_id": 5}"#
    );
}

const LORA: &str = r#"create_node {"type": "LoraLoader", "ref": "lora"}
    splice {"ref": "lora", "after": 1}"#;

#[test]
fn a_spliced_node_joins_its_group_and_is_switched_with_it() {
    let world = framed();
    let simulated = world
        .simulate(&format!("{LORA}\n{}", r#"set_group {"group": "Load", "mode": "bypassed"}"#));
    let after = applied(&world.canvas, &simulated);
    assert_eq!(members(&after), [vec!["1", "2", "3", "4", "+0"], vec!["5", "6"], vec!["7"]]);
    let count = |test: fn(&CanvasChange) -> bool| {
        simulated.changes.iter().filter(|it| test(&it.change)).count()
    };
    assert_eq!(count(|it| matches!(it, CanvasChange::SetProperty { .. })), 5);
    assert_eq!(count(|it| matches!(it, CanvasChange::MoveNode { .. })), 0, "there is room to grow");
}

#[test]
fn a_group_that_is_hemmed_in_pushes_its_neighbours_unless_they_are_pinned() {
    let mut world = framed();
    for (id, pos) in (4..).zip([[-10.0, 330.0], [-10.0, -290.0], [-1370.0, 20.0]]) {
        let area = Rect { pos, size: [1340.0, 290.0] };
        world.canvas.groups.push(Group { id, title: "Wall".into(), area, ..Group::default() });
    }
    let after = applied(&world.canvas, &world.simulate(LORA));
    assert_eq!(members(&after)[..3], [vec!["1", "2", "3", "4", "+0"], vec!["5", "6"], vec!["7"]]);
    assert_eq!(overlap(&after), None);
    assert!(after.groups[1..].iter().all(|it| !it.area.overlaps(&after.groups[0].area)));

    world.canvas.groups.iter_mut().for_each(|group| group.pinned = true);
    let simulated = world.simulate(LORA);
    assert!(simulated.warnings[0].message.contains("stays outside the group `Load`"));
    assert_eq!(members(&applied(&world.canvas, &simulated)), members(&world.canvas));
}

#[test]
fn a_branch_that_only_starts_in_a_group_stays_out_of_it() {
    let world = framed();
    let simulated = world.simulate(
        r#"create_node {"type": "VAEDecode", "ref": "decode"}
        create_node {"type": "SaveImage", "ref": "save"}
        connect {"from_node_id": 5, "to_ref": "decode"}
        connect {"from_ref": "decode", "to_ref": "save"}"#,
    );
    assert_eq!(members(&applied(&world.canvas, &simulated)), members(&world.canvas));
}

#[test]
fn unpacking_gives_back_what_was_folded() {
    assert_transcript!(
        World::wired(),
        r#"subgraph {"title": "Core", "node_ids": [5, 6], "ref": "core"}
        set_widget {"ref": "core", "widget": "seed", "value": 99}
        unpack_subgraph {"ref": "core"}
        set_widget {"ref": "core:5", "widget": "seed", "value": 1}"#
    );
}
