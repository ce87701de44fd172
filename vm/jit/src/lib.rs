//! Joins the compiler to the runtime: it decides what to compile and when, answers the compiler's questions, installs
//! the code, and takes it back when what it assumed stops being true.
//!
//! It knows neither the passes nor the instructions, and the runtime knows it only as a [`Compiler`].

mod assumptions;
mod commands;
mod compilation;
mod counters;
mod deoptimize;
mod entries;
mod forced;
mod host;
mod invalidate;
mod links;
mod policy;
mod queue;
mod recycler;
mod registry;
mod report;
mod saved;
mod settings;
mod sweeper;

use std::sync::atomic::Ordering;

use roya_abi::ARGUMENT_REGISTERS;
use roya_gc::RefEncoding;
use roya_options::{Mode, options};
use roya_runtime::frames::InterpretedFrame;
use roya_runtime::{Class, ClassRef, Compiler, Local, Method, MethodRef, Res, Thread, vm};

pub use recycler::Recycler;
pub use report::{Totals, totals};

/// The compiler, unless the options turn it off. It starts nothing until a method gets warm.
pub fn compiler() -> Option<&'static dyn Compiler> {
    _ = roya_intrinsics::MAY_ALLOCATE.set(|bytes| vm().heap.admit_unmeasured(bytes));
    (options().mode != Mode::Interpreted && options().jit.tiered_stop_at_level > 0).then_some(&Jit)
}

struct Jit;

impl Compiler for Jit {
    fn first_countdown(&self) -> i32 {
        settings::settings().quick_threshold
    }

    fn hot_method(&self, t: &Thread, frame: InterpretedFrame, is_back_edge: bool) -> Res<Option<usize>> {
        forced::chance(t);
        let header = (is_back_edge && frame.stack_depth() == 0).then(|| frame.bci());
        let method = Method::of(frame.method());
        if policy::try_saved_code(t, method) {
            return if is_back_edge { Ok(None) } else { restart_compiled(t, frame) };
        }
        let code = policy::interpreted(t, method, is_back_edge, header);
        if let Some(code) = code {
            t.hand_over_frame(frame);
            return Ok(Some(code.start()));
        }
        if settings::settings().eager && !is_back_edge { restart_compiled(t, frame) } else { Ok(None) }
    }

    fn class_added(&self, class: ClassRef) {
        invalidate::class_added(class);
        saved::class_added(class);
        if class.loader.is_boot() {
            let narrow_shift = match vm().heap.encoding() {
                RefEncoding::Narrow { shift } => Some(shift),
                RefEncoding::Wide => None,
            };
            let offset = |name: &str| Some(class.inherited_field(name)?.offset as usize);
            roya_intrinsics::describe_class(class.name, class.hub.address(), narrow_shift, offset);
        }
    }

    fn call_site_changed(&self, _: &Thread, call_site: Local) {
        invalidate::call_site_changed(call_site);
    }

    fn methods_replaced(&self, _: &Thread, methods: &[MethodRef]) {
        invalidate::methods_replaced(methods);
    }

    fn set_paused(&self, _: &Thread, paused: bool) {
        invalidate::set_paused(paused);
    }

    fn classes_unloading(&self, classes: &[ClassRef]) {
        sweeper::classes_unloading(classes);
        saved::classes_unloading(classes);
    }

    fn polled(&self, t: &Thread) {
        if t.asynchronous_exception.get().is_some() {
            // Only the interpreter throws at a poll.
            t.deoptimize_top_frame();
        }
        forced::chance(t);
    }
}

/// Lets a frame that has run nothing yet start again in its method's code, if it has some now.
fn restart_compiled(t: &Thread, frame: InterpretedFrame) -> Res<Option<usize>> {
    let method = Method::of(frame.method());
    let is_compiled = roya_code::find(method.block.entry.load(Ordering::Relaxed)).is_some();
    let Some(entry) = is_compiled.then(compilation::call_again).flatten() else { return Ok(None) };
    if let Some(own_lock) = t.frame_locks().get(frame.lock_base() as usize).and_then(|entry| entry.get()) {
        t.block.lock_count.set(frame.lock_base());
        t.unlock(t.local(own_lock))?;
    }
    // SAFETY: the arguments are the frame's first locals.
    let argument = |slot| (slot < method.block.arg_slots.into()).then(|| unsafe { frame.local(slot).read() });
    t.block.extra_args.iter().zip((0..).map_while(argument)).for_each(|(place, bits)| place.set(bits));
    let in_registers = (0..ARGUMENT_REGISTERS).map(|slot| argument(slot).unwrap_or(0));
    t.set_transfer([method.address().into()].into_iter().chain(in_registers));
    Ok(Some(entry))
}

/// The method at an address that a compilation or a live frame's metadata holds.
fn method_at(address: u32) -> MethodRef {
    // SAFETY: compilations hold the classes that they mention, and frames keep those of their code.
    unsafe { Method::at(address) }
}

/// The class of a hub that a compilation or a live frame's code holds.
fn class_at(hub: u32) -> ClassRef {
    // SAFETY: as for `method_at`.
    unsafe { Class::at_hub(hub) }
}
