//! Unified logging: the `-Xlog` syntax, HotSpot's line format, and outputs that never block their callers.
//!
//! A line is formatted by the thread that logs it and written by a background thread, so a collection
//! never waits for a file or a pipe. This crate knows nothing else about the VM.

mod config;
mod decorators;
mod output;
mod queue;
mod selection;
mod tag;

use std::fmt;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

pub use config::{ConfigError, configure, help};
pub use decorators::local_time;
pub use queue::{deferring, flush};
pub use tag::{Level, Tag};

/// Logs a line: `log!(Info, [Gc, Heap], "Eden: {used}K")`. The arguments are evaluated only if it is wanted.
#[macro_export]
macro_rules! log {
    ($level:ident, [$($tag:ident),+], $($format:tt)+) => {
        if $crate::enabled!($level, [$($tag),+]) {
            $crate::write($crate::Level::$level, &[$($crate::Tag::$tag),+], format_args!($($format)+));
        }
    };
}

/// Whether any output wants such lines: `enabled!(Debug, [Gc, Age])`.
#[macro_export]
macro_rules! enabled {
    ($level:ident, [$($tag:ident),+]) => {
        $crate::is_enabled($crate::Level::$level, &[$($crate::Tag::$tag),+])
    };
}

/// `println!` for the VM, which must go on if standard output is closed or full. The line is not queued.
#[macro_export]
macro_rules! outln {
    ($($format:tt)+) => { $crate::write_now(false, format_args!("{}\n", format_args!($($format)+))) };
}

/// The same for standard error.
#[macro_export]
macro_rules! errln {
    ($($format:tt)+) => { $crate::write_now(true, format_args!("{}\n", format_args!($($format)+))) };
}

/// Writes to a standard stream on the calling thread, and ignores a failure.
pub fn write_now(is_error: bool, text: fmt::Arguments<'_>) {
    if is_error { output::Output::stderr() } else { output::Output::stdout() }.write(&text.to_string());
}

/// For each level, a summary of the tags that some output may want. It answers "no" in one load.
static FILTER: [AtomicU64; Level::ALL.len()] =
    [AtomicU64::new(0), AtomicU64::new(0), AtomicU64::new(0), AtomicU64::new(!0), AtomicU64::new(!0)];

/// Whether any output wants lines of this level with exactly these tags.
#[inline]
pub fn is_enabled(level: Level, tags: &[Tag]) -> bool {
    let set = tag::TagSet::of(tags);
    FILTER[level as usize].load(Ordering::Relaxed) & set.summary() != 0 && config::wants(level, set)
}

/// Queues a message for every output that wants it. Each line of the message is decorated.
#[cold]
pub fn write(level: Level, tags: &[Tag], message: fmt::Arguments<'_>) {
    config::dispatch(level, tags, &message.to_string());
}

/// Queues text for standard output as it is, in order with log lines. The caller supplies the newline.
pub fn print(text: fmt::Arguments<'_>) {
    queue::push(output::Output::stdout(), text.to_string());
}

/// Time since the VM started, which is the first call of this function.
pub fn uptime() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

/// Replaces `%p` with the process id, `%t` with the local time and `%%` with a percent sign.
pub fn expand_file_name(pattern: &str) -> String {
    let expand = |part: &str| {
        let part = part.replace("%p", &std::process::id().to_string());
        if part.contains("%t") { part.replace("%t", &local_time(c"%Y-%m-%d_%H-%M-%S")) } else { part }
    };
    pattern.split("%%").map(expand).collect::<Vec<_>>().join("%")
}
