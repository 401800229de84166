//! `list_files`, `read` and `search`.

use serde_json::{Value, json};

use crate::fixture::{Comfy, assert_has, write};

fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn files_are_listed_in_order_without_clutter() {
    let comfy = Comfy::with(&[
        ("Pack/pyproject.toml", ""),
        ("Pack/b/c.py", "abc"),
        ("Pack/a.py", ""),
        ("Pack/.git/HEAD", ""),
        ("Pack/__pycache__/a.pyc", ""),
        ("Pack/b/node_modules/x.js", ""),
    ]);
    let all = comfy.query(json!({ "action": "list_files", "pack": "Pack" }));
    assert_eq!(column(&all["entries"], "path"), json!(["a.py", "b", "b/c.py", "pyproject.toml"]));
    assert_eq!(all["entries"][2], json!({ "path": "b/c.py", "size": 3, "dir": false }));
    assert_eq!(
        [&all["truncated"], &all["is_git_repo"], &all["has_pyproject"]],
        [false, true, true]
    );
    for (glob, paths, truncated) in
        [("*.py", ["a.py"], true), ("b/*.PY", ["b/c.py"], false), ("!*.py", ["b"], true)]
    {
        let some =
            json!({ "action": "list_files", "pack": "Pack", "glob": glob, "max_entries": 1 });
        let some = comfy.query(some);
        assert_eq!(column(&some["entries"], "path"), json!(paths));
        assert_eq!(some["truncated"], truncated);
    }
}

#[test]
fn every_custom_nodes_folder_is_covered() {
    let comfy = Comfy::with(&[
        ("Pack/a.py", "needle\n"),
        ("single.py", ""),
        ("example.py.txt", ""),
        ("../more_nodes/Extra/a.py", "needle\n"),
        ("../more_nodes/Pack/a.py", "needle\n"),
    ]);
    let hidden = comfy.base.join("more_nodes").join("Pack");
    let packs = comfy.query(json!({ "action": "list_files" }));
    let names = json!(["Pack", "duddy-comfyui", "single.py", "Extra", hidden]);
    assert_eq!(column(&packs["packs"], "name"), names);
    let found = comfy.query(json!({ "action": "search", "query": "needle" }));
    let hidden = hidden.join("a.py");
    assert_eq!(column(&found["matches"], "file"), json!(["Pack/a.py", "Extra/a.py", hidden]));

    comfy.run(&[write("Extra/b.py", "1"), write(hidden.to_str().unwrap(), "2")]);
    let written = ["../more_nodes/Extra/b.py", "../more_nodes/Pack/a.py", "Pack/a.py"];
    assert_eq!(written.map(|path| comfy.get(path)), ["1", "2", "needle\n"]);
}

#[test]
fn a_file_reads_and_searches_the_same_however_it_was_saved() {
    for saved in ["a\nb\nc\n", "a\r\nb\r\nc\r\n", "\u{feff}a\r\nb\nc"] {
        let comfy = Comfy::with(&[("Pack/a.py", saved)]);
        assert_eq!(
            comfy.query(json!({ "action": "read", "path": "Pack/a.py", "line_count": 2 })),
            json!({
                "path": "Pack/a.py", "content": "a\nb\n", "start_line": 1, "end_line": 2,
                "total_lines": 3, "size": saved.len(), "truncated": false,
            })
        );
        let found = comfy.query(json!({ "action": "search", "query": "^[ab]$" }));
        assert_eq!(column(&found["matches"], "text"), json!(["a", "b"]));
    }
}

