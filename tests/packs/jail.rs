//! Every refusal, for every action.

use serde_json::{Value, json};

use crate::fixture::{Comfy, assert_has, patch, write};

pub fn comfy() -> Comfy {
    Comfy::with(&[
        ("Pack/a.py", "a\n"),
        ("duddy-comfyui/a.py", "a\n"),
        ("../outside/a.py", "a\n"),
        ("../outside/secret.txt", "needle\n"),
        ("../custom_nodes_old/a.py", "a\n"),
    ])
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

pub fn changes(path: &str) -> Vec<Value> {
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

/// Each path, by every action, with a part of the reason.
pub fn assert_refused(comfy: &Comfy, table: &[(&str, &str)]) {
    let before = comfy.snapshot();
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
fn no_action_leaves_the_jail() {
    let comfy = comfy();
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
        (&"a/".repeat(600), "at most 1024"),
    ];
    assert_refused(&comfy, &table);
}

#[cfg(unix)]
#[test]
fn the_paths_of_a_git_call_stay_in_the_pack() {
    let comfy = comfy();
    crate::fixture::git(&comfy.path("Pack"), "init -q --template=");
    let other = comfy.path("duddy-comfyui/a.py").display().to_string();
    for (path, why) in [
        ("../duddy-comfyui/a.py", "`..`"),
        (".git/config", ".git"),
        (":(top)a.py", "stream"),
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
fn patches_make_no_links() {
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
}
