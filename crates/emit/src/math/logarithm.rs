//! Logarithms, and the inverse hyperbolic functions.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_E};

use matforge_ir::Element;

use super::coefficients::{LOG, LOG_TAIL};
use super::exact::{self, Pair};
use super::exponential::ln_2_in_parts;
use super::polynomial;
use crate::number::Number;

/// Splits a positive, finite `x` into `2^n (1 + f)`, where `1 + f` lies between the roots of 1/2 and of 2.
fn split(x: Number) -> (Number, Number) {
    let (fraction_bits, bias) = (f64::from(x.fraction_bits()), f64::from(x.exponent_bias()));
    let is_subnormal = x.below((1.0 - bias).exp2());
    let bits = is_subnormal.select(x * fraction_bits.exp2(), x).bits();
    let [one, root, whole] = [1.0, FRAC_1_SQRT_2, fraction_bits.exp2()].map(|value| x.like(value).bits());
    let biased = (bits + (one - root)) >> fraction_bits;
    let significand = (bits + one - (biased << fraction_bits)).bitcast(x.element);
    // Most CPUs cannot convert a vector of 64-bit integers, so the exponent becomes the end of a fraction.
    let excess = fraction_bits.exp2() + bias;
    let n = (biased | whole).bitcast(x.element) - is_subnormal.select(excess + fraction_bits, x.like(excess));
    (n, significand - 1.0)
}

/// `log(1 + f) + small`, by the series of `2 atanh(s)`.
fn near_one<'a>(f: Number<'a>, small: Option<Number<'a>>) -> Number<'a> {
    let (s, half_square) = (f / (f + 2.0), 0.5 * f * f);
    let square = s * s;
    let higher = s * (half_square + square * polynomial(square, LOG));
    f - (half_square - small.map_or(higher, |small| higher + small))
}

/// `value` where `x` is positive and finite, and otherwise the logarithm of `x`.
pub fn unless_special<'a>(x: Number<'a>, value: Number<'a>) -> Number<'a> {
    let special = x.equals(0.0).select(f64::NEG_INFINITY, x.below(0.0).select(f64::NAN, x));
    (x.above(0.0) & x.below(f64::INFINITY)).select(value, special)
}

/// `log(x) + small`
fn log_plus<'a>(x: Number<'a>, small: Option<Number<'a>>) -> Number<'a> {
    let ((n, f), [leading, rest]) = (split(x), ln_2_in_parts(x));
    let small = small.map_or(n * rest, |small| n * rest + small);
    unless_special(x, n * leading + near_one(f, Some(small)))
}

pub fn log(x: Number) -> Number {
    log_plus(x, None)
}

pub fn log1p(x: Number) -> Number {
    let rounded = x + 1.0;
    log_plus(rounded, Some((x - (rounded - 1.0)) / rounded)).copysign(x)
}

pub fn log2(x: Number) -> Number {
    let (n, f) = split(x);
    unless_special(x, n + near_one(f, None) * LOG2_E)
}

/// It is computed in higher precision, so that powers of ten give whole numbers.
pub fn log10(x: Number) -> Number {
    /// `1 / ln 10` less [`LOG10_E`].
    const ERROR: f64 = 1.098_319_650_216_765e-17;
    if x.element == Element::F32 {
        return (log(x.convert(Element::F64)) * LOG10_E).convert(Element::F32);
    }
    let [high, low] = exact::multiply(precise_log(x), [x.like(LOG10_E), x.like(ERROR)]);
    unless_special(x, high + low)
}

/// The logarithm of a positive, finite f64, to about 64 bits.
pub fn precise_log(x: Number) -> Pair {
    /// 2/3 less the f64 that is nearest to it.
    const TWO_THIRDS_ERROR: f64 = 3.700_743_415_417_188e-17;
    let ((n, f), [leading, rest]) = (split(x), ln_2_in_parts(x));
    let [divisor, divisor_low] = exact::ordered_sum(x.like(2.0), f);
    let reciprocal = 1.0 / divisor;
    let s = f * reciprocal;
    let [back, back_low] = exact::product(s, divisor);
    let s_low = (f - back - back_low - s * divisor_low) * reciprocal;
    // log(1 + f) = 2s + s^3 (2/3 + s^2 (2/5 + …)), and `s_low` enters through the derivative.
    let square = exact::product(s, s);
    let [factor, factor_low] =
        exact::ordered_sum(x.like(2.0 / 3.0), square[0] * polynomial(square[0], LOG_TAIL));
    let [cube, cube_low] = exact::product(square[0], s);
    let [higher, higher_low] =
        exact::multiply([cube, cube_low + square[1] * s], [factor, factor_low + TWO_THIRDS_ERROR]);
    let slope = 2.0 + 2.0 * square[0] * (1.0 + square[0] * (1.0 + square[0]));
    let [first, first_low] = exact::ordered_sum(n * leading, s + s);
    let [total, total_low] = exact::ordered_sum(first, higher);
    exact::ordered_sum(total, first_low + total_low + (higher_low + s_low * slope) + n * rest)
}

/// Beyond this, 1 is nothing beside a square.
const LARGE: f64 = 1e9;

pub fn asinh(x: Number) -> Number {
    let (size, square) = (x.abs(), x * x);
    let is_large = size.above(LARGE);
    let value = log1p(is_large.select(size - 1.0, size + square / (1.0 + (1.0 + square).sqrt())));
    is_large.select(value + LN_2, value).copysign(x)
}

pub fn acosh(x: Number) -> Number {
    let (is_large, excess) = (x.above(LARGE), x - 1.0);
    let value = log1p(is_large.select(excess, excess + (excess * (x + 1.0)).sqrt()));
    x.below(1.0).select(f64::NAN, is_large.select(value + LN_2, value))
}

pub fn atanh(x: Number) -> Number {
    let size = x.abs();
    (0.5 * log1p((size + size) / (1.0 - size))).copysign(x)
}
