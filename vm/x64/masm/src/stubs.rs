//! The stubs through which generated code calls Rust.
//!
//! Each builds a frame and aligns the stack, so its caller need not. A register-preserving stub takes its operands from
//! [`MacroAssembler::stub_argument`](crate::MacroAssembler::stub_argument), and saves every register where
//! [`saved_register`] says. It leaves its result in [`STUB_RESULT`], or the exception there with the carry flag set.

use std::mem::offset_of;
use std::sync::OnceLock;

use roya_abi::{Entries, ThreadBlock};

use crate::layout::*;
use crate::*;

const GENERAL_BYTES: i32 = 16 * 8;
const VECTOR_BYTES: i32 = 64;
/// The size of a register-preserving stub's frame.
pub const SAVED_REGISTER_BYTES: usize = (GENERAL_BYTES + 16 * VECTOR_BYTES) as usize;

/// The addresses of the stubs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stubs {
    /// Calls the `VmEntry` in `rax` with `rsi`, `rdx` and `rcx`, and returns as a Java method does. It keeps the
    /// registers that a C function keeps, but a collection does not update them.
    pub call_vm: usize,
    /// The same for `Entries::raise`.
    pub throw: usize,
    /// A method jumps here instead of building its frame, with `METHOD` and its arguments as it got them.
    pub stack_overflow: usize,

    /// What makes a register-preserving stub of any `VmEntry`: `enter; push rax; mov rax, entry; jmp preserving`.
    pub preserving: usize,

    // Register-preserving calls to the entries of the same names.
    pub raise: usize,
    pub poll: usize,
    pub new_instance: usize,
    pub new_array: usize,
    pub new_multi_array: usize,
    pub lock: usize,
    pub unlock: usize,

    // Register-preserving leaf calls.
    pub is_subtype: usize,
    pub select_interface_method: usize,
    pub satb_enqueue: usize,

    /// Compiled code calls this to have its frame replaced by interpreted ones.
    pub deopt_trap: usize,
    /// The return address of an invalidated frame. While it runs, it is its own return address.
    pub deopt_return: usize,
}

/// Called by both deoptimisation stubs, whose frame is the thread's `last_fp`. `threw` says that the frame's callee threw:
/// a Java method into the saved `rax`, a stub into [`STUB_RESULT`]. It must leave the address of a [`StackImage`] in the thread's `transfer`.
pub type Deoptimizer = extern "C" fn(thread: &ThreadBlock, threw: bool);

static DEOPTIMIZER: OnceLock<Deoptimizer> = OnceLock::new();

/// Called before any compiled code runs. Only the first call counts.
pub fn set_deoptimizer(deoptimizer: Deoptimizer) {
    let _ = DEOPTIMIZER.set(deoptimizer);
}

extern "C" fn deoptimize(thread: &ThreadBlock, threw: bool) {
    DEOPTIMIZER.get().expect("compiled code runs only after `set_deoptimizer`")(thread, threw);
}

/// Stack contents that replace a deoptimised frame, and the registers to go on with. The carry flag will be clear.
#[repr(C)]
pub struct StackImage {
    /// At least one word. The first goes to the highest address, and the last to `sp`.
    pub words: *const u64,
    pub len: usize,
    pub sp: usize,
    pub fp: usize,
    pub pc: usize,
    pub rax: u64,
}

/// Where the register-preserving stub whose frame is at `fp` keeps a register: 0 to 15 are the general ones by
/// encoding, and 16 to 31 the vector ones.
#[inline]
pub fn saved_register(fp: usize, register: u8) -> *mut u64 {
    fp.wrapping_add_signed(save_slot(register).disp as isize) as *mut u64
}

fn save_slot(register: u8) -> Mem {
    match i32::from(register) {
        general @ ..16 => RBP.at(-8 * (general + 1)),
        vector => RBP.at(-GENERAL_BYTES - VECTOR_BYTES * (vector - 15)),
    }
}

