//! Secrets that cannot be printed, and the digests that stand in for them.

use std::{fmt, io};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use ts_rs::TS;

/// A SHA-256, in hex.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, TS)]
pub struct Digest(String);

impl Digest {
    /// Of the value's JSON, so that the parts of a tuple cannot run into each other.
    pub fn of(value: &impl Serialize) -> Self {
        let mut hashing = io::BufWriter::new(Hashing(Sha256::new()));
        serde_json::to_writer(&mut hashing, value).expect("Duddy's own types serialise");
        let Hashing(hasher) = hashing.into_inner().ok().expect("hashing cannot fail");
        Self(hex(&hasher.finalize()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// So that a large value is never held as text.
struct Hashing(Sha256);

impl io::Write for Hashing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// 256 random bits. It has no `Display` and no `Serialize`: `reveal` is the only way out.
#[derive(Clone, Deserialize, TS)]
pub struct Token(String);

impl Token {
    pub fn random() -> Self {
        Self(hex(&rand::random::<[u8; 32]>()))
    }

    pub fn presented(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// What is kept in the token's place. It matches this token for this `scope` alone, and
    /// comparing two of them tells nothing about the token, however long it takes.
    pub fn seal(&self, scope: &impl Serialize) -> Digest {
        Digest::of(&(&self.0, scope))
    }
}

/// By digest, so that the time it takes says nothing of where two tokens differ.
impl PartialEq for Token {
    fn eq(&self, other: &Self) -> bool {
        self.seal(&()) == other.seal(&())
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
