//! `arrange`, on random graphs and on ComfyUI's templates.

use std::collections::HashMap;
use std::path::Path;

use duddy::canvas::change::CanvasChange;
use duddy::canvas::graph::{Canvas, Group, Node, Point, Rect};
use duddy::canvas::simulation::Simulated;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::world::World;

/// The canvas with the nodes and frames where the changes put them.
pub fn applied(canvas: &Canvas, simulated: &Simulated) -> Canvas {
    assert_eq!(simulated.problems, []);
    let mut after = canvas.clone();
    for caused in &simulated.changes {
        match &caused.change {
            CanvasChange::AddNode { node, area, .. } => {
                after.nodes.push(Node {
                    id: node.id.clone(),
                    area: *area,
                    ..canvas.nodes[0].clone()
                });
            }
            CanvasChange::MoveNode { node, new, .. } => {
                after.nodes.iter_mut().find(|it| it.id == node.id).unwrap().area.pos = *new;
            }
            CanvasChange::SetGroup { old, new, .. } => {
                let is_it = |it: &&mut Group| it.title == old.title && it.area == old.area;
                after.groups.iter_mut().find(is_it).unwrap().area = new.area;
            }
            _ => {}
        }
    }
    after
}

fn bounds(node: &Node) -> Rect {
    let size = if node.collapsed { [node.area.size[0].min(80.0), 0.0] } else { node.area.size };
    Rect { size, ..node.area }.grown(0.0, 30.0)
}

pub fn members(canvas: &Canvas) -> Vec<Vec<&str>> {
    let of = |group: &Group| {
        let inside = canvas.nodes.iter().filter(|node| group.area.holds(bounds(node).centre()));
        inside.map(|node| node.id.as_str()).collect()
    };
    canvas.groups.iter().map(of).collect()
}

pub fn overlap(canvas: &Canvas) -> Option<(&str, &str)> {
    let mut pairs = canvas.nodes.iter().flat_map(|a| canvas.nodes.iter().map(move |b| (a, b)));
    let found = pairs.find(|(a, b)| a.id < b.id && bounds(a).overlaps(&bounds(b)));
    found.map(|(a, b)| (a.id.as_str(), b.id.as_str()))
}

/// Each link as a straight line between its sockets.
fn lines(canvas: &Canvas) -> Vec<[Point; 2]> {
    let nodes: HashMap<_, _> = canvas.nodes.iter().map(|node| (&node.id, node)).collect();
    let height = |node: &Node, row: usize| {
        node.area.pos[1] + if node.collapsed { -15.0 } else { 14.0 + 20.0 * row as f64 }
    };
    let inputs =
        canvas.nodes.iter().flat_map(|to| to.inputs.iter().enumerate().map(move |it| (to, it)));
    let lines = inputs.filter_map(|(to, (row, input))| {
        let link = input.link.as_ref()?;
        let from = nodes.get(&link.node)?;
        Some([[bounds(from).right(), height(from, link.output)], [to.area.pos[0], height(to, row)]])
    });
    lines.collect()
}

