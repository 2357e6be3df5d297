//! The ways in which a call fails.

/// Why a kernel was not run. No result has been written.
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
}

impl CallError {
    pub(crate) fn argument(parameter: &crate::Parameter, problem: String) -> Self {
        Self::Argument { parameter: parameter.name.clone(), problem }
    }

    /// Reads what a compiled function returned.
    #[inline]
    pub(crate) fn check(status: i32) -> Result<(), Self> {
        if status == 0 { Ok(()) } else { Err(Self::from_status(status)) }
    }

    #[cold]
    fn from_status(status: i32) -> Self {
        match status {
            1 => Self::OutOfMemory,
            3 => Self::EmptyReduction,
            _ => Self::Shape("a size is too large".to_owned()),
        }
    }
}
