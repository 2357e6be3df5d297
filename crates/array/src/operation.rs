//! The elementwise operations, and NumPy's names for them.

use matforge_ir::{Math, Rounding};

/// An elementwise operation on one array. [`Unary::NAMES`] says which of NumPy's functions each is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "NumPy documents them")]
pub enum Unary {
    Neg,
    Positive,
    /// `~a`
    Not,
    LogicalNot,
    Abs,
    /// `abs`, as a float.
    FloatAbs,
    Sign,
    Square,
    Reciprocal,
    Sqrt,
    Round(Rounding),
    /// One of those that take one operand.
    Math(Math),
    Degrees,
    Radians,
    IsNan,
    IsInf,
    IsFinite,
    SignBit,
    Conjugate,
    Real,
    Imaginary,
}

/// An elementwise operation on two arrays. [`Binary::NAMES`] says which of NumPy's functions each is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "NumPy documents them")]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// `a / b`. Integers give f64.
    Div,
    FloorDiv,
    /// `a % b`
    Mod,
    /// C's remainder.
    Fmod,
    Pow,
    Minimum,
    Maximum,
    Fmin,
    Fmax,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    LogicalAnd,
    LogicalOr,
    LogicalXor,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    CopySign,
    Hypot,
    Atan2,
    LogAddExp,
}

impl Unary {
    /// Each operation under each of its names, the usual one first.
    pub const NAMES: &[(&str, Self)] = &[
        ("negative", Self::Neg),
        ("positive", Self::Positive),
        ("invert", Self::Not),
        ("logical_not", Self::LogicalNot),
        ("abs", Self::Abs),
        ("absolute", Self::Abs),
        ("fabs", Self::FloatAbs),
        ("sign", Self::Sign),
        ("square", Self::Square),
        ("reciprocal", Self::Reciprocal),
        ("sqrt", Self::Sqrt),
        ("floor", Self::Round(Rounding::Down)),
        ("ceil", Self::Round(Rounding::Up)),
        ("trunc", Self::Round(Rounding::TowardZero)),
        ("rint", Self::Round(Rounding::NearestEven)),
        ("exp", Self::Math(Math::Exp)),
        ("exp2", Self::Math(Math::Exp2)),
        ("expm1", Self::Math(Math::Expm1)),
        ("log", Self::Math(Math::Log)),
        ("log2", Self::Math(Math::Log2)),
        ("log10", Self::Math(Math::Log10)),
        ("log1p", Self::Math(Math::Log1p)),
        ("cbrt", Self::Math(Math::Cbrt)),
        ("sin", Self::Math(Math::Sin)),
        ("cos", Self::Math(Math::Cos)),
        ("tan", Self::Math(Math::Tan)),
        ("arcsin", Self::Math(Math::Asin)),
        ("arccos", Self::Math(Math::Acos)),
        ("arctan", Self::Math(Math::Atan)),
        ("sinh", Self::Math(Math::Sinh)),
        ("cosh", Self::Math(Math::Cosh)),
        ("tanh", Self::Math(Math::Tanh)),
        ("arcsinh", Self::Math(Math::Asinh)),
        ("arccosh", Self::Math(Math::Acosh)),
        ("arctanh", Self::Math(Math::Atanh)),
        ("erf", Self::Math(Math::Erf)),
        ("erfc", Self::Math(Math::Erfc)),
        ("degrees", Self::Degrees),
        ("rad2deg", Self::Degrees),
        ("radians", Self::Radians),
        ("deg2rad", Self::Radians),
        ("isnan", Self::IsNan),
        ("isinf", Self::IsInf),
        ("isfinite", Self::IsFinite),
        ("signbit", Self::SignBit),
        ("conj", Self::Conjugate),
        ("conjugate", Self::Conjugate),
        ("real", Self::Real),
        ("imag", Self::Imaginary),
    ];

    /// The operation that NumPy calls `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        named(Self::NAMES, name)
    }

    /// Its operator, or else its name.
    pub(crate) fn spelling(self) -> &'static str {
        match self {
            Self::Neg => "-",
            Self::Positive => "+",
            Self::Not => "~",
            _ => name_of(Self::NAMES, self),
        }
    }
}

impl Binary {
    /// Each operation under each of its names, the usual one first.
    pub const NAMES: &[(&str, Self)] = &[
        ("add", Self::Add),
        ("subtract", Self::Sub),
        ("multiply", Self::Mul),
        ("divide", Self::Div),
        ("true_divide", Self::Div),
        ("floor_divide", Self::FloorDiv),
        ("remainder", Self::Mod),
        ("mod", Self::Mod),
        ("fmod", Self::Fmod),
        ("power", Self::Pow),
        ("minimum", Self::Minimum),
        ("maximum", Self::Maximum),
        ("fmin", Self::Fmin),
        ("fmax", Self::Fmax),
        ("bitwise_and", Self::And),
        ("bitwise_or", Self::Or),
        ("bitwise_xor", Self::Xor),
        ("left_shift", Self::ShiftLeft),
        ("right_shift", Self::ShiftRight),
        ("logical_and", Self::LogicalAnd),
        ("logical_or", Self::LogicalOr),
        ("logical_xor", Self::LogicalXor),
        ("equal", Self::Equal),
        ("not_equal", Self::NotEqual),
        ("less", Self::Less),
        ("less_equal", Self::LessOrEqual),
        ("greater", Self::Greater),
        ("greater_equal", Self::GreaterOrEqual),
        ("copysign", Self::CopySign),
        ("hypot", Self::Hypot),
        ("arctan2", Self::Atan2),
        ("logaddexp", Self::LogAddExp),
    ];

    /// The operation that NumPy calls `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        named(Self::NAMES, name)
    }

    /// Its operator, or else its name.
    pub(crate) fn spelling(self) -> &'static str {
        match self {
            Self::Sub => "-",
            Self::And => "&",
            Self::Or => "|",
            Self::Xor => "^",
            _ => name_of(Self::NAMES, self),
        }
    }
}

pub(crate) fn named<T: Copy>(names: &[(&str, T)], name: &str) -> Option<T> {
    names.iter().find(|(own, _)| *own == name).map(|&(_, operation)| operation)
}

pub(crate) fn name_of<T: PartialEq>(names: &[(&'static str, T)], operation: T) -> &'static str {
    names.iter().find(|(_, own)| *own == operation).map_or("this operation", |&(name, _)| name)
}
