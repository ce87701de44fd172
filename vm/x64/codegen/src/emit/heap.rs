//! Operations on objects and the thread: the shared fast paths, with slow paths that keep every register.

use roya_abi::MethodBlock;
use roya_compiler::ir::TickKind;
use roya_masm::layout::{ARRAY_ELEMENTS, ARRAY_LENGTH, MARKING, OBJECT_FIELDS};
use roya_masm::{self as masm, B, Code, Cond, D, Mem, Q, RAX, Reg, STUB_RESULT, Size};

use super::Emitter;
use crate::lir::{Address, Arg};
use crate::machine::{XMM_SCRATCH, XMM_TEMP, vector};
use crate::metadata::Stop;

/// An array of constant size up to this is zeroed without a loop.
const UNROLLED_BYTES: i64 = 192;

impl Emitter<'_> {
    pub(super) fn compare_exchange(&mut self, size: Size, address: Address, new: Reg, gives_success: bool) {
        let place = self.mem(address);
        self.asm.lock().cmpxchg(size, place, new);
        if gives_success {
            self.asm.setcc(Cond::E, RAX);
            self.asm.movzx(RAX, B, RAX);
        }
    }

    pub(super) fn exchange(&mut self, size: Size, add: bool, dst: Reg, address: Address, value: Arg) {
        self.copy(size, dst, value);
        let place = self.mem(address);
        if add { self.asm.lock().xadd(size, place, dst) } else { self.asm.xchg(size, place, dst) }
    }

    /// Stores are many and marking is rare, so the logging is shared and takes no register from the allocator.
    pub(super) fn pre_barrier(&mut self, old: Arg) {
        let (old, routine) = (self.arg(old), *self.log_reference.get_or_insert_with(|| self.asm.label()));
        self.with_slow_path(
            |e, marking| {
                e.asm.cmp(B, MARKING, 0);
                e.asm.jcc(Cond::NE, marking);
            },
            move |e| {
                e.asm.push(RAX);
                match old {
                    masm::Op::Mem(field) => e.asm.load_ref(RAX, field),
                    _ => e.asm.mov(Q, RAX, old),
                }
                e.asm.call(routine);
                e.asm.pop(RAX);
            },
        );
    }

    pub(super) fn new_instance(&mut self, dst: Reg, temp: Reg, hub: u32, size: u32, written: u32) {
        self.with_slow_path(
            |e, slow| {
                e.asm.allocate(dst, size, temp, slow);
                e.asm.initialize_header(dst, hub);
                e.zero_words(dst, OBJECT_FIELDS, size as i32, written);
            },
            move |e| e.allocate_slowly(dst, e.environment.stubs.new_instance, &[hub.into()]),
        );
    }

    pub(super) fn new_array(
        &mut self,
        dst: Reg,
        [size, end]: [Reg; 2],
        [hub, length]: [Arg; 2],
        filled: Option<Reg>,
        log_element_size: u8,
    ) {
        let (hub, length) = (self.arg(hub), self.arg(length));
        let small_size = match length {
            masm::Op::Imm(length) => Some(((length << log_element_size) + i64::from(ARRAY_ELEMENTS) + 7) & !7),
            _ => None,
        };
        self.with_slow_path(
            |e, slow| {
                if let Some(bytes) = small_size.filter(|bytes| (0..=UNROLLED_BYTES).contains(bytes)) {
                    e.asm.allocate(dst, bytes, end, slow);
                    e.zero_words(dst, ARRAY_ELEMENTS, bytes as i32, 0);
                } else {
                    e.asm.mov(D, size, length);
                    if log_element_size > 0 {
                        e.asm.shl(Q, size, i32::from(log_element_size));
                    }
                    e.asm.array_size(size);
                    e.asm.allocate(dst, size, end, slow);
                    e.zero_elements(dst, size, filled.map(|bytes| (bytes, end)));
                }
                e.asm.initialize_header(dst, hub);
                e.asm.mov(D, dst.at(ARRAY_LENGTH), length);
            },
            move |e| e.allocate_slowly(dst, e.environment.stubs.new_array, &[hub, length]),
        );
    }

    /// Zeroes an array of `size` bytes from its end, and perhaps its header too. Clobbers `size`. `filled` holds how
    /// many bytes of elements may be left as they are, and a temporary.
    fn zero_elements(&mut self, array: Reg, size: Reg, filled: Option<(Reg, Reg)>) {
        if !self.environment.cpu.modern {
            return self.asm.zero_object(array, size, XMM_TEMP);
        }
        let [again, done] = self.asm.labels();
        self.zero_float(XMM_TEMP);
        self.store_16_bytes(array.at(-16).indexed(size, 1), XMM_TEMP);
        let (mut first, mut least) = (array.at(ARRAY_ELEMENTS), masm::Op::Imm(32));
        if let Some((bytes, temp)) = filled {
            self.asm.lea(Q, temp, bytes.at(32));
            (first, least) = (first.indexed(bytes, 1), temp.into());
        }
        self.asm.cmp(Q, size, least);
        self.asm.jcc(Cond::BE, done);
        self.store_16_bytes(first, XMM_TEMP);
        self.asm.bind(again);
        self.asm.op2(Code::VEX_Vmovups_ymmm256_ymm, array.at(-32).indexed(size, 1), XMM_TEMP.y());
        self.asm.sub(Q, size, 32);
        self.asm.cmp(Q, size, least);
        self.asm.jcc(Cond::A, again);
        self.asm.bind(done);
    }

    /// Zeroes the 8-byte words of an object from `start` to `end`, except those whose halves are both `written`.
    fn zero_words(&mut self, object: Reg, start: i32, end: i32, written: u32) {
        let needs_zero = |offset: i32| offset < end && written.unbounded_shr(offset as u32 / 4) & 3 != 3;
        let (mut offset, mut has_zeros) = (start, false);
        while offset < end {
            if needs_zero(offset) && needs_zero(offset + 8) {
                if !std::mem::replace(&mut has_zeros, true) {
                    self.zero_float(XMM_TEMP);
                }
                self.store_16_bytes(object.at(offset), XMM_TEMP);
                offset += 8;
            } else if needs_zero(offset) {
                self.asm.mov(Q, object.at(offset), 0);
            }
            offset += 8;
        }
    }

    fn allocate_slowly(&mut self, dst: Reg, stub: usize, arguments: &[masm::Op]) {
        self.call_stub(stub, arguments);
        self.rethrow();
        self.asm.mov(Q, dst, STUB_RESULT);
    }

    fn call_stub(&mut self, stub: usize, arguments: &[masm::Op]) {
        arguments.iter().enumerate().for_each(|(index, &argument)| self.asm.stub_argument(index, argument));
        self.asm.call_address(stub);
        self.safepoint();
    }

    /// Leaves an exception from a stub to the interpreter, in a register that no state can be using.
    fn rethrow(&mut self) {
        let exit = self.exit_at(self.state(), Stop::Throw { exception: vector(XMM_SCRATCH), reason: None });
        self.load_float(true, XMM_SCRATCH, STUB_RESULT);
        self.asm.jcc(Cond::CARRY, exit);
    }

    pub(super) fn lock(&mut self, object: Reg, temps: [Reg; 2]) {
        self.with_slow_path(
            |e, slow| e.asm.lock_object(object, temps, slow),
            move |e| e.call_stub(e.environment.stubs.lock, &[object.into()]),
        );
    }

    pub(super) fn unlock(&mut self, object: Reg, temps: [Reg; 2]) {
        self.with_slow_path(
            |e, slow| e.asm.unlock_object(object, temps, slow),
            move |e| {
                e.asm.stub_argument(0, object);
                e.asm.call_address(e.environment.stubs.unlock);
            },
        );
    }

    pub(super) fn select_interface_method(&mut self, dst: Reg, hub: Reg, method: u32) {
        // SAFETY: the caller of `generate` keeps the graph's methods loaded.
        self.asm.select_interface(dst, hub, unsafe { MethodBlock::at(method) });
    }

    pub(super) fn poll(&mut self) {
        self.with_slow_path(
            |e, slow| e.asm.poll(slow),
            |e| {
                e.call_stub(e.environment.stubs.poll, &[]);
                e.rethrow();
            },
        );
    }

    pub(super) fn tick(&mut self, counter: u32, kind: TickKind) {
        let routine = *self.tick.get_or_insert_with(|| self.asm.label());
        self.with_slow_path(
            |e, slow| {
                e.asm.sub(D, Mem::absolute(counter as usize), 1);
                e.asm.jcc(Cond::S, slow);
            },
            move |e| {
                e.asm.stub_argument(0, i32::from(kind == TickKind::Loop));
                e.asm.call(routine);
                e.safepoint();
            },
        );
    }

    pub(super) fn shared_routines(&mut self) {
        if let Some(unwind) = self.unwind {
            self.asm.bind(unwind);
            self.asm.leave();
            self.asm.ret();
        }
        if let Some(tick) = self.tick {
            self.asm.bind(tick);
            self.asm.enter();
            self.asm.push(RAX);
            self.asm.mov(Q, RAX, self.environment.tick as usize);
            self.asm.jmp_address(self.environment.stubs.preserving);
        }
        if let Some(log_reference) = self.log_reference {
            self.asm.bind(log_reference);
            self.asm.keep_alive(RAX, RAX);
            self.asm.ret();
        }
        if let Some(profile_type) = self.profile_type {
            self.asm.bind(profile_type);
            self.record_type();
        }
    }
}
