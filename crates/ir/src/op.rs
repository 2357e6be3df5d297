//! The elementwise operations. None traps, whatever its operands.

use serde::{Deserialize, Serialize};

use crate::{Dot, Element, External};

/// An elementwise operation. The element type says whether integers are signed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    /// `-a`
    Neg,
    /// `a + b`
    Add,
    /// `a - b`
    Sub,
    /// `a * b`
    Mul,
    /// `a * b + c`, rounded once where the target can.
    MulAdd,
    /// `a / b`. Integers round towards zero and wrap, and give 0 if `b` is 0, as in all four divisions.
    Div,
    /// The exact remainder that has the sign of `a`: C's `%` and `fmod`.
    Rem,
    /// Python's `a // b`.
    FloorDiv,
    /// Python's `a % b`, which has the sign of `b`.
    Mod,
    /// `a` to the power of `b`, as C's `pow`. An integer to a negative power is rounded towards zero.
    Pow,
    /// `|a|`. The least signed integer stays as it is.
    Abs,
    /// The square root of a float.
    Sqrt,
    /// The magnitude of the float `a` with the sign of `b`.
    CopySign,
    /// A float, rounded to a whole number.
    Round(Rounding),
    /// A function of floats that is not correctly rounded.
    Math(Math),
    /// The lesser, or NaN if either is. Of truth values, `and`.
    Min,
    /// The greater, or NaN if either is. Of truth values, `or`.
    Max,
    /// The lesser of two floats, or the one that is not NaN.
    MinNum,
    /// The greater of two floats, or the one that is not NaN.
    MaxNum,
    /// `a & b`, of integers or truth values.
    And,
    /// `a | b`
    Or,
    /// `a ^ b`
    Xor,
    /// `a << b`. A count that is negative or too large shifts every bit out.
    ShiftLeft,
    /// `a >> b`, likewise. A signed integer keeps its sign.
    ShiftRight,
    /// The number of bits that are set.
    CountOnes,
    /// The number of clear bits above the highest that is set.
    LeadingZeros,
    /// The number of clear bits below the lowest that is set.
    TrailingZeros,
    /// A comparison, whose result is a truth value. Only `NotEqual` holds of NaN.
    Compare(Comparison),
    /// `b` where the truth value `a` holds, else `c`.
    Select,
    /// Of the operands after the first, the one whose number from 0 the first gives. Only rewrites make it, with
    /// constant numbers, so that kernels compute no operand where it is not picked.
    Pick,
    /// A word that holds the operands, the first lowest. Only the planner makes it. A product of which it is a
    /// factor multiplies words piece by piece, and adds the pieces up.
    Group(Dot),
    /// `c` plus that product of the words `a` and `b`.
    DotAdd(Dot),
    /// The operand in the result's type. Floats round to nearest, integers wrap, a float becomes an integer
    /// by truncation and saturation (NaN gives 0), and anything but zero is true.
    Convert,
    /// The operand's bits as the result's type, which is as wide.
    Bitcast,
    /// The complex number whose real part is `a` and whose imaginary part is `b`.
    Complex,
    /// The real part of a complex number.
    Real,
    /// Its imaginary part.
    Imaginary,
    /// Anything else.
    External(External),
}

/// How two values are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Comparison {
    /// `a == b`
    Equal,
    /// `a != b`
    NotEqual,
    /// `a < b`
    Less,
    /// `a <= b`
    LessOrEqual,
}

/// Which whole number a float becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Rounding {
    /// `floor`
    Down,
    /// `ceil`
    Up,
    /// `trunc`
    TowardZero,
    /// `rint`
    NearestEven,
    /// C's `round`
    NearestAway,
}

/// A function of C's `math.h`, with its values at zeros, infinities and NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "they have C's names")]
pub enum Math {
    Exp,
    Exp2,
    Expm1,
    Log,
    Log2,
    Log10,
    Log1p,
    Cbrt,
    Hypot,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Atan2,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Erf,
    Erfc,
}

impl Op {
    /// The number of operands, unless the operation is external.
    pub fn arity(&self) -> Option<usize> {
        use Op::*;
        match self {
            Math(self::Math::Hypot | self::Math::Atan2) => Some(2),
            Neg | Abs | Sqrt | Round(_) | Math(_) | Convert | Bitcast | Real | Imaginary => Some(1),
            CountOnes | LeadingZeros | TrailingZeros => Some(1),
            MulAdd | Select | DotAdd(_) => Some(3),
            Group(dot) => Some(dot.terms()),
            External(_) | Pick => None,
            _ => Some(2),
        }
    }

    /// Whether it is defined on operands of this type.
    pub fn takes(&self, element: Element) -> bool {
        use Op::*;
        match self {
            Neg | Add | Sub | Mul | Select | Pick | Convert => true,
            Real | Imaginary => element.is_complex(),
            _ if element.is_complex() => false,
            Complex | Sqrt | CopySign | Round(_) | Math(_) | MinNum | MaxNum => element.is_float(),
            And | Or | Xor => !element.is_float(),
            ShiftLeft | ShiftRight | CountOnes | LeadingZeros | TrailingZeros => element.is_integer(),
            Div | Rem | FloorDiv | Mod | Pow | Bitcast => element != Element::Bool,
            _ => true,
        }
    }

    /// Whether a reduction can combine elements with it.
    pub fn can_reduce(&self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | Min | Max | MinNum | MaxNum | And | Or | Xor)
    }

    /// Its name in lower case, which is NumPy's where the two could be confused.
    pub fn name(&self) -> String {
        match self {
            Self::Min => "minimum",
            Self::Max => "maximum",
            Self::MinNum => "fmin",
            Self::MaxNum => "fmax",
            Self::Rem => "fmod",
            Self::Select => "where",
            Self::Round(Rounding::Down) => "floor",
            Self::Round(Rounding::Up) => "ceil",
            Self::Round(Rounding::TowardZero) => "trunc",
            Self::Round(Rounding::NearestEven) => "rint",
            Self::Round(Rounding::NearestAway) => "round_away",
            Self::External(external) => &external.name,
            Self::Math(function) => return format!("{function:?}").to_lowercase(),
            other => return format!("{other:?}").to_lowercase(),
        }
        .to_owned()
    }
}
