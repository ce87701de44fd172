//! The template interpreter, and the stubs through which Java methods are entered.
//!
//! On its first call a method is translated into fixed-size words (`code`), which name handlers that are generated at
//! start-up (`templates`). This crate knows nothing of classes: it is handed `roya_abi`'s blocks and entry points, and
//! asks the runtime to resolve each symbolic reference once.

mod code;
mod frame;
mod fusion;
mod image;
mod ops;
mod probes;
mod quicken;
mod superinstructions;
mod templates;
mod translate;

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use roya_abi::{ARGUMENT_REGISTERS, Dispatch, Entries, JdkLayout, LowAddress, MethodBlock, MethodFlags, ThreadBlock};
use roya_classfile::Code;
use roya_masm::MacroAssembler;
pub use roya_masm::{Deoptimizer, Stubs, Target, saved_register, set_deoptimizer};

use code::MethodCode;
pub use frame::{FrameKind, InterpretedFrame, NativeFrame, entry_frame_link, native_slot_offset};
pub use image::{ImageBuilder, Resume};
use templates::Addresses;

/// The size of the range that [`Interpreter::generate`] needs. Only the part in use is touched.
pub const CODE_BYTES: usize = 256 << 10;

/// Gives that many bytes of low memory, aligned to 8, that last as long as the method they are for.
pub type Allocator<'a> = dyn FnMut(usize) -> LowAddress + 'a;

#[derive(Clone, Copy)]
pub struct Config {
    pub entries: Entries,
    pub layout: JdkLayout,
    pub target: Target,
    /// The hub of `boolean[]`, which shares `bastore` with `byte[]` but keeps only one bit.
    pub boolean_array: LowAddress,
    /// Whether to count calls and back edges, and so to call `Entries::hot_method`.
    pub counts: bool,
}

pub struct Interpreter {
    /// The entry of a method with bytecode that has hardly been called.
    pub prepare_stub: usize,
    /// The entry of a method whose body is its `native` function.
    pub native_stub: usize,
    /// The entry of every `MethodHandle.invokeBasic`.
    pub invoke_basic: usize,
    /// The entry of a method that has been redefined. Its `native` field holds the method that replaces it.
    pub forward_stub: usize,
    has_probes: std::sync::atomic::AtomicBool,
    addresses: Addresses,
    target: Target,
}

impl Interpreter {
    /// Generates all code into [`CODE_BYTES`] of fresh, page-aligned low memory, and makes that executable.
    pub fn generate(origin: usize, config: &Config) -> Interpreter {
        let addresses = templates::generate(origin, config, &superinstructions::SEQUENCES);
        Interpreter {
            prepare_stub: addresses.points.prepare,
            native_stub: addresses.points.native,
            invoke_basic: addresses.points.invoke_basic,
            forward_stub: addresses.points.forward,
            has_probes: false.into(),
            addresses,
            target: config.target,
        }
    }

    pub fn stubs(&self) -> &Stubs {
        &self.addresses.stubs
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The entry of `linkToStatic`, `linkToSpecial` (`Direct`), `linkToVirtual` or `linkToInterface`.
    pub fn link_to(&self, dispatch: Dispatch) -> usize {
        self.addresses.link_to[dispatch as usize]
    }

    /// A quicker entry for a method of the boot loader, if there is one. A native method still needs its `native`
    /// function, for the cases that the entry leaves to it.
    pub fn intrinsic(&self, class: &[u8], name: &[u8], descriptor: &[u8]) -> Option<usize> {
        let (_, address) = self.addresses.intrinsics.iter().find(|(it, _)| it.matches(class, name, descriptor))?;
        Some(*address)
    }

    /// The address, size and name of each piece of generated code, in ascending order.
    pub fn symbols(&self) -> impl Iterator<Item = (usize, usize, String)> {
        let symbols = &self.addresses.symbols;
        let ends = symbols.iter().skip(1).map(|&(start, _)| start).chain([self.addresses.end]);
        symbols.iter().zip(ends).map(|(&(start, symbol), end)| (start, end - start, symbol.to_string()))
    }

    /// The return address that marks a native frame.
    pub fn native_return(&self) -> usize {
        self.addresses.points.native_return
    }

    /// The addresses of all that was generated.
    pub fn range(&self) -> std::ops::Range<usize> {
        self.addresses.symbols[0].0..self.addresses.end
    }

    /// What a return address leads back to. `None` means compiled code.
    #[inline]
    pub fn classify(&self, pc: usize) -> Option<FrameKind> {
        let points = &self.addresses.points;
        if (points.templates..self.addresses.end).contains(&pc) {
            Some(FrameKind::Interpreted)
        } else if pc == points.native_return {
            Some(FrameKind::Native)
        } else {
            (pc == points.entry_return).then_some(FrameKind::Entry)
        }
    }

    /// The method that a signal interrupted, if it did so inside a bytecode's handler.
    ///
    /// # Safety
    /// `pc` and `fp` are the registers of the current thread at the signal.
    pub unsafe fn interrupted_method(&self, pc: usize, fp: usize) -> Option<&'static MethodBlock> {
        const CLC: u8 = 0xf8;
        const RET: u8 = 0xc3;
        // SAFETY: generated code is readable. A handler runs in its own frame, but for the two instructions that
        // follow a return's `leave`.
        unsafe {
            let has_frame = self.addresses.handlers.contains(&pc) && ![CLC, RET].contains(&(pc as *const u8).read());
            has_frame.then(|| frame::method_of(fp))
        }
    }