impl Stubs {
    /// The stubs' addresses and their code, for placing at `origin`.
    pub fn generate(origin: usize, target: &Target, entries: &Entries) -> (Stubs, Vec<u8>) {
        let a = &mut Assembler::with_capacity(2048);
        let [stack_overflow, throw, call_vm, preserving, leaf, deopt_trap, deopt_return] = a.labels();
        a.bind(stack_overflow);
        JAVA_ARGS.into_iter().enumerate().for_each(|(slot, reg)| a.mov(Q, extra_arg(slot), reg));
        a.mov(Q, RSI, METHOD);
        a.mov(Q, RAX, entries.overflow as usize);
        a.jmp_short(call_vm);
        a.bind(throw);
        a.mov(Q, RAX, entries.raise as usize);
        a.bind(call_vm);
        a.enter();
        a.call_runtime();
        a.leave();
        take_exception(a, true);

        a.bind(preserving);
        preserving_call(a, target, false);
        a.bind(leaf);
        preserving_call(a, target, true);
        deoptimization(a, target, deopt_trap, deopt_return);

        let vm = [entries.raise, entries.poll, entries.new_instance, entries.new_array, entries.new_multi_array];
        let vm = vm.map(|entry| preserving_stub(a, entry as usize, preserving));
        let locks = [entries.lock, entries.unlock].map(|entry| preserving_stub(a, entry as usize, preserving));
        let enqueue = roya_gc::barrier::satb_enqueue as *const () as usize;
        // Every miss in a hub's cache goes to the runtime, which counts them and grows a cache whose keys collide.
        let leaves = [entries.is_subtype as usize, entries.select_interface_method as usize, enqueue];
        let leaves = leaves.map(|entry| preserving_stub(a, entry, leaf));

        let code = a.finish(origin);
        let address = |label| origin + a.label_offset(label).expect("every stub is bound") as usize;
        let [raise, poll, new_instance, new_array, new_multi_array] = vm.map(address);
        let [lock, unlock] = locks.map(address);
        let [is_subtype, select_interface_method, satb_enqueue] = leaves.map(address);
        let stubs = Stubs {
            call_vm: address(call_vm),
            throw: address(throw),
            stack_overflow: address(stack_overflow),
            preserving: address(preserving),
            raise,
            poll,
            new_instance,
            new_array,
            new_multi_array,
            lock,
            unlock,
            is_subtype,
            select_interface_method,
            satb_enqueue,
            deopt_trap: address(deopt_trap),
            deopt_return: address(deopt_return),
        };
        (stubs, code)
    }
}

/// Copies each piece to its address within `size` bytes of fresh memory at `origin`, and makes those executable.
pub fn install(origin: usize, size: usize, pieces: &[(usize, &[u8])]) {
    for &(address, bytes) in pieces {
        assert!(address + bytes.len() <= origin + size, "the code fits its range");
        // SAFETY: the range is ours and writable.
        unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr(), address as *mut u8, bytes.len()) };
    }
    // SAFETY: the range is ours, and nothing writes to it again.
    let status = unsafe { libc::mprotect(origin as *mut _, size, libc::PROT_READ | libc::PROT_EXEC) };
    assert!(status == 0, "cannot make generated code executable: {}", std::io::Error::last_os_error());
}

impl Assembler {
    /// From a stub's frame, calls the function in `rax` with the thread as its first argument.
    fn call_runtime(&mut self) {
        self.mov(Q, LAST_FP, RBP);
        self.mov(Q, RDI, THREAD);
        self.and(Q, RSP, -16);
        self.call_indirect(RAX);
    }
}

/// Returns, with the pending exception in [`STUB_RESULT`] and the carry flag set if there is one.
pub(crate) fn take_exception(a: &mut Assembler, also_in_rax: bool) {
    let threw = a.label();
    a.cmp(Q, PENDING_EXCEPTION, 0);
    a.jcc_short(Cond::NE, threw);
    a.ret();
    a.bind(threw);
    a.push(PENDING_EXCEPTION);
    a.pop(STUB_RESULT);
    if also_in_rax {
        a.mov(Q, RAX, STUB_RESULT);
    }
    a.mov(Q, PENDING_EXCEPTION, 0);
    a.stc();
    a.ret();
}

fn preserving_stub(a: &mut Assembler, function: usize, body: Label) -> Label {
    let stub = a.here();
    a.enter();
    a.push(RAX);
    a.mov(Q, RAX, function);
    a.jmp(body);
    stub
}

