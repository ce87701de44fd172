//! The `JVM_*` functions that the JDK's native libraries import. Those of signals are with their handler.

mod libraries;
mod sharing;
mod system;
mod unreachable;
