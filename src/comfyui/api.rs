//! Requests to ComfyUI's own HTTP routes, and what can go wrong in asking ComfyUI anything.

use std::time::Duration;

use reqwest::header::HeaderName;
use reqwest::{Client, RequestBuilder, StatusCode, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;

const PATIENCE: Duration = Duration::from_secs(15);

/// Each reads as a sentence for the agent.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("Duddy cannot reach ComfyUI at {0}. Check ComfyUI's console, then try again.")]
    Unreachable(String),
    #[error("ComfyUI is slow to answer {0}. Try again in a moment.")]
    Slow(String),
    #[error("ComfyUI answered {route} with {status}. Its log (duddy_get_logs) may say why.")]
    Status { route: String, status: StatusCode },
    #[error("ComfyUI's answer to {route} cannot be read ({why}). Check its log (duddy_get_logs).")]
    Unreadable { route: String, why: String },
    #[error("ComfyUI knows no run `{0}`. Leave out `prompt_id` to see the latest one.")]
    UnknownRun(String),
    #[error("No template is called `{name}`. {hint}")]
    UnknownTemplate { name: String, hint: String },
    #[error("There is no preview of `{file}`: {why}.")]
    NoPreview { file: String, why: String },
    #[error("A run is under way or queued. Wait for it (duddy_run_status), then restart.")]
    Busy,
    #[error("Duddy cannot restart ComfyUI: {0}. Ask the person to restart it.")]
    CannotRestart(String),
    #[error(
        "ComfyUI-Manager, which installs packs, is off. Ask the person to run `pip install -r \
         manager_requirements.txt` with ComfyUI's Python, and to start ComfyUI with --enable-manager."
    )]
    NoManager,
    #[error(
        "ComfyUI-Manager's legacy interface takes no tasks from Duddy. Ask the person to start \
         ComfyUI without --enable-manager-legacy-ui."
    )]
    LegacyManager,
    #[error("ComfyUI is shutting down. Try again when it is back.")]
    ShuttingDown,
}

impl Error {
    /// Whether the thing asked for does not exist, as opposed to ComfyUI being in trouble.
    pub fn is_not_found(&self) -> bool {
        matches!(
            self,
            Self::UnknownRun(_)
                | Self::UnknownTemplate { .. }
                | Self::Status { status: StatusCode::NOT_FOUND, .. }
        )
    }
}

#[derive(Clone)]
pub struct Api {
    client: Client,
    base: Url,
}

impl Api {
    /// With the pack's `secret`, a request passes any login that guards ComfyUI.
    pub fn new(url: &str, secret: &str) -> Result<Self, Error> {
        #[expect(deprecated, reason = "ring builds without CMake")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let secret =
            secret.parse().map(|secret| (HeaderName::from_static("x-duddy-secret"), secret));
        // The address is this machine's own, which a certificate, self-signed or not, never names.
        let client = Client::builder()
            .default_headers(secret.into_iter().collect())
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .tls_danger_accept_invalid_certs(true)
            .pool_max_idle_per_host(0)
            .build();
        match (client, Url::parse(url)) {
            (Ok(client), Ok(base)) => Ok(Self { client, base }),
            _ => Err(Error::Unreachable(url.to_owned())),
        }
    }

    /// Each of `path` is one segment, whatever characters it holds.
    pub async fn bytes(&self, path: &[&str], patience: Duration) -> Result<Vec<u8>, Error> {
        self.send(path, |url| self.client.get(url).timeout(patience)).await
    }

    pub async fn json<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T, Error> {
        let body = self.bytes(path, PATIENCE).await?;
        serde_json::from_slice(&body).map_err(|error| unreadable(path, &error))
    }

    pub async fn query<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<T, Error> {
        let body =
            self.send(path, |url| self.client.get(url).query(query).timeout(PATIENCE)).await?;
        serde_json::from_slice(&body).map_err(|error| unreadable(path, &error))
    }

    pub async fn post(&self, path: &str, body: &impl Serialize) -> Result<(), Error> {
        self.post_to(&[path], body).await
    }

    pub async fn post_to(&self, path: &[&str], body: &impl Serialize) -> Result<(), Error> {
        self.send(path, |url| self.client.post(url).json(body).timeout(PATIENCE)).await.map(drop)
    }

    async fn send(
        &self,
        path: &[&str],
        request: impl FnOnce(Url) -> RequestBuilder,
    ) -> Result<Vec<u8>, Error> {
        let refused = |status| Error::Status { route: route(path), status };
        let failed = |error: reqwest::Error| match error.is_timeout() {
            true => Error::Slow(route(path)),
            false => Error::Unreachable(self.base.to_string()),
        };
        // A URL would drop these, and so name another route.
        if path.iter().any(|segment| matches!(*segment, "" | "." | "..")) {
            return Err(refused(StatusCode::NOT_FOUND));
        }
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        let mut response = request(url).send().await.map_err(failed)?;
        if !response.status().is_success() {
            return Err(refused(response.status()));
        }
        // Gathered here, since `Response::bytes` holds a large body twice at its peak.
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }
}

/// Tells where the JSON went wrong, but not what stood there: that may be a secret.
pub fn unreadable(path: &[&str], error: &serde_json::Error) -> Error {
    let why = format!("unexpected JSON at line {}, column {}", error.line(), error.column());
    Error::Unreadable { route: route(path), why }
}

fn route(path: &[&str]) -> String {
    format!("/{}", path.join("/"))
}