fn preserving_call(a: &mut Assembler, target: &Target, is_leaf: bool) {
    save_registers(a, target);
    let arguments = if is_leaf { &JAVA_ARGS[..2] } else { &JAVA_ARGS[1..4] };
    for (index, &reg) in arguments.iter().enumerate() {
        a.mov(Q, reg, extra_arg(index));
    }
    if is_leaf {
        a.and(Q, RSP, -16);
        a.call_indirect(RAX);
    } else {
        a.call_runtime();
    }
    a.mov(Q, STUB_RESULT, RAX);
    restore_registers(a, target);
    a.leave();
    if is_leaf { a.ret() } else { take_exception(a, false) }
}

fn saved_general_registers() -> impl Iterator<Item = Reg> {
    (0..16).map(Reg).filter(|reg| ![RSP, RBP, THREAD].contains(reg))
}

/// Saves all but `rax`, which is pushed already. Keeps the flags.
fn save_registers(a: &mut Assembler, target: &Target) {
    a.lea(Q, RSP, save_slot(31));
    for reg in saved_general_registers().skip(1) {
        a.mov(Q, save_slot(reg.0), reg);
    }
    for vector in (0..16).map(Xmm) {
        let slot = save_slot(16 + vector.0);
        match target {
            Target { avx512: true, .. } => a.op2(Code::EVEX_Vmovups_zmmm512_k1z_zmm, slot, vector.z()),
            Target { avx: true, .. } => a.op2(Code::VEX_Vmovups_ymmm256_ymm, slot, vector.y()),
            _ => a.op2(Code::Movups_xmmm128_xmm, slot, vector),
        }
    }
    if target.avx {
        a.vzeroupper();
    }
}

pub(crate) fn restore_registers(a: &mut Assembler, target: &Target) {
    let [wide, done] = a.labels();
    let vectors = || (0..16).map(|number| (Xmm(number), save_slot(16 + number)));
    if target.avx {
        // Loading more than 128 bits slows later SSE code down, so do it only if an upper part was in use.
        a.op2(Code::Xorps_xmm_xmmm128, XMM0, XMM0);
        for offset in (16..if target.avx512 { 64 } else { 32 }).step_by(16) {
            vectors().for_each(|(_, slot)| a.op3(Code::VEX_Vorps_xmm_xmm_xmmm128, XMM0, XMM0, slot.offset(offset)));
        }
        a.op2(Code::VEX_Vptest_xmm_xmmm128, XMM0, XMM0);
        a.jcc(Cond::NE, wide);
    }
    vectors().for_each(|(vector, slot)| a.op2(Code::Movups_xmm_xmmm128, vector, slot));
    if target.avx {
        a.jmp(done);
        a.bind(wide);
        vectors().for_each(|(vector, slot)| match target.avx512 {
            true => a.op2(Code::EVEX_Vmovups_zmm_k1z_zmmm512, vector.z(), slot),
            false => a.op2(Code::VEX_Vmovups_ymm_ymmm256, vector.y(), slot),
        });
    }
    a.bind(done);
    saved_general_registers().for_each(|reg| a.mov(Q, reg, save_slot(reg.0)));
}

fn deoptimization(a: &mut Assembler, target: &Target, trap: Label, returned: Label) {
    let body = a.label();
    a.bind(returned);
    // Pushes this address, and changes no register.
    a.push(RCX);
    a.mov_label(RCX, returned);
    a.xchg(Q, RSP.at(0), RCX);
    a.jmp_short(body);
    a.bind(trap);
    a.clc();
    a.bind(body);
    a.enter();
    a.push(RAX);
    save_registers(a, target);
    a.setcc(Cond::CARRY, RSI);
    a.movzx(RSI, B, RSI);
    a.mov(Q, RAX, deoptimize as *const () as usize);
    a.call_runtime();

    let field = |offset: usize| RDX.at(offset as i32);
    a.mov(Q, RDX, TRANSFER);
    a.mov(Q, RSP, field(offset_of!(StackImage, sp)));
    a.mov(Q, RSI, field(offset_of!(StackImage, words)));
    a.mov(Q, RCX, field(offset_of!(StackImage, len)));
    let copy = a.here();
    a.mov(Q, RAX, RSI.at(0));
    a.mov(Q, RSP.at(-8).indexed(RCX, 8), RAX);
    a.add(Q, RSI, 8);
    a.dec(Q, RCX);
    a.jcc(Cond::NE, copy);
    a.mov(Q, RBP, field(offset_of!(StackImage, fp)));
    a.mov(Q, RAX, field(offset_of!(StackImage, rax)));
    a.clc();
    a.jmp_indirect(field(offset_of!(StackImage, pc)));
}
