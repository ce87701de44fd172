//! Foreign calls whose registers pass through a buffer in memory, so that one stub serves every signature.

use roya_classfile::BasicType;
use roya_masm::*;
use roya_runtime::Local;

use crate::moves::{Place, load_registers, store_registers};
use crate::{Stub, UpcallBody};

/// Offsets in the buffer.
pub struct BufferLayout {
    pub size: i32,
    pub function: i32,
    /// The size of the stacked arguments, and their address.
    pub stack_bytes: i32,
    pub stack: i32,
    pub arguments: Vec<(Place, i32)>,
    pub results: Vec<(Place, i32)>,
}

fn within(buffer: Reg, offsets: &[(Place, i32)]) -> impl Iterator<Item = (Place, Mem)> {
    offsets.iter().map(move |&(place, offset)| (place, buffer.at(offset)))
}

impl BufferLayout {
    /// A C function that takes a buffer and makes the call that it describes.
    pub fn downcall(&self) -> Stub {
        Stub::generate(|a| {
            let [copy, copied] = a.labels();
            a.enter();
            a.push(RBX);
            a.mov(Q, RBX, RDI);
            a.mov(Q, RCX, RBX.at(self.stack_bytes));
            a.mov(Q, RSI, RBX.at(self.stack));
            a.sub(Q, RSP, RCX);
            a.and(Q, RSP, -16);
            a.bind(copy);
            a.sub(Q, RCX, 8);
            a.jcc(Cond::B, copied);
            a.mov(Q, RAX, RSI.at(0).indexed(RCX, 1));
            a.mov(Q, RSP.at(0).indexed(RCX, 1), RAX);
            a.jmp(copy);
            a.bind(copied);
            load_registers(a, within(RBX, &self.arguments));
            a.call_indirect(RBX.at(self.function));
            store_registers(a, within(RBX, &self.results));
            a.mov(Q, RBX, RBP.at(-8));
            a.leave();
            a.ret();
        })
    }

    /// A C function that describes its call in a buffer, and gives `body` that buffer's address as a `long`.
    pub fn upcall(&self, handle: Local, body: UpcallBody) -> Stub {
        let address = RBP.at(-16);
        Stub::generate(|a| {
            a.enter();
            a.sub(Q, RSP, 16 + (self.size as u32).next_multiple_of(16));
            store_registers(a, within(RSP, &self.arguments));
            a.lea(Q, RAX, RBP.at(16));
            a.mov(Q, RSP.at(self.stack), RAX);
            a.mov(Q, address, RSP);
            crate::upcall::call_body(a, body, handle, address, BasicType::Long.slots());
            load_registers(a, within(RSP, &self.results));
            a.leave();
            a.ret();
        })
    }
}
