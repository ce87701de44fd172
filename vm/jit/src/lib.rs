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
mod host;
mod invalidate;
mod policy;
mod queue;
mod registry;
mod report;
mod settings;
mod sweeper;

use roya_options::{Mode, options};
use roya_runtime::frames::InterpretedFrame;
use roya_runtime::{Class, ClassRef, Compiler, Local, Method, MethodRef, Res, Thread};

pub use report::{Totals, totals};

/// The compiler, unless the options turn it off. It starts nothing until a method gets warm.
pub fn compiler() -> Option<&'static dyn Compiler> {
    (options().mode != Mode::Interpreted && options().jit.tiered_stop_at_level > 0).then_some(&Jit)
}

struct Jit;

impl Compiler for Jit {
    fn first_countdown(&self) -> i32 {
        settings::settings().quick_threshold
    }

    fn hot_method(&self, t: &Thread, frame: InterpretedFrame, is_back_edge: bool) -> Res<Option<usize>> {
        invalidate::stress(t);
        let header = (is_back_edge && frame.stack_depth() == 0).then(|| frame.bci());
        let code = policy::interpreted(t, Method::of(frame.method()), is_back_edge, header);
        Ok(code.map(|code| {
            t.hand_over_frame(frame);
            code.start()
        }))
    }

    fn class_added(&self, _: &Thread, class: ClassRef, _overridden: &[MethodRef]) {
        invalidate::class_added(class);
    }

    fn call_site_changed(&self, _: &Thread, call_site: Local) {
        invalidate::call_site_changed(call_site);
    }

    fn classes_unloading(&self, classes: &[ClassRef]) {
        sweeper::classes_unloading(classes);
    }

    fn polled(&self, t: &Thread) {
        invalidate::stress(t);
    }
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
