//! Native methods written in Rust.

use std::sync::atomic::Ordering;

use roya_abi::{MethodBlock, NativeEntry, ThreadBlock};

use crate::{Local, Method, MethodRef, Res, Thread, Value, exceptions, vm};

/// A native method's arguments by JVM slot: the receiver is slot 0, and a `long` or `double` takes two.
#[derive(Clone, Copy)]
pub struct Args {
    slots: *mut u64,
    pub method: MethodRef,
}

impl Args {
    /// The slot itself, which collections keep up to date if it holds a reference.
    #[inline]
    pub fn slot(self, index: usize) -> *mut u64 {
        debug_assert!(index < self.method.block.arg_slots.into(), "{} has no slot {index}", self.method);
        self.slots.wrapping_add(index)
    }

    #[inline]
    pub fn bits(self, index: usize) -> u64 {
        // SAFETY: the native stub's frame holds all of the method's slots during the call.
        unsafe { self.slot(index).read() }
    }

    pub fn int(self, index: usize) -> i32 {
        self.bits(index) as i32
    }

    pub fn bool(self, index: usize) -> bool {
        self.int(index) != 0
    }

    pub fn long(self, index: usize) -> i64 {
        self.bits(index) as i64
    }

    #[inline]
    pub fn obj(self, index: usize) -> Option<Local> {
        // SAFETY: collections scan the stub's frame by the method's descriptor.
        (self.bits(index) != 0).then(|| unsafe { Local::from_slot(self.slot(index).cast()) })
    }

    /// The argument, or a `NullPointerException`.
    pub fn non_null(self, t: &Thread, index: usize) -> Res<Local> {
        t.non_null(self.obj(index))
    }

    pub fn this(self) -> Local {
        self.obj(0).expect("callers check the receiver")
    }
}

/// Turns a function, or a closure that captures nothing, into the body of a native method. The handles
/// that it makes are released when it returns. It does not take a `synchronized` method's lock.
pub fn native<R: Into<Value>, F: Fn(&Thread, Args) -> Res<R> + Copy + 'static>(_body: F) -> NativeEntry {
    extern "C" fn shim<R: Into<Value>, F: Fn(&Thread, Args) -> Res<R> + Copy>(
        thread: &ThreadBlock,
        slots: *mut u64,
        method: &MethodBlock,
    ) -> u64 {
        const { assert!(size_of::<F>() == 0) };
        // SAFETY: `F` has no size, and `native` was given a value of it.
        let body: F = unsafe { std::mem::zeroed() };
        let t = Thread::of(thread);
        t.scope(|| body(t, Args { slots, method: Method::of(method) }).map_or(0, |result| result.into().bits()))
    }
    shim::<R, F>
}

/// The body of a native method that has not been called yet.
pub(crate) extern "C" fn unbound(thread: &ThreadBlock, slots: *mut u64, block: &MethodBlock) -> u64 {
    let (t, method) = (Thread::of(thread), Method::of(block));
    let Ok(body) = t.scope(|| (vm().hooks.bind_native)(t, method)) else { return 0 };
    method.bind(body);
    body(thread, slots, block)
}

/// The body of a method that has a stub of its own, for a call that came through the common one all the same.
extern "C" fn reenter(thread: &ThreadBlock, slots: *mut u64, block: &MethodBlock) -> u64 {
    if block.entry.load(Ordering::Relaxed) == vm().stubs().native_stub {
        return unbound(thread, slots, block);
    }
    let args = Args { slots, method: Method::of(block) };
    (0..block.arg_slots.into()).for_each(|slot| thread.extra_args[slot].set(args.bits(slot)));
    // The stub builds a second frame for the method, so walks skip the first.
    // SAFETY: `last_fp` is the frame that the native one called, which starts with that one's frame pointer.
    let callee = thread.last_fp.replace(unsafe { (thread.last_fp.get() as *const usize).read() });
    // SAFETY: this is the current thread, it is running, and every argument slot has been set.
    let result = unsafe { vm().stubs().call(thread, block) };
    thread.last_fp.set(callee);
    result
}

/// The body of an abstract method, and of what stands in for a method that could not be selected.
pub(crate) fn unselectable() -> NativeEntry {
    native(|t, args| -> Res<()> {
        let receiver = args.this().class();
        let (kind, message) =
            match crate::class::select(receiver, crate::link::resolved_by_caller(t, args.method.stands_for())) {
                Err(problem) => (problem.kind, problem.message),
                Ok(_) => (exceptions::ABSTRACT_METHOD_ERROR, args.method.to_string()),
            };
        Err(t.throw(kind, message))
    })
}

impl Method {
    /// Sets the body of a native method.
    pub fn bind(&self, body: NativeEntry) {
        // Release: pairs with the native stub's load, and publishes `data`.
        self.block.native.store(body as usize, Ordering::Release);
    }

    /// Makes a stub the entry of a native method, which has its `data` set for that. Returns the body to go with it.
    pub fn enter_by(&self, stub: usize) -> NativeEntry {
        // Release: pairs with a caller's load of the entry, and publishes the stub and `data`.
        self.block.entry.store(stub, Ordering::Release);
        reenter
    }

    /// Makes a native method look for its body again at the next call.
    pub fn unbind(&self) {
        self.bind(unbound);
        if self.data.load(Ordering::Relaxed) != 0 {
            // Release: pairs with a caller's load of the entry, and publishes the body.
            self.block.entry.store(vm().stubs().native_stub, Ordering::Release);
        }
    }
}
