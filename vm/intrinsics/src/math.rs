//! Floating-point functions, from the C library, whose results are within the error that `java.lang.Math` allows.

use crate::leaf::{Body, params};
use crate::{Effect, Leaf, Output};

const fn function(name: &'static str, body: Body) -> Leaf {
    let binary = matches!(body, Body::Binary(_));
    Leaf {
        class: "java/lang/Math",
        name,
        descriptor: if binary { "(DD)D" } else { "(D)D" },
        args: params(1 + binary as usize),
        result: Output::Value,
        effect: Effect::Pure,
        may_decline: false,
        body,
    }
}

#[link(name = "m")]
unsafe extern "C" {
    safe fn sin(x: f64) -> f64;
    safe fn cos(x: f64) -> f64;
    safe fn tan(x: f64) -> f64;
}

/// Saved code can call only functions of the VM's own, whose addresses a later run can work out.
macro_rules! forward {
    ($($name:ident = $method:ident),*) => {$(
        extern "C" fn $name(x: f64) -> f64 {
            x.$method()
        }
    )*};
}
forward!(exp = exp, log = ln, log10 = log10);

/// Their results differ from those of the JDK's own code, so the interpreter has to call them too, or a program would
/// see results change as it gets hot. They take and return doubles.
pub const MATH: &[Leaf] = &[
    function("sin", Body::Unary(any_sin)),
    function("cos", Body::Unary(any_cos)),
    function("tan", Body::Unary(any_tan)),
    function("exp", Body::Unary(exp)),
    function("log", Body::Unary(log)),
    function("log10", Body::Unary(log10)),
    function("pow", Body::Binary(pow)),
];

/// The C library's reduction of a huge angle can be wrong by thousands of ulps. The `libm` crate's is exact, and slower.
macro_rules! for_any_angle {
    ($($name:ident = $function:ident),*) => {$(
        extern "C" fn $name(angle: f64) -> f64 {
            if angle.abs() < 1e8 { $function(angle) } else { libm::$function(angle) }
        }
    )*};
}
for_any_angle!(any_sin = sin, any_cos = cos, any_tan = tan);

extern "C" fn pow(base: f64, exponent: f64) -> f64 {
    if exponent == 2.0 {
        base * base
    } else if exponent == 0.5 && base > 0.0 {
        base.sqrt()
    } else if base.abs() == 1.0 && !exponent.is_finite() {
        // C says 1.
        f64::NAN
    } else {
        base.powf(exponent)
    }
}

/// The `frem` instruction.
pub extern "C" fn frem(dividend: f32, divisor: f32) -> f32 {
    // A remainder is exact, so the width makes no difference.
    drem(dividend.into(), divisor.into()) as f32
}

/// The `drem` instruction.
pub extern "C" fn drem(dividend: f64, divisor: f64) -> f64 {
    /// While the quotient's integer part is exact, rounding can only make it one too large.
    #[target_feature(enable = "fma")]
    fn fused(dividend: f64, divisor: f64) -> f64 {
        let rest = (dividend / divisor).trunc().mul_add(-divisor, dividend);
        if rest < 0.0 { rest + divisor } else { rest }
    }
    let (size, step) = (dividend.abs(), divisor.abs());
    if size < step * (1u64 << 52) as f64 && step.is_finite() && is_x86_feature_detected!("fma") {
        // SAFETY: the processor has the feature.
        unsafe { fused(size, step) }.copysign(dividend)
    } else {
        dividend % divisor
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn remainders_are_exact() {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut number = || match rng.u8(..5) {
            0 => f64::from_bits(rng.u64(..)),
            1 => f64::from(rng.i16(..)) / 10.0,
            2 => (rng.i64(..) >> rng.u8(..64)) as f64,
            3 => f64::from_bits(rng.u64(..1 << 54)),
            _ => rng.choice([0.0, -0.0, 0.1, 1.0, f64::INFINITY, f64::MAX, f64::NAN]).unwrap(),
        };
        for _ in 0..50_000 {
            let (a, b) = (number(), number());
            assert_eq!(format!("{:?}", super::drem(a, b)), format!("{:?}", a % b), "{a} % {b}");
            assert_eq!(format!("{:?}", super::frem(a as f32, b as f32)), format!("{:?}", a as f32 % b as f32));
        }
    }
}
