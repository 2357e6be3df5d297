//! Numbers that the host works out from the arguments of a call.

use std::{iter, ops};

use matforge_ir::{Extent, Linear};
use serde::Serialize;

use crate::WORKSPACE_ALIGNMENT;

/// Arithmetic on unsigned 64-bit integers. It saturates, so a size that is too large stays too large.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Operator {
    /// `a + b`
    Add,
    /// `a - b`, or 0 if that is negative.
    Sub,
    /// `a * b`
    Mul,
    /// `a / b`, rounded down. `b` is never 0.
    Div,
    /// `a % b`. `b` is never 0.
    Rem,
    /// The lesser.
    Min,
    /// The greater.
    Max,
}

impl Operator {
    fn apply(self, a: u64, b: u64) -> u64 {
        match self {
            Self::Add => a.saturating_add(b),
            Self::Sub => a.saturating_sub(b),
            Self::Mul => a.saturating_mul(b),
            Self::Div => a / b,
            Self::Rem => a % b,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
        }
    }
}

/// A size, an address or, as zero and not zero, a truth value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Formula {
    /// Known when compiling.
    Constant(u64),
    /// The C function's argument at this position: a size, a stride, or the device address of an array.
    Argument(usize),
    /// The device address of the workspace.
    Workspace,
    /// The number of multiprocessors of the device. Any number from 1 gives the same results.
    Processors,
    /// Two others, combined.
    Apply(Operator, Box<[Formula; 2]>),
}

/// What the formulas of one call are worked out from.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// Each argument of the C function. Those that are scalar inputs are not looked at.
    pub arguments: &'a [u64],
    /// The address of the workspace. Failures and the workspace's size do not depend on it.
    pub workspace: u64,
    /// The number of multiprocessors of the device.
    pub processors: u64,
}

impl Formula {
    /// The value in one call.
    pub fn evaluate(&self, call: Call) -> u64 {
        match self {
            Self::Constant(value) => *value,
            Self::Argument(position) => call.arguments[*position],
            Self::Workspace => call.workspace,
            Self::Processors => call.processors,
            Self::Apply(operator, pair) => operator.apply(pair[0].evaluate(call), pair[1].evaluate(call)),
        }
    }

    /// The value, if it is known when compiling.
    pub fn constant(&self) -> Option<u64> {
        if let Self::Constant(value) = self { Some(*value) } else { None }
    }

    /// Combines two formulas, and works out now what it can.
    pub fn apply(self, operator: Operator, other: impl Into<Self>) -> Self {
        use Operator::*;
        let other = other.into();
        match (operator, self.constant(), other.constant()) {
            (_, Some(a), Some(b)) => Self::Constant(operator.apply(a, b)),
            (Mul | Min, _, Some(0)) | (Sub | Mul | Div | Rem | Min, Some(0), _) | (Rem, _, Some(1)) => {
                0.into()
            }
            (Add | Sub | Max, _, Some(0)) | (Mul | Div, _, Some(1)) => self,
            (Add | Max, Some(0), _) | (Mul, Some(1), _) => other,
            (Min | Max, ..) if self == other => self,
            (Sub, ..) if self == other => 0.into(),
            (Rem, _, Some(b)) if b.is_power_of_two() && self.known_zeros() >= b.ilog2() => 0.into(),
            _ => Self::Apply(operator, Box::new([self, other])),
        }
    }

    /// A size or a stride, given the value of each symbol.
    pub(crate) fn of_extent(extent: Extent, symbol: impl Fn(usize) -> Self) -> Self {
        if let Extent::Fixed(value) = extent {
            return value.into();
        }
        let [added, subtracted] = Self::parts(extent, symbol);
        (added - subtracted) / extent.linear().divisor as usize
    }

    /// Not zero if a formula in the sizes comes out negative.
    pub(crate) fn is_negative(extent: Extent) -> Self {
        let [added, subtracted] = Self::parts(extent, Self::Argument);
        subtracted - added
    }

    /// The terms of a formula that are added, and those that are subtracted.
    fn parts(extent: Extent, symbol: impl Fn(usize) -> Self) -> [Self; 2] {
        let Linear { terms, constant, .. } = extent.linear();
        [1, -1].map(|sign: i64| {
            let size = |factor: i64| (sign * factor).max(0) as usize;
            terms.iter().map(|(&number, &factor)| symbol(number) * size(factor)).sum::<Self>()
                + size(constant)
        })
    }

    /// How many of the lowest bits are zero in every call.
    fn known_zeros(&self) -> u32 {
        match self {
            Self::Constant(value) => value.trailing_zeros(),
            Self::Workspace => WORKSPACE_ALIGNMENT.ilog2(),
            Self::Apply(Operator::Add, pair) => pair[0].known_zeros().min(pair[1].known_zeros()),
            Self::Apply(Operator::Mul, pair) => pair[0].known_zeros() + pair[1].known_zeros(),
            _ => 0,
        }
    }

    /// The quotient, rounded up.
    pub(crate) fn div_ceil(self, divisor: usize) -> Self {
        (self + (divisor - 1)) / divisor
    }

    /// 1 if it is zero, else 0.
    pub(crate) fn is_zero(&self) -> Self {
        Self::from(1) - self.clone()
    }

    /// 0 if it is zero, else 1.
    pub(crate) fn is_nonzero(&self) -> Self {
        self.clone().apply(Operator::Min, 1)
    }

    /// Zero only if the two are equal.
    pub(crate) fn distance(&self, other: &Self) -> Self {
        (self.clone() - other.clone()) + (other.clone() - self.clone())
    }
}

/// Sizes are the first arguments.
impl From<Extent> for Formula {
    fn from(extent: Extent) -> Self {
        Self::of_extent(extent, Self::Argument)
    }
}

impl iter::Sum for Formula {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(0.into(), ops::Add::add)
    }
}

impl iter::Product for Formula {
    fn product<I: Iterator<Item = Self>>(factors: I) -> Self {
        factors.fold(1.into(), ops::Mul::mul)
    }
}

impl From<usize> for Formula {
    fn from(value: usize) -> Self {
        Self::Constant(value as u64)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl<T: Into<Formula>> ops::$name<T> for Formula {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.apply(Operator::$name, other)
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div, Rem rem);
