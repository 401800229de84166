//! What lasts when the server ends.

mod disk;
mod format;
mod format1;
pub mod history;
mod open;
mod parts;
pub mod room;
mod sizes;
