//! Reports, commits and pushes, with the real git.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use duddy::canvas::problem::ProblemKind;
use duddy::packs::{Packs, Request};
use serde_json::{Value, json};

use crate::fixture::{Comfy, assert_has, git, patch, write};

/// A pack with no commit yet, whose origin is a bare repository.
fn unborn() -> Comfy {
    let comfy = Comfy::with(&[("Pack/a.py", "a\n"), ("Pack/b.py", "b\n")]);
    git(&comfy.base, "init -q --template= --bare -b main remote.git");
    for args in [
        "init -q --template= -b main",
        "config user.name Author",
        "config user.email author@example.invalid",
        "config commit.gpgSign false",
        "remote add origin ../../remote.git",
    ] {
        person(&comfy, args);
    }
    comfy
}

fn repository() -> Comfy {
    let comfy = unborn();
    for args in ["add -A", "commit -qm first", "push -q origin main"] {
        person(&comfy, args);
    }
    comfy
}

fn person(comfy: &Comfy, args: &str) -> String {
    git(&comfy.path("Pack"), args)
}

fn call(action: &str) -> Value {
    json!({ "action": "git", "pack": "Pack", "git_action": action, "message": "Fix it\n\n# why" })
}

fn commit_of(paths: &[&str]) -> Value {
    let mut commit = call("commit");
    commit["paths"] = json!(paths);
    commit
}

#[test]
fn one_plan_edits_commits_and_pushes_what_it_showed() {
    let comfy = repository();
    comfy.put("Pack/mine.py", "mine\n");
    comfy.put("Pack/debug.log", "noise\n");
    let steps = comfy.prepare(&[
        write("Pack/.gitignore", "*.log\n"),
        write("Pack/sub/new.log", "noise\n"),
        write("Pack/a.py", "A\n"),
        patch("--- a/Pack/b.py\n+++ /dev/null\n"),
        call("commit"),
        write("Pack/a.py", "again\n"),
        call("commit"),
        call("push"),
    ]);
    let steps = steps.unwrap();
    let shown = |index: usize| json!(steps[index].changes()[0]);
    assert_eq!(shown(7)["commits"], json!(["(new) Fix it", "(new) Fix it"]));
    assert_eq!(shown(7)["remote"], "origin/main (../../remote.git)");
    assert!(steps[4].is_irreversible() && steps[7].is_irreversible());

    comfy.apply(&steps);
    let remote = |args| git(&comfy.path("../remote.git"), args);
    assert_eq!(shown(4)["diff"], remote("diff-tree -p main~2 main~1"));
    assert_eq!(shown(6)["diff"], remote("diff-tree -p main~1 main"));
    assert_eq!(remote("ls-tree -r --name-only main"), ".gitignore\na.py\nmine.py\n");
    assert_eq!(remote("log -1 --format=%B main"), "Fix it\n\n# why\n\n");
    assert_eq!(person(&comfy, "status --porcelain"), "");
    assert_has(comfy.refusal(call("commit")), "nothing to commit");
}

#[test]
fn the_first_commit_and_push_work() {
    let comfy = unborn();
    assert_has(comfy.refusal(call("push")), "no commit to push");
    assert_eq!(comfy.query(call("diff"))["success"], true);
    assert_eq!(comfy.run(&[call("commit"), call("push")])["success"], true);
    assert_eq!(git(&comfy.path("../remote.git"), "show main:a.py"), "a\n");
}

#[test]
fn reports_are_plain_and_bounded() {
    let comfy = repository();
    person(&comfy, "config color.ui always");
    comfy.put("Pack/a.py", "A\n");
    assert_eq!(comfy.query(call("status"))["stdout"], "## main\n M a.py\n");
    assert_has(comfy.query(call("diff"))["stdout"].as_str().unwrap(), "\n-a\n+A\n");
    assert_has(comfy.query(call("log"))["stdout"].to_string(), "Author: first");
    let cut = json!({ "action": "git", "pack": "Pack", "git_action": "diff", "max_chars": 4 });
    assert_has(comfy.query(cut)["stdout"].as_str().unwrap(), "diff\n[Truncated");
}

