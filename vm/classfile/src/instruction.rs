//! Bytecode decoding.

use crate::bytes::{u8_at, u16_at, u32_at};
use crate::op::{self, *};

/// A decoded instruction, with its short and wide forms folded into one.
///
/// `iload_1` and `wide iload` become `ILOAD` (and likewise every load and store), `ldc_w` becomes `LDC`, `goto_w`
/// `GOTO` and `jsr_w` `JSR`. The `iconst`s, `bipush` and `sipush` keep their opcodes, and all set `value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction<'a> {
    pub bci: u32,
    /// The following instruction's bci.
    pub next: u32,
    pub opcode: u8,
    /// The local variable or the pool entry.
    pub index: u16,
    /// An integer constant, the value of an `lconst`, `fconst` or `dconst`, `iinc`'s increment, a branch offset,
    /// `newarray`'s type, `multianewarray`'s dimensions or `invokeinterface`'s count.
    pub value: i32,
    bytecode: &'a [u8],
}

impl<'a> Instruction<'a> {
    /// Decodes the instruction at `bci`, unless it is illegal or does not fit in the code.
    #[inline(always)]
    pub fn at(bytecode: &'a [u8], bci: u32) -> Option<Self> {
        let at = bci as usize;
        let raw = *bytecode.get(at)?;
        let byte = |offset| u8_at(bytecode, at + offset);
        let short = |offset| u16_at(bytecode, at + offset);
        let mut length = op::fixed_length(raw);
        let (opcode, index, value) = match raw {
            ICONST_M1..=ICONST_5 => (raw, 0, i32::from(raw) - i32::from(ICONST_0)),
            LCONST_1 | FCONST_1 | DCONST_1 => (raw, 0, 1),
            FCONST_2 => (raw, 0, 2),
            BIPUSH => (raw, 0, (byte(1) as i8).into()),
            SIPUSH | IFEQ..=JSR | IFNULL | IFNONNULL => (raw, 0, (short(1) as i16).into()),
            LDC | ILOAD..=ALOAD | ISTORE..=ASTORE | RET => (raw, byte(1).into(), 0),
            LDC_W => (LDC, short(1), 0),
            ILOAD_0..=ALOAD_3 => (ILOAD + (raw - ILOAD_0) / 4, ((raw - ILOAD_0) % 4).into(), 0),
            ISTORE_0..=ASTORE_3 => (ISTORE + (raw - ISTORE_0) / 4, ((raw - ISTORE_0) % 4).into(), 0),
            IINC => (raw, byte(1).into(), (byte(2) as i8).into()),
            LDC2_W | GETSTATIC..=INVOKESTATIC | INVOKEDYNAMIC | NEW | ANEWARRAY | CHECKCAST | INSTANCEOF => {
                (raw, short(1), 0)
            }
            INVOKEINTERFACE | MULTIANEWARRAY => (raw, short(1), byte(3).into()),
            NEWARRAY => (raw, 0, byte(1).into()),
            GOTO_W | JSR_W => (raw - GOTO_W + GOTO, 0, u32_at(bytecode, at + 1) as i32),
            TABLESWITCH | LOOKUPSWITCH => {
                length = Switch { bytecode, bci }.end()? - at;
                (raw, 0, 0)
            }
            WIDE => {
                let (wide_length, value) = match byte(1) {
                    ILOAD..=ALOAD | ISTORE..=ASTORE | RET => (4, 0),
                    IINC => (6, (short(4) as i16).into()),
                    _ => return None,
                };
                length = wide_length;
                (byte(1), short(2), value)
            }
            _ => (raw, 0, 0),
        };
        (length != 0 && at + length <= bytecode.len()).then_some(Self {
            bci,
            next: (at + length) as u32,
            opcode,
            index,
            value,
            bytecode,
        })
    }

    /// The first byte, before any folding.
    pub fn raw_opcode(&self) -> u8 {
        u8_at(self.bytecode, self.bci as usize)
    }

