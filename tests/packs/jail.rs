//! Every refusal, for every action.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::fixture::{Comfy, assert_has, git, patch, write};

fn comfy() -> Comfy {
    let comfy = Comfy::with(&[
        ("Pack/a.py", "a\n"),
        ("duddy-comfyui/a.py", "a\n"),
        ("../outside/a.py", "a\n"),
        ("../outside/secret.txt", "needle\n"),
        ("../custom_nodes_old/a.py", "a\n"),
    ]);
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

fn looks(path: &str) -> Vec<Value> {
    let mut calls = vec![
        json!({ "action": "list_files", "pack": path }),
        json!({ "action": "read", "path": path }),
        json!({ "action": "search", "path": path, "query": "." }),
    ];
    for report in ["status", "diff", "log"] {
        calls.push(json!({ "action": "git", "git_action": report, "pack": path }));
    }
    calls
}

fn changes(path: &str) -> Vec<Value> {
    // Quoted as git does, since a bare name loses its trailing space.
    let name = |side: &str| format!("\"{}{path}\"", if path.starts_with('/') { "" } else { side });
    let (old, new, bare) = (name("a/"), name("b/"), name(""));
    let fine = "--- a/Pack/a.py\n+++ b/Pack/a.py\n@@\n-a\n+b\n";
    vec![
        write(path, "b\n"),
        patch(&format!("{fine}--- {old}\n+++ {new}\n@@\n-a\n+b\n")),
        patch(&format!("{fine}--- /dev/null\n+++ {new}\n@@\n+b\n")),
        patch(&format!("{fine}--- {old}\n+++ /dev/null\n@@\n-a\n")),
        patch(&format!("diff --git a/x b/y\nrename from {bare}\nrename to Pack/b.py\n")),
        patch(&format!("diff --git a/x b/y\nrename from Pack/a.py\nrename to {bare}\n")),
        patch(&format!("*** Begin Patch\n*** Add File: {bare}\n+b\n*** End Patch\n")),
        json!({ "action": "scaffold", "name": path }),
        json!({ "action": "verify", "pack": path }),
        json!({ "action": "git", "git_action": "commit", "pack": path, "message": "m" }),
        json!({ "action": "git", "git_action": "push", "pack": path }),
    ]
}

#[test]
fn no_action_leaves_the_jail() {
    let comfy = comfy();
    let before = comfy.snapshot();
    let absolute = |path| comfy.path(path).display().to_string();
    let table = [
        ("..", "`..`"),
        ("../outside/a.py", "`..`"),
        ("..\\outside\\a.py", "`..`"),
        ("Pack/../../outside/a.py", "`..`"),
        ("Pack\\..\\Pack/a.py", "`..`"),
        (&absolute("Pack/../../outside/a.py"), "`..`"),
        (&absolute("../outside/a.py"), "outside custom_nodes"),
        (&absolute("../custom_nodes_old/a.py"), "outside custom_nodes"),
        ("C:\\outside\\a.py", "outside custom_nodes"),
        ("\\outside\\a.py", "outside custom_nodes"),
        ("C:a.py", "relative to a drive"),
        ("\\\\server\\share\\a.py", "UNC"),
        ("//server/share/a.py", "UNC"),
        ("\\\\?\\C:\\a.py", "UNC"),
        ("Pack/a.py:stream", "stream"),
        ("Pack/a.py::$DATA", "stream"),
        ("CON", "device"),
        ("Pack/nul.txt", "device"),
        ("Pack/Aux .tar.gz", "device"),
        ("Pack/com1/a.py", "device"),
        ("Pack/LPT²", "device"),
        ("Pack/conout$", "device"),
        ("Pack/a.py.", "trailing dot or space"),
        ("Pack/a.py ", "trailing dot or space"),
        ("Pack./a.py", "trailing dot or space"),
        ("Pack/.. /a.py", "trailing dot or space"),
        ("Pack/a\0.py", "forbids"),
        ("Pack/a?.py", "forbids"),
        ("Pack/.git", ".git"),
        ("Pack/.git/config", ".git"),
        ("Pack/.GiT/hooks/pre-commit", ".git"),
        ("Pack\\GIT~1\\config", ".git"),
        ("Pack/sub/git~1", ".git"),
        ("Pack/.g\u{200c}it/config", "invisible"),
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
        (&"a/".repeat(600), "at most 1024"),
    ];
    for (path, why) in table {
        for call in looks(path).into_iter().chain(changes(path)) {
            let refusal = comfy.refusal(call.clone());
            assert!(refusal.contains(why), "{call}: {refusal}");
        }
        assert!(comfy.prepare(&looks(path)[..1]).is_err(), "{path} passed as a step");
    }
    assert_eq!(comfy.snapshot(), before);
}

#[test]
fn the_paths_of_a_git_call_stay_in_the_pack() {
    let comfy = comfy();
    let other = comfy.path("duddy-comfyui/a.py").display().to_string();
    for (path, why) in [
        ("../duddy-comfyui/a.py", "`..`"),
        (".git/config", ".git"),
        (":(top)a.py", "stream"),
        ("out/a.py", "link that leads outside"),
        (&other, "not in the pack"),
    ] {
        for action in ["status", "diff", "log", "commit"] {
            let call = json!({
                "action": "git", "git_action": action, "pack": "Pack", "message": "m", "paths": [path],
            });
            assert_has(comfy.refusal(call), why);
        }
    }
}

#[test]
fn the_root_and_duddys_own_pack_are_only_read() {
    let comfy = comfy();
    let root = comfy.base.join("custom_nodes").display().to_string();
    for (path, why) in [
        (".", "custom_nodes itself"),
        (&root, "custom_nodes itself"),
        ("duddy-comfyui", "own pack"),
        ("duddy-comfyui/a.py", "own pack"),
        ("Duddy-ComfyUI/new.py", "own pack"),
        ("Pack/own/a.py", "own pack"),
    ] {
        for call in changes(path) {
            assert_has(comfy.refusal(call), why);
        }
    }
    assert_eq!(
        comfy.query(json!({ "action": "read", "path": "duddy-comfyui/a.py" }))["content"],
        "a\n"
    );
}

#[test]
fn patches_make_and_remove_no_links() {
    let comfy = comfy();
    let header = "diff --git a/Pack/new b/Pack/new\n";
    for body in [
        "new file mode 120000\n--- /dev/null\n+++ b/Pack/new\n@@ -0,0 +1 @@\n+../../outside\n",
        "old mode 100644\nnew mode 120000\n",
        "index 1111111..2222222 120000\n--- a/Pack/new\n+++ b/Pack/new\n@@\n-a\n+b\n",
        "new file mode 160000\n",
    ] {
        assert_has(comfy.refusal(patch(&format!("{header}{body}"))), "a link or a submodule");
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
