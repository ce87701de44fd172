//! What the collector asks the kernel about time, processors and the process's memory.

use std::fs::File;
use std::io::Read;
use std::sync::LazyLock;
use std::time::Duration;

use crate::memory::PAGE;

pub(crate) fn thread_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `clock_gettime` fills the struct that it is given.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The process's user and system time.
pub(crate) fn cpu_times() -> [Duration; 2] {
    // SAFETY: `getrusage` fills the plain struct that it is given.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].map(|time| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000))
}

/// Of the whole machine, whatever the process may use.
pub(crate) fn online_processors() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    static COUNT: LazyLock<usize> =
        LazyLock::new(|| unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize);
    *COUNT
}

/// The numbers at these positions of a one-line file of the kernel's.
fn numbers<const N: usize>(path: &str, positions: [usize; N]) -> Option<[usize; N]> {
    let mut line = [0; 160];
    let length = File::open(path).ok()?.read(&mut line).ok()?;
    let fields: Vec<_> = str::from_utf8(&line[..length]).ok()?.split([' ', '/']).collect();
    positions.iter().map(|&position| fields.get(position)?.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// How many threads of the whole machine are running or waiting to.
pub(crate) fn runnable_threads() -> Option<usize> {
    numbers("/proc/loadavg", [3]).map(|[runnable]| runnable)
}

/// The process's resident memory, without the pages of files, which the kernel can take back.
pub(crate) fn anonymous_bytes() -> Option<usize> {
    numbers("/proc/self/statm", [1, 2]).map(|[resident, of_files]| resident.saturating_sub(of_files) * PAGE)
}

/// The processor that the calling thread is on.
pub(crate) fn current_processor() -> Option<usize> {
    // SAFETY: `sched_getcpu` has no preconditions.
    usize::try_from(unsafe { libc::sched_getcpu() }).ok().filter(|&number| number < libc::CPU_SETSIZE as usize)
}

pub(crate) fn thread_id() -> libc::pid_t {
    // SAFETY: `gettid` has no preconditions.
    unsafe { libc::gettid() }
}

/// Lets some threads of this process run on each of its processors but one, unless that is the only one.
pub(crate) fn keep_off_processor(threads: &[libc::pid_t], processor: usize) {
    // SAFETY: the calls read or fill a plain set of the size that they are told, and `processor` is within it.
    unsafe {
        let mut set = std::mem::zeroed();
        if libc::sched_getaffinity(libc::getpid(), size_of::<libc::cpu_set_t>(), &mut set) == 0 {
            if libc::CPU_COUNT(&set) > 1 {
                libc::CPU_CLR(processor, &mut set);
            }
            threads.iter().for_each(|&thread| _ = libc::sched_setaffinity(thread, size_of::<libc::cpu_set_t>(), &set));
        }
    }
}
