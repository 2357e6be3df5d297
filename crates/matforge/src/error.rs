//! Everything that can go wrong.

use std::io;
use std::path::PathBuf;

use matforge_runtime::CallError;
use matforge_syntax::Diagnostics;

/// Why a kernel could not be compiled or called.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// `.mf` text has mistakes. They print with their source lines.
    #[error("{0}")]
    Source(Diagnostics),
    /// An expression or an option is wrong or unsupported, or matforge has a bug.
    #[error(transparent)]
    Compile(#[from] matforge_ir::Error),
    /// The arguments do not fit the kernel.
    #[error(transparent)]
    Call(#[from] CallError),
    /// There is no NVIDIA card, or its driver failed.
    #[error(transparent)]
    Card(#[from] crate::gpu::CardError),
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

/// A result whose error is [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        matforge_ir::Error::Invalid(message.into()).into()
    }

    pub(crate) fn internal(message: impl ToString) -> Self {
        matforge_ir::Error::Internal(message.to_string()).into()
    }
}
