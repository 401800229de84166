//! The graph, the catalog, and what a plan would do to them. No I/O.

pub mod aim;
pub mod catalog;
pub mod change;
mod draft;
pub mod edit;
pub mod graph;
pub mod import;
pub mod input;
mod layout;
pub mod mirror;
pub mod nearest;
pub mod needs;
pub mod net;
pub mod op;
pub mod price;
pub mod problem;
pub mod prompt;
pub mod remark;
pub mod secret;
mod series;
pub mod simulation;
mod slot_type;
pub mod specimen;
pub(crate) mod value;
pub mod view;
mod word_diff;
