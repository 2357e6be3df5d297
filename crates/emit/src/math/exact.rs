//! Sums and products with their rounding errors, for twice the precision without a fused multiply-add.

use crate::number::Number;

/// A number as the sum of a larger and a smaller float.
pub type Pair<'a> = [Number<'a>; 2];

/// The leading half of the significand, and the rest. A leading half times either half is exact.
pub fn halves(x: Number) -> Pair {
    let high = x.masked(u64::MAX << (x.fraction_bits() / 2 + 1));
    [high, x - high]
}

pub fn sum<'a>(a: Number<'a>, b: Number<'a>) -> Pair<'a> {
    let total = a + b;
    let of_b = total - a;
    [total, (a - (total - of_b)) + (b - of_b)]
}

/// The same, where `a` is zero or the larger.
pub fn ordered_sum<'a>(a: Number<'a>, b: Number<'a>) -> Pair<'a> {
    let total = a + b;
    [total, b - (total - a)]
}

pub fn product<'a>(a: Number<'a>, b: Number<'a>) -> Pair<'a> {
    let (rounded, [a_high, a_low], [b_high, b_low]) = (a * b, halves(a), halves(b));
    [rounded, a_high * b_high - rounded + a_high * b_low + a_low * b_high + a_low * b_low]
}

/// The product of two pairs, without that of their smaller parts.
pub fn multiply<'a>([a, a_low]: Pair<'a>, [b, b_low]: Pair<'a>) -> Pair<'a> {
    let [high, low] = product(a, b);
    [high, low + (a * b_low + a_low * b)]
}
