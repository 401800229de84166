//! Where nodes without a `pos` land.

use std::collections::HashMap;
use std::fmt::Write;

use duddy::canvas::change::CanvasChange;
use duddy::canvas::graph::{Group, NodeId, Rect};
use duddy::canvas::net::Caused;
use duddy::canvas::simulation::Simulated;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::world::{TEXT_TO_IMAGE, World};

/// The new nodes with their title bars.
fn landed(simulated: &Simulated) -> HashMap<&NodeId, Rect> {
    let added = simulated.changes.iter().filter_map(|Caused { change, .. }| match change {
        CanvasChange::AddNode { node, area, .. } => Some((&node.id, area.grown(0.0, 30.0))),
        _ => None,
    });
    added.collect()
}

#[test]
fn a_new_graph_starts_in_view_with_the_positive_prompt_on_top() {
    let mut world = World::default();
    world.canvas.view = Rect { pos: [5000.0, -900.0], size: [1800.0, 900.0] };
    let simulated = world.simulate(TEXT_TO_IMAGE);
    let at = |name: &str| landed(&simulated)[&simulated.refs[name]];
    assert!(at("model").overlaps(&world.canvas.view));
    assert!(
        at("good").bottom() < at("bad").pos[1]
            && at("bad").bottom() < at("EmptyLatentImage").pos[1]
    );
    assert_eq!(at("KSampler").pos[1], at("SaveImage").pos[1]);
}

#[test]
fn a_group_of_new_nodes_frames_no_other() {
    let plan = format!(
        r#"{TEXT_TO_IMAGE} group {{"title": "Two", "refs": ["good", "EmptyLatentImage"]}}"#
    );
    let simulated = World::default().simulate(&plan);
    let Some(Caused { change: CanvasChange::AddGroup { area, .. }, .. }) = simulated.changes.last()
    else {
        panic!()
    };
    assert_eq!(landed(&simulated).values().filter(|node| node.overlaps(area)).count(), 2);
}

#[test]
fn a_lora_with_no_room_after_the_checkpoint_stays_before_what_it_feeds() {
    let world = World::wired();
    let simulated = world.simulate(
        r#"create_node {"type": "LoraLoader", "ref": "lora"}
        splice {"ref": "lora", "after": 1}"#,
    );
    let lora = landed(&simulated)[&simulated.refs["lora"]];
    assert!(lora.right() < world.canvas.nodes[1].area.pos[0]);
    assert!(lora.grown(80.0, 0.0).overlaps(&world.canvas.nodes[0].area), "{lora:?}");
}

#[test]
fn a_lora_stays_by_the_checkpoint_when_it_also_feeds_a_new_second_pass() {
    let world = World::wired();
    let simulated = world.simulate(
        r#"create_node {"type": "LoraLoader", "ref": "lora"}
        splice {"ref": "lora", "after": 1}
        create_node {"copy_of": 5, "ref": "second"}
        connect {"from_node_id": 5, "to_ref": "second", "to_slot": "latent_image"}"#,
    );
    let at = |name: &str| landed(&simulated)[&simulated.refs[name]];
    assert!(at("lora").right() < world.canvas.nodes[1].area.pos[0]);
    assert!(at("second").pos[0] > world.canvas.nodes[4].area.right());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn nodes_flow_to_the_right_and_cover_nothing(
        sources in prop::collection::vec(prop::collection::vec(0..60_usize, 0..3), 1..40),
        (x, y) in (-500.0..3000.0, -500.0..800.0),
    ) {
        let mut world = World::wired();
        world.reserved.push(Rect { pos: [x, y], size: [400.0, 300.0] });
        let area = Rect { pos: [y, x + 900.0], size: [900.0, 700.0] };
        world.canvas.groups.push(Group { title: "Mine".into(), area, ..Group::default() });
        let mut plan = String::new();
        for (node, sources) in sources.iter().enumerate() {
            writeln!(plan, r#"create_node {{"type": "Batch", "ref": "n{node}"}}"#).unwrap();
            for source in sources {
                let from = match source % (node + 1) {
                    earlier if earlier < node => format!(r#""from_ref": "n{earlier}""#),
                    _ => r#""from_node_id": 6"#.into(),
                };
                writeln!(plan, r#"connect {{{from}, "to_ref": "n{node}"}}"#).unwrap();
            }
        }
        let simulated = world.simulate(&plan);
        prop_assert_eq!(&simulated.problems, &[]);

        let landed = landed(&simulated);
        let theirs = world.canvas.nodes.iter().map(|node| node.area.grown(0.0, 30.0));
        let mut taken = Vec::from_iter(theirs.chain([world.reserved[0], area]));
        for rect in landed.values() {
            prop_assert!(!taken.iter().any(|other| other.overlaps(rect)), "{rect:?} covers something");
            taken.push(*rect);
        }
        for Caused { change, .. } in &simulated.changes {
            if let CanvasChange::AddLink { link } = change && link.from.id.is_planned() {
                prop_assert!(landed[&link.from.id].right() < landed[&link.to.id].pos[0]);
            }
        }
    }
}
