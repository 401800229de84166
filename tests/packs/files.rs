//! Writes, scaffolds, stale plans and undo.

use duddy::canvas::problem::ProblemKind;
use serde_json::json;

use crate::fixture::{Comfy, assert_has, patch, write};

#[test]
fn a_write_answers_and_shows_its_diff() {
    let comfy = Comfy::with(&[("Pack/a.py", "one\ntwo\n")]);
    let steps = comfy.prepare(&[write("Pack\\a.py", "one\n2\n")]).unwrap();
    let file = json!({ "path": "Pack/a.py", "action": "modify", "diff": "@@ -1,2 +1,2 @@\n one\n-two\n+2\n" });
    assert_eq!(json!(steps[0].changes()), json!([{ "kind": "file", "file": file }]));
    assert_eq!(steps[0].changed_packs(), ["Pack"]);
    assert_eq!(
        comfy.run(&[write("New/deep/é.py", "é")]),
        json!({ "path": "New/deep/é.py", "bytes": 2, "created": true })
    );
}

#[test]
fn a_write_keeps_how_the_file_was_saved() {
    for (before, content, after) in [
        ("a\r\nb\r\n", "a\nc\nd\n", "a\r\nc\r\nd\r\n"),
        ("a\nb\n", "a\r\nc\r\n", "a\nc\n"),
        ("\u{feff}a\r\n", "b\n", "\u{feff}b\r\n"),
        ("\u{feff}a\n", "\u{feff}b\n", "\u{feff}b\n"),
        ("a\r\nb\nc\r\n", "a\nb\nc\nd", "a\r\nb\nc\r\nd"),
        ("", "a\r\n", "a\r\n"),
    ] {
        let comfy = Comfy::with(&[("Pack/a.py", before)]);
        comfy.run(&[write("Pack/a.py", content)]);
        assert_eq!(comfy.get("Pack/a.py"), after);
    }
}

