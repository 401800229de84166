//! The model formats that hold no code, and whether a file is what its name says.

use std::fmt;
use std::io::{BufReader, Read};

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::error::Error;

/// The limit of the `safetensors` library.
const LARGEST_HEADER: u64 = 100_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Safetensors,
    Gguf,
}

impl Format {
    /// How many bytes [`Self::check_start`] looks at.
    pub(super) const START: usize = 9;

    pub fn of(name: &str) -> Result<Self, Error> {
        match name.rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).as_deref() {
            Some("safetensors" | "sft") => Ok(Self::Safetensors),
            Some("gguf") => Ok(Self::Gguf),
            _ => Err(Error::UnsafeFormat(name.to_owned())),
        }
    }

    pub(super) fn check_start(self, start: &[u8; Self::START]) -> Result<(), Error> {
        let is_right = match self {
            Self::Safetensors => start[8] == b'{' && header_length(start) <= LARGEST_HEADER,
            Self::Gguf => matches!(start, [b'G', b'G', b'U', b'F', 1..=9, 0, 0, 0, _]),
        };
        if is_right { Ok(()) } else { Err(self.fault("it starts as something else")) }
    }

    /// Of a file of `size` bytes, reads only the header, and holds none of it.
    pub(super) fn check(self, mut file: impl Read, size: u64) -> Result<(), Error> {
        let mut start = [0; Self::START];
        file.read_exact(&mut start).map_err(|_| self.fault("it is too short"))?;
        self.check_start(&start)?;
        if self == Self::Gguf {
            return Ok(());
        }
        let length = header_length(&start);
        let header = BufReader::new(start[8..].chain(file).take(length));
        let data = serde_json::Deserializer::from_reader(header).deserialize_map(DataLength);
        match data.map_err(|_| self.fault("its header cannot be read"))? {
            data if data.checked_add(8 + length) == Some(size) => Ok(()),
            _ => Err(self.fault("its length is not what its header says")),
        }
    }

    fn fault(self, fault: &'static str) -> Error {
        Error::WrongFormat {
            format: if self == Self::Gguf { "GGUF" } else { "safetensors" },
            fault,
        }
    }
}

fn header_length(&[a, b, c, d, e, f, g, h, _]: &[u8; Format::START]) -> u64 {
    u64::from_le_bytes([a, b, c, d, e, f, g, h])
}

/// Where the last tensor ends.
struct DataLength;

#[derive(Deserialize)]
struct Tensor {
    data_offsets: (u64, u64),
}

impl<'de> Visitor<'de> for DataLength {
    type Value = u64;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("tensors by name")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<u64, A::Error> {
        let mut end = 0;
        while let Some(name) = entries.next_key::<String>()? {
            match name.as_str() {
                "__metadata__" => drop(entries.next_value::<IgnoredAny>()?),
                _ => end = entries.next_value::<Tensor>()?.data_offsets.1.max(end),
            }
        }
        Ok(end)
    }
}
