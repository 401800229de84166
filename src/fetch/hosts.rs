//! The hosts that models may come from, and the tokens that belong to them.

use std::fmt;
use std::path::PathBuf;

use reqwest::Url;
use reqwest::header::HeaderValue;

use super::error::Error;

pub const MODEL_HOSTS: &str = "DUDDY_MODEL_HOSTS";
const HF_ENDPOINT: &str = "HF_ENDPOINT";
pub const HF_TOKEN: &str = "HF_TOKEN";
const CIVITAI_ENDPOINT: &str = "CIVITAI_ENDPOINT";
pub const CIVITAI_TOKEN: &str = "CIVITAI_API_TOKEN";
pub const VARIABLES: [&str; 5] =
    [MODEL_HOSTS, HF_ENDPOINT, HF_TOKEN, CIVITAI_ENDPOINT, CIVITAI_TOKEN];

const HUGGING_FACE: [&str; 2] = ["huggingface.co", "hf.co"];
const CIVITAI: [&str; 2] = ["civitai.com", "civitai.red"];
const LONGEST_ADDRESS: usize = 2000;

#[derive(Clone, Debug)]
pub struct Hosts {
    hf_endpoint: Option<Url>,
    civitai_endpoint: Option<Url>,
    others: Vec<Url>,
    /// Marked as sensitive, so they are never printed.
    hf_token: Option<HeaderValue>,
    civitai_token: Option<HeaderValue>,
}

/// A file on an allowed host.
#[derive(Clone)]
pub struct Address {
    pub(super) url: Url,
    pub(super) service: Service,
    /// For the origin of `url` alone.
    pub(super) token: Option<HeaderValue>,
    /// The origins that the person's settings name. Only these may be private.
    pub(super) named: Vec<Url>,
}

#[derive(Clone)]
pub(super) enum Service {
    /// With the model's own page.
    HuggingFace(String),
    /// With the address of what it knows of the model's version.
    Civitai(Url),
    Other,
}

impl Hosts {
    /// Fails with the name of the setting and what it should hold. A value may be secret.
    pub fn read(setting: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let given =
            |name: &str| setting(name).map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
        let host = |name: &str, text: &str| {
            let whole =
                if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
            let url = Url::parse(&whole).ok().filter(|url| is_web(url) && !text.contains('*'));
            url.ok_or_else(|| {
                format!("{name} must name a host, such as models.example.org or http://nas:8080.")
            })
        };
        let token = |name: &str, text: Option<String>| {
            let header =
                text.map(|text| HeaderValue::from_str(&format!("Bearer {text}"))).transpose();
            let mut header =
                header.map_err(|_| format!("{name} must hold a token on one line."))?;
            header.iter_mut().for_each(|it| it.set_sensitive(true));
            Ok::<_, String>(header)
        };
        let others = given(MODEL_HOSTS).unwrap_or_default();
        let others = others.split([',', ';', ' ', '\n', '\r']).filter(|it| !it.is_empty());
        Ok(Self {
            hf_endpoint: given(HF_ENDPOINT).map(|it| host(HF_ENDPOINT, &it)).transpose()?,
            civitai_endpoint: given(CIVITAI_ENDPOINT)
                .map(|it| host(CIVITAI_ENDPOINT, &it))
                .transpose()?,
            others: others.map(|it| host(MODEL_HOSTS, it)).collect::<Result<_, _>>()?,
            hf_token: token(HF_TOKEN, given(HF_TOKEN).or_else(|| stored_token(given)))?,
            civitai_token: token(CIVITAI_TOKEN, given(CIVITAI_TOKEN))?,
        })
    }

    /// Takes addresses as people copy them, a file's or a model's page included.
    pub fn address(&self, text: &str) -> Result<Address, Error> {
        let url = Some(text.trim()).filter(|text| text.len() <= LONGEST_ADDRESS);
        let mut url =
            url.and_then(|text| Url::parse(text).ok()).filter(is_web).ok_or(Error::BadAddress(
                "`url` must be the web address of a model's file, starting with https://.",
            ))?;
        url.set_fragment(None);
        if !url.username().is_empty() || url.query_pairs().any(|(name, _)| name == "token") {
            return Err(Error::BadAddress(
                "`url` must hold no token or password. Those belong in ComfyUI's environment.",
            ));
        }
        let named = self.hf_endpoint.iter().chain(&self.civitai_endpoint).chain(&self.others);
        let at = |url, service, token: &Option<HeaderValue>| Address {
            url,
            service,
            token: token.clone(),
            named: named.clone().cloned().collect(),
        };
        if let Some((base, path)) = within(&url, &HUGGING_FACE, self.hf_endpoint.as_ref()) {
            let (file, page) = on_hugging_face(&base, &path)?;
            Ok(at(file, Service::HuggingFace(page), &self.hf_token))
        } else if let Some((base, path)) = within(&url, &CIVITAI, self.civitai_endpoint.as_ref()) {
            let (file, facts) = on_civitai(&base, &path, &url)?;
            Ok(at(file, Service::Civitai(facts), &self.civitai_token))
        } else if self.others.iter().any(|other| other.origin() == url.origin()) {
            Ok(at(url, Service::Other, &None))
        } else {
            Err(Error::HostNotAllowed(host_of(&url)))
        }
    }
}

