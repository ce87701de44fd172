//! What each instruction does to the operand stack and to the local variables.

use std::ops::Range;

use crate::op::*;
use crate::{BasicType, Instruction, MethodDescriptor, Pool, Tag};

/// The operand and result types of an opcode whose types do not depend on the constant pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature {
    /// Deepest first.
    pub operands: &'static [BasicType],
    pub result: BasicType,
}

/// An instruction's effect on the operand stack, counted in slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackEffect {
    /// Pops slots and pushes one value, or none if it is `Void`. A return address counts as an `Int`.
    Value { pops: usize, push: BasicType },
    /// Pops slots and pushes copies of them, which `pushes` numbers from the deepest.
    Shuffle { pops: usize, pushes: &'static [u8] },
}

impl Signature {
    /// The signature of an [`Instruction::opcode`], unless it shuffles the stack or its operands tell its types.
    #[inline]
    pub const fn of(opcode: u8) -> Option<Self> {
        use BasicType::{Double as D, Float as F, Int as I, Long as J, Reference as A, Void as V};
        let (operands, result): (&[BasicType], _) = match opcode {
            NOP | IINC | GOTO | RET | RETURN => (&[], V),
            ACONST_NULL | ALOAD | NEW => (&[], A),
            ICONST_M1..=ICONST_5 | BIPUSH | SIPUSH | ILOAD | JSR => (&[], I),
            LCONST_0 | LCONST_1 | LLOAD => (&[], J),
            FCONST_0..=FCONST_2 | FLOAD => (&[], F),
            DCONST_0 | DCONST_1 | DLOAD => (&[], D),
            IALOAD | BALOAD | CALOAD | SALOAD => (&[A, I], I),
            LALOAD => (&[A, I], J),
            FALOAD => (&[A, I], F),
            DALOAD => (&[A, I], D),
            AALOAD => (&[A, I], A),
            ISTORE | IFEQ..=IFLE | TABLESWITCH | LOOKUPSWITCH | IRETURN => (&[I], V),
            LSTORE | LRETURN => (&[J], V),
            FSTORE | FRETURN => (&[F], V),
            DSTORE | DRETURN => (&[D], V),
            ASTORE | ARETURN | ATHROW | MONITORENTER | MONITOREXIT | IFNULL | IFNONNULL => (&[A], V),
            IASTORE | BASTORE | CASTORE | SASTORE => (&[A, I, I], V),
            LASTORE => (&[A, I, J], V),
            FASTORE => (&[A, I, F], V),
            DASTORE => (&[A, I, D], V),
            AASTORE => (&[A, I, A], V),
            IADD | ISUB | IMUL | IDIV | IREM | ISHL | ISHR | IUSHR | IAND | IOR | IXOR => (&[I, I], I),
            LADD | LSUB | LMUL | LDIV | LREM | LAND | LOR | LXOR => (&[J, J], J),
            FADD | FSUB | FMUL | FDIV | FREM => (&[F, F], F),
            DADD | DSUB | DMUL | DDIV | DREM => (&[D, D], D),
            LSHL | LSHR | LUSHR => (&[J, I], J),
            INEG | I2B | I2C | I2S => (&[I], I),
            LNEG => (&[J], J),
            FNEG => (&[F], F),
            DNEG => (&[D], D),
            I2L => (&[I], J),
            I2F => (&[I], F),
            I2D => (&[I], D),
            L2I => (&[J], I),
            L2F => (&[J], F),
            L2D => (&[J], D),
            F2I => (&[F], I),
            F2L => (&[F], J),
            F2D => (&[F], D),
            D2I => (&[D], I),
            D2L => (&[D], J),
            D2F => (&[D], F),
            LCMP => (&[J, J], I),
            FCMPL | FCMPG => (&[F, F], I),
            DCMPL | DCMPG => (&[D, D], I),
            IF_ICMPEQ..=IF_ICMPLE => (&[I, I], V),
            IF_ACMPEQ | IF_ACMPNE => (&[A, A], V),
            NEWARRAY | ANEWARRAY => (&[I], A),
            ARRAYLENGTH | INSTANCEOF => (&[A], I),
            CHECKCAST => (&[A], A),
            _ => return None,
        };
        Some(Self { operands, result })
    }
}

impl Pool<'_> {
    /// The type that `ldc` or `ldc2_w` of a loadable entry pushes.
    pub fn constant_type(&self, index: u16) -> BasicType {
        match self.tag(index) {
            Tag::Integer => BasicType::Int,
            Tag::Float => BasicType::Float,
            Tag::Long => BasicType::Long,
            Tag::Double => BasicType::Double,
            Tag::Dynamic => BasicType::of(self.descriptor(index)),
            _ => BasicType::Reference,
        }
    }
}

impl Instruction<'_> {
    #[inline]
    pub fn stack_effect(&self, pool: &Pool<'_>) -> StackEffect {
        let value = |pops, push| StackEffect::Value { pops, push };
        let shuffle = |pops, pushes| StackEffect::Shuffle { pops, pushes };
        let field = || BasicType::of(pool.descriptor(self.index));
        match self.opcode {
            POP => shuffle(1, &[]),
            POP2 => shuffle(2, &[]),
            DUP => shuffle(1, &[0, 0]),
            DUP_X1 => shuffle(2, &[1, 0, 1]),
            DUP_X2 => shuffle(3, &[2, 0, 1, 2]),
            DUP2 => shuffle(2, &[0, 1, 0, 1]),
            DUP2_X1 => shuffle(3, &[1, 2, 0, 1, 2]),
            DUP2_X2 => shuffle(4, &[2, 3, 0, 1, 2, 3]),
            SWAP => shuffle(2, &[1, 0]),
            LDC | LDC2_W => value(0, pool.constant_type(self.index)),
            GETSTATIC => value(0, field()),
            PUTSTATIC => value(field().slots(), BasicType::Void),
            GETFIELD => value(1, field()),
            PUTFIELD => value(1 + field().slots(), BasicType::Void),
            INVOKEVIRTUAL..=INVOKEDYNAMIC => {
                let (parameters, result) = MethodDescriptor(pool.descriptor(self.index)).shape();
                value(parameters + usize::from(!matches!(self.opcode, INVOKESTATIC | INVOKEDYNAMIC)), result.basic())
            }
            MULTIANEWARRAY => value(self.value as usize, BasicType::Reference),
            opcode => Signature::of(opcode).map_or(value(0, BasicType::Void), |signature| {
                value(signature.operands.iter().map(|operand| operand.slots()).sum(), signature.result)
            }),
        }
    }

    fn local_slots(&self, count: usize) -> Range<usize> {
        usize::from(self.index)..usize::from(self.index) + count
    }

    /// The local-variable slots that the instruction reads.
    #[inline]
    pub fn locals_read(&self) -> Range<usize> {
        self.local_slots(match self.opcode {
            ILOAD | FLOAD | ALOAD | IINC | RET => 1,
            LLOAD | DLOAD => 2,
            _ => 0,
        })
    }

    /// The local-variable slots that the instruction writes.
    #[inline]
    pub fn locals_written(&self) -> Range<usize> {
        self.local_slots(match self.opcode {
            ISTORE | FSTORE | ASTORE | IINC => 1,
            LSTORE | DSTORE => 2,
            _ => 0,
        })
    }
}
