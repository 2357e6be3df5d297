//! The ways in which a call fails.

use crate::Failure;

/// Why a call failed. No result has been written, unless the error is [`CallError::Failed`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// There were too many or too few arguments.
    #[error("{signature} has {expected} {role}, but the call has {given}")]
    Count {
        /// The kernel's declaration.
        signature: String,
        /// What was counted.
        role: &'static str,
        /// How many the kernel has.
        expected: usize,
        /// How many the call has.
        given: usize,
    },
    /// An argument does not fit its parameter.
    #[error("`{parameter}` {problem}")]
    Argument {
        /// The parameter's name.
        parameter: String,
        /// What is wrong.
        problem: String,
    },
    /// The arguments do not settle the run-time size of this name.
    #[error("the size `{0}` cannot be inferred from the arguments' shapes")]
    UnknownSize(String),
    /// A shape does not fit the memory that it was given for.
    #[error("{0}")]
    Shape(String),
    /// There was no memory for a result, a copy or a temporary.
    #[error("out of memory")]
    OutOfMemory,
    /// `min` or `max` was taken along an axis of size 0.
    #[error("`min` or `max` of an axis of size 0")]
    EmptyReduction,
    /// The values of the inputs admit no result. The results may hold anything.
    #[error("{}", failure.at(*position))]
    Failed {
        /// What is wrong with them.
        failure: Failure,
        /// The first matrix or index that is wrong, counted in row-major order.
        position: usize,
    },
}

impl CallError {
    pub(crate) fn argument(parameter: &crate::Parameter, problem: String) -> Self {
        Self::Argument { parameter: parameter.name.clone(), problem }
    }

    /// Reads what a compiled function returned: its status, and above it the position of a [`Failure`].
    #[inline]
    #[doc(hidden)]
    pub fn check(outcome: u64) -> Result<(), Self> {
        if outcome as i32 == 0 { Ok(()) } else { Err(Self::from_outcome(outcome)) }
    }

    #[cold]
    fn from_outcome(outcome: u64) -> Self {
        match (outcome as i32, Failure::from_status(outcome as i32)) {
            (_, Some(failure)) => Self::Failed { failure, position: (outcome >> 32) as usize },
            (1, _) => Self::OutOfMemory,
            (3, _) => Self::EmptyReduction,
            _ => Self::Shape(
                "a size is too small for a subscript that is taken of it, or too large".to_owned(),
            ),
        }
    }
}
