//! Rewrites a history of format 1, in which a plan was one row and its checkpoints.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use redb::{ReadableTable, TableDefinition, WriteTransaction};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::disk::{FACTS, ROWS, Stored, Table};
use super::format::{Body, Canvas, Head, Life, Outcome, Records, Sequel, Unseen, Written, key};
use crate::canvas::graph::NodeIdentity;
use crate::engine::remainder::UndoneParts;
use crate::plan::change::{Change, HostChange, What};
use crate::plan::choice::Decision;
use crate::plan::id::{PlanId, WorkflowHandle};
use crate::plan::outcome::OnCanvas;
use crate::plan::review::PlanState;
use crate::plan::token::Digest;

const PLANS: Table = TableDefinition::new("plans");
const CHECKPOINTS: Table = TableDefinition::new("checkpoints");
const SUMMARIES: Table = TableDefinition::new("summaries");
const REFS: Table = TableDefinition::new("refs");

/// The part of a plan that a checkpoint adds to.
#[derive(Deserialize)]
struct Course {
    machine: Life,
    overtaken: bool,
    results: Vec<StepResult>,
    made: BTreeMap<usize, NodeIdentity>,
    traces: Traces,
}

#[derive(Deserialize)]
struct Traces {
    first_on_canvas: Option<usize>,
    files: Vec<(usize, Value)>,
}

#[derive(Deserialize)]
struct StepResult {
    index: usize,
    detail: Map<String, Value>,
    ts: Timestamp,
}

struct Migration<'a> {
    rows: redb::Table<'a, &'static str, &'static [u8]>,
    /// The writes that no person had let run, as a plan's id and a change.
    writes: Vec<(PlanId, Value)>,
    /// The paths among them whose earlier text was found.
    with_baseline: HashSet<String>,
    serial: u64,
}

/// The caller commits, so a migration that is cut short leaves the file as it was.
pub fn migrate(transaction: &WriteTransaction) -> Stored<()> {
    let mut facts = transaction.open_table(FACTS)?;
    let mut take = |name| -> Stored<Option<Value>> {
        Ok(facts.remove(name)?.map(|json| serde_json::from_slice(json.value())).transpose()?)
    };
    let mut migration = Migration {
        rows: transaction.open_table(ROWS)?,
        writes: read(take("writes")?.unwrap_or(json!([])))?,
        with_baseline: HashSet::new(),
        serial: 0,
    };
    migration.put(key::ASK_FIRST, &take("ask_first")?.unwrap_or(false.into()))?;
    for (workflow, refs) in all(transaction, REFS, "")? {
        migration.put(&key::refs(&WorkflowHandle::new(workflow)), &refs)?;
    }
    let mut order = Vec::new();
    for (id, mut summary) in all(transaction, SUMMARIES, "")? {
        order.push((read::<Timestamp>(summary["brief"]["proposed_at"].take())?, id));
    }
    order.sort();
    for (_, id) in order {
        let checkpoints = all(transaction, CHECKPOINTS, &format!("{id}/"))?;
        if let Some((_, plan)) = all(transaction, PLANS, &id)?.pop() {
            migration.plan(&PlanId::new(id), plan, checkpoints)?;
        }
    }
    // A file whose earlier text is gone is shown whole.
    for (writer, change) in std::mem::take(&mut migration.writes) {
        migration.unseen(&writer, &json!({"root": "", "path": change["path"]}), &Value::Null)?;
    }
    for table in [PLANS, CHECKPOINTS, SUMMARIES, REFS] {
        transaction.delete_table(table)?;
    }
    Ok(())
}

