//! The report that a fault in the VM or in native code leaves behind.
//!
//! The process is in an unknown state, so each section is written as soon as it is made, the safest first.

use std::backtrace::Backtrace;
use std::cell::Cell;
use std::fmt::Write as _;
use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use roya_classfile::mutf8;
use roya_runtime::frames::Activation;
use roya_runtime::{Method, Thread, vm};
use roya_threads::ThreadState;

use crate::{VM_NAME, VM_VERSION, threads};

const MAX_FRAMES: usize = 200;
/// Seconds after which a report that is stuck on a lock is cut short.
const PATIENCE: u32 = 20;
/// In the kernel's order.
const REGISTER_NAMES: &str = "r8 r9 r10 r11 r12 r13 r14 r15 rdi rsi rbp rbx rdx rax rcx rsp rip";

pub(crate) type Registers = [i64; 23];

pub(crate) fn report_panics() {
    std::panic::set_hook(Box::new(|panic| report(&panic.to_string(), None)));
}

/// Writes the report to `-XX:ErrorFile`, repeats its beginning on standard error, and aborts.
pub(crate) fn report(reason: &str, registers: Option<&Registers>) -> ! {
    static REPORTING: AtomicBool = AtomicBool::new(false);
    thread_local!(static IS_REPORTER: Cell<bool> = const { Cell::new(false) });
    if IS_REPORTER.replace(true) {
        std::process::abort();
    }
    while REPORTING.swap(true, Ordering::Relaxed) {
        std::thread::park();
    }
    // SAFETY: alarm has no preconditions.
    unsafe { libc::alarm(PATIENCE) };

    let options = roya_options::options();
    let mut path = roya_log::expand_file_name(&options.runtime.error_file);
    let mut file = File::create(&path).or_else(|_| {
        path = format!("/tmp/hs_err_pid{}.log", std::process::id());
        File::create_new(&path)
    });
    let mut emit = |is_summary: bool, text: String| {
        _ = file.as_mut().map(|file| writeln!(file, "{text}"));
        if is_summary {
            _ = writeln!(std::io::stderr(), "{text}");
        }
    };
    let reason = reason.replace('\n', "\n#  ");
    emit(
        true,
        format!(
            "#\n# A fatal error has been detected by {VM_NAME} {VM_VERSION}:\n#\n#  {reason}\n#\n# The report is saved as {path}\n#"
        ),
    );
    let command = options.property("sun.java.command").unwrap_or_default();
    emit(
        false,
        format!(
            "Command line: {} {command}\nFlags: {}\n",
            options.input_arguments.join(" "),
            options.command_line_flags()
        ),
    );
    if let Some(registers) = registers {
        let lines = REGISTER_NAMES.split(' ').zip(registers).map(|(name, value)| format!("{name:>5} {value:#018x}\n"));
        emit(false, format!("Registers:\n{}", lines.collect::<String>()));
    }
    emit(false, format!("Native frames:\n{}", Backtrace::force_capture()));
    if let Some(t) = Thread::current() {
        emit(true, java_stack(t, registers));
        let total = vm().heap.usage().total;
        emit(
            false,
            format!(
                "Heap: {}K used, {}K committed, {}K at most\n",
                total.used >> 10,
                total.committed >> 10,
                total.max >> 10
            ),
        );
        emit(
            false,
            threads::all(t)
                .into_iter()
                .fold("Java threads:\n".into(), |list, thread| list + "  " + &threads::name(t, thread) + "\n"),
        );
    }
    emit(false, format!("Memory map:\n{}", std::fs::read_to_string("/proc/self/maps").unwrap_or_default()));
    roya_log::flush();
    std::process::abort()
}

fn java_stack(t: &Thread, registers: Option<&Registers>) -> String {
    let name = t.object().map(|thread| threads::name(t, thread)).unwrap_or_default();
    let place = if t.control().state() == ThreadState::Native { ", in native code" } else { "" };
    let mut text = format!("Java frames of thread \"{name}\"{place}:\n");
    // A walk starts from a frame that generated code has called. A fault in such code has none, so one is made up.
    let callee =
        registers.map(|registers| [libc::REG_RBP, libc::REG_RIP].map(|index| registers[index as usize] as usize));
    if let Some(callee @ [fp, pc]) = &callee {
        if let Some(code) = roya_code::find(*pc) {
            // SAFETY: running code keeps its method loaded.
            let method = unsafe { Method::at(code.identity.method) };
            _ = writeln!(text, "\tin the compiled code of {method}, at offset {:#x}", pc - code.start());
            t.block.last_fp.set(*fp);
        } else if vm().stubs().classify(*pc).is_some() {
            t.block.last_fp.set(callee.as_ptr() as usize);
        }
    }
    for Activation { method, bci } in t.activations().take(MAX_FRAMES) {
        let line = method.code().and_then(|code| code.line_number(bci)).map(|line| format!("line {line}, "));
        _ = writeln!(
            text,
            "\tat {}.{} ({}bci {bci})",
            method.holder(),
            mutf8::to_string(method.name()),
            line.unwrap_or_default()
        );
    }
    text
}
