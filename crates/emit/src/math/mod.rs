//! The functions of `math.h` for f32 and f64, on whole vectors and with no library.
//!
//! Each is within 4 units in the last place, but for `erf` and `erfc`, which are within 8. They use only operations that
//! round the same way on every CPU, so their results are the same everywhere.

mod coefficients;
mod exact;
mod exponential;
mod logarithm;
mod power;
mod trigonometry;

use matforge_ir::{Math, Rounding};

pub use exact::halves;
pub use power::pow;

use crate::number::Number;

/// `y` is the second operand, of a function that has one.
pub fn evaluate<'a>(function: Math, x: Number<'a>, y: Number<'a>) -> Number<'a> {
    match function {
        Math::Exp => exponential::exp(x),
        Math::Exp2 => exponential::exp2(x),
        Math::Expm1 => exponential::expm1(x),
        Math::Sinh => exponential::sinh(x),
        Math::Cosh => exponential::cosh(x),
        Math::Tanh => exponential::tanh(x),
        Math::Erf => exponential::erf(x),
        Math::Erfc => exponential::erfc(x),
        Math::Log => logarithm::log(x),
        Math::Log2 => logarithm::log2(x),
        Math::Log10 => logarithm::log10(x),
        Math::Log1p => logarithm::log1p(x),
        Math::Asinh => logarithm::asinh(x),
        Math::Acosh => logarithm::acosh(x),
        Math::Atanh => logarithm::atanh(x),
        Math::Cbrt => power::cbrt(x),
        Math::Hypot => power::hypot(x, y),
        Math::Sin => trigonometry::sin(x),
        Math::Cos => trigonometry::cos(x),
        Math::Tan => trigonometry::tan(x),
        Math::Asin => trigonometry::atan2(x, ((1.0 - x) * (1.0 + x)).sqrt()),
        Math::Acos => trigonometry::atan2(((1.0 - x) * (1.0 + x)).sqrt(), x),
        Math::Atan => trigonometry::atan2(x, x.like(1.0)),
        Math::Atan2 => trigonometry::atan2(x, y),
    }
}

/// LLVM's own roundings call the C library on SSE2.
pub fn round(rounding: Rounding, x: Number) -> Number {
    let (size, all_whole) = (x.abs(), f64::from(x.fraction_bits()).exp2());
    let nearest = size.below(all_whole).select(size + all_whole - all_whole, size);
    let signed = || nearest.copysign(x);
    match rounding {
        Rounding::NearestEven => nearest,
        Rounding::NearestAway => (size - nearest).equals(0.5).select(nearest + 1.0, nearest),
        Rounding::TowardZero => nearest.above(size).select(nearest - 1.0, nearest),
        Rounding::Down => signed().above(x).select(signed() - 1.0, signed()),
        Rounding::Up => signed().below(x).select(signed() + 1.0, signed()),
    }
    .copysign(x)
}

/// The coefficients of a polynomial for f32 and for f64, from the constant term up.
type Polynomial = [&'static [f64]; 2];

fn polynomial<'a>(x: Number<'a>, [single, double]: Polynomial) -> Number<'a> {
    let terms = x.by_precision(single, double).iter().rev().map(|&coefficient| x.like(coefficient));
    terms.reduce(|sum, coefficient| sum * x + coefficient).expect("a polynomial has a term")
}

/// The integer nearest to a small number.
#[derive(Clone, Copy)]
struct Whole<'a> {
    value: Number<'a>,
    /// Its last bits are that integer.
    bits: Number<'a>,
}

impl<'a> Whole<'a> {
    fn nearest(x: Number<'a>) -> Self {
        let shift = 1.5 * f64::from(x.fraction_bits()).exp2();
        let shifted = x + shift;
        Self { value: shifted - shift, bits: shifted.bits() }
    }

    /// Two to the power of this integer plus `more`.
    fn power_of_two(self, more: f64) -> Number<'a> {
        let x = self.value;
        ((self.bits + (f64::from(x.exponent_bias()) + more)) << f64::from(x.fraction_bits()))
            .bitcast(x.element)
    }
}
