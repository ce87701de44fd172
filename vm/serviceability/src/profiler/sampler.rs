//! Taking samples, in two steps so that no stack is walked at an arbitrary instruction.
//!
//! A timer of processor time interrupts whichever thread is using it. The handler notes only what is executing, wherever
//! that is, which keeps safepoint bias out of the samples. At its next poll the thread adds the callers, by matching the
//! noted frame pointer against its stack (as in JEP 518).

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering, compiler_fence};

use roya_runtime::frames::Frame;
use roya_runtime::{Method, MethodRef, Thread, vm};
use roya_threads::ThreadState;
use smallvec::SmallVec;

pub const INTERVAL_MICROS: i64 = 10_000;
const MAX_INLINED: usize = 24;
const MAX_DEPTH: usize = 512;

/// Samples of the collector's and the compiler's threads.
pub static IN_VM_THREADS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Interpreter,
    Compiled,
    Native,
    Vm,
}

#[derive(Clone, Copy)]
struct Note {
    place: Place,
    fp: usize,
    /// What was executing, innermost first, if the handler can tell.
    methods: [Option<MethodRef>; MAX_INLINED],
    /// Those are safe to read only while this has not changed.
    classes_unloaded: u64,
}

thread_local! {
    static NOTE: Cell<Option<Note>> = const { Cell::new(None) };
    /// The samples that the note stands for. The handler writes the note only while this is 0.
    static PENDING: AtomicU32 = const { AtomicU32::new(0) };
}

pub fn set_timer(is_on: bool) {
    roya_jdk::exchange_handler(libc::SIGPROF, Some(interrupt as *const () as usize));
    let interval = libc::timeval { tv_sec: 0, tv_usec: if is_on { INTERVAL_MICROS } else { 0 } };
    let timer = libc::itimerval { it_interval: interval, it_value: interval };
    // SAFETY: the value is valid, and the old one is not asked for.
    unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut()) };
}

extern "C" fn interrupt(_: c_int, _: *mut c_void, context: &libc::ucontext_t) {
    let Some(t) = Thread::current() else {
        IN_VM_THREADS.fetch_add(1, Ordering::Relaxed);
        return;
    };
    // Also for a note that is there already: the Java thread that had this OS thread before may have ended with one.
    t.control().request_attention();
    if PENDING.with(|pending| pending.fetch_add(1, Ordering::Relaxed)) > 0 {
        return;
    }
    let [pc, fp] = [libc::REG_RIP, libc::REG_RBP].map(|index| context.uc_mcontext.gregs[index as usize] as usize);
    let mut methods = [None; MAX_INLINED];
    let place = if t.control().state() == ThreadState::Native {
        methods[0] = t.activations().next().map(|top| top.method);
        Place::Native
    } else if let Some(code) = roya_code::find(pc) {
        let inlined =
            code.metadata.position((pc - code.start()) as u32).into_iter().flatten().map(|scope| scope.method);
        let outermost = code.metadata.position((pc - code.start()) as u32).is_none().then_some(code.identity.method);
        for (slot, method) in methods.iter_mut().zip(inlined.chain(outermost)) {
            // SAFETY: the thread is executing this code, which keeps its methods loaded.
            *slot = Some(unsafe { Method::at(method) });
        }
        Place::Compiled
    } else if vm().stubs().classify(pc).is_some() {
        // SAFETY: these are this thread's registers, and executing the method keeps it loaded.
        methods[0] = unsafe { vm().stubs().interrupted_method(pc, fp).map(|block| Method::at(block.address())) };
        Place::Interpreter
    } else {
        Place::Vm
    };
    NOTE.set(Some(Note { place, fp, methods, classes_unloaded: vm().classes_unloaded.load(Ordering::Relaxed) }));
}

/// A stack, innermost first. `None` stands for the VM's own code.
pub type Stack = Vec<Option<MethodRef>>;

/// The calling thread's pending sample, and how many it stands for.
pub fn take(t: &Thread) -> Option<(Stack, u32)> {
    if PENDING.with(|pending| pending.load(Ordering::Relaxed)) == 0 {
        return None;
    }
    // The handler runs between two instructions of this thread, and leaves the note alone until the count is reset.
    compiler_fence(Ordering::SeqCst);
    let note = NOTE.take()?;
    compiler_fence(Ordering::SeqCst);
    let count = PENDING.with(|pending| pending.swap(0, Ordering::Relaxed));
    let is_readable = note.classes_unloaded == vm().classes_unloaded.load(Ordering::Relaxed);
    let executing: SmallVec<[MethodRef; MAX_INLINED]> =
        note.methods.into_iter().flatten().filter(|_| is_readable).collect();

    // Frames that were built after the sample are left out, and so is the one that `executing` describes better.
    let has_fp = matches!(note.place, Place::Compiled | Place::Interpreter);
    let mut newer = 0;
    for frame in t.frames().take_while(|_| has_fp) {
        let (fp, activations, outermost) = match frame {
            Frame::Interpreted(frame) => (frame.fp(), 1, frame.method().address()),
            Frame::Compiled(frame, _) => (frame.fp(), frame.scopes().count(), frame.method.identity.method),
            Frame::Native(frame) => (frame.slot(0) as usize, 1, frame.method().address()),
        };
        if fp > note.fp || (fp == note.fp && executing.last().is_none_or(|method| method.address() != outermost)) {
            break;
        }
        newer += activations;
    }
    let callers = t.activations().skip(newer).take(MAX_DEPTH).map(|caller| caller.method);
    let own = (note.place == Place::Vm).then_some(None);
    Some((own.into_iter().chain(executing.into_iter().chain(callers).map(Some)).collect(), count))
}