#[test]
fn a_read_is_bounded_and_says_how_to_go_on() {
    let comfy = Comfy::new();
    comfy.put("Pack/many.py", String::from_iter((1..=2000).map(|n| format!("{n}\n"))));
    comfy.put("Pack/wide.js", "é".repeat(100_000) + "\nend\n");
    let read = |path, extra: Value| {
        let mut args = json!({ "action": "read", "path": path });
        args.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        comfy.query(args)
    };
    assert_eq!(read("Pack/many.py", json!({}))["end_line"], 240);
    assert_eq!(read("Pack/many.py", json!({ "line_count": 5000 }))["end_line"], 800);
    assert_eq!(read("Pack/many.py", json!({ "start_line": 2000 }))["content"], "2000\n");
    assert_eq!(
        read("Pack/many.py", json!({ "start_line": 10, "max_chars": 7 }))["content"],
        "10\n11\n[Truncated after line 11 by max_chars=7. Go on with start_line=12.]"
    );
    let wide = read("Pack/wide.js", json!({ "max_chars": 99_999 }));
    let widths = wide["content"].as_str().unwrap().lines().map(|line| line.chars().count());
    assert_eq!(widths.filter(|width| *width == 1000).count(), 24);
    assert_eq!([&wide["end_line"], &wide["total_lines"]], [1, 2]);
    assert_eq!(wide["truncated"], true);
}

#[test]
fn odd_files_read_with_a_word_on_why() {
    let comfy = Comfy::with(&[("Pack/empty.py", "")]);
    comfy.put("Pack/latin.py", b"caf\xe9\n");
    comfy.put("Pack/wide.py", b"\xff\xfea\0");
    let read = |path| json!({ "action": "read", "path": path });
    assert_eq!(comfy.query(read("Pack/empty.py"))["total_lines"], 0);
    assert_has(comfy.query(read("Pack/latin.py"))["notice"].to_string(), "not UTF-8");
    assert_has(comfy.refusal(read("Pack/wide.py")), "UTF-16");
}

#[test]
fn search_skips_what_is_not_source() {
    let comfy = Comfy::with(&[
        ("../.gitignore", "custom_nodes\n"),
        ("Pack/a.py", "x\nNeedle\n"),
        ("Pack/b.js", &format!("needle{}", "é".repeat(900))),
        ("Pack/.venv/a.py", "needle\n"),
        ("Pack/model.bin", "needle\n\0"),
        ("Pack/big.txt", &"needle\n".repeat(200_000)),
    ]);
    let all = comfy.query(json!({ "action": "search", "query": "needle" }));
    assert_eq!(column(&all["matches"], "file"), json!(["Pack/a.py", "Pack/b.js"]));
    assert_eq!(all["matches"][0], json!({ "file": "Pack/a.py", "line": 2, "text": "Needle" }));
    assert_eq!(all["matches"][1]["text"].as_str().unwrap().chars().count(), 600);
    for (field, value) in [
        ("case_sensitive", json!(true)),
        ("glob", json!("Pack/*.js")),
        ("path", json!("Pack/b.js")),
    ] {
        let found = comfy.query(json!({ "action": "search", "query": "needle", field: value }));
        assert_eq!(column(&found["matches"], "file"), json!(["Pack/b.js"]), "{field}");
    }
}

#[test]
fn a_cut_search_gives_the_first_matches() {
    let comfy = Comfy::new();
    let files = Vec::from_iter((0..400).map(|n| format!("Pack/{:02}/{n:03}.py", n / 20)));
    for file in &files {
        comfy.put(file, "needle\n");
    }
    let found = comfy.query(json!({ "action": "search", "query": "needle", "max_results": 999 }));
    assert_eq!(column(&found["matches"], "file"), json!(files[..100]));
    assert_eq!(found["truncated"], true);
    let exact =
        json!({ "action": "search", "query": "needle", "path": "Pack/00", "max_results": 20 });
    assert_eq!(comfy.query(exact)["truncated"], false);
}

#[test]
fn a_short_pattern_that_compiles_to_gigabytes_is_refused() {
    let comfy = Comfy::with(&[("Pack/a.py", &"a".repeat(100))]);
    let search = |query| json!({ "action": "search", "query": query });
    assert_eq!(comfy.query(search(r"\w{100}"))["matches"][0]["line"], 1);
    assert_has(comfy.refusal(search(r"(\w{1000}){1000}")), "size limit");
}
