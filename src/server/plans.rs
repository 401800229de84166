//! The routes of plans. Each obeys the rules of the tool that does the same.

use axum::Extension;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query};
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::{Body, Data};
use crate::engine::Engine;
use crate::engine::propose::import::{Import, Imported};
use crate::engine::view::{PlanView, StepView};
use crate::media::staging::Piece;
use crate::plan::error::{ErrorKind, Result};
use crate::plan::id::PlanId;
use crate::plan::lenient;
use crate::plan::proposal::Proposal;
use crate::plan::token::Token;
use crate::tools::{Arguments, Caller, Shown};

type Who = Extension<Caller>;
type Id = Path<PlanId>;
type Viewed = Result<Data<Shown<PlanView>>>;

#[derive(Deserialize)]
pub struct Reasoned {
    reason: Option<String>,
}

#[derive(Deserialize)]
pub struct Expected {
    #[serde(default, deserialize_with = "lenient::number")]
    expected_index: Option<usize>,
}

#[derive(Deserialize)]
struct Listing {
    #[serde(default, deserialize_with = "lenient::number")]
    limit: Option<usize>,
    #[serde(default, deserialize_with = "lenient::number")]
    offset: usize,
}

impl Caller {
    fn engine_as(&self, tool: &str) -> Result<&Engine> {
        self.policy.check_call(tool, None).map(|()| &self.engine)
    }

    fn answer(&self, view: PlanView) -> Viewed {
        Ok(Data(self.shown(view)))
    }
}

pub async fn propose(Extension(caller): Who, Body(written): Body) -> Viewed {
    caller.policy.check_call("duddy_plan_workflow", written.get("action"))?;
    caller.answer(caller.engine.propose(Proposal::parse(written)?, &caller.policy).await?)
}

pub async fn import(Extension(caller): Who, Body(import): Body<Import>) -> Result<Data<Imported>> {
    caller.engine_as("duddy_import_workflow")?.import(import, &caller.policy).await.map(Data)
}

pub async fn stage(
    Extension(caller): Who,
    piece: std::result::Result<Query<Piece>, QueryRejection>,
    body: axum::body::Body,
) -> Result<Data<Value>> {
    let Query(piece) =
        piece.map_err(|error| ErrorKind::InvalidRequest.because(error.body_text()))?;
    let bytes = axum::body::to_bytes(body, super::LARGEST_REQUEST).await.map_err(|_| {
        ErrorKind::TooLarge.because("Send pieces of at most 8 MiB, with `size` and `offset`.")
    })?;
    let wants_more = caller.engine.stage(piece, bytes.into(), &caller.policy).await?;
    Ok(Data(json!({"wants_more": wants_more})))
}

pub async fn view(Extension(caller): Who, Path(id): Id) -> Viewed {
    caller.answer(caller.engine_as("duddy_plan_status")?.view(&id).await?)
}

pub async fn list(Extension(caller): Who, Query(query): Query<Arguments>) -> Result<Data<Value>> {
    caller.policy.check_call("duddy_list_plans", None)?;
    let Listing { limit, offset } =
        lenient::parse(query.into()).map_err(|cause| ErrorKind::InvalidRequest.because(cause))?;
    let (plans, total) = caller.plans(offset, limit.unwrap_or(100));
    Ok(Data(json!({"plans": plans, "total": total})))
}

/// Whatever is not the plan's own token is refused alike. No rule applies: this is the person's door.
pub async fn approve(Extension(caller): Who, Path(id): Id, body: Result<Body>) -> Viewed {
    let body = body.map(|Body(body)| body).unwrap_or_default();
    if ["choice", "declined", "amended", "seal"].iter().any(|field| !body[field].is_null()) {
        let cause =
            "This route approves a whole plan. Only the person chooses parts, in the toast.";
        return Err(ErrorKind::Forbidden.because(cause));
    }
    caller.engine.approve(&id, &Token::presented(body["token"].as_str().unwrap_or_default()))?;
    caller.answer(caller.engine.view(&id).await?)
}

pub async fn reject(Extension(caller): Who, Path(id): Id, Body(body): Body<Reasoned>) -> Viewed {
    let engine = caller.engine_as("duddy_abort_plan")?;
    caller.check_may_end(&id)?;
    engine.reject(&id, body.reason)?;
    caller.answer(engine.view(&id).await?)
}

pub async fn abort(Extension(caller): Who, Path(id): Id, Body(body): Body<Reasoned>) -> Viewed {
    let engine = caller.engine_as("duddy_abort_plan")?;
    caller.check_may_end(&id)?;
    caller.answer(engine.abort(&id, body.reason).await?)
}

pub async fn step(
    Extension(caller): Who,
    Path(id): Id,
    Body(body): Body<Expected>,
) -> Result<Data<StepView>> {
    caller
        .engine_as("duddy_apply_step")?
        .apply_step(&id, body.expected_index, &caller.policy)
        .await
        .map(Data)
}

pub async fn rollback(Extension(caller): Who, Path(id): Id) -> Viewed {
    let engine = caller.engine_as("duddy_rollback_plan")?;
    let _permit = engine.permit_for(&id).await;
    caller.answer(engine.propose(engine.rollback_proposal(&id)?, &caller.policy).await?)
}
