//! Fetches a model from a host that the person allows, into a file that is whole or not there.

mod error;
mod format;
mod hosts;
mod net;
mod partial;
mod remote;
mod transfer;

pub use self::error::{Error, bytes};
pub use self::format::Format;
pub use self::hosts::{Address, Hosts, VARIABLES, file_name};
pub use self::net::is_public;
pub use self::partial::{Stamp, Whole, partial_path, remove_partial, room};
pub use self::remote::{Remote, is_sha256};
pub use self::transfer::download;
