//! The integration tests, linked as one binary.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[path = "../support/mod.rs"]
mod support;

mod cards;
mod comforts;
mod harness;
mod tools;
