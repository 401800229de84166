//! A long row is stored in parts. redb would give it one page of up to twice its size, on disk and
//! in memory.

use redb::{ReadableTable, Result};

/// With its key, a part fills a page of 64 KiB.
const PART_BYTES: usize = 63 << 10;
/// Between a row's key and the number of a later part.
const MARK: char = '\0';

type Rows<'a> = redb::Table<'a, &'static str, &'static [u8]>;

/// The key of the row that a part belongs to.
pub fn row_of(key: &str) -> &str {
    key.split_once(MARK).map_or(key, |(row, _)| row)
}

pub fn read(
    table: &impl ReadableTable<&'static str, &'static [u8]>,
    key: &str,
) -> Result<Option<Vec<u8>>> {
    let Some(mut row) = table.get(key)?.map(|first| first.value().to_vec()) else {
        return Ok(None);
    };
    let (start, end) = later_parts(key);
    for part in table.range(start.as_str()..end.as_str())? {
        row.extend_from_slice(part?.1.value());
    }
    Ok(Some(row))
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
