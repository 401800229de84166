//! Who may come in. The pack relays every request, and says who sent it.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};
use axum::middleware::Next;
use axum::response::Response;

use super::Server;
use super::keys::KEY_HEADER;
use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::policy::HOW_TO_GET_THE_KEY;
use crate::plan::token::Token;
use crate::tools::Caller;
use crate::tools::mcp::POLICY_HEADER;

const FORWARDING_HEADERS: [&str; 7] = [
    "forwarded",
    "via",
    "x-real-ip",
    "x-client-ip",
    "true-client-ip",
    "cf-connecting-ip",
    "x-original-forwarded-for",
];

pub async fn pack_only(
    State(server): State<Server>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let expected = Token::presented(&server.engine.comfy.facts().secret);
    if text(request.headers(), "x-duddy-secret").map(Token::presented) != Some(expected) {
        return Err(
            ErrorKind::Forbidden.because("This port is private. Use ComfyUI's own address.")
        );
    }
    // The pack lets this header past a login, so on no route may a wrong one count as none.
    if request.headers().contains_key(KEY_HEADER) && !server.has_agent_key(request.headers())? {
        return Err(ErrorKind::Unauthorized
            .because(format!("That agent key is wrong or revoked. {HOW_TO_GET_THE_KEY}")));
    }
    Ok(next.run(request).await)
}

/// Lets in the agent key, and this machine with fewer rights. Hands the handler its [`Caller`].
pub async fn agents(
    State(server): State<Server>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let headers = request.headers();
    let policy = server.engine.policy();
    let mut policy = match server.has_agent_key(headers)? {
        true => policy,
        false if server.trusts(headers) => policy.without_key(),
        false => return Err(refusal(headers)),
    };
    for own in headers.get_all(POLICY_HEADER) {
        let own: std::collections::HashMap<String, String> = serde_json::from_slice(own.as_bytes())
            .map_err(|_| {
                ErrorKind::InvalidRequest
                    .because("Duddy-Policy must be a JSON object of settings as texts.")
            })?;
        policy = policy.tightened(|name| own.get(name).cloned())?;
        policy.check_kinds(crate::engine::kinds::names())?;
    }
    request.extensions_mut().insert(Caller { engine: server.engine, policy });
    Ok(next.run(request).await)
}

impl Server {
    /// Whether a request may do, with no key, what ComfyUI's own routes would let it.
    pub(super) fn trusts(&self, headers: &HeaderMap) -> bool {
        self.engine.settings.trust_local && is_local(headers)
    }

    pub(super) fn has_agent_key(&self, headers: &HeaderMap) -> Result<bool> {
        let bearer = || {
            let (scheme, key) = text(headers, header::AUTHORIZATION.as_str())?.split_once(' ')?;
            scheme.eq_ignore_ascii_case("bearer").then_some(key)
        };
        let key =
            if headers.contains_key(KEY_HEADER) { text(headers, KEY_HEADER) } else { bearer() };
        key.map_or(Ok(false), |key| self.keys.is_agent_key(&Token::presented(key.trim())))
    }
}

pub fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Whether a proxy on this machine gave itself away. Then a request that looks local may not be.
pub fn came_through_local_proxy(headers: &HeaderMap) -> bool {
    text(headers, "x-duddy-peer").is_some_and(is_loopback) && !is_local(headers)
}

fn is_loopback(address: &str) -> bool {
    address.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
}

pub fn names_this_machine(host: &str) -> bool {
    !host.contains('@')
        && host.parse::<Authority>().is_ok_and(|authority| {
            let name = authority.host();
            name.eq_ignore_ascii_case("localhost") || is_loopback(name.trim_matches(['[', ']']))
        })
}

pub fn is_local(headers: &HeaderMap) -> bool {
    let was_forwarded = headers
        .keys()
        .map(|name| name.as_str())
        .any(|name| name.starts_with("x-forwarded-") || FORWARDING_HEADERS.contains(&name));
    text(headers, "x-duddy-peer").is_some_and(is_loopback)
        && text(headers, "x-duddy-host").is_some_and(names_this_machine)
        && !was_forwarded
        && !has_foreign_origin(headers)
}

fn has_foreign_origin(headers: &HeaderMap) -> bool {
    let host = text(headers, "x-duddy-host").unwrap_or_default();
    headers.get_all(header::ORIGIN).iter().any(|origin| {
        let authority = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
        authority.is_none_or(|(_, authority)| !authority.eq_ignore_ascii_case(host))
    })
}

pub fn refusal(headers: &HeaderMap) -> Error {
    if has_foreign_origin(headers) {
        return ErrorKind::Forbidden.because(
            "This request comes from another site than ComfyUI's. If that is your proxy, open \
             ComfyUI there and pair the browser in Duddy's toast.",
        );
    }
    ErrorKind::Unauthorized.because(format!(
        "This address needs Duddy's agent key. {HOW_TO_GET_THE_KEY} A browser pairs with the code \
         that appears on ComfyUI's console."
    ))
}
