//! The pages that are open, and what the server and a page say to each other.

pub mod frames;
pub mod link;
mod mirror;
pub mod pages;
pub(super) mod reload;
pub mod selection;
pub(super) mod session;
pub(super) mod sight;
pub mod snapshot;
mod whereabouts;
