//! Reading GC logs, and choosing a collector's flags from them.

mod advice;
mod log;
mod page;
pub mod report;
pub mod tune;
