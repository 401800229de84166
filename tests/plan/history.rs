//! What a server finds of the one before it.

use std::path::Path;

use duddy::plan::review::PlanState::{Done, Expired, Failed};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Builder;

use crate::world::{World, pack_step, write};

/// One life of a server. Ending the runtime ends all that holds the history's file.
fn serve<T>(folder: TempDir, life: impl AsyncFnOnce(&World) -> T) -> (TempDir, T) {
    let runtime = Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let world = World::in_folder(folder, &[("DUDDY_REQUIRE_APPROVAL", "auto")]);
        let outcome = life(&world).await;
        world.engine.close().await;
        (world.folder, outcome)
    })
}

/// The writes that the toast shows beside a request to verify a pack.
async fn shown_before_verifying(world: &World, pack: &str) -> Value {
    let mut page = world.connect();
    world.submit(json!([pack_step(json!({"action": "verify", "pack": pack}))])).await;
    loop {
        let mut what = page.told("review").await["review"]["changes"][0]["what"].take();
        if what["pack"] == pack {
            return what["writes"].take();
        }
    }
}

#[test]
fn a_history_of_format_1_opens_whole_and_its_write_can_be_undone() {
    let folder = tempfile::tempdir().unwrap();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/history-1.redb");
    std::fs::copy(fixture, folder.path().join("history-1.redb")).unwrap();
    let (folder, plans) = serve(folder, async |world| {
        world.put("fixture/nodes.py", "value = 2\r\n");
        world.after(1, &world.engine.plans(0, 1).0[0].plan_id).await;
        assert_eq!(world.engine.health().notice, None);
        world.engine.plans(0, 10).0
    });
    let found = plans.iter().map(|it| (it.title.as_str(), it.state, it.cursor, it.can_undo));
    assert_eq!(
        found.collect::<Vec<_>>(),
        [
            ("Waiting", Expired, 0, false),
            ("Paused", Failed, 1, true),
            ("Files", Done, 1, true),
            ("Failing", Failed, 2, false),
            ("Text to image", Done, 16, true),
        ]
    );

    serve(folder, async |world| {
        let views = Vec::from_iter(plans.iter().map(|it| world.engine.plan(&it.plan_id).unwrap()));
        assert_eq!((views[4].results.len(), views[4].refs.len()), (16, 7));
        assert_eq!((views[1].results.len(), views[3].results.len()), (1, 3));
        let writes = shown_before_verifying(world, "fixture").await;
        assert_eq!(writes[0]["diff"], "@@ -1 +1 @@\n-value = 1\n+value = 2\n");

        let mut page = world.connect_as("cd34", false);
        page.say(json!({"type": "undo", "plan_id": plans[2].plan_id}));
        assert!(!world.after(1, &plans[2].plan_id).await.can_undo);
        assert_eq!(world.get("fixture/nodes.py").unwrap(), "value = 1\r\n");
    });
}

#[test]
fn plans_remainders_and_unseen_writes_outlast_the_server() {
    let views = |world: &World| {
        let plans = world.engine.plans(0, 10).0;
        json!(Vec::from_iter(plans.iter().map(|it| world.engine.plan(&it.plan_id).unwrap())))
    };
    let (folder, (older, newer, before)) = serve(tempfile::tempdir().unwrap(), async |world| {
        let mut page = world.connect();
        world.put("p/a.py", "start\n");
        let mut plans = Vec::new();
        for text in ["one\n", "two\n"] {
            let plan = world.submit(json!([write("p/a.py", text), write("p/b.py", text)])).await;
            page.approve_if_asked(world, &plan).await;
            plans.push(plan);
        }
        page.say(json!({"type": "undo", "plan_id": plans[0]}));
        world.after(1, &plans[0]).await;
        (plans.remove(0), plans.remove(0), views(world))
    });
    serve(folder, async |world| {
        assert_eq!(views(world), before);
        assert_eq!(before[1]["in_the_way"][0]["plan_id"], json!(newer));

        // The person has put one file back, so there is nothing of it to show.
        world.put("p/a.py", "start\n");
        let writes = shown_before_verifying(world, "p").await;
        assert_eq!(
            writes,
            json!([{"path": "p/b.py", "action": "create", "diff": "@@ -0,0 +1 @@\n+two\n"}])
        );

        world.put("p/a.py", "two\n");
        let mut page = world.connect_as("cd34", false);
        page.say(json!({"type": "undo", "plan_id": older, "with": [newer]}));
        assert!(!world.after(1, &older).await.can_undo);
        assert_eq!((world.get("p/a.py").unwrap().as_str(), world.get("p/b.py")), ("start\n", None));
    });
}
