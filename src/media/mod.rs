//! What a file is by its content, and the workflow that ComfyUI saved in it.

mod embedded;
pub mod staging;

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use infer::MatcherType;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::canvas::import::{Workflow, parse_json};
use crate::canvas::input::Medium;
use crate::plan::limits;

/// As for a workflow in a request.
const LARGEST_TEXT: u64 = 8 << 20;

#[derive(Clone, Copy)]
pub struct Format {
    pub medium: Medium,
    pub extension: &'static str,
    pub mime: &'static str,
}

/// `None` if it is no picture, sound or video.
pub fn format_of(path: &Path) -> io::Result<Option<Format>> {
    Ok(infer::get(&start_of(path, 8 << 10)?).and_then(|found| {
        let medium = match found.matcher_type() {
            MatcherType::Image => Medium::Picture,
            MatcherType::Audio => Medium::Sound,
            MatcherType::Video => Medium::Video,
            _ => return None,
        };
        Some(Format { medium, extension: found.extension(), mime: found.mime_type() })
    }))
}

pub fn is_media_or_workflow(path: &Path) -> io::Result<bool> {
    let workflow = || Workflow::read(json_in(path, false).ok()?).ok();
    Ok(format_of(path)?.is_some() || workflow().is_some_and(|it| it.node_count() > 0))
}

/// The file's JSON, or that of the workflow in it. ComfyUI saves both formats, or only the API
/// format for a run that no page queued. The error goes on from the file's name.
pub fn json_in(path: &Path, prefers_api: bool) -> Result<Value, String> {
    let unreadable = |error: io::Error| format!("it cannot be read ({error})");
    let text = match format_of(path).map_err(unreadable)? {
        Some(format) => {
            let file = BufReader::new(File::open(path).map_err(unreadable)?);
            let mut texts = embedded::texts(file, format.extension)
                .map_err(|_| "the PNG cannot be read, as it is cut short or damaged")?;
            let order = if prefers_api { ["prompt", "workflow"] } else { ["workflow", "prompt"] };
            order.into_iter().find_map(|name| texts.remove(name)).ok_or(
                "it holds no workflow. Editors and chat apps strip it; use the file that ComfyUI saved",
            )?
        }
        None => match start_of(path, LARGEST_TEXT + 1).map_err(unreadable)? {
            bytes if bytes.len() as u64 > LARGEST_TEXT => return Err("it is over 8 MiB".into()),
            bytes => String::from_utf8(bytes)
                .map_err(|_| "it is neither media nor UTF-8 text. Save it as UTF-8")?,
        },
    };
    limits::check_json(&text, limits::MOST_VALUES).map_err(|_| "it holds too many values")?;
    parse_json(&text)
}

/// A SHA-256 of the content, in hex.
pub fn digest(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher, mut block) = (File::open(path)?, Sha256::new(), vec![0; 64 << 10]);
    loop {
        match file.read(&mut block)? {
            0 => return Ok(crate::plan::token::hex(&hasher.finalize())),
            count => hasher.update(&block[..count]),
        }
    }
}

fn start_of(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}
