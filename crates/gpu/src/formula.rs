//! Numbers that the host works out from the arguments of a call.

use std::ops;

use serde::Serialize;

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
            _ => Self::Apply(operator, Box::new([self, other])),
        }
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
