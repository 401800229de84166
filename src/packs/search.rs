//! Regex search on ripgrep's libraries, on every core, with results in name order.

use std::io::Read;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use cap_std::fs::File;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};

use super::answer::{Match, Matches};
use super::disk;
use super::error::{PackError, Result, refuse};
use super::jail::{Jail, Place};
use super::request::Search;
use super::text;
use super::walk::{Entry, Glob, Walk};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_LINE_CHARS: usize = 600;
/// A short pattern can compile to gigabytes: `\w{1000}{1000}`. `\w{100}` takes half of this.
const MAX_COMPILED_BYTES: usize = 10 << 20;
/// For each thread.
const MAX_CACHE_BYTES: usize = 2 << 20;
const MAX_THREADS: usize = 8;
/// Files that a thread takes from the walk at once, so that threads seldom wait for each other.
const BATCH: usize = 32;

pub fn search(jail: &Jail, search: &Search) -> Result<Matches> {
    let matcher = RegexMatcherBuilder::new()
        .case_insensitive(!search.case_sensitive)
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .size_limit(MAX_COMPILED_BYTES)
        .dfa_size_limit(MAX_CACHE_BYTES)
        .build(&search.query)
        .map_err(PackError::cannot("read", "`query` as a regular expression"))?;
    let glob = Glob::new(search.glob.as_deref())?;
    let start = jail.readable(&search.path)?;
    // One more than is shown tells whether there are more.
    let wanted = search.max_results + 1;

    let mut matches = Vec::new();
    match disk::metadata(&start)? {
        None => refuse!("There is no {start} to search. Paths start with the pack's name."),
        Some(found) if found.is_dir() => {
            let everywhere =
                search.path != start.absolute().to_string_lossy() && !jail.is_source(&start);
            let folders =
                if start.path().is_root() && everywhere { jail.roots() } else { vec![start] };
            for folder in folders {
                let room = wanted - matches.len();
                for mut found in search_folder(jail, &folder, &matcher, &glob, room)? {
                    found.file = folder.join(&found.file).map_or(found.file, |at| jail.spell(&at));
                    matches.push(found);
                }
            }
        }
        Some(found) if found.len() > MAX_FILE_BYTES => {
            refuse!("{start} is over 1 MiB, the most that search reads. Use read.");
        }
        Some(_) => {
            if let Some((file, _)) = disk::open(&start)? {
                Scanner::new(&matcher, wanted).scan(file, &jail.spell(&start), &mut matches);
            }
        }
    }
    let truncated = matches.len() > search.max_results;
    matches.truncate(search.max_results);
    let notice = "There are more. Narrow `query`, `path` or `glob`, or raise `max_results` (100).";
    Ok(Matches { engine: "ripgrep", matches, truncated, notice: truncated.then(|| notice.into()) })
}

/// The first `wanted` matches. Batches are handed out in order and always finished, so stopping
/// early cannot lose one that comes before a match that was found.
fn search_folder(
    jail: &Jail,
    folder: &Place,
    matcher: &RegexMatcher,
    glob: &Glob,
    wanted: usize,
) -> Result<Vec<Match>> {
    let mut files = Walk::readable(jail, folder, |name| !name.starts_with('.'))?
        .filter(|entry| entry.kind.is_file() && glob.allows(&format!("{folder}/{}", entry.path)));
    let batches = std::iter::from_fn(|| {
        Some(Vec::from_iter(files.by_ref().take(BATCH))).filter(|batch| !batch.is_empty())
    });
    let batches = Mutex::new(batches.enumerate());
    let count = AtomicUsize::new(0);
    let next_batch = || -> Option<(usize, Vec<Entry>)> {
        (count.load(Ordering::Relaxed) < wanted).then(|| batches.lock().ok()?.next())?
    };
    let work = || {
        let mut scanner = Scanner::new(matcher, wanted);
        let mut results = Vec::new();
        while let Some((order, batch)) = next_batch() {
            let mut matches = Vec::new();
            for entry in batch {
                if let Ok(file) = entry.open() {
                    scanner.scan(file, &entry.path, &mut matches);
                }
            }
            count.fetch_add(matches.len(), Ordering::Relaxed);
            results.extend(matches.into_iter().map(|found| (order, found)));
        }
        results
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        let results = workers.into_iter().map(|worker| worker.join());
        results.flat_map(|done| done.unwrap_or_else(|p| std::panic::resume_unwind(p))).collect()
    });
    results.sort_by_key(|(order, _)| *order);
    Ok(results.into_iter().map(|(_, found)| found).take(wanted).collect())
}

/// One thread's tools, kept from file to file.
struct Scanner {
    matcher: RegexMatcher,
    searcher: Searcher,
    content: Vec<u8>,
    wanted: usize,
}

impl Scanner {
    fn new(matcher: &RegexMatcher, wanted: usize) -> Self {
        let searcher = SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).build();
        Self { matcher: matcher.clone(), searcher, content: Vec::new(), wanted }
    }

    /// A file that cannot be read has no matches.
    fn scan(&mut self, file: File, path: &str, matches: &mut Vec<Match>) {
        let file = file.into_std();
        let size = file.metadata().map_or(u64::MAX, |found| found.len());
        if size > MAX_FILE_BYTES || matches.len() >= self.wanted {
            return;
        }
        self.content.clear();
        self.content.reserve(size as usize);
        if file.take(size).read_to_end(&mut self.content).is_err() {
            return;
        }
        let sink = sinks::Lossy(|line, text| {
            let text = text.trim_end_matches(['\r', '\n']);
            let mut shown = text::head(text, MAX_LINE_CHARS).to_owned();
            if shown.len() < text.len() {
                shown.pop();
                shown.push('…');
            }
            matches.push(Match { file: path.into(), line, text: shown });
            Ok(matches.len() < self.wanted)
        });
        self.searcher.search_slice(&self.matcher, &self.content, sink).ok();
    }
}
