//! The executable memory that stubs live in.

use std::ops::Range;

use parking_lot::Mutex;
use roya_code::RangeAllocator;
use roya_masm::{Assembler, MacroAssembler};
use roya_runtime::vm;

const CHUNK_BYTES: usize = 1 << 20;
const ALIGNMENT: usize = 32;
/// Reuse interrupts every core, so freed memory waits until there is this much of it.
const RETIRED_BYTES: usize = 64 << 10;

static SPACE: Mutex<Space> = Mutex::new(Space { chunks: Vec::new(), retired: Vec::new(), retired_bytes: 0 });

struct Space {
    /// Each with its address, in ascending order.
    chunks: Vec<(usize, RangeAllocator)>,
    retired: Vec<Range<usize>>,
    retired_bytes: usize,
}

impl Space {
    fn allocate(&mut self, size: usize) -> usize {
        if self.retired_bytes >= RETIRED_BYTES {
            self.reclaim();
        }
        self.chunks.iter_mut().find_map(|(_, ranges)| ranges.allocate(size)).unwrap_or_else(|| {
            let start = roya_gc::low::take_spare(CHUNK_BYTES).expect("low memory has room for stubs");
            let access = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
            // SAFETY: the range is fresh, and ours for good.
            let status = unsafe { libc::mprotect(start as *mut _, CHUNK_BYTES, access) };
            assert_eq!(status, 0, "cannot make memory executable: {}", std::io::Error::last_os_error());
            self.chunks.push((start, RangeAllocator::new(start..start + CHUNK_BYTES)));
            self.allocate(size)
        })
    }

    fn reclaim(&mut self) {
        roya_sync::facade::serialize_cores();
        for range in self.retired.drain(..) {
            let chunk = self.chunks.partition_point(|&(start, _)| start <= range.start) - 1;
            self.chunks[chunk].1.free(range.start, range.len());
        }
        self.retired_bytes = 0;
    }
}

/// Machine code, which is freed when this is dropped. No thread may be in it then.
pub struct Stub(Range<usize>);

impl Stub {
    pub(crate) fn generate(emit: impl FnOnce(&mut MacroAssembler)) -> Stub {
        let shared = vm().stubs();
        let a = &mut MacroAssembler::new(Assembler::with_capacity(512), *shared.target(), *shared.stubs());
        emit(a);
        a.emit_deferred();
        a.relax();
        let size = (a.offset() as usize).next_multiple_of(ALIGNMENT);
        let start = SPACE.lock().allocate(size);
        let code = a.finish(start);
        // SAFETY: the range was free, so nothing reads or executes it.
        unsafe { (start as *mut u8).copy_from_nonoverlapping(code.as_ptr(), code.len()) };
        Stub(start..start + size)
    }

    pub fn address(&self) -> usize {
        self.0.start
    }
}

impl Drop for Stub {
    fn drop(&mut self) {
        let mut space = SPACE.lock();
        space.retired_bytes += self.0.len();
        space.retired.push(self.0.clone());
    }
}
