//! The agent key, paired browsers and pairing codes, in a file that only the user can read.
//!
//! It is read at each use, so what `duddy key` adds or revokes holds at once.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::token::{Digest, Token};

/// Its own header, since a login in front of ComfyUI needs `Authorization`.
pub const KEY_HEADER: &str = "duddy-key";
pub const CODE_LIFETIME: Duration = Duration::from_secs(15 * 60);
/// No letters that pass for digits. Ten of these are 50 bits: too many to guess in a code's life.
const CODE_ALPHABET: &[u8] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";

pub struct Keys {
    path: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    /// In the clear, since the person must be able to see it again.
    agent_key: Option<String>,
    /// Each is a pass sealed with the origin that it was paired on.
    browsers: Vec<Digest>,
    codes: Vec<(Digest, Timestamp)>,
    /// A browser has come through a proxy on this machine, so strangers may look local.
    #[serde(default)]
    behind_proxy: bool,
}

/// Tells a command on this machine where the agent key is, and nobody what it is.
#[derive(Serialize, Deserialize)]
pub struct KeyFile {
    pub folder: PathBuf,
    /// So that a ComfyUI at the far end of a tunnel cannot ask for the key of one that is here.
    fingerprint: Digest,
}

impl KeyFile {
    /// `None` for a user or a machine that cannot read it.
    pub fn read(&self) -> Option<Token> {
        let key = Token::presented(Keys::in_folder(&self.folder).read().ok()?.agent_key?);
        (fingerprint(&key) == self.fingerprint).then_some(key)
    }
}

fn fingerprint(key: &Token) -> Digest {
    key.seal(&"key file")
}

impl Keys {
    pub fn in_folder(data_dir: &Path) -> Self {
        Self { path: data_dir.join("keys.json") }
    }

    /// Made at the first asking.
    pub fn agent_key(&self) -> Result<Token> {
        if let Some(key) = self.read()?.agent_key {
            return Ok(Token::presented(key));
        }
        self.change(|stored| {
            Token::presented(
                &*stored.agent_key.get_or_insert_with(|| Token::random().reveal().into()),
            )
        })
    }

    pub fn key_file(&self) -> Result<KeyFile> {
        Ok(KeyFile { folder: self.folder().into(), fingerprint: fingerprint(&self.agent_key()?) })
    }

    pub fn is_agent_key(&self, presented: &Token) -> Result<bool> {
        Ok(self.read()?.agent_key.is_some_and(|key| Token::presented(key) == *presented))
    }

    pub fn new_code(&self) -> Result<Token> {
        let half = || {
            CODE_ALPHABET
                .choose_iter(&mut rand::rng())
                .into_iter()
                .flatten()
                .take(5)
                .map(|it| char::from(*it))
                .collect::<String>()
        };
        let code = Token::presented(format!("{}-{}", half(), half()));
        self.change(|stored| {
            stored.codes.push((seal_code(&code), Timestamp::now() + CODE_LIFETIME))
        })?;
        Ok(code)
    }

    pub fn is_unspent(&self, code: &Token) -> Result<bool> {
        Ok(self.read()?.codes.iter().any(|(seal, _)| *seal == seal_code(code)))
    }

    /// Spends a code on a pass that is good for pages from this origin alone.
    pub fn pair(&self, code: &Token, origin: &str) -> Result<Option<Token>> {
        if !self.is_unspent(code)? {
            return Ok(None);
        }
        let pass = Token::random();
        self.change(|stored| {
            stored.codes.retain(|(seal, _)| *seal != seal_code(code));
            stored.browsers.push(pass.seal(&origin));
        })?;
        Ok(Some(pass))
    }

    pub fn is_paired(&self, pass: &Token, origin: &str) -> Result<bool> {
        Ok(self.read()?.browsers.contains(&pass.seal(&origin)))
    }

    pub fn is_behind_proxy(&self) -> Result<bool> {
        Ok(self.read()?.behind_proxy)
    }

    /// For good: unpairing every browser must not let strangers back in.
    pub fn note_proxy(&self) -> Result<()> {
        if self.is_behind_proxy()? { Ok(()) } else { self.change(|it| it.behind_proxy = true) }
    }

    pub fn revoke_agent_key(&self) -> Result<()> {
        self.change(|stored| stored.agent_key = None)
    }

    pub fn revoke_browsers(&self) -> Result<()> {
        self.change(|stored| (stored.browsers, stored.codes) = Default::default())
    }

    fn read(&self) -> Result<Stored> {
        let mut stored: Stored = match std::fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Stored::default(),
            Err(error) => return Err(self.trouble(&error)),
            // Serde's own message could quote the key.
            Ok(json) => {
                serde_json::from_slice(&json).map_err(|_| self.trouble(&"it is damaged"))?
            }
        };
        stored.codes.retain(|(_, expiry)| *expiry > Timestamp::now());
        Ok(stored)
    }

    fn change<T>(&self, change: impl FnOnce(&mut Stored) -> T) -> Result<T> {
        let mut stored = self.read()?;
        let outcome = change(&mut stored);
        let write = || -> io::Result<()> {
            let folder = self.folder();
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec_pretty(&stored)?)?;
            file.as_file().sync_all()?;
            file.persist(&self.path).map(drop).map_err(Into::into)
        };
        write().map(|()| outcome).map_err(|error| self.trouble(&error))
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("."))
    }

    fn trouble(&self, cause: &dyn std::fmt::Display) -> Error {
        let name = self.path.file_name().unwrap_or_default().display();
        ErrorKind::Unavailable.because(format!(
            "{name} in Duddy's data folder cannot be used: {cause}. Delete it, then run `duddy key`."
        ))
    }
}

/// A code is the same however it is typed: in any case, with any spacing, O for 0, I or L for 1.
fn seal_code(code: &Token) -> Digest {
    let typed = code.reveal().to_ascii_uppercase().replace('O', "0").replace(['I', 'L'], "1");
    Digest::of(&typed.replace(|character: char| !character.is_ascii_alphanumeric(), ""))
}
