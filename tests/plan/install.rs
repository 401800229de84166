//! `install_pack` and `missing`, against a stand-in that answers as Manager's source does.
//! `tests/browser/manager.spec.ts` has the real one.

use std::sync::{Arc, Mutex};

use duddy::canvas::graph::NodeId;
use duddy::canvas::needs::{Holder, Loader, Model, Needs, Provenance};
use duddy::engine::missing::Naming;
use serde_json::{Value, json};

use crate::host::{Host, Reply};
use crate::world::World;

/// An engine, and its ComfyUI, whose Manager ends each install with `result`.
async fn world(result: &'static str, has_manager: bool) -> (World, Host) {
    let folder = tempfile::tempdir().unwrap();
    let (root, last) = (folder.path().to_owned(), Mutex::new(""));
    let list =
        ["ann/Tint", "bob/Blur"].map(|it| json!({"files": [format!("https://github.com/{it}")]}));
    std::fs::write(root.join("custom-node-list.json"), json!({"custom_nodes": list}).to_string())
        .unwrap();
    let pack = root.join("custom_nodes/Tint");
    let comfy = Host::start(move |request| {
        Reply::json(&match request.path.split('?').next().unwrap() {
            "/v2/customnode/installed" if pack.exists() => {
                json!({"Tint": {"ver": "abc123", "cnr_id": null, "aux_id": "ann/Tint", "enabled": true}})
            }
            "/v2/customnode/getmappings" => json!({"https://github.com/bob/Blur": [["Soften"], {}]}),
            "/v2/manager/queue/task" => {
                let is_install = request.body["kind"] == "install";
                if is_install && result == "success" {
                    std::fs::create_dir(&pack).unwrap();
                    std::fs::write(pack.join("__init__.py"), "").unwrap();
                } else if request.body["params"]["is_unknown"] == true {
                    std::fs::remove_dir_all(&pack).unwrap();
                }
                *last.lock().unwrap() = if is_install { result } else { "success" };
                json!({})
            }
            "/v2/manager/queue/status" => json!({"total_count": 0, "done_count": 1}),
            "/v2/manager/queue/history" => json!({"history": {"result": *last.lock().unwrap()}}),
            "/models/loras" => json!(["sd/Ink_V2.safetensors", "a/model.safetensors"]),
            "/models/vae" => json!(["misplaced.safetensors"]),
            _ => json!({}),
        })
    })
    .await;
    let facts = json!({
        "url": comfy.url, "manager_dir": has_manager.then_some(&root),
        "model_folders": {"loras": [root.join("loras")], "vae": [root.join("vae")]},
    });
    (World::with_facts(folder, &[("DUDDY_REQUIRE_APPROVAL", "0")], &facts), comfy)
}

fn install(id: &str) -> Value {
    json!([{"kind": "install_pack", "args": {"id": id}}])
}

#[tokio::test]
async fn a_pack_is_installed_through_managers_queue_and_uninstalled_unless_edited() {
    let (world, comfy) = world("success", true).await;
    let plan = world.run(install("ann/tint")).await;
    assert_eq!(json!(plan.brief)["effects"], json!(["code", "download"]));
    assert!(
        json!(plan.changes).to_string().contains("Tint nightly from https://github.com/ann/Tint")
    );
    assert_eq!(comfy.seen("POST")[0].body["params"]["selected_version"], "nightly");
    assert!(world.fault(install("Tint")).await.contains("is installed, but not loaded"));

    world.put("Tint/__init__.py", "mine = 1");
    assert_eq!(world.undo(&plan).await["restored"], 0);
    world.put("Tint/__init__.py", "");
    world.put("Tint/cache.json", "{}");
    let undone = world.undo(&plan).await;
    assert_eq!((&undone["restored"], &undone["kept"][0]["cause"]), (&json!(1), &json!("packages")));
    assert!(!world.path("Tint").exists());
}

#[tokio::test]
async fn what_manager_cannot_or_will_not_do_is_told_as_it_is() {
    for (result, has_manager, id, message) in [
        ("failed", true, "Tint", "security_level"),
        (
            "Failed to execute install script: x",
            true,
            "Tint",
            "Failed to execute install script: x.",
        ),
        ("success", true, "eve/Tint", "lists no pack"),
        ("success", true, "comfy-core", "ComfyUI itself"),
        ("success", false, "Tint", "--enable-manager"),
    ] {
        let (world, _) = world(result, has_manager).await;
        let fault = world.fault(install(id)).await;
        assert!(fault.contains(message) && !world.path("Tint").exists(), "{fault}");
    }
}

#[tokio::test]
async fn missing_names_each_thing_with_the_step_that_fetches_it_or_why_none_does() {
    let from = |pack: Option<&str>| Provenance {
        pack: pack.map(Into::into),
        version: pack.map(|_| "1.0.0".into()),
    };
    let types = [
        ("Hue", Some("tint")),
        ("Shade", Some("ann/Tint")),
        ("Soften", None),
        ("New", Some("comfy-core")),
        ("Odd", None),
    ];
    let listed = ["sd/Ink_V2.safetensors", "a/model.safetensors"].map(Value::from);
    let model = |(name, url): (&str, Option<&str>)| {
        let field = name.starts_with("sd").then(|| "lora".to_owned());
        let options = field.is_none().then(|| Arc::new(listed.clone().into()));
        let input = field.clone().unwrap_or("first".into());
        let holder = Holder {
            id: NodeId::new("4"),
            imported_as: "Stack_4".into(),
            widget: "first".into(),
            field,
        };
        let model = Model {
            source: url
                .map(|url| serde_json::from_value(json!({"name": name, "url": url})).unwrap()),
            loader: Some(Loader { node_type: "Stack".into(), input, options }),
            holders: vec![holder],
        };
        (name.to_owned(), model)
    };
    let url = Some("https://huggingface.co/ann/x/resolve/main/model.safetensors");
    let models = [
        ("ink-v2 (1).sft", url),
        ("b\\model.safetensors", url),
        ("misplaced.safetensors", url),
        ("old.ckpt", url),
        ("far.gguf", Some("https://models.example/far.gguf")),
        ("lost.gguf", None),
        ("sd/Ink_V2.safetensors", None),
        ("sdxl/Ink_V2.safetensors", None),
    ];
    let needs = Needs {
        types: types.into_iter().map(|(name, pack)| (name.into(), from(pack))).collect(),
        models: models.into_iter().map(model).collect(),
        ..Needs::default()
    };
    let missing = world("success", true).await.0.engine.missing(&needs, Naming::ById).await;
    if cfg!(unix) {
        insta::assert_json_snapshot!(missing);
    }
    let without =
        json!(world("success", false).await.0.engine.missing(&needs, Naming::NotAtAll).await);
    assert!(without["packs"][0]["note"].as_str().unwrap().contains("--enable-manager"));
    assert_eq!(without["steps"], json!([json!(missing)["steps"][3]]));
}
