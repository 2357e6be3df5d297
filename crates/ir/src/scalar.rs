//! Single elements, and what each operation does to them.

use std::cmp::Ordering;
use std::fmt;

use half::bf16;

use crate::{Comparison, Element, Error, Math, Op, Result, Rounding};

/// One element.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Scalar {
    /// A float of 64 bits or fewer, held exactly.
    Float(f64),
    /// An integer, or a truth value as 0 or 1.
    Int(i128),
}

impl Scalar {
    /// The value in another type, as [`Op::Convert`] gives it.
    pub fn convert(self, element: Element) -> Self {
        use Scalar::{Float, Int};
        match (self, element) {
            (_, Element::Bool) => Int((self != Float(0.0) && self != Int(0)).into()),
            (Int(value), Element::Int(bits @ ..128)) => Int(value << (128 - bits) >> (128 - bits)),
            (Int(value), Element::UInt(bits @ ..128)) => Int(value & (i128::MAX >> (127 - bits))),
            (Int(_), Element::Int(_) | Element::UInt(_)) => self,
            (Float(value), Element::Int(_) | Element::UInt(_)) => {
                let (least, greatest) = limits(element);
                Int((value as i128).clamp(least, greatest))
            }
            (Int(value), Element::F32) => Float((value as f32).into()),
            (Int(value), _) => Float(value as f64).convert(element),
            (Float(value), Element::F32) => Float((value as f32).into()),
            (Float(value), _) if let Some(format) = element.minifloat() => {
                Float(format.decode(format.encode(value)))
            }
            (Float(value), Element::BF16) => Float(bf16::from_f32(round_to_odd(value)).into()),
            (Float(_), _) => self,
        }
    }

    /// The bits of the value in a type of up to 64 bits, zero-extended.
    pub fn to_bits(self, element: Element) -> u64 {
        match (self.convert(element), element) {
            (Self::Int(value), _) => value as u64 & (u64::MAX >> (64 - 8 * element.bytes())),
            (Self::Float(value), _) if let Some(format) = element.minifloat() => format.encode(value).into(),
            (Self::Float(value), Element::BF16) => bf16::from_f64(value).to_bits().into(),
            (Self::Float(value), Element::F32) => (value as f32).to_bits().into(),
            (Self::Float(value), _) => value.to_bits(),
        }
    }

    /// The reverse of [`Scalar::to_bits`].
    pub fn from_bits(bits: u64, element: Element) -> Self {
        match element {
            _ if let Some(format) = element.minifloat() => Self::Float(format.decode(bits as u32)),
            Element::BF16 => Self::Float(bf16::from_bits(bits as u16).into()),
            Element::F32 => Self::Float(f32::from_bits(bits as u32).into()),
            _ if element.is_float() => Self::Float(f64::from_bits(bits)),
            _ => Self::Int(bits.into()).convert(element),
        }
    }

    /// What a reduction gives for no elements.
    pub fn identity(op: &Op, element: Element) -> Self {
        match op {
            Op::Mul => Self::Int(1),
            Op::And => Self::Int(-1),
            Op::MinNum | Op::MaxNum => Self::Float(f64::NAN),
            // It has no infinities.
            Op::Min | Op::Max if element == Element::F8E4M3 => {
                Self::Int(if *op == Op::Min { 448 } else { -448 })
            }
            Op::Min => Self::Float(f64::INFINITY),
            Op::Max if element != Element::Bool => Self::Float(f64::NEG_INFINITY),
            _ => Self::Float(0.0),
        }
        .convert(element)
    }

    /// Applies an operation, other than a bitcast, whose result has the type `element`. A multiply-add rounds twice.
    pub fn apply(op: &Op, element: Element, operands: &[Self]) -> Result<Self> {
        use Scalar::{Float, Int};
        let exact = match (op, operands) {
            _ if element.bytes() > 8 && element != Element::Int(128) => None,
            (Op::MulAdd, &[a, b, c]) => {
                return Self::apply(&Op::Add, element, &[Self::apply(&Op::Mul, element, &[a, b])?, c]);
            }
            (Op::Convert, &[a]) => Some(a),
            (Op::Pick, &[Int(number), ..]) => Some(operands[1 + number as usize]),
            (Op::Select, &[condition, a, b]) => Some(if condition == Int(0) { b } else { a }),
            (Op::Compare(comparison), &[a, b]) => Some(Int(i128::from(match comparison {
                Comparison::Equal => a == b,
                Comparison::NotEqual => a != b,
                Comparison::Less => a < b,
                Comparison::LessOrEqual => a <= b,
            }))),
            (Op::Min | Op::Max, &[a, b]) => Some(a.partial_cmp(&b).map_or(Float(f64::NAN), |order| {
                if (order == Ordering::Less) == (*op == Op::Min) { a } else { b }
            })),
            (_, &[Float(a)]) => of_floats(op, a, f64::NAN).map(Float),
            (_, &[Float(a), Float(b)]) => of_floats(op, a, b).map(Float),
            (_, &[Int(a)]) => of_integers(op, element, a, 0).map(Int),
            (_, &[Int(a), Int(b)]) => of_integers(op, element, a, b).map(Int),
            _ => None,
        };
        // An f64 has over twice the precision of the narrower types, so rounding twice is rounding once.
        let unsupported = || Error::Unsupported(format!("the interpreter cannot apply {op:?} in {element}"));
        exact.map(|exact| exact.convert(element)).ok_or_else(unsupported)
    }
}

