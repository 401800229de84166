//! The first-run guide, for a page on this machine alone.
//!
//! No header shows that: through a plain proxy or a tunnel, a stranger looks local. So the page
//! fetches a proof from the server's private port, which neither of them forwards.

use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::{IntoResponse, Response};

use super::Server;
use super::access::{is_local, names_this_machine, text};
use crate::engine::page::frames::ToPage;
use crate::engine::page::link::Outbox;
use crate::plan::error::{ErrorKind, Result};
use crate::plan::token::Token;
use crate::settings::{Settings, from_environment};
use crate::setup::guide::{Host, Wish};
use crate::setup::pack::Pack;

/// Not under `/duddy`, so the pack does not relay it.
pub const PROOF_ROUTE: &str = "/proof";

pub struct Doorstep {
    proof: Token,
    proof_url: String,
    /// Wishes edit the same files.
    turn: tokio::sync::Mutex<()>,
}

impl Doorstep {
    pub fn at(private_port: u16) -> Self {
        let proof_url = format!("http://127.0.0.1:{private_port}{PROOF_ROUTE}");
        Self { proof: Token::random(), proof_url, turn: Default::default() }
    }
}

pub async fn proof(State(server): State<Server>, headers: HeaderMap) -> Result<Response> {
    let own_port = format!(":{}", server.engine.comfy.facts().port);
    let is_comfys = |origin: &&HeaderValue| {
        let authority = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
        authority.is_some_and(|(_, it)| names_this_machine(it) && it.ends_with(&own_port))
    };
    let is_direct = !headers.contains_key("x-duddy-peer")
        && text(&headers, header::HOST.as_str()).is_some_and(names_this_machine);
    match headers.get(header::ORIGIN).filter(is_comfys) {
        Some(origin) if is_direct => {
            let allowed = [(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone())];
            Ok((allowed, server.doorstep.proof.reveal().to_owned()).into_response())
        }
        _ => Err(ErrorKind::Forbidden.because("This port is private. Use ComfyUI's own address.")),
    }
}

impl Server {
    pub(super) fn guide(&self, headers: &HeaderMap, proof: Option<Token>, wish: Wish, to: &Outbox) {
        let Doorstep { proof: expected, proof_url, .. } = &*self.doorstep;
        if !is_local(headers) || proof.as_ref() != Some(expected) {
            let may_try = is_local(headers) && proof.is_none();
            return to.send(&ToPage::GuideWithheld { proof_url: may_try.then_some(proof_url) });
        }
        let (server, to) = (self.clone(), to.clone());
        tokio::spawn(async move {
            let doorstep = server.doorstep.clone();
            let _turn = doorstep.turn.lock().await;
            tokio::task::spawn_blocking(move || server.grant(wish, &to)).await.ok();
        });
    }

    fn grant(&self, wish: Wish, to: &Outbox) {
        let facts = self.engine.comfy.facts();
        let (url, data_dir) = (facts.url.as_str(), facts.data_dir.as_path());
        let host = Host { pack: Pack::at(&facts.pack_dir), url, data_dir };
        let mut troubles = host.grant(wish);
        if let Wish::Choose { .. } = wish {
            match Settings::load(data_dir, from_environment) {
                Ok(settings) => self.engine.change_approval(settings.policy.approval().clone()),
                Err(error) => troubles.push(error.message),
            }
        }
        to.send(&ToPage::Guide { guide: &host.guide(troubles) });
    }
}
