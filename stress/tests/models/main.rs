//! loom models of the shipped protocols. `cargo loom` runs them.
#![cfg(loom)]

mod locks;
mod threads;
mod weakening;
mod world;
