//! The HTTP routes and the socket: translation only.

mod access;
mod answer;
mod guide;
pub mod keys;
mod load;
mod mcp;
mod page;
mod pairing;
mod plans;
mod queries;
mod socket;

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::{get, post};

use self::keys::Keys;
use crate::engine::Engine;
use crate::plan::error::ErrorKind;

pub const LARGEST_REQUEST: usize = 8 << 20;

#[derive(Clone)]
struct Server {
    engine: Engine,
    keys: Arc<Keys>,
    console: Arc<pairing::Console>,
    load: Arc<load::Load>,
    doorstep: Arc<guide::Doorstep>,
}

pub fn router(engine: Engine, private_port: u16) -> Router {
    let keys = Arc::new(Keys::in_folder(&engine.comfy.facts().data_dir));
    let load = load::Load::start(engine.clone());
    let doorstep = Arc::new(guide::Doorstep::at(private_port));
    let server = Server { engine, keys, console: Arc::default(), load, doorstep };
    let for_agents = Router::new()
        .route("/duddy/ping", get(queries::ping))
        .route("/duddy/health", get(queries::health))
        .route("/duddy/capabilities", get(queries::capabilities))
        .route("/duddy/key-file", get(queries::key_file))
        .route("/duddy/events", get(queries::events))
        .route("/duddy/canvas/state", get(queries::canvas_state))
        .route("/duddy/plans", get(plans::list))
        .route("/duddy/plan", post(plans::propose))
        .route("/duddy/files", post(plans::stage))
        .route("/duddy/import", post(plans::import))
        .route("/duddy/plan/{id}", get(plans::view))
        .route("/duddy/plan/{id}/approve", post(plans::approve))
        .route("/duddy/plan/{id}/reject", post(plans::reject))
        .route("/duddy/plan/{id}/abort", post(plans::abort))
        .route("/duddy/plan/{id}/step", post(plans::step))
        .route("/duddy/plan/{id}/rollback", post(plans::rollback))
        .route("/ai-assistant/context", get(queries::selection).post(queries::publish_selection))
        .route("/ai-assistant/widget-text", get(queries::widget_text))
        .route("/mcp", post(mcp::serve))
        .route("/duddy/mcp", post(mcp::serve))
        .layer(from_fn_with_state(server.clone(), access::agents));
    Router::new()
        .route("/duddy/ws", get(socket::upgrade))
        .route("/ai-assistant/ws", get(socket::upgrade))
        .route("/duddy/pair", post(pairing::pair))
        // The script is the same for everyone, and a browser needs it in order to pair.
        .route("/duddy/page/{*file}", get(page::file))
        .merge(for_agents)
        .fallback(async || {
            ErrorKind::NotFound.because("There is no such route. See /duddy/capabilities.")
        })
        .layer(from_fn_with_state(server.load.clone(), load::take_turns))
        .layer(from_fn_with_state(server.clone(), access::pack_only))
        .route(guide::PROOF_ROUTE, get(guide::proof))
        .layer(map_response(forbid_caching))
        .with_state(server)
}

async fn forbid_caching(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
