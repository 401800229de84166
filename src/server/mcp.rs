//! `POST /mcp`: stateless Streamable HTTP with JSON replies.

use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderValue, header};
use axum::response::IntoResponse;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::LARGEST_REQUEST;
use super::answer::bounded;
use crate::plan::error::Result;
use crate::tools::Caller;
use crate::tools::mcp::Door;

pub async fn serve(
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Result<impl IntoResponse> {
    let (head, body) = request.into_parts();
    let mut request = Request::from_parts(head, Body::from(bounded(body).await?));
    // The SDK insists on this header, which a bare `curl` lacks. The reply is JSON either way.
    let accepted = HeaderValue::from_static("application/json, text/event-stream");
    request.headers_mut().insert(header::ACCEPT, accepted);
    // `access` has judged Host and Origin already, by the caller's own headers.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(LARGEST_REQUEST)
        .disable_allowed_hosts()
        .disable_allowed_origins();
    let door = move || Ok(Door(caller.clone()));
    let service =
        StreamableHttpService::new(door, Arc::new(NeverSessionManager::default()), config);
    Ok(service.handle(request).await)
}
