//! Precheck of growing plans, and search. `cargo bench --bench canvas`

use std::hint::black_box;
use std::sync::LazyLock;

use divan::Bencher;
use duddy::canvas::catalog::Catalog;
use duddy::canvas::edit::Edit;
use duddy::canvas::graph::Canvas;
use duddy::canvas::simulation::{Context, Simulation};
use duddy::canvas::view::SearchResults;
use indexmap::IndexMap;
use serde_json::{Value, json};

const STEPS: [usize; 2] = [200, 2000];

type Step = (&'static str, Value);

/// A real ComfyUI's catalog where the checkout has one beside it, or else the tests' small one.
static OBJECT_INFO: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data/object_info.json");
    std::fs::read(path).unwrap_or_else(|_| {
        eprintln!("{path} is absent: measuring on a small catalog");
        include_bytes!("../canvas/object_info.json").into()
    })
});
static CATALOG: LazyLock<Catalog> = LazyLock::new(|| Catalog::parse(&OBJECT_INFO).unwrap());

fn main() {
    divan::main();
}

/// Sampling passes, each fed by the one before and all by one checkpoint. Nothing has a `pos`.
#[divan::bench(args = STEPS)]
fn precheck(bencher: Bencher, steps: usize) {
    let link = |from: &str, to: &str, slot: &str| {
        ("connect", json!({"from_ref": from, "to_ref": to, "to_slot": slot}))
    };
    let start = [
        ("create_node", json!({"type": "CheckpointLoaderSimple", "ref": "model"})),
        ("create_node", json!({"type": "EmptyLatentImage", "ref": "pass0"})),
    ];
    let passes = (1..).flat_map(|number: usize| {
        let (pass, before) = (format!("pass{number}"), format!("pass{}", number - 1));
        [
            ("create_node", json!({"type": "CLIPTextEncode", "widgets": {"text": "a red fox"}})),
            ("create_node", json!({"type": "KSampler", "ref": pass})),
            ("set_widget", json!({"ref": pass, "widget": "sampler_name", "value": "heun"})),
            link("model", "CLIPTextEncode", "clip"),
            link("model", &pass, "model"),
            link("CLIPTextEncode", &pass, "positive"),
            link("CLIPTextEncode", &pass, "negative"),
            link(&before, &pass, "latent_image"),
        ]
    });
    run(bencher, &Vec::from_iter(start.into_iter().chain(passes).take(steps)));
}

/// One chain wired from its end backwards, where a cycle search for each link would be quadratic.
#[divan::bench(args = STEPS)]
fn precheck_backwards(bencher: Bencher, steps: usize) {
    let chain = (0..steps / 2).flat_map(|link| {
        let node = ("create_node", json!({"type": "ImageInvert", "ref": link}));
        let to_the_last =
            link.checked_sub(1).map(|last| ("connect", json!({"from_ref": link, "to_ref": last})));
        [node].into_iter().chain(to_the_last)
    });
    run(bencher, &Vec::from_iter(chain));
}

/// 500 nodes in a heap, each fed by two of the twenty before it.
#[divan::bench]
fn arrange(bencher: Bencher) {
    let node = |id: usize| {
        let input = |name: &str, back: usize| {
            let link = id
                .checked_sub(1 + back % 20)
                .map(|it| json!({"node": it.to_string(), "output": 0}));
            json!({"name": name, "type": "IMAGE", "link": link})
        };
        json!({
            "id": id.to_string(), "birth": 0, "type": "Blend", "title": "Blend", "mode": "active",
            "area": {"pos": [0, 0], "size": [270, 60 + id % 7 * 40]}, "collapsed": false, "widgets": [],
            "inputs": [input("a", id * 7), input("b", id * id / 3)], "outputs": [{"name": "", "type": "IMAGE"}],
        })
    };
    let nodes = serde_json::from_value((0..500).map(node).collect()).unwrap();
    run_on(bencher, &Canvas { nodes, ..Canvas::default() }, &[("arrange", json!({}))]);
}

fn run(bencher: Bencher, plan: &[Step]) {
    run_on(bencher, &Canvas::default(), plan);
}

fn run_on(bencher: Bencher, canvas: &Canvas, plan: &[Step]) {
    let (refs, catalog) = (IndexMap::new(), &*CATALOG);
    let (moulds, specimens) = (&Default::default(), &Default::default());
    let context = Context { refs: &refs, reserved: &[], as_loading: false, moulds, specimens };
    bencher.bench(|| {
        let mut simulation = Simulation::new(canvas, catalog, context);
        for (index, (kind, args)) in plan.iter().enumerate() {
            simulation.step(index, &Edit::parse(index, kind, args).unwrap());
        }
        assert_eq!(black_box(simulation.finish()).problems, []);
    });
}

#[divan::bench(args = ["lora", "upscale image", "load a checkpoint for text to video"])]
fn search(bencher: Bencher, words: &str) {
    let catalog = &*CATALOG;
    bencher.bench(|| SearchResults::new(catalog, &black_box(words).into(), 15));
}

#[divan::bench(sample_count = 10)]
fn read_catalog(bencher: Bencher) {
    let object_info = &*OBJECT_INFO;
    bencher.bench(|| Catalog::parse(object_info));
}
