//! A plan that waits for Approve, and the tabs that come and go under it.

use duddy::plan::review::{PlanState, Waiting};
use serde_json::{Value, json};

use crate::world::{Peer, World};

/// Another browser tab, whose handles are its own.
fn open(world: &World, file: &str) -> Peer {
    let mut page = world.connect_as("cd34", true);
    let workflow = json!({"handle": "other", "name": "Portrait", "file": file});
    let preferences = json!({"ask_first": true, "pace": "instant"});
    page.say(json!({"type": "hello", "workflow": workflow, "preferences": preferences}));
    page
}

#[tokio::test(start_paused = true)]
async fn it_outlasts_a_slow_reload_and_ends_when_its_tab_stays_away() {
    let world = World::new();
    let mut page = world.connect_as("ab12", true);
    let plan = world.propose(&mut page, 1, "instant").await;
    drop(page);
    assert_eq!(world.after(50, &plan).await.waiting, Some(Waiting::Page));
    let page = world.connect_as("ab12", true);
    let back = world.after(70, &plan).await;
    assert_eq!((back.state, back.waiting), (PlanState::Proposed, None));

    drop(page);
    let _unrelated = open(&world, "id/landscape.json");
    let ended = world.after(61, &plan).await;
    assert_eq!(ended.state, PlanState::Aborted);
    assert!(ended.reject_reason.unwrap().contains("tab was closed"));
}

#[tokio::test(start_paused = true)]
async fn only_a_tab_on_its_workflow_takes_it_over_and_only_once_its_own_is_gone() {
    let world = World::new();
    let mut page = world.connect_as("ab12", true);
    let plan = world.propose(&mut page, 1, "instant").await;
    let old_token = page.told("duddy.plan.proposed").await["data"]["token"].take();
    let mut other = open(&world, "id/portrait.json");
    let take = json!({"type": "take_over", "plan_id": plan});
    assert_eq!(other.told("elsewhere").await["plans"][0]["page_label"], "AI-AB12");
    other.say(take.clone());
    assert_eq!(other.told("error").await["kind"], "forbidden");

    drop(page);
    assert_eq!(world.after(120, &plan).await.state, PlanState::Proposed);
    let mut stranger = world.connect_as("ef56", true);
    let workflow = json!({"handle": "third", "name": "Portrait", "file": "other/portrait.json"});
    let preferences = json!({"ask_first": true, "pace": "instant"});
    stranger.say(json!({"type": "hello", "workflow": workflow, "preferences": preferences}));
    stranger.say(take.clone());
    assert_eq!(stranger.told("error").await["kind"], "forbidden");

    other.say(take);
    let token = other.told("duddy.plan.proposed").await["data"]["token"].take();
    let approve = |token: Value| json!({"type": "approve", "plan_id": plan, "token": token});
    other.say(approve(old_token));
    assert_eq!(other.told("error").await["kind"], "forbidden");
    other.say(approve(token));
    assert_eq!(other.asked("apply").await.1["workflow"], "other");
}
