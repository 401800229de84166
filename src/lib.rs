//! Plan and apply for the ComfyUI canvas. `docs/architecture.md` maps the modules.

pub mod canvas;
pub mod cli;
pub mod comfyui;
pub mod engine;
pub mod fetch;
pub mod media;
pub mod packs;
pub mod plan;
pub mod server;
pub mod settings;
pub mod setup;
pub mod tools;

/// The version of the server, the page and the pack, which always ship together.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
