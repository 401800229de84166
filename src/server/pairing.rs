//! Letting in a browser on another machine: a one-time code buys a cookie for that origin.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

use super::Server;
use super::access::{came_through_local_proxy, text};
use super::answer::{Body, Data};
use super::keys::{CODE_LIFETIME, Keys};
use crate::plan::error::{ErrorKind, Result};
use crate::plan::token::Token;

/// Strangers can make the console print a code, but not flood it.
const REPRINT_AFTER: Duration = Duration::from_secs(10);
/// The longest that browsers keep a cookie.
const COOKIE_SECONDS: u32 = 400 * 24 * 3600;

/// The code on the console, and when it was printed last.
#[derive(Default)]
pub struct Console(Mutex<Option<(Token, Instant)>>);

/// On what grounds a browser may connect.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Admission {
    Paired,
    /// It looks like this machine, and no proxy is known that would make a stranger look so.
    Local,
}

#[derive(Deserialize)]
pub struct Knock {
    code: Option<Token>,
}

/// Without a code this only says whether the browser may connect.
pub async fn pair(
    State(server): State<Server>,
    headers: HeaderMap,
    Body(knock): Body<Knock>,
) -> Result<Response> {
    if server.admission(&headers)?.is_some() {
        return Ok(Data(()).into_response());
    }
    let origin =
        text(&headers, "origin").filter(|origin| origin.starts_with("http")).ok_or_else(|| {
            ErrorKind::Unauthorized
                .because("Only a browser can pair. Open ComfyUI in one, and use Duddy's toast.")
        })?;
    let pass =
        knock.code.as_ref().map(|code| server.keys.pair(code, origin)).transpose()?.flatten();
    let Some(pass) = pass else {
        server.console.print_code(&server.keys)?;
        let cause = match knock.code {
            Some(_) => "That code is wrong, used or too old.",
            None => "This browser is not paired with Duddy yet.",
        };
        return Err(ErrorKind::Unauthorized.because(format!(
            "{cause} Enter the code that ComfyUI's console shows now, or one from `duddy key`."
        )));
    };
    if came_through_local_proxy(&headers) {
        server.keys.note_proxy()?;
    }
    let secure = if origin.starts_with("https:") { "; Secure" } else { "" };
    let cookie = format!(
        "{}={}; Path=/; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Strict{secure}",
        cookie_name(origin),
        pass.reveal()
    );
    Ok(([(header::SET_COOKIE, cookie)], Data(())).into_response())
}

impl Server {
    pub(super) fn admission(&self, headers: &HeaderMap) -> Result<Option<Admission>> {
        if self.is_paired(headers)? {
            // Its pass may be older than the note that pairing makes.
            if came_through_local_proxy(headers) {
                self.keys.note_proxy()?;
            }
            return Ok(Some(Admission::Paired));
        }
        Ok((self.trusts(headers) && !self.keys.is_behind_proxy()?).then_some(Admission::Local))
    }

    /// Browsers send a cookie to every port and from every page of a site, so the pass counts
    /// only beside the `Origin` that it was given to.
    fn is_paired(&self, headers: &HeaderMap) -> Result<bool> {
        let Some(origin) = text(headers, "origin") else { return Ok(false) };
        let prefix = format!("{}=", cookie_name(origin));
        let lines = headers
            .get_all(header::COOKIE)
            .iter()
            .map(|line| String::from_utf8_lossy(line.as_bytes()));
        let cookies = lines.collect::<Vec<_>>().join(";");
        let pass = cookies.split(';').find_map(|cookie| cookie.trim().strip_prefix(&prefix));
        pass.map_or(Ok(false), |pass| self.keys.is_paired(&Token::presented(pass), origin))
    }
}

/// Two ComfyUIs on one host must not overwrite each other's cookie.
fn cookie_name(origin: &str) -> String {
    format!("duddy_{}", &crate::plan::token::Digest::of(&origin).as_str()[..8])
}

impl Console {
    /// Straight to stderr, which the pack keeps out of the log that ComfyUI serves to anyone.
    fn print_code(&self, keys: &Keys) -> Result<()> {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let code = match &*last {
            Some((code, printed)) if keys.is_unspent(code)? => {
                if printed.elapsed() < REPRINT_AFTER {
                    return Ok(());
                }
                code.clone()
            }
            _ => keys.new_code()?,
        };
        eprintln!(
            "Duddy: a browser asks to connect. If it is yours, enter the pairing code {} there (good once, for up to {} minutes).",
            code.reveal(),
            CODE_LIFETIME.as_secs() / 60
        );
        *last = Some((code, Instant::now()));
        Ok(())
    }
}
