//! Quotients and remainders that never trap and call no library.

use matforge_ir::{Element, Op, Rounding};
use matforge_llvm::Opcode;

use crate::convert::Lanewise;
use crate::math::{halves, round};
use crate::number::Number;

/// `Div` of integers, and `Rem`, `FloorDiv` and `Mod`.
pub fn divide<'a>(op: &Op, a: Number<'a>, b: Number<'a>) -> Number<'a> {
    let (a, b) = (a.frozen(), if b.value.is_constant() { b } else { b.frozen() });
    let is_float = a.element.is_float();
    let (quotient, remainder) = if is_float {
        let remainder = float_remainder(a, b);
        ((a - remainder) / b, remainder)
    } else {
        let quotient = integer_quotient(a, b);
        (quotient, b.equals(0.0).select(0.0, a - quotient * b))
    };
    let is_opposed = || remainder.differs(0.0) & (remainder.below(0.0) ^ b.below(0.0));
    match op {
        Op::Div => quotient,
        Op::Rem => remainder,
        Op::Mod if is_float => is_opposed().select(remainder + b, remainder).copysign(b),
        Op::Mod => is_opposed().select(remainder + b, remainder),
        _ if is_float => {
            let whole = round(Rounding::NearestEven, is_opposed().select(quotient - 1.0, quotient));
            b.equals(0.0).select(a / b, whole.copysign(a / b))
        }
        _ => is_opposed().select(quotient - 1.0, quotient),
    }
}

fn integer_quotient<'a>(a: Number<'a>, b: Number<'a>) -> Number<'a> {
    let (builder, is_signed) = (a.builder, matches!(a.element, Element::Int(_)));
    // The least integer divided by -1 would trap too.
    let is_special = if is_signed { b.equals(0.0) | b.equals(-1.0) } else { b.equals(0.0) };
    let divisor = is_special.select(1.0, b);
    let value = if a.width() <= 32 && !b.value.is_constant() {
        // CPUs divide vectors of floats but not of integers. The quotient is never rounded up to a whole one.
        let float = if a.width() <= 16 { Element::F32 } else { Element::F64 };
        let opcode = if is_signed { Opcode::LLVMFPToSI } else { Opcode::LLVMFPToUI };
        let quotient = (a.convert(float) / divisor.convert(float)).value;
        builder.cast(opcode, quotient, Lanewise::like(builder, quotient).ty(a.element))
    } else {
        builder.binary(if is_signed { Opcode::LLVMSDiv } else { Opcode::LLVMUDiv }, a.value, divisor.value)
    };
    is_special.select(a * b, Number { value, ..a })
}

/// `fmod`, by long division with digits so short that every product is exact.
fn float_remainder<'a>(a: Number<'a>, b: Number<'a>) -> Number<'a> {
    let digit = f64::from(a.fraction_bits() / 2 - 2).exp2();
    let is_defined = a.is_finite() & b.abs().above(0.0);
    let (rest, unit) = (is_defined.select(a.abs(), a.like(0.0)), is_defined.select(b.abs(), a.like(1.0)));
    let is_long = |scaled: Number<'a>| (scaled * digit).below(rest);
    let [scaled] = is_long(unit).repeat([unit], |[scaled]| {
        let scaled = is_long(scaled).select(scaled * digit, scaled);
        ([scaled], is_long(scaled))
    });
    let [rest, _] = (!rest.below(unit)).repeat([rest, scaled], |[rest, scaled]| {
        let (quotient, [high, low]) = (round(Rounding::Down, rest / scaled), halves(scaled));
        let less = rest - quotient * high - quotient * low;
        let rest = rest.below(scaled).select(rest, less.below(0.0).select(less + scaled, less));
        ([rest, (scaled * (1.0 / digit)).at_least(unit)], !rest.below(unit))
    });
    is_defined.select(rest.copysign(a), a.like(f64::NAN))
}
