//! What must hold on Windows too: a portable build's layout, and the program that a client starts.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::world::{COMFY, PACK, World, ok};

#[test]
fn a_client_talks_to_the_program_while_it_is_upgraded_and_uninstalled() {
    let world = World::new();
    let config = "home/.cursor/mcp.json";
    world.write(config, "\u{feff}{\r\n  \"mcpServers\": {}\r\n}\r\n");
    let before = world.tree();
    // A portable build's folder is the one above.
    ok(world.run(&["install", "--comfy", "我的 AI", "--client", "cursor", "--approval", "risky"]));

    let text = std::fs::read_to_string(world.path(config)).unwrap();
    let entry: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap();
    let program = std::path::Path::new(entry["mcpServers"]["duddy"]["command"].as_str().unwrap());
    assert!(program.starts_with(world.path(PACK)), "{}", program.display());
    let mut client = world.command(program);
    let mut client =
        client.arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdin = client.stdin.take().unwrap();
    let mut answers = BufReader::new(client.stdout.take().unwrap()).lines();
    let mut ask = |method: &str, params: Value| {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        writeln!(stdin, "{request}").unwrap();
        serde_json::from_str::<Value>(&answers.next().unwrap().unwrap()).unwrap()["result"].take()
    };
    let about = json!({"name": "a test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about});
    assert_eq!(ask("initialize", hello)["serverInfo"]["name"], "duddy");

    // Windows lets a running program be renamed, but neither written nor deleted.
    std::fs::rename(program, program.with_added_extension("retired")).unwrap();
    std::fs::write(program, "an older program").unwrap();
    assert!(ok(world.install(&["--no-mcp"])).contains("updated"));
    ok(world.run(&["uninstall", "--comfy", COMFY]));
    assert_eq!(world.tree(), before);

    assert_eq!(ask("tools/list", json!({}))["tools"][0]["name"], "duddy_ping");
    drop(stdin);
    assert!(client.wait().unwrap().success());
}
