//! The runs of instructions that get one handler, chosen from the runs that `javac`'s output executes most.
//!
//! A handler is its operations' templates, one after another, so adding a run takes nothing but a line here. A run goes
//! on after a branch that is not taken. Only its last instruction may be a jump, a return or a call.

use std::sync::LazyLock;

use roya_abi::Dispatch::{self, Direct, Interface, Static, Virtual};

use crate::ops::*;

pub const MAX_LENGTH: usize = 6;

/// Instructions, by the handlers that they have alone.
#[derive(Clone, Copy, Debug)]
pub struct Sequence {
    parts: [Handler; MAX_LENGTH],
    len: u8,
}

impl Sequence {
    const EMPTY: Sequence = Sequence { parts: [0; MAX_LENGTH], len: 0 };

    pub fn single(handler: Handler) -> Sequence {
        Sequence::EMPTY.then(handler)
    }

    pub fn parts(&self) -> &[Handler] {
        &self.parts[..self.len.into()]
    }

    fn then(mut self, handler: Handler) -> Sequence {
        self.parts[usize::from(self.len)] = handler;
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
const BIT_OP: Choice = &[IAND, ISHL, ISHR, IUSHR];
const WIDE_OP: Choice = &[LADD, LMUL, LAND, DADD, DMUL];
const IF: Choice = &[IFEQ, IFNE, IFLT, IFGE, IFGT, IFLE];
const IF_ZERO: Choice = &[IFEQ, IFNE];
const IF_NULL: Choice = &[IFNULL, IFNONNULL];
const IF_INT: Choice = &[IF_ICMPEQ, IF_ICMPNE, IF_ICMPLT, IF_ICMPGE, IF_ICMPGT, IF_ICMPLE];
const LOOP_EXIT: Choice = &[IF_ICMPGE];
const IF_SAME: Choice = &[IF_ACMPEQ, IF_ACMPNE];

/// Each line stands for every way to take one operation from each of its choices.
const FAMILIES: &[&[Choice]] = &[
    // Moves.
    &[LOAD, VALUE],
    &[&[CONST], LOAD],
    &[LOAD, LOAD, &[ILOAD, CONST, IINC]],
    &[LOAD, LOAD, LOAD, LOAD],
    &[LOAD, &[LLOAD, DUP, ROOT]],
    &[VALUE, STORE],
    &[STORE, VALUE],
    &[STORE, LOAD, LOAD],
    &[&[DUP], STORE],
    &[&[ISTORE, CONST, ILOAD], &[GOTO]],
    &[&[IINC, ISTORE, POP], &[BACK_EDGE]],
    &[&[IINC, ISTORE, IASTORE, BASTORE], &[IINC], &[BACK_EDGE]],
    &[&[ILOAD, CONST, I2B, I2C, IADD, CAST_BY_DISPLAY], &[RETURN]],
    &[&[ILOAD, I2C], &[I2B, I2C], &[RETURN]],
    &[&[CONST], &[RETURN_BOOLEAN]],
    // Arithmetic.
    &[&[CONST], INT_OP],
    &[LOAD, &[IADD, ISUB, IMUL, IAND, IOR]],
    &[LOAD, &[CONST], SUM],
    &[LOAD, &[CONST], BIT_OP],
    &[LOAD, LOAD, SUM],
    &[LOAD, LOAD, &[CONST], SUM],
    &[SUM, STORE],
    &[LOAD, VALUE, SUM, STORE],
    &[LOAD, &[I2L, I2B]],
    &[VALUE2, WIDE_OP],
    &[&[CONST], &[LSHL, LUSHR]],
    &[LOAD2, LOAD2],
    &[STORE2, LOAD2],
    &[&[LADD, DADD], &[LSTORE, LASTORE]],
    &[&[DMUL], &[DADD, DSUB]],
    &[&[LALOAD], &[DADD, DMUL]],
    &[LOAD, LOAD, &[LALOAD], &[DMUL]],
    // Branches.
    &[LOAD, IF],
    &[LOAD, IF_NULL],
    &[VALUE, IF_INT],
    &[LOAD, VALUE, IF_INT],
    &[LOAD, IF_SAME],
    &[LOAD, LOAD, IF_SAME],
    &[&[LCMP], IF],
    &[&[DUP], STORE, IF_NULL],
    &[STORE, LOAD, &[IFEQ, IFNE, IFLT, IFGE, IFNULL, IFNONNULL]],
    &[&[CONST], &[IAND], IF_ZERO],
    &[LOAD, &[TEST_BY_DISPLAY], &[IFEQ]],
    &[LOAD, &[IFLT], LOAD, LOAD],
    &[LOAD, LOAD, LOOP_EXIT, LOAD, LOAD],
    &[LOAD, LOAD, LOOP_EXIT, LOAD, LOAD, &[IALOAD, AALOAD, BALOAD]],
    &[LOAD, LOAD, &[ARRAYLENGTH], LOOP_EXIT],
    &[LOAD, LOAD, &[ARRAYLENGTH], LOOP_EXIT, LOAD, LOAD],
    &[LOAD, LOAD, &[GET_INT], &[IF_ICMPLT, IF_ICMPGE, IF_ICMPNE]],
    &[&[ARRAYLENGTH], &[IF_ICMPLT, IF_ICMPGE]],
    // Fields.
    &[LOAD, ANY_FIELD],
    &[&[ROOT], ANY_FIELD],
    &[&[ROOT], &[GET_REF], LOAD],
    &[LOAD, &[ROOT], &[GET_REF]],
    &[&[ROOT], &[GET_BYTE], IF_ZERO],
    &[&[ROOT], &[GET_BYTE], &[IFEQ], LOAD, &[GET_BYTE]],
    &[LOAD, &[GET_BYTE, GET_INT], IF_ZERO],
    &[LOAD, &[GET_REF], IF_NULL],
    &[LOAD, FIELD, &[ILOAD, ISTORE, CONST]],
    &[LOAD, LOAD, FIELD],
    &[LOAD, &[GET_REF], &[GET_INT, GET_REF, ARRAYLENGTH]],
    &[LOAD, &[GET_REF], LOAD, FIELD],
    &[LOAD, &[GET_REF], &[DUP], STORE, IF_NULL],
    &[LOAD, &[DUP], &[GET_INT, GET_LONG]],
    &[LOAD, VALUE, &[PUT_INT, PUT_REF]],
    &[LOAD, LOAD, &[PUT_INT, PUT_REF], &[RETURN]],
    &[SUM, &[PUT_INT]],
    &[&[CONST], SUM, &[PUT_INT]],
    // Arrays and objects.
    &[LOAD, &[ARRAYLENGTH, CAST_BY_DISPLAY]],
    &[LOAD, ELEMENT],
    &[&[DUP2], &[IALOAD, LALOAD]],
    &[LOAD, LOAD, ELEMENT],
    &[LOAD, LOAD, &[BALOAD], &[CONST], &[IAND]],
    &[LOAD, &[GET_REF], LOAD, ELEMENT],
    &[LOAD, &[IASTORE, BASTORE]],
    &[&[I2B], &[BASTORE]],
    &[&[NEW_INLINE], &[DUP]],
    &[&[CAST_BY_DISPLAY], STORE],
];

/// The kinds of dispatch, the argument slots and the result slots of a call.
type Calls = (&'static [Dispatch], u8, &'static [u8]);

const ANY_DISPATCH: &[Dispatch] = &[Static, Direct, Virtual, Interface];
const ON_OBJECT: &[Dispatch] = &[Direct, Virtual, Interface];

/// Runs that end in a call.
const CALL_FAMILIES: &[(&[Choice], Calls)] = &[
    (&[LOAD], (ANY_DISPATCH, 1, &[0, 1])),
    (&[LOAD], (ANY_DISPATCH, 2, &[1])),
    (&[LOAD], (&[Static, Direct], 3, &[0, 1])),
    (&[LOAD, LOAD], (ANY_DISPATCH, 2, &[0, 1])),
    (&[LOAD, LOAD], (&[Static, Direct], 1, &[1])),
    (&[LOAD, LOAD, LOAD], (&[Static, Direct], 3, &[0, 1])),
    (&[LOAD, &[GET_REF]], (ON_OBJECT, 1, &[1])),
    (&[LOAD, &[GET_REF], LOAD], (ANY_DISPATCH, 2, &[1])),
];

pub static SEQUENCES: LazyLock<Vec<Sequence>> = LazyLock::new(sequences);

fn sequences() -> Vec<Sequence> {
    fn expand(prefix: Sequence, choices: &[Choice], add: &mut dyn FnMut(Sequence)) {
        match choices {
            [] => add(prefix),
            [first, rest @ ..] => first.iter().for_each(|&op| expand(prefix.then(op.into()), rest, add)),
        }
    }
    let mut all = Vec::with_capacity(512);
    FAMILIES.iter().for_each(|family| expand(Sequence::EMPTY, family, &mut |run| all.push(run)));
    for &(family, (dispatches, arg_slots, results)) in CALL_FAMILIES {
        for &dispatch in dispatches {
            for &result_slots in results {
                let call = Call { dispatch, arg_slots, result_slots }.handler();
                expand(Sequence::EMPTY, family, &mut |run| all.push(run.then(call)));
            }
        }
    }
    all
}
