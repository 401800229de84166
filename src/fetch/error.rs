//! Why a model cannot be fetched. Each reads as a sentence with the next move, and none holds a token.

use std::io;
use std::path::{Path, PathBuf};

use super::hosts::MODEL_HOSTS;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    BadAddress(&'static str),
    #[error(
        "Duddy fetches models from Hugging Face and Civitai, not from {0}. The person can allow it \
         with the setting {MODEL_HOSTS}."
    )]
    HostNotAllowed(String),
    #[error(
        "Duddy fetches only .safetensors, .sft and .gguf files, which hold no code, and `{0}` is \
         none of these. Ask the person to fetch it."
    )]
    UnsafeFormat(String),
    #[error(
        "This model is gated or private. Ask the person to accept its terms at {page}, and to give \
         ComfyUI their token in {variable}."
    )]
    Gated { page: String, variable: &'static str },
    #[error("{host} sent a web page, probably a login, in place of the model. {next}")]
    LoginPage { host: String, next: String },
    #[error("{0} has no such file. Check the address.")]
    NotFound(String),
    #[error("{host} answered with {status}. Try again later.")]
    Status { host: String, status: reqwest::StatusCode },
    #[error("{host} cannot be reached ({cause}). Check the network and the proxy, then try again.")]
    Unreachable { host: String, cause: String },
    #[error("{from} redirects {fault}, which Duddy does not follow. Use another source.")]
    BadRedirect { from: String, fault: &'static str },
    #[error("{0} does not say how large the file is, so it cannot be shown. Use another source.")]
    NoSize(String),
    #[error("The file on {0} is no longer the one that was shown. Propose the download again.")]
    Changed(String),
    #[error(
        "The connection to {0} keeps dropping. Propose the download again: it goes on from where \
         it stopped."
    )]
    Dropped(String),
    #[error(
        "What was fetched has the SHA-256 {found}, not {expected}, and was deleted. Check the source."
    )]
    WrongHash { expected: String, found: String },
    #[error("What was fetched is no {format} file ({fault}), and was deleted. Check the source.")]
    WrongFormat { format: &'static str, fault: &'static str },
    #[error(
        "The disk has too little room: {} needs {}, and {} is free. Ask the person to make room.",
        .folder.display(), bytes(*.needed), bytes(*.free)
    )]
    NoRoom { folder: PathBuf, needed: u64, free: u64 },
    #[error(
        "The disk is full at {}. Ask the person to make room; the download then goes on from where \
         it stopped.", .0.display()
    )]
    DiskFull(PathBuf),
    #[error("{} is there already, and Duddy replaces no model. Use it, or give another `name`.", .0.display())]
    Exists(PathBuf),
    #[error("Another plan is fetching this very file. Wait for that one.")]
    Busy,
    #[error("{} cannot be written ({cause}).", .path.display())]
    Disk { path: PathBuf, cause: io::Error },
    #[error("The download was stopped.")]
    Stopped,
}

impl Error {
    pub fn on_disk(path: &Path, cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                Self::DiskFull(path.parent().unwrap_or(path).into())
            }
            _ => Self::Disk { path: path.into(), cause },
        }
    }

    /// Whether trying again may mend it.
    pub(super) fn is_passing(&self) -> bool {
        match self {
            Self::Status { status, .. } => status.is_server_error() || status.as_u16() == 429,
            other => matches!(other, Self::Dropped(_) | Self::Unreachable { .. }),
        }
    }
}

/// A size as the hosts' own pages write it.
pub fn bytes(count: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.into_iter().find(|(unit, _)| count as f64 >= *unit) {
        Some((unit, name)) => format!("{:.1} {name}", count as f64 / unit),
        None => format!("{count} B"),
    }
}
