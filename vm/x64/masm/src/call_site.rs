//! Calls of a known method, which can be linked to its code while they run.
//!
//! ```text
//! unlinked:  mov ebx, method; call [rbx + entry]
//! linked:    mov ebx, method; call code
//! ```
//!
//! The second spares the load of the entry, and a processor that has forgotten the branch finds its target as it
//! decodes. Both calls take five bytes within one aligned word, so one store exchanges them and any thread sees one or
//! the other.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::layout::METHOD_ENTRY;
use crate::{Assembler, METHOD};

const CALL_BYTES: usize = 5;
const WORD_BYTES: usize = size_of::<u64>();
const MOV_METHOD: u8 = 0xb8 + METHOD.0;
/// `call [rbx + disp8]`, lengthened by an empty prefix and an index byte.
const UNLINKED: [u8; CALL_BYTES] = [0x40, 0xff, 0x54, 0x20 + METHOD.0, METHOD_ENTRY as u8];

impl Assembler {
    /// Emits an unlinked call. The code must be relaxed, and placed at a multiple of 8.
    pub fn linkable_call(&mut self, method: u32) {
        let slack = (WORD_BYTES - CALL_BYTES) as u32;
        self.pad_when_relaxed(WORD_BYTES as u32, slack, slack);
        self.bytes(&[MOV_METHOD]);
        self.bytes(&method.to_le_bytes());
        self.bytes(&UNLINKED);
    }
}

/// A linkable call in installed code.
#[derive(Clone, Copy, Debug)]
pub struct CallSite {
    return_address: u32,
}

impl CallSite {
    /// The site and its method, if `code` is in its place and ends with an unlinked call.
    pub fn ending(code: &[u8]) -> Option<(CallSite, u32)> {
        let &[MOV_METHOD, a, b, c, d] = code.strip_suffix(&UNLINKED)?.last_chunk()? else { return None };
        Some((CallSite { return_address: code.as_ptr_range().end as u32 }, u32::from_le_bytes([a, b, c, d])))
    }

    /// Makes the site call `code`, or else whatever its method's entry is.
    ///
    /// # Safety
    /// The site's code is installed, and nothing else reads it as data or writes it meanwhile. `code` is the method's.
    pub unsafe fn link(self, code: Option<usize>) {
        let call = code.map_or(UNLINKED, |code| {
            let [a, b, c, d] = (code as u32).wrapping_sub(self.return_address).to_le_bytes();
            [0xe8, a, b, c, d]
        });
        let start = self.return_address as usize - CALL_BYTES;
        // SAFETY: the word is aligned, and lies in the caller's code.
        let word = unsafe { AtomicU64::from_ptr((start - start % WORD_BYTES) as *mut u64) };
        let mut bytes = word.load(Ordering::Relaxed).to_le_bytes();
        bytes[start % WORD_BYTES..][..CALL_BYTES].copy_from_slice(&call);
        // Release: publishes the callee's code to the threads that fetch this.
        word.store(u64::from_le_bytes(bytes), Ordering::Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_lies_in_one_word_wherever_it_starts() {
        for before in 0..16 {
            let mut a = Assembler::new();
            a.bytes(&vec![0x90; before]);
            a.linkable_call(0x0123_4568);
            a.relax();
            let code = a.finish(0);
            assert_eq!((code.len() - CALL_BYTES) / WORD_BYTES, (code.len() - 1) / WORD_BYTES);
            assert_eq!(CallSite::ending(&code).map(|(_, method)| method), Some(0x0123_4568));
            assert!(CallSite::ending(&code[..code.len() - 1]).is_none());
        }
    }
}
