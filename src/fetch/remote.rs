//! What a host says of a file, asked without fetching any of it.

use std::collections::HashMap;
use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Method, Response, Url};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::error::Error;
use super::hosts::{Address, Service};
use super::net::{ask, header, login_page};

const PATIENCE: Duration = Duration::from_secs(20);
const LARGEST_LISTING: usize = 4 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Remote {
    pub name: Option<String>,
    pub size: u64,
    /// By how many bytes `size` may be off.
    pub slack: u64,
    /// In lower case.
    pub sha256: Option<String>,
    /// An ETag or a date, which changes with the file.
    pub version: Option<String>,
}

#[derive(Deserialize)]
struct CivitaiVersion {
    files: Vec<CivitaiFile>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CivitaiFile {
    name: String,
    #[serde(rename = "sizeKB")]
    kibibytes: f64,
    #[serde(rename = "type")]
    kind: String,
    primary: Option<bool>,
    hashes: HashMap<String, String>,
    metadata: HashMap<String, Value>,
}

impl Remote {
    pub async fn look_up(address: &Address) -> Result<Self, Error> {
        let asked = async {
            match &address.service {
                Service::Civitai(facts) => from_civitai(address, facts).await,
                _ => from_headers(address).await,
            }
        };
        let slow =
            || Error::Unreachable { host: address.host(), cause: "it does not answer".into() };
        tokio::time::timeout(PATIENCE, asked).await.map_err(|_| slow())?
    }

    pub(super) fn admits(&self, size: u64) -> bool {
        self.size.abs_diff(size) <= self.slack
    }
}

pub fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// Hugging Face tells of a large file on the redirect to its storage.
async fn from_headers(address: &Address) -> Result<Remote, Error> {
    const SIZE: &str = "x-linked-size";
    let tells = |response: &Response| response.headers().contains_key(SIZE);
    let response = ask(address, (Method::HEAD, &address.url), HeaderMap::new(), tells).await?;
    let size = header(&response, SIZE).or_else(|| header(&response, "content-length"));
    // A mirror may serve the file itself, with the hash as its ETag. The storage's ETag is another hash.
    let is_hub =
        matches!(address.service, Service::HuggingFace(_)) && *response.url() == address.url;
    let hash =
        header(&response, "x-linked-etag").or_else(|| header(&response, "etag").filter(|_| is_hub));
    let hash = hash.map(|tag| tag.trim_start_matches("W/").trim_matches('"'));
    let tag = header(&response, "etag").filter(|tag| !tag.starts_with("W/"));
    let version = tag.or_else(|| header(&response, "last-modified")).filter(|_| !tells(&response));
    Ok(Remote {
        name: address.file_name(),
        size: size
            .and_then(|size| size.parse().ok())
            .ok_or_else(|| Error::NoSize(address.host()))?,
        slack: 0,
        sha256: hash.filter(|hash| is_sha256(hash)).map(str::to_lowercase),
        version: version.map(str::to_owned),
    })
}

/// A version has several files. The address picks one by its kind and format, or means the main one.
async fn from_civitai(address: &Address, facts: &Url) -> Result<Remote, Error> {
    let mut response = ask(address, (Method::GET, facts), HeaderMap::new(), |_| false).await?;
    let mut body = Vec::new();
    while body.len() <= LARGEST_LISTING
        && let Some(chunk) =
            response.chunk().await.map_err(|it| super::net::unreachable(facts, it))?
    {
        body.extend_from_slice(&chunk);
    }
    let CivitaiVersion { mut files } =
        serde_json::from_slice(&body).map_err(|_| login_page(address))?;
    files.retain(|file| {
        address.url.query_pairs().all(|(name, wanted)| match &*name {
            "type" => file.kind == wanted,
            "format" | "size" | "fp" => file.metadata.get(&*name).is_some_and(|it| *it == *wanted),
            _ => true,
        })
    });
    let file = files.iter().find(|file| file.primary == Some(true)).or(files.first());
    let file = file.ok_or_else(|| Error::NotFound(address.host()))?;
    Ok(Remote {
        name: Some(file.name.clone()),
        size: (file.kibibytes * 1024.0).round() as u64,
        slack: 1024,
        sha256: file.hashes.get("SHA256").filter(|it| is_sha256(it)).map(|it| it.to_lowercase()),
        version: None,
    })
}
