//! Hardware faults: implicit null checks, accesses to truncated mapped files, and crashes.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{Ordering, compiler_fence};

use iced_x86::{Decoder, DecoderOptions};
use libc::{REG_RIP, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
use roya_runtime::exceptions::INTERNAL_ERROR;
use roya_runtime::{Global, Res, Thread, vm};
use roya_threads::ThreadState;

use crate::crash;
use crate::signals;

/// Nothing is mapped below this, so compiled code may leave a null check to an access at a smaller offset.
const NULL_PAGES: usize = 64 << 10;

const MAPPING_FAULT: &str = "a fault occurred in an unsafe memory access operation";

/// Made in advance, since a signal handler cannot allocate.
static MAPPING_ERROR: OnceLock<Global> = OnceLock::new();

/// A step of booting.
pub(crate) fn prepare_error(t: &Thread) -> Res<()> {
    let error = t.new_exception(t.boot_class(INTERNAL_ERROR)?, Some(MAPPING_FAULT), None)?;
    MAPPING_ERROR.get_or_init(|| Global::new(error));
    Ok(())
}

/// Java code has touched a mapping beyond the end of its file. The instruction is skipped, and the thread throws
/// at its next chance.
fn skip_access(pc: usize) -> Option<usize> {
    const LONGEST_INSTRUCTION: usize = 15;
    let t = Thread::current().filter(|t| t.control().state() == ThreadState::Running)?;
    // SAFETY: this is code, which does not end with an access.
    let code = unsafe { std::slice::from_raw_parts(pc as *const u8, LONGEST_INSTRUCTION) };
    let length = Some(Decoder::new(64, code, DecoderOptions::NONE).decode()).filter(|found| !found.is_invalid())?.len();
    t.asynchronous_exception.set(Some(MAPPING_ERROR.get()?.local().raw()));
    t.control().request_attention();
    Some(pc + length)
}

/// Throws at once, and with a stack trace, if an access that this thread has just made was skipped.
#[inline]
pub(crate) fn check_access(t: &Thread) -> Res<()> {
    // The handler runs between two instructions of this thread.
    compiler_fence(Ordering::SeqCst);
    match t.asynchronous_exception.get() {
        Some(error) if MAPPING_ERROR.get().is_some_and(|own| own.local().raw() == error) => {
            t.asynchronous_exception.set(None);
            Err(t.throw(INTERNAL_ERROR, MAPPING_FAULT))
        }
        _ => Ok(()),
    }
}

pub(crate) fn install() {
    for signal in [SIGSEGV, SIGBUS, SIGILL, SIGFPE] {
        signals::exchange_handler(signal, Some(handle as *const () as usize));
    }
}

extern "C" fn handle(signal: c_int, info: &libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the interrupted context, and these signals come with an address.
    let (registers, address) =
        unsafe { (&mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs, info.si_addr() as usize) };
    let pc = registers[REG_RIP as usize] as usize;
    let resume = match signal {
        SIGSEGV if address < NULL_PAGES => roya_code::find(pc).and_then(|code| code.null_continuation(pc)),
        SIGBUS if info.si_code == libc::BUS_ADRERR && !vm().heap.contains(address) => skip_access(pc),
        _ => None,
    };
    match resume {
        Some(pc) => registers[REG_RIP as usize] = pc as i64,
        None => {
            crash::report(&format!("SIG{} at pc={pc:#x}, address {address:#x}", signals::name(signal)), Some(registers))
        }
    }
}
