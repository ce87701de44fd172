//! Hardware faults: implicit null checks, accesses to truncated mapped files, and crashes.

use std::ffi::{c_int, c_void};

use libc::{REG_RIP, SIGBUS, SIGFPE, SIGILL, SIGSEGV};

use crate::crash;
use crate::signals;

/// Nothing is mapped below this, so compiled code may leave a null check to an access at a smaller offset.
const NULL_PAGES: usize = 64 << 10;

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
        _ => None,
    };
    match resume {
        Some(pc) => registers[REG_RIP as usize] = pc as i64,
        None => {
            crash::report(&format!("SIG{} at pc={pc:#x}, address {address:#x}", signals::name(signal)), Some(registers))
        }
    }
}
