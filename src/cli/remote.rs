//! The server at `COMFY_URL`, as the commands reach it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url, redirect};
use rmcp::model::CallToolResult;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::comfyui::restart_marker;
use crate::engine::{LONGEST_WAIT, kinds};
use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::policy::{self, Policy, unreadable};
use crate::plan::token::Token;
use crate::server::keys::{KEY_HEADER, KeyFile};
use crate::settings::from_environment;
use crate::setup::locate::{Comfy, USUAL_URL};
use crate::tools::mcp::POLICY_HEADER;

/// A search for ComfyUI does not wait long for one that is busy.
const SEARCH_PATIENCE: Duration = Duration::from_secs(5);
const CONNECT_PATIENCE: Duration = Duration::from_secs(5);
/// Past the server's own longest wait, and short of the minute after which clients give up.
const ANSWER_PATIENCE: Duration = LONGEST_WAIT.saturating_add(Duration::from_secs(10));
/// ComfyUI with many packs takes minutes to start. After this long it has failed to.
const LONGEST_RESTART: Duration = Duration::from_secs(600);

pub struct Remote {
    /// Ends in a slash, so that a proxy's path prefix survives `join`.
    pub url: Url,
    /// The agent key, from `DUDDY_KEY`.
    given_key: Option<Token>,
    /// Otherwise the one from ComfyUI's folder on this machine, and that folder.
    found_key: Mutex<Option<(Token, PathBuf)>>,
    /// This process's own settings, which the server adds to its policy.
    pub policy: Policy,
    own_settings: String,
    client: Client,
}

/// ComfyUI's own `/system_stats`.
#[derive(Deserialize)]
pub struct SystemStats {
    pub system: System,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct System {
    pub comfyui_version: String,
    argv: Vec<String>,
}

impl Remote {
    pub fn from_environment() -> Result<Self> {
        Self::at(given("COMFY_URL").as_deref().unwrap_or(USUAL_URL))
    }

    /// The address in `COMFY_URL`, if that is set.
    pub fn named() -> Result<Option<Self>> {
        given("COMFY_URL").as_deref().map(Self::at).transpose()
    }

    pub fn at(url: &str) -> Result<Self> {
        let url = parse_url(url)?;
        let own: BTreeMap<_, _> = policy::VARIABLES
            .iter()
            .filter_map(|name| Some((*name, from_environment(name)?)))
            .collect();

        #[expect(deprecated, reason = "the other provider needs more than a C compiler to build")]
        rustls::crypto::ring::default_provider().install_default().ok();
        // A redirect would carry the key to wherever it points.
        let mut client = Client::builder()
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_PATIENCE)
            .timeout(ANSWER_PATIENCE);
        if url.scheme() == "http" {
            // Reading the system's certificates would take longer than all the rest of starting.
            client = client.tls_certs_only([]);
        }
        if is_loopback(&url) {
            // Nothing can sit between two programs on one machine, and ComfyUI's certificate is rarely for it.
            client = client.no_proxy().tls_danger_accept_invalid_certs(true);
        }
        let policy = Policy::read(from_environment)?;
        policy.check_kinds(kinds::names())?;
        Ok(Self {
            given_key: given("DUDDY_KEY").map(Token::presented),
            found_key: Mutex::default(),
            policy,
            own_settings: json!(own).to_string(),
            client: client
                .build()
                .map_err(|error| ErrorKind::Unavailable.because(error.to_string()))?,
            url,
        })
    }