impl Address {
    pub fn host(&self) -> String {
        host_of(&self.url)
    }

    /// The file's name, where the address has one.
    pub fn file_name(&self) -> Option<String> {
        file_name(&self.url).filter(|_| !matches!(self.service, Service::Civitai(_)))
    }
}

pub fn file_name(url: &Url) -> Option<String> {
    let last = url.path_segments()?.next_back().filter(|last| !last.is_empty())?;
    Some(percent_encoding::percent_decode_str(last).decode_utf8_lossy().into_owned())
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(f)
    }
}

pub(super) fn host_of(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
}

pub(super) fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https") && url.has_host()
}

/// Where `hf auth login` keeps it.
fn stored_token(variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let under = |name, rest| variable(name).map(|folder| PathBuf::from(folder).join(rest));
    let home = if cfg!(windows) { "USERPROFILE" } else { "HOME" };
    let file = (variable("HF_TOKEN_PATH").map(PathBuf::from))
        .or_else(|| under("HF_HOME", "token"))
        .or_else(|| under("XDG_CACHE_HOME", "huggingface/token"))
        .or_else(|| under(home, ".cache/huggingface/token"))?;
    let text = std::fs::read_to_string(file).ok()?;
    text.trim_start_matches('\u{feff}').split_whitespace().next().map(str::to_owned)
}

/// If `url` is on this service or its mirror: where to ask, and the rest of the path.
fn within<'u>(
    url: &'u Url,
    hosts: &[&str],
    mirror: Option<&Url>,
) -> Option<(String, Vec<&'u str>)> {
    let base = mirror.map(|mirror| mirror.as_str().trim_end_matches('/').to_owned());
    let host = url.host_str()?.trim_start_matches("www.");
    let (base, path) = if hosts.contains(&host) && url.port().is_none() {
        // A short name only redirects, which would lose the token.
        let own = if hosts == HUGGING_FACE { hosts[0] } else { host };
        (base.unwrap_or_else(|| format!("https://{own}")), url.path())
    } else {
        let mirror = mirror.filter(|mirror| mirror.origin() == url.origin())?;
        (base?, url.path().strip_prefix(mirror.path().trim_end_matches('/'))?)
    };
    Some((base, path.split('/').filter(|segment| !segment.is_empty()).collect()))
}

fn on_hugging_face(base: &str, path: &[&str]) -> Result<(Url, String), Error> {
    let verb = (1..=3).find(|at| matches!(path.get(*at), Some(&"resolve" | &"blob")));
    let found = verb.filter(|at| path.len() > at + 2).and_then(|at| {
        let (repo, file) = (path[..at].join("/"), path[at + 1..].join("/"));
        let url = Url::parse(&format!("{base}/{repo}/resolve/{file}")).ok()?;
        Some((url, format!("https://{}/{repo}", HUGGING_FACE[0])))
    });
    found.ok_or(Error::BadAddress(
        "`url` must name one file, as https://huggingface.co/USER/MODEL/resolve/main/FILE does.",
    ))
}

fn on_civitai(base: &str, path: &[&str], url: &Url) -> Result<(Url, Url), Error> {
    let (version, query) = match path {
        ["api", "download", "models", version] => (version.parse::<u64>().ok(), url.query()),
        ["models", ..] => {
            let version = url.query_pairs().find(|(name, _)| name == "modelVersionId");
            (version.and_then(|(_, version)| version.parse().ok()), None)
        }
        _ => (None, None),
    };
    let found = version.and_then(|version| {
        let mut file = Url::parse(&format!("{base}/api/download/models/{version}")).ok()?;
        file.set_query(query);
        Some((file, Url::parse(&format!("{base}/api/v1/model-versions/{version}")).ok()?))
    });
    found.ok_or(Error::BadAddress(
        "`url` must name one version, as https://civitai.com/api/download/models/NUMBER does, or a \
         page with ?modelVersionId=NUMBER.",
    ))
}
