use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use insta::assert_snapshot;

use crate::world::{COMFY, DUDDY, World, ok};

const CURSOR: &str = "home/.cursor/mcp.json";

/// One config for each client, as people and programs leave them.
const CONFIGS: [(&str, &str); 10] = [
    ("home/.config/Claude/claude_desktop_config.json", ""),
    (
        "home/.claude.json",
        "{\n  \"numStartups\": 3,\n  \"projects\": {\"/a\": {\"mcpServers\": {}}}\n}",
    ),
    (
        CURSOR,
        "\u{feff}{\r\n    \"mcpServers\": {\r\n        \"z\": {\"command\": \"z\"}\r\n    }\r\n}\r\n",
    ),
    (
        "home/.config/Code/User/mcp.json",
        "{\n\t// 我的服务器\n\t\"servers\": {\n\t\t\"z\": {\"url\": \"http://z\"}, // last\n\t},\n\t\"inputs\": [],\n}\n",
    ),
    (
        "home/.codex/config.toml",
        "\u{feff}model = \"m\" # why\r\n\r\n[mcp_servers.z]\r\ncommand = 'z'\r\n",
    ),
    ("home/.config/opencode/opencode.jsonc", "{\n  /* mine */\n  \"theme\": \"dark\"\n}\n"),
    ("home/.workbuddy/mcp.json", "{\"mcpServers\": {}}"),
    (
        "home/.hermes/config.yaml",
        "# Hermes\r\nmcp_servers:\r\n  z:\r\n    command: z # last\r\nmodel: m\r\n",
    ),
    ("home/.gemini/settings.json", "{\n  \"ui\": {\"theme\": \"Dracula\"} // mine\n}\n"),
    ("home/.lmstudio/mcp.json", "{\n  \"mcpServers\": {}\n}"),
];

#[test]
fn every_client_is_registered_once_and_left_as_it_was() {
    let world = World::new();
    for (name, text) in CONFIGS {
        world.write(name, text);
    }
    let before = world.tree();
    let mut seen = world.install(&["--dry-run", "--approval", "manual"]);
    assert_eq!(world.tree(), before);

    seen += &world.install(&["--approval", "manual"]);
    let mut configs = String::new();
    for (name, original) in CONFIGS {
        assert_eq!(world.read(&format!("{name}.duddy-backup")), original);
        let text = world.read(name);
        assert_eq!(text.starts_with('\u{feff}'), original.starts_with('\u{feff}'));
        let crlf = if original.contains('\r') { text.lines().count() } else { 0 };
        assert_eq!(text.matches("\r\n").count(), crlf, "{name}");
        configs += &format!("==== {name}\n{}\n", text.replace(['\r', '\u{feff}'], ""));
    }
    assert_snapshot!("configs", configs);
    assert!(
        world.read("home/.claude/skills/duddy-comfyui/SKILL.md").contains("name: duddy-comfyui")
    );

    let installed = world.tree();
    seen += &world.install(&["--approval", "manual"]);
    ok(world.run(&["uninstall", "--dry-run"]));
    assert_eq!(world.tree(), installed);

    seen += &world.run(&["uninstall"]);
    assert_eq!(world.tree(), before);
    assert_snapshot!(seen);
}

#[test]
fn a_named_client_need_not_exist_and_can_be_left_alone() {
    let world = World::new();
    world.make_dir("home/.cursor");
    let before = world.tree();
    ok(world.install(&["--client", "codex"]));
    let with_codex = world.tree();
    assert!(!world.path(CURSOR).exists());

    ok(world.install(&["--client", "VSCode", "--client", "hermes"]));
    assert!(world.read("home/.hermes/config.yaml").contains("duddy:"));
    ok(world.run(&["uninstall", "--client", "vscode,hermes"]));
    assert_eq!(world.tree(), with_codex);
    ok(world.run(&["uninstall"]));
    assert_eq!(world.tree(), before);
}

#[test]
fn a_clients_own_variable_moves_its_files() {
    let world = World::new();
    let mut command = world.command(DUDDY);
    for variable in ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "HERMES_HOME"] {
        world.make_dir(variable);
        command.env(variable, world.path(variable));
    }
    assert_snapshot!(world.transcript(command.args(["install", "--comfy", COMFY, "--dry-run"])));
}

