//! The few identities that hold for floats.

use super::{Builder, Fact, Test};
use crate::ir::*;

impl Builder<'_> {
    /// The value of a `Float` or `Double` constant.
    pub(super) fn float(&self, value: Value) -> Option<f64> {
        let bits = self.graph.constant(value)?;
        match self.ty(value) {
            Type::Float => Some(f32::from_bits(bits as u32).into()),
            Type::Double => Some(f64::from_bits(bits as u64)),
            _ => None,
        }
    }

    pub fn float_constant(&mut self, ty: Type, value: f64) -> Value {
        self.bits(ty, if ty == Type::Float { (value as f32).to_bits().into() } else { value.to_bits() as i64 })
    }

    pub(super) fn float_binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        // A double has more than twice a float's precision, so rounding twice gives the float result.
        let result = self.float(a).zip(self.float(b)).and_then(|(x, y)| match op {
            Binary::Add => Some(x + y),
            Binary::Sub => Some(x - y),
            Binary::Mul => Some(x * y),
            Binary::Div => Some(x / y),
            _ => None,
        });
        if let Some(result) = result.filter(|result| !result.is_nan()) {
            return self.float_constant(ty, result);
        }
        let has_exact_inverse = |y: &f64| y.to_bits() << 12 == 0 && (1e-30..1e30).contains(&y.abs());
        if let Some(divisor) = self.float(b).filter(|y| op == Binary::Div && has_exact_inverse(y)) {
            let inverse = self.float_constant(ty, 1.0 / divisor);
            return self.numbered(Op::Binary(Binary::Mul), ty, &[a, inverse]);
        }
        self.numbered(Op::Binary(op), ty, &[a, b])
    }

    /// `Math.max` or `Math.min` of floats, if one is a constant that leaves no doubt about NaN and the zeros.
    pub fn clamp(&mut self, is_max: bool, a: Value, b: Value) -> Option<Value> {
        let (bound, value) = if self.graph.constant(a).is_some() { (a, b) } else { (b, a) };
        let limit = self.float(bound).filter(|limit| !limit.is_nan())?;
        let result = self.binary(if is_max { Binary::Max } else { Binary::Min }, bound, value);
        match (limit == 0.0 && limit.is_sign_positive() == is_max, is_max) {
            (false, _) => Some(result),
            // The sum of the two zeros is positive.
            (true, true) => Some(self.binary(Binary::Add, result, bound)),
            (true, false) => None,
        }
    }

    /// `Math.max` or `Math.min` of floats, with no branch. Taken both ways round, the comparisons differ only for two
    /// zeros or a NaN, and a NaN stays one whatever bits are set in it.
    pub fn extreme(&mut self, is_max: bool, a: Value, b: Value) -> Value {
        let (ty, op) = (self.ty(a), if is_max { Binary::Max } else { Binary::Min });
        let integer = if ty == Type::Float { Type::Int } else { Type::Long };
        let [x, y] = [(a, b), (b, a)].map(|(a, b)| {
            let choice = self.binary(op, a, b);
            self.unary(Unary::Reinterpret, integer, choice)
        });
        let mut bits = self.binary(Binary::Or, x, y);
        if is_max {
            let different = self.binary(Binary::Xor, x, y);
            let stray_sign = self.binary_with(Binary::And, different, Fact::of(integer).low);
            bits = self.binary(Binary::Xor, bits, stray_sign);
        }
        let (result, sum) = (self.unary(Unary::Reinterpret, ty, bits), self.binary(Binary::Add, a, b));
        // A sum hands on its NaN with the bits that it came with.
        let nan = self.unary(Unary::Reinterpret, integer, sum);
        let bits = self.select(Test(Cond::Ne, result, result), nan, bits);
        self.unary(Unary::Reinterpret, ty, bits)
    }

    /// The `Float` that a `Double` is sure to equal.
    fn as_single(&mut self, value: Value) -> Option<Value> {
        match self.graph[value] {
            Node { op: Op::Unary(Unary::Convert), ref args, .. } if self.ty(args[0]) == Type::Float => Some(args[0]),
            _ => self.float(value).filter(|&x| f64::from(x as f32) == x).map(|x| self.float_constant(Type::Float, x)),
        }
    }

    /// Rounds a `Double` that is at most one operation away from floats. It has more than twice their precision, so
    /// the operation's own rounding makes no difference.
    pub(super) fn in_single_precision(&mut self, value: Value) -> Option<Value> {
        use {Binary::*, Unary::*};
        let Node { op, ref args, .. } = self.graph[value];
        match op {
            Op::Unary(Sqrt | Floor | Ceil | Rint | Abs | Neg) | Op::Binary(Add | Sub | Mul | Div) => {
                let args: Args = args.clone().into_iter().map(|arg| self.as_single(arg)).collect::<Option<_>>()?;
                Some(self.emit(op, Type::Float, &args, None))
            }
            _ => self.as_single(value),
        }
    }
}
