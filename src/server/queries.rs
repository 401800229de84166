//! The routes that tell what Duddy and the canvas are like. Most are a tool's answer.

use axum::extract::{Query, State};
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::{Body, Data};
use super::keys::KeyFile;
use super::{LARGEST_REQUEST, Server};
use crate::VERSION;
use crate::engine::store::history::MOST_PLANS;
use crate::engine::store::room::ROOM_ON_DISK;
use crate::engine::{Health, MOST_WAITING, kinds};
use crate::plan::error::{ErrorKind, Result};
use crate::plan::proposal::MOST_STEPS;
use crate::plan::{lenient, limits};
use crate::tools::{self, Arguments, Caller};

type Who = Extension<Caller>;
type Asked = Query<Arguments>;

pub async fn ping(Extension(Caller { engine, policy }): Who) -> Data<Value> {
    Data(json!({
        "version": VERSION,
        "mode": policy.approval().mode(),
        "waits_for": policy.approval().waiting(),
        "connected": engine.has_page(),
        "has_key": policy.has_key(),
    }))
}

pub async fn key_file(State(server): State<Server>) -> Result<Data<KeyFile>> {
    server.keys.key_file().map(Data)
}

pub async fn health(Extension(caller): Who) -> Data<Health> {
    Data(caller.engine.health())
}

pub async fn capabilities(Extension(Caller { engine, policy }): Who) -> Data<Value> {
    let is_forbidden = |kind| {
        policy.check_step(kind, &Value::Null).is_err_and(|it| it.kind == ErrorKind::Forbidden)
    };
    let kinds = kinds::names().filter(|kind| !is_forbidden(kind));
    Data(json!({
        "version": VERSION,
        "mode": policy.approval().mode(),
        "step_kinds": kinds.collect::<Vec<_>>(),
        "tools": tools::listed(&policy).iter().map(|tool| tool.name).collect::<Vec<_>>(),
        "limits": {
            "steps": MOST_STEPS,
            "request_bytes": LARGEST_REQUEST,
            "request_values": limits::MOST_VALUES,
            "waiting_plans": MOST_WAITING,
            "history": MOST_PLANS,
            "history_bytes": ROOM_ON_DISK,
            "plan_ttl_s": engine.settings.plan_ttl.as_secs(),
        },
    }))
}

/// Unlike the tool, it is not cut to the size that MCP clients take.
pub async fn events(Extension(caller): Who, Query(query): Asked) -> Result<Data<Value>> {
    #[derive(Deserialize)]
    struct Wanted {
        prefix: Option<String>,
        #[serde(default, deserialize_with = "lenient::number")]
        since: Option<u64>,
        #[serde(default, deserialize_with = "lenient::number")]
        limit: Option<usize>,
    }
    caller.policy.check_call("duddy_events", None)?;
    let Wanted { prefix, since, limit } =
        lenient::parse(query.into()).map_err(|cause| ErrorKind::InvalidRequest.because(cause))?;
    let events = caller.events(&prefix.unwrap_or_default(), since, limit.unwrap_or(200));
    Ok(Data(json!({"events": events})))
}

pub async fn canvas_state(Extension(caller): Who, Query(query): Asked) -> Result<Data<Value>> {
    Ok(Data(caller.call("duddy_canvas_state", query).await?.json))
}

pub async fn selection(Extension(caller): Who) -> Result<Json<Value>> {
    Ok(Json(caller.call("get_selection", Arguments::new()).await?.json))
}

pub async fn publish_selection(
    Extension(caller): Who,
    Body(snapshot): Body,
) -> Result<Json<Value>> {
    caller.policy.check_call("get_selection", None)?;
    Ok(Json(json!({"accepted": true, "revision": caller.engine.publish_bare(snapshot)?})))
}

pub async fn widget_text(Extension(caller): Who, Query(query): Asked) -> Result<Json<Value>> {
    Ok(Json(caller.call("get_widget_text", query).await?.json))
}
