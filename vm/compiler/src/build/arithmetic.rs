//! Constant folding, algebraic identities and ranges for arithmetic.

use super::{Builder, Fact};
use crate::ir::*;

pub(super) fn width(ty: Type) -> u32 {
    if ty == Type::Int { 32 } else { 64 }
}

/// Evaluates an integer operation on sign-extended operands. The caller cuts the result to its type.
fn evaluate(op: Binary, ty: Type, a: i64, b: i64) -> Option<i64> {
    let count = b as u32 & (width(ty) - 1);
    Some(match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div | Binary::Rem if b == 0 => return None,
        Binary::Div => a.wrapping_div(b),
        Binary::Rem => a.wrapping_rem(b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << count,
        Binary::Shr => a >> count,
        Binary::Ushr if ty == Type::Int => (a as u32 >> count).into(),
        Binary::Ushr => (a as u64 >> count) as i64,
        Binary::RotateLeft if ty == Type::Int => (a as u32).rotate_left(count).into(),
        Binary::RotateLeft => a.rotate_left(count),
        Binary::MulHigh => ((i128::from(a) * i128::from(b)) >> 64) as i64,
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::Least | Binary::Greatest => unreachable!("{op:?} takes floats"),
    })
}

/// The range of an integer operation's result.
fn result_range(op: Binary, ty: Type, a: Fact, b: Fact) -> Fact {
    let full = Fact::of(ty);
    let [a_low, a_high, b_low, b_high] = [a.low, a.high, b.low, b.high].map(i128::from);
    let count = (b.low == b.high).then_some(b.low as u32 & (width(ty) - 1));
    let (low, high) = match (op, count) {
        (Binary::Add, _) => (a_low + b_low, a_high + b_high),
        (Binary::Sub, _) => (a_low - b_high, a_high - b_low),
        (Binary::Mul, _) => {
            let corners = [a_low * b_low, a_low * b_high, a_high * b_low, a_high * b_high];
            corners.into_iter().fold((i128::MAX, i128::MIN), |(low, high), x| (low.min(x), high.max(x)))
        }
        (Binary::Div, _) if b_low > 0 => (a_low.min(0) / b_low, a_high.max(0) / b_low),
        (Binary::Rem, _) => {
            let bound = (b_low.abs().max(b_high.abs()) - 1).max(0);
            (a_low.clamp(-bound, 0), a_high.clamp(0, bound))
        }
        (Binary::And, _) if a_low >= 0 && b_low >= 0 => (0, a_high.min(b_high)),
        (Binary::And, _) if a_low >= 0 => (0, a_high),
        (Binary::And, _) if b_low >= 0 => (0, b_high),
        (Binary::Or | Binary::Xor, _) if a_low >= 0 && b_low >= 0 => {
            (0, (a_high.max(b_high) as u128 + 1).next_power_of_two() as i128 - 1)
        }
        (Binary::Shl, Some(count)) => (a_low << count, a_high << count),
        (Binary::Shr, Some(count)) => (a_low >> count, a_high >> count),
        (Binary::Shr, None) => (a_low.min(0), a_high.max(0)),
        (Binary::Ushr, Some(count)) if a_low >= 0 => (a_low >> count, a_high >> count),
        (Binary::Ushr, Some(count)) if count > 0 => (0, (1 << (width(ty) - count)) - 1),
        (Binary::Ushr, None) if a_low >= 0 => (0, a_high),
        (Binary::Min, _) => (a_low.min(b_low), a_high.min(b_high)),
        (Binary::Max, _) => (a_low.max(b_low), a_high.max(b_high)),
        _ => return full,
    };
    if low >= full.low.into() && high <= full.high.into() { Fact::range(low as i64, high as i64) } else { full }
}

