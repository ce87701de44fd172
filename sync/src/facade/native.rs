//! The facade as it ships: the standard library, parking_lot and Linux.

use std::ops::Deref;
use std::ptr;
use std::sync::atomic::{Ordering, compiler_fence};
use std::time::Instant;

pub use parking_lot::{Mutex, MutexGuard};
pub use std::hint::spin_loop;
pub use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence};
pub use std::thread::yield_now;

/// Whether loom is running this code. Models neither spin nor read the clock.
pub const MODEL: bool = false;

/// Whether a model run drops the step called `name`, to show that the model then fails.
#[inline(always)]
pub fn weakened(_name: &str) -> bool {
    false
}

static ASYMMETRIC: AtomicBool = AtomicBool::new(false);

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: membarrier takes no pointers.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// Makes [`light_fence`] free, unless the kernel refuses. It takes microseconds while the process
/// has one thread and milliseconds afterwards, when it may be called in the background.
pub fn register_membarrier() -> bool {
    membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE);
    let registered = membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
    // Pairs with `light_fence_is_free` and `heavy_fence`: no light side skips a fence that a heavy side counts on.
    ASYMMETRIC.store(registered, Ordering::SeqCst);
    registered
}

/// Whether [`light_fence`] needs no instruction. Once true, it stays so.
#[inline(always)]
pub fn light_fence_is_free() -> bool {
    // Acquire: a heavy side that still saw `false` made its stores before the flag changed.
    ASYMMETRIC.load(Ordering::Acquire)
}

/// The frequent side of a store-load fence. It orders only against [`heavy_fence`].
#[inline(always)]
pub fn light_fence() {
    if light_fence_is_free() {
        compiler_fence(Ordering::SeqCst);
    } else {
        fence(Ordering::SeqCst);
    }
}

/// The rare side: acts as if every running thread executed a full fence.
pub fn heavy_fence() {
    fence(Ordering::SeqCst);
    if ASYMMETRIC.load(Ordering::SeqCst) {
        assert!(membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED), "membarrier failed after registration");
    }
}

/// Makes every thread drop the instructions that it has fetched. A kernel without this call leaves it to x86's own
/// coherence of instruction caches.
pub fn serialize_cores() {
    membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE);
}

/// An atomic word that threads can sleep on.
#[derive(Default)]
#[repr(transparent)]
pub struct Futex(AtomicU32);

impl Futex {
    /// Sleeps if the word is `expected`, until a wake, the deadline, or for no reason.
    /// Returns false if the deadline has passed.
    pub fn wait(&self, expected: u32, deadline: Option<Instant>) -> bool {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if left.is_some_and(|left| left.is_zero()) {
            return false;
        }
        let timeout = left.map(|left| libc::timespec {
            tv_sec: left.as_secs().min(i32::MAX as u64) as _,
            tv_nsec: left.subsec_nanos().into(),
        });
        self.call(libc::FUTEX_WAIT, expected, timeout.as_ref());
        deadline.is_none_or(|deadline| Instant::now() < deadline)
    }

    pub fn wake_all(&self) {
        self.call(libc::FUTEX_WAKE, i32::MAX as u32, None);
    }

    fn call(&self, operation: libc::c_int, value: u32, timeout: Option<&libc::timespec>) {
        let timeout = timeout.map_or(ptr::null(), ptr::from_ref);
        // SAFETY: the word and the timeout outlive the call.
        unsafe {
            libc::syscall(libc::SYS_futex, self.0.as_ptr(), operation | libc::FUTEX_PRIVATE_FLAG, value, timeout)
        };
    }
}

impl Deref for Futex {
    type Target = AtomicU32;

    fn deref(&self) -> &AtomicU32 {
        &self.0
    }
}

/// An array that grows in place inside one reservation. Entries never move and are never dropped.
pub struct Table<T> {
    base: *mut T,
    capacity: usize,
    len: AtomicUsize,
    growth: Mutex<()>,
}

// SAFETY: the table owns its entries and hands out only shared references.
unsafe impl<T: Send + Sync> Send for Table<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Table<T> {}

impl<T: Default> Table<T> {
    pub fn new(capacity: usize) -> Self {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let bytes = capacity * size_of::<T>();
        // SAFETY: a new anonymous mapping overlaps nothing.
        let base = unsafe { libc::mmap(ptr::null_mut(), bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        assert!(base != libc::MAP_FAILED, "cannot reserve {bytes} bytes of address space for locks");
        Self { base: base.cast(), capacity, len: AtomicUsize::new(0), growth: Mutex::new(()) }
    }

    /// Makes the entries up to and including `index` exist.
    pub fn grow_to(&self, index: usize) {
        assert!(index < self.capacity, "more than {} threads or monitors are in use", self.capacity);
        let _growing = self.growth.lock();
        for next in self.len.load(Ordering::Relaxed)..=index {
            // SAFETY: the entry is inside the reservation, and unreachable until `len` covers it.
            unsafe { self.base.add(next).write(T::default()) };
            // Release: publishes the entry to `get`.
            self.len.store(next + 1, Ordering::Release);
        }
    }

    #[inline]
    pub fn get(&self, index: usize) -> &T {
        // Acquire: pairs with the store of `len` above.
        assert!(index < self.len.load(Ordering::Acquire));
        // SAFETY: entries below `len` are initialised.
        unsafe { &*self.base.add(index) }
    }

    pub fn address(&self) -> usize {
        self.base as usize
    }
}

impl<T> Drop for Table<T> {
    fn drop(&mut self) {
        // SAFETY: `new` made this mapping, and no reference outlives the table.
        unsafe { libc::munmap(self.base.cast(), self.capacity * size_of::<T>()) };
    }
}
