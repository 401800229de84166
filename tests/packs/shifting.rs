//! `delete` and `move`, `pack` beside a path, ComfyUI's source, and undo by hunks.

use duddy::packs::Request;
use proptest::prelude::*;
use serde_json::json;

use crate::fixture::{Comfy, assert_has, patch, write};

const FONT: &[u8] = b"\0\x01\0\0\xff\xfe glyphs";

#[test]
fn any_file_or_folder_is_moved_or_deleted_and_comes_back() {
    let comfy = Comfy::with(&[("Pack/fonts/deep/note.txt", "a\r\n"), ("Pack/keep.py", "")]);
    comfy.put("Pack/fonts/a.ttf", FONT);
    comfy.run(&[json!({"action": "move", "pack": "Pack", "path": "fonts", "to": "web/fonts"})]);
    assert_eq!(std::fs::read(comfy.path("Pack/web/fonts/a.ttf")).unwrap(), FONT);
    assert!(!comfy.path("Pack/fonts").exists());

    let delete = json!({"action": "delete", "path": "Pack/web/fonts/a.ttf"});
    let shown = json!(comfy.prepare(std::slice::from_ref(&delete)).unwrap()[0].changes());
    assert_has(shown[0]["file"]["diff"].as_str().unwrap(), "-(not text: 13 bytes");
    assert_eq!(comfy.run(&[delete]), json!({"touched": ["Pack/web/fonts/a.ttf"]}));

    let shift =
        |path: &str, to: &str| comfy.refusal(json!({"action": "move", "path": path, "to": to}));
    assert_has(shift("Pack/web/fonts/deep/note.txt", "Pack/keep.py"), "exists already");
    assert_has(shift("Pack/web", "Pack/web/inner"), "into itself");
    assert_has(shift("Pack", "Other"), "whole pack");
    assert_has(shift("Pack/none.py", "Pack/b.py"), "There is no file");
    assert_has(shift("Pack/keep.py", "duddy-comfyui/b.py"), "Duddy's own pack");
    assert_has(shift("Pack/keep.py", "../b.py"), "climbs");
}

#[test]
fn a_move_never_lands_on_a_file_that_it_takes_away() {
    let comfy = Comfy::with(&[("Pack/web/web/a.js", "inner"), ("Pack/web/a.js", "outer")]);
    let lift = json!({"action": "move", "path": "Pack/web", "to": "Pack", "overwrite": true});
    assert_has(comfy.refusal(lift), "Pack/web/a.js is itself among the files to move");
}

#[test]
fn a_path_is_in_the_pack_that_is_given() {
    let comfy = Comfy::new();
    comfy.run(&[json!({"action": "write", "pack": "Pack", "path": "util.py", "content": "a\n"})]);
    let change = "--- a/util.py\n+++ b/util.py\n@@\n-a\n+b\n";
    let patch = json!({"action": "patch", "pack": "Pack", "patch": change});
    assert_eq!(Request::parse(&patch).unwrap().title(), "Patch Pack/util.py");
    comfy.run(&[patch]);
    for path in
        ["util.py", "./util.py", "Pack/util.py", comfy.path("Pack/util.py").to_str().unwrap()]
    {
        assert_eq!(
            comfy.query(json!({"action": "read", "pack": "Pack", "path": path}))["content"],
            "b\n"
        );
    }
    assert!(!comfy.path("util.py").exists());
}

#[test]
fn comfyuis_source_is_read_and_searched_and_nothing_else_of_its_folder() {
    let hidden =
        ["user/a.py", "models/a.py", "comfyenv/a.py", "comfy/a.yaml", "extra_model_paths.yaml"];
    let comfy = Comfy::with(&[("Pack/a.py", "needle"), ("../comfyenv/pyvenv.cfg", "")]);
    for path in hidden.iter().chain(&["nodes.py", "comfy/models/utils.py"]) {
        comfy.put(&format!("../{path}"), "needle");
    }
    let found = comfy.query(json!({"action": "search", "path": "comfyui:", "query": "needle"}));
    let files = Vec::from_iter(found["matches"].as_array().unwrap().iter().map(|it| &it["file"]));
    assert_eq!(files, ["comfyui:comfy/models/utils.py", "comfyui:nodes.py"]);
    for path in ["comfyui:nodes.py", comfy.base.join("nodes.py").to_str().unwrap()] {
        assert_eq!(
            comfy.query(json!({"action": "read", "path": path}))["path"],
            "comfyui:nodes.py"
        );
        comfy.refusal(write(path, ""));
        comfy.refusal(json!({"action": "delete", "path": path}));
    }
    for path in hidden.iter().chain(&["custom_nodes/Pack/a.py", "../a.py"]) {
        comfy.refusal(json!({"action": "read", "path": format!("comfyui:{path}")}));
    }
    assert_has(
        comfy.refusal(patch("--- a/comfyui:nodes.py\n+++ b/comfyui:nodes.py\n@@\n-needle\n+x\n")),
        "only be read",
    );
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("../user/a.py", comfy.base.join("comfy/link.py")).unwrap();
        comfy.refusal(json!({"action": "read", "path": "comfyui:comfy/link.py"}));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..Default::default() })]

    /// Each step replaces one line of its own with none, one or two.
    #[test]
    fn edits_that_do_not_overlap_go_back_in_any_order(
        sizes in prop::collection::vec(0..3usize, 4),
        order in Just(vec![0, 1, 2, 3]).prop_shuffle(),
    ) {
        let text = |applied: &[bool; 4]| String::from_iter((0..4).map(|n| match applied[n] {
            true => format!("above {n}\n{}below {n}\n", format!("new {n}\n").repeat(sizes[n])),
            false => format!("above {n}\nold {n}\nbelow {n}\n"),
        }));
        let mut applied = [false; 4];
        let comfy = Comfy::with(&[("Pack/a.py", &text(&applied))]);
        let records = [0, 1, 2, 3].map(|n| {
            applied[n] = true;
            comfy.apply(&comfy.prepare(&[write("Pack/a.py", &text(&applied))]).unwrap()).1
        });
        for n in order {
            applied[n] = false;
            prop_assert_eq!(comfy.packs.undo(&records[n]).kept, []);
            prop_assert_eq!(comfy.get("Pack/a.py"), text(&applied));
        }
    }
}
