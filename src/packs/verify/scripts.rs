//! Parses a pack's page scripts as the browser will: each as a module.

use std::io::Read;

use oxc::allocator::Allocator;
use oxc::parser::Parser;
use oxc::semantic::SemanticBuilder;
use oxc::span::SourceType;

use crate::packs::jail::Place;
use crate::packs::walk::Walk;

/// Larger ones are bundles, which a tool has parsed already.
const MAX_SCRIPT_BYTES: u64 = 256 << 10;
/// The parser recurses as deep as a script nests. Only what is used of this takes memory.
const STACK_BYTES: usize = 1 << 30;

/// The first error of each script that ComfyUI would load from `folder`.
pub fn problems(folder: &Place) -> Vec<String> {
    let check = || {
        let entries = Walk::new(folder, |name| !name.starts_with('.')).into_iter().flatten();
        let scripts = entries.filter(|it| {
            let is_loaded = it.name().ends_with(".js") && !it.name().starts_with('.');
            is_loaded && it.kind.is_file() && it.size() <= MAX_SCRIPT_BYTES
        });
        Vec::from_iter(scripts.filter_map(|script| {
            let mut bytes = Vec::new();
            script.open().and_then(|mut file| file.read_to_end(&mut bytes)).ok()?;
            let (line, error) = first_error(&String::from_utf8_lossy(&bytes))?;
            Some(format!("{folder}/{}:{line} does not parse: {error}", script.path))
        }))
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, check);
        thread.ok().and_then(|thread| thread.join().ok()).unwrap_or_default()
    })
}

fn first_error(source: &str) -> Option<(usize, String)> {
    let allocator = Allocator::default();
    let parsed = Parser::new(&allocator, source, SourceType::mjs()).parse();
    let checked = SemanticBuilder::new().with_check_syntax_error(true).build(&parsed.program);
    let error = parsed.diagnostics.iter().chain(checked.diagnostics.iter()).next()?;
    let offset = error.labels.iter().map(|label| label.offset() as usize).max().unwrap_or_default();
    let line = source.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
    Some((line, error.message.chars().take(200).collect()))
}
