//! The instructions, and in full those that only compute.

use roya_classfile::Instruction;
use roya_classfile::op::*;

use super::Parser;
use super::analysis::LOCAL_TYPES;
use crate::build::{Flow, Test};
use crate::host::Helper;
use crate::ir::*;

/// The elements of the `iaload`..`saload` family. A `boolean[]` is accessed as a `byte[]`.
const ELEMENTS: [Kind; 8] =
    [Kind::Int, Kind::Long, Kind::Float, Kind::Double, Kind::Ref, Kind::Byte, Kind::Char, Kind::Short];

impl Parser<'_> {
    /// Parses one instruction. `is_threaded` says that it is being parsed for one of several edges that meet there.
    pub(super) fn instruction(&mut self, instruction: &Instruction, is_threaded: bool) -> Flow {
        let Instruction { opcode, index, value: operand, .. } = *instruction;
        let nth = |first: u8| usize::from(opcode - first);
        let local = usize::from(index);
        let result = match opcode {
            NOP => Value::NONE,
            ACONST_NULL => self.b.null(),
            ICONST_M1..=ICONST_5 | BIPUSH | SIPUSH => self.b.int(operand),
            LCONST_0 | LCONST_1 => self.b.long(operand.into()),
            FCONST_0..=FCONST_2 => self.b.bits(Type::Float, (operand as f32).to_bits().into()),
            DCONST_0 | DCONST_1 => self.b.bits(Type::Double, f64::from(operand).to_bits() as i64),
            LDC | LDC2_W => {
                let constant = self.resolved(self.host.resolve_constant(self.scope.method, index))?;
                self.b.constant(constant)
            }
            ILOAD..=ALOAD => self.local(local)?,
            ISTORE..=ASTORE => {
                let ty = LOCAL_TYPES[nth(ISTORE)];
                let slots = [self.pop_typed(ty), Value::NONE];
                self.scope.frame.row[local..local + ty.slots()].copy_from_slice(&slots[..ty.slots()]);
                Value::NONE
            }
            IINC => {
                let value = self.local(local)?;
                self.scope.frame.row[local] = self.b.binary_with(Binary::Add, value, operand.into());
                Value::NONE
            }
            IALOAD..=SALOAD => self.load_element(ELEMENTS[nth(IALOAD)])?,
            IASTORE..=SASTORE => return self.store_element(ELEMENTS[nth(IASTORE)]),
            POP..=SWAP => {
                self.shuffle(opcode);
                Value::NONE
            }
            IADD..=DREM => {
                let op = [Binary::Add, Binary::Sub, Binary::Mul, Binary::Div, Binary::Rem][nth(IADD) / 4];
                self.arithmetic(op, LOCAL_TYPES[nth(IADD) % 4])?
            }
            INEG..=DNEG => self.unary(Unary::Neg, LOCAL_TYPES[nth(INEG)], LOCAL_TYPES[nth(INEG)]),
            ISHL..=LUSHR => {
                let (count, value) = (self.pop(), self.pop_typed(LOCAL_TYPES[nth(ISHL) % 2]));
                self.b.binary([Binary::Shl, Binary::Shr, Binary::Ushr][nth(ISHL) / 2], value, count)
            }
            IAND..=LXOR => {
                self.arithmetic([Binary::And, Binary::Or, Binary::Xor][nth(IAND) / 2], LOCAL_TYPES[nth(IAND) % 2])?
            }
            I2L..=D2F => {
                // Each of the four types converts to the three others, in order.
                let (from, to) = (nth(I2L) / 3, nth(I2L) % 3);
                self.unary(Unary::Convert, LOCAL_TYPES[from], LOCAL_TYPES[to + usize::from(to >= from)])
            }
            I2B..=I2S => self.unary([Unary::ToByte, Unary::ToChar, Unary::ToShort][nth(I2B)], Type::Int, Type::Int),
            LCMP..=DCMPG => {
                let ty = LOCAL_TYPES[nth(LCMP).div_ceil(2) + 1];
                let (b, a) = (self.pop_typed(ty), self.pop_typed(ty));
                self.b.compare(a, b, if matches!(opcode, FCMPG | DCMPG) { 1 } else { -1 })
            }
            IFEQ..=IF_ACMPNE | IFNULL | IFNONNULL => return Err(self.conditional(instruction, is_threaded)),
            GOTO => return Err(self.jump(instruction.target(), self.scope.frame.clone())),
            JSR => return Err(self.call_subroutine(instruction.target())),
            RET => {
                let address = self.local(local)?;
                return Err(self.leave_subroutine(address));
            }
            TABLESWITCH | LOOKUPSWITCH => return Err(self.switch(instruction, is_threaded)),
            IRETURN..=ARETURN => {
                let value = self.pop_typed(LOCAL_TYPES[nth(IRETURN)]);
                return Err(self.leave_method(value));
            }
            RETURN => return Err(self.leave_method(Value::NONE)),
            GETSTATIC..=PUTFIELD => self.access_field(opcode, index)?,
            INVOKEVIRTUAL..=INVOKEDYNAMIC => return self.invoke(opcode, index),
            NEW => {
                let class = self.class_operand(index)?;
                self.ensure_initialized(class);
                self.new_instruction(class)
            }
            NEWARRAY | ANEWARRAY => self.new_array_instruction(instruction)?,
            MULTIANEWARRAY => self.new_multi_array(index, operand as usize)?,
            ARRAYLENGTH => {
                let array = self.pop_non_null()?;
                self.b.array_length(array)
            }
            ATHROW => {
                let exception = self.pop_non_null()?;
                return Err(self.throw(exception));
            }
            CHECKCAST => self.check_cast(index)?,
            INSTANCEOF => return self.instance_of(index),
            MONITORENTER => {
                let object = self.pop_non_null()?;
                self.lock(object, instruction.next);
                Value::NONE
            }
            MONITOREXIT => return self.monitor_exit(),
            _ => return Err(self.deoptimize(Reason::Unresolved)),
        };
        self.push(result);
        Ok(())
    }

    fn local(&mut self, local: usize) -> Flow<Value> {
        let value = self.scope.frame.row[local];
        if value == Value::NONE {
            self.give_up("it reads a local that has no value");
            return Err(crate::build::Ended);
        }
        Ok(value)
    }

    fn shuffle(&mut self, opcode: u8) {
        let row = &mut self.scope.frame.row;
        let top = row.len();
        match opcode {
            POP | POP2 => row.truncate(top - 1 - usize::from(opcode - POP)),
            SWAP => row.swap(top - 1, top - 2),
            _ => {
                let (copied, skipped) = (usize::from(opcode - DUP) / 3 + 1, usize::from(opcode - DUP) % 3);
                let copies = [row[top - copied], row[top - 1]];
                row.insert_from_slice(top - copied - skipped, &copies[..copied]);
            }
        }
        self.scope.top = row.len();
    }

    fn unary(&mut self, op: Unary, from: Type, to: Type) -> Value {
        let value = self.pop_typed(from);
        self.b.unary(op, to, value)
    }

    fn arithmetic(&mut self, op: Binary, ty: Type) -> Flow<Value> {
        let (b, a) = (self.pop_typed(ty), self.pop_typed(ty));
        if op == Binary::Rem && ty.is_float() {
            let helper = if ty == Type::Float { Helper::FloatRemainder } else { Helper::DoubleRemainder };
            return Ok(self.b.leaf(self.host.helper(helper), LeafEffect::Pure, ty, &[a, b]));
        }
        if matches!(op, Binary::Div | Binary::Rem) && !ty.is_float() {
            let is_not_zero = Test(Cond::Ne, b, self.b.bits(ty, 0));
            self.check(is_not_zero, Runtime::ArithmeticException, &[])?;
        }
        Ok(self.b.binary(op, a, b))
    }

    fn monitor_exit(&mut self) -> Flow {
        let object = self.pop();
        let own = usize::from(self.scope.flags().is_synchronized());
        let Some(&locked) = self.scope.frame.lock_values()[own..].last() else {
            return Err(self.deoptimize(Reason::Unresolved));
        };
        self.guard(Test(Cond::Eq, object, locked), Reason::Unresolved)?;
        self.b.emit(Op::MonitorExit, Type::Void, &[locked], None);
        self.scope.frame.pop_lock();
        self.scope.top -= 1;
        Ok(())
    }
}
