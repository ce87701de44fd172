//! loom models of the shipped protocols. `cargo loom` runs them.
#![cfg(loom)]

mod gc;
mod locks;
#[path = "../../../gc/src/protocols/mod.rs"]
mod protocols;
mod threads;
mod unmounted;
mod weakening;
mod world;
