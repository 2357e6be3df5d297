//! Why an operation is refused.

use std::fmt;

use itertools::Itertools;
use matforge_ir::{Element, Scalar, Type};

use crate::limits;

/// A refused operation.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct Error {
    /// What is wrong.
    pub problem: Problem,
    /// The operands at fault. There are none if the fault is in the result or in another argument.
    pub operands: Vec<Operand>,
}

/// An operand that an [`Error`] blames.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operand {
    /// Its place among the array operands of the operation, from 0.
    pub position: usize,
    /// Its element type and shape.
    pub ty: Type,
    /// The axis at fault, if one is.
    pub axis: Option<usize>,
}

/// What is wrong with an operation.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message documents it")]
pub enum Problem {
    #[error("the element types differ")]
    MixedElements,
    #[error("the shapes do not broadcast")]
    Broadcast,
    #[error("the inner sizes of the product differ")]
    InnerSizes,
    #[error("the two sides have different numbers of rows")]
    Rows,
    #[error("`{0}` is not defined on {1}")]
    Undefined(&'static str, Element),
    #[error("`{0}` on {1} is not supported")]
    Unsupported(&'static str, Element),
    #[error("{0} cannot be stored as {1} without `astype`")]
    Cast(Element, Element),
    #[error("integers cannot be raised to a negative power")]
    NegativePower,
    #[error("there is no function `{0}`")]
    UnknownFunction(String),
    #[error("`{function}` takes {most} positional argument{}, not {given}", if *most == 1 { "" } else { "s" })]
    TooManyArguments { function: String, most: usize, given: usize },
    #[error("`{function}` has no parameter `{name}`")]
    NoSuchParameter { function: String, name: String },
    #[error("`{0}` is given twice")]
    GivenTwice(String),
    #[error("`{function}` needs an argument for `{name}`")]
    MissingArgument { function: String, name: String },
    #[error("expected {what}, found {found}")]
    Expected { what: &'static str, found: String },
    /// An argument of the right kind that NumPy refuses too.
    #[error("{0}")]
    Invalid(&'static str),
    /// An argument that NumPy takes.
    #[error("{0} is not supported")]
    NotImplemented(&'static str),
    #[error("an index must be an integer or a truth value, not {0}")]
    IndexType(Element),
    #[error("the mask does not have the shape of the axes that it indexes")]
    MaskShape,
    #[error("the index arrays do not broadcast")]
    IndexShapes,
    #[error("the value does not broadcast to the shape that it is assigned to")]
    Assignment,
    #[error("a loop must keep the type of what it carries")]
    Carried,
    #[error("a value that changes in a loop is used after the loop has ended")]
    Escaped,
    #[error("`{operation}` needs {expected}")]
    Rank { operation: &'static str, expected: &'static str },
    #[error("{0} does not fit in {1}")]
    OutOfRange(Scalar, Element),
    #[error("the integer is too large")]
    Overflow,
    #[error("there is no axis {axis} in rank {rank}")]
    NoSuchAxis { axis: i64, rank: usize },
    #[error("axis {0} is named twice")]
    RepeatedAxis(usize),
    #[error("a permutation must name every axis")]
    PartialPermutation,
    #[error("the new shape has another number of elements")]
    Reshape,
    #[error("only one size may be -1")]
    TwoUnknownSizes,
    #[error("a size would be too complicated a formula in the run-time sizes")]
    ComputedSize,
    #[error("{0} along an axis of run-time size is not supported")]
    RunTimeSize(&'static str),
    #[error("index {0} is out of bounds")]
    Index(i64),
    #[error("there are more indices than axes")]
    TooManyIndices,
    #[error("only one `...` is allowed")]
    TwoEllipses,
    #[error("the step of a slice cannot be 0")]
    ZeroStep,
    #[error("there is nothing to join")]
    NothingToJoin,
    #[error("the parts differ in shape")]
    Parts,
    #[error("the lists of a block must all be nested equally deep")]
    RaggedBlock,
    #[error("the rows of the list differ in length")]
    Ragged,
    #[error("`{0}` of no elements has no value")]
    EmptyReduction(&'static str),
    #[error("unexpected {0:?} in the subscripts")]
    Subscripts(char),
    #[error("the subscripts describe {described} operand(s), not {given}")]
    OperandCount { described: usize, given: usize },
    #[error("the subscripts name {0} axes of an operand of another rank")]
    SubscriptRank(usize),
    #[error("index `{0}` has two sizes")]
    IndexSizes(char),
    #[error("index `{0}` of the result is in no operand")]
    UnknownIndex(char),
    #[error("index `{0}` appears twice in the result")]
    RepeatedIndex(char),
    #[error("the subscripts of the result need a `...`")]
    MissingEllipsis,
    #[error("the value does not have the declared type")]
    Declared(Type),
    #[error("the function takes {expected} argument(s), not {given}")]
    ArgumentCount { expected: usize, given: usize },
    #[error("the argument must have rank {0}")]
    ArgumentRank(usize),
    #[error("the arguments disagree about the size `{0}`")]
    ArgumentSizes(String),
    #[error("an array may have at most {} axes", limits::RANK)]
    TooManyAxes,
    #[error(
        "a size may be at most {}, and an array may have at most {} elements",
        limits::SIZE,
        limits::ELEMENTS
    )]
    TooManyElements,
    #[error("a function may have at most {} operations", limits::NODES)]
    TooManyNodes,
    #[error("loops may be nested at most {} deep", limits::LOOP_DEPTH)]
    TooManyLoops,
}

impl Problem {
    /// Whether NumPy would accept the operation.
    pub fn is_unsupported(&self) -> bool {
        matches!(
            self,
            Self::Unsupported(..)
                | Self::NotImplemented(_)
                | Self::UnknownFunction(_)
                | Self::ComputedSize
                | Self::RunTimeSize(_)
                | Self::TooManyAxes
                | Self::TooManyElements
                | Self::TooManyNodes
                | Self::TooManyLoops
        )
    }

    /// Whether the operation would be possible if all sizes were fixed.
    pub fn needs_fixed_sizes(&self) -> bool {
        matches!(self, Self::ComputedSize | Self::RunTimeSize(_))
    }

    /// The class of the exception that NumPy raises.
    pub fn exception(&self) -> &'static str {
        use Problem::*;
        match self {
            _ if self.is_unsupported() => "NotImplementedError",
            OutOfRange(..) | Overflow => "OverflowError",
            NoSuchAxis { .. } => "AxisError",
            Index(_) | TooManyIndices | TwoEllipses | IndexType(_) | MaskShape | IndexShapes => "IndexError",
            MixedElements | Undefined(..) | Cast(..) | Carried | Escaped | Declared(_) | Expected { .. } => {
                "TypeError"
            }
            TooManyArguments { .. } | NoSuchParameter { .. } | GivenTwice(_) | MissingArgument { .. } => {
                "TypeError"
            }
            _ => "ValueError",
        }
    }
}

impl Error {
    /// The same error, for an operation that passed some of its operands on to another.
    pub(crate) fn renumbered(mut self, position: impl Fn(usize) -> usize) -> Self {
        self.operands.iter_mut().for_each(|operand| operand.position = position(operand.position));
        self
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self { problem, operands: vec![] }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.problem)?;
        if !self.operands.is_empty() {
            write!(f, ": {}", self.operands.iter().map(|operand| &operand.ty).format(" and "))?;
        }
        if let Problem::Declared(declared) = &self.problem {
            write!(f, " is not {declared}")?;
        }
        Ok(())
    }
}

impl From<Error> for matforge_ir::Error {
    fn from(error: Error) -> Self {
        let kind = if error.problem.is_unsupported() { Self::Unsupported } else { Self::Invalid };
        kind(error.to_string())
    }
}

/// A result whose error is [`Error`].
pub type Result<T> = std::result::Result<T, Error>;