    /// Whether this is a conditional branch, `goto` or `jsr`, and so has a [`Self::target`].
    #[inline]
    pub fn is_branch(&self) -> bool {
        matches!(self.opcode, IFEQ..=JSR | IFNULL | IFNONNULL)
    }

    #[inline]
    pub fn target(&self) -> u32 {
        self.bci.wrapping_add_signed(self.value)
    }

    /// The operands of a `tableswitch` or `lookupswitch`.
    #[inline]
    pub fn switch(&self) -> Option<Switch<'a>> {
        matches!(self.opcode, TABLESWITCH | LOOKUPSWITCH).then_some(Switch { bytecode: self.bytecode, bci: self.bci })
    }

    /// Whether the next instruction may run right after this one. After `jsr` it does not.
    #[inline]
    pub fn falls_through(&self) -> bool {
        !matches!(self.opcode, GOTO..=RETURN | ATHROW)
    }

    /// Calls `visit` with each bci that a branch or switch names.
    #[inline]
    pub fn for_each_target(&self, mut visit: impl FnMut(u32)) {
        if self.is_branch() {
            visit(self.target());
        } else if let Some(switch) = self.switch() {
            visit(switch.default_target());
            switch.cases().for_each(|(_, target)| visit(target));
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Switch<'a> {
    bytecode: &'a [u8],
    bci: u32,
}

impl<'a> Switch<'a> {
    fn operands(&self) -> usize {
        (self.bci as usize + 4) & !3
    }

    fn word(&self, position: usize) -> i32 {
        u32_at(self.bytecode, self.operands() + 4 * position) as i32
    }

    pub fn is_table(&self) -> bool {
        u8_at(self.bytecode, self.bci as usize) == TABLESWITCH
    }

    fn case_count(&self) -> Option<usize> {
        if self.is_table() {
            Some(usize::try_from(i64::from(self.word(2)) - i64::from(self.word(1))).ok()? + 1)
        } else {
            usize::try_from(self.word(1)).ok()
        }
    }

    fn end(&self) -> Option<usize> {
        let count = self.case_count()?;
        Some(self.operands() + if self.is_table() { 12 + 4 * count } else { 8 + 8 * count })
    }

    /// The bytes that align the operands.
    pub fn padding(&self) -> &'a [u8] {
        &self.bytecode[self.bci as usize + 1..self.operands()]
    }

    pub fn default_target(&self) -> u32 {
        self.bci.wrapping_add_signed(self.word(0))
    }

    /// Each key with its target, in ascending order of keys if the code is verified.
    pub fn cases(&self) -> impl ExactSizeIterator<Item = (i32, u32)> + Clone + use<'a> {
        let this = *self;
        (0..self.case_count().unwrap_or(0)).map(move |case| {
            let (key, offset) = if this.is_table() {
                (this.word(1) + case as i32, this.word(3 + case))
            } else {
                (this.word(2 + 2 * case), this.word(3 + 2 * case))
            };
            (key, this.bci.wrapping_add_signed(offset))
        })
    }
}

/// Decodes instructions in order, up to the end of the code or the first that is malformed.
#[derive(Clone, Debug)]
pub struct Instructions<'a> {
    bytecode: &'a [u8],
    bci: u32,
}

impl<'a> Instructions<'a> {
    pub fn new(bytecode: &'a [u8]) -> Self {
        Self { bytecode, bci: 0 }
    }

    /// The instructions that start in `start..end`, where `end` is an instruction boundary.
    pub fn between(bytecode: &'a [u8], start: u32, end: u32) -> Self {
        Self { bytecode: &bytecode[..bytecode.len().min(end as usize)], bci: start }
    }

    /// Where the next instruction starts, or where decoding stopped.
    pub fn bci(&self) -> u32 {
        self.bci
    }
}

impl<'a> Iterator for Instructions<'a> {
    type Item = Instruction<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Instruction<'a>> {
        let instruction = Instruction::at(self.bytecode, self.bci)?;
        self.bci = instruction.next;
        Some(instruction)
    }
}
