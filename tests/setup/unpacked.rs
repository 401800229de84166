//! A folder that came out of a release's zip. A real zip is tried in tests/browser/first-run.spec.ts.

use std::fs;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::world::{COMFY, PACK, World, ok};

/// An install whose receipt is turned into the manifest that a zip has.
fn unpack(world: &World, folder: &str) {
    let origin = World::new();
    ok(origin.install(&["--no-mcp"]));
    let receipt = origin.read(&format!("{PACK}/.duddy-receipt.json"));
    let receipt: Value = serde_json::from_str(&receipt.replace("custom_nodes/duddy-comfyui/", ""))
        .expect("a receipt");
    for name in receipt["files"].as_object().unwrap().keys() {
        let bytes = fs::read(origin.path(&format!("{PACK}/{name}"))).unwrap();
        world.write(&format!("{folder}/{name}"), bytes);
    }
    world.write(&format!("{folder}/.duddy-unpacked.json"), receipt["files"].to_string());
}

#[test]
fn it_is_installed_over_and_uninstalled_under_any_name() {
    for folder in [PACK.to_owned(), format!("{PACK}-0.0.1-linux-x86_64")] {
        let world = World::new();
        world.make_dir("home/.cursor");
        let before = world.tree();
        unpack(&world, &folder);
        ok(world.run(&["uninstall", "--comfy", COMFY]));
        assert_eq!(world.tree(), before);

        unpack(&world, &folder);
        ok(world.install(&[]));
        assert!(world.read("home/.cursor/mcp.json").contains(&format!("{folder}/bin/duddy")));
        ok(world.run(&["uninstall", "--comfy", COMFY]));
        assert_eq!(world.tree(), before);
    }
}

#[test]
fn unpacking_over_an_install_loses_nothing_of_its_receipt() {
    let world = World::new();
    let before = world.tree();
    ok(world.install(&["--approval", "manual"]));
    let init = format!("{PACK}/__init__.py");
    fs::copy(world.path(&init), world.path(&format!("{PACK}/old.py"))).unwrap();
    world.replace(&format!("{PACK}/.duddy-receipt.json"), "__init__.py", "old.py");
    unpack(&world, PACK);
    ok(world.run(&["uninstall", "--comfy", COMFY]));
    assert_eq!(world.tree(), before);
}

#[test]
fn a_folder_too_deep_is_told_where_to_go() {
    let mut seen = String::new();
    for outer in [PACK.to_owned(), format!("{PACK}-0.0.1-windows-x86_64")] {
        let world = World::new();
        let argv = [world.path(COMFY).join("main.py")];
        world.answer("/system_stats", 200, json!({"system": {"argv": argv}}));
        unpack(&world, &format!("{outer}/duddy-comfyui"));
        let before = world.tree();
        seen += &world.install(&[]);
        seen.extend(world.run(&["doctor"]).split_inclusive('\n').nth(2));
        assert_eq!(world.tree(), before);
    }
    assert_snapshot!(seen);
}
