//! Sines, cosines and tangents of any angle, and the angle of a point.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

use matforge_ir::{Element, Rounding};

use super::coefficients::{ATAN, COS, RIGHT_ANGLE_PARTS, SIN, TWO_OVER_PI_DIGITS};
use super::{Whole, exact, polynomial, round};
use crate::arithmetic::constant;
use crate::number::Number;
use crate::vectors;

/// Up to here the number of right angles times a part of one is exact.
const SMALL_ANGLE: f64 = 1e6;
/// The base of [`TWO_OVER_PI_DIGITS`].
const DIGIT: f64 = (1 << 24) as f64;
/// A right angle less [`FRAC_PI_2`].
const RIGHT_ANGLE_ERROR: f64 = 6.123_233_995_736_766e-17;

/// Splits `|x|` into a number of right angles, of which only the last two bits count, and at most half of one.
fn reduce(x: Number) -> (Number, Number) {
    let angle = x.frozen().abs().convert(Element::F64);
    let n = Whole::nearest(angle * FRAC_2_PI).value;
    let rest = RIGHT_ANGLE_PARTS[..x.by_precision(3, 4)].iter().fold(angle, |rest, &part| rest - n * part);
    let is_large = angle.above(SMALL_ANGLE) & angle.is_finite();
    let [n, rest] = is_large.repeat([n, rest], |_| {
        let (own_n, own_rest) = reduce_large(angle, x.by_precision(11, TWO_OVER_PI_DIGITS.len()));
        ([is_large.select(own_n, n), is_large.select(own_rest, rest)], is_large.like(0.0))
    });
    (Whole::nearest(n).bits.convert(Element::UInt(x.width())), rest.convert(x.element))
}

/// Multiplies by 2/π a digit at a time. Each product is exact, so its whole turns can be dropped.
fn reduce_large(angle: Number, digits: usize) -> (Number, Number) {
    let builder = angle.builder;
    let table = constant(builder, Element::F64, &TWO_OVER_PI_DIGITS.map(f64::to_bits), true);
    let table = builder.function().module().add_constant(table, 8);
    let (offset, zero) =
        (Number { builder, value: builder.index(0), element: Element::Int(64) }, angle.like(0.0));
    let [high, low] = exact::halves(angle);
    let start = [offset, high, low, zero, zero, zero];
    let [.., n, sum, error] =
        offset.equals(0.0).repeat(start, |[offset, high, low, mut n, mut sum, mut error]| {
            let digit = builder.load(angle.value.ty().scalar(), builder.offset(table, offset.value), 8);
            let value = vectors::shuffle(builder, [digit; 2], &vec![Some(0); vectors::lanes(angle.value)]);
            let [high, low] = [high, low].map(|half| half * (1.0 / DIGIT));
            for half in [high, low] {
                let product = half * Number { value, ..angle };
                let [total, lost] =
                    exact::sum(sum, product - 4.0 * round(Rounding::NearestEven, product * 0.25));
                let whole = Whole::nearest(total).value;
                [sum, error] = exact::sum(total - whole, error + lost);
                n = n + whole;
            }
            let offset = offset + 8.0;
            ([offset, high, low, n, sum, error], offset.below(8.0 * digits as f64))
        });
    (n, sum * FRAC_PI_2 + (error * FRAC_PI_2 + sum * RIGHT_ANGLE_ERROR))
}

/// The sine and the cosine of at most half a right angle.
fn near_zero(r: Number) -> [Number; 2] {
    let square = r * r;
    [r + r * square * polynomial(square, SIN), 1.0 - square * (0.5 - square * polynomial(square, COS))]
}

/// `value`, negated where the bit of `flags` that has this number is set.
fn flipped<'a>(value: Number<'a>, flags: Number<'a>, bit: u32) -> Number<'a> {
    (value.bits() ^ (flags >> f64::from(bit) << f64::from(value.width() - 1))).bitcast(value.element)
}

/// The sine of `r` and so many right angles.
fn turned<'a>(quarters: Number<'a>, r: Number<'a>) -> Number<'a> {
    let [sine, cosine] = near_zero(r);
    flipped(is_even(quarters).select(sine, cosine), quarters, 1)
}

/// SSE2 can compare no 64-bit integers, so the last bit becomes the sign of a float.
fn is_even(count: Number) -> Number {
    let float = if count.width() == 32 { Element::F32 } else { Element::F64 };
    flipped(count.bitcast(float).like(1.0), count, 0).above(0.0)
}

pub fn sin(x: Number) -> Number {
    let (quarters, r) = reduce(x);
    flipped(turned(quarters, r), x.bits(), x.width() - 1)
}

pub fn cos(x: Number) -> Number {
    let (quarters, r) = reduce(x);
    turned(quarters + 1.0, r)
}

pub fn tan(x: Number) -> Number {
    let (quarters, r) = reduce(x);
    let ([sine, cosine], is_even) = (near_zero(r), is_even(quarters));
    flipped(is_even.select(sine, -cosine) / is_even.select(cosine, sine), x.bits(), x.width() - 1)
}

pub fn atan2<'a>(y: Number<'a>, x: Number<'a>) -> Number<'a> {
    let (up, across) = (y.abs(), x.abs());
    let is_steep = up.above(across);
    let (lesser, greater) = (is_steep.select(across, up), is_steep.select(up, across));
    // Beyond a quarter of a right angle, it is measured from the diagonal. Halving keeps the sum finite.
    let is_wide = lesser.above(greater * (SQRT_2 - 1.0));
    let half = greater.above(1.0).select(0.5, x.like(1.0));
    let [low, high] = [lesser * half, greater * half];
    let ratio = is_wide.select(low - high, lesser) / is_wide.select(low + high, greater);
    let square = ratio * ratio;
    let part = ratio + ratio * square * polynomial(square, ATAN);
    let error = x.by_precision(FRAC_PI_4 - f64::from(FRAC_PI_4 as f32), RIGHT_ANGLE_ERROR / 2.0);
    let angle = is_wide.select(part + error + FRAC_PI_4, part);
    let angle = up.equals(across).select(up.equals(0.0).select(0.0, x.like(FRAC_PI_4)), angle);
    let angle = is_steep.select(FRAC_PI_2 - angle, angle);
    x.has_sign().select(PI - angle, angle).copysign(y)
}
