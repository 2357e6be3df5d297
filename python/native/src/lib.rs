//! `matforge._native`: the builder for Python's tracer, and the cached call that never enters Python code.

#![allow(unsafe_code)]

mod builder;
mod dispatch;
mod dtype;
mod error;
mod function;
mod gpu;
mod launch;
mod layout;
mod memory;
mod object;
mod steps;

use pyo3::prelude::*;

/// Sets the most threads that a call may use.
#[pyfunction]
fn set_threads(count: usize) {
    matforge::set_threads(count);
}

/// The most threads that a call may use.
#[pyfunction]
fn threads() -> usize {
    matforge::threads()
}

#[pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use super::{set_threads, threads};
    #[pymodule_export]
    use crate::builder::{Builder, signature};
    #[pymodule_export]
    use crate::dispatch::{Dispatcher, Entry};
    #[pymodule_export]
    use crate::dtype::supports;
    #[pymodule_export]
    use crate::error::Refusal;
    #[pymodule_export]
    use crate::function::{Compiled, Function, load};
    #[pymodule_export]
    use crate::gpu::OnCard;
    #[pymodule_export]
    use crate::layout::{Pattern, is_readable};
    #[pymodule_export]
    use crate::object::{Extent, Value};

    #[pymodule_export]
    #[expect(non_upper_case_globals, reason = "it is Python's name")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
