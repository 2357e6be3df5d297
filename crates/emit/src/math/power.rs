//! Powers and roots.

use matforge_ir::{Element, Rounding};

use super::exponential::{exp, exp_of_pair};
use super::logarithm::{log, precise_log, unless_special};
use super::{exact, round};
use crate::number::Number;

/// Of floats or of integers.
pub fn pow<'a>(x: Number<'a>, y: Number<'a>) -> Number<'a> {
    if !x.element.is_float() {
        return integer_power(x, y.frozen());
    }
    let size = x.abs();
    // The error of the logarithm is multiplied by as much as the largest exponent.
    let magnitude = if x.element == Element::F32 {
        exp(y.convert(Element::F64) * log(size.convert(Element::F64))).convert(Element::F32)
    } else {
        let [high, low] = precise_log(size);
        let [product, error] = exact::product(y, unless_special(size, high));
        exp_of_pair([product, error + y * low])
    };
    let is_whole = |value: Number<'a>| round(Rounding::NearestEven, value).equals(value);
    let signed = (is_whole(y) & !is_whole(y * 0.5)).select(magnitude.copysign(x), magnitude);
    let is_undefined = x.below(0.0) & x.is_finite() & !is_whole(y);
    let is_one = y.equals(0.0) | x.equals(1.0) | size.equals(1.0) & y.abs().equals(f64::INFINITY);
    is_one.select(1.0, is_undefined.select(f64::NAN, signed))
}

fn integer_power<'a>(x: Number<'a>, y: Number<'a>) -> Number<'a> {
    let exponent = y.convert(Element::UInt(y.width()));
    let [power, ..] = exponent.differs(0.0).repeat([x.like(1.0), x, exponent], |[power, square, rest]| {
        let (power, rest) = ((rest & 1.0).equals(0.0).select(power, power * square), rest >> 1.0);
        ([power, square * square, rest], rest.differs(0.0))
    });
    (y.below(0.0) & x.abs().differs(1.0)).select(0.0, power)
}

pub fn cbrt(x: Number) -> Number {
    let size = x.abs();
    let guess = exp(log(size) * (1.0 / 3.0));
    let root = guess - (guess - size / (guess * guess)) * (1.0 / 3.0);
    (size.above(0.0) & x.is_finite()).select(root.copysign(x), x)
}

pub fn hypot<'a>(x: Number<'a>, y: Number<'a>) -> Number<'a> {
    // Powers of two that bring the squares of the largest and the smallest numbers into range.
    let [threshold, factor] = x.by_precision([35.0, 90.0], [300.0, 700.0]).map(f64::exp2);
    let larger = x.abs().at_least(y.abs());
    let scale = |factor: f64| {
        larger
            .above(threshold)
            .select(1.0 / factor, larger.below(1.0 / threshold).select(factor, x.like(1.0)))
    };
    let (down, up) = (scale(factor), scale(1.0 / factor));
    let (a, b) = (x * down, y * down);
    let is_infinite = x.abs().equals(f64::INFINITY) | y.abs().equals(f64::INFINITY);
    is_infinite.select(f64::INFINITY, (a * a + b * b).sqrt() * up)
}