impl Builder<'_> {
    /// Records what the facts at this point say of a result, which may be an older node.
    pub fn refine_result(&mut self, value: Value, fact: Fact) -> Value {
        let ty = self.ty(value);
        if fact.low == fact.high && matches!(ty, Type::Int | Type::Long) {
            return self.bits(ty, fact.low);
        }
        if value.index() + 1 == self.graph.nodes.len() && self.graph[value].block == self.block {
            self.declare(value, fact);
        } else {
            self.refine(value, fact);
        }
        value
    }

    /// `a op constant`, on integers.
    pub fn binary_with(&mut self, op: Binary, a: Value, constant: i64) -> Value {
        let is_shift = matches!(op, Binary::Shl | Binary::Shr | Binary::Ushr | Binary::RotateLeft);
        let b = self.bits(if is_shift { Type::Int } else { self.ty(a) }, constant);
        self.binary(op, a, b)
    }

    pub fn binary(&mut self, op: Binary, mut a: Value, mut b: Value) -> Value {
        use Binary::*;
        let ty = self.ty(a);
        if ty.is_float() {
            return self.float_binary(op, a, b);
        }
        let rank = |value| (self.graph.constant(value).is_some(), value);
        if matches!(op, Add | Mul | And | Or | Xor | MulHigh | Min | Max) && rank(a) > rank(b) {
            (a, b) = (b, a);
        }
        let simpler = match (self.graph.constant(a), self.graph.constant(b)) {
            (Some(x), Some(y)) => evaluate(op, ty, x, y).map(|bits| self.bits(ty, bits)),
            (_, Some(y)) => self.with_constant(op, a, y),
            (Some(0), _) if op == Sub => Some(self.unary(Unary::Neg, ty, b)),
            _ => self.with_variables(op, a, b),
        };
        let fact = result_range(op, ty, self.fact(a), self.fact(b));
        let value = simpler.unwrap_or_else(|| self.numbered(Op::Binary(op), ty, &[a, b]));
        self.refine_result(value, fact)
    }

    /// The operands of a value that is `x op constant`.
    pub(super) fn constant_operand(&self, op: Binary, value: Value) -> Option<(Value, i64)> {
        let node = &self.graph[value];
        if node.op == Op::Binary(op) { Some((node.args[0], self.graph.constant(node.args[1])?)) } else { None }
    }

    /// The phi that a value is, or is a constant multiple of.
    fn scaled_phi(&self, value: Value) -> Option<Value> {
        let scaled = self.constant_operand(Binary::Shl, value).or(self.constant_operand(Binary::Mul, value));
        let unscaled = scaled.filter(|_| self.ty(value) == Type::Long).map_or(value, |(x, _)| x);
        (self.graph[unscaled].op == Op::Phi).then_some(unscaled)
    }

    fn with_constant(&mut self, op: Binary, a: Value, c: i64) -> Option<Value> {
        use Binary::*;
        let (ty, fact) = (self.ty(a), self.fact(a));
        let bits = i64::from(width(ty));
        let inner = self.constant_operand(op, a);
        Some(match (op, c) {
            (Add | Sub | Or | Xor | Shl | Shr | Ushr | RotateLeft, 0) | (Mul | Div, 1) | (And, -1) => a,
            (Mul | And, 0) | (Rem, 1 | -1) => self.bits(ty, 0),
            (Or, -1) => self.bits(ty, -1),
            (Mul | Div, -1) => self.unary(Unary::Neg, ty, a),
            (Div | Rem, 0) => return None,
            (Div, _) => self.divide(a, c),
            (Rem, _) => self.remainder(a, c),
            (Sub, _) => self.binary_with(Add, a, c.wrapping_neg()),
            (Shl | Shr | Ushr | RotateLeft, _) if c & (bits - 1) != c => self.binary_with(op, a, c & (bits - 1)),
            (Add | Mul | And | Or | Xor, _) if inner.is_some() => {
                let (x, first) = inner?;
                self.binary_with(op, x, evaluate(op, ty, first, c)?)
            }
            (Shl | Shr | Ushr, _) if inner.is_some_and(|(_, first)| first + c < bits) => {
                self.binary_with(op, inner?.0, inner?.1 + c)
            }
            (Ushr, _) if c == bits - 1 && self.graph[a].op == Op::Binary(Shr) => {
                self.binary_with(op, self.graph[a].args[0], c)
            }
            (Mul, _) if c > 0 && c & (c - 1) == 0 => self.binary_with(Shl, a, c.trailing_zeros().into()),
            // So `i + 1`, `i + 2` and so on in an unrolled body share the scaling of a record's offset.
            (Shl | Mul, _) => {
                let (counter, step) = self.constant_operand(Add, a).filter(|&(x, _)| self.graph[x].op == Op::Phi)?;
                let scaled = (0..16).contains(&step).then(|| self.binary_with(op, counter, c))?;
                self.binary_with(Add, scaled, evaluate(op, ty, step, c)?)
            }
            (And, _) if c & c.wrapping_add(1) == 0 && fact.is_within(Fact::range(0, c)) => a,
            (And, 0xffff_ffff) => {
                let narrow = self.widened_from(a)?;
                self.unary(Unary::ZeroExtend, Type::Long, narrow)
            }
            (Min, _) if fact.high <= c => a,
            (Max, _) if fact.low >= c => a,
            _ => return None,
        })
    }

    fn with_variables(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        use Binary::*;
        let ty = self.ty(a);
        let bits = i64::from(width(ty));
        let ((x, i), (y, j)) = (self.graph.split_constant(a), self.graph.split_constant(b));
        Some(match op {
            Sub if x == y => self.bits(ty, i.wrapping_sub(j)),
            Sub if self.graph[a].op == Op::Binary(Add) => match self.graph[a].args[..] {
                [rest, same] | [same, rest] if same == b => rest,
                _ => return None,
            },
            // The last index of a loop is its first plus the distance to its limit.
            Add if self.graph[y].op == Op::Binary(Sub) && self.graph[y].args[1] == a => {
                self.binary_with(Add, self.graph[y].args[0], j)
            }
            // The copies of an unrolled body then share `offset + i`, and their constants end up in addresses.
            Add if j != 0 && self.scaled_phi(y).is_some_and(|phi| a < phi) => {
                let sum = self.binary(Add, a, y);
                self.binary_with(Add, sum, j)
            }
            Rem => {
                let quotient = self.find_numbered(Op::Binary(Div), ty, &[a, b])?;
                let multiple = self.binary(Mul, quotient, b);
                self.binary(Sub, a, multiple)
            }
            Xor if a == b => self.bits(ty, 0),
            And | Or | Min | Max if a == b => a,
            Shl | Shr | Ushr | RotateLeft => {
                let (count, _) = self.constant_operand(And, b).filter(|(_, mask)| mask & (bits - 1) == bits - 1)?;
                self.binary(op, a, count)
            }
            Or => {
                let shifts = |left, right| self.constant_operand(Shl, left).zip(self.constant_operand(Ushr, right));
                let ((x, left), (y, right)) = shifts(a, b).or_else(|| shifts(b, a))?;
                return (x == y && left + right == bits).then(|| self.binary_with(RotateLeft, x, left));
            }
            _ => return None,
        })
    }

    /// The `Int` that a `Long` is the `i2l` of.
    pub(super) fn widened_from(&self, value: Value) -> Option<Value> {
        let node = &self.graph[value];
        let is_widened = node.op == Op::Unary(Unary::Convert) && node.ty == Type::Long;
        node.args.first().copied().filter(|&source| is_widened && self.ty(source) == Type::Int)
    }

    pub fn convert(&mut self, ty: Type, a: Value) -> Value {
        self.unary(Unary::Convert, ty, a)
    }

    /// What is left of an `Int` that is stored in, or returned as, a narrower type.
    pub fn narrow_to(&mut self, kind: Kind, a: Value) -> Value {
        match kind {
            Kind::Boolean => self.binary_with(Binary::And, a, 1),
            Kind::Byte => self.unary(Unary::ToByte, Type::Int, a),
            Kind::Char => self.unary(Unary::ToChar, Type::Int, a),
            Kind::Short => self.unary(Unary::ToShort, Type::Int, a),
            _ => a,
        }
    }

    pub fn unary(&mut self, op: Unary, ty: Type, a: Value) -> Value {
        use Unary::*;
        if let Some(folded) = self.fold_unary(op, ty, a) {
            return folded;
        }
        let (from, fact) = (self.ty(a), self.fact(a));
        if (op, from, ty) == (Convert, Type::Double, Type::Float)
            && let Some(single) = self.in_single_precision(a)
        {
            return single;
        }
        let range = match op {
            ToByte => Fact::of_kind(Kind::Byte),
            ToShort => Fact::of_kind(Kind::Short),
            ToChar => Fact::of_kind(Kind::Char),
            LeadingZeros | TrailingZeros | BitCount => Fact::range(0, width(from).into()),
            Neg if !ty.is_float() => result_range(Binary::Sub, ty, Fact::range(0, 0), fact),
            Convert if !from.is_float() && !ty.is_float() && fact.is_within(Fact::of(ty)) => fact,
            ZeroExtend if fact.low >= 0 => fact,
            ZeroExtend => Fact::range(0, u32::MAX.into()),
            _ => Fact::of(ty),
        };
        if matches!(op, ToByte | ToShort | ToChar) && fact.is_within(range) {
            return a;
        }
        if let Op::Unary(inner) = self.graph[a].op {
            let source = self.graph[a].args[0];
            let undoes = match (op, inner) {
                (Neg, Neg) | (Reinterpret, Reinterpret) | (ReverseBytes, ReverseBytes) => true,
                (Convert, Convert | ZeroExtend) => (self.ty(source), from, ty) == (Type::Int, Type::Long, Type::Int),
                _ => false,
            };
            if undoes {
                return source;
            }
        }
        let value = self.numbered(Op::Unary(op), ty, &[a]);
        self.refine_result(value, range)
    }

    fn fold_unary(&mut self, op: Unary, ty: Type, a: Value) -> Option<Value> {
        use Unary::*;
        let (bits, from) = (self.graph.constant(a)?, self.ty(a));
        if let Some(x) = self.float(a).filter(|_| op != Reinterpret) {
            return match (op, ty) {
                (Convert, Type::Int) => Some(self.int(x as i32)),
                (Convert, Type::Long) => Some(self.long(x as i64)),
                _ if x.is_nan() => None,
                (Convert, _) => Some(self.float_constant(ty, x)),
                (Neg, _) => Some(self.float_constant(ty, -x)),
                (Abs, _) => Some(self.float_constant(ty, x.abs())),
                _ => None,
            };
        }
        let unsigned = if from == Type::Int { u64::from(bits as u32) } else { bits as u64 };
        let result = match op {
            Neg => bits.wrapping_neg(),
            Convert if ty == Type::Float => (bits as f32).to_bits().into(),
            Convert if ty == Type::Double => (bits as f64).to_bits() as i64,
            Convert | Reinterpret => bits,
            ZeroExtend => unsigned as i64,
            ToByte => (bits as i8).into(),
            ToShort => (bits as i16).into(),
            ToChar => (bits as u16).into(),
            LeadingZeros => (unsigned.leading_zeros() - (64 - width(from))).into(),
            TrailingZeros => unsigned.trailing_zeros().min(width(from)).into(),
            BitCount => unsigned.count_ones().into(),
            ReverseBytes => bits.swap_bytes() >> (64 - width(from)),
            Abs | Sqrt | Floor | Ceil | Rint => return None,
        };
        Some(self.bits(ty, result))
    }
}
