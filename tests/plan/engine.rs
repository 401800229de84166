//! Time-outs and limits, on a simulated clock. The plans hold only notes, so the other end of the
//! socket needs no canvas.

use std::time::Duration;

use duddy::canvas::problem::ProblemKind;
use duddy::engine::LONGEST_WAIT;
use duddy::engine::store::history::MOST_PLANS;
use duddy::plan::error::ErrorKind;
use duddy::plan::review::{PlanState, Waiting};
use serde_json::json;
use tokio::time::sleep;

use crate::world::{World, results};

#[tokio::test(start_paused = true)]
async fn a_page_times_out_only_without_progress_and_corrects_the_count_when_it_wakes() {
    let world = World::new();
    let mut page = world.connect();
    let plan = world.propose(&mut page, 6, "instant").await;
    let (id, _) = page.asked("apply").await;
    for step in 0..3 {
        assert_eq!(world.after(50, &plan).await.state, PlanState::Applying);
        page.report(id, step..step + 1);
    }
    let asleep = world.after(61, &plan).await;
    assert_eq!((asleep.state, asleep.cursor), (PlanState::Failed, 3));
    assert_eq!(asleep.error_kind, Some(ProblemKind::FrontendTimeout));

    sleep(Duration::from_secs(8 * 3600)).await;
    let (id, _) = page.asked("recall").await;
    page.reply(id, json!({"answer": "recalled", "results": results(0..5), "reloaded": false}));
    let awake = world.after(1, &plan).await;
    assert_eq!((awake.state, awake.cursor, awake.failed_step), (PlanState::Failed, 5, Some(5)));
}

#[tokio::test(start_paused = true)]
async fn after_a_dropped_socket_only_what_was_not_applied_goes_out_again() {
    let world = World::new();
    let mut page = world.connect();
    let plan = world.propose(&mut page, 6, "instant").await;
    let (id, _) = page.asked("apply").await;
    page.report(id, 0..2);
    drop(page);
    assert_eq!(world.after(29, &plan).await.waiting, Some(Waiting::Page));

    let mut page = world.connect();
    let (id, _) = page.asked("recall").await;
    page.reply(id, json!({"answer": "recalled", "results": results(0..4), "reloaded": false}));
    let (id, batch) = page.asked("apply").await;
    assert_eq!((&batch["first"], batch["steps"].as_array().unwrap().len()), (&json!(4), 2));
    page.report(id, 4..6);
    page.reply(id, json!({"answer": "finished"}));
    assert_eq!(world.after(1, &plan).await.state, PlanState::Done);
}

#[tokio::test(start_paused = true)]
async fn a_plan_does_not_hang_on_a_page_that_never_comes_back() {
    let world = World::new();
    let mut page = world.connect();
    let plan = world.propose(&mut page, 2, "instant").await;
    page.asked("apply").await;
    drop(page);
    let ended = world.after(31, &plan).await;
    assert_eq!(
        (ended.state, ended.error_kind),
        (PlanState::Failed, Some(ProblemKind::Interrupted))
    );
}

#[tokio::test(start_paused = true)]
async fn no_call_waits_past_its_limit_and_a_paused_plan_yields_its_turn() {
    let world = World::new();
    let mut page = world.connect();
    let paused = world.propose(&mut page, 2, "step").await;
    let running = world.propose(&mut page, 3, "instant").await;
    assert_eq!(page.asked("apply").await.1["plan_id"], json!(running));

    let began = tokio::time::Instant::now();
    let view = world.engine.follow(&running, Duration::from_secs(600)).await.unwrap();
    assert_eq!((view.brief.state, began.elapsed()), (PlanState::Applying, LONGEST_WAIT));
    assert_eq!(world.after(600, &paused).await.waiting, Some(Waiting::Next));
    assert_eq!(world.after(1200, &paused).await.state, PlanState::Aborted);
}

