use std::time::Duration;

use duddy::plan::error::Result;
use duddy::settings::{FILE_NAME, Settings};

use crate::variables;

fn load(file: impl AsRef<[u8]>, environment: &[(&str, &str)]) -> Result<Settings> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(FILE_NAME), file).unwrap();
    Settings::load(folder.path(), variables(environment))
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    for file in [
        "DUDDY_REQUIRE_APPROVAL = \"1\"\nDUDDY_PLAN_TTL = \"60\"\n",
        "\u{feff}# 设置\r\nDUDDY_REQUIRE_APPROVAL = true # ask\r\n\r\nDUDDY_PLAN_TTL = 60",
        "require_approval = 'Manual'\nduddy_plan_ttl = 60\nCOMFY_URL = 'http://127.0.0.1:1'",
    ] {
        let settings = load(file, &[]).unwrap();
        assert_eq!(settings.policy.approval().mode(), "manual", "{file}");
        assert_eq!(settings.plan_ttl, Duration::from_secs(60), "{file}");
    }
}

#[test]
fn the_environment_wins_unless_it_is_blank() {
    let approval = |value| {
        let settings = load("DUDDY_REQUIRE_APPROVAL = 1", &[("DUDDY_REQUIRE_APPROVAL", value)]);
        settings.unwrap().policy.approval().mode()
    };
    assert_eq!(approval("risky"), "risky");
    assert_eq!(approval("code,spend"), "auto");
    assert_eq!(approval(""), "manual");
}

#[test]
fn with_no_file_the_defaults_hold() {
    let folder = tempfile::tempdir().unwrap();
    let settings = Settings::load(folder.path(), variables(&[])).unwrap();
    assert_eq!(settings.policy.approval().mode(), "auto");
    assert_eq!(settings.plan_ttl, Duration::from_secs(1800));
    assert!(settings.trust_local && settings.keep_history && !settings.git_writes);
}

#[test]
fn what_cannot_be_read_stops_duddy_and_is_named() {
    let cases: [(&[u8], &str); 8] = [
        (b"DUDDY_REQUIRE_APROVAL = 1", "\"DUDDY_REQUIRE_APROVAL\" is not a setting"),
        (b"[duddy]\nDUDDY_REQUIRE_APPROVAL = 1", "\"duddy\" is not a setting"),
        (b"DUDDY_REQUIRE_APPROVAL = yes", "line 1"),
        (b"require_approval = 1\nDUDDY_REQUIRE_APPROVAL = 0", "is set twice"),
        (b"DUDDY_PLAN_TTL = 0", "DUDDY_PLAN_TTL holds \"0\""),
        (b"DUDDY_TRUST_LOCAL = 'no way'", "DUDDY_TRUST_LOCAL holds"),
        (b"COMFYUI_MCP_TOOL_ACTION_ALLOW = []", "COMFYUI_MCP_TOOL_ACTION_ALLOW holds"),
        (b"\xff\xfeD\0", "Save it as UTF-8"),
    ];
    for (file, expected) in cases {
        let error = load(file, &[]).unwrap_err();
        assert!(error.message.contains(expected), "{error} lacks {expected}");
    }
}
