//! C functions that call a method handle.

use roya_masm::*;
use roya_runtime::Local;

use crate::moves::{Place, load_registers, receive};
use crate::{ForeignSignature, Role, Stub};

/// Calls `handle` with the `count` argument slots that follow its own, and returns the bits of the result.
pub type UpcallBody = unsafe extern "C" fn(handle: Local, slots: *const u64, count: usize) -> u64;

/// Room for two vector registers.
const RETURN_BUFFER_BYTES: i32 = 32;

impl ForeignSignature {
    /// `handle` must stay valid for as long as the stub is called.
    pub fn upcall(&self, handle: Local, body: UpcallBody) -> Stub {
        let (arguments, count) = self.slots();
        let (buffer, stacked) = (RBP.at(-RETURN_BUFFER_BYTES), RBP.at(16));
        Stub::generate(|a| {
            a.enter();
            a.sub(Q, RSP, RETURN_BUFFER_BYTES + 8 * count.next_multiple_of(2) as i32);
            for &(slot, basic, role) in &arguments {
                match role {
                    Role::Value(place) => receive(a, basic, place, stacked),
                    Role::ReturnBuffer => a.lea(Q, RAX, buffer),
                    Role::Function | Role::Errno | Role::Offset => unreachable!("only a downcall has a {role:?}"),
                }
                a.mov(Q, RSP.at(8 * slot as i32), RAX);
            }
            call_body(a, body, handle, RSP.at(0), count);
            if self.has(Role::ReturnBuffer) {
                load_registers(a, self.returned_parts(buffer));
            } else if let [Place::Float(xmm)] = self.result_places[..] {
                a.op2(Code::Movq_xmm_rm64, xmm, RAX.q());
            }
            a.leave();
            a.ret();
        })
    }
}

pub(crate) fn call_body(a: &mut Assembler, body: UpcallBody, handle: Local, slots: Mem, count: usize) {
    a.mov(Q, RDI, handle.as_ptr() as usize);
    a.lea(Q, RSI, slots);
    a.mov(D, RDX, count);
    a.call_far(body as usize);
}