#[test]
fn a_config_that_cannot_be_edited_is_left_alone_with_the_lines_to_add() {
    let world = World::new();
    let utf16: Vec<u8> = "\u{feff}{}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let broken: [(&str, &[u8]); 4] = [
        (CURSOR, b"{\n  \"mcpServers\": {\n"),
        ("home/.workbuddy/mcp.json", &utf16),
        ("home/.codex/config.toml", b"path = \"C:\\Users\"\n"),
        ("home/.hermes/config.yaml", b"model: m\n"),
    ];
    for (name, bytes) in broken {
        world.write(name, bytes);
    }
    fs::set_permissions(world.path("home/.hermes/config.yaml"), Permissions::from_mode(0o444))
        .unwrap();
    world.write("home/.claude.json", "{}");
    let before = world.tree();

    assert_snapshot!(world.install(&[]));
    for (name, bytes) in broken {
        assert_eq!(fs::read(world.path(name)).unwrap(), bytes);
    }
    ok(world.run(&["uninstall"]));
    assert_eq!(world.tree(), before);
}

#[test]
fn another_duddy_entry_or_skill_is_only_replaced_by_force_and_comes_back() {
    let world = World::new();
    world.write(CURSOR, "{\"mcpServers\": {\n  \"duddy\": {\"command\": \"node\" /* old */}\n}}\n");
    world.write("home/.cursor/skills/duddy-comfyui/SKILL.md", "the old skill");
    let before = world.tree();

    let mut seen = world.install(&[]);
    seen += &world.install(&["--force"]);
    assert!(!world.read(CURSOR).contains("\"node\""));
    seen += &world.run(&["uninstall"]);
    assert_eq!(world.tree(), before);
    assert_snapshot!(seen);
}

#[test]
fn what_the_user_changes_survives_an_upgrade_and_an_uninstall() {
    let world = World::new();
    world.make_dir("home/.cursor");
    ok(world.install(&[]));
    world.replace(
        CURSOR,
        "\"env\": {",
        "\"env\": {\n        \"DUDDY_STEP_ALLOW\": \"note\", // careful",
    );
    world.replace(
        CURSOR,
        "\"mcpServers\": {",
        "\"mcpServers\": {\n    \"new\": {\"command\": \"new\"},",
    );
    world.write("home/.cursor/skills/duddy-comfyui/SKILL.md", "my rules");
    let edited = world.read(CURSOR);

    world.make_dir("second/custom_nodes");
    ok(world.run(&["install", "--comfy", "second"]));
    assert_eq!(world.read(CURSOR), edited.replace(COMFY, "second"));
    assert_eq!(world.read(&format!("{CURSOR}.duddy-previous")), edited);

    // The client now uses the second ComfyUI, and keeps it.
    ok(world.run(&["uninstall", "--comfy", COMFY]));
    assert_eq!(world.read(CURSOR), edited.replace(COMFY, "second"));
    assert!(world.path("home/.cursor/skills/duddy-comfyui/SKILL.md").exists());

    // Deleting ComfyUI first strands nothing.
    fs::remove_dir_all(world.path("second")).unwrap();
    ok(world.run(&["uninstall"]));
    assert_eq!(
        world.read(CURSOR),
        "{\n  \"mcpServers\": {\n    \"new\": {\"command\": \"new\"}\n  }\n}\n"
    );
    assert_eq!(world.read("home/.cursor/skills/duddy-comfyui/SKILL.md.edited"), "my rules");
}

#[test]
fn links_stay_links_and_private_files_stay_private() {
    let world = World::new();
    world.write("dotfiles/claude.json", "{\"token\": \"secret\"}\n");
    fs::set_permissions(world.path("dotfiles/claude.json"), Permissions::from_mode(0o600)).unwrap();
    symlink(world.path("dotfiles/claude.json"), world.path("home/.claude.json")).unwrap();
    world.make_dir("home/.claude/skills");
    world.make_dir("home/.cursor");
    symlink(world.path("home/.claude/skills"), world.path("home/.cursor/skills")).unwrap();
    let before = world.tree();

    ok(world.install(&[]));
    assert!(world.path("home/.claude.json").is_symlink());
    assert!(world.read("dotfiles/claude.json").contains("duddy-comfyui"));
    for name in ["dotfiles/claude.json", "home/.claude.json.duddy-backup"] {
        assert_eq!(world.path(name).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    ok(world.run(&["uninstall"]));
    assert_eq!(world.tree(), before);
}

#[test]
fn a_replaced_entry_comes_back_even_if_duddys_was_removed_by_hand() {
    let world = World::new();
    world.write(CURSOR, r#"{"mcpServers": {"duddy": {"command": "node"}}}"#);
    ok(world.install(&["--force"]));
    world.write(CURSOR, r#"{"mcpServers": {}}"#);
    ok(world.run(&["uninstall"]));
    assert!(world.read(CURSOR).contains("\"node\""));
}
