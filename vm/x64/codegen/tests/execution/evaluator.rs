//! What a graph means. Values are the bits that constants have, and the memory's address is zero.

use std::cmp::Ordering;

use roya_compiler::ir::*;

use crate::Memory;

fn float(ty: Type, bits: i64) -> f64 {
    if ty == Type::Float { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

/// One operation on floats may be done in double precision and then rounded.
pub fn float_bits(ty: Type, value: f64) -> i64 {
    if ty == Type::Float { (value as f32).to_bits().into() } else { value.to_bits() as i64 }
}

fn unsigned(ty: Type, bits: i64) -> u64 {
    if ty == Type::Int { (bits as u32).into() } else { bits as u64 }
}

fn order(ty: Type, a: i64, b: i64) -> Option<Ordering> {
    if ty.is_float() { float(ty, a).partial_cmp(&float(ty, b)) } else { Some(a.cmp(&b)) }
}

fn holds(cond: Cond, ty: Type, a: i64, b: i64) -> bool {
    let signed = order(ty, a, b);
    let other = if ty.is_float() { signed } else { Some(unsigned(ty, a).cmp(&unsigned(ty, b))) };
    match cond {
        Cond::Eq => signed.is_some_and(Ordering::is_eq),
        Cond::Ne => signed.is_none_or(Ordering::is_ne),
        Cond::Lt => signed.is_some_and(Ordering::is_lt),
        Cond::Le => signed.is_some_and(Ordering::is_le),
        Cond::Gt => signed.is_some_and(Ordering::is_gt),
        Cond::Ge => signed.is_some_and(Ordering::is_ge),
        Cond::Below => other.is_none_or(Ordering::is_lt),
        Cond::BelowEq => other.is_none_or(Ordering::is_le),
        Cond::Above => other.is_none_or(Ordering::is_gt),
        Cond::AboveEq => other.is_none_or(Ordering::is_ge),
        _ => unreachable!(),
    }
}

fn binary(op: Binary, ty: Type, a: i64, b: i64) -> i64 {
    let (x, y, count) = (float(ty, a), float(ty, b), b as u32 & if ty == Type::Int { 31 } else { 63 });
    match op {
        Binary::Add if ty.is_float() => float_bits(ty, x + y),
        Binary::Sub if ty.is_float() => float_bits(ty, x - y),
        Binary::Mul if ty.is_float() => float_bits(ty, x * y),
        Binary::Div if ty.is_float() => float_bits(ty, x / y),
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div => a.wrapping_div(b),
        Binary::Rem => a.wrapping_rem(b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << count,
        Binary::Shr => a >> count,
        Binary::Ushr => (unsigned(ty, a) >> count) as i64,
        Binary::RotateLeft if ty == Type::Int => (a as i32).rotate_left(count).into(),
        Binary::RotateLeft => a.rotate_left(count),
        Binary::MulHigh => ((i128::from(a) * i128::from(b)) >> 64) as i64,
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::Least | Binary::Greatest if x.is_nan() || y.is_nan() => float_bits(ty, x + y),
        Binary::Least => float_bits(ty, std::cmp::min_by(x, y, f64::total_cmp)),
        Binary::Greatest => float_bits(ty, std::cmp::max_by(x, y, f64::total_cmp)),
    }
}

fn unary(op: Unary, from: Type, to: Type, a: i64) -> i64 {
    let (x, excess) = (float(from, a), if from == Type::Int { 32 } else { 0 });
    match op {
        Unary::Neg if to.is_float() => float_bits(to, -x),
        Unary::Neg => a.wrapping_neg(),
        Unary::Abs => float_bits(to, x.abs()),
        Unary::Sqrt => float_bits(to, x.sqrt()),
        Unary::Floor => float_bits(to, x.floor()),
        Unary::Ceil => float_bits(to, x.ceil()),
        Unary::Rint => float_bits(to, x.round_ties_even()),
        Unary::Convert => match (from.is_float(), to) {
            (true, Type::Int) => (x as i32).into(),
            (true, Type::Long) => x as i64,
            (true, _) => float_bits(to, x),
            (false, Type::Float) => (a as f32).to_bits().into(),
            (false, Type::Double) => float_bits(to, a as f64),
            (false, _) => a,
        },
        Unary::ZeroExtend | Unary::Reinterpret => unsigned(from, a) as i64,
        Unary::ToByte => (a as i8).into(),
        Unary::ToShort => (a as i16).into(),
        Unary::ToChar => (a as u16).into(),
        Unary::LeadingZeros => (unsigned(from, a).leading_zeros() - excess).into(),
        Unary::TrailingZeros => a.trailing_zeros().min(64 - excess).into(),
        Unary::BitCount => unsigned(from, a).count_ones().into(),
        Unary::ReverseBytes => a.swap_bytes() >> excess,
    }
}

fn bytes<'a>(memory: &'a mut Memory, access: &Access, place: &[i64]) -> &'a mut [u8] {
    let address = place.get(1).map_or(0, |index| index << access.scale) + i64::from(access.offset);
    &mut memory[address as usize..][..1 << access.kind.log_size(3)]
}

pub fn evaluate(graph: &Graph, memory: &mut Memory) {
    let mut values: Vec<i64> = (0..graph.nodes.len() as u32).map(|n| graph.constant(Value(n)).unwrap_or(0)).collect();
    let mut block = Graph::ENTRY;
    loop {
        let mut successor = 0;
        for value in graph.values(block).skip(graph[block].phis.len()) {
            let node = &graph[value];
            let args: Vec<i64> = node.args.iter().map(|arg| values[arg.index()]).collect();
            let from = node.args.first().map_or(Type::Void, |&arg| graph[arg].ty);
            let mut result = 0;
            match node.op {
                Op::Parameter(_) | Op::Goto => {}
                Op::Binary(op) => result = binary(op, node.ty, args[0], args[1]),
                Op::Unary(op) => result = unary(op, from, node.ty, args[0]),
                Op::FusedMultiplyAdd => {
                    let [a, b, c] = [0, 1, 2].map(|index| float(from, args[index]));
                    result = float_bits(from, a.mul_add(b, c));
                }
                Op::Compare { unordered } => {
                    result = order(from, args[0], args[1]).map_or(unordered, |o| o as i8).into()
                }
                Op::Select(cond) => result = args[if holds(cond, from, args[0], args[1]) { 2 } else { 3 }],
                Op::Load(access) => {
                    let bits = bytes(memory, &access, &args).iter().rev().fold(0, |bits, &b| bits << 8 | i64::from(b));
                    result = match access.kind {
                        Kind::Byte => (bits as i8).into(),
                        Kind::Short => (bits as i16).into(),
                        _ => bits,
                    };
                }
                Op::Store(access) => {
                    let place = bytes(memory, &access, &args[1..]);
                    place.copy_from_slice(&args[0].to_le_bytes()[..place.len()]);
                }
                Op::Leaf { .. } => result = crate::leaf(args[0], float(Type::Double, args[1]), args[2] as i32).into(),
                Op::If(cond) => successor = usize::from(!holds(cond, from, args[0], args[1])),
                Op::Switch(table) => {
                    let table = &graph.switches[table as usize];
                    let case = table.cases.iter().find(|(key, _)| i64::from(*key) == args[0]);
                    successor = case.map_or(table.default, |&(_, target)| target) as usize;
                }
                Op::Return => return,
                op => unreachable!("{op:?} is not generated"),
            }
            values[value.index()] = if node.ty == Type::Int { (result as i32).into() } else { result };
        }
        let next = &graph[graph[block].successors[successor]];
        let input = next.predecessors.iter().position(|&predecessor| predecessor == block).unwrap();
        let inputs: Vec<i64> = next.phis.iter().map(|&phi| values[graph[phi].args[input].index()]).collect();
        next.phis.iter().zip(inputs).for_each(|(phi, input)| values[phi.index()] = input);
        block = graph[block].successors[successor];
    }
}
