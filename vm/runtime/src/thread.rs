//! A Java thread's state in the VM.

use std::cell::{Cell, RefCell};
use std::mem::offset_of;

use roya_abi::ThreadBlock;
use roya_gc::Mutator;
use roya_threads::{StackBounds, ThreadControl};

use crate::handles::HandleStack;
use crate::{Local, PlatformThread, Res, known, vm};

/// Stack that Java frames leave for the VM's own code and for native libraries.
const NATIVE_ZONE: usize = 96 << 10;
/// Stack in which a `StackOverflowError` is constructed.
const OVERFLOW_ZONE: usize = 16 << 10;

/// The values of `Thread.threadStatus`, which are JVMTI's thread states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Status {
    Terminated = 0x2,
    Runnable = 0x5,
    Sleeping = 0xe1,
    Waiting = 0x191,
    TimedWaiting = 0x1a1,
    Parked = 0x291,
    TimedParked = 0x2a1,
    Blocked = 0x401,
}

/// Another thread may look at one only while it is stopped.
#[repr(C)]
pub struct Thread {
    pub block: ThreadBlock,
    /// The `JNIEnv`, which is the address of this word: it points at the function table.
    pub jni_env: Cell<usize>,
    pub stack: StackBounds,
    /// The object whose monitor the thread is entering or waiting on, for thread dumps.
    pub awaited: Cell<Option<Local>>,
    /// An exception that another thread has asked this one to throw.
    pub asynchronous_exception: Cell<Option<roya_gc::Obj>>,
    pub(crate) handles: HandleStack,
    pub(crate) making_error: Cell<bool>,
    /// Whether young pauses must scan the thread even if it has not run since the last one.
    pub(crate) holds_young: Cell<bool>,
    /// One entry for each `MonitorEnter` that has not been undone, and whether a virtual thread made it.
    pub(crate) native_locks: RefCell<Vec<(crate::Global, bool)>>,
    /// The memory behind the block's `lock_stack`.
    pub(crate) lock_buffer: RefCell<Vec<Option<roya_gc::Obj>>>,
    pub(crate) freezer: Cell<Option<Box<crate::continuations::Freezer>>>,
    /// The memory behind the block's `transfer`.
    transfer_buffer: RefCell<Vec<u64>>,
}

impl Thread {
    /// The size of OS stack that leaves about `java_bytes` for Java frames.
    pub fn os_stack_size(java_bytes: usize) -> usize {
        java_bytes.max(32 << 10).saturating_add(NATIVE_ZONE + OVERFLOW_ZONE)
    }

