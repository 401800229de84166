//! What lasts when the server ends.

mod disk;
mod format;
mod format1;
pub mod history;
mod open;
pub mod room;
mod sizes;
