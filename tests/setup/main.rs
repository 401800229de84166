//! `duddy install`, `uninstall` and `doctor`, as the user sees them.

// Elsewhere the clients' folders differ, and the search for ComfyUI leaves the home folder.
#[cfg(target_os = "linux")]
mod clients;
#[cfg(target_os = "linux")]
mod doctor;
#[cfg(target_os = "linux")]
mod pack;
mod portable;
#[cfg(target_os = "linux")]
mod unpacked;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod world;
