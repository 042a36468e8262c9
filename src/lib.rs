//! A Discord bot whose AI sub-agents work in the background and in threads.
//!
//! The library exists for the binary, the tests and the playground. It is not a stable API.

pub mod config;
pub mod domain;
pub mod model;
pub mod text;
