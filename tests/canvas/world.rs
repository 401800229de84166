//! A small catalog, canvases to start from, and plans written as one step to a line.

use std::fmt::Write;
use std::sync::LazyLock;

use duddy::canvas::catalog::Catalog;
use duddy::canvas::edit::Edit;
use duddy::canvas::graph::{Canvas, Node, NodeIdentity, Rect};
use duddy::canvas::simulation::{Context, Simulated, Simulation};
use duddy::canvas::specimen::{Moulds, Specimens};
use indexmap::IndexMap;
use serde_json::{Value, json};

pub static CATALOG: LazyLock<Catalog> =
    LazyLock::new(|| Catalog::parse(include_bytes!("object_info.json")).unwrap());

pub const TEXT_TO_IMAGE: &str = r#"
    create_node {"type": "CheckpointLoaderSimple", "ref": "model"}
    create_node {"type": "CLIPTextEncode", "ref": "good", "widgets": {"text": "a fox"}}
    create_node {"type": "CLIPTextEncode", "ref": "bad"}
    create_node {"type": "EmptyLatentImage"}
    create_node {"type": "KSampler"}
    create_node {"type": "VAEDecode"}
    create_node {"type": "SaveImage"}
    connect {"from_ref": "model", "to_ref": "good"}
    connect {"from_ref": "model", "to_ref": "bad"}
    connect {"from_ref": "model", "to_ref": "KSampler"}
    connect {"from_ref": "good", "to_ref": "KSampler", "to_slot": "positive"}
    connect {"from_ref": "bad", "to_ref": "KSampler", "to_slot": 2}
    connect {"from_ref": "EmptyLatentImage", "to_ref": "KSampler"}
    connect {"from_ref": "KSampler", "to_ref": "VAEDecode"}
    connect {"from_ref": "model", "to_ref": "VAEDecode"}
    connect {"from_ref": "VAEDecode", "to_ref": "SaveImage"}
"#;

#[derive(Default)]
pub struct World {
    pub canvas: Canvas,
    pub refs: IndexMap<String, NodeIdentity>,
    pub reserved: Vec<Rect>,
    pub importing: bool,
    pub moulds: Moulds,
    pub specimens: Specimens,
}

impl World {
    /// Nodes 1 to 7: the checkpoint, two prompts, the latent, the sampler, decode and save.
    pub fn wired() -> Self {
        let mut world = Self::default();
        world.add(
            "1",
            "CheckpointLoaderSimple",
            json!({"ckpt_name": "dream.safetensors"}),
            json!({}),
        );
        let clip = json!({"clip": ["CLIP", "1", 1], "text": ["STRING"]});
        world.add("2", "CLIPTextEncode", json!({"text": "a red fox at dawn"}), clip.clone());
        world.add("3", "CLIPTextEncode", json!({"text": "blurry"}), clip);
        world.add("4", "EmptyLatentImage", json!({"width": 512, "height": 512}), json!({}));
        let values = json!({
            "seed": 7, "control_after_generate": "randomize", "steps": 28, "cfg": 8,
            "sampler_name": "heun", "denoise": 1,
        });
        let inputs = json!({
            "model": ["MODEL", "1", 0], "positive": ["CONDITIONING", "2", 0],
            "negative": ["CONDITIONING", "3", 0], "latent_image": ["LATENT", "4", 0],
            "seed": ["INT"], "steps": ["INT"],
        });
        world.add("5", "KSampler", values, inputs);
        let inputs = json!({"samples": ["LATENT", "5", 0], "vae": ["VAE", "1", 2]});
        world.add("6", "VAEDecode", json!({}), inputs);
        world.add("7", "SaveImage", json!({}), json!({"images": ["IMAGE", "6", 0]}));
        world
    }

