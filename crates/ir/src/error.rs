//! The three ways in which compilation fails.

/// Why a program could not be compiled or run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The program is wrong.
    #[error("{0}")]
    Invalid(String),
    /// The program is right, but matforge cannot compile it.
    #[error("unsupported: {0}")]
    Unsupported(String),
    /// matforge is wrong.
    #[error("internal error, please report it: {0}")]
    Internal(String),
}

/// A result whose error is [`Error`].
pub type Result<T> = std::result::Result<T, Error>;