impl Migration<'_> {
    fn plan(&mut self, id: &PlanId, mut old: Value, later: Vec<(String, Value)>) -> Stored<()> {
        let mut course = Course::deserialize(&old)?;
        for (_, checkpoint) in later {
            let checkpoint: Course = read(checkpoint)?;
            (course.machine, course.overtaken) = (checkpoint.machine, checkpoint.overtaken);
            course.results.extend(checkpoint.results);
            course.made.extend(checkpoint.made);
            course.traces.first_on_canvas = checkpoint.traces.first_on_canvas;
            course.traces.files.extend(checkpoint.traces.files);
        }
        let mut review = old["review"].take();
        let changes = review["changes"].as_array_mut().into_iter().flatten();
        let body = Body {
            changes: changes.map(|it| read(change(it.take()))).collect::<Stored<_>>()?,
            summary: read(review["summary"].take())?,
            notes: read(review["notes"].take())?,
            quiet: read(review["quiet"].take())?,
            warnings: read(review["warnings"].take())?,
            parts: Vec::new(),
            decision: Decision::default(),
            steps: read(old["steps"].take())?,
            on_failure: read(old["on_failure"].take())?,
            refs: read(old["refs"].take())?,
        };
        self.put(&key::body(id), &body)?;
        if course.machine.state == PlanState::Proposed {
            let actions = read::<Vec<Value>>(old["actions"].take())?.into_iter().enumerate();
            let on_canvas = !review["workflow"].is_null();
            let actions = actions.map(|(step, old)| action(old, step, &body.changes, on_canvas));
            self.put(&key::actions(id), &actions.collect::<Vec<_>>())?;
        }
        let results = course.results.into_iter().map(|result| outcome(result, &mut course.made));
        self.put(&key::results(id, 0), &results.collect::<Vec<_>>())?;
        for (step, record) in course.traces.files {
            self.files(id, step, &record)?;
        }
        let head = Head {
            title: read(review["title"].take())?,
            effects: read(review["effects"].take())?,
            pace: read(review["pace"].take())?,
            gated: read(review["gated"].take())?,
            proposed_at: read(review["proposed_at"].take())?,
            workflow: read(review["workflow"].take())?,
            page: read(old["page"].take())?,
            request_id: read(old["request_id"].take())?,
            fingerprint: read(old["fingerprint"].take())?,
            life: course.machine,
            canvas: course.traces.first_on_canvas.map(|first_step| Canvas {
                first_step,
                on_canvas: OnCanvas::All,
                records: Records::Undoable,
            }),
            in_the_way: Vec::new(),
            undone: UndoneParts::default(),
            placed: Default::default(),
            overtaken: course.overtaken,
            restart: None,
            fetched: Default::default(),
        };
        self.put(&key::head(id), &head)
    }

    fn files(&mut self, id: &PlanId, step: usize, record: &Value) -> Stored<()> {
        let mut paths = Vec::new();
        for Original { place, before } in Vec::deserialize(&record["files"])? {
            let is_listed =
                |(writer, change): &(_, Value)| writer == id && change["path"] == place["path"];
            if self.writes.iter().any(is_listed) {
                self.unseen(id, &place, &before)?;
            }
            paths.push(String::deserialize(&place["path"])?);
        }
        self.serial += 1;
        self.put(&key::written(id, step), &Written { serial: self.serial, paths })?;
        self.put(&key::originals(id, step), record)
    }

    fn unseen(&mut self, writer: &PlanId, place: &Value, before: &Value) -> Stored<()> {
        let path = String::deserialize(&place["path"])?;
        if self.with_baseline.insert(path.clone()) {
            let root = std::path::PathBuf::deserialize(&place["root"])?;
            let file = root.join(&path).display().to_string();
            self.put(&key::baseline(&file), &json!({"place": place, "file": before}))?;
            self.put(&key::unseen(&file), &Unseen { path, last_writer: writer.clone() })?;
        }
        Ok(())
    }

    fn put(&mut self, key: &str, value: &impl serde::Serialize) -> Stored<()> {
        self.rows.insert(key, &*serde_json::to_vec(value)?)?;
        Ok(())
    }
}

#[derive(Deserialize)]
struct Original {
    place: Value,
    before: Value,
}

fn change(mut old: Value) -> Value {
    if old["what"]["kind"] == "interrupt" {
        let runs = old["what"]["prompt_ids"].take();
        old["what"] = json!({
            "kind": "deed", "deed": "interrupt", "effect": "run", "subjects": runs,
            "sentence": "Cancel the run",
        });
    }
    old
}

/// A step now carries what it expects, which was then looked up among its changes.
fn action(mut old: Value, step: usize, changes: &[Change], on_canvas: bool) -> Value {
    let changes: Vec<_> = changes.iter().filter(|it| it.step == step).map(|it| &it.what).collect();
    let shown: Vec<_> = match changes.first() {
        Some(What::Host(HostChange::Run { paid, .. })) => {
            paid.iter().map(|paid| paid.node.node_type.clone()).collect()
        }
        Some(What::Host(HostChange::Deed { subjects, .. })) => subjects.clone(),
        Some(What::Host(HostChange::Verify { writes, .. } | HostChange::Restart { writes })) => {
            writes.iter().map(|file| Digest::of(file).as_str().into()).collect()
        }
        _ => Vec::new(),
    };
    let kind = old.as_str().or_else(|| Some(old.as_object()?.keys().next()?));
    let on_host = match kind.unwrap_or_default() {
        "nothing" => json!({"note": null}),
        "restart" => json!({"restart": {"shown": shown}}),
        "pack" => json!({"node_pack": {"step": old["pack"].take(), "shown": shown}}),
        "execute" => json!({"execute": {"count": old["execute"]["count"], "paid_types": shown}}),
        "interrupt" => {
            json!({"interrupt": {"named": !old["interrupt"]["prompt_id"].is_null(), "runs": shown}})
        }
        "rollback" => {
            let shown: Vec<_> = changes.iter().map(ToString::to_string).collect();
            let target = old["rollback"]["plan_id"].take();
            json!({"rollback": {"target": target, "on_canvas": on_canvas, "shown": shown}})
        }
        _ => return old,
    };
    json!({"host": on_host})
}

fn outcome(old: StepResult, made: &mut BTreeMap<usize, NodeIdentity>) -> Outcome {
    let mut answer = old.detail;
    let text = |value: Option<&Value>| value.and_then(Value::as_str).map(str::to_owned);
    answer.shift_remove("node_id");
    let error = text(answer.shift_remove("error").as_ref());
    let sequel = (answer.contains_key("restarting").then_some(Sequel::AwaitRestart))
        .or_else(|| text(answer.get("prompt_id")).map(Sequel::FollowRun))
        .or_else(|| text(answer.get("restart_needed")).map(Sequel::Advice));
    Outcome {
        unpacked: Vec::new(),
        unplanned: Vec::new(),
        ts: old.ts,
        made: made.remove(&old.index),
        answer,
        error,
        sequel,
    }
}

fn all(transaction: &WriteTransaction, table: Table, prefix: &str) -> Stored<Vec<(String, Value)>> {
    let (table, mut rows) = (transaction.open_table(table)?, Vec::new());
    for row in table.range(prefix..)? {
        let (key, json) = row?;
        if !key.value().starts_with(prefix) {
            break;
        }
        rows.push((key.value().to_owned(), serde_json::from_slice(json.value())?));
    }
    Ok(rows)
}

fn read<T: DeserializeOwned>(value: Value) -> Stored<T> {
    Ok(serde_json::from_value(value)?)
}
