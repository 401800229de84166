//! "Allow this pack for an hour".

use std::time::Duration;

use duddy::plan::allowance::Allowances;
use duddy::plan::id::PlanId;
use duddy::plan::proposal::parse_steps;
use duddy::plan::review::PlanState;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::world::{Peer, World, pack_step, write};

fn verify(pack: &str) -> Value {
    pack_step(json!({"action": "verify", "pack": pack}))
}

async fn waits(world: &World, steps: Value) -> bool {
    let steps = parse_steps(steps).unwrap();
    let found = world.engine.precheck(&steps, &world.engine.settings.policy).await.unwrap();
    assert_eq!(found.problems.len(), 0);
    found.waits
}

/// Answers the plan that was proposed last.
async fn click(page: &mut Peer, plan: &PlanId, allow_pack: bool) {
    let mut offer = page.told("duddy.plan.proposed").await;
    while offer["data"]["plan_id"] != json!(plan) {
        offer = page.told("duddy.plan.proposed").await;
    }
    let token = offer["data"]["token"].take();
    page.say(json!({"type": "approve", "plan_id": plan, "token": token, "allow_pack": allow_pack}));
}

async fn allowing_mine(setting: &str) -> (World, Peer) {
    let world = World::with(&[("DUDDY_REQUIRE_APPROVAL", setting)]);
    world.put("theirs/a.py", "");
    let mut page = world.connect();
    let plan = world.submit(json!([write("mine/a.py", "1\n")])).await;
    page.say(json!({"type": "approve", "plan_id": plan, "token": "a guess", "allow_pack": true}));
    assert!(waits(&world, json!([write("mine/b.py", "")])).await);
    click(&mut page, &plan, true).await;
    assert_eq!(world.after(1, &plan).await.state, PlanState::Done);
    (world, page)
}

#[tokio::test(start_paused = true)]
async fn it_covers_one_packs_writes_its_verify_and_the_restart() {
    let restart = json!({"kind": "restart"});
    for setting in ["auto", "risky", "manual"] {
        let (world, mut page) = allowing_mine(setting).await;
        assert!(!waits(&world, json!([write("mine/a.py", "2\n"), verify("mine"), restart])).await);
        // Where the disk ignores letter case, this is the same pack.
        let namesake = (!world.path("Mine").exists()).then(|| write("Mine/a.py", ""));
        for other in [write("theirs/a.py", "1\n"), verify("theirs")].into_iter().chain(namesake) {
            assert!(waits(&world, json!([write("mine/a.py", "2\n"), other])).await, "{other}");
        }

        let theirs = world.submit(json!([write("theirs/a.py", "1\n")])).await;
        click(&mut page, &theirs, false).await;
        world.after(1, &theirs).await;
        assert!(waits(&world, json!([restart])).await, "it would run the other pack's new code");
        assert!(!waits(&world, json!([verify("mine")])).await);
    }
}

#[tokio::test(start_paused = true)]
async fn where_writes_are_free_it_does_not_let_another_packs_code_run() {
    let world = World::with(&[("DUDDY_REQUIRE_APPROVAL", "code")]);
    world.put("mine/a.py", "");
    let mut page = world.connect();
    click(&mut page, &world.submit(json!([verify("mine")])).await, true).await;
    assert!(!waits(&world, json!([{"kind": "restart"}])).await);
    assert!(waits(&world, json!([write("theirs/a.py", ""), {"kind": "restart"}])).await);
}

#[tokio::test(start_paused = true)]
async fn taking_it_back_stops_a_plan_that_leans_on_it() {
    let (world, mut page) = allowing_mine("auto").await;
    let preferences = json!({"ask_first": false, "pace": "step"});
    page.say(
        json!({"type": "hello", "workflow": crate::world::workflow(), "preferences": preferences}),
    );
    let paused = world.submit(json!([write("mine/a.py", "2\n")])).await;
    page.say(json!({"type": "disallow", "pack": "mine"}));
    page.say(json!({"type": "next", "plan_id": paused}));
    let error = world.after(1, &paused).await.error.unwrap();
    assert!(error.contains("no longer allows mine"), "{error}");
    assert_eq!(world.get("mine/a.py").unwrap(), "1\n");
}

#[test]
fn it_lasts_an_hour_whatever_the_clock_does() {
    let (mut allowances, start) = (Allowances::default(), Timestamp::UNIX_EPOCH);
    let minutes = |count: u64| start + Duration::from_secs(60 * count);
    allowances.grant("mine".into(), minutes(10));
    let allowed = [9, 10, 69, 70].map(|at| allowances.allow("mine", minutes(at)));
    assert_eq!(allowed, [false, true, true, false]);
}
