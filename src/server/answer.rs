//! Bodies in, and answers and errors out.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::LARGEST_REQUEST;
use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::{lenient, limits};

/// `{ok: true, data}`.
pub struct Data<T>(pub T);

impl<T: Serialize> IntoResponse for Data<T> {
    fn into_response(self) -> Response {
        #[derive(Serialize)]
        struct Success<T> {
            ok: bool,
            data: T,
        }
        Json(Success { ok: true, data: self.0 }).into_response()
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match self.kind {
            ErrorKind::InvalidRequest | ErrorKind::InvalidSteps => StatusCode::BAD_REQUEST,
            ErrorKind::Unauthorized => {
                let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
                return (StatusCode::UNAUTHORIZED, challenge, Json(self.to_json())).into_response();
            }
            ErrorKind::NotApproved | ErrorKind::Forbidden => StatusCode::FORBIDDEN,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::WrongState
            | ErrorKind::OutOfOrder
            | ErrorKind::StaleResult
            | ErrorKind::Exhausted
            | ErrorKind::IllegalTransition
            | ErrorKind::NoFrontend
            | ErrorKind::Stale
            | ErrorKind::PageIdTaken
            | ErrorKind::Evicted => StatusCode::CONFLICT,
            ErrorKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorKind::TooMany => StatusCode::TOO_MANY_REQUESTS,
            ErrorKind::StepFailed => StatusCode::UNPROCESSABLE_ENTITY,
            ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            ErrorKind::FrontendTimeout => StatusCode::GATEWAY_TIMEOUT,
        };
        (status, Json(self.to_json())).into_response()
    }
}

/// A body that is within the limits, and so safe to parse.
pub async fn bounded(body: axum::body::Body) -> Result<Bytes> {
    let bytes = axum::body::to_bytes(body, LARGEST_REQUEST).await.map_err(|_| {
        ErrorKind::TooLarge.because("A request may hold 8 MiB at most. Send less at once.")
    })?;
    limits::check_json(&String::from_utf8_lossy(&bytes), limits::MOST_VALUES).map(|()| bytes)
}

/// A JSON body, whatever its stated type. None at all is an empty object.
pub struct Body<T = Value>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let bytes = bounded(request.into_body()).await?;
        let unreadable = |cause: String| {
            ErrorKind::InvalidRequest
                .because(format!("The body cannot be read: {cause}. Send UTF-8 JSON."))
        };
        let text = str::from_utf8(&bytes).map_err(|error| unreadable(error.to_string()))?;
        let value = match lenient::without_bom(text).trim() {
            "" => json!({}),
            text => serde_json::from_str(text).map_err(|error| unreadable(error.to_string()))?,
        };
        lenient::parse(value).map(Self).map_err(unreadable)
    }
}
