//! What a function that came from MLIR looks like to its C callers, beyond its parameters.

use serde::{Deserialize, Serialize};

/// How an argument or a result is declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Container {
    /// A single element.
    Scalar,
    /// A vector.
    Vector,
    /// A tensor or a memref, with the offset of its first element, if the type gives that.
    Buffer(Option<i64>),
}

/// One argument or result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Declared {
    /// What holds its elements.
    pub container: Container,
    /// The axes whose size is written `?`. C passes each, even where the operations imply its value.
    pub dynamic_axes: Vec<usize>,
}

/// The declaration of an MLIR function.
///
/// The graph is pure, so a memref that is written is an input and also a result. C passes one pointer for both.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MlirInterface {
    /// One for each input.
    pub arguments: Vec<Declared>,
    /// One for each of the first results.
    pub results: Vec<Declared>,
    /// For each of the other results, the input that it replaces.
    pub written: Vec<usize>,
}

impl MlirInterface {
    /// Each input that is written, with the result that replaces it.
    pub fn in_place(&self) -> impl Iterator<Item = (usize, usize)> {
        self.written.iter().copied().zip(self.results.len()..)
    }
}