#[tokio::test(start_paused = true)]
async fn status_follows_a_plan_that_is_approved_ten_minutes_later() {
    let world = World::new();
    let mut page = world.connect_as("ab12", true);
    let plan = world.propose(&mut page, 1, "instant").await;
    let waited = world.engine.follow(&plan, Duration::MAX).await.unwrap();
    assert_eq!(waited.brief.state, PlanState::Proposed);
    assert_eq!(world.after(600, &plan).await.state, PlanState::Proposed);

    let token = page.told("duddy.plan.proposed").await["data"]["token"].take();
    page.say(json!({"type": "approve", "plan_id": plan, "token": token}));
    let (id, _) = page.asked("apply").await;
    page.report(id, 0..1);
    page.reply(id, json!({"answer": "finished"}));
    let done = world.engine.follow(&plan, Duration::MAX).await.unwrap().brief;
    assert_eq!((done.state, done.approved_by.as_deref()), (PlanState::Done, Some("AI-AB12")));
}

#[tokio::test(start_paused = true)]
async fn ask_first_in_one_tab_holds_in_another_and_after_both_have_closed() {
    let world = World::new();
    let asking = world.connect_as("cd34", true);
    let mut other = world.connect();
    other.say(json!({"type": "activate", "page_id": "ab12"}));
    let plan = world.propose(&mut other, 1, "instant").await;
    assert_eq!(world.after(1, &plan).await.state, PlanState::Proposed);
    drop((asking, other));
    assert!(world.engine.asks_first());
}

#[tokio::test(start_paused = true)]
async fn history_keeps_the_latest_plans_and_every_unfinished_one() {
    let world = World::new();
    let mut page = world.connect();
    let unfinished = world.propose(&mut page, 2, "step").await;
    let mut ended = Vec::new();
    for _ in 0..MOST_PLANS {
        let plan = world.propose(&mut page, 1, "step").await;
        ended.push(world.engine.abort(&plan, None).await.unwrap().brief.plan_id);
    }
    assert_eq!(world.engine.health().plans.stored, MOST_PLANS);
    assert_eq!(world.engine.plan(&ended[0]).unwrap_err().kind, ErrorKind::NotFound);
    assert!(world.engine.plan(&ended[1]).is_ok() && world.engine.plan(&unfinished).is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_page_that_missed_the_end_of_a_plan_is_told_when_it_asks() {
    let world = World::new();
    let mut page = world.connect();
    let plan = world.propose(&mut page, 1, "instant").await;
    let (id, _) = page.asked("apply").await;
    page.report(id, 0..1);
    drop(page);
    assert_eq!(world.after(1, &plan).await.state, PlanState::Done);

    let mut page = world.connect();
    page.say(json!({"type": "ask_after", "plan_ids": [plan, "unknown"]}));
    assert_eq!(page.told("review").await["progress"]["state"], "done");
}

#[cfg(unix)]
#[tokio::test]
async fn a_slow_verify_holds_up_only_its_own_pack_and_stops_at_once() {
    use std::os::unix::fs::PermissionsExt;

    use crate::world::{pack_step, write};

    let world = World::with(&[("DUDDY_REQUIRE_APPROVAL", "0")]);
    let python = world.folder.path().join("python");
    std::fs::write(&python, "#!/bin/sh\ntouch began\nexec sleep 170\n").unwrap();
    std::fs::set_permissions(&python, std::fs::Permissions::from_mode(0o755)).unwrap();
    world.put("slow/__init__.py", "");
    let verify = pack_step(json!({"action": "verify", "pack": "slow"}));
    let verifying = world.submit(json!([verify])).await;
    while !world.folder.path().join("began").exists() {
        assert_eq!(world.engine.plan(&verifying).unwrap().brief.error, None);
        sleep(Duration::from_millis(5)).await;
    }

    let same_pack = world.submit(json!([write("slow/a.txt", "a")])).await;
    let other_pack = world.run(json!([write("quick/a.txt", "a")])).await;
    assert_eq!(other_pack.brief.state, PlanState::Done);
    let waiting_for = loop {
        if let Some(other) = world.engine.plan(&same_pack).unwrap().brief.waiting_for {
            break other;
        }
        tokio::task::yield_now().await;
    };
    assert_eq!((waiting_for.plan_id, world.get("slow/a.txt")), (verifying.clone(), None));

    let stopped = world.engine.abort(&verifying, None).await.unwrap().brief;
    assert_eq!((stopped.state, stopped.cursor), (PlanState::Aborted, 0));
    let freed = world.engine.follow(&same_pack, LONGEST_WAIT).await.unwrap().brief;
    assert_eq!((freed.state, freed.waiting_for), (PlanState::Done, None));
}