#[test]
fn a_pack_inside_comfyuis_repository_is_not_a_repository() {
    let comfy = Comfy::with(&[("Pack/a.py", "a\n")]);
    git(&comfy.base, "init -q --template=");
    for action in ["status", "diff", "log", "commit", "push"] {
        assert_has(comfy.refusal(call(action)), "Pack is not a repository");
    }
    std::fs::create_dir(comfy.path("Pack/.git")).unwrap();
    assert_has(comfy.refusal(call("commit")), "not a git repository");
}

#[test]
fn git_writes_are_off_unless_allowed() {
    let comfy = repository();
    comfy.put("Pack/a.py", "A\n");
    let packs = Packs::new(&comfy.facts, false);
    for action in ["commit", "push"] {
        let error = packs.draft().prepare(Request::parse(&call(action)).unwrap()).unwrap_err();
        assert_eq!(error.to_json()["error"], "DISABLED_BY_CONFIG");
        assert_eq!(error.to_json()["required_flag"], "COMFYUI_MCP_ALLOW_GIT_WRITES=1");
        let prepared_while_on = comfy.prepare(&[call(action)]).unwrap();
        assert_has(
            packs.apply(&prepared_while_on[0], &Default::default()).unwrap_err().failure.message,
            "turned off",
        );
    }
    assert!(packs.query(&Request::parse(&call("status")).unwrap()).is_ok());
}

#[test]
fn only_the_given_paths_are_committed_and_a_dash_is_text() {
    let comfy = repository();
    for file in ["--all", "[a].py", "a.py", "b.py", "sub/c.py"] {
        comfy.put(&format!("Pack/{file}"), "new\n");
    }
    person(&comfy, "add b.py");
    let mut commit = commit_of(&["--all", "[a].py", "Pack\\sub"]);
    commit["message"] = json!("--amend");
    comfy.run(&[commit]);
    assert_eq!(person(&comfy, "log --format=%s"), "--amend\nfirst\n");
    assert_eq!(person(&comfy, "show --format= --name-only"), "--all\n[a].py\nsub/c.py\n");
    assert_eq!(person(&comfy, "status --porcelain"), " M a.py\nM  b.py\n");
}

#[test]
fn a_commit_or_push_that_is_no_longer_the_one_shown_is_stale() {
    for (action, meanwhile) in [
        ("commit", "checkout -q a.py"),
        ("commit", "commit -qam mine"),
        ("commit", "switch -qc other"),
        ("push", "commit -qam mine"),
        ("push", "commit -q --amend -m reworded"),
        ("push", "remote set-url origin ../../elsewhere.git"),
    ] {
        let comfy = repository();
        comfy.put("Pack/a.py", "A\n");
        let steps = comfy.prepare(&[call(action)]).unwrap();
        person(&comfy, meanwhile);
        let before = comfy.snapshot();
        assert_eq!(comfy.packs.check(&[&steps[0]]).unwrap_err().kind, ProblemKind::Stale);
        assert_eq!(
            comfy.packs.apply(&steps[0], &Default::default()).unwrap_err().failure.kind,
            ProblemKind::Stale
        );
        assert_eq!(comfy.snapshot(), before, "{action} after {meanwhile}");
    }
}

#[test]
fn a_file_that_was_not_shown_is_left_out() {
    let comfy = repository();
    let steps = comfy.prepare(&[write("Pack/a.py", "A\n"), call("commit")]).unwrap();
    comfy.put("Pack/b.py", "later\n");
    comfy.apply(&steps);
    assert_eq!(person(&comfy, "status --porcelain"), " M b.py\n");
}

#[test]
fn attributes_cannot_hide_a_diff() {
    let comfy = repository();
    comfy.put("Pack/.gitattributes", "* -diff\n");
    let steps = comfy.prepare(&[write("Pack/a.py", "A\n"), call("commit")]).unwrap();
    assert_has(json!(steps[1].changes())[0]["diff"].as_str().unwrap(), "\n-a\n+A\n");
}

#[test]
fn line_end_conversion_is_honoured() {
    let comfy = repository();
    person(&comfy, "config core.autocrlf true");
    comfy.put("Pack/a.py", "a\r\n");
    comfy.run(&[write("Pack/a.py", "a\nb\n"), call("commit")]);
    assert_eq!(comfy.get("Pack/a.py"), "a\r\nb\r\n");
    assert_eq!(person(&comfy, "show HEAD:a.py"), "a\nb\n");
}

