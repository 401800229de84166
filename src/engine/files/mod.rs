//! The files that steps name: in ComfyUI's folders, among its saved workflows, or sent by an agent.

mod inputs;
pub(super) mod placed;
pub mod saved;

use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use super::Engine;
use crate::canvas::input::Medium;
use crate::comfyui::files::Lack;
use crate::comfyui::{Tile, off_thread};
use crate::media::staging::{Piece, Staging, is_whole_path, unquoted};
use crate::media::{self, Format};
use crate::plan::change::Effect;
use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::filing::{Act, Filing};
use crate::plan::policy::Policy;

pub(super) use self::inputs::Loads;

const THUMBNAIL_SIDE: u32 = 240;
/// A picture this small is its own thumbnail.
const LARGEST_THUMBNAIL: u64 = 48 << 10;

/// A file that is there.
pub struct Source {
    /// As it is shown.
    pub file: String,
    pub path: PathBuf,
    pub is_upload: bool,
}

impl From<Lack> for Error {
    fn from(lack: Lack) -> Self {
        ErrorKind::InvalidRequest.because(lack.to_string())
    }
}

impl Engine {
    /// Takes a piece of a file from the agent's machine. Says whether more is wanted.
    pub async fn stage(&self, piece: Piece, bytes: Vec<u8>, policy: &Policy) -> Result<bool> {
        policy.check_effects(&[Effect::Upload].into())?;
        if !is_whole_path(&piece.path) {
            let cause = "`path` must be the whole path by which a step will name the file.";
            return Err(ErrorKind::InvalidRequest.because(cause));
        }
        let staging = self.staging();
        off_thread(move || staging.receive(&piece, &bytes)).await.map_err(|error| {
            ErrorKind::Unavailable.because(format!("The file cannot be kept: {error}. Try again."))
        })
    }

    pub(super) async fn sweep_staged(&self) {
        let staging = self.staging();
        if !self.shared.read(|it| it.unfinished().any(|it| it.effects.contains(&Effect::Upload))) {
            off_thread(move || staging.sweep()).await;
        }
    }

    /// The workflow in a file, and the file's name as it is shown.
    pub(super) async fn workflow_in(
        &self,
        file: &str,
        prefers_api: bool,
        policy: &Policy,
    ) -> Result<(Value, String)> {
        if is_whole_path(file) {
            policy.check_effects(&[Effect::Upload].into())?;
        }
        let Source { file, path, .. } = self.source(file).await?;
        match off_thread(move || media::json_in(&path, prefers_api)).await {
            Ok(json) => Ok((json, file)),
            Err(cause) => Err(ErrorKind::InvalidRequest.because(format!("`{file}`: {cause}."))),
        }
    }

    pub(super) async fn source(&self, file: &str) -> std::result::Result<Source, Lack> {
        let (file, staging) = (unquoted(file).to_owned(), self.staging());
        if is_whole_path(&file) {
            let found = move || Ok(Source { path: staging.find(&file)?, file, is_upload: true });
            return off_thread(found).await;
        }
        let (file, path) = match file.starts_with(saved::FOLDER) {
            true => self.shelf(self.find_page(None, None).ok().as_ref()).await.find(&file).await?,
            false => self
                .comfy
                .locate(&file)
                .await
                .map(|it| (format!("{}/{}", it.folder, it.name), it.path))?,
        };
        Ok(Source { file, path, is_upload: false })
    }

    /// How a source is shown, and what it is.
    pub(super) async fn describe(
        &self,
        act: Act,
        Source { file, path, is_upload }: &Source,
    ) -> std::result::Result<(Filing, Option<Format>), Lack> {
        let read = path.clone();
        let read = off_thread(move || {
            media::format_of(&read).and_then(|it| Ok((it, media::digest(&read)?)))
        });
        let (format, digest) = read.await.map_err(|error| {
            Lack::new(format!("`{file}` cannot be read: {error}."), "Use another file.")
        })?;
        let mut filing = Filing { is_upload: *is_upload, ..Filing::new(act, file) };
        if let Some(format) = format.filter(|it| *is_upload && it.medium != Medium::Sound) {
            filing.thumbnail = self.thumbnail(path, format, &digest).await;
        }
        Ok((Filing { digest: Some(digest), ..filing }, format))
    }

    /// Kept, since a waiting plan is prepared many times.
    async fn thumbnail(&self, path: &Path, format: Format, digest: &str) -> Option<String> {
        if format.medium == Medium::Picture && path.metadata().ok()?.len() <= LARGEST_THUMBNAIL {
            let bytes = BASE64_STANDARD.encode(fs::read(path).ok()?);
            return Some(format!("data:{};base64,{bytes}", format.mime));
        }
        let kept = self.staging().thumbnail(digest);
        if let Ok(url) = fs::read_to_string(&kept) {
            return Some(url);
        }
        let tile = Tile { path: Some(path.to_owned()), label: String::new(), frames: 1 };
        let jpeg = self.comfy.picture("The file", &[tile], 1, THUMBNAIL_SIDE).await.ok()?;
        let url = format!("data:image/jpeg;base64,{jpeg}");
        fs::write(kept, &url).ok();
        Some(url)
    }

    fn staging(&self) -> Staging {
        Staging::of(self.comfy.facts())
    }
}
