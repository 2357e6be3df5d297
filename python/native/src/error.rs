//! Our errors as Python's exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};

use matforge::{CallError, CompileError, Error};
use matforge_ir::Failure;
use pyo3::exceptions::{
    PyException, PyIndexError, PyMemoryError, PyNotImplementedError, PyRuntimeError, PyValueError,
};
use pyo3::prelude::*;

pyo3::create_exception!(
    matforge._native,
    Refusal,
    PyException,
    "The builder refuses an operation. The arguments are the reason, and whether NumPy would accept it."
);
pyo3::import_exception!(numpy.linalg, LinAlgError);

/// Runs an operation of the builder.
pub fn building<T>(operation: impl FnOnce() -> matforge_array::Result<T>) -> PyResult<T> {
    match catch_unwind(AssertUnwindSafe(operation)) {
        Ok(result) => {
            result.map_err(|error| Refusal::new_err((error.to_string(), error.problem.is_unsupported())))
        }
        Err(_) => Err(raised(CompileError::Internal("building the graph panicked".to_owned()))),
    }
}

pub fn raised(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let message = error.to_string();
    match error {
        Error::Compile(CompileError::Unsupported(_)) => PyNotImplementedError::new_err(message),
        Error::Compile(CompileError::Internal(_)) => PyRuntimeError::new_err(message),
        Error::Call(CallError::OutOfMemory) => PyMemoryError::new_err(message),
        Error::Call(CallError::Failed { failure, .. }) => match failure {
            Failure::IndexOutOfBounds => PyIndexError::new_err(message),
            Failure::NegativePower => PyValueError::new_err(message),
            Failure::Singular | Failure::NotPositiveDefinite => LinAlgError::new_err(message),
        },
        Error::File { cause, .. } => std::io::Error::new(cause.kind(), message).into(),
        _ => PyValueError::new_err(message),
    }
}
