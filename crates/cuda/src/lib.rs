//! The boundary with NVIDIA's CUDA driver, which is loaded on first use, so that no build needs CUDA.
//!
//! Everything happens in a card's primary context, which CUDA's runtime, CuPy and PyTorch use too. The calling
//! thread's own context is put back after each call.

#![allow(unsafe_code)]

mod card;
mod driver;
mod module;

pub use card::{Buffer, Card, Stream};
pub use module::{Argument, Function, Module, TensorMap};

/// Why a card could not be used.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// There is no driver, or it has no such card.
    #[error("no NVIDIA card is available: {0}")]
    NoCard(String),
    /// A call of the driver failed.
    #[error("the CUDA driver failed in {function}: {message}")]
    Failed {
        /// The driver's function.
        function: &'static str,
        /// The driver's words.
        message: String,
    },
}

/// A result whose error is [`Error`].
pub type Result<T> = std::result::Result<T, Error>;
