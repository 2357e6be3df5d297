//! Single elements, and what each operation does to them.

use std::cmp::Ordering;
use std::fmt;

use half::{bf16, f16};

use crate::{Comparison, Element, Error, Op, Result};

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
            (Float(value), Element::F16) => Float(f16::from_f32(round_to_odd(value)).into()),
            (Float(value), Element::BF16) => Float(bf16::from_f32(round_to_odd(value)).into()),
            (Float(_), _) => self,
        }
    }

    /// The bits of the value in a type of up to 64 bits, zero-extended.
    pub fn to_bits(self, element: Element) -> u64 {
        match (self.convert(element), element) {
            (Self::Int(value), _) => value as u64 & (u64::MAX >> (64 - 8 * element.bytes())),
            (Self::Float(value), Element::F16) => f16::from_f64(value).to_bits().into(),
            (Self::Float(value), Element::BF16) => bf16::from_f64(value).to_bits().into(),
            (Self::Float(value), Element::F32) => (value as f32).to_bits().into(),
            (Self::Float(value), _) => value.to_bits(),
        }
    }

    /// The reverse of [`Scalar::to_bits`].
    pub fn from_bits(bits: u64, element: Element) -> Self {
        match element {
            Element::F16 => Self::Float(f16::from_bits(bits as u16).into()),
            Element::BF16 => Self::Float(bf16::from_bits(bits as u16).into()),
            Element::F32 => Self::Float(f32::from_bits(bits as u32).into()),
            _ if element.is_float() => Self::Float(f64::from_bits(bits)),
            _ => Self::Int(bits.into()).convert(element),
        }
    }

    /// What a reduction by `Add`, `Min` or `Max` gives for no elements.
    pub fn identity(op: &Op, element: Element) -> Self {
        match op {
            Op::Min => Self::Float(f64::INFINITY),
            Op::Max if element != Element::Bool => Self::Float(f64::NEG_INFINITY),
            _ => Self::Float(0.0),
        }
        .convert(element)
    }

    /// Applies an operation whose result has the type `element`. A multiply-add rounds twice.
    pub fn apply(op: &Op, element: Element, operands: &[Self]) -> Result<Self> {
        use Scalar::{Float, Int};
        let exact = match (op, operands) {
            _ if element.bytes() > 8 && element != Element::Int(128) => None,
            (Op::MulAdd, &[a, b, c]) => {
                return Self::apply(&Op::Add, element, &[Self::apply(&Op::Mul, element, &[a, b])?, c]);
            }
            (Op::Convert, &[a]) => Some(a),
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
            (Op::Neg, &[Float(a)]) => Some(Float(-a)),
            (Op::Abs, &[Float(a)]) => Some(Float(a.abs())),
            (Op::Sqrt, &[Float(a)]) => Some(Float(a.sqrt())),
            (Op::Exp, &[Float(a)]) => Some(Float(a.exp())),
            (Op::Tanh, &[Float(a)]) => Some(Float(a.tanh())),
            (Op::Add, &[Float(a), Float(b)]) => Some(Float(a + b)),
            (Op::Sub, &[Float(a), Float(b)]) => Some(Float(a - b)),
            (Op::Mul, &[Float(a), Float(b)]) => Some(Float(a * b)),
            (Op::Div, &[Float(a), Float(b)]) => Some(Float(a / b)),
            (Op::Neg, &[Int(a)]) => Some(Int(a.wrapping_neg())),
            (Op::Abs, &[Int(a)]) => Some(Int(a.wrapping_abs())),
            (Op::Add, &[Int(a), Int(b)]) => Some(Int(a.wrapping_add(b))),
            (Op::Sub, &[Int(a), Int(b)]) => Some(Int(a.wrapping_sub(b))),
            (Op::Mul, &[Int(a), Int(b)]) => Some(Int(a.wrapping_mul(b))),
            _ => None,
        };
        // An f64 has over twice the precision of the narrower types, so rounding twice is rounding once.
        let unsupported = || Error::Unsupported(format!("the interpreter cannot apply {op:?} in {element}"));
        exact.map(|exact| exact.convert(element)).ok_or_else(unsupported)
    }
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
