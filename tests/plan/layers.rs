//! What the engine's files may use.

use std::path::{Path, PathBuf};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

/// Each file under `folder`, with its module's path from the engine down.
fn modules(folder: &Path, path: &[String]) -> Vec<(Vec<String>, PathBuf)> {
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let below = |file: PathBuf| {
        let name = file.file_stem().unwrap().to_string_lossy().into_owned();
        let path = Vec::from_iter(path.iter().cloned().chain((name != "mod").then_some(name)));
        if file.is_dir() { modules(&file, &path) } else { vec![(path, file)] }
    };
    files.flat_map(below).collect()
}

/// What a line imports from the engine.
fn import(line: &str, module: &[String]) -> Option<Vec<String>> {
    let starts = [
        ("use crate::engine::", &module[..0]),
        ("use super::", &module[..module.len().saturating_sub(1)]),
        ("use self::", module),
    ];
    starts.into_iter().find_map(|(prefix, start)| {
        let rest = line.strip_prefix(prefix)?.trim_end_matches(';').split("::");
        Some(start.iter().cloned().chain(rest.map(str::to_owned)).collect())
    })
}

#[test]
fn no_file_of_the_engine_imports_one_that_imports_it() {
    let all = modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/engine"), &[]);
    let mut graph = DiGraph::<_, ()>::new();
    let nodes = Vec::from_iter(all.iter().map(|(path, _)| graph.add_node(path.join("::"))));
    for (from, (module, file)) in all.iter().enumerate() {
        let text = std::fs::read_to_string(file).unwrap();
        for name in text.lines().filter_map(|line| import(line, module)) {
            let holders = (0..all.len()).filter(|it| name.starts_with(&all[*it].0));
            // A file may use what the folders around it declare, such as `Engine`.
            let to = holders
                .max_by_key(|it| all[*it].0.len())
                .filter(|it| !module.starts_with(&all[*it].0));
            to.map(|to| graph.add_edge(nodes[from], nodes[to], ()));
        }
    }
    assert!(graph.edge_count() > all.len());
    for group in kosaraju_scc(&graph) {
        assert_eq!(group.len(), 1, "{:?}", Vec::from_iter(group.iter().map(|it| &graph[*it])));
    }
}

/// The person can choose another mode while the server runs, and only `Engine::policy` has it.
#[test]
fn no_file_of_the_engine_judges_by_the_policy_of_the_start() {
    let all = modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/engine"), &[]);
    for (module, file) in all.iter().filter(|(module, _)| module.join("::") != "standing") {
        let text = std::fs::read_to_string(file).unwrap();
        assert!(!text.contains(".settings.policy"), "{module:?}");
    }
}