fn crossings(canvas: &Canvas) -> usize {
    let side = |[a, b]: [Point; 2], c: Point| {
        (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
    };
    let parts = |line, [c, d]: [Point; 2]| side(line, c) * side(line, d) < 0.0;
    let lines = lines(canvas);
    let pairs =
        lines.iter().enumerate().flat_map(|(at, a)| lines[..at].iter().map(move |b| (*a, *b)));
    pairs.filter(|&(a, b)| parts(a, b) && parts(b, a)).count()
}

fn arranged(canvas: &Canvas, args: &str) -> Canvas {
    let world = World { canvas: canvas.clone(), ..World::default() };
    applied(canvas, &world.simulate(&format!("arrange {args}")))
}

/// One graph of a saved workflow, at the sizes that it was saved with.
fn canvas_of(graph: &Value) -> Canvas {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let source = |link: Value| match link.is_array() {
        true => (link[0].to_string(), json!({"node": link[1].to_string(), "output": link[2]})),
        false => (
            link["id"].to_string(),
            json!({"node": link["origin_id"].to_string(), "output": link["origin_slot"]}),
        ),
    };
    let sources: HashMap<_, _> = list(&graph["links"]).into_iter().map(source).collect();
    let pair = |it: &Value| if it.is_array() { it.clone() } else { json!([it["0"], it["1"]]) };
    let node = |node: Value| {
        let input = |(at, it): (usize, Value)| json!({"name": at.to_string(), "type": "*", "link": sources.get(&it["link"].to_string())});
        json!({
            "id": node["id"].to_string(), "birth": 0, "type": "Saved", "title": node["type"], "mode": "active",
            "area": {"pos": pair(&node["pos"]), "size": pair(&node["size"])},
            "collapsed": node["flags"]["collapsed"] == true, "pinned": node["flags"]["pinned"] == true,
            "widgets": [], "inputs": Vec::from_iter(list(&node["inputs"]).into_iter().enumerate().map(input)),
            "outputs": vec![json!({"name": "", "type": "*"}); list(&node["outputs"]).len()],
        })
    };
    let group = |(id, it): (i32, Value)| {
        let [x, y, width, height] = serde_json::from_value(it["bounding"].clone()).unwrap();
        Group {
            id,
            title: id.to_string(),
            area: Rect { pos: [x, y], size: [width, height] },
            ..Group::default()
        }
    };
    Canvas {
        nodes: serde_json::from_value(list(&graph["nodes"]).into_iter().map(node).collect())
            .unwrap(),
        groups: (0..).zip(list(&graph["groups"])).map(group).collect(),
        ..Canvas::default()
    }
}

/// `DUDDY_CORPUS=all` takes every template in place of every tenth; `--nocapture` shows the figures.
#[test]
fn templates_come_out_whole_with_fewer_crossings_than_their_authors_left() {
    let libraries = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/venv/lib").read_dir();
    let folder = libraries.into_iter().flatten().flatten().find_map(|python| {
        python
            .path()
            .join("site-packages/comfyui_workflow_templates_json/templates")
            .read_dir()
            .ok()
    });
    let Some(folder) = folder else {
        return eprintln!("skipped: tests/run has not installed the templates");
    };
    let mut files = Vec::from_iter(folder.flatten().map(|file| file.path()));
    files.sort();
    let stride = if std::env::var("DUDDY_CORPUS").is_ok_and(|it| it == "all") { 1 } else { 10 };
    let (mut templates, mut theirs, mut ours, mut worse) = (0, 0, 0, 0);
    for file in files.iter().step_by(stride) {
        let saved: Value =
            serde_json::from_slice(&std::fs::read(file).unwrap_or_default()).unwrap_or_default();
        if !saved["nodes"].is_array() {
            continue;
        }
        let inner = saved["definitions"]["subgraphs"].as_array().into_iter().flatten();
        let (mut before, mut after) = (0, 0);
        for canvas in inner.chain([&saved]).map(canvas_of) {
            let tidy = arranged(&canvas, "{}");
            assert_eq!(overlap(&tidy), None, "{file:?}");
            assert_eq!(members(&tidy), members(&canvas), "{file:?}");
            (before, after) = (before + crossings(&canvas), after + crossings(&tidy));
        }
        (templates, theirs, ours) = (templates + 1, theirs + before, ours + after);
        worse += usize::from(after > before);
    }
    eprintln!(
        "{templates} templates: {ours} crossings against the authors' {theirs}; more in {worse}"
    );
    assert!(ours < theirs, "{ours} against {theirs}");
}

/// Nodes anywhere, each fed by earlier ones.
fn scattered(nodes: &[(Point, Vec<usize>)]) -> Canvas {
    let mut world = World::default();
    for (id, (pos, sources)) in nodes.iter().enumerate() {
        let sources = sources.iter().filter(|_| id > 0).enumerate();
        let inputs =
            sources.map(|(at, it)| (at.to_string(), json!(["IMAGE", (it % id).to_string(), 0])));
        world.add(&id.to_string(), "VAEDecode", json!({}), inputs.collect()).area.pos = *pos;
    }
    world.canvas
}

fn nodes() -> impl Strategy<Value = Vec<(Point, Vec<usize>)>> {
    prop::collection::vec(
        ([0.0..3000.0, 0.0..2000.0], prop::collection::vec(0..99_usize, 0..3)),
        1..25,
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn links_run_to_the_right_and_nothing_overlaps(nodes in nodes()) {
        let tidy = arranged(&scattered(&nodes), "{}");
        prop_assert_eq!(overlap(&tidy), None);
        prop_assert!(lines(&tidy).iter().all(|[from, to]| from[0] < to[0]));
    }

    #[test]
    fn any_frames_keep_their_members_and_what_is_pinned_or_not_named_stays(
        nodes in nodes(),
        frames in prop::collection::vec(([0.0..3000.0, 0.0..2000.0], [200.0..1500.0, 200.0..1500.0], 0..6), 0..5),
        (pinned, named) in (0..40_usize, 0..30_usize),
    ) {
        let mut canvas = scattered(&nodes);
        canvas.nodes.get_mut(pinned).into_iter().for_each(|node| node.pinned = true);
        for (id, (pos, size, pin)) in (0..).zip(frames) {
            canvas.groups.push(Group { id, title: id.to_string(), area: Rect { pos, size }, pinned: pin == 0, ..Group::default() });
        }
        let named = named.min(nodes.len());
        let tidy = arranged(&canvas, &json!({"node_ids": Vec::from_iter(0..named)}).to_string());
        prop_assert_eq!(members(&tidy), members(&canvas));
        for (id, (old, new)) in canvas.nodes.iter().zip(&tidy.nodes).enumerate() {
            let may_move = !old.pinned && (named == 0 || id < named);
            let covered = tidy.nodes.iter().filter(|it| bounds(it).overlaps(&bounds(new))).count();
            prop_assert!(old.area == new.area || may_move && covered == 1, "node {}", id);
        }
        prop_assert!(canvas.groups.iter().zip(&tidy.groups).all(|(old, new)| !old.pinned || old.area == new.area));
    }
}
