//! Calls from `MethodHandle.linkToNative` to a C function.

use roya_classfile::BasicType;
use roya_masm::layout::LAST_FP;
use roya_masm::*;

use crate::Stub;
use crate::frame::Frame;
use crate::moves::{
    Place, Source, java_argument, pass_arguments, receive_result, stack_bytes, store_registers, with_slots,
};
use crate::transitions::{enter_native, leave_native};

// C keeps these for us.
const FUNCTION: Reg = R12;
const RETURN_BUFFER: Reg = R13;
const ERRNO_ADDRESS: Reg = R14;

/// What one argument of a foreign call's Java side is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Value(Place),
    /// The address of the C function.
    Function,
    /// The address of the memory that holds a result of several registers.
    ReturnBuffer,
    /// Where to store `errno` after the call.
    Errno,
    /// Added to the argument before it, an array or null.
    Offset,
}

/// The arguments and the result of a foreign call, in either direction.
pub struct ForeignSignature {
    pub arguments: Vec<(BasicType, Role)>,
    /// `Void` if there is a return buffer.
    pub result: BasicType,
    pub result_places: Vec<Place>,
}

impl ForeignSignature {
    pub(crate) fn has(&self, role: Role) -> bool {
        self.arguments.iter().any(|&(_, own)| own == role)
    }

    /// Each argument with its slot, and the number of slots.
    pub(crate) fn slots(&self) -> (Vec<(usize, BasicType, Role)>, usize) {
        let types: Vec<_> = self.arguments.iter().map(|&(basic, _)| basic).collect();
        let all = with_slots(&types).zip(&self.arguments).map(|((slot, basic), &(_, role))| (slot, basic, role));
        (all.collect(), types.iter().map(|basic| basic.slots()).sum::<usize>())
    }

    /// Where a return buffer has each register.
    pub(crate) fn returned_parts(&self, buffer: Mem) -> impl Iterator<Item = (Place, Mem)> {
        self.result_places.iter().scan(buffer, |next, &place| {
            let size = if let Place::Float(_) = place { 16 } else { 8 };
            Some((place, std::mem::replace(next, next.offset(size))))
        })
    }

    /// The stub takes these arguments and then its owner, which it keeps alive during the call. A critical function
    /// runs without leaving the running state, so only it may be given addresses in the heap.
    pub fn downcall(&self, is_critical: bool) -> Stub {
        let (arguments, owner) = self.slots();
        let frame = Frame { arg_slots: owner + 1 };
        let moves: Vec<_> = arguments
            .iter()
            .filter_map(|&(slot, _, role)| {
                let place = match role {
                    Role::Value(place) => place,
                    Role::Function => Place::Integer(FUNCTION),
                    Role::ReturnBuffer => Place::Integer(RETURN_BUFFER),
                    Role::Errno => Place::Integer(ERRNO_ADDRESS),
                    Role::Offset => return None,
                };
                Some((Source::Word(java_argument(slot)), place))
            })
            .collect();
        Stub::generate(|a| {
            if is_critical {
                a.enter();
                // Only a crash report walks the stack from here.
                a.mov(Q, LAST_FP, RBP);
                if stack_bytes(&moves) > 0 {
                    a.sub(Q, RSP, stack_bytes(&moves));
                }
                a.and(Q, RSP, -16);
                for &(slot, _, _) in arguments.iter().filter(|&&(_, _, role)| role == Role::Offset) {
                    a.mov(Q, RAX, java_argument(slot));
                    a.add(Q, java_argument(slot - 1), RAX);
                }
                pass_arguments(a, &moves);
                self.call(a);
                a.leave();
                a.clc();
                a.ret();
            } else {
                frame.build(a, std::iter::once(owner), stack_bytes(&moves));
                pass_arguments(a, &moves);
                enter_native(a);
                self.call(a);
                leave_native(a);
                frame.leave(a, |_| ());
            }
        })
    }

    fn call(&self, a: &mut Assembler) {
        const FS_PREFIX: u8 = 0x64;
        a.call_indirect(FUNCTION);
        if self.has(Role::Errno) {
            a.bytes(&[FS_PREFIX]);
            a.mov(D, R11, Mem::absolute(0).offset(errno_offset()));
            a.mov(D, ERRNO_ADDRESS.at(0), R11);
        }
        if self.has(Role::ReturnBuffer) {
            store_registers(a, self.returned_parts(RETURN_BUFFER.at(0)));
        }
        receive_result(a, self.result);
    }
}

/// The distance of `errno` from the thread pointer. libc is loaded with the program, so it is the same on every thread.
fn errno_offset() -> i32 {
    let thread_pointer: isize;
    // SAFETY: by the x86-64 ABI the word at the thread pointer holds that pointer, and every thread has an `errno`.
    let errno = unsafe {
        std::arch::asm!("mov {}, fs:0", out(reg) thread_pointer, options(nostack, readonly, preserves_flags));
        libc::__errno_location()
    };
    (errno as isize - thread_pointer).try_into().expect("libc's variables are next to the thread pointer")
}

/// The entry of a `linkToNative` with so many argument slots. The last one holds an object, which has the address of
/// the downcall's stub at `stub_offset`.
pub fn link_to_native(arg_slots: usize, stub_offset: u32) -> Stub {
    Stub::generate(|a| {
        a.mov(Q, RAX, java_argument(arg_slots - 1));
        a.jmp_indirect(RAX.at(stub_offset as i32));
    })
}
