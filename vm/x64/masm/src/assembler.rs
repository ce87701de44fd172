//! The code buffer: encoding of any instruction, labels, branches and placement.

mod encoding;
mod placement;

use iced_x86::{Code, Encoder, Instruction, MemoryOperand, Register};

use crate::{Cond, Mem, Operand, Reg, Size};
pub(crate) use encoding::Field;

/// A position in the code, which may be used before it is bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(u32);

const UNBOUND: u32 = u32::MAX;

#[derive(Clone, Copy)]
enum Fixup {
    Relative8(Label),
    /// A long `jmp` or, if `conditional`, `jcc`.
    Branch {
        label: Label,
        conditional: bool,
    },
    Call(Label),
    /// Not a field but room for [`Assembler::relax`], as [`Assembler::pad_when_relaxed`] describes it.
    Padding {
        alignment: u32,
        phase: u32,
        slack: u32,
    },
    /// Adds the label's address to the 32 bits in place.
    Absolute32(Label),
    External32(usize),
}

/// Assembles code whose address is chosen afterwards, in [`Assembler::finish`].
///
/// Backward branches take their shortest form. Forward branches are long unless the `_short` method is used or
/// [`Assembler::relax`] shortens them, which is the only thing that moves code. A malformed instruction is a bug in
/// the caller and panics.
pub struct Assembler {
    code: Vec<u8>,
    encoder: Encoder,
    labels: Vec<u32>,
    /// In the order of the code.
    fixups: Vec<(u32, Fixup)>,
}

impl Default for Assembler {
    fn default() -> Self {
        Self::new()
    }
}

impl Assembler {
    pub fn new() -> Self {
        Self::with_capacity(1024)
    }

    pub fn with_capacity(bytes: usize) -> Self {
        let (labels, fixups) = (Vec::with_capacity(bytes / 16), Vec::with_capacity(bytes / 16));
        Self { code: Vec::with_capacity(bytes), encoder: Encoder::new(64), labels, fixups }
    }

    /// The number of bytes emitted so far.
    #[inline]
    pub fn offset(&self) -> u32 {
        self.code.len() as u32
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(UNBOUND);
        Label(self.labels.len() as u32 - 1)
    }

    /// Several new labels: `let [slow, done] = a.labels();`
    pub fn labels<const N: usize>(&mut self) -> [Label; N] {
        std::array::from_fn(|_| self.label())
    }

    pub fn bind(&mut self, label: Label) {
        debug_assert!(self.label_offset(label).is_none(), "{label:?} is bound twice");
        self.labels[label.0 as usize] = self.offset();
    }

