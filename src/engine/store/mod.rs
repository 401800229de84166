//! What lasts when the server ends.

pub mod history;
