//! Precheck, layout and the views, without a page. The browser tests hold them to the real one.

mod aim;
mod arrange;
mod catalog;
mod groups;
mod import;
mod layout;
mod precheck;
mod price;
mod steps;
mod views;
mod world;
