//! The bracketed prefixes of a line: `[0.012s][info][gc,heap]`.

use std::fmt::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::config::ConfigError;
use crate::tag::{Level, Tag};

type Render = fn(Level, &[Tag]) -> String;

/// Name, abbreviation and text of each decorator, in the order of printing.
pub(crate) const DECORATORS: [(&str, &str, Render); 12] = [
    ("time", "t", |_, _| iso_8601(libc::localtime_r)),
    ("utctime", "utc", |_, _| iso_8601(libc::gmtime_r)),
    ("uptime", "u", |_, _| format!("{:.3}s", crate::uptime().as_secs_f64())),
    ("timemillis", "tm", |_, _| format!("{}ms", now().as_millis())),
    ("uptimemillis", "um", |_, _| format!("{}ms", crate::uptime().as_millis())),
    ("timenanos", "tn", |_, _| format!("{}ns", monotonic_nanos())),
    ("uptimenanos", "un", |_, _| format!("{}ns", crate::uptime().as_nanos())),
    ("hostname", "hn", |_, _| std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().into()),
    ("pid", "p", |_, _| std::process::id().to_string()),
    // SAFETY: gettid has no preconditions.
    ("tid", "ti", |_, _| unsafe { libc::gettid() }.to_string()),
    ("level", "l", |level, _| level.name().into()),
    ("tags", "tg", |_, tags| tags.iter().map(|tag| tag.name()).collect::<Vec<_>>().join(",")),
];

/// The decorators of one output. Each is padded to the widest text it has had, so that columns line up.
pub(crate) struct Decorators(Vec<(usize, AtomicUsize)>);

impl Decorators {
    pub fn parse(list: &str) -> Result<Decorators, ConfigError> {
        let position = |name: &str| {
            let found = DECORATORS.iter().position(|&(long, short, _)| name == long || name == short);
            found.ok_or_else(|| ConfigError::Decorator(name.into()))
        };
        let mut chosen: Vec<usize> = match list {
            "none" => Vec::new(),
            "" => return Decorators::parse("uptime,level,tags"),
            _ => list.split(',').map(position).collect::<Result<_, _>>()?,
        };
        chosen.sort_unstable();
        chosen.dedup();
        Ok(Decorators(chosen.into_iter().map(|index| (index, AtomicUsize::new(0))).collect()))
    }

    pub fn decorate(&self, level: Level, tags: &[Tag], message: &str) -> String {
        let mut prefix = String::new();
        for (index, widest) in &self.0 {
            let text = DECORATORS[*index].2(level, tags);
            let width = widest.fetch_max(text.len(), Ordering::Relaxed);
            let _ = write!(prefix, "[{text:width$}]");
        }
        let gap = if prefix.is_empty() { "" } else { " " };
        message.trim_end_matches('\n').split('\n').flat_map(|line| [&prefix, gap, line, "\n"]).collect()
    }
}

fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

fn monotonic_nanos() -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place to write.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

type Calendar = unsafe extern "C" fn(*const libc::time_t, *mut libc::tm) -> *mut libc::tm;

fn format_time(calendar: Calendar, time: Duration, pattern: &std::ffi::CStr) -> String {
    let mut text = [0u8; 64];
    // SAFETY: `tm` is plain data, and every pointer names a local of the stated size.
    let length = unsafe {
        let mut fields: libc::tm = std::mem::zeroed();
        calendar(&(time.as_secs() as libc::time_t), &mut fields);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), pattern.as_ptr(), &fields)
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}

fn iso_8601(calendar: Calendar) -> String {
    let time = now();
    format_time(calendar, time, c"%Y-%m-%dT%H:%M:%S.#%z").replace('#', &format!("{:03}", time.subsec_millis()))
}

/// The time of day, by a pattern of `strftime`'s.
pub fn local_time(pattern: &std::ffi::CStr) -> String {
    format_time(libc::localtime_r, now(), pattern)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_keep_their_widest_width() {
        let decorators = Decorators::parse("tags,l").unwrap();
        assert_eq!(decorators.decorate(Level::Info, &[Tag::Gc, Tag::Heap], "a"), "[info][gc,heap] a\n");
        assert_eq!(decorators.decorate(Level::Info, &[Tag::Gc], "b\nc"), "[info][gc     ] b\n[info][gc     ] c\n");
        assert_eq!(Decorators::parse("none").unwrap().decorate(Level::Info, &[Tag::Gc], "d"), "d\n");
    }
}
