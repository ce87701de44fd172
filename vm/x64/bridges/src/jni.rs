//! The entry of a native method whose body is a JNI function.

use std::mem::offset_of;

use roya_classfile::BasicType;
use roya_masm::layout::{HUB_MIRROR, METHOD_HOLDER};
use roya_masm::*;
use roya_runtime::frames::Frame::Native;
use roya_runtime::{Local, Method, MethodRef, Thread};

use crate::Stub;
use crate::frame::Frame;
use crate::moves::{Place, Placement, Source, java_argument, pass_arguments, receive_result, stack_bytes, with_slots};
use crate::transitions::{enter_native, leave_native};

/// A `jobject` is the address of a word that holds the object, with a tag in these bits.
pub const TAG_MASK: usize = 3;
/// The tag of an argument: its word is the frame's or the class's, and deleting the reference leaves it alone.
pub const BORROWED_TAG: usize = 1;

/// C keeps these for us. They hold the caller's [`Thread::HANDLE_STATE`].
const SAVED_HANDLE_STATE: [Reg; 3] = [R12, R13, R14];

/// All that a stub depends on. It finds the C function in the method's `data`.
#[derive(PartialEq, Eq, Hash)]
pub struct JniSignature {
    is_static: bool,
    is_synchronized: bool,
    /// The receiver included.
    arguments: Vec<BasicType>,
    result: BasicType,
}

impl JniSignature {
    pub fn of(method: MethodRef) -> JniSignature {
        let receiver = (!method.is_static()).then_some(BasicType::Reference);
        let parameters = method.parameters().map(|parameter| parameter.basic().computational());
        JniSignature {
            is_static: method.is_static(),
            is_synchronized: method.is_synchronized(),
            arguments: receiver.into_iter().chain(parameters).collect(),
            result: method.result,
        }
    }

    pub fn generate(&self) -> Stub {
        let frame = Frame { arg_slots: self.arguments.iter().map(|basic| basic.slots()).sum() };
        let moves = self.moves(frame);
        let state = Thread::HANDLE_STATE.map(|offset| THREAD.at(offset as i32));
        Stub::generate(|a| {
            let saved = with_slots(&self.arguments).filter(|&(_, basic)| self.is_saved(basic));
            frame.build(a, saved.map(|(slot, _)| slot), stack_bytes(&moves));
            if self.is_synchronized {
                call_with_thread(a, lock);
            }
            pass_arguments(a, &moves);
            if self.is_static {
                a.mov(D, RSI, METHOD.at(METHOD_HOLDER));
                a.mov(D, RSI, RSI.at(HUB_MIRROR));
                a.or(D, RSI, BORROWED_TAG);
            }
            state.into_iter().zip(SAVED_HANDLE_STATE).for_each(|(word, reg)| a.mov(D, reg, word));
            state[1..].iter().for_each(|&word| a.mov(D, word, 0));
            enter_native(a);
            a.call_indirect(METHOD.at(offset_of!(Method, data) as i32));
            receive_result(a, self.result);
            leave_native(a);
            if self.is_synchronized {
                a.mov(Q, RBX, RAX);
                call_with_thread(a, unlock);
                a.mov(Q, RAX, RBX);
            }
            state.into_iter().zip(SAVED_HANDLE_STATE).for_each(|(word, reg)| a.mov(D, word, reg));
            frame.leave(a, |a| {
                if self.result.is_reference() {
                    resolve_result(a);
                }
            });
        })
    }

    /// Taking a lock clobbers the registers.
    fn is_saved(&self, basic: BasicType) -> bool {
        basic.is_reference() || self.is_synchronized
    }

    /// All arguments but the class.
    fn moves(&self, frame: Frame) -> Vec<(Source, Place)> {
        let mut placement = Placement::default();
        let env = Source::Address(THREAD.at(offset_of!(Thread, jni_env) as i32));
        let mut moves = vec![(env, placement.next(BasicType::Long))];
        if self.is_static {
            placement.next(BasicType::Reference);
        }
        for (slot, basic) in with_slots(&self.arguments) {
            let source = match basic {
                _ if slot == 0 && !self.is_static => Source::Address(frame.slot(0).offset(BORROWED_TAG as i32)),
                BasicType::Reference => Source::Handle(frame.slot(slot), BORROWED_TAG as i32),
                _ if self.is_saved(basic) => Source::Word(frame.slot(slot).into()),
                _ => Source::Word(java_argument(slot)),
            };
            moves.push((source, placement.next(basic)));
        }
        moves
    }
}

/// Turns the `jobject` in `rax` into its object. The reference may be weak.
fn resolve_result(a: &mut MacroAssembler) {
    let null = a.label();
    a.and(Q, RAX, !TAG_MASK as i32);
    a.jcc(Cond::E, null);
    a.mov(Q, RAX, RAX.at(0));
    a.keep_alive(RAX, RCX);
    a.bind(null);
}

fn call_with_thread(a: &mut Assembler, function: extern "C" fn(&Thread)) {
    a.mov(Q, RDI, THREAD);
    a.call_far(function as usize);
}

/// The object whose monitor the running native method holds.
fn subject(t: &Thread) -> Local {
    let Some(Native(frame)) = t.frames().next() else { unreachable!("the stub has built its frame") };
    let method = Method::of(frame.method());
    // SAFETY: the slot holds the receiver, and C code cannot clear it.
    if method.is_static() { method.holder().mirror() } else { unsafe { Local::from_slot(frame.slot(0).cast()) } }
}

extern "C" fn lock(t: &Thread) {
    t.lock(subject(t));
}

extern "C" fn unlock(t: &Thread) {
    // The stub finds the exception, if C code has released the monitor already.
    _ = t.unlock(subject(t));
}
