//! Element types and shapes.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::Extent;

/// The type of one element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Element {
    /// A truth value; one byte in memory.
    Bool,
    /// A wrapping signed integer of this many bits.
    Int(u32),
    /// A wrapping unsigned integer of this many bits.
    UInt(u32),
    /// OCP's 8-bit float with 4 exponent bits, which has no infinities.
    F8E4M3,
    /// OCP's 8-bit float with 5 exponent bits.
    F8E5M2,
    /// IEEE binary16.
    F16,
    /// bfloat16.
    BF16,
    /// IEEE binary32.
    F32,
    /// IEEE binary64.
    F64,
    /// IEEE binary128.
    F128,
    /// PowerPC's pair of doubles.
    DoubleDouble,
    /// A complex number: its real part, then its imaginary part, each an f32.
    C64,
    /// The same with f64.
    C128,
}

impl Element {
    /// The size of one element in memory.
    pub fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::F8E4M3 | Self::F8E5M2 => 1,
            Self::Int(bits) | Self::UInt(bits) => bits as usize / 8,
            Self::F16 | Self::BF16 => 2,
            Self::F32 => 4,
            Self::F64 | Self::C64 => 8,
            Self::F128 | Self::DoubleDouble | Self::C128 => 16,
        }
    }

    /// Whether it is a signed or an unsigned integer.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Int(_) | Self::UInt(_))
    }

    /// Whether it is a real floating-point type.
    pub fn is_float(self) -> bool {
        self.rounds() && !self.is_complex()
    }

    /// Whether it is a float narrower than f32, in which its arithmetic is done.
    pub fn is_narrow_float(self) -> bool {
        self.is_float() && self.bytes() < 4
    }

    /// Whether it is a complex type.
    pub fn is_complex(self) -> bool {
        self.part() != self
    }

    /// Whether arithmetic on this type rounds.
    pub fn rounds(self) -> bool {
        self != Self::Bool && !self.is_integer()
    }

    /// Whether it is a wider type of the same kind as `narrow`, float or integer, that has all its values.
    pub fn holds_all_of(self, narrow: Self) -> bool {
        let is_same_kind = match (self, narrow) {
            (Self::Int(_), Self::Int(_)) | (Self::Int(_) | Self::UInt(_), Self::UInt(_)) => true,
            _ => self.is_float() && narrow.is_float(),
        };
        is_same_kind && self.bytes() > narrow.bytes()
    }

    /// The type of each part of a complex number. Any other type is its own.
    pub fn part(self) -> Self {
        match self {
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            real => real,
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::UInt(bits) => write!(f, "u{bits}"),
            Self::F8E4M3 => f.write_str("f8e4m3"),
            Self::F8E5M2 => f.write_str("f8e5m2"),
            Self::BF16 => f.write_str("bf16"),
            Self::DoubleDouble => f.write_str("ppc_fp128"),
            Self::F16 | Self::F32 | Self::F64 | Self::F128 => write!(f, "f{}", self.bytes() * 8),
            Self::C64 | Self::C128 => write!(f, "c{}", self.bytes() * 8),
        }
    }
}

/// The order in which the elements of an array are numbered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Order {
    /// The last axis varies fastest.
    RowMajor,
    /// The first axis varies fastest.
    ColumnMajor,
}

impl Order {
    /// The axes of an array of this rank, the fastest first.
    pub fn axes(self, rank: usize) -> Vec<usize> {
        match self {
            Self::RowMajor => (0..rank).rev().collect(),
            Self::ColumnMajor => (0..rank).collect(),
        }
    }

    /// The strides of a gapless array.
    pub fn strides(self, shape: &[usize]) -> Vec<usize> {
        let mut strides = vec![0; shape.len()];
        let mut stride = 1;
        for axis in self.axes(shape.len()) {
            strides[axis] = stride;
            stride *= shape[axis];
        }
        strides
    }
}

/// Every index of an array of this shape, in row-major order.
pub fn indices(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> + use<> {
    shape.iter().map(|&extent| 0..extent).collect_vec().into_iter().multi_cartesian_product()
}

/// The type of a value: an array of any rank. A scalar has rank 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Type {
    /// What each element is.
    pub element: Element,
    /// The size of each axis.
    pub shape: Vec<Extent>,
}

impl Type {
    /// An array whose sizes are all known.
    pub fn fixed(element: Element, shape: &[usize]) -> Self {
        Self { element, shape: shape.iter().map(|&extent| Extent::Fixed(extent)).collect() }
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The sizes, given the value of each symbol.
    pub fn resolve(&self, symbols: &[usize]) -> Vec<usize> {
        self.shape.iter().map(|extent| extent.resolve(symbols)).collect()
    }

    /// The number of elements, as a number times run-time sizes. Equal products are given alike.
    pub fn count(&self) -> (usize, Vec<Extent>) {
        let (numbers, rest): (Vec<_>, Vec<_>) = self.shape.iter().map(|extent| extent.factors()).unzip();
        (numbers.into_iter().fold(1, usize::saturating_mul), rest.into_iter().flatten().sorted().collect())
    }

    /// The sizes, if all are known.
    pub fn fixed_shape(&self) -> Option<Vec<usize>> {
        self.shape.iter().map(|extent| extent.fixed()).collect()
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shape[..] {
            [] => write!(f, "{}", self.element),
            _ => write!(f, "{}[{}]", self.element, self.shape.iter().format(", ")),
        }
    }
}
