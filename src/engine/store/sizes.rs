//! How much the rows hold, known without reading them.

use std::collections::BTreeMap;

/// There are many small rows, and together they come to little.
const SMALLEST_COUNTED: usize = 1024;

#[derive(Default)]
pub struct Sizes {
    rows: BTreeMap<String, usize>,
    pub total: usize,
    /// What was removed since the file was last written anew.
    pub freed: usize,
}

impl Sizes {
    pub fn set(&mut self, key: &str, bytes: usize) {
        let old = self.rows.remove(key).unwrap_or_default();
        (self.total, self.freed) = (self.total - old, self.freed + old);
        if bytes >= SMALLEST_COUNTED {
            self.rows.insert(key.to_owned(), bytes);
            self.total += bytes;
        }
    }

    /// For a row that is met in parts.
    pub fn add(&mut self, key: &str, bytes: usize) {
        match self.rows.get_mut(key) {
            Some(row) => (*row, self.total) = (*row + bytes, self.total + bytes),
            None => self.set(key, bytes),
        }
    }

    pub fn remove_all(&mut self, prefix: &str) {
        let keys: Vec<_> = self.rows_under(prefix).map(|(key, _)| key.clone()).collect();
        keys.iter().for_each(|key| self.set(key, 0));
    }

    pub fn under(&self, prefix: &str) -> usize {
        self.rows_under(prefix).map(|(_, bytes)| bytes).sum()
    }

    fn rows_under(&self, prefix: &str) -> impl Iterator<Item = (&String, &usize)> {
        self.rows.range(prefix.to_owned()..).take_while(move |(key, _)| key.starts_with(prefix))
    }
}
