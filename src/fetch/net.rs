//! Requests to a model's host. Redirects are followed here, so that each one is judged.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use reqwest::header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE, HeaderMap, LOCATION};
use reqwest::{Client, Method, Response, StatusCode, Url};

use super::error::Error;
use super::hosts::{Address, CIVITAI_TOKEN, HF_TOKEN, Service, host_of, is_web};

const MOST_REDIRECTS: usize = 10;
const CONNECT_PATIENCE: Duration = Duration::from_secs(15);
const READ_PATIENCE: Duration = Duration::from_secs(60);

/// Follows redirects up to an answer that is none, or that `suffices`.
pub async fn ask(
    address: &Address,
    (method, start): (Method, &Url),
    headers: HeaderMap,
    suffices: impl Fn(&Response) -> bool,
) -> Result<Response, Error> {
    let mut url = start.clone();
    for _ in 0..MOST_REDIRECTS {
        let mut request = client(address, &url).await?.request(method.clone(), url.clone());
        request = request.headers(headers.clone()).header(ACCEPT_ENCODING, "identity");
        if let Some(token) = address.token.clone().filter(|_| url.origin() == start.origin()) {
            request = request.header(AUTHORIZATION, token);
        }
        let response = request.send().await.map_err(|error| unreachable(&url, error))?;
        if !response.status().is_redirection() {
            return judged(address, response);
        }
        if suffices(&response) {
            return Ok(response);
        }
        let next =
            header(&response, LOCATION.as_str()).and_then(|location| url.join(location).ok());
        url = match next.filter(is_web) {
            None => return Err(bad_redirect(address, "to no web address")),
            Some(next) if next.scheme() == "http" && url.scheme() == "https" => {
                return Err(bad_redirect(address, "to an address without encryption"));
            }
            Some(next) if next.path().trim_end_matches('/').ends_with("/login") => {
                return Err(login_page(address));
            }
            Some(next) => next,
        };
    }
    Err(bad_redirect(address, "in a circle"))
}

pub fn header<'r>(response: &'r Response, name: &str) -> Option<&'r str> {
    response.headers().get(name)?.to_str().ok()
}

/// A client for this one address. It uses the system's proxy.
async fn client(address: &Address, url: &Url) -> Result<Client, Error> {
    #[expect(deprecated, reason = "ring builds without CMake")]
    rustls::crypto::ring::default_provider().install_default().ok();
    let mut client = Client::builder()
        .user_agent(format!("duddy/{}", crate::VERSION))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_PATIENCE)
        .read_timeout(READ_PATIENCE);
    if !address.named.iter().chain([&address.url]).any(|known| known.origin() == url.origin()) {
        let host = url.host_str().unwrap_or_default();
        // A name that only the proxy can look up has no addresses here, and none is connected to.
        let found = tokio::net::lookup_host((host.trim_matches(['[', ']']), 0)).await;
        let found: Vec<SocketAddr> = found.into_iter().flatten().collect();
        if !found.iter().all(|it| is_public(it.ip())) {
            return Err(bad_redirect(address, "to a private address"));
        }
        // A second look-up might give another answer.
        client = client.resolve_to_addrs(host, &found);
    }
    client.build().map_err(|error| unreachable(url, error))
}

/// Whether an address is beyond this machine and its own networks.
///
/// 198.18.0.0/15 counts, since proxies that capture all traffic hand it out for public names.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => !matches!(
            v4.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 0, 0, _]
                | [192, 168, ..]
        ),
        IpAddr::V6(v6) => match v6.segments() {
            // These two carry an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into())
            }
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

fn judged(address: &Address, response: Response) -> Result<Response, Error> {
    let (host, status) = (host_of(response.url()), response.status());
    let is_own = response.url().origin() == address.url.origin();
    match (status.as_u16(), &address.service) {
        (401 | 403 | 451, Service::HuggingFace(page)) if is_own => {
            Err(Error::Gated { page: page.clone(), variable: HF_TOKEN })
        }
        (401 | 403, _) if is_own => Err(login_page(address)),
        (404 | 410, _) => Err(Error::NotFound(host)),
        _ if status == StatusCode::RANGE_NOT_SATISFIABLE => Ok(response),
        _ if !status.is_success() => Err(Error::Status { host, status }),
        _ if header(&response, CONTENT_TYPE.as_str())
            .is_some_and(|it| it.starts_with("text/html")) =>
        {
            Err(login_page(address))
        }
        _ => Ok(response),
    }
}

pub fn login_page(address: &Address) -> Error {
    let token = |variable| format!("Ask the person to give ComfyUI their token in {variable}.");
    let next = match address.service {
        Service::HuggingFace(_) => token(HF_TOKEN),
        Service::Civitai(_) => token(CIVITAI_TOKEN),
        Service::Other => "Ask the person to fetch it in their browser.".into(),
    };
    Error::LoginPage { host: address.host(), next }
}

fn bad_redirect(address: &Address, fault: &'static str) -> Error {
    Error::BadRedirect { from: address.host(), fault }
}

/// The innermost cause says most, and unlike the outer ones quotes no signed address.
pub fn unreachable(url: &Url, error: reqwest::Error) -> Error {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    Error::Unreachable {
        host: host_of(url),
        cause: causes.last().map(|it| it.to_string()).unwrap_or_default(),
    }
}