    /// Makes the calling thread a running Java thread, as yet with no `java.lang.Thread`.
    pub fn attach() -> std::io::Result<&'static Thread> {
        let stack = StackBounds::current()?;
        let t: &Thread = Box::leak(Box::new(Thread {
            block: ThreadBlock {
                stack_limit: Cell::new(stack.low + NATIVE_ZONE + OVERFLOW_ZONE),
                last_fp: Cell::new(0),
                pending_exception: Cell::new(None),
                control: ThreadControl::new(),
                mutator: Mutator::new(),
                java_thread: Cell::new(None),
                current_thread: Cell::new(None),
                lock_stack: Cell::new(std::ptr::null_mut()),
                lock_count: Cell::new(0),
                lock_capacity: Cell::new(0),
                transfer: Cell::new(std::ptr::null_mut()),
                continuation: Cell::new(0),
                pins: Cell::new(0),
                cold_arrivals: Cell::new(0),
                scoped_value_cache: Cell::new(None),
                extra_args: [const { Cell::new(0) }; _],
            },
            jni_env: Cell::new(vm().hooks.jni_functions),
            stack,
            awaited: Cell::new(None),
            asynchronous_exception: Cell::new(None),
            handles: HandleStack::default(),
            making_error: Cell::new(false),
            holds_young: Cell::new(true),
            native_locks: RefCell::default(),
            lock_buffer: RefCell::default(),
            freezer: Cell::new(None),
            transfer_buffer: RefCell::default(),
        }));
        vm().heap.attach(&t.block.mutator);
        // SAFETY: the thread is boxed, and freed only after `detach`.
        if unsafe { roya_threads::attach(&t.block.control, std::ptr::from_ref(t).cast_mut().cast()) }.is_err() {
            // SAFETY: nobody else has seen it.
            unsafe { t.free() };
            return Err(std::io::Error::other("too many threads"));
        }
        Ok(t)
    }

    /// Ends the calling thread's life in the VM. It must be running, with no Java frame.
    ///
    /// # Safety
    /// `self` is the calling thread, and is not used again.
    pub unsafe fn detach(&self) {
        self.release_native_locks();
        roya_threads::detach();
        // SAFETY: safepoints no longer see it.
        unsafe { self.free() };
    }

    unsafe fn free(&self) {
        vm().heap.detach(&self.block.mutator);
        // SAFETY: `attach` leaked this box.
        drop(unsafe { Box::from_raw(std::ptr::from_ref(self).cast_mut()) });
    }

    /// The calling thread, if it is a Java thread. A signal handler may call this.
    pub fn current() -> Option<&'static Thread> {
        roya_threads::current().and_then(Thread::of_control)
    }

    #[inline]
    pub fn of(block: &ThreadBlock) -> &Thread {
        // SAFETY: every block is the first field of a thread.
        unsafe { &*std::ptr::from_ref(block).cast() }
    }

    /// `None` for one of the VM's own threads.
    pub fn of_control(control: &ThreadControl) -> Option<&Thread> {
        // SAFETY: `attach` is the only place that gives an owner.
        unsafe { control.owner().cast::<Thread>().as_ref() }
    }

    /// # Safety
    /// `env` is the address of an attached thread's `jni_env`.
    #[inline]
    pub unsafe fn of_env<'a, T>(env: *mut T) -> &'a Thread {
        // SAFETY: the caller vouches that this is inside a thread.
        unsafe { &*env.byte_sub(offset_of!(Thread, jni_env)).cast() }
    }

    #[inline]
    pub fn control(&self) -> &ThreadControl {
        &self.block.control
    }

    /// The `java.lang.Thread`. It is the carrier while a virtual thread is mounted.
    pub fn object(&self) -> Option<Local> {
        // SAFETY: the cell is a root, and is not cleared while the thread is attached.
        self.block.java_thread.get().map(|_| unsafe { Local::from_slot(self.block.java_thread.as_ptr()) })
    }

    pub fn name(&self) -> Option<String> {
        self.scope(|| self.object()?.get_ref(self, known().fields.thread_name).map(crate::strings::to_rust))
    }

    /// Makes no handle and reaches no safepoint, so a thread that wakes this one may call it.
    pub fn set_status(&self, status: Status) {
        if let Some(fields) = self.object().and_then(PlatformThread::of) {
            fields.set_status(status as i32);
        }
    }

    /// Shows `status` while `wait` runs.
    pub fn with_status<R>(&self, status: Status, wait: impl FnOnce() -> R) -> R {
        self.set_status(status);
        let result = wait();
        self.set_status(Status::Runnable);
        result
    }

    pub fn is_interrupted(&self) -> bool {
        self.object()
            .is_some_and(|object| object.raw().get_volatile::<i8>(known().fields.thread_interrupted as usize) != 0)
    }

    /// Clears the interrupt status and throws `InterruptedException`.
    pub fn throw_interrupted(&self, message: Option<&str>) -> crate::Thrown {
        if let Some(object) = self.object() {
            object.raw().set_volatile(known().fields.thread_interrupted as usize, 0i8);
        }
        self.throw_named(crate::exceptions::INTERRUPTED, message, None)
    }

    /// Throws `StackOverflowError` if the stack is too low for more Java frames, or for the VM to recurse.
    #[inline]
    pub fn check_stack(&self) -> Res<()> {
        let here = 0u8;
        if (&raw const here as usize) < self.block.stack_limit.get() {
            Err(self.throw_stack_overflow())
        } else {
            Ok(())
        }
    }

    /// Runs `work` with more stack than Java code normally gets. `None` if that is already in use.
    pub(crate) fn with_overflow_zone<R>(&self, work: impl FnOnce() -> R) -> Option<R> {
        let lowered = self.stack.low + NATIVE_ZONE;
        let usual = self.block.stack_limit.replace(lowered);
        let result = (usual != lowered).then(work);
        self.block.stack_limit.set(usual);
        result
    }

    /// Puts `words` where generated code finds them through the block's `transfer`.
    pub fn set_transfer(&self, words: impl IntoIterator<Item = u64>) {
        let mut buffer = self.transfer_buffer.borrow_mut();
        buffer.clear();
        buffer.extend(words);
        self.block.transfer.set(buffer.as_mut_ptr());
    }
}