    /// A new label bound to the current position.
    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.bind(label);
        label
    }

    pub fn label_offset(&self, label: Label) -> Option<u32> {
        Some(self.labels[label.0 as usize]).filter(|&offset| offset != UNBOUND)
    }

    /// A new label bound to an earlier [`Assembler::offset`].
    pub fn label_at(&mut self, offset: u32) -> Label {
        self.labels.push(offset);
        Label(self.labels.len() as u32 - 1)
    }

    /// Emits any instruction.
    pub fn emit(&mut self, code: Code, operands: &[Operand]) {
        self.emit_masked(code, Register::None, operands);
    }

    /// As `emit`, under an AVX-512 mask register.
    pub fn emit_masked(&mut self, code: Code, mask: Register, operands: &[Operand]) {
        use Operand::{Imm as I, Mem as M, Reg as R};
        let imm = |value: i64| {
            assert!(value == i64::from(value as i32), "{code:?}: {value:#x} is not a 32-bit immediate");
            value as i32
        };
        let instruction = match *operands {
            [] => Ok(Instruction::with(code)),
            [R(a)] => Instruction::with1(code, a),
            [M(a)] => Instruction::with1(code, memory(a)),
            [I(a)] => Instruction::with1(code, imm(a)),
            [R(a), R(b)] => Instruction::with2(code, a, b),
            [R(a), M(b)] => Instruction::with2(code, a, memory(b)),
            [R(a), I(b)] => Instruction::with2(code, a, b),
            [M(a), R(b)] => Instruction::with2(code, memory(a), b),
            [M(a), I(b)] => Instruction::with2(code, memory(a), imm(b)),
            [R(a), R(b), R(c)] => Instruction::with3(code, a, b, c),
            [R(a), R(b), M(c)] => Instruction::with3(code, a, b, memory(c)),
            [R(a), R(b), I(c)] => Instruction::with3(code, a, b, imm(c)),
            [R(a), M(b), R(c)] => Instruction::with3(code, a, memory(b), c),
            [R(a), M(b), I(c)] => Instruction::with3(code, a, memory(b), imm(c)),
            [M(a), R(b), R(c)] => Instruction::with3(code, memory(a), b, c),
            [M(a), R(b), I(c)] => Instruction::with3(code, memory(a), b, imm(c)),
            [R(a), R(b), R(c), R(d)] => Instruction::with4(code, a, b, c, d),
            [R(a), R(b), R(c), I(d)] => Instruction::with4(code, a, b, c, imm(d)),
            [R(a), R(b), M(c), R(d)] => Instruction::with4(code, a, b, memory(c), d),
            [R(a), R(b), M(c), I(d)] => Instruction::with4(code, a, b, memory(c), imm(d)),
            _ => panic!("{code:?} takes no such operands: {operands:?}"),
        };
        let start = self.offset();
        self.encoder.set_buffer(std::mem::take(&mut self.code));
        let encoded = instruction.and_then(|mut instruction| {
            instruction.set_op_mask(mask);
            self.encoder.encode(&instruction, 0)
        });
        if let Err(error) = encoded {
            panic!("{code:?} {operands:?}: {error}");
        }
        self.code = self.encoder.take_buffer();
        for operand in operands {
            if let M(Mem { label: Some(label), .. }) = *operand {
                let field = start + self.encoder.get_constant_offsets().displacement_offset() as u32;
                self.fixups.push((field, Fixup::Absolute32(label)));
            }
        }
    }

    pub fn op0(&mut self, code: Code) {
        self.emit(code, &[]);
    }

    pub fn op1(&mut self, code: Code, a: impl Into<Operand>) {
        self.emit(code, &[a.into()]);
    }

    pub fn op2(&mut self, code: Code, a: impl Into<Operand>, b: impl Into<Operand>) {
        self.emit(code, &[a.into(), b.into()]);
    }

    pub fn op3(&mut self, code: Code, a: impl Into<Operand>, b: impl Into<Operand>, c: impl Into<Operand>) {
        self.emit(code, &[a.into(), b.into(), c.into()]);
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.code.extend_from_slice(bytes);
    }

    /// Emits the 32-bit address of a label as data, for jump tables.
    pub fn label_address(&mut self, label: Label) {
        self.field32(Fixup::Absolute32(label));
    }

    /// Pads with as few `nop`s as possible. The origin must be at least as aligned.
    pub fn align(&mut self, alignment: u32) {
        let length = self.offset().next_multiple_of(alignment) - self.offset();
        nops(length).for_each(|nop| self.bytes(nop));
    }

    /// As [`Assembler::align`], for code that will be relaxed.
    pub fn align_when_relaxed(&mut self, alignment: u32) {
        self.pad_when_relaxed(alignment, 0, 0);
    }

    /// Makes what follows start from `phase` to `phase + slack` bytes past a multiple of `alignment`.
    pub(crate) fn pad_when_relaxed(&mut self, alignment: u32, phase: u32, slack: u32) {
        self.fixups.push((self.offset(), Fixup::Padding { alignment, phase, slack }));
        nops(alignment - 1 - slack).for_each(|nop| self.bytes(nop));
    }

    pub fn jmp(&mut self, label: Label) {
        if self.is_near_behind(label) {
            return self.jmp_short(label);
        }
        self.bytes(&[0xe9]);
        self.field32(Fixup::Branch { label, conditional: false });
    }

    pub fn jcc(&mut self, cond: Cond, label: Label) {
        if self.is_near_behind(label) {
            return self.jcc_short(cond, label);
        }
        self.bytes(&[0x0f, 0x80 | cond as u8]);
        self.field32(Fixup::Branch { label, conditional: true });
    }

    /// A jump to a label at most 127 bytes ahead.
    pub fn jmp_short(&mut self, label: Label) {
        self.short_branch(0xeb, label);
    }

    /// A branch to a label at most 127 bytes ahead.
    pub fn jcc_short(&mut self, cond: Cond, label: Label) {
        self.short_branch(0x70 | cond as u8, label);
    }

    pub fn call(&mut self, label: Label) {
        self.bytes(&[0xe8]);
        self.field32(Fixup::Call(label));
    }

    /// Calls other generated code, which lies below 2 GB.
    pub fn call_address(&mut self, address: usize) {
        self.bytes(&[0xe8]);
        self.field32(Fixup::External32(address));
    }

    pub fn jmp_address(&mut self, address: usize) {
        self.bytes(&[0xe9]);
        self.field32(Fixup::External32(address));
    }

    pub fn jcc_address(&mut self, cond: Cond, address: usize) {
        self.bytes(&[0x0f, 0x80 | cond as u8]);
        self.field32(Fixup::External32(address));
    }

    /// Loads the address of a label. Keeps the flags.
    pub fn mov_label(&mut self, dst: Reg, label: Label) {
        self.encode_short(Size::D, 0xb8, dst);
        self.field32(Fixup::Absolute32(label));
    }

    fn is_near_behind(&self, label: Label) -> bool {
        self.label_offset(label).is_some_and(|target| self.offset() + 2 - target <= 128)
    }

    fn short_branch(&mut self, opcode: u8, label: Label) {
        self.fixups.push((self.offset() + 1, Fixup::Relative8(label)));
        self.bytes(&[opcode, 0]);
    }

    fn field32(&mut self, fixup: Fixup) {
        self.fixups.push((self.offset(), fixup));
        self.bytes(&[0; 4]);
    }
}

fn memory(mem: Mem) -> MemoryOperand {
    let register = |reg: Option<Reg>| reg.map_or(Register::None, Reg::q);
    // iced reads 1 as "the shortest that fits", and 8 as a full displacement under 64-bit addressing.
    let disp_size = if mem.label.is_some() || mem.base.is_none() { 8 } else { u32::from(mem.disp != 0) };
    let (base, index) = (register(mem.base), register(mem.index));
    MemoryOperand::new(base, index, mem.scale.into(), mem.disp.into(), disp_size, false, Register::None)
}

/// As few `nop`s as fill `length` bytes.
fn nops(length: u32) -> impl Iterator<Item = &'static [u8]> {
    const NOPS: [&[u8]; 9] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    let length = length as usize;
    (0..length).step_by(NOPS.len()).map(move |done| NOPS[NOPS.len().min(length - done) - 1])
}
