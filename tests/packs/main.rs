//! Node packs on a real disk, with the real git.

mod files;
#[cfg_attr(not(unix), allow(dead_code))]
mod fixture;
#[cfg(unix)]
mod git;
mod jail;
#[cfg(unix)]
mod links;
mod looking;
mod patch;
mod properties;
#[cfg(unix)]
mod requirements;
mod shifting;
