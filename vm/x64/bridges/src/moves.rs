//! Moving arguments and results between the two conventions.

use roya_classfile::BasicType;
use roya_masm::layout::extra_arg;
use roya_masm::*;

/// The registers of a C call's integer arguments.
pub(crate) const C_ARGS: [Reg; 6] = [RDI, RSI, RDX, RCX, R8, R9];
const C_FLOAT_ARGS: u8 = 8;

/// Where a C call has one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Integer(Reg),
    Float(Xmm),
    /// The offset among the stacked arguments.
    Stack(i32),
}

pub(crate) fn is_float(basic: BasicType) -> bool {
    matches!(basic, BasicType::Float | BasicType::Double)
}

/// Gives each scalar argument of a C call, in order, its place.
#[derive(Default)]
pub(crate) struct Placement {
    integers: usize,
    floats: u8,
    stack_bytes: i32,
}

impl Placement {
    pub fn next(&mut self, basic: BasicType) -> Place {
        if is_float(basic) && self.floats < C_FLOAT_ARGS {
            self.floats += 1;
            Place::Float(Xmm(self.floats - 1))
        } else if !is_float(basic) && self.integers < C_ARGS.len() {
            self.integers += 1;
            Place::Integer(C_ARGS[self.integers - 1])
        } else {
            self.stack_bytes += 8;
            Place::Stack(self.stack_bytes - 8)
        }
    }
}

/// Where a Java call has an argument slot.
pub(crate) fn java_argument(slot: usize) -> Op {
    JAVA_ARGS.get(slot).map_or(extra_arg(slot).into(), |&reg| reg.into())
}

/// Each type with its slot.
pub(crate) fn with_slots(types: &[BasicType]) -> impl Iterator<Item = (usize, BasicType)> {
    types.iter().scan(0, |next, &basic| Some((std::mem::replace(next, *next + basic.slots()), basic)))
}

/// Copies a word, through `rax` if both sides are in memory.
pub(crate) fn store(a: &mut Assembler, place: Mem, value: Op) {
    if let Op::Mem(_) = value {
        a.mov(Q, RAX, value);
        a.mov(Q, place, RAX);
    } else {
        a.mov(Q, place, value);
    }
}

/// How an argument of a C call is made.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    Word(Op),
    Address(Mem),
    /// That address plus a tag, or null if the word there is null.
    Handle(Mem, i32),
}

impl Source {
    fn load(self, a: &mut Assembler, reg: Reg) {
        match self {
            Source::Word(word) => a.mov(Q, reg, word),
            Source::Address(address) => a.lea(Q, reg, address),
            Source::Handle(slot, tag) => {
                a.cmp(Q, slot, 0);
                a.lea(Q, reg, slot.offset(tag));
                a.cmov(Cond::E, Q, reg, slot);
            }
        }
    }

    fn reads(self, reg: Reg) -> bool {
        matches!(self, Source::Word(Op::Reg(own)) if own == reg)
    }
}

/// The room that these arguments need on the stack.
pub(crate) fn stack_bytes(moves: &[(Source, Place)]) -> i32 {
    moves.iter().map(|&(_, place)| if let Place::Stack(offset) = place { offset + 8 } else { 0 }).max().unwrap_or(0)
}

/// Makes all the moves as if at once. No source is `rax`.
pub(crate) fn pass_arguments(a: &mut Assembler, moves: &[(Source, Place)]) {
    let mut pending = Vec::new();
    for &(source, place) in moves {
        match (source, place) {
            (_, Place::Integer(reg)) => pending.push((source, reg)),
            (Source::Word(Op::Mem(word)), Place::Float(xmm)) => a.op2(Code::Movq_xmm_xmmm64, xmm, word),
            (Source::Word(Op::Reg(reg)), Place::Float(xmm)) => a.op2(Code::Movq_xmm_rm64, xmm, reg.q()),
            (_, Place::Float(_)) => unreachable!("only numbers go in vector registers"),
            (_, Place::Stack(offset)) => {
                source.load(a, RAX);
                a.mov(Q, RSP.at(offset), RAX);
            }
        }
    }
    while !pending.is_empty() {
        let is_ready =
            |&(own, reg): &(Source, Reg)| own.reads(reg) || !pending.iter().any(|(other, _)| other.reads(reg));
        let ready = pending.iter().position(is_ready).expect("both conventions fill registers in order, so no cycle");
        let (source, reg) = pending.swap_remove(ready);
        source.load(a, reg);
    }
}

/// Puts into `rax` the Java form of a value that C has left at `place`, with nothing defined above its own bits.
/// Stacked arguments start at `stack`.
pub(crate) fn receive(a: &mut Assembler, basic: BasicType, place: Place, stack: Mem) {
    let word: Op = match place {
        Place::Integer(reg) => reg.into(),
        Place::Stack(offset) => stack.offset(offset).into(),
        Place::Float(xmm) if basic == BasicType::Float => return a.op2(Code::Movd_rm32_xmm, RAX.d(), xmm),
        Place::Float(xmm) => return a.op2(Code::Movq_rm64_xmm, RAX.q(), xmm),
    };
    match basic {
        BasicType::Void => {}
        BasicType::Boolean => {
            a.cmp(B, word, 0);
            a.setcc(Cond::NE, RAX);
            a.movzx(RAX, B, RAX);
        }
        BasicType::Byte => a.movsx(D, RAX, B, word),
        BasicType::Char => a.movzx(RAX, W, word),
        BasicType::Short => a.movsx(D, RAX, W, word),
        BasicType::Int | BasicType::Float => a.mov(D, RAX, word),
        BasicType::Long | BasicType::Double | BasicType::Reference => a.mov(Q, RAX, word),
    }
}

/// The same for a C function's result.
pub(crate) fn receive_result(a: &mut Assembler, basic: BasicType) {
    receive(a, basic, if is_float(basic) { Place::Float(XMM0) } else { Place::Integer(RAX) }, RSP.at(0));
}

pub(crate) fn load_registers(a: &mut Assembler, words: impl Iterator<Item = (Place, Mem)>) {
    pass_arguments(a, &words.map(|(place, word)| (Source::Word(word.into()), place)).collect::<Vec<_>>());
}

pub(crate) fn store_registers(a: &mut Assembler, words: impl Iterator<Item = (Place, Mem)>) {
    for (place, word) in words {
        match place {
            Place::Integer(reg) => a.mov(Q, word, reg),
            Place::Float(xmm) => a.op2(Code::Movq_xmmm64_xmm, word, xmm),
            Place::Stack(_) => unreachable!("{place:?} is not a register"),
        }
    }
}
