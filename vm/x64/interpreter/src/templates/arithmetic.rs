//! Arithmetic, conversions and comparisons. A float moves as its bits, and the upper half of its slot is rubbish.

use roya_abi::Fault;
use roya_masm::*;

use super::{Generator, Value};
use crate::ops::*;

/// The form of an instruction for floats, whose size is `D`, or for doubles.
fn pick(size: Size, float: Code, double: Code) -> Code {
    if size == Q { double } else { float }
}

fn compare_instruction(size: Size) -> Code {
    pick(size, Code::Ucomiss_xmm_xmmm32, Code::Ucomisd_xmm_xmmm64)
}

impl Generator<'_> {
    pub fn arithmetic(&mut self, op: u8) {
        // From `iadd` to `lxor`, every other opcode is for a type that takes two slots.
        let size = if op % 2 == IADD % 2 { D } else { Q };
        match op {
            IADD | LADD => self.binary(size, |a, left, right| a.add(size, left, right)),
            ISUB | LSUB => self.binary(size, |a, left, right| a.sub(size, left, right)),
            IMUL | LMUL => self.binary(size, |a, left, right| a.imul(size, left, right)),
            IAND | LAND => self.binary(size, |a, left, right| a.and(size, left, right)),
            IOR | LOR => self.binary(size, |a, left, right| a.or(size, left, right)),
            IXOR | LXOR => self.binary(size, |a, left, right| a.xor(size, left, right)),
            IDIV | LDIV => self.divide(size, RAX),
            IREM | LREM => self.divide(size, RDX),
            ISHL | LSHL => self.shift_by_count(size, Shift::Shl),
            ISHR | LSHR => self.shift_by_count(size, Shift::Sar),
            IUSHR | LUSHR => self.shift_by_count(size, Shift::Shr),
            INEG | LNEG => self.unary(size, size, |a, value| a.neg(size, value)),
            FNEG => self.unary(D, D, |a, value| a.xor(D, value, i32::MIN)),
            DNEG => self.unary(Q, Q, |a, value| a.op2(Code::Btc_rm64_imm8, value.q(), 63)),
            FADD | DADD => self.floating(size, pick(size, Code::Addss_xmm_xmmm32, Code::Addsd_xmm_xmmm64)),
            FSUB | DSUB => self.floating(size, pick(size, Code::Subss_xmm_xmmm32, Code::Subsd_xmm_xmmm64)),
            FMUL | DMUL => self.floating(size, pick(size, Code::Mulss_xmm_xmmm32, Code::Mulsd_xmm_xmmm64)),
            FDIV | DDIV => self.floating(size, pick(size, Code::Divss_xmm_xmmm32, Code::Divsd_xmm_xmmm64)),
            FREM => self.floating_remainder(D, roya_intrinsics::frem as *const ()),
            DREM => self.floating_remainder(Q, roya_intrinsics::drem as *const ()),

            I2L => self.unary(D, Q, |a, value| a.movsx(Q, value, D, value)),
            L2I => self.unary(Q, D, |_, _| {}),
            I2B => self.unary(D, D, |a, value| a.movsx(D, value, B, value)),
            I2C => self.unary(D, D, |a, value| a.movzx(value, W, value)),
            I2S => self.unary(D, D, |a, value| a.movsx(D, value, W, value)),
            I2F => self.integer_to_floating(D, D, Code::Cvtsi2ss_xmm_rm32),
            I2D => self.integer_to_floating(D, Q, Code::Cvtsi2sd_xmm_rm32),
            L2F => self.integer_to_floating(Q, D, Code::Cvtsi2ss_xmm_rm64),
            L2D => self.integer_to_floating(Q, Q, Code::Cvtsi2sd_xmm_rm64),
            F2I => self.floating_to_integer(D, D, Code::Cvttss2si_r32_xmmm32),
            F2L => self.floating_to_integer(D, Q, Code::Cvttss2si_r64_xmmm32),
            D2I => self.floating_to_integer(Q, D, Code::Cvttsd2si_r32_xmmm64),
            D2L => self.floating_to_integer(Q, Q, Code::Cvttsd2si_r64_xmmm64),
            F2D => self.change_precision(D, Q, Code::Cvtss2sd_xmm_xmmm32),
            D2F => self.change_precision(Q, D, Code::Cvtsd2ss_xmm_xmmm64),

            LCMP => self.compare_longs(),
            FCMPL | FCMPG => self.compare_floating(D, op == FCMPG),
            _ => self.compare_floating(Q, op == DCMPG),
        }
    }

    fn unary(&mut self, from: Size, to: Size, emit: impl FnOnce(&mut Assembler, Reg)) {
        let value = self.take_number(from);
        emit(self, value);
        self.give(to, Value::Reg(value));
    }

    pub fn take_pair(&mut self, size: Size) -> (Reg, Op) {
        let right = self.take(size);
        let left = self.take_number(size);
        (left, self.source(right))
    }

    fn binary(&mut self, size: Size, emit: impl FnOnce(&mut Assembler, Reg, Op)) {
        let (left, right) = self.take_pair(size);
        emit(self, left, right);
        self.give(size, Value::Reg(left));
    }

    fn shift_by_count(&mut self, size: Size, shift: Shift) {
        let count = self.take(D);
        let value = self.take_number(size);
        self.load(RCX, count);
        self.shift(shift, size, value.into(), RCX.into());
        self.give(size, Value::Reg(value));
    }

    fn divide(&mut self, size: Size, result: Reg) {
        let (divisor, dividend) = (self.take(size), self.take(size));
        self.spill();
        self.load(RCX, divisor);
        self.load(RAX, dividend);
        let (by_zero, done) = (self.fault(Fault::DivideByZero, None), self.label());
        // The one quotient that overflows would trap.
        let by_minus_one = self.defer(move |a| {
            a.neg(size, RAX);
            a.zero(RDX);
            a.jmp(done);
        });
        self.test(size, RCX, RCX);
        self.jcc(Cond::E, by_zero);
        self.cmp(size, RCX, -1);
        self.jcc(Cond::E, by_minus_one);
        self.op0(if size == Q { Code::Cqo } else { Code::Cdq });
        self.idiv(size, RCX);
        self.bind(done);
        self.mov(Q, RAX, result);
        self.give(size, Value::Reg(RAX));
    }

    fn take_vector(&mut self, size: Size) -> Xmm {
        let value = self.take(size);
        self.vector(value)
    }

    fn floating(&mut self, size: Size, code: Code) {
        let (right, left) = (self.take_vector(size), self.take_vector(size));
        self.op2(code, left, right);
        self.give(size, Value::Xmm(left));
    }

    fn floating_remainder(&mut self, size: Size, function: *const ()) {
        let (right, left) = (self.take_number(size), self.take_number(size));
        self.spill();
        self.op2(Code::Movq_xmm_rm64, XMM0, left.q());
        self.op2(Code::Movq_xmm_rm64, XMM1, right.q());
        self.call_leaf(function);
        self.give(size, Value::Xmm(XMM0));
    }

    fn integer_to_floating(&mut self, from: Size, to: Size, code: Code) {
        let (value, result) = (self.take_number(from), self.vector_temp());
        self.op2(Code::Xorps_xmm_xmmm128, result, result);
        self.op2(code, result, value.sized(from));
        self.give(to, Value::Xmm(result));
    }

    fn floating_to_integer(&mut self, from: Size, to: Size, code: Code) {
        let (value, zero, result, done) = (self.take_vector(from), self.vector_temp(), self.temp(), self.label());
        // The processor answers with the least integer for NaN and for both overflows.
        let indefinite = self.defer(move |a| {
            let nan = a.label();
            a.op2(Code::Xorps_xmm_xmmm128, zero, zero);
            a.op2(compare_instruction(from), value, zero);
            a.jcc_short(Cond::P, nan);
            a.jcc(Cond::B, done);
            a.not(to, result);
            a.jmp(done);
            a.bind(nan);
            a.zero(result);
            a.jmp(done);
        });
        self.op2(code, result.sized(to), value);
        self.cmp(to, result, 1);
        self.jcc(Cond::O, indefinite);
        self.bind(done);
        self.give(to, Value::Reg(result));
    }

    fn change_precision(&mut self, from: Size, to: Size, code: Code) {
        let value = self.take_vector(from);
        self.op2(code, value, value);
        self.give(to, Value::Xmm(value));
    }

    fn compare_longs(&mut self) {
        let (left, right) = self.take_pair(Q);
        self.cmp(Q, left, right);
        self.setcc(Cond::G, left);
        self.setcc(Cond::L, RCX);
        self.sub(B, left, RCX);
        self.movsx(D, left, B, left);
        self.give(D, Value::Reg(left));
    }

    fn compare_floating(&mut self, size: Size, nan_is_greater: bool) {
        let (right, left, result) = (self.take_vector(size), self.take_vector(size), self.temp());
        // An unordered comparison looks like "below".
        let (first, second) = if nan_is_greater { (right, left) } else { (left, right) };
        self.zero(result);
        self.op2(compare_instruction(size), first, second);
        self.setcc(Cond::A, result);
        self.sbb(D, result, 0);
        if nan_is_greater {
            self.neg(D, result);
        }
        self.give(D, Value::Reg(result));
    }
}
