//! A long row is stored in parts. redb would give it one page of up to twice its size, on disk and
//! in memory.

use std::collections::VecDeque;
use std::error::Error;
use std::io::{self, BufReader, Read};

use redb::{ReadableTable, Result};
use serde::de::DeserializeOwned;

/// With its key, a part fills a page of 64 KiB.
const PART_BYTES: usize = 63 << 10;
/// Between a row's key and the number of a later part.
const MARK: char = '\0';

type Rows<'a> = redb::Table<'a, &'static str, &'static [u8]>;

/// The key of the row that a part belongs to.
pub fn row_of(key: &str) -> &str {
    key.split_once(MARK).map_or(key, |(row, _)| row)
}

/// Parses a row part by part, so that it is never in memory twice.
pub fn read<T: DeserializeOwned>(
    table: &impl ReadableTable<&'static str, &'static [u8]>,
    key: &str,
) -> Result<Option<T>, Box<dyn Error + Send + Sync>> {
    let Some(first) = table.get(key)? else { return Ok(None) };
    let (start, end) = later_parts(key);
    let later = table.range(start.as_str()..end.as_str())?;
    // Through the parser, a disk that cannot be read would pass for a damaged row.
    let mut reading = Ok(());
    let later = later.map_while(|part| part.map_err(|error| reading = Err(error)).ok());
    let parts = later.map(|(_, part)| part.value().to_vec());
    let row = first.value().chain(Joined { parts, part: VecDeque::new() });
    let parsed = serde_json::from_reader(BufReader::new(row));
    reading?;
    Ok(Some(parsed?))
}

struct Joined<I> {
    parts: I,
    part: VecDeque<u8>,
}

impl<I: Iterator<Item = Vec<u8>>> Read for Joined<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.part.is_empty() {
            self.part = self.parts.next().unwrap_or_default().into();
        }
        self.part.read(buffer)
    }
}

/// `None` removes the row.
pub fn write(table: &mut Rows, key: &str, row: Option<&[u8]>) -> Result<()> {
    let (start, end) = later_parts(key);
    table.retain_in(start.as_str()..end.as_str(), |_, _| false)?;
    let mut parts = row.unwrap_or_default().chunks(PART_BYTES);
    match parts.next() {
        Some(first) => table.insert(key, first)?,
        None => table.remove(key)?,
    };
    for (index, part) in parts.enumerate() {
        table.insert(format!("{start}{index:06}").as_str(), part)?;
    }
    Ok(())
}

fn later_parts(key: &str) -> (String, String) {
    (format!("{key}{MARK}"), format!("{key}{MARK}:"))
}
