//! The conditions of branches, guards and selects.

use super::Type;

/// A test of two values of one type.
///
/// On integers `Lt`..`Ge` are signed and `Below`..`AboveEq` unsigned. On floats `Eq` and `Lt`..`Ge` are false if an
/// operand is NaN, while `Ne` and `Below`..`AboveEq` are true then. References take only `Eq` and `Ne`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Cond {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Below,
    BelowEq,
    Above,
    AboveEq,
    /// The operands are hubs, the second often a constant: the first is a subtype of the second. Never in a `Select`.
    Subtype,
    NotSubtype,
}

impl Cond {
    /// The condition that holds exactly when this one does not, on operands of type `ty`.
    pub fn negated(self, ty: Type) -> Cond {
        use Cond::*;
        let pick = |integer, float| if ty.is_float() { float } else { integer };
        match self {
            Eq => Ne,
            Ne => Eq,
            Lt => pick(Ge, AboveEq),
            Le => pick(Gt, Above),
            Gt => pick(Le, BelowEq),
            Ge => pick(Lt, Below),
            Below => pick(AboveEq, Ge),
            BelowEq => pick(Above, Gt),
            Above => pick(BelowEq, Le),
            AboveEq => pick(Below, Lt),
            Subtype => NotSubtype,
            NotSubtype => Subtype,
        }
    }

    /// Whether the condition holds of two integers that stand in this order, signed and unsigned alike.
    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        use Cond::*;
        match self {
            Eq => order.is_eq(),
            Ne => order.is_ne(),
            Lt | Below => order.is_lt(),
            Le | BelowEq => order.is_le(),
            Gt | Above => order.is_gt(),
            Ge | AboveEq => order.is_ge(),
            Subtype | NotSubtype => unreachable!("a subtype test is no comparison"),
        }
    }

    /// Whether it is one of `Eq` to `Ge`.
    pub fn is_signed(self) -> bool {
        matches!(self, Cond::Eq | Cond::Ne | Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge)
    }

    /// The same order between signed integers.
    pub fn signed(self) -> Cond {
        use Cond::*;
        match self {
            Below => Lt,
            BelowEq => Le,
            Above => Gt,
            AboveEq => Ge,
            _ => self,
        }
    }

    /// The same test with its operands exchanged. Subtype tests have none.
    pub fn swapped(self) -> Cond {
        use Cond::*;
        match self {
            Eq | Ne => self,
            Lt => Gt,
            Le => Ge,
            Gt => Lt,
            Ge => Le,
            Below => Above,
            BelowEq => AboveEq,
            Above => Below,
            AboveEq => BelowEq,
            Subtype | NotSubtype => unreachable!("a subtype test cannot be swapped"),
        }
    }
}
