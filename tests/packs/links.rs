//! The jail, where the disk holds links and other things that are no files.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::fixture::{Comfy, assert_has, git, patch, write};
use crate::jail;

fn comfy() -> Comfy {
    let comfy = jail::comfy();
    git(&comfy.path("Pack"), "init -q --template=");
    git(&comfy.path("Pack"), "config user.name needle");
    for (link, target) in [
        ("Linked", "../outside"),
        ("Pack/out", "../outside"),
        ("Pack/secret.txt", "../outside/secret.txt"),
        ("Pack/dangling", "../outside/new.py"),
        ("Pack/loop", "Pack/loop"),
        ("Pack/repo", "Pack/.git"),
        ("Pack/own", "duddy-comfyui"),
        ("Pack/alias.py", "Pack/a.py"),
    ] {
        symlink(comfy.path(target), comfy.path(link)).unwrap();
    }
    symlink("../../outside", comfy.path("Pack/up")).unwrap();
    comfy
}

#[test]
fn no_link_leads_out_of_the_jail() {
    let comfy = comfy();
    let table = [
        ("Pack/repo/config", ".git"),
        ("Pack/out", "link that leads outside"),
        ("Pack/out/a.py", "link that leads outside"),
        ("Pack/up/a.py", "link that leads outside"),
        ("Pack/out/new/new.py", "link that leads outside"),
        ("Pack/secret.txt", "link that leads outside"),
        ("Pack/dangling", "or nowhere"),
        ("Pack/loop", "or nowhere"),
        ("Linked", "The pack Linked is a link to somewhere outside"),
        ("Linked/a.py", "The pack Linked is a link to somewhere outside"),
    ];
    jail::assert_refused(&comfy, &table);
    for action in ["status", "diff", "log", "commit"] {
        let call = json!({
            "action": "git", "git_action": action, "pack": "Pack", "message": "m", "paths": ["out/a.py"],
        });
        assert_has(comfy.refusal(call), "link that leads outside");
    }
    for call in jail::changes("Pack/own/a.py") {
        assert_has(comfy.refusal(call), "own pack");
    }
    assert_has(comfy.refusal(patch("--- a/Pack/alias.py\n+++ /dev/null\n")), "is a link");
}

#[test]
fn walks_pass_over_links_and_git() {
    let comfy = comfy();
    assert_eq!(comfy.query(json!({ "action": "search", "query": "needle" }))["matches"], json!([]));
    let listed = comfy.query(json!({ "action": "list_files", "pack": "Pack" }));
    for entry in listed["entries"].as_array().unwrap() {
        let path = entry["path"].as_str().unwrap();
        assert!(!path.contains('/') && path != ".git", "{path}");
    }
    let packs = comfy.query(json!({ "action": "list_files" }));
    assert_has(packs["packs"][0]["notice"].as_str().unwrap(), "The pack Linked is a link");
}

#[test]
fn a_link_that_stays_inside_is_shown_as_its_target() {
    let comfy = comfy();
    assert_eq!(comfy.run(&[write("Pack/alias.py", "b\n")])["path"], "Pack/a.py");
    assert!(comfy.path("Pack/alias.py").is_symlink());
    assert_eq!(comfy.get("Pack/a.py"), "b\n");
}

#[test]
fn a_link_swapped_in_later_is_not_followed() {
    let comfy = comfy();
    comfy.put("Pack/sub/a.py", "a\n");
    comfy.put("../outside/b.py", "b\n");
    let waiting = comfy.prepare(&[write("Pack/sub/a.py", "b\n")]).unwrap();
    let (_, records) = comfy.apply(&comfy.prepare(&[write("Pack/sub/b.py", "b\n")]).unwrap());
    std::fs::remove_dir_all(comfy.path("Pack/sub")).unwrap();
    symlink(comfy.path("../outside"), comfy.path("Pack/sub")).unwrap();

    let before = comfy.snapshot();
    assert_has(
        comfy.packs.apply(&waiting[0], &Default::default()).unwrap_err().failure.message,
        "leads outside",
    );
    assert_has(&comfy.packs.undo(&records).kept[0].why, "leads outside");
    assert_eq!(comfy.snapshot(), before);
}

#[test]
fn custom_nodes_may_itself_be_a_link() {
    let comfy = Comfy::with(&[("Pack/a.py", "a\n")]);
    std::fs::rename(comfy.base.join("custom_nodes"), comfy.base.join("real")).unwrap();
    symlink("real", comfy.base.join("custom_nodes")).unwrap();
    for path in ["Pack/a.py".into(), comfy.path("Pack/a.py"), comfy.path("../real/Pack/a.py")] {
        assert_eq!(comfy.query(json!({ "action": "read", "path": path }))["path"], "Pack/a.py");
    }
    assert_has(comfy.refusal(write("duddy-comfyui/a.py", "")), "own pack");
}

#[test]
fn a_socket_is_not_opened() {
    let comfy = Comfy::new();
    let _socket = std::os::unix::net::UnixListener::bind(comfy.path("Pack/s")).unwrap();
    for call in [json!({ "action": "read", "path": "Pack/s" }), write("Pack/s", "")] {
        assert_has(comfy.refusal(call), "not a regular file");
    }
}
