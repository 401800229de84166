//! Whole files on disk: loading, atomic replacing, and a view of them with edits laid over.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use cap_std::fs::{Dir, File, Metadata};
use cap_tempfile::TempFile;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::error::{PackError, Result, refuse};
use super::jail::Place;

pub const MAX_FILE_BYTES: usize = 8 << 20;
/// For a file that is only deleted or moved. History keeps it whole.
pub const MAX_OPAQUE_BYTES: usize = 32 << 20;
const MAX_LINES: usize = 250_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hash(String);

impl Hash {
    pub fn of(content: impl AsRef<[u8]>) -> Self {
        Self(STANDARD_NO_PAD.encode(Sha256::digest(content)))
    }

    pub fn of_file(file: Option<&TextFile>) -> Option<Self> {
        file.map(|file| Self::of(file.bytes()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TextFile {
    pub text: Arc<String>,
    /// Unix permissions, which follow a file through a rename or an undone delete.
    pub mode: Option<u32>,
    /// It is no text that Duddy edits, and `text` is its bytes in base64.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_opaque: bool,
}

impl TextFile {
    pub fn new(text: String) -> Self {
        Self { text: text.into(), mode: None, is_opaque: false }
    }

    pub fn bytes(&self) -> Cow<'_, [u8]> {
        match self.is_opaque {
            true => STANDARD_NO_PAD.decode(&*self.text).unwrap_or_default().into(),
            false => self.text.as_bytes().into(),
        }
    }
}

/// `None` if nothing is there.
pub fn metadata(place: &Place) -> Result<Option<Metadata>> {
    match place.root_dir()?.symlink_metadata(place.to_string()) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some).map_err(PackError::cannot("look at", place)),
    }
}

/// Opens only a regular file: opening a pipe would never return.
pub fn open(place: &Place) -> Result<Option<(File, Metadata)>> {
    let Some(metadata) = metadata(place)? else { return Ok(None) };
    if metadata.is_dir() {
        refuse!("{place} is a folder. Name a file; list_files shows them.");
    } else if !metadata.is_file() {
        refuse!("{place} is not a regular file.");
    }
    let file = place.root_dir()?.open(place.to_string());
    Ok(Some((file.map_err(PackError::cannot("open", place))?, metadata)))
}

pub fn load(place: &Place) -> Result<Option<TextFile>> {
    let Some((mut file, metadata)) = open(place)? else { return Ok(None) };
    if metadata.len() > MAX_OPAQUE_BYTES as u64 {
        let (edits, moves) = (MAX_FILE_BYTES >> 20, MAX_OPAQUE_BYTES >> 20);
        refuse!(
            "{place} is over {edits} MiB, the most that Duddy edits, and over {moves} MiB, the most that it can put back."
        );
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(PackError::cannot("read", place))?;
    let is_opaque = as_text(place, &bytes).is_err();
    let text = match is_opaque {
        true => STANDARD_NO_PAD.encode(&bytes),
        false => String::from_utf8(bytes).expect("it was found to be text"),
    };
    Ok(Some(TextFile { text: text.into(), mode: mode::of(&metadata), is_opaque }))
}

fn as_text<'a>(place: &Place, bytes: &'a [u8]) -> Result<&'a str> {
    if bytes.len() > MAX_FILE_BYTES {
        refuse!("{place} is over {} MiB, the most that Duddy edits.", MAX_FILE_BYTES >> 20);
    }
    match str::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => check_lines(place, text).map(|()| text),
        _ => refuse!(
            "{place} is not UTF-8 text, and an edit could corrupt it. Save it as UTF-8 in an \
             editor first. The actions `delete` and `move` take any file."
        ),
    }
}

/// Replaces or removes a file. A reader sees all of the old content or all of the new.
pub fn store(place: &Place, file: Option<&TextFile>) -> Result<()> {
    let root = place.root_dir()?;
    match file {
        Some(file) => replace(&root, place, file).map_err(PackError::cannot("write", place)),
        None => root.remove_file(place.to_string()).map_err(PackError::cannot("remove", place)),
    }
}

fn replace(root: &Dir, place: &Place, file: &TextFile) -> io::Result<()> {
    let folder = place.path().parent().unwrap_or_default();
    if !folder.is_root() {
        root.create_dir_all(folder.as_str())?;
    }
    let folder = root.open_dir(folder.to_string())?;
    let name = place.path().name();
    let mut temp = TempFile::new(&folder)?;
    mode::set(temp.as_file(), folder.metadata(name).ok().and_then(|m| mode::of(&m)).or(file.mode))?;
    temp.write_all(&file.bytes())?;
    temp.as_file().sync_all()?;
    temp.replace(name)
}

#[cfg(unix)]
pub mod mode {
    use cap_std::fs::{File, Metadata, Permissions, PermissionsExt};

    pub fn of(metadata: &Metadata) -> Option<u32> {
        Some(metadata.permissions().mode() & 0o7777)
    }

    pub fn set(file: &File, mode: Option<u32>) -> std::io::Result<()> {
        mode.map_or(Ok(()), |mode| file.set_permissions(Permissions::from_mode(mode)))
    }
}

#[cfg(not(unix))]
pub mod mode {
    use cap_std::fs::{File, Metadata};

    pub fn of(_: &Metadata) -> Option<u32> {
        None
    }

    pub fn set(_: &File, _: Option<u32>) -> std::io::Result<()> {
        Ok(())
    }
}

/// Comparing texts takes memory by the line, however short it is.
pub fn check_lines(what: impl std::fmt::Display, text: &str) -> Result<()> {
    if text.lines().nth(MAX_LINES).is_some() {
        refuse!("{what} has over {MAX_LINES} lines, the most that Duddy edits.");
    }
    Ok(())
}

/// The disk as it would be after some edits.
#[derive(Clone, Debug, Default)]
pub struct Overlay(BTreeMap<Place, Option<TextFile>>);

impl Overlay {
    /// A file whose text is to be read or changed.
    pub fn load(&self, place: &Place) -> Result<Option<TextFile>> {
        let file = self.load_any(place)?;
        file.iter().try_for_each(|file| as_text(place, &file.bytes()).map(drop)).map(|()| file)
    }

    pub fn load_any(&self, place: &Place) -> Result<Option<TextFile>> {
        self.0.get(place).map_or_else(|| load(place), |file| Ok(file.clone()))
    }

    pub fn store(&mut self, place: Place, file: Option<TextFile>) {
        self.0.insert(place, file);
    }

    /// The edited files at or below `folder`, by their paths relative to it.
    pub fn below<'a>(
        &'a self,
        folder: &'a Place,
    ) -> impl Iterator<Item = (&'a str, Option<&'a TextFile>)> {
        let near = self
            .0
            .range(folder..)
            .take_while(|(place, _)| place.path().as_str().starts_with(folder.path().as_str()));
        near.filter_map(|(place, file)| Some((place.within(folder)?, file.as_ref())))
    }

    pub fn is_file(&self, place: &Place) -> Result<bool> {
        match self.0.get(place) {
            Some(file) => Ok(file.is_some()),
            None => Ok(metadata(place)?.is_some_and(|found| !found.is_dir())),
        }
    }

    pub fn is_folder(&self, place: &Place) -> Result<bool> {
        Ok(self.below(place).any(|(rest, file)| !rest.is_empty() && file.is_some())
            || metadata(place)?.is_some_and(|found| found.is_dir()))
    }

    pub fn exists(&self, place: &Place) -> Result<bool> {
        Ok(self.is_file(place)? || self.is_folder(place)?)
    }
}
