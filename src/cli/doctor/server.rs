//! ComfyUI's end of the chain. Each link is checked only if those before it hold.

use std::error::Error;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use reqwest::{Method, RequestBuilder, StatusCode, header};
use serde::Deserialize;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::Role;

use crate::VERSION;
use crate::cli::remote::{Remote, SystemStats, is_login};
use crate::plan::error::Error as Refusal;
use crate::setup::chart::Finding::{self, Broken, Fine, Note};
use crate::setup::chart::{Chart, Link};
use crate::setup::pack::{Pack, State};

/// Longer than the pack waits for a server that is starting.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
struct Data<T> {
    data: T,
}

#[derive(Deserialize)]
pub(super) struct Ping {
    version: String,
    mode: String,
    #[serde(default)]
    waits_for: Vec<String>,
    has_key: Option<bool>,
}

#[derive(Deserialize)]
struct Health {
    pages: Vec<Page>,
    notice: Option<String>,
}

#[derive(Deserialize)]
struct Page {
    page_label: String,
    connected: bool,
}

impl Ping {
    pub(super) fn versions(&self) -> Finding {
        if self.version == VERSION {
            return Fine(format!("{VERSION}, here and in ComfyUI"));
        }
        Broken(format!(
            "This program is {VERSION}, but ComfyUI runs {}. Run `duddy install` with the newer one, then restart ComfyUI.",
            self.version
        ))
    }

    pub(super) fn mode(&self) -> Finding {
        let meaning = match (self.mode.as_str(), self.waits_for.join(", ").as_str()) {
            ("manual", _) => ": every plan waits for Approve".to_owned(),
            ("risky", _) => ": a plan that does more than edit the canvas waits for Approve".into(),
            (_, "") => ": plans run when submitted".into(),
            (_, effects) => format!(": a plan waits for Approve if its effect is one of {effects}"),
        };
        Fine(format!("{}{meaning}", self.mode))
    }
}

/// Returns what the server says of itself, if it was reached.
pub(super) async fn check(remote: &Remote, chart: &mut Chart) -> Option<Ping> {
    let comfy = comfy(remote).await;
    let is_up = matches!(comfy, Fine(_));
    chart.add(Link::Comfy, comfy);
    if !is_up {
        return None;
    }

    let Some(answer) = ping(remote).await else {
        chart.add(Link::Pack, Broken(why_no_pack(remote).await));
        return None;
    };
    chart.add(Link::Pack, Fine("loaded".to_owned()));
    let reached = match answer {
        Ok(ping) => remote.send(get(remote, "duddy/health")).await.map(|health| (ping, health)),
        Err(refusal) => Err(refusal),
    };
    let (ping, Data::<Health> { data: health }) =
        reached.map_err(|refusal| chart.add(Link::Server, Broken(refusal.message))).ok()?;
    chart.add(Link::Server, Fine(format!("MCP at {}/mcp", remote.address())));
    if ping.has_key == Some(false) {
        let keyless = "This user cannot read the agent key, so node packs are out of reach. Run \
                       `duddy key` as ComfyUI's user, and set DUDDY_KEY.";
        chart.add(Link::Server, Note(keyless.to_owned()));
    }
    if let Some(notice) = health.notice {
        chart.add(Link::Server, Note(notice));
    }

    chart.add(Link::Socket, socket(remote).await);
    chart.add(Link::Page, page(&health.pages, remote));
    Some(ping)
}

fn get(remote: &Remote, path: &str) -> RequestBuilder {
    remote.request(Method::GET, path).timeout(PATIENCE)
}

async fn comfy(remote: &Remote) -> Finding {
    let address = remote.address();
    let response = match get(remote, "system_stats").send().await {
        Ok(response) => response,
        Err(error) => return Broken(remote.unreachable(&error).message),
    };
    let status = response.status();
    match response.json::<SystemStats>().await {
        Ok(stats) => Fine(format!("{} at {address}", stats.system.comfyui_version)),
        // The agent key passes a login pack on Duddy's routes, and on no others.
        Err(_) if is_login(status) => match ping(remote).await {
            Some(_) => Fine(format!("behind a login at {address}")),
            None => Broken(remote.asks_for_login(status)),
        },
        Err(_) => Broken(format!(
            "{address} answers ({status}), but not as ComfyUI does. Set COMFY_URL to ComfyUI's address."
        )),
    }
}

/// `None` if the answer is not Duddy's at all.
async fn ping(remote: &Remote) -> Option<Result<Ping, Refusal>> {
    let response = remote.ask(get(remote, "duddy/ping")).await.ok()?;
    if response.status().is_success() {
        response.json().await.ok().map(|Data { data }| Ok(data))
    } else {
        response.json().await.ok().map(Err)
    }
}

async fn why_no_pack(remote: &Remote) -> String {
    let Some(pack) = remote.local_comfy().await.as_ref().map(Pack::of) else {
        return "ComfyUI has not loaded it. Run `duddy install` on ComfyUI's machine, then restart ComfyUI.".to_owned();
    };
    let folder = pack.folder().display();
    match pack.state() {
        State::TooDeep(trouble) => trouble.to_string(),
        State::Absent => {
            format!("There is no {folder}. Run `duddy install`, then restart ComfyUI.")
        }
        State::Installed => format!(
            "{folder} is installed but not loaded. Restart ComfyUI; if this stays, its console says why."
        ),
        State::Foreign => format!(
            "{folder} was not made by `duddy install`. Run `duddy install --force`, then restart ComfyUI."
        ),
    }
}

async fn socket(remote: &Remote) -> Finding {
    let outcome = tokio::time::timeout(PATIENCE, converse(remote)).await;
    outcome.unwrap_or_else(|elapsed| Err(elapsed.into())).unwrap_or_else(|cause| {
        Broken(format!(
            "/duddy/ws does not open ({cause}). If a proxy is in front of ComfyUI, let it pass WebSocket upgrades."
        ))
    })
}

/// Sends a frame that means nothing. Only the server itself answers that, and no page is registered.
async fn converse(remote: &Remote) -> Result<Finding, Box<dyn Error>> {
    // The handshake goes through the HTTP client, for its TLS and its proxy.
    let response = (remote.request(Method::GET, "duddy/ws"))
        .header(header::CONNECTION, "Upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_VERSION, "13")
        .header(header::SEC_WEBSOCKET_KEY, generate_key())
        .send()
        .await
        .map_err(reqwest::Error::without_url)?;
    let status = response.status();
    if status != StatusCode::SWITCHING_PROTOCOLS {
        let is_refused =
            status == StatusCode::FORBIDDEN && response.json::<Refusal>().await.is_ok();
        if is_login(status) || is_refused {
            return Ok(Note(
                "From here it opens only to a paired browser, so it was not tried.".to_owned(),
            ));
        }
        return Err(status.to_string().into());
    }
    let stream = response.upgrade().await?;
    let mut socket = WebSocketStream::from_raw_socket(stream, Role::Client, None).await;
    socket.send(Message::text("{}")).await?;
    while !socket.next().await.ok_or("closed without an answer")??.is_text() {}
    socket.close(None).await.ok();
    Ok(Fine("frames pass both ways".to_owned()))
}

fn page(pages: &[Page], remote: &Remote) -> Finding {
    let open = pages.iter().filter(|page| page.connected);
    let labels: Vec<_> = open.map(|page| page.page_label.as_str()).collect();
    if labels.is_empty() {
        let address = remote.address();
        return Broken(format!("None is connected. Open {address} in a browser, or reload it."));
    }
    Fine(labels.join(", "))
}
