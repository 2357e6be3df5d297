//! `exp`, and what is made of it: the hyperbolic and the error functions.

use std::f64::consts::{LN_2, LOG2_E};

use super::coefficients::{ERF_SMALL, ERFC_LOGARITHM, ERFC_SCALED, EXP, SINH};
use super::{Whole, exact, polynomial};
use crate::number::Number;

/// `ln 2` as a part that is short enough for its product with any exponent to be exact, and the rest.
pub fn ln_2_in_parts(like: Number) -> [f64; 2] {
    /// `ln 2` less [`LN_2`].
    const ERROR: f64 = 2.319_046_813_846_299_6e-17;
    let scale = f64::from(like.fraction_bits() - 12).exp2();
    let leading = (LN_2 * scale).floor() / scale;
    [leading, LN_2 - leading + ERROR]
}

/// Splits `x` into `n ln 2 + r`.
fn reduce(x: Number) -> (Whole, Number) {
    let (n, [leading, rest]) = (Whole::nearest(x * LOG2_E), ln_2_in_parts(x));
    (n, x - n.value * leading - n.value * rest)
}

/// `exp(r) - 1`, for `|r| <= ln 2 / 2`.
fn near_zero(r: Number) -> Number {
    r + r * r * polynomial(r, EXP)
}

/// Two to the power of more than this is infinite, and its reciprocal is zero.
fn exponent_limit(like: Number) -> f64 {
    f64::from(like.exponent_bias() + like.fraction_bits() + 3)
}

/// `exp(r) 2^n`. The power may not be a float even where the result is, so it is applied in two halves.
fn scaled<'a>(r: Number<'a>, n: Number<'a>) -> Number<'a> {
    let half = Whole::nearest(n * 0.5);
    (near_zero(r) + 1.0) * half.power_of_two(0.0) * Whole::nearest(n - half.value).power_of_two(0.0)
}

fn reduce_any(x: Number) -> (Whole, Number) {
    let limit = exponent_limit(x) * LN_2;
    reduce(x.at_most(limit).at_least(-limit))
}

pub fn exp(x: Number) -> Number {
    let (n, r) = reduce_any(x);
    scaled(r, n.value)
}

/// `exp(high + low)`. Where `high` is out of range, `low` may be anything.
pub fn exp_of_pair([high, low]: exact::Pair) -> Number {
    let (n, r) = reduce_any(high);
    scaled(low.abs().below(0.01).select(r + low, r), n.value)
}

pub fn exp2(x: Number) -> Number {
    let x = x.at_most(exponent_limit(x)).at_least(-exponent_limit(x));
    let n = Whole::nearest(x).value;
    scaled((x - n) * LN_2, n)
}

/// `(exp(x) - 1) 2^more`, with no cancellation near 0. That power times `exp(x)` must not be far out of range.
fn less_one(x: Number, more: f64) -> Number {
    let (n, r) = reduce(x);
    let power = n.power_of_two(more);
    power * near_zero(r) + (power - more.exp2())
}

pub fn expm1(x: Number) -> Number {
    let half = less_one(x.at_least(-40.0).at_most((f64::from(x.exponent_bias()) + 1.25) * LN_2), -1.0);
    x.abs().below(1e-20).select(x, half + half)
}

/// `exp(|x|) / 2`, which is finite for longer than `exp(|x|)`.
fn half_exp(x: Number) -> Number {
    let (n, r) = reduce_any(x.abs());
    scaled(r, n.value - 1.0)
}

pub fn sinh(x: Number) -> Number {
    let (size, half, square) = (x.abs(), half_exp(x), x * x);
    size.below(1.0).select(size + size * square * polynomial(square, SINH), half - 0.25 / half).copysign(x)
}

pub fn cosh(x: Number) -> Number {
    let half = half_exp(x);
    half + 0.25 / half
}

pub fn tanh(x: Number) -> Number {
    // tanh 20 rounds to 1.
    let size = x.abs().at_most(20.0);
    let grown = less_one(size + size, 0.0);
    (grown / (grown + 2.0)).copysign(x)
}

pub fn erf(x: Number) -> Number {
    let (size, rounds_to_one) = (x.abs(), x.by_precision(4.0, 6.0));
    let far = size.at_most(rounds_to_one);
    let (n, r) = reduce(polynomial(far - 1.0, ERFC_LOGARITHM) - far * far);
    let complement = (near_zero(r) + 1.0) * n.power_of_two(0.0);
    size.below(1.0).select(size + size * polynomial(x * x, ERF_SMALL), 1.0 - complement).copysign(x)
}

pub fn erfc(x: Number) -> Number {
    let size = x.abs().at_most(x.by_precision(11.0, 28.0));
    let slow = polynomial((size - 3.0) / (size + 3.0), ERFC_SCALED) / (size + size + 1.0);
    let positive = slow * exp_of_pair(exact::product(size, -size));
    let value = x.below(0.0).select(2.0 - positive, positive);
    size.below(0.5).select(1.0 - x - x * polynomial(x * x, ERF_SMALL), value)
}
