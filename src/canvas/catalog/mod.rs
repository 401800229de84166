//! The node types that ComfyUI offers: read from `object_info`, searched and described.

pub mod fields;
mod observed;
mod page_types;
mod parse;
mod search;
pub mod spec;

use std::sync::Arc;

use indexmap::IndexMap;

pub use page_types::{PRIMITIVE, REROUTE};
pub use search::{Manuals, Query, stems};
pub use spec::NodeType;

/// Clones share their entries, so updating a copy costs little.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    types: IndexMap<Arc<str>, Arc<NodeType>>,
    /// The entries that could not be read, each with the reason.
    skipped: IndexMap<String, String>,
}

impl Catalog {
    /// Reads the body of `/object_info`. A malformed entry is skipped, and the rest work.
    pub fn parse(object_info: &[u8]) -> serde_json::Result<Self> {
        let mut catalog = Self::default();
        catalog.update(object_info)?;
        Ok(catalog)
    }

    /// Adds or replaces the types in the body of `/object_info/{type}`.
    pub fn update(&mut self, object_info: &[u8]) -> serde_json::Result<()> {
        for (name, entry) in parse::entries(object_info)? {
            match entry {
                Ok(node_type) => {
                    self.skipped.shift_remove(&name);
                    self.types.insert(name.into(), Arc::new(node_type));
                }
                Err(reason) => {
                    self.types.shift_remove(name.as_str());
                    self.skipped.insert(name, reason);
                }
            }
        }
        Ok(())
    }

    pub fn remove(&mut self, name: &str) {
        self.types.shift_remove(name);
        self.skipped.shift_remove(name);
    }

    pub fn get(&self, name: &str) -> Option<&NodeType> {
        let in_page = || page_types::all().iter().find(|node_type| node_type.name == name);
        self.types.get(name).map(Arc::as_ref).or_else(in_page)
    }

    /// The backend's types, then those that exist only in the page.
    pub fn iter(&self) -> impl Iterator<Item = &NodeType> {
        let in_page = page_types::all().iter();
        let unshadowed = in_page.filter(|node_type| !self.types.contains_key(&*node_type.name));
        self.types.values().map(Arc::as_ref).chain(unshadowed)
    }

    /// How many types the backend gave.
    pub fn len(&self) -> usize {
        self.types.len()
    }

    pub fn is_empty(&self) -> bool {
        self.types.is_empty()
    }

    /// The malformed entries: each one's name, and what is wrong with it.
    pub fn skipped(&self) -> impl Iterator<Item = (&str, &str)> {
        self.skipped.iter().map(|(name, reason)| (name.as_str(), reason.as_str()))
    }
}
