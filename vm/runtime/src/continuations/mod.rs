//! `jdk.internal.vm.Continuation`: stacks that are frozen into the heap, and thawed on any thread.
//!
//! `enterSpecial` builds an [`Entry`] frame, and a continuation's frames are those above it. Freezing splits them into
//! a `long[]` and an `Object[]`, so that the collectors need to know nothing of frozen frames.
//!
//! A stack is thawed from the top, as it is needed. Each frame goes where it would lie if all were thawed, and the
//! oldest so far returns to a barrier that thaws the next batch. A walk that reaches the barrier fills the gap in place.

mod anchors;
mod chunk;
mod freeze;
mod monitors;
mod shapes;
mod thaw;
mod virtual_thread;

use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use roya_gc::Obj;
use roya_masm::continuations::{self as stubs, ContinuationStubs, EntryFrame};

use crate::{ClassRef, Local, Res, Thread, vm};
pub use anchors::{anchor_count, forget_code};
pub use freeze::Pinned;
pub(crate) use freeze::{Freezer, Stop};
pub(crate) use monitors::notified_unmounted;
pub use monitors::{register_virtual_threads, take_unblocked};
pub(crate) use shapes::forget_shapes;
pub use thaw::FrozenStack;
pub(crate) use thaw::thaw_rest;
pub use virtual_thread::VirtualThread;

/// What exists once the class `Continuation` is in use.
struct Support {
    stubs: ContinuationStubs,
    chunks: chunk::Layout,
}

static SUPPORT: OnceLock<Support> = OnceLock::new();

#[inline]
fn support() -> &'static Support {
    SUPPORT.get().expect("the class of continuations is initialised")
}

fn offset(class: ClassRef, name: &str) -> usize {
    class.field_named(name).unwrap_or_else(|| panic!("{class} has no field {name}")).offset as usize
}

/// `Continuation.registerNatives`: generates the stubs, and makes them the entries of their methods.
pub fn register(t: &Thread, class: ClassRef) -> Res<()> {
    let chunks = chunk::Layout::new(t, class)?;
    let enter = t.method(class, "enter", "(Ljdk/internal/vm/Continuation;Z)V")?;
    let enter_special = t.method(class, "enterSpecial", "(Ljdk/internal/vm/Continuation;ZZ)V")?;
    let do_yield = t.method(class, "doYield", "()I")?;
    let config = stubs::Config {
        enter: enter.address(),
        tail: chunks.tail as i32,
        frozen_words: [chunks.end as i32, chunks.start as i32],
        freeze: freeze::yield_entry,
        thaw: thaw::resume_entry,
        thaw_more: thaw::barrier_entry,
    };
    let origin = roya_gc::low::reserve(stubs::CODE_BYTES);
    let stubs = ContinuationStubs::generate(origin, vm().target(), *vm().stubs().stubs(), &config);
    SUPPORT.get_or_init(|| Support { stubs, chunks });
    for (method, stub) in [(enter_special, stubs.enter), (do_yield, stubs.freeze)] {
        // Release: pairs with a caller's load of the entry, and publishes the stubs.
        method.block.entry.store(stub, Ordering::Release);
    }
    Ok(())
}

/// Whether a return address leads back to an entry frame, and if so whether frozen frames come first.
#[inline]
pub(crate) fn returns_to_entry(pc: usize) -> Option<bool> {
    let stubs = &SUPPORT.get()?.stubs;
    (pc == stubs.exit || pc == stubs.barrier).then_some(pc == stubs.barrier)
}

/// The frame of `enterSpecial` for a continuation that is mounted, on a thread that is the caller or is stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    fp: usize,
}

impl Entry {
    #[inline]
    pub(crate) fn at(fp: usize) -> Option<Entry> {
        (fp != 0).then_some(Entry { fp })
    }

    pub(crate) fn fp(self) -> usize {
        self.fp
    }

    /// The lowest address of the frame.
    #[inline]
    fn sp(self) -> usize {
        self.fp - size_of::<EntryFrame>()
    }

    #[inline]
    fn frame<'a>(self) -> &'a EntryFrame {
        // SAFETY: the stub built this below the frame pointer, and it lasts while the continuation is mounted.
        unsafe { &*(self.sp() as *const EntryFrame) }
    }

    /// The `Continuation`.
    #[inline]
    pub fn object(self) -> Local {
        // SAFETY: the frame is scanned as a native one, of which this is the first argument.
        unsafe { Local::from_slot(self.frame().continuation.as_ptr()) }
    }

    #[inline]
    fn is_virtual_thread(self) -> bool {
        self.frame().is_virtual_thread as u32 != 0
    }

    #[inline]
    fn lock_base(self) -> u32 {
        self.frame().lock_base as u32
    }
}

impl Thread {
    /// The mounted continuations, innermost first.
    #[inline]
    pub fn continuations(&self) -> impl Iterator<Item = Entry> + use<> {
        std::iter::successors(Entry::at(self.block.continuation.get()), |entry| Entry::at(entry.frame().parent))
    }

    /// Where the frames of the mounted virtual thread end, and its carrier's begin.
    #[inline]
    pub fn virtual_thread_entry(&self) -> Option<Entry> {
        self.continuations().find(|entry| entry.is_virtual_thread())
    }

    /// What `Thread.currentThread` returns: the mounted virtual thread, or else [`object`](Thread::object).
    #[inline]
    pub fn current_thread(&self) -> Option<Local> {
        let cell = &self.block.current_thread;
        // SAFETY: the cell is a root, and is not cleared while the thread is attached.
        cell.get().map(|_| unsafe { Local::from_slot(cell.as_ptr()) })
    }

    /// The thread whose frames are on top, as agents see it. `None` where a virtual thread poses as its carrier, as it
    /// does on JDK 21 to schedule another.
    pub fn acting_thread(&self) -> Option<Local> {
        match self.virtual_thread_entry() {
            Some(_) => self.mounted_thread().and(self.current_thread()),
            None => self.object(),
        }
    }

    pub fn mounted_thread(&self) -> Option<Obj> {
        self.block.current_thread.get().filter(|&current| Some(current) != self.block.java_thread.get())
    }
}