    /// Adds a node right of the last. An input is `[type]`, or `[type, source, output]`.
    pub fn add(&mut self, id: &str, node_type: &str, values: Value, inputs: Value) -> &mut Node {
        let spec = CATALOG.get(node_type);
        let widgets = values.as_object().unwrap().iter().map(|(name, value)| {
            let input = spec.and_then(|spec| spec.inputs.iter().find(|input| input.name == *name));
            let kind = input
                .and_then(|it| it.widget())
                .map_or(if name.starts_with("control") { "combo" } else { "text" }, |it| {
                    it.domain.widget_type()
                });
            json!({"name": name, "type": kind, "reading": {"value": value}})
        });
        let inputs = inputs.as_object().unwrap().iter().map(|(name, input)| {
            let link = input.get(1).map(|node| json!({"node": node, "output": input[2]}));
            json!({"name": name, "type": input[0], "link": link})
        });
        let outputs = spec.iter().flat_map(|spec| &spec.outputs);
        let node = json!({
            "id": id, "birth": 1, "type": node_type, "title": spec.map_or(node_type, |it| &it.title),
            "area": {"pos": [350 * self.canvas.nodes.len(), 100], "size": [270, 200]},
            "mode": "active", "collapsed": false,
            "widgets": Vec::from_iter(widgets), "inputs": Vec::from_iter(inputs),
            "outputs": Vec::from_iter(outputs.map(|it| json!({"name": it.name, "type": it.slot_type}))),
        });
        self.canvas.nodes.push(serde_json::from_value(node).unwrap());
        self.canvas.nodes.last_mut().unwrap()
    }

    pub fn simulate(&self, plan: &str) -> Simulated {
        let context = Context {
            refs: &self.refs,
            reserved: &self.reserved,
            as_loading: self.importing,
            moulds: &self.moulds,
            specimens: &self.specimens,
        };
        let mut simulation = Simulation::new(&self.canvas, &CATALOG, context);
        let mut malformed = Vec::new();
        for (index, line) in
            plan.trim().lines().map(str::trim).filter(|it| !it.is_empty()).enumerate()
        {
            let (kind, args) = line.split_once(' ').unwrap();
            let args: Value = serde_json::from_str(args).unwrap();
            if kind == "execute" {
                simulation.aim(index, &args["to"], &args["sweep"]);
                simulation.run();
                continue;
            }
            match Edit::parse(index, kind, &args) {
                Ok(edit) => simulation.step(index, &edit),
                Err(problem) => {
                    malformed.push(problem);
                    simulation.skip(index, &args);
                }
            }
        }
        let mut simulated = simulation.finish();
        simulated.problems.splice(..0, malformed);
        simulated
    }

    /// What the agent is told: the problems if there are any, else the changes and the warnings.
    pub fn transcript(&self, plan: &str) -> String {
        let Simulated { problems, warnings, changes, .. } = self.simulate(plan);
        let mut text = String::new();
        if problems.is_empty() {
            for it in changes {
                let steps: Vec<_> = it.steps.iter().map(usize::to_string).collect();
                writeln!(text, "{} {}", steps.join("+"), it.change).unwrap();
            }
        }
        for (level, list) in [("problem", problems), ("warning", warnings)] {
            for it in list {
                writeln!(text, "{} {level} {:?}: {}", it.step, it.kind, it.message).unwrap();
                it.hint.inspect(|hint| writeln!(text, "    {hint}").unwrap());
            }
        }
        text
    }
}

/// Snapshots a plan together with what the agent is told of it.
macro_rules! assert_transcript {
    ($world:expr, $plan:expr) => {{
        let plan: Vec<_> = $plan.trim().lines().map(str::trim).filter(|it| !it.is_empty()).collect();
        let steps: String = plan.iter().enumerate().map(|(n, step)| format!("{n} {step}\n")).collect();
        let transcript = format!("{steps}\n{}", $world.transcript($plan));
        insta::with_settings!({ omit_expression => true }, { insta::assert_snapshot!(transcript) });
    }};
}
pub(crate) use assert_transcript;

/// A real ComfyUI's catalog, where the checkout has one beside it.
pub fn full_catalog() -> Option<Catalog> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data/object_info.json");
    let json = std::fs::read(path).inspect_err(|_| eprintln!("skipped: {path} is absent")).ok()?;
    Some(Catalog::parse(&json).unwrap())
}
