//! The process's one code cache, and the table that finds a compiled method from any address inside it.

use std::io;
use std::ops::Range;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use parking_lot::Mutex;

use crate::{Assembly, CompiledMethod, Identity, Metadata, RangeAllocator};

/// The unit of allocation; the table has one entry for each.
const GRANULE: usize = 128;

/// Above its method's address, an entry counts the method's safepoints before its unit. That spares walks a search.
const SKIPPED_SHIFT: u32 = 48;

static CACHE: OnceLock<CodeCache> = OnceLock::new();

/// Executable memory below 2 GB.
pub struct CodeCache {
    base: usize,
    owners: &'static [AtomicPtr<CompiledMethod>],
    ranges: Mutex<RangeAllocator>,
}

/// The compiled method that contains `pc`. It takes constant time and no lock, so a signal handler may call it.
///
/// The result stays valid for as long as some frame is executing the method.
pub fn find(pc: usize) -> Option<&'static CompiledMethod> {
    locate(pc).map(|(method, _)| method)
}

/// The method, and a number of its safepoints that lie before `pc`.
#[inline]
pub(crate) fn locate(pc: usize) -> Option<(&'static CompiledMethod, usize)> {
    let cache = CACHE.get()?;
    // Pairs with the release in `install`, which publishes the method and its metadata.
    let entry = cache.owners.get(pc.wrapping_sub(cache.base) / GRANULE)?.load(Ordering::Acquire);
    let owner = entry.map_addr(|bits| bits & ((1 << SKIPPED_SHIFT) - 1));
    // SAFETY: entries are null or point to a leaked box, and `free` clears them before dropping it.
    Some((unsafe { owner.as_ref() }?, entry.addr() >> SKIPPED_SHIFT))
}

impl CodeCache {
    /// Makes `range` executable and the home of all compiled code. Fails if there is a cache already.
    ///
    /// # Safety
    /// `range` is mapped, page-aligned, below 2 GB and used for nothing else from now on.
    pub unsafe fn create(range: Range<usize>) -> io::Result<&'static CodeCache> {
        let writable = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the caller gives us the range.
        if unsafe { libc::mprotect(range.start as *mut _, range.len(), writable | libc::PROT_EXEC) } != 0 {
            return Err(io::Error::last_os_error());
        }
        let count = range.len() / GRANULE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a fresh anonymous mapping overlaps nothing.
        let table = unsafe { libc::mmap(ptr::null_mut(), count * size_of::<usize>(), writable, flags, -1, 0) };
        if table == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the mapping is never removed, and zero bytes are null pointers.
        let owners = unsafe { std::slice::from_raw_parts(table.cast(), count) };
        let cache = CodeCache { base: range.start, owners, ranges: Mutex::new(RangeAllocator::new(range)) };
        CACHE.set(cache).map_err(|_| io::Error::from(io::ErrorKind::AlreadyExists))?;
        Ok(CACHE.wait())
    }

    /// The cache, once something has been compiled.
    pub fn get() -> Option<&'static CodeCache> {
        CACHE.get()
    }

    /// Copies the code in and makes it findable. `None` if the cache is full.
    pub fn install(
        &self,
        identity: Identity,
        mut assembly: Assembly,
        slot_sets: &[u32],
    ) -> Option<&'static CompiledMethod> {
        let size = assembly.code.len();
        let start = self.ranges.lock().allocate(footprint(size))?;
        assembly.relocate(start as u32);
        // SAFETY: the range was free, so nothing reads or executes it.
        unsafe { ptr::copy_nonoverlapping(assembly.code.as_ptr(), start as *mut u8, size) };
        let method = CompiledMethod {
            identity,
            metadata: Metadata { addresses: Vec::new(), ..assembly.metadata },
            slot_sets: slot_sets.into(),
            start,
            size,
            retired: false.into(),
            invalid: false.into(),
            anchor: 0.into(),
            anchors_made: 0.into(),
        };
        let method = Box::into_raw(Box::new(method));
        // SAFETY: the box lives until `free`.
        let installed = unsafe { &*method };
        for (unit, owner) in self.owners_of(installed).iter().enumerate() {
            let skipped = installed.metadata.sites_before((unit * GRANULE) as u32).min(u16::MAX.into());
            // Release: pairs with the look-up by address.
            owner.store(method.map_addr(|bits| bits | skipped << SKIPPED_SHIFT), Ordering::Release);
        }
        Some(installed)
    }

    /// Drops a method and lets its memory be reused.
    ///
    /// # Safety
    /// No frame executes `method`, nothing can enter it or refers to it, and every core has serialised its
    /// instruction stream since it last ran it.
    pub unsafe fn free(&self, method: *const CompiledMethod) {
        // SAFETY: `install` made it from a box, and the caller owns the last reference.
        let method = unsafe { Box::from_raw(method.cast_mut()) };
        self.owners_of(&method).iter().for_each(|owner| owner.store(ptr::null_mut(), Ordering::Relaxed));
        self.ranges.lock().free(method.start, footprint(method.size));
    }

    /// The bytes that hold code.
    pub fn used(&self) -> usize {
        self.ranges.lock().used()
    }

    /// The addresses that are reserved for code.
    pub fn range(&self) -> Range<usize> {
        self.base..self.base + self.owners.len() * GRANULE
    }

    fn owners_of(&self, method: &CompiledMethod) -> &[AtomicPtr<CompiledMethod>] {
        &self.owners[(method.start - self.base) / GRANULE..][..footprint(method.size) / GRANULE]
    }
}

/// One spare byte keeps the return address of a final call inside its method.
fn footprint(size: usize) -> usize {
    (size + 1).next_multiple_of(GRANULE)
}