    /// `path` has no leading slash.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        request.header(POLICY_HEADER, &self.own_settings)
    }

    /// Asks one of Duddy's routes, with the agent key if there is one to be had.
    pub async fn ask(&self, request: RequestBuilder) -> reqwest::Result<Response> {
        let signed = |request: RequestBuilder, key: Option<&Token>| match key {
            Some(key) => request.header(KEY_HEADER, key.reveal()).send(),
            None => request.send(),
        };
        if self.given_key.is_some() || !is_loopback(&self.url) {
            return signed(request, self.given_key.as_ref()).await;
        }
        let known = self.found().clone();
        if let Some(((key, _), attempt)) = known.zip(request.try_clone()) {
            let response = signed(attempt, Some(&key)).await?;
            // The key may have been revoked. A request that was turned away did nothing.
            if response.status() != StatusCode::UNAUTHORIZED {
                return Ok(response);
            }
        }
        let found = self.find_key().await?;
        self.found().clone_from(&found);
        signed(request, found.as_ref().map(|(key, _)| key)).await
    }

    async fn find_key(&self) -> reqwest::Result<Option<(Token, PathBuf)>> {
        #[derive(Deserialize)]
        struct Answer {
            data: KeyFile,
        }
        let answer = self.request(Method::GET, "duddy/key-file").send().await?.json().await;
        Ok(answer.ok().and_then(|Answer { data }| Some((data.read()?, data.folder))))
    }

    fn found(&self) -> MutexGuard<'_, Option<(Token, PathBuf)>> {
        self.found_key.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a ComfyUI on this machine is away because a plan restarted it.
    pub fn is_restarting(&self) -> bool {
        let age = || {
            let marker = restart_marker(&self.found().as_ref()?.1, self.url.port()?);
            marker.metadata().ok()?.modified().ok()?.elapsed().ok()
        };
        age().is_some_and(|age| age < LONGEST_RESTART)
    }

    /// The JSON of a successful answer. A refusal of Duddy's own comes back as it was given.
    pub async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let response = self.ask(request).await.map_err(|error| self.unreachable(&error))?;
        let status = response.status();
        let body = response.bytes().await.map_err(|error| self.unreachable(&error))?;
        if let Some(answer) =
            status.is_success().then(|| serde_json::from_slice(&body).ok()).flatten()
        {
            return Ok(answer);
        }
        Err(serde_json::from_slice(&body).unwrap_or_else(|_| {
            if is_login(status) {
                return ErrorKind::Unauthorized.because(self.asks_for_login(status));
            }
            ErrorKind::Unavailable.because(format!(
                "{} answers ({status}), but not as Duddy does. Run `duddy install` and restart \
                 ComfyUI, or set COMFY_URL; `duddy doctor` checks each link.",
                self.address()
            ))
        }))
    }

    pub fn asks_for_login(&self, status: StatusCode) -> String {
        format!(
            "{} asks for a login, or points elsewhere ({status}). For a proxy's login, put \
             `user:password@` before the host in COMFY_URL; for a login pack, set DUDDY_KEY.",
            self.address()
        )
    }

    pub async fn call_tool(&self, name: &str, arguments: Value) -> Result<CallToolResult> {
        self.rpc("tools/call", json!({"name": name, "arguments": arguments})).await
    }

    pub async fn rpc<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T> {
        #[derive(Deserialize)]
        struct Answer<T> {
            result: T,
        }
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let answer: Answer<T> = self.send(self.request(Method::POST, "mcp").json(&message)).await?;
        Ok(answer.result)
    }

    /// The ComfyUI that answers here, if its files are on this machine.
    pub async fn local_comfy(&self) -> Option<Comfy> {
        #[derive(Default, Deserialize)]
        struct Folders {
            custom_nodes: Vec<PathBuf>,
        }
        let stats: SystemStats = self.comfy_says("system_stats").await?;
        let folders: Folders = self.comfy_says("internal/folder_paths").await.unwrap_or_default();
        Comfy::running(self.as_setting(), &stats.system.argv, &folders.custom_nodes)
    }

    async fn comfy_says<T: DeserializeOwned>(&self, path: &str) -> Option<T> {
        let response = self.request(Method::GET, path).timeout(SEARCH_PATIENCE).send().await;
        response.ok()?.error_for_status().ok()?.json().await.ok()
    }

    /// The URL as `COMFY_URL` would hold it.
    pub fn as_setting(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    /// Without any password that the URL holds.
    pub fn address(&self) -> String {
        format!(
            "{}{}",
            self.url.origin().ascii_serialization(),
            self.url.path().trim_end_matches('/')
        )
    }

    pub fn unreachable(&self, error: &reqwest::Error) -> Error {
        let address = self.address();
        let root =
            std::iter::successors(std::error::Error::source(error), |cause| cause.source()).last();
        let cause = root.map(|cause| format!(" ({cause})")).unwrap_or_default();
        ErrorKind::Unavailable.because(if error.is_connect() {
            format!("ComfyUI does not answer at {address}{cause}. Start ComfyUI, or set COMFY_URL to its address.")
        } else {
            format!("ComfyUI at {address} did not finish answering{cause}. Check what was done, then retry.")
        })
    }
}

pub fn is_login(status: StatusCode) -> bool {
    status == StatusCode::UNAUTHORIZED || status.is_redirection()
}

fn given(variable: &str) -> Option<String> {
    from_environment(variable).map(|it| it.trim().to_owned()).filter(|it| !it.is_empty())
}

fn parse_url(given: &str) -> Result<Url> {
    let with_scheme =
        if given.contains("://") { given.to_owned() } else { format!("http://{given}") };
    let url = Url::parse(&with_scheme).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| {
        unreadable("COMFY_URL", given, &format!("an address such as {USUAL_URL}"))
    })?;
    url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
    url.set_query(None);
    url.set_fragment(None);
    Ok(url)
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}
