//! Undoing files, in any order.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use duddy::engine::view::PlanView;
use duddy::plan::id::PlanId;
use duddy::plan::review::PlanState::{Done, RolledBack};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::world::{Peer, World, pack_step, write};

fn world() -> World {
    World::with(&[("DUDDY_REQUIRE_APPROVAL", "0")])
}

async fn click_undo(world: &World, page: &mut Peer, plan: &PlanId, with: &[PlanId]) -> PlanView {
    page.say(json!({"type": "undo", "plan_id": plan, "with": with}));
    world.after(1, plan).await;
    world.engine.plan(plan).unwrap()
}

fn in_the_way(view: &PlanView) -> Vec<PlanId> {
    view.in_the_way.iter().map(|later| later.plan_id.clone()).collect()
}

#[tokio::test(start_paused = true)]
async fn the_older_of_two_writes_names_the_newer_and_one_click_undoes_both() {
    let world = world();
    let mut page = world.connect();
    world.put("p/a.py", "original\n");
    let older = world.run(json!([write("p/a.py", "one\n")])).await.brief.plan_id;
    let newer = world.run(json!([write("p/a.py", "two\n")])).await.brief.plan_id;

    let blocked = click_undo(&world, &mut page, &older, &[]).await;
    assert_eq!((blocked.brief.state, blocked.brief.can_undo), (Done, true));
    assert_eq!(in_the_way(&blocked), std::slice::from_ref(&newer));
    assert_eq!(json!(blocked.rollback)["kept"][0]["cause"], "later_plan");

    let undone = click_undo(&world, &mut page, &older, &in_the_way(&blocked)).await;
    assert_eq!((undone.brief.state, undone.brief.can_undo), (RolledBack, false));
    assert_eq!(
        json!([undone.rollback, undone.in_the_way]),
        json!([{"restored": 1, "kept": []}, []])
    );
    assert_eq!(world.engine.plan(&newer).unwrap().brief.state, RolledBack);
    assert_eq!(world.get("p/a.py").unwrap(), "original\n");
}

#[tokio::test(start_paused = true)]
async fn a_file_that_the_person_edited_stays_undoable_for_an_agent() {
    let world = world();
    world.put("p/a.py", "original\n");
    let plan = world.run(json!([write("p/a.py", "one\n"), write("p/b.py", "b\n")])).await;
    let rollback = json!([{"kind": "rollback", "args": {"plan_id": plan.brief.plan_id}}]);
    world.put("p/a.py", "mine\n");
    world.run(rollback.clone()).await;
    let partly = world.engine.plan(&plan.brief.plan_id).unwrap();
    assert_eq!((partly.brief.state, partly.brief.can_undo), (RolledBack, true));
    assert_eq!(partly.rollback.unwrap().kept[0].what, "p/a.py");
    assert_eq!((world.get("p/a.py").unwrap().as_str(), world.get("p/b.py")), ("mine\n", None));

    world.put("p/a.py", "one\n");
    world.run(rollback).await;
    assert_eq!(world.get("p/a.py").unwrap(), "original\n");
    assert!(!world.engine.plan(&plan.brief.plan_id).unwrap().brief.can_undo);
}

/// Every file with its text, and every folder.
fn tree(folder: &Path) -> BTreeMap<PathBuf, Option<String>> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let below = |path: PathBuf| {
        let mut all = if path.is_dir() { tree(&path) } else { BTreeMap::new() };
        all.insert(path.clone(), std::fs::read_to_string(path).ok());
        all
    };
    entries.flat_map(below).collect()
}

const FILES: [&str; 5] = ["old/a.py", "old/b.py", "new/a.py", "new/deep/b.py", "new/deep/c.py"];

/// Few texts, so that plans often write what an earlier one found or left.
fn random_step(world: &World, random: &mut StdRng, file: &str) -> Value {
    match world.get(file) {
        Some(_) if random.random_ratio(1, 5) => {
            pack_step(json!({"action": "patch", "patch": format!("--- a/{file}\n+++ /dev/null\n")}))
        }
        _ => write(file, &format!("{}\n", random.random_range(0..3))),
    }
}