/// `b` means nothing to an operation of one operand.
fn of_floats(op: &Op, a: f64, b: f64) -> Option<f64> {
    let is_opposed = || a % b != 0.0 && (a % b < 0.0) != (b < 0.0);
    Some(match op {
        Op::Neg => -a,
        Op::Abs => a.abs(),
        Op::Sqrt => a.sqrt(),
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a * b,
        Op::Div => a / b,
        Op::Rem => a % b,
        Op::Mod if is_opposed() => a % b + b,
        Op::Mod => (a % b).copysign(b),
        Op::FloorDiv if b == 0.0 => a / b,
        Op::FloorDiv => ((a - a % b) / b - f64::from(u8::from(is_opposed()))).round().copysign(a / b),
        Op::Pow => libm::pow(a, b),
        Op::CopySign => a.copysign(b),
        Op::MinNum => a.min(b),
        Op::MaxNum => a.max(b),
        Op::Round(Rounding::Down) => a.floor(),
        Op::Round(Rounding::Up) => a.ceil(),
        Op::Round(Rounding::TowardZero) => a.trunc(),
        Op::Round(Rounding::NearestEven) => a.round_ties_even(),
        Op::Round(Rounding::NearestAway) => a.round(),
        Op::Math(function) => match function {
            Math::Exp => libm::exp(a),
            Math::Exp2 => libm::exp2(a),
            Math::Expm1 => libm::expm1(a),
            Math::Log => libm::log(a),
            Math::Log2 => libm::log2(a),
            Math::Log10 => libm::log10(a),
            Math::Log1p => libm::log1p(a),
            Math::Cbrt => libm::cbrt(a),
            Math::Hypot => libm::hypot(a, b),
            Math::Sin => libm::sin(a),
            Math::Cos => libm::cos(a),
            Math::Tan => libm::tan(a),
            Math::Asin => libm::asin(a),
            Math::Acos => libm::acos(a),
            Math::Atan => libm::atan(a),
            Math::Atan2 => libm::atan2(a, b),
            Math::Sinh => libm::sinh(a),
            Math::Cosh => libm::cosh(a),
            Math::Tanh => libm::tanh(a),
            Math::Asinh => libm::asinh(a),
            Math::Acosh if a < 1.0 => f64::NAN,
            Math::Acosh => libm::acosh(a),
            Math::Atanh => libm::atanh(a),
            Math::Erf => libm::erf(a),
            Math::Erfc => libm::erfc(a),
        },
        _ => return None,
    })
}

/// The result, before it wraps to `element`.
fn of_integers(op: &Op, element: Element, a: i128, b: i128) -> Option<i128> {
    let spare = 128 - 8 * element.bytes() as u32;
    let count = u32::try_from(b).unwrap_or(u32::MAX);
    let is_opposed = || a.wrapping_rem(b) != 0 && (a < 0) != (b < 0);
    Some(match op {
        Op::Neg => a.wrapping_neg(),
        Op::Abs => a.wrapping_abs(),
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::Div | Op::Rem | Op::FloorDiv | Op::Mod if b == 0 => 0,
        Op::Div => a.wrapping_div(b),
        Op::Rem => a.wrapping_rem(b),
        Op::FloorDiv => a.wrapping_div(b) - i128::from(is_opposed()),
        Op::Mod => a.wrapping_rem(b) + if is_opposed() { b } else { 0 },
        Op::Pow if b < 0 && a.unsigned_abs() != 1 => 0,
        Op::Pow => (0..128).rev().fold(1, |power: i128, bit| {
            power.wrapping_mul(power).wrapping_mul(if b >> bit & 1 == 1 { a } else { 1 })
        }),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::ShiftLeft => a.unbounded_shl(count),
        Op::ShiftRight => a.unbounded_shr(count),
        Op::CountOnes => (a << spare).count_ones().into(),
        Op::LeadingZeros => (a << spare).leading_zeros().min(128 - spare).into(),
        Op::TrailingZeros => a.trailing_zeros().min(128 - spare).into(),
        _ => return None,
    })
}

/// The least and the greatest value of an integer type.
fn limits(element: Element) -> (i128, i128) {
    let spare = 128 - 8 * element.bytes().min(16);
    match element {
        Element::UInt(_) => (0, i128::MAX >> spare.saturating_sub(1)),
        _ => (i128::MIN >> spare, i128::MAX >> spare),
    }
}

/// The nearer-to-zero f32, with its last bit set if it is inexact. Rounding that again is rounding once.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    f32::from_bits((nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs())) | 1)
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Int(value) => write!(f, "{value}"),
        }
    }
}