#[test]
fn no_hook_filter_or_helper_program_runs() {
    let comfy = repository();
    let mark = comfy.path("../ran");
    let hooks = "pre-commit prepare-commit-msg commit-msg post-commit pre-push post-index-change \
                 reference-transaction helper";
    for hook in hooks.split_whitespace().map(|name| format!("Pack/.git/hooks/{name}")) {
        comfy.put(&hook, format!("#!/bin/sh\necho $0 >> '{}'\n", mark.display()));
        std::fs::set_permissions(comfy.path(&hook), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let helper = comfy.path("Pack/.git/hooks/helper");
    let keys = "core.fsmonitor diff.external diff.x.textconv diff.x.command filter.x.clean \
                filter.x.smudge gpg.program core.editor";
    for key in keys.split_whitespace() {
        person(&comfy, &format!("config {key} {}", helper.display()));
    }
    // Git reads these from 2.54 on.
    for (name, event) in [("lint", "pre-commit"), ("a=b", "post-commit"), ("x.y", "pre-push")] {
        person(&comfy, &format!("config hook.{name}.event {event}"));
        person(&comfy, &format!("config hook.{name}.command {}", helper.display()));
    }
    person(&comfy, "config commit.gpgSign true");
    comfy.put("Pack/.gitattributes", "* diff=x\nb.py filter=x\n");
    comfy.put("Pack/a.py", "A\n");
    comfy.put("Pack/b.py", "B\n");

    for report in ["status", "diff", "log"] {
        assert_eq!(comfy.query(call(report))["success"], true);
    }
    assert_has(comfy.refusal(call("commit")), "b.py needs the git filter `x`");
    comfy.run(&[commit_of(&["a.py"]), call("push")]);
    assert!(!mark.exists(), "{} ran", comfy.get("../ran"));

    person(&comfy, "-c commit.gpgSign=false commit -qam mine");
    assert_has(comfy.get("../ran"), "pre-commit");
    assert_has(comfy.refusal(call("push")), "b.py needs the git filter `x`");
}

#[test]
fn a_push_that_needs_a_password_fails_without_asking() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in server.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let reply = "HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"git\"\r\n\
                         Content-Length: 0\r\nConnection: close\r\n\r\n";
            stream.write_all(reply.as_bytes()).ok();
        }
    });
    let comfy = repository();
    person(&comfy, "config core.askPass echo");
    person(&comfy, "config credential.helper ");
    person(&comfy, "config remote.origin.proxy ");
    for (login, why) in
        [("", "unable to get password|prompts disabled"), ("me:hunter2@", "Authentication failed")]
    {
        person(&comfy, &format!("remote set-url origin http://{login}{address}/pack.git"));
        let steps = comfy.prepare(&[call("push")]).unwrap();
        let error = comfy.packs.apply(&steps[0], &Default::default()).unwrap_err();
        assert!(why.split('|').any(|why| error.failure.message.contains(why)), "{error:?}");
        assert!(!format!("{steps:?} {error:?}").contains("hunter2"));
    }
}

#[test]
fn states_that_need_the_person_are_named() {
    let comfy = repository();
    comfy.put("Pack/a.py", "A\n");
    person(&comfy, "remote remove origin");
    assert_has(comfy.refusal(call("push")), "has no remote");
    person(&comfy, "switch -q --detach");
    assert_has(comfy.refusal(call("commit")), "on no branch");
    comfy.put("Pack/.git/MERGE_HEAD", "");
    assert_has(comfy.refusal(call("commit")), "middle of a merge");
}

#[test]
fn the_diff_has_all_that_a_commit_takes() {
    let comfy = repository();
    for (path, text) in
        [("new.py", "new\n"), ("a.py", "A\n"), (".gitignore", "*.log\n"), ("x.log", "")]
    {
        comfy.put(&format!("Pack/{path}"), text);
    }
    let diff = comfy.query(call("diff"))["stdout"].take();
    assert_has(diff.as_str().unwrap(), "+++ b/new.py\n@@ -0,0 +1 @@\n+new\n");
    assert_eq!(json!(comfy.prepare(&[call("commit")]).unwrap()[0].changes())[0]["diff"], diff);
}