    /// Calls a method with the argument slots in the thread's `extra_args`, from index 0. An exception is left in
    /// `pending_exception`.
    ///
    /// # Safety
    /// `thread` is the current thread and is running, and the arguments suit the method.
    #[inline]
    pub unsafe fn call(&self, thread: &ThreadBlock, method: &MethodBlock) -> u64 {
        // SAFETY: the entry stub has this signature.
        let stub: extern "C" fn(&ThreadBlock, &MethodBlock) -> u64 =
            unsafe { std::mem::transmute(self.addresses.points.call_java) };
        stub(thread, method)
    }

    /// Translates a method unless that has been done, and returns its [`Self::entry`]. That replaces `prepare_stub`
    /// in the method once this has been called a few times, when it also fuses the code. `result` is the first
    /// character of its return type. Reaches no safepoint.
    pub fn prepare(&self, method: &MethodBlock, code: &Code, result: u8, allocate: &mut Allocator) -> usize {
        let code = MethodCode::of(method).unwrap_or_else(|| {
            let reference_log2 = self.target.barriers.encoding.log2_bytes().into();
            let code = translate::translate(method, code, result, reference_log2, self.has_probes(), allocate);
            // Release: pairs with `MethodCode::of` and the method entries. The loser of a race wastes its copy.
            let _ = method.code.compare_exchange(0, code.address(), AcqRel, Acquire);
            MethodCode::of(method).expect("the code has been set")
        });
        if !fusion::count_use(code) {
            return self.framed_entry(code);
        }
        let entry = self.entry(method);
        // Release: pairs with a caller's load of the entry, and publishes the fused code.
        let _ = method.entry.compare_exchange(self.prepare_stub, entry, Release, Relaxed);
        entry
    }

    /// Where a call goes to have a method with bytecode interpreted.
    pub fn entry(&self, method: &MethodBlock) -> usize {
        let Some(code) = MethodCode::of(method) else { return self.prepare_stub };
        self.frameless_entry(code).unwrap_or_else(|| self.framed_entry(code))
    }

    fn framed_entry(&self, code: MethodCode) -> usize {
        let method = code.method();
        let is_simple = !method.flags.contains(MethodFlags::SYNCHRONIZED)
            && usize::from(method.arg_slots) <= ARGUMENT_REGISTERS
            && code.header().frame_bytes <= MacroAssembler::SMALL_FRAME_BYTES;
        match is_simple {
            true => self.addresses.method_entries[usize::from(method.arg_slots)],
            false => self.addresses.points.general_entry,
        }
    }

    /// The entry of a method that does nothing, returns a constant or returns a field of its receiver.
    fn frameless_entry(&self, code: MethodCode) -> Option<usize> {
        use ops::*;
        let op = |word: &code::SharedWord| fusion::op(word.get());
        match code.words() {
            [last] if op(last) == RETURN => Some(self.addresses.points.empty_entry),
            [constant, last] if op(constant) == CONST => {
                let needs_no_narrowing = op(last) == RETURN_BOOLEAN && constant.get().operand <= 1;
                (op(last) == RETURN || needs_no_narrowing).then_some(self.addresses.points.constant_entry)
            }
            [load, get, last] if op(load) == ILOAD && load.get().operand == frame::local_offset(0) as u32 => {
                let has_receiver = !code.method().flags.contains(MethodFlags::STATIC);
                let getter = templates::GETTERS.iter().position(|&ops| ops == [op(get), op(last)] && has_receiver)?;
                Some(self.addresses.getter_entries[getter])
            }
            _ => None,
        }
    }
}
