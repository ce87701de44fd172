//! OS threads and their stacks.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{io, ptr};

use crate::futex_table::Sleeper;

thread_local! {
    static TID: Cell<i32> = const { Cell::new(0) };
    static CPU_CLOCK_START: Cell<u64> = const { Cell::new(0) };
    static STACK: Cell<Option<StackBounds>> = const { Cell::new(None) };
}

/// The OS thread beneath an attached thread. Any thread may ask about it while it stays attached.
#[derive(Default)]
pub struct OsThread {
    tid: AtomicI32,
    /// What the OS thread had used, in nanoseconds, before this thread began.
    cpu_clock_start: AtomicU64,
}

impl OsThread {
    pub(crate) fn bind_to_current(&self) {
        if TID.get() == 0 {
            // SAFETY: it has no preconditions.
            TID.set(unsafe { libc::gettid() });
        }
        self.tid.store(TID.get(), Relaxed);
        self.cpu_clock_start.store(CPU_CLOCK_START.get(), Relaxed);
    }

    pub fn tid(&self) -> i32 {
        self.tid.load(Relaxed)
    }

    pub fn cpu_time(&self) -> Duration {
        self.read_cpu_clock(SCHEDULED_TIME)
    }

    /// The part of [`cpu_time`](Self::cpu_time) outside the kernel, to the nearest clock tick.
    pub fn user_time(&self) -> Duration {
        self.read_cpu_clock(USER_TIME).min(self.cpu_time())
    }

    fn read_cpu_clock(&self, kind: libc::clockid_t) -> Duration {
        Duration::from_nanos(
            clock_nanos(!self.tid() << 3 | PER_THREAD | kind).saturating_sub(self.cpu_clock_start.load(Relaxed)),
        )
    }
}

/// The low bits of Linux's ids for processor-time clocks.
const USER_TIME: libc::clockid_t = 1;
const SCHEDULED_TIME: libc::clockid_t = 2;
const PER_THREAD: libc::clockid_t = 4;

fn clock_nanos(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only to `time`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Leaves the time used so far out of what the next thread to attach here reports.
pub(crate) fn restart_cpu_clock() {
    CPU_CLOCK_START.set(clock_nanos(libc::CLOCK_THREAD_CPUTIME_ID));
}

/// It makes fewer system calls than `std::thread`, which also maps a signal stack for each thread.
pub(crate) fn create_thread<F: FnOnce() + Send + 'static>(stack_bytes: usize, body: F) -> io::Result<()> {
    extern "C" fn start<F: FnOnce()>(body: *mut c_void) -> *mut c_void {
        let _counted = Sleeper::count();
        // SAFETY: `create_thread` gave this thread the box.
        (unsafe { Box::from_raw(body.cast::<F>()) })();
        ptr::null_mut()
    }

    let body = Box::into_raw(Box::new(body));
    let mut attributes = MaybeUninit::uninit();
    let attributes = attributes.as_mut_ptr();
    // SAFETY: the attributes are initialised before use, and the box is freed by the thread or else here.
    unsafe {
        libc::pthread_attr_init(attributes);
        libc::pthread_attr_setdetachstate(attributes, libc::PTHREAD_CREATE_DETACHED);
        libc::pthread_attr_setstacksize(attributes, stack_bytes.max(4 * libc::PTHREAD_STACK_MIN));
        let error = libc::pthread_create(&mut 0, attributes, start::<F>, body.cast());
        libc::pthread_attr_destroy(attributes);
        if error != 0 {
            drop(Box::from_raw(body));
            return Err(io::Error::from_raw_os_error(error));
        }
    }
    Ok(())
}

/// Names the calling thread for `top` and `perf`. Linux keeps 15 bytes.
pub fn set_os_name(name: &[u8]) {
    let mut buffer = [0u8; 16];
    let length = name.len().min(buffer.len() - 1);
    buffer[..length].copy_from_slice(&name[..length]);
    // SAFETY: the buffer ends with a zero.
    unsafe { libc::prctl(libc::PR_SET_NAME, buffer.as_ptr()) };
}

/// The usable addresses of a stack, which grows from `high` down to `low`.
#[derive(Clone, Copy, Debug)]
pub struct StackBounds {
    pub low: usize,
    pub high: usize,
}

impl StackBounds {
    /// The calling thread's. For the process's first thread this reads `/proc/self/maps`.
    pub fn current() -> io::Result<Self> {
        STACK.get().map_or_else(Self::query, Ok).inspect(|&bounds| STACK.set(Some(bounds)))
    }

    fn query() -> io::Result<Self> {
        let mut attributes = MaybeUninit::uninit();
        let (mut low, mut size) = (ptr::null_mut(), 0);
        // SAFETY: the attributes are read and destroyed only once they are initialised.
        unsafe {
            let error = libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr());
            if error != 0 {
                return Err(io::Error::from_raw_os_error(error));
            }
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
        Ok(Self { low: low as usize, high: low as usize + size })
    }
}
