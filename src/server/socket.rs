//! The page's socket: text frames in and out of a [`Session`].

use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::response::Response;
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt, stream};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use super::access::refusal;
use super::pairing::Admission;
use super::{LARGEST_REQUEST, Server};
use crate::engine::Session;
use crate::engine::page::frames::{FromPage, ToPage};
use crate::engine::page::link::{Outbox, outbox};
use crate::plan::error::{ErrorKind, Result};
use crate::plan::limits;

/// A canvas of many thousands of nodes comes in one frame.
const LARGEST_FRAME: usize = 32 << 20;
/// The socket keeps a buffer as large as the largest piece that it ever sent.
const LARGEST_PIECE: usize = 128 << 10;
const MOST_CANVAS_VALUES: usize = 2_000_000;
/// How soon a revoked browser that says nothing is cut off.
const RECHECK: Duration = Duration::from_secs(2);

/// Axum's own socket cannot send a message in pieces.
pub async fn upgrade(State(server): State<Server>, request: Request) -> Result<Response> {
    let headers = request.headers().clone();
    let Some(admission) = server.admission(&headers)? else {
        return Err(if server.has_agent_key(&headers)? {
            ErrorKind::Forbidden.because(
                "The agent key cannot be used as a page. Pair the browser in Duddy's toast.",
            )
        } else if server.trusts(&headers) {
            ErrorKind::Unauthorized.because(
                "This ComfyUI is behind a proxy, so every browser must pair. Use Duddy's toast.",
            )
        } else {
            refusal(&headers)
        });
    };
    let response = create_response_with_body(&request, Body::empty)
        .map_err(|_| ErrorKind::InvalidRequest.because("This route is a WebSocket."))?;
    tokio::spawn(async move {
        if let Ok(connection) = hyper::upgrade::on(request).await {
            converse(server, headers, admission, connection).await;
        }
    });
    Ok(response)
}

async fn converse(server: Server, headers: HeaderMap, admission: Admission, connection: Upgraded) {
    let largest = Some(LARGEST_FRAME);
    let config = WebSocketConfig::default().max_message_size(largest).max_frame_size(largest);
    let socket =
        WebSocketStream::from_raw_socket(TokioIo::new(connection), Role::Server, Some(config))
            .await;
    let (mut sink, mut stream) = socket.split();
    let (outbox, mut outgoing) = outbox();
    let overflowed = outgoing.overflowed();
    let mut session = Session::new(server.engine.clone(), outbox.clone());
    let is_admitted = || server.admission(&headers).is_ok_and(|now| now == Some(admission));

    let writing = async {
        while let Some(text) = outgoing.next().await {
            server.load.note_work();
            if !is_admitted()
                || sink.send_all(&mut stream::iter(pieces(text).map(Ok))).await.is_err()
            {
                break;
            }
        }
    };
    let reading = async {
        while let Some(Ok(message)) = stream.next().await {
            server.load.note_work();
            if !is_admitted() {
                break;
            }
            if let Err(error) = hear(&server, &headers, admission, &mut session, &outbox, &message)
            {
                outbox.send(&ToPage::error(&error, None));
            }
        }
    };
    let revoked = async {
        while is_admitted() {
            tokio::time::sleep(RECHECK).await;
        }
    };
    tokio::select! {
        () = writing => {}
        () = reading => {}
        // A local socket is judged at each frame, which spares an idle machine the timer.
        () = revoked, if admission == Admission::Paired => {}
        () = overflowed => tracing::warn!("a page stopped reading and was disconnected"),
    }
    server.load.note_work();
}

fn pieces(text: String) -> impl Iterator<Item = Message> {
    let text = Bytes::from(text);
    (0..text.len()).step_by(LARGEST_PIECE).map(move |start| {
        let end = text.len().min(start + LARGEST_PIECE);
        let kind = OpCode::Data(if start == 0 { Data::Text } else { Data::Continue });
        Message::Frame(Frame::message(text.slice(start..end), kind, end == text.len()))
    })
}

fn hear(
    server: &Server,
    headers: &HeaderMap,
    admission: Admission,
    session: &mut Session,
    outbox: &Outbox,
    message: &Message,
) -> Result<()> {
    let refuse = |cause: &str| {
        ErrorKind::InvalidRequest
            .because(format!("{cause}. Send one JSON object with a known `type`."))
    };
    let text = match message {
        Message::Text(text) => text,
        Message::Binary(_) => return Err(refuse("The frame is binary")),
        _ => return Ok(()),
    };
    // Serde's message may quote a widget's value, so it is told to the page that sent it and to no log.
    let read = |()| {
        serde_json::from_str(text).map_err(|error| {
            refuse(&format!("The frame cannot be read: {:.200}", error.to_string()))
        })
    };
    match check_size(text).and_then(read) {
        Ok(FromPage::ShowAgentKey) if admission == Admission::Local => {
            return Err(ErrorKind::Unauthorized
                .because("Only a paired browser is shown the key. Run `duddy key` here."));
        }
        Ok(FromPage::ShowAgentKey) => {
            outbox.send(&ToPage::AgentKey { key: server.keys.agent_key()?.reveal() });
        }
        Ok(FromPage::Guide { proof, wish }) => server.guide(headers, proof, wish, outbox),
        Ok(frame) => session.receive(frame),
        Err(error) => {
            #[derive(Deserialize)]
            struct Answering {
                id: u64,
            }
            // Whoever waits for this answer must not wait until they time out.
            if let Ok(Answering { id }) = serde_json::from_str(text) {
                session.receive(FromPage::unreadable_reply(id));
            }
            return Err(error);
        }
    }
    Ok(())
}

/// Only what the page tells of its canvas may be larger than a request.
fn check_size(frame: &str) -> Result<()> {
    #[derive(Deserialize)]
    struct Named<'a> {
        r#type: &'a str,
    }
    let refusal = match frame.len() {
        ..=LARGEST_REQUEST => limits::check_json(frame, limits::MOST_VALUES),
        _ => Err(ErrorKind::TooLarge.because("A frame may hold 8 MiB at most. Send less at once.")),
    };
    refusal.or_else(|refusal| match serde_json::from_str(frame) {
        Ok(Named { r#type: "reply" | "results" }) => limits::check_json(frame, MOST_CANVAS_VALUES),
        _ => Err(refusal),
    })
}