#[tokio::test(start_paused = true)]
async fn random_writes_edits_and_undos_lose_nothing() {
    for seed in 0..24 {
        let (world, mut random) = (world(), StdRng::seed_from_u64(seed));
        let (mut page, person_edits) = (world.connect(), seed % 2 == 1);
        FILES[..2].iter().for_each(|file| world.put(file, "0\n"));
        let start = tree(&world.path(""));
        let mut plans: Vec<(PlanId, BTreeSet<&str>)> = Vec::new();
        let mut persons: BTreeMap<&str, String> = BTreeMap::new();

        for turn in 0..16 {
            let file = *FILES.choose(&mut random).unwrap();
            match (random.random_range(0..5), plans.choose(&mut random)) {
                (0, _) if person_edits => {
                    world.put(
                        file,
                        persons.entry(file).insert_entry(format!("mine {turn}\n")).get(),
                    );
                }
                (1 | 2, Some((plan, files))) if world.after(0, plan).await.can_undo => {
                    let before = world.engine.plan(plan).unwrap();
                    let with = if random.random() { in_the_way(&before) } else { Vec::new() };
                    let view = click_undo(&world, &mut page, plan, &with).await;
                    let kept = view.rollback.unwrap().kept;
                    assert_eq!(view.brief.can_undo, !kept.is_empty(), "seed {seed}");
                    assert!(kept.iter().all(|it| files.contains(it.what.as_str())), "seed {seed}");
                }
                _ => {
                    let files = BTreeSet::from([file, FILES.choose(&mut random).unwrap()]);
                    let steps = files.iter().map(|file| random_step(&world, &mut random, file));
                    let view = world.run(steps.collect()).await;
                    assert_eq!(
                        (view.brief.state, view.brief.can_undo),
                        (Done, true),
                        "seed {seed}"
                    );
                    plans.push((view.brief.plan_id, files));
                }
            }
            // An edit of the person's is on disk, or under a plan that can still be undone.
            for (file, text) in &persons {
                let covers = |(plan, files): &(_, BTreeSet<_>)| {
                    files.contains(file) && world.engine.plan(plan).unwrap().brief.can_undo
                };
                assert!(
                    world.get(file).as_ref() == Some(text) || plans.iter().any(covers),
                    "seed {seed}"
                );
            }
        }

        for _ in 0..plans.len() {
            plans.retain(|(plan, _)| world.engine.plan(plan).unwrap().brief.can_undo);
            plans.shuffle(&mut random);
            for (plan, _) in &plans {
                click_undo(&world, &mut page, plan, &[]).await;
            }
        }
        for (file, text) in &persons {
            assert_eq!(world.get(file).as_ref(), Some(text), "seed {seed}");
        }
        if !person_edits {
            assert!(world.engine.plans(0, 99).0.iter().all(|plan| !plan.can_undo), "seed {seed}");
            assert_eq!(tree(&world.path("")), start, "seed {seed}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_older_patch_gives_back_the_hunks_that_no_later_one_overlaps() {
    let world = world();
    let mut page = world.connect();
    let file = |words: &str| words.replace(' ', "\n-\n") + "\n";
    world.put("p/a.py", &file("a b c d"));
    let mut plans = Vec::new();
    for words in ["A b c d", "A B c d", "A B C D", "A B C last"] {
        plans.push(world.run(json!([write("p/a.py", &file(words))])).await.brief.plan_id);
    }
    for (plan, words, left, later) in [
        (1, "A b C last", 0, vec![]),
        (2, "A b c last", 1, vec![plans[3].clone()]),
        (3, "A b c D", 0, vec![]),
        (2, "A b c d", 0, vec![]),
        (0, "a b c d", 0, vec![]),
    ] {
        let view = click_undo(&world, &mut page, &plans[plan], &[]).await;
        assert_eq!(world.get("p/a.py").unwrap(), file(words));
        assert_eq!((in_the_way(&view), view.brief.can_undo), (later, left > 0), "{words}");
    }
}