#[cfg(unix)]
#[test]
fn a_file_is_replaced_whole_and_keeps_its_mode() {
    use std::os::unix::fs::PermissionsExt;

    let comfy = Comfy::with(&[("Pack/run.sh", "old\n")]);
    std::fs::set_permissions(comfy.path("Pack/run.sh"), PermissionsExt::from_mode(0o750)).unwrap();
    let reader = std::fs::File::open(comfy.path("Pack/run.sh")).unwrap();
    let rename =
        "diff --git a/Pack/run.sh b/Pack/go.sh\nrename from Pack/run.sh\nrename to Pack/go.sh";
    comfy.run(&[write("Pack/run.sh", "new\n"), patch(rename)]);
    assert_eq!(comfy.path("Pack/go.sh").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!(std::io::read_to_string(reader).unwrap(), "old\n");
}

#[test]
fn bad_calls_name_the_cause() {
    let comfy = Comfy::with(&[("Pack/a.py", "a\n"), ("Pack/locked.py", "a\n")]);
    let mut permissions = comfy.path("Pack/locked.py").metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(comfy.path("Pack/locked.py"), permissions).unwrap();
    for (call, why) in [
        (json!({}), "missing field `action`"),
        (json!({ "action": "Read" }), "Unknown `action` \"Read\""),
        (json!({ "action": { "read": null }, "path": "Pack/a.py" }), "`action`: invalid type"),
        (json!({ "action": "read" }), "needs `path`"),
        (json!({ "action": "read", "file": "a" }), "unknown field `file`"),
        (
            json!({ "action": "read", "path": "Pack/a.py", "start_line": -1 }),
            "`start_line`: invalid",
        ),
        (json!({ "action": "read", "path": "Pack/a.py", "start_line": 3 }), "only 1 lines"),
        (json!({ "action": "read", "path": "Pack" }), "is a folder"),
        (json!({ "action": "read", "path": "a.py" }), "no file a.py"),
        (json!({ "action": "list_files", "pack": "Packs" }), "Did you mean `Pack`?"),
        (json!({ "action": "list_files", "pack": "Pack", "glob": "[" }), "`glob`"),
        (json!({ "action": "search", "query": "(" }), "regular expression"),
        (json!({ "action": "git", "pack": "Pack", "git_action": "reset" }), "Unknown `git_action`"),
        (json!({ "action": "git", "pack": "Pack", "git_action": "commit" }), "needs `message`"),
        (json!({ "action": "verify", "pack": "Pack/a.py" }), "is not a pack"),
        (json!({ "action": "scaffold", "name": "Pack" }), "exists already"),
        (json!({ "action": "scaffold", "name": "my nodes" }), "`name` must be"),
        (json!({ "action": "write", "path": "Pack/a.py", "content": "" }), "`overwrite: true`"),
        (
            json!({ "action": "write", "path": "Pack/b/c", "content": "", "create_dirs": false }),
            "no folder Pack/b",
        ),
        (write("Pack", ""), "is a folder"),
        (write("Pack/a.py/b.py", ""), "is a file, so it cannot hold"),
        (write("Pack/locked.py", ""), "read-only"),
        (write("Pack/b.py", "\0"), "NUL"),
        (write("Pack/b.py", &"a".repeat(9 << 20)), "over 8 MiB"),
        (write("Pack/b.py", &"\n".repeat(250_001)), "over 250000 lines"),
    ] {
        assert_has(comfy.refusal(call), why);
    }
}

#[test]
fn a_file_that_is_not_utf8_is_never_edited() {
    for bytes in [&b"caf\xe9\na\n"[..], b"\xff\xfea\0\n\0", b"a\0\n\0"] {
        let comfy = Comfy::new();
        comfy.put("Pack/a.py", bytes);
        let edit = patch("--- a/Pack/a.py\n+++ b/Pack/a.py\n@@\n-a\n+b\n");
        for call in [write("Pack/a.py", "b\n"), edit, patch("--- a/Pack/a.py\n+++ /dev/null\n")] {
            assert_has(comfy.refusal(call), "Pack/a.py is not UTF-8");
        }
    }
}

#[test]
fn later_steps_see_earlier_ones() {
    let comfy = Comfy::new();
    let read = comfy.run(&[
        json!({ "action": "scaffold", "name": "my-nodes", "with_frontend": true }),
        patch("--- a/my-nodes/README.md\n+++ b/my-nodes/README.md\n@@\n-# my-nodes\n+# Mine\n"),
        json!({ "action": "write", "path": "my-nodes/web/b.js", "content": "", "create_dirs": false }),
        json!({ "action": "read", "path": "my-nodes/README.md", "line_count": 1 }),
    ]);
    assert_eq!(read["content"], "# Mine\n");
    assert!(comfy.prepare(&[write("Pack/a", ""), write("Pack/a/b", "")]).is_err());
    assert!(comfy.prepare(&[write("Pack/a/b", ""), write("Pack/a", "")]).is_err());
}

#[test]
fn a_scaffold_keeps_its_texts_as_text() {
    let comfy = Comfy::new();
    let text = "\"\"\" \\ \n import os \u{7f} é";
    let answer =
        comfy.run(&[json!({ "action": "scaffold", "name": "3d_kit", "description": text })]);
    assert_eq!(answer["node_types"], json!(["Node3dKit"]));
    let project: toml_edit::DocumentMut = comfy.get("3d_kit/pyproject.toml").parse().unwrap();
    assert_eq!(project["project"]["description"].as_str(), Some(text));
    assert_has(comfy.get("3d_kit/nodes.py"), r#"DESCRIPTION = "\"\"\" \\ \n import os \u007f é""#);
}

#[test]
fn only_a_touched_file_makes_a_plan_stale() {
    let plan = [write("Pack/a.py", "1\n"), write("Pack/new.py", "1\n"), write("Pack/b.py", "1\n")];
    let verify = [write("Pack/a.py", "1\n"), json!({ "action": "verify", "pack": "Pack" })];
    for (requests, edited, is_stale) in [
        (&plan[..], "Pack/b.py", true),
        (&plan, "Pack/new.py", true),
        (&plan, "Pack/other.py", false),
        (&verify, "Pack/b.py", true),
        (&verify, "Pack/sub/other.py", true),
        (&verify, "Pack/cache.json", false),
    ] {
        let comfy = Comfy::with(&[("Pack/a.py", "a\n"), ("Pack/b.py", "b\n")]);
        let steps = comfy.prepare(requests).unwrap();
        comfy.put(edited, "the person's\n");
        let failure = comfy.packs.check(&Vec::from_iter(&steps)).err();
        assert_eq!(failure.map(|f| f.kind), is_stale.then_some(ProblemKind::Stale), "{edited}");
    }
}

#[test]
fn a_step_checks_again_as_it_is_applied() {
    let comfy = Comfy::with(&[("Pack/a.py", "a\n")]);
    let steps = comfy.prepare(&[write("Pack/a.py", "1\n")]).unwrap();
    comfy.put("Pack/a.py", "mine\n");
    assert_eq!(
        comfy.packs.apply(&steps[0], &Default::default()).unwrap_err().failure.kind,
        ProblemKind::Stale
    );
    assert_eq!(comfy.get("Pack/a.py"), "mine\n");
}

#[test]
fn undo_keeps_what_the_person_has_done_since() {
    let comfy = Comfy::with(&[("Pack/a.py", "a\n"), ("Pack/b.py", "b\n"), ("Pack/c.py", "c\n")]);
    let paths = ["Pack/a.py", "Pack/b.py", "Pack/c.py", "Used/x.py", "Loaded/x.py"];
    let mut plan = Vec::from(paths.map(|path| write(path, "1\n")));
    plan.extend([write("Pack/a.py", "2\n"), write("Pack/b.py", "2\n")]);
    let (_, records) = comfy.apply(&comfy.prepare(&plan).unwrap());
    comfy.put("Pack/b.py", "mine\n");
    std::fs::remove_file(comfy.path("Pack/c.py")).unwrap();
    comfy.put("Used/mine.py", "mine\n");
    comfy.put("Loaded/__pycache__/x.pyc", "");

    let preview = json!(comfy.packs.preview_undo(&records));
    assert_eq!(preview.as_array().unwrap().len(), 3);
    assert_eq!(preview[1]["file"]["diff"], "@@ -1 +1 @@\n-2\n+a\n");
    let kept = json!([
        { "what": "Pack/b.py", "why": "It was edited after the plan wrote it." },
        { "what": "Pack/c.py", "why": "It was deleted after the plan wrote it." },
    ]);
    assert_eq!(json!(comfy.packs.undo(&records)), json!({ "restored": 3, "kept": kept }));
    assert_eq!(
        ["Pack/a.py", "Pack/b.py", "Used/mine.py"].map(|p| comfy.get(p)),
        ["a\n", "mine\n", "mine\n"]
    );
    assert!(!comfy.path("Loaded").exists());
}

#[test]
fn undo_follows_a_comfyui_that_was_moved() {
    let old = Comfy::with(&[("Pack/a.py", "a\n"), ("Left/a.py", "a\n")]);
    let delete = patch("--- a/Left/a.py\n+++ /dev/null\n");
    let plan = [write("Pack/a.py", "b\n"), write("Pack/sub/new.py", ""), delete];
    let (_, records) = old.apply(&old.prepare(&plan).unwrap());

    let new = Comfy::with(&[("Pack/a.py", "b\n"), ("Pack/sub/new.py", "")]);
    let report = new.packs.undo(&records);
    assert_eq!(report.restored, 2);
    assert_has(&report.kept[0].why, "no longer uses");
    assert_eq!([new.get("Pack/a.py"), old.get("Pack/a.py")], ["a\n", "b\n"]);
    assert!(!new.path("Pack/sub").exists() && !new.path("Left").exists());
}

#[test]
fn undo_copes_with_a_step_that_ran_partly_or_not_at_all() {
    let comfy = Comfy::with(&[("Pack/a.py", "a\n")]);
    let before = comfy.snapshot();
    let both = "--- Pack/a.py\n+++ Pack/a.py\n@@\n-a\n+b\n--- /dev/null\n+++ New/b.py\n@@\n+b\n";
    let steps = comfy.prepare(&[patch(both)]).unwrap();
    let records = Vec::from_iter(comfy.packs.undo_record(&steps[0]).unwrap());
    assert_eq!(json!(comfy.packs.undo(&records)), json!({ "restored": 0, "kept": [] }));
    comfy.put("Pack/a.py", "b\n");
    std::fs::create_dir(comfy.path("New")).unwrap();
    assert_eq!(json!(comfy.packs.undo(&records)), json!({ "restored": 1, "kept": [] }));
    assert_eq!(comfy.snapshot(), before);
}

#[test]
fn a_write_that_the_disk_refuses_takes_back_the_rest_of_its_patch() {
    let comfy = Comfy::with(&[("Pack/a.py", "a\n")]);
    let before = comfy.snapshot();
    let too_long = "n".repeat(300);
    let both = format!(
        "--- Pack/a.py\n+++ Pack/a.py\n@@\n-a\n+b\n--- /dev/null\n+++ New/{too_long}\n@@\n+b\n"
    );
    let steps = comfy.prepare(&[patch(&both)]).unwrap();
    assert_has(
        comfy.packs.apply(&steps[0], &Default::default()).unwrap_err().failure.message,
        "Cannot write New/nnn",
    );
    assert_eq!(comfy.snapshot(), before);
}
