//! Finds `workflow` and `prompt` where ComfyUI's save nodes put them. Frames are passed over unread.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read};

use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

use super::LARGEST_TEXT;

const NAMES: [&str; 2] = ["workflow", "prompt"];

struct Scan {
    file: BufReader<File>,
    texts: HashMap<&'static str, String>,
}

/// Only a PNG marks its end, so only there is a file that ends too soon told from one that has none.
pub fn texts(file: BufReader<File>, extension: &str) -> io::Result<HashMap<&'static str, String>> {
    let mut scan = Scan { file, texts: HashMap::new() };
    let ended = match extension {
        "png" => scan.png(),
        "webp" => scan.webp().or(Ok(())),
        "mp4" | "mov" | "m4v" => scan.mp4().or(Ok(())),
        "webm" | "mkv" => scan.matroska().or(Ok(())),
        _ => Ok(()),
    };
    if scan.texts.is_empty() { ended.map(|()| scan.texts) } else { Ok(scan.texts) }
}

impl Scan {
    /// An animated one has `comf` chunks, after its frames.
    fn png(&mut self) -> io::Result<()> {
        self.skip(8)?;
        loop {
            let (size, kind) = (self.number(4)?, self.tag()?);
            if &kind == b"IEND" {
                return Ok(());
            }
            if !matches!(&kind, b"tEXt" | b"comf" | b"zTXt" | b"iTXt") {
                self.skip(size + 4)?;
                continue;
            }
            let chunk = self.take(size)?;
            self.skip(4)?;
            if let Some((name, text)) = png_text(&kind, &chunk) {
                self.keep(name, &text);
            }
        }
    }

    /// Each is an EXIF string of the form `name:json`.
    fn webp(&mut self) -> io::Result<()> {
        self.skip(12)?;
        loop {
            let (kind, size) = (self.tag()?, u64::from(u32::from_le_bytes(self.tag()?)));
            if &kind != b"EXIF" {
                self.skip(size + size % 2)?;
                continue;
            }
            for field in self.take(size)?.split(|byte| *byte == 0) {
                if let Some((name, text)) = String::from_utf8_lossy(field).split_once(':') {
                    self.keep(name.as_bytes(), text);
                }
            }
            return Ok(());
        }
    }

    /// `keys` names the items of `ilst` by their number. A box that holds others is just walked into.
    fn mp4(&mut self) -> io::Result<()> {
        let (mut keys, mut name) = (Vec::<Vec<u8>>::new(), Vec::new());
        loop {
            let (size, kind) = (self.number(4)?, self.tag()?);
            let size =
                if size == 1 { self.number(8)?.checked_sub(16) } else { size.checked_sub(8) };
            let size = size.ok_or(io::ErrorKind::InvalidData)?;
            let key = keys.get((u32::from_be_bytes(kind) as usize).wrapping_sub(1));
            match (&kind, key) {
                (b"moov" | b"udta" | b"ilst", _) => {}
                // Only some have a version and flags first.
                (b"meta", _) if self.number(4)? == 0 => {}
                (b"meta", _) => self.file.seek_relative(-4)?,
                (b"keys", _) => self.skip(8)?,
                (b"mdta", _) if keys.len() < 1000 => keys.push(self.take(size.min(256))?),
                (b"\xa9cmt", _) => name = b"comment".into(),
                (_, Some(key)) => name.clone_from(key),
                (b"data", _) => {
                    let data = self.take(size)?;
                    let text = String::from_utf8_lossy(data.get(8..).unwrap_or_default());
                    self.keep(&std::mem::take(&mut name), &text);
                }
                _ => self.skip(size)?,
            }
        }
    }

    fn matroska(&mut self) -> io::Result<()> {
        const SEGMENT: u64 = 0x0853_8067;
        const TAGS: u64 = 0x0254_c367;
        const TAG: u64 = 0x3373;
        const SIMPLE_TAG: u64 = 0x27c8;
        const NAME: u64 = 0x05a3;
        const TEXT: u64 = 0x0487;
        let mut name = Vec::new();
        loop {
            match (self.variable_number()?, self.variable_number()?) {
                (SEGMENT | TAGS | TAG | SIMPLE_TAG, _) => {}
                (NAME, size) => name = self.take(size)?,
                (TEXT, size) => {
                    let text = self.take(size)?;
                    self.keep(&name, &String::from_utf8_lossy(&text));
                }
                (_, size) => self.skip(size)?,
            }
        }
    }

    /// Some video nodes put both in one comment, and some quote the JSON once more.
    fn keep(&mut self, name: &[u8], text: &str) {
        let text = text.trim_end_matches('\0');
        if name.eq_ignore_ascii_case(b"comment") {
            let fields: HashMap<String, Box<serde_json::value::RawValue>> =
                serde_json::from_str(text).unwrap_or_default();
            for (name, json) in fields.iter().filter(|(name, _)| NAMES.contains(&name.as_str())) {
                self.keep(name.as_bytes(), json.get());
            }
        } else if let Some(name) = NAMES.iter().find(|it| name.eq_ignore_ascii_case(it.as_bytes()))
        {
            let text = serde_json::from_str::<String>(text).unwrap_or_else(|_| text.to_owned());
            if text.trim_start().starts_with('{') {
                self.texts.insert(name, text);
            }
        }
    }

    fn take(&mut self, count: u64) -> io::Result<Vec<u8>> {
        if count > 2 * LARGEST_TEXT {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut bytes = vec![0; count as usize];
        self.file.read_exact(&mut bytes).map(|()| bytes)
    }

    fn skip(&mut self, count: u64) -> io::Result<()> {
        self.file.seek_relative(count.try_into().map_err(io::Error::other)?)
    }

    fn tag(&mut self) -> io::Result<[u8; 4]> {
        let mut tag = [0; 4];
        self.file.read_exact(&mut tag).map(|()| tag)
    }

    fn number(&mut self, bytes: u64) -> io::Result<u64> {
        Ok(self.take(bytes)?.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
    }

    /// Its leading zeros count the bytes that follow the first.
    fn variable_number(&mut self) -> io::Result<u64> {
        let first = self.number(1)?;
        let more = u64::from((first as u8).leading_zeros().min(7));
        Ok((first & (0x7f >> more)) << (8 * more) | self.number(more)?)
    }
}

fn png_text<'a>(kind: &[u8; 4], chunk: &'a [u8]) -> Option<(&'a [u8], String)> {
    let (name, rest) = chunk.split_at(chunk.iter().position(|byte| *byte == 0)?);
    let inflated = |bytes| decompress_to_vec_zlib_with_limit(bytes, LARGEST_TEXT as usize).ok();
    let latin1 = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect();
    let text = match (kind, &rest[1..]) {
        (b"iTXt", [is_packed, _, rest @ ..]) => {
            let text = rest.splitn(3, |byte| *byte == 0).nth(2)?;
            String::from_utf8(if *is_packed == 1 { inflated(text)? } else { text.to_vec() }).ok()?
        }
        (b"zTXt", [_, packed @ ..]) => latin1(&inflated(packed)?),
        (_, text) => latin1(text),
    };
    Some((name, text))
}
