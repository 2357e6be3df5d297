//! Why importing a function ends early.

use matforge_ir::{Error, Extent};

/// A failure, or a reason to start again.
#[derive(Clone, Debug)]
pub enum Stop {
    /// The run-time size of this number must equal another size.
    Equal(usize, Extent),
    /// The operation that is being imported is at fault.
    Here(Error),
    /// The error names its operation and its line.
    Placed(Error),
}

pub type Result<T> = std::result::Result<T, Stop>;

pub fn unsupported(cause: impl Into<String>) -> Stop {
    Stop::Here(Error::Unsupported(cause.into()))
}

pub fn invalid(cause: impl Into<String>) -> Stop {
    Stop::Here(Error::Invalid(cause.into()))
}

/// For text that `mlir-opt` should not have printed.
pub fn unreadable(text: &str) -> Stop {
    Stop::Here(Error::Internal(format!("cannot read `{text:.80}`")))
}

impl Stop {
    /// Puts `place` before the message, unless that has one.
    pub fn at(self, place: impl FnOnce() -> String) -> Self {
        let Self::Here(mut error) = self else { return self };
        let (Error::Invalid(message) | Error::Unsupported(message) | Error::Internal(message)) = &mut error;
        *message = format!("{}: {message}", place());
        Self::Placed(error)
    }

    pub fn into_error(self) -> Error {
        match self {
            Self::Here(error) | Self::Placed(error) => error,
            Self::Equal(..) => Error::Internal("two sizes were never made equal".to_owned()),
        }
    }
}
