//! What large plans cost the page and the disk.

use duddy::plan::error::ErrorKind;
use duddy::plan::proposal::Proposal;
use duddy::plan::review::PlanState;
use serde_json::json;

use crate::world::{World, write};

fn on_disk() -> World {
    World::in_folder(tempfile::tempdir().unwrap(), &[])
}

async fn history_file(world: &World) -> String {
    world.engine.tidy().await;
    let bytes = std::fs::read(world.folder.path().join("history-1.redb")).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

#[tokio::test(start_paused = true)]
async fn a_page_gets_a_large_plans_details_only_when_it_asks() {
    let world = on_disk();
    let mut page = world.connect();
    let plan = world.submit(json!([write("a/large.py", &"long_line = 1\n".repeat(20_000))])).await;
    let outline = page.told("review").await["review"].take();
    assert_eq!((&outline["details"], &outline["step_count"]), (&json!("on_request"), &json!(1)));
    assert!(outline.to_string().len() < 1000);
    page.say(json!({"type": "show_plan", "plan_id": plan}));
    let whole = page.told("details").await["review"].take();
    assert_eq!(whole["details"], "whole");
    assert_eq!(whole["changes"].to_string().matches("+long_line").count(), 20_000);
}

#[tokio::test(start_paused = true)]
async fn a_plan_that_never_applied_leaves_no_file_contents_and_gives_its_room_back() {
    let world = on_disk();
    let mut page = world.connect();
    let kept = world.submit(json!([write("a/kept.py", "applied\n")])).await;
    page.approve_if_asked(&world, &kept).await;
    let small = world.submit(json!([write("a/small.py", "never_written\n")])).await;
    let large = world.submit(json!([write("a/large.py", &"never_written\n".repeat(60_000))])).await;
    assert!(history_file(&world).await.len() > 3 << 20);

    for plan in [&large, &small] {
        world.engine.abort(plan, None).await.unwrap();
    }
    let file = history_file(&world).await;
    assert!(file.len() < 1 << 20 && !file.contains("never_written"), "{} bytes", file.len());
    assert_eq!(world.engine.plan(&small).unwrap().changes[0].text, "Create a/small.py");
    assert_eq!(world.engine.plan(&large).unwrap().brief.step_count, 1);

    let undo = world.submit(json!([{"kind": "rollback", "args": {"plan_id": kept}}])).await;
    page.approve_if_asked(&world, &undo).await;
    assert_eq!((world.get("a/kept.py"), world.engine.health().notice), (None, None));
}

#[tokio::test(start_paused = true)]
async fn history_holds_no_more_than_its_room() {
    let world = World::with(&[("DUDDY_REQUIRE_APPROVAL", "code")]);
    let megabyte = |n: usize| write(&format!("a/{n}.py"), &format!("{}\n", "x".repeat(1 << 20)));
    let mut plans = Vec::new();
    for n in 0..6 {
        plans.push(world.run(json!([megabyte(n)])).await.brief.plan_id);
        world.engine.tidy().await;
    }
    let is_kept = plans.iter().map(|plan| world.engine.plan(plan).is_ok());
    assert_eq!(Vec::from_iter(is_kept), [false, false, false, true, true, true]);

    let paused = async |n| {
        let plan = json!({"title": "Paused", "pace": "step", "steps": [megabyte(n)]});
        world.engine.propose(Proposal::parse(plan).unwrap(), &world.engine.settings.policy).await
    };
    let first = paused(6).await.unwrap().brief.plan_id;
    paused(7).await.unwrap();
    paused(8).await.unwrap();
    assert_eq!(paused(9).await.unwrap_err().kind, ErrorKind::TooMany);
    world.engine.ask_for_step(&first, None).unwrap();
    assert_eq!(world.after(1, &first).await.state, PlanState::Done);
}
