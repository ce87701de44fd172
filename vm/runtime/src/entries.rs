//! The functions that generated code calls.

mod overflow;

use roya_abi::{Entries, Fault, LowAddress, ThreadBlock, VmEntry};
use roya_gc::Obj;

use crate::exceptions::*;
use crate::frames::Frame;
use crate::loader::describe_origins;
use crate::{Class, ClassRef, Local, Method, Res, Thread, obj_from_bits, vm};

/// Makes a [`VmEntry`] of a body that returns `Res<u64>`, in a handle scope of its own.
macro_rules! entry {
    (|$t:ident, $a:pat_param, $b:pat_param, $c:pat_param| $body:expr) => {{
        extern "C" fn entry(thread: &ThreadBlock, $a: u64, $b: u64, $c: u64) -> u64 {
            let $t = Thread::of(thread);
            $t.scope(|| -> Res<u64> { $body }).unwrap_or(0)
        }
        entry as VmEntry
    }};
}

pub(crate) static ENTRIES: Entries = Entries {
    prepare,
    is_subtype,
    select_interface_method,
    resolve: entry!(|t, _, _, _| t.resolve_instruction()),
    find_handler: entry!(|t, exception, _, _| t.catch_in_frame(object(t, exception))),
    hot_method: entry!(|t, is_back_edge, _, _| {
        let compiler = vm().compiler().expect("only then does the interpreter count");
        Ok(compiler.hot_method(t, t.interpreted_caller().0, is_back_edge as u32 != 0)?.unwrap_or(0) as u64)
    }),
    frame_lock: entry!(|t, locked, _, _| {
        t.lock_in_frame(object(t, locked));
        Ok(0)
    }),
    frame_unlock: entry!(|t, locked, _, _| t.unlock_in_frame(object(t, locked)).map(|()| 0)),
    frame_release: entry!(|t, _, _, _| t.release_frame_locks().map(|()| 0)),
    raise: entry!(|t, fault, b, c| Err(raise(t, fault_numbered(fault), b, c))),
    overflow: entry!(|t, method, _, _| {
        // SAFETY: the method is being called.
        t.overflow(unsafe { Method::at(method as LowAddress) })
    }),
    register_finalizer: entry!(|t, finalizable, _, _| t.register_finalizer(object(t, finalizable)).map(|()| 0)),
    poll: entry!(|t, _, _, _| poll(t).map(|()| 0)),
    new_instance: entry!(|t, hub, _, _| t.new_instance(class(hub)).map(address)),
    new_array: entry!(|t, hub, length, _| t.new_array(class(hub), t.array_length(length as i32)?).map(address)),
    new_multi_array: entry!(|t, hub, dimensions, _| {
        let lengths = t.block.extra_args[..dimensions as u32 as usize].iter().map(|length| length.get() as i32);
        t.new_multi_array(class(hub), &lengths.collect::<smallvec::SmallVec<[i32; 4]>>()).map(address)
    }),
    lock: entry!(|t, locked, _, _| {
        t.lock_or_unmount(object(t, locked), crate::continuations::Stop::CompiledLock);
        Ok(0)
    }),
    unlock: entry!(|t, locked, _, _| t.unlock(object(t, locked)).map(|()| 0)),
};

fn object(t: &Thread, bits: u64) -> Local {
    t.local(obj_from_bits(bits).expect("generated code has checked for null"))
}

fn fault_numbered(number: u64) -> Fault {
    // SAFETY: generated code passes a `Fault` as its number.
    unsafe { std::mem::transmute(number as u32) }
}

fn address(object: Local) -> u64 {
    Obj::address(object.raw()) as u64
}

fn class(hub: u64) -> ClassRef {
    // SAFETY: generated code passes the hubs of classes that it, or an object at hand, keeps loaded.
    unsafe { Class::at_hub(hub as LowAddress) }
}

extern "C" fn prepare(method: u64, _: u64) -> u64 {
    // SAFETY: the method is being called.
    unsafe { Method::at(method as LowAddress) }.prepare() as u64
}

extern "C" fn is_subtype(hub: u64, target: u64) -> u64 {
    class(hub).answer_subtype_miss(class(target)).into()
}

extern "C" fn select_interface_method(hub: u64, method: u64) -> u64 {
    // SAFETY: the method is being called.
    class(hub).interface_target(unsafe { Method::at(method as LowAddress) }).address().into()
}

fn poll(t: &Thread) -> Res<()> {
    t.control().poll();
    if !t.control().take_attention() {
        return t.check();
    }
    (vm().hooks.attend)(t);
    vm().compiler().inspect(|compiler| compiler.polled(t));
    if t.asynchronous_exception.get().is_some() {
        // Compiled code has no path for an exception at a poll.
        if matches!(t.frames().next(), Some(Frame::Compiled(..))) {
            t.control().request_attention();
        } else {
            t.block.pending_exception.set(t.asynchronous_exception.take());
        }
    }
    t.check()
}

/// Throws the exception for a [`Fault`] and its operands.
pub fn raise(t: &Thread, fault: Fault, b: u64, c: u64) -> Thrown {
    let class_of = |bits| object(t, bits).class();
    match fault {
        Fault::NullPointer => t.throw_bare(NULL_POINTER),
        Fault::DivideByZero => t.throw(ARITHMETIC, "/ by zero"),
        Fault::ArrayIndex => {
            t.throw(ARRAY_INDEX, format_args!("Index {} out of bounds for length {}", b as i32, c as i32))
        }
        Fault::ClassCast => t.throw_class_cast(class_of(b), class(c)),
        Fault::ArrayStore => t.throw(ARRAY_STORE, class_of(b)),
        Fault::NegativeArraySize => t.throw(NEGATIVE_ARRAY_SIZE, b as i32),
        Fault::ReceiverCheck => crate::link::wrong_receiver(t, class_of(b), class(c)),
        Fault::IllegalMonitorState => t.throw_bare(ILLEGAL_MONITOR_STATE),
    }
}

impl Thread {
    pub fn throw_class_cast(&self, from: ClassRef, to: ClassRef) -> Thrown {
        self.throw(
            CLASS_CAST,
            format_args!("class {from} cannot be cast to class {to} ({})", describe_origins(from, to)),
        )
    }
}
