//! The runs of instructions that get one handler, chosen from what `javac` emits most.
//!
//! A handler is its operations' templates, one after another, so adding a run takes nothing but a line here. Only the
//! last operation may transfer control unconditionally.

use crate::ops::*;

pub const MAX_LENGTH: usize = 6;

#[derive(Clone, Copy, Debug)]
pub struct Sequence {
    ops: [u8; MAX_LENGTH],
    len: u8,
}

impl Sequence {
    const EMPTY: Sequence = Sequence { ops: [NOP; MAX_LENGTH], len: 0 };

    pub fn single(op: u8) -> Sequence {
        Sequence::EMPTY.then(op)
    }

    pub fn ops(&self) -> &[u8] {
        &self.ops[..self.len.into()]
    }

    fn then(mut self, op: u8) -> Sequence {
        self.ops[usize::from(self.len)] = op;
        self.len += 1;
        self
    }
}

/// One operation out of several.
type Choice = &'static [u8];

const LOAD: Choice = &[ILOAD];
const LOAD2: Choice = &[LLOAD];
const STORE: Choice = &[ISTORE];
const STORE2: Choice = &[LSTORE];
const VALUE: Choice = &[ILOAD, CONST];
const VALUE2: Choice = &[LLOAD, CONST2];
const FIELD: Choice = &[GET_INT, GET_REF];
const ANY_FIELD: Choice = &[GET_BYTE, GET_INT, GET_LONG, GET_REF];
const ELEMENT: Choice = &[IALOAD, LALOAD, AALOAD, BALOAD, CALOAD];
const SUM: Choice = &[IADD, ISUB];
const INT_OP: Choice = &[IADD, ISUB, IMUL, IAND, IOR, IXOR, ISHL, ISHR, IUSHR];
const WIDE_OP: Choice = &[LADD, LSUB, LMUL, LAND, LXOR, DADD, DSUB, DMUL, DDIV];
const IF: Choice = &[IFEQ, IFNE, IFLT, IFGE, IFGT, IFLE];
const IF_ZERO: Choice = &[IFEQ, IFNE];
const IF_NULL: Choice = &[IFNULL, IFNONNULL];
const IF_INT: Choice = &[IF_ICMPEQ, IF_ICMPNE, IF_ICMPLT, IF_ICMPGE, IF_ICMPGT, IF_ICMPLE];
const IF_SAME: Choice = &[IF_ACMPEQ, IF_ACMPNE];

/// Each line stands for every way to take one operation from each of its choices.
const FAMILIES: &[&[Choice]] = &[
    // Moves.
    &[LOAD, VALUE],
    &[LOAD, LOAD, VALUE],
    &[LOAD, &[LLOAD, DUP, ROOT]],
    &[VALUE, STORE],
    &[STORE, VALUE],
    &[STORE, LOAD, LOAD],
    &[&[DUP], STORE],
    &[&[ISTORE, CONST], &[GOTO]],
    &[&[IINC, ISTORE, POP], &[BACK_EDGE]],
    &[VALUE, &[RETURN]],
    &[&[CONST], &[RETURN_BOOLEAN]],
    // Arithmetic.
    &[VALUE, INT_OP],
    &[LOAD, &[CONST], INT_OP],
    &[LOAD, LOAD, SUM],
    &[SUM, STORE],
    &[LOAD, VALUE, SUM, STORE],
    &[LOAD, &[I2L]],
    &[VALUE2, WIDE_OP],
    &[&[CONST], &[LSHL, LUSHR]],
    &[LOAD2, LOAD2],
    &[&[LADD, DADD], STORE2],
    // Branches.
    &[LOAD, IF],
    &[LOAD, IF_NULL],
    &[VALUE, IF_INT],
    &[LOAD, VALUE, IF_INT],
    &[LOAD, IF_SAME],
    &[&[LCMP], IF],
    &[&[DUP], STORE, IF_NULL],
    &[LOAD, LOAD, &[ARRAYLENGTH], &[IF_ICMPGE]],
    &[LOAD, &[TEST_BY_DISPLAY], &[IFEQ]],
    // Fields.
    &[LOAD, ANY_FIELD],
    &[&[ROOT], ANY_FIELD],
    &[&[ROOT], &[GET_BYTE], IF_ZERO],
    &[LOAD, &[GET_BYTE, GET_INT], IF_ZERO],
    &[LOAD, &[GET_REF], IF_NULL],
    &[LOAD, FIELD, &[ILOAD, ISTORE]],
    &[LOAD, LOAD, FIELD],
    &[LOAD, &[GET_REF], &[GET_INT, GET_REF, ARRAYLENGTH]],
    &[LOAD, &[DUP], &[GET_INT]],
    &[LOAD, VALUE, &[PUT_INT, PUT_REF]],
    &[SUM, &[PUT_INT]],
    // Arrays and objects.
    &[LOAD, &[ARRAYLENGTH, CAST_BY_DISPLAY]],
    &[LOAD, ELEMENT],
    &[LOAD, LOAD, ELEMENT],
    &[LOAD, &[GET_REF], LOAD, ELEMENT],
    &[LOAD, &[IASTORE, BASTORE]],
    &[&[NEW_INLINE], &[DUP]],
    &[&[CAST_BY_DISPLAY], STORE],
];

pub fn sequences() -> Vec<Sequence> {
    fn expand(prefix: Sequence, choices: &[Choice], all: &mut Vec<Sequence>) {
        match choices {
            [] => all.push(prefix),
            [first, rest @ ..] => first.iter().for_each(|&op| expand(prefix.then(op), rest, all)),
        }
    }
    let mut all = Vec::new();
    FAMILIES.iter().for_each(|family| expand(Sequence::EMPTY, family, &mut all));
    all
}
